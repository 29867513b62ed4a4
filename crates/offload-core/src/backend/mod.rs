//! What a backend implements and builds on. **Internal:** this module may change in any release.
//!
//! A backend wraps each raw handle in an owner whose `Drop` reports to [`Health::note_cleanup`],
//! implements the four traits here, and builds its public types on [`Context`], [`Queue`] and
//! [`Module`].

mod bounds;
mod context;
mod methods;
mod queue;

pub use self::bounds::{Bounds, BoundsFn, BoundsSink};
pub use self::context::{Allocation, ContextDriver, Owner, Request};
pub use self::queue::{Commands, Marker, Place, Progress, Purpose, QueueDriver};
pub use crate::context::{Context, WeakContext};
pub use crate::discovery::{Discover, Drivers};
pub use crate::error::ErrorExt;
pub use crate::graph::recording::{Record, RecordedKernel};
pub use crate::health::Health;
pub use crate::hot_lock::{HotGuard, HotLock};
pub use crate::kernel::launch::Shape;
pub use crate::kernel::module::{Module, Symbols, image_error};
pub use crate::kernel::prototype::Kernel;
pub use crate::kernel::signature::{Expected, Parameter, ParameterType};
pub use crate::memory::ALIGNMENT;
pub use crate::process::{Deferrable, enter};
pub use crate::queue::callback::Callback;
pub use crate::queue::callback_thread::CallbackThread;
pub use crate::queue::event::{Event, Timestamp};
pub use crate::queue::typed::{Dispatch, Queue};
pub use crate::shield::shield;
pub use crate::sync::lock;
pub use crate::tracking::lane::Point;
pub use crate::{context_methods, event_methods, kernel_methods, module_methods, queue_methods};
