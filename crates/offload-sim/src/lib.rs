//! Simulated GPU drivers, for testing without a GPU.
//!
//! A [`Simulator`] is a shared library with a vendor's C interface, so the code under test loads it
//! as it would the real driver and cannot tell the difference. It is stricter than the real one:
//!
//! - Work stays pending until something waits for it, so a missing wait gives wrong data.
//! - The host cannot follow a device pointer.
//! - A [`Ledger`] lists leaks, double frees, wrong deallocators, use after free and races.
//! - Any call can [fail](Simulator::fail), a device can be [lost](Simulator::lose_device), and a
//!   symbol can be [absent](Builder::hide). [`sweep`] fails each call of a scenario in turn.
//!
//! A kernel runs from its real PTX, AMDGPU code or SPIR-V, the first two under a
//! [sanitizer](Builder::sanitizer). A [registered](Simulator::register) CPU build is the faster way.
//!
//! ```
//! use cuda_sys::{Api, CUresult};
//! use offload_sim::{Mode, Simulator};
//!
//! let sim = Simulator::cuda();
//! sim.fail("cuInit", Mode::Once, 100);
//!
//! // SAFETY: the library is a CUDA driver, and `cuInit` has no preconditions.
//! unsafe {
//!     let init = Api::open(sim.path())?.cuInit.ok_or("no cuInit")?;
//!     assert_eq!(init(0), CUresult::CUDA_ERROR_NO_DEVICE);
//!     assert_eq!(init(0), CUresult::CUDA_SUCCESS);
//! }
//! assert_eq!(sim.calls().count("cuInit"), 2);
//! sim.assert_clean();
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The simulators need 64-bit Linux. Elsewhere this crate is empty.
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

// These run inside a loaded copy of the library.
mod cuda;
mod engine;
mod hsa;
mod opencl;
mod spirv;
mod ze;

// These run in the test, and steer a copy through its C interface.
mod builder;
mod child;
mod library;
mod register;
mod simulator;
mod sweep;

// Both sides use these.
mod calls;
mod fault;
pub mod kind;
mod ledger;
mod vendor;

pub use builder::Builder;
pub use calls::Calls;
pub use child::Report;
pub use fault::{Mode, Trigger};
pub use ledger::{Excuse, Ledger, Resource, Violation, ViolationKind};
pub use simulator::Simulator;
pub use sweep::{Sweep, SweepReport, sweep};
pub use ze::ZeBuild;
