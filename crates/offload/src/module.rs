//! A module of any backend.

use offload_core::bytemuck::Pod;

use crate::launch::BackendKernel;
use crate::{Buffer, Kernel, KernelName, Result, Signature};

per_backend! {
    #[derive(Debug)]
    BackendModule { cuda: cuda::Module, hsa: hsa::Executable, ze: ze::Module, cpu: offload_cpu::Module }
}

/// Loaded kernels and globals, from [`Device::load`](crate::Device::load).
///
/// It stays loaded for as long as any of its kernels, globals or launches needs it.
#[derive(Debug)]
pub struct Module(pub(crate) BackendModule);

impl Module {
    /// Looks up a kernel, and checks that its parameters fit `S`, as far as the image tells them.
    ///
    /// Calls `cuModuleGetFunction`, `hsa_executable_get_symbol_by_name` or `zeKernelCreate`.
    ///
    /// # Errors
    ///
    /// `NotFound`, `WrongSymbolKind` for a global's name, `SignatureMismatch`, or
    /// [any call's errors](crate::Error).
    #[doc(alias = "cuModuleGetFunction")]
    #[doc(alias = "hsa_executable_get_symbol_by_name")]
    #[doc(alias = "zeKernelCreate")]
    pub fn kernel<'a, S: Signature>(
        &self,
        name: impl Into<KernelName<'a, S>>,
    ) -> Result<Kernel<S>> {
        Ok(Kernel(
            dispatch!(&self.0, BackendModule(module) -> BackendKernel => module.kernel(name)?),
        ))
    }

    /// Looks up a global, as an array of `T`. Every launch from this module counts as a use of it.
    ///
    /// Calls `cuModuleGetGlobal`, `hsa_executable_get_symbol_by_name` or
    /// `zeModuleGetGlobalPointer`.
    ///
    /// # Errors
    ///
    /// `NotFound`, `WrongSymbolKind` for a kernel's name, `InvalidInput` if it is no array of `T`,
    /// or [any call's errors](crate::Error).
    #[doc(alias = "cuModuleGetGlobal")]
    #[doc(alias = "hsa_executable_get_symbol_by_name")]
    #[doc(alias = "zeModuleGetGlobalPointer")]
    pub fn global<T: Pod>(&self, name: &str) -> Result<Buffer<T>> {
        dispatch!(&self.0, BackendModule(module) => module.global(name))
    }

    /// The names of the kernels, as far as the image shows them.
    pub fn kernel_names(&self) -> &[String] {
        dispatch!(&self.0, BackendModule(module) => module.kernel_names())
    }

    /// The names of the globals, as far as the image shows them.
    pub fn global_names(&self) -> &[String] {
        dispatch!(&self.0, BackendModule(module) => module.global_names())
    }

    /// What the driver's compiler wrote, if there is one.
    pub fn log(&self) -> &str {
        dispatch!(&self.0, BackendModule(module) => module.log())
    }

    /// Waits for the module's launches and drops this handle. If no kernel or global is left, this
    /// unloads the module and returns what failed.
    ///
    /// Calls `cuModuleUnload`, `hsa_executable_destroy` or `zeModuleDestroy`.
    ///
    /// # Errors
    ///
    /// Whatever failed in waiting or in unloading.
    #[doc(alias = "cuModuleUnload", alias = "hsa_executable_destroy")]
    #[doc(alias = "zeModuleDestroy")]
    pub fn close(self) -> Result<()> {
        dispatch!(self.0, BackendModule(module) => module.close())
    }

    backend_accessors!(0: BackendModule { cuda: cuda::Module, hsa: hsa::Executable, ze: ze::Module, cpu: offload_cpu::Module });
}
