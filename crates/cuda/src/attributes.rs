//! What the compiler made of a kernel, and the hints that can be set on it.

use cuda_sys::{CUfunction_attribute as Attribute, CUshared_carveout};

use crate::launch::read_attribute;
use crate::{Error, ErrorKind, Function, Result, Signature};

/// A kernel's use of the device, from [`Function::attributes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionAttributes {
    /// The registers of each thread.
    pub registers: u32,
    /// The local memory of each thread. It holds spilled registers and private arrays.
    pub local_bytes: u32,
    /// The shared memory that the kernel declares, for each group. A launch can ask for more.
    pub static_shared_bytes: u32,
    /// The constant memory that the kernel needs.
    pub constant_bytes: u32,
    /// The compute capability that its PTX was made for: `(8, 0)` for `compute_80`.
    pub virtual_architecture: (u32, u32),
    /// The compute capability that its machine code was made for: `(8, 6)` for `sm_86`.
    pub binary_architecture: (u32, u32),
    /// The percentage from [`Function::set_shared_memory_carveout`].
    pub shared_memory_carveout: Option<u32>,
}

impl<S: Signature> Function<S> {
    /// The registers and the memory that the kernel uses. Calls `cuFuncGetAttribute`.
    ///
    /// # Errors
    ///
    /// [Any call's errors](Error).
    #[doc(alias = "cuFuncGetAttribute")]
    pub fn attributes(&self) -> Result<FunctionAttributes> {
        let context = &*self.0.module().context;
        context.bind()?;
        // SAFETY: the function is live, and of this context.
        let read = |attribute| unsafe { read_attribute(context, self.as_raw(), attribute) };
        let architecture = |attribute| read(attribute).map(|number| (number / 10, number % 10));
        let carveout = read(Attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)?;
        Ok(FunctionAttributes {
            registers: read(Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS)?,
            local_bytes: read(Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            static_shared_bytes: read(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            constant_bytes: read(Attribute::CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES)?,
            virtual_architecture: architecture(Attribute::CU_FUNC_ATTRIBUTE_PTX_VERSION)?,
            binary_architecture: architecture(Attribute::CU_FUNC_ATTRIBUTE_BINARY_VERSION)?,
            shared_memory_carveout: (carveout <= 100).then_some(carveout),
        })
    }

    /// Asks for `percent` of the most shared memory that a multiprocessor can have. The L1 cache
    /// gets the rest. `None` leaves the choice to the driver, which may overrule this hint anyway.
    ///
    /// It holds for every `Function` of this name from this module. Calls `cuFuncSetAttribute`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` over 100, or [any call's errors](Error).
    #[doc(alias = "cuFuncSetAttribute")]
    pub fn set_shared_memory_carveout(&self, percent: Option<u32>) -> Result<()> {
        let value = match percent {
            None => CUshared_carveout::CU_SHAREDMEM_CARVEOUT_DEFAULT.0,
            Some(percent @ ..=100) => percent.cast_signed(),
            Some(percent) => {
                let message = format!("a carve-out of {percent} percent is over 100");
                return Err(Error::new(ErrorKind::InvalidInput, message));
            }
        };
        let context = &*self.0.module().context;
        context.bind()?;
        let attribute = Attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
        // SAFETY: the function is live. A launch gets the shared memory that it needs regardless.
        unsafe { call!(context, cuFuncSetAttribute(self.as_raw(), attribute, value)) }
    }
}
