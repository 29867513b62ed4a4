//! Code object readers, executables and their symbols.

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::Arc;
use std::{mem, ptr};

use hsa_sys::{
    hsa_code_object_reader_t, hsa_default_float_rounding_mode_t as Rounding,
    hsa_executable_symbol_info_t as Attribute, hsa_executable_symbol_t, hsa_executable_t,
};
use offload_core::backend::{self, ErrorExt, Symbols};
use offload_core::bytemuck::{self, Pod};
use offload_image::amdgpu::{KernelInfo, Role};

use crate::hal::Hsa;
use crate::launch::RawKernel;
use crate::raw_context::RawContext;
use crate::{Context, ErrorKind, Kernel, Result, query, watchdog};

/// The owner of a code object reader, and of the bytes that it reads in place.
///
/// # Invariants
///
/// `raw` is a live reader of `words` that only this value destroys.
#[derive(Debug)]
struct Reader {
    raw: hsa_code_object_reader_t,
    words: Vec<u64>,
    /// Whether a live executable was loaded from it. Destroying it then is undefined.
    is_in_use: bool,
    context: Arc<RawContext>,
}

impl Reader {
    fn create(context: Arc<RawContext>, image: &[u8]) -> Result<Self> {
        let mut words = vec![0u64; image.len().div_ceil(size_of::<u64>())];
        bytemuck::cast_slice_mut(&mut words)[..image.len()].copy_from_slice(image);
        let (start, mut raw) = (words.as_ptr().cast(), hsa_code_object_reader_t::default());
        // SAFETY: the bytes outlive the reader, and the other pointer is valid.
        unsafe {
            call!(
                context,
                hsa_code_object_reader_create_from_memory(start, image.len(), &mut raw)
            )
        }?;
        Ok(Self {
            raw,
            words,
            is_in_use: false,
            context,
        })
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let context = &*self.context;
        // SAFETY: the reader is live and ours, by the invariant, and unused if this runs.
        let destructor = || unsafe { call!(context, hsa_code_object_reader_destroy(self.raw)) };
        if self.is_in_use || !context.destroy(destructor) {
            mem::forget(mem::take(&mut self.words));
        }
    }
}

/// The owner of an `hsa_executable_t`.
///
/// # Invariants
///
/// `raw` is a live executable that only this value destroys.
#[derive(Debug)]
pub(crate) struct RawExecutable {
    raw: hsa_executable_t,
    reader: Reader,
    /// Empty until the constructors have run.
    destructors: Vec<RawKernel>,
    /// The kernels as the metadata declares them, by name.
    pub declared: HashMap<String, KernelInfo>,
    pub context: Arc<RawContext>,
}

impl RawExecutable {
    /// # Safety
    ///
    /// `image` is trusted, and holds all that its headers claim: the loader does not check.
    unsafe fn load(context: Arc<RawContext>, image: &[u8]) -> Result<Self> {
        // The loader waits for the agent, and no fault ends that wait.
        watchdog::look_for_unreported_fault(&context)?;
        let record = context.agent.record;
        let _first_in_line = record.copy_backlog.wait_until_empty()?;
        let reader = Reader::create(Arc::clone(&context), image)?;
        let (agent, profile) = (context.agent.as_raw(), record.profile);
        // The header forbids the mode that is named "default".
        let rounding = Rounding::HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR;
        let (code, no_options, mut raw) = (reader.raw, ptr::null(), hsa_executable_t::default());
        // SAFETY: the pointer is valid.
        unsafe {
            call!(
                context,
                hsa_executable_create_alt(profile, rounding, no_options, &mut raw)
            )
        }?;
        let mut executable = Self {
            raw,
            reader,
            destructors: Vec::new(),
            declared: HashMap::new(),
            context,
        };
        let context = &*executable.context;
        // SAFETY: the caller vouches for the image, and the reader outlives the executable.
        unsafe {
            call!(
                context,
                hsa_executable_load_agent_code_object(
                    raw,
                    agent,
                    code,
                    no_options,
                    ptr::null_mut()
                )
            )
        }?;
        executable.reader.is_in_use = true;
        // SAFETY: the executable is live.
        unsafe { call!(context, hsa_executable_freeze(raw, no_options)) }?;
        Ok(executable)
    }

    /// Runs the constructors of the globals, and has `drop` run their destructors.
    ///
    /// # Safety
    ///
    /// `declared` describes this executable, whose code is trusted and has not run yet.
    unsafe fn construct(&mut self, declared: &[KernelInfo]) -> Result<()> {
        let destructors = RawKernel::find_all(self, declared, Role::Fini)?;
        for constructor in RawKernel::find_all(self, declared, Role::Init)? {
            // SAFETY: the caller trusts the code, which expects this to run first.
            unsafe { constructor.run_alone(&self.context) }?;
        }
        self.destructors = destructors;
        Ok(())
    }

    pub fn find_global(&self, name: &CStr) -> Result<(u64, usize)> {
        let symbol = self.symbol(name)?;
        // SAFETY: this is a `uint64_t`.
        let address =
            unsafe { symbol.get(Attribute::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS) }?;
        // SAFETY: this is a `uint32_t`.
        let bytes: u32 =
            unsafe { symbol.get(Attribute::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE) }?;
        Ok((address, bytes as usize))
    }

    pub fn symbol(&self, name: &CStr) -> Result<Symbol<'_>> {
        let (context, agent) = (&*self.context, self.context.agent.as_raw());
        let mut raw = hsa_executable_symbol_t::default();
        // SAFETY: the executable is live, the name ends in a NUL, and the pointers are valid.
        unsafe {
            call!(
                context,
                hsa_executable_get_symbol_by_name(self.raw, name.as_ptr(), &agent, &mut raw)
            )
        }
        .map_err(|error| match error.kind() {
            // We read the dynamic symbol table, but ROCr reads the one that `strip` removes.
            ErrorKind::NotFound => error.explained(
                ErrorKind::NotFound,
                format_args!("the loader missed {name:?}; was the code object stripped?"),
            ),
            _ => error,
        })?;
        Ok(Symbol { raw, context })
    }
}

impl Drop for RawExecutable {
    fn drop(&mut self) {
        let context = &*self.context;
        for destructor in &self.destructors {
            // SAFETY: the executable is live, and every launch from it is done or lost.
            context.destroy(|| unsafe { destructor.run_alone(&self.context) });
        }
        // SAFETY: the executable is live and ours, by the invariant.
        if context.destroy(|| unsafe { call!(context, hsa_executable_destroy(self.raw)) }) {
            self.reader.is_in_use = false;
        }
    }
}

/// A kernel or a variable in a frozen executable. It has no destructor.
pub(crate) struct Symbol<'a> {
    pub raw: hsa_executable_symbol_t,
    context: &'a RawContext,
}

impl Symbol<'_> {
    /// # Safety
    ///
    /// `T` is the attribute's type.
    pub unsafe fn get<T: Pod>(&self, attribute: Attribute) -> Result<T> {
        // SAFETY: the symbol's executable is borrowed, and the caller vouches for the type.
        query::value(|value| unsafe {
            call!(
                self.context,
                hsa_executable_symbol_get_info(self.raw, attribute, value)
            )
        })
    }
}

/// Loaded kernels and globals, from [`Context::load`].
///
/// It stays loaded for as long as any of its kernels, globals or launches needs it.
#[derive(Debug)]
#[doc(alias = "Module")]
pub struct Executable(backend::Module<Hsa>);

backend::module_methods!(Executable {
    /// It has its name in the source. The metadata tells the size of each parameter, and whether it
    /// is a pointer. A kernel that needs the host's help while it runs, as for `printf`, is refused as
    /// `Unsupported`. Calls `hsa_executable_get_symbol_by_name`.
    #[doc(alias = "hsa_executable_get_symbol_by_name")]
    fn kernel -> Kernel;
    /// Calls `hsa_executable_get_symbol_by_name` and `hsa_executable_symbol_get_info`.
    #[doc(alias = "hsa_executable_symbol_get_info")]
    fn global;
    /// Runs the destructors of its globals, and calls `hsa_executable_destroy`.
    #[doc(alias = "hsa_executable_destroy")]
    fn close;
});

impl Executable {
    /// # Safety
    ///
    /// As [`Context::load`].
    pub(crate) unsafe fn load(context: &Context, image: &[u8]) -> Result<Self> {
        let image = context.device().select(image)?;
        let module = backend::Module::load(&context.0, || {
            // SAFETY: the caller trusts the image, and `select` has checked its bounds.
            let mut executable =
                unsafe { RawExecutable::load(context.0.driver().clone(), &image.bytes) }?;
            // SAFETY: as above, and nobody else has the executable yet.
            unsafe { executable.construct(&image.kernels) }?;
            let kernels = image.kernels.into_iter();
            executable
                .declared
                .extend(kernels.map(|kernel| (kernel.name.clone(), kernel)));
            Ok((executable, Symbols::from(&image.description)))
        });
        module.map(Self)
    }

    /// The runtime's handle. It stays ours.
    pub fn as_raw(&self) -> hsa_executable_t {
        self.0.raw().raw
    }
}
