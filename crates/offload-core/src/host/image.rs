//! GPU code, paired with the host's version of the same kernels.

use std::ffi::c_void;
use std::{fmt, ptr, slice};

use super::function::sealed::Function;
use super::{Entry, Group, HostFn, RawGroup};
use crate::Signature;
use crate::backend::ParameterType;

/// Kernels for any device: the bytes of a GPU image or a bundle, and a table for the host.
///
/// `offload-build` makes one from C source. Plain bytes and text convert into one for GPUs only.
#[derive(Clone, Copy)]
#[must_use]
pub struct Image<'a> {
    gpu: &'a [u8],
    missing_gpu_reason: Option<&'static str>,
    kernels: &'a [HostKernel],
    globals: &'a [HostGlobal],
}

impl<'a> Image<'a> {
    /// An image with `gpu` for GPUs, and nothing for the host.
    pub const fn new(gpu: &'a [u8]) -> Self {
        Self {
            gpu,
            missing_gpu_reason: None,
            kernels: &[],
            globals: &[],
        }
    }

    /// Sets the kernels that the CPU device runs.
    pub const fn with_host(self, kernels: &'a [HostKernel]) -> Self {
        Self { kernels, ..self }
    }

    /// Sets the globals of the host's kernels.
    pub const fn with_host_globals(self, globals: &'a [HostGlobal]) -> Self {
        Self { globals, ..self }
    }

    /// Says why there is no GPU code. Loading the image on a GPU fails with this reason.
    pub const fn with_missing_gpu_reason(self, reason: &'static str) -> Self {
        Self {
            missing_gpu_reason: Some(reason),
            ..self
        }
    }

    /// The code for GPUs.
    pub const fn gpu(&self) -> &'a [u8] {
        self.gpu
    }

    /// Why there is no code for GPUs, if the image's maker said.
    #[doc(hidden)]
    pub const fn missing_gpu_reason(&self) -> Option<&'static str> {
        self.missing_gpu_reason
    }

    /// The kernels for the host.
    #[doc(hidden)]
    pub const fn host_kernels(&self) -> &'a [HostKernel] {
        self.kernels
    }

    /// The globals of the host's kernels.
    #[doc(hidden)]
    pub const fn host_globals(&self) -> &'a [HostGlobal] {
        self.globals
    }
}

impl<'a, B: AsRef<[u8]> + ?Sized> From<&'a B> for Image<'a> {
    fn from(gpu: &'a B) -> Self {
        Self::new(gpu.as_ref())
    }
}

impl fmt::Debug for Image<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Image")
            .field("gpu_bytes", &self.gpu.len())
            .field("host_kernels", &self.kernels)
            .field("host_globals", &self.globals)
            .finish()
    }
}

/// A kernel for the host, with its signature.
#[derive(Clone, Copy, Debug)]
pub struct HostKernel {
    name: &'static str,
    parameters: fn() -> Vec<ParameterType>,
    code: Code,
    fixed_stack_bytes: usize,
    stack_bytes_per_item: usize,
    group_size: Option<[u32; 3]>,
}

#[derive(Clone, Copy, Debug)]
enum Code {
    C(Entry),
    Unchecked(unsafe fn(&Group, *const *const c_void)),
    /// `call` knows the type of `function`.
    Rust {
        function: *const (),
        call: unsafe fn(*const (), &Group, *const *const c_void),
    },
}

// SAFETY: the only pointer is a `&'static F` with `F: Sync`.
unsafe impl Send for HostKernel {}
// SAFETY: as above.
unsafe impl Sync for HostKernel {}

impl HostKernel {
    /// A kernel written in Rust. [The `host` module](super) says what `function` can take.
    pub const fn new<Params, F: HostFn<Params>>(name: &'static str, function: &'static F) -> Self {
        unsafe fn call<Params, F: HostFn<Params>>(
            function: *const (),
            group: &Group,
            args: *const *const c_void,
        ) {
            // SAFETY: `function` is the `&'static F` below. The rest is `run`'s contract.
            unsafe { Function::call(&*function.cast::<F>(), group, args) }
        }
        let code = Code::Rust {
            function: ptr::from_ref(function).cast(),
            call: call::<Params, F>,
        };
        Self {
            name,
            parameters: F::parameters,
            code,
            fixed_stack_bytes: 0,
            stack_bytes_per_item: 0,
            group_size: None,
        }
    }

    /// A kernel written in C.
    ///
    /// # Safety
    ///
    /// `entry` must take the parameters `S`, which is a tuple, and be callable from many threads.
    pub const unsafe fn from_c<S: Signature>(name: &'static str, entry: Entry) -> Self {
        Self {
            name,
            parameters: S::parameters,
            code: Code::C(entry),
            fixed_stack_bytes: 0,
            stack_bytes_per_item: 0,
            group_size: None,
        }
    }

    /// A kernel from `#[kernel]`, whose arguments are not compared with any signature.
    ///
    /// # Safety
    ///
    /// It is launched only with the arguments that `entry` takes, as a C [`Entry`] gets them.
    #[doc(hidden)]
    pub const unsafe fn from_rust(
        name: &'static str,
        entry: unsafe fn(&Group, *const *const c_void),
    ) -> Self {
        Self {
            group_size: None,
            name,
            parameters: Vec::new,
            code: Code::Unchecked(entry),
            fixed_stack_bytes: 0,
            stack_bytes_per_item: 0,
        }
    }

    /// Says that a group needs `fixed` bytes of stack, and `per_item` more for each of its items.
    /// Without this, a kernel can count on 1 MiB.
    pub const fn with_stack(self, fixed: usize, per_item: usize) -> Self {
        Self {
            fixed_stack_bytes: fixed,
            stack_bytes_per_item: per_item,
            ..self
        }
    }

    /// Makes a launch with any other group size an error.
    pub const fn with_group_size(self, size: [u32; 3]) -> Self {
        Self {
            group_size: Some(size),
            ..self
        }
    }

    #[doc(hidden)]
    pub fn required_group_size(&self) -> Option<[u32; 3]> {
        self.group_size
    }

    /// The stack of a thread that can run groups of this size, unless any thread can.
    #[doc(hidden)]
    #[inline]
    pub fn large_stack(&self, group_size: [u32; 3]) -> Option<usize> {
        /// What any thread has to spare. As much again is left for the callers and the C library.
        const ORDINARY: usize = 1 << 20;
        let times = |bytes: usize, items: u32| bytes.saturating_mul(items as usize);
        let of_items = group_size
            .into_iter()
            .fold(self.stack_bytes_per_item, times);
        let needed = of_items.saturating_add(self.fixed_stack_bytes);
        (needed > ORDINARY).then(|| needed.saturating_add(ORDINARY).min(isize::MAX as usize))
    }

    /// The name to look it up by.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    #[doc(hidden)]
    pub fn parameters(&self) -> Vec<ParameterType> {
        (self.parameters)()
    }

    /// Runs one group. A Rust kernel may unwind.
    ///
    /// # Safety
    ///
    /// `group` and `args` are as [`RawGroup`] and [`Entry`] describe, and fit the parameters. Each
    /// group of the launch runs once. Memory that one argument writes is reached by no other
    /// argument, and by nothing outside the launch.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn run(&self, group: &RawGroup, args: *const *const c_void) {
        // SAFETY: the caller's promise, and `Group` is a transparent `RawGroup`.
        unsafe {
            match self.code {
                Code::C(entry) => entry(group, args),
                Code::Unchecked(entry) => entry(&*ptr::from_ref(group).cast(), args),
                Code::Rust { function, call } => {
                    call(function, &*ptr::from_ref(group).cast(), args)
                }
            }
        }
    }
}

/// A variable of the host's kernels. Each load of the image gets its own copy.
// Invariants: `initial` is valid for `size` bytes for ever, and never written.
#[derive(Clone, Copy, Debug)]
pub struct HostGlobal {
    name: &'static str,
    initial: *const u8,
    size: usize,
}

// SAFETY: the pointer is as good as a `&'static [u8]`, by the invariant.
unsafe impl Send for HostGlobal {}
// SAFETY: as above.
unsafe impl Sync for HostGlobal {}

impl HostGlobal {
    /// A global that starts out as `initial`.
    pub const fn new(name: &'static str, initial: &'static [u8]) -> Self {
        Self {
            name,
            initial: initial.as_ptr(),
            size: initial.len(),
        }
    }

    /// A global whose first value is a C constant.
    ///
    /// # Safety
    ///
    /// `initial` must point to `size` initialised bytes that never change or go away.
    pub const unsafe fn from_c(name: &'static str, initial: *const u8, size: usize) -> Self {
        Self {
            name,
            initial,
            size,
        }
    }

    /// The name to look it up by.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The value that each copy starts with.
    #[doc(hidden)]
    pub fn initial(&self) -> &'static [u8] {
        // SAFETY: the invariant.
        unsafe { slice::from_raw_parts(self.initial, self.size) }
    }
}
