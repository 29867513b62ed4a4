//! Executables and their symbols.

use std::collections::HashMap;
use std::ffi::CStr;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hsa_sys::{
    hsa_default_float_rounding_mode_t as Rounding, hsa_executable_symbol_info_t as Attribute,
    hsa_executable_symbol_t, hsa_executable_t,
};
use offload_core::backend::{self, Deferrable, ErrorExt, Symbols};
use offload_core::bytemuck::Pod;
use offload_image::amdgpu::{KernelInfo, Role};

use crate::hal::Hsa;
use crate::launch::RawKernel;
use crate::raw_context::RawContext;
use crate::reader::RawReader;
use crate::{
    CodeObjectReader, Context, Error, ErrorKind, Kernel, Ownership, Result, query, watchdog,
};

/// The owner of an `hsa_executable_t`.
///
/// # Invariants
///
/// `raw` is a live executable. Unless it is borrowed, only this value destroys it.
#[derive(Debug)]
pub(crate) struct RawExecutable {
    raw: hsa_executable_t,
    is_borrowed: AtomicBool,
    /// What has been loaded. Destroying a reader before its executables is undefined.
    readers: Vec<Arc<RawReader>>,
    /// Empty until the constructors have run.
    destructors: Vec<RawKernel>,
    /// The kernels as the metadata declares them, by name.
    pub declared: HashMap<String, KernelInfo>,
    pub context: Arc<RawContext>,
}

impl RawExecutable {
    /// The caller upholds the invariants.
    fn new(context: &Arc<RawContext>, raw: hsa_executable_t, ownership: Ownership) -> Self {
        Self {
            raw,
            is_borrowed: (ownership == Ownership::Borrowed).into(),
            readers: Vec::new(),
            destructors: Vec::new(),
            declared: HashMap::new(),
            context: Arc::clone(context),
        }
    }

    /// Notes that the code object of `reader` has been loaded.
    fn hold(&mut self, CodeObjectReader(reader): &CodeObjectReader) {
        let kernels = reader.kernels.iter();
        self.declared
            .extend(kernels.map(|kernel| (kernel.name.clone(), kernel.clone())));
        self.readers.push(Arc::clone(reader));
    }

    /// Creates an executable, loads each code object into it, and freezes it.
    ///
    /// # Safety
    ///
    /// The readers are of `context`, all different, and their code is trusted.
    pub unsafe fn load(context: &Arc<RawContext>, readers: &[&CodeObjectReader]) -> Result<Self> {
        // The loader waits for the agent, and no fault ends that wait.
        watchdog::check_for_unreported_fault(context)?;
        let record = context.agent.record;
        let _no_copies = record.copy_backlog.wait_until_empty()?;
        let (agent, profile) = (context.agent.as_raw(), record.profile);
        // The header forbids the mode that is named "default".
        let rounding = Rounding::HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR;
        let (no_options, mut raw) = (ptr::null(), hsa_executable_t::default());
        // SAFETY: the pointer is valid.
        unsafe {
            call!(
                context,
                hsa_executable_create_alt(profile, rounding, no_options, &mut raw)
            )
        }?;
        let mut executable = Self::new(context, raw, Ownership::Owned);
        for reader in readers {
            let (code, unwanted) = (reader.as_raw(), ptr::null_mut());
            // SAFETY: the caller vouches for the code, and the executable goes on to hold the reader.
            unsafe {
                call!(
                    context,
                    hsa_executable_load_agent_code_object(raw, agent, code, no_options, unwanted)
                )
            }?;
            executable.hold(reader);
        }
        // SAFETY: the executable is live.
        unsafe { call!(context, hsa_executable_freeze(raw, no_options)) }?;
        context.note_outside_writes();
        Ok(executable)
    }

    /// Runs the constructors of the globals, and has `drop` run their destructors.
    ///
    /// # Safety
    ///
    /// The executable's code is trusted, and has not run yet.
    unsafe fn construct(&mut self) -> Result<()> {
        let destructors = RawKernel::find_all(self, Role::Fini)?;
        for constructor in RawKernel::find_all(self, Role::Init)? {
            // SAFETY: the caller trusts the code, which expects this to run first.
            unsafe { constructor.run_alone(&self.context) }?;
        }
        self.destructors = destructors;
        Ok(())
    }

    /// The kernels of all its code objects, in the order of loading.
    pub fn kernels(&self) -> impl Iterator<Item = &KernelInfo> {
        self.readers.iter().flat_map(|reader| &reader.kernels)
    }

    fn symbols(&self) -> Symbols {
        let mut all = Symbols::default();
        (self.readers.iter()).for_each(|reader| all.merge(&reader.symbols));
        all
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
        if *self.is_borrowed.get_mut() {
            return;
        }
        let context = &*self.context;
        for destructor in &self.destructors {
            // SAFETY: the executable is live, and every launch from it is done or lost.
            context.destroy(|| unsafe { destructor.run_alone(&self.context) });
        }
        // SAFETY: the executable is live and ours, by the invariant.
        if !context.destroy(|| unsafe { call!(context, hsa_executable_destroy(self.raw)) }) {
            self.readers.iter().for_each(|reader| reader.leak());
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

/// A frozen executable, with its kernels and globals, from [`Context::load`] or
/// [`Context::load_readers`].
///
/// It stays loaded for as long as any of its kernels, globals or launches needs it.
#[derive(Debug)]
#[doc(alias = "Module", alias = "hsa_executable_t")]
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

impl Context {
    /// Loads one code object: [`code_object_reader`](Self::code_object_reader), and then
    /// [`load_readers`](Self::load_readers).
    ///
    /// # Errors
    ///
    /// Those of either.
    ///
    /// # Safety
    ///
    /// The runtime's loader gets the image, and we check only its structure. It must be code that
    /// you trust.
    pub unsafe fn load(&self, image: impl AsRef<[u8]>) -> Result<Executable> {
        self.0.driver().health.with_rollback(|| {
            // SAFETY: the caller trusts the image.
            unsafe { self.load_readers(&[&self.code_object_reader(image)?]) }
        })
    }

    /// Loads code objects into one executable, and freezes it. A code object can use the variables
    /// of those that come before it.
    ///
    /// Calls `hsa_executable_create_alt`, `hsa_executable_load_agent_code_object` for each reader,
    /// and `hsa_executable_freeze`. It also runs the constructors of global variables. Their destructors
    /// run at unloading.
    ///
    /// # Errors
    ///
    /// - `InvalidInput` if there is no reader, or if one is repeated or of another context.
    /// - `Build` if a variable is undefined, or if two code objects define the same name. Two that
    ///   both have constructors do, and so do two with destructors.
    /// - [Any call's errors](Error).
    ///
    /// # Safety
    ///
    /// As [`load`](Self::load), for each code object.
    #[doc(alias = "hsa_executable_create_alt", alias = "hsa_executable_freeze")]
    #[doc(alias = "hsa_executable_load_agent_code_object")]
    pub unsafe fn load_readers(&self, readers: &[&CodeObjectReader]) -> Result<Executable> {
        Executable::new(self, readers, || {
            // SAFETY: the caller trusts the code, and `new` has checked the readers.
            let mut executable = unsafe { RawExecutable::load(self.0.driver(), readers) }?;
            // SAFETY: as above, and nobody else has the executable yet.
            unsafe { executable.construct() }?;
            Ok(executable)
        })
    }

    /// Wraps an executable that another library loaded, or that came from [`Executable::into_raw`].
    /// Its kernels' parameters are taken from `readers`.
    ///
    /// No constructor runs. If it is owned, its destructors run at unloading.
    ///
    /// # Errors
    ///
    /// `InvalidInput` as for [`load_readers`](Self::load_readers), or [any call's errors](Error).
    ///
    /// # Safety
    ///
    /// `raw` is frozen, and was loaded for this context's agent from the same bytes as `readers`
    /// have. It and its own readers stay live until the wrapper, its kernels and its globals are
    /// gone and their work is done. Any other use of its globals is ordered with that work. If
    /// owned, nobody else destroys it.
    pub unsafe fn import_executable(
        &self,
        raw: hsa_executable_t,
        readers: &[&CodeObjectReader],
        ownership: Ownership,
    ) -> Result<Executable> {
        Executable::new(self, readers, || {
            // It stays its maker's until nothing more can fail.
            let mut executable = RawExecutable::new(self.0.driver(), raw, Ownership::Borrowed);
            readers.iter().for_each(|reader| executable.hold(reader));
            executable.destructors = RawKernel::find_all(&executable, Role::Fini)?;
            executable.context.note_outside_writes();
            executable.is_borrowed = (ownership == Ownership::Borrowed).into();
            Ok(executable)
        })
    }
}

impl Executable {
    /// Checks `readers`, and tracks the executable that `make` makes of them.
    fn new(
        context: &Context,
        readers: &[&CodeObjectReader],
        make: impl FnOnce() -> Result<RawExecutable>,
    ) -> Result<Self> {
        let invalid = |message: &str| Err(Error::new(ErrorKind::InvalidInput, message));
        if readers.is_empty() {
            return invalid("an executable needs at least one code object reader");
        }
        for (index, reader) in readers.iter().enumerate() {
            if !Arc::ptr_eq(&reader.0.context, context.0.driver()) {
                return invalid(&format!("reader {index} belongs to another context"));
            }
            if readers[..index]
                .iter()
                .any(|earlier| Arc::ptr_eq(&earlier.0, &reader.0))
            {
                return invalid(&format!("reader {index} repeats an earlier one"));
            }
        }
        let module = backend::Module::load(&context.0, || {
            let executable = make()?;
            let symbols = executable.symbols();
            Ok((executable, symbols))
        });
        module.map(Self)
    }

    /// The runtime's handle. It stays ours.
    pub fn as_raw(&self) -> hsa_executable_t {
        self.0.raw().raw
    }

    /// Hands the executable to the caller, together with its readers. The destructors of its globals
    /// are not run.
    ///
    /// # Safety
    ///
    /// Keep the readers until you have destroyed the executable or imported it. Destroy it only
    /// after its kernels and globals are gone and their work is done.
    #[must_use = "the executable is leaked unless it is destroyed or imported"]
    pub unsafe fn into_raw(self) -> (hsa_executable_t, Vec<CodeObjectReader>) {
        let executable = self.0.raw();
        executable.is_borrowed.store(true, Ordering::Relaxed);
        let readers = executable.readers.iter().cloned().map(Deferrable::new);
        (executable.raw, readers.map(CodeObjectReader).collect())
    }
}
