//! Kernels on the host.

use offload_core::backend;

use crate::Untyped;
use crate::hal::Cpu;

/// A kernel whose parameters fit `S`, from [`Module::kernel`](crate::Module::kernel).
pub struct Kernel<S = Untyped>(pub(crate) backend::Kernel<Cpu, S>);

backend::kernel_methods!(Kernel {
    /// That is the largest: each group costs a call, and its items none.
    fn suggested_group_size;
    /// A core runs one.
    fn max_active_groups;
});
