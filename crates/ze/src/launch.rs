//! Kernels.

use offload_core::backend;
use ze_sys::ze_kernel_handle_t;

use crate::hal::LevelZero;
use crate::{Error, ErrorKind, Result, Signature, Untyped};

/// A kernel whose parameters fit `S`, from [`Module::kernel`](crate::Module::kernel).
///
/// Any number of threads can launch it at once.
pub struct Kernel<S = Untyped>(pub(crate) backend::Kernel<LevelZero, S>);

backend::kernel_methods!(Kernel {
    /// It is the choice of `zeKernelSuggestGroupSize` for a large, one-dimensional launch.
    fn suggested_group_size;
    /// Calls `zeKernelSuggestMaxCooperativeGroupCount`.
    #[doc(alias = "zeKernelSuggestMaxCooperativeGroupCount")]
    fn max_active_groups;
});

impl<S: Signature> Kernel<S> {
    /// The choice of `zeKernelSuggestGroupSize` for a group size that divides `items` in each dimension.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the grid is empty, or [any call's errors](Error).
    #[doc(alias = "zeKernelSuggestGroupSize")]
    pub fn suggested_group_size_for(&self, items: [u32; 3]) -> Result<[u32; 3]> {
        let handles = self.0.raw();
        handles.module.context().health.check()?;
        if items.contains(&0) {
            let message = format!("a grid of {items:?} items is empty");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        handles.suggest_group_size(items, 0)
    }

    /// The driver's handle, which is valid while this value lives.
    ///
    /// Launches set their arguments on it, so use it only while no thread launches the kernel, and
    /// leave its group size as you found it. Launches from several threads use further handles.
    pub fn as_raw(&self) -> ze_kernel_handle_t {
        self.0.raw().first
    }
}
