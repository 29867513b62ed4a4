//! What a backend implements and builds on. **Internal:** this module may change in any release.
//!
//! A backend wraps each raw handle in an owner whose `Drop` reports to [`Health::note_cleanup`], and
//! names those owners in an implementation of [`Hal`]. Start there.

mod bounds;
mod context;
mod functions;
pub(crate) mod hal;
mod methods;
mod queue;

pub use self::bounds::{Bounds, BoundsFn, BoundsSink};
pub use self::context::{Allocation, CompiledGraph, ContextDriver, Owner, Request};
pub use self::functions::{Caller, Function, Library};
pub use self::hal::{Hal, KernelInfo};
pub use self::queue::{Commands, Gate, Marker, Place, Progress, Purpose, QueueDriver};
pub use crate::context::{Context, WeakContext};
pub use crate::discovery::{Discover, Drivers};
pub use crate::error::ErrorExt;
pub use crate::graph::named::Label;
pub use crate::graph::recording::{Record, RecordedKernel};
pub use crate::health::Health;
pub use crate::kernel::launch::Shape;
pub use crate::kernel::module::{Module, Symbols, image_error};
pub use crate::kernel::signature::Trusted;
pub use crate::kernel::signature::{Expected, Parameter, ParameterType};
pub use crate::kernel::typed::Kernel;
pub use crate::memory::ALIGNMENT;
pub use crate::process::{Deferrable, enter};
pub use crate::queue::callback::Callback;
pub use crate::queue::callback_thread::CallbackThread;
pub use crate::queue::event::{Event, Timestamp};
pub use crate::queue::log::Log;
pub use crate::queue::typed::{Dispatch, Queue};
pub use crate::sync::{lock, try_lock};
pub use crate::tracking::lane::Point;
pub use crate::tracking::panics::{PanicReport, PanicSites};
pub use crate::user_code::run_user_code;
pub use crate::{
    call, context_methods, event_methods, functions, kernel_methods, module_methods, queue_methods,
};
