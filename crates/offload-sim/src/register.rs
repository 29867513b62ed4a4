//! Handing an image's CPU builds to a simulator.

use std::ffi::{CString, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::AtomicPtr;
use std::{ptr, thread};

use offload_core::backend::{ParameterType, lock};
use offload_core::host::RawGroup;
use offload_core::{HostKernel, Image};

use crate::Simulator;
use crate::engine::kernels::{Group, Param, RawGlobal, RawKernel};

/// A library may run these for as long as the process lives. Leak checkers find them here.
static REGISTERED: Mutex<Vec<&'static [HostKernel]>> = Mutex::new(Vec::new());

pub(crate) fn keep(kernels: Vec<HostKernel>) -> &'static [HostKernel] {
    let kernels = &*kernels.leak();
    lock(&REGISTERED).push(kernels);
    kernels
}

impl Simulator {
    /// Registers an image's host kernels and globals, to run in place of the GPU kernels of the same
    /// names. Do it before the image is loaded. A kernel that panics makes its device fault.
    pub fn register(&self, image: Image<'_>) {
        let c_name =
            |name: &str| CString::new(name).expect("a kernel's or global's name holds no NUL");
        let kernels = keep(image.host_kernels().to_vec());
        let details: Vec<(CString, Vec<Param>)> = kernels
            .iter()
            .map(|kernel| {
                (
                    c_name(kernel.name()),
                    kernel.parameters().iter().map(describe).collect(),
                )
            })
            .collect();
        let kernels: Vec<_> = (kernels.iter().zip(&details))
            .map(|(kernel, (name, params))| RawKernel {
                name: name.as_ptr(),
                run,
                user: ptr::from_ref(kernel).cast_mut().cast(),
                param_count: params.len() as u32,
                params: params.as_ptr(),
            })
            .collect();
        let names: Vec<_> = image
            .host_globals()
            .iter()
            .map(|global| c_name(global.name()))
            .collect();
        let globals: Vec<_> = (image.host_globals().iter().zip(&names))
            .map(|(global, name)| RawGlobal {
                name: name.as_ptr(),
                initial: global.initial().as_ptr().cast(),
                size: global.initial().len() as u64,
            })
            .collect();
        // SAFETY: the arrays and all that they point to are alive, and each `user` is leaked.
        let status = unsafe {
            (self.register)(
                kernels.as_ptr(),
                kernels.len() as u32,
                globals.as_ptr(),
                globals.len() as u32,
            )
        };
        assert!(status == 0, "the simulator could not register {image:?}");
    }
}

fn describe(param: &ParameterType) -> Param {
    let (size, align) = param.layout();
    let [size, align] = [size, align].map(|bytes| bytes.try_into().unwrap_or(u32::MAX));
    Param {
        size,
        align,
        is_pointer: param.is_pointer(),
        is_written: param.is_written(),
    }
}

/// The `RunFn` of a leaked [`HostKernel`].
pub(crate) unsafe extern "C" fn run(
    kernel: *mut c_void,
    group: *const Group,
    args: *const *const c_void,
) -> c_int {
    const { assert!(size_of::<Group>() == size_of::<RawGroup>()) };
    // SAFETY: `kernel` was leaked, and both group types are C's `offload_group`.
    let (kernel, group) = unsafe { (&*kernel.cast::<HostKernel>(), &*group.cast::<RawGroup>()) };
    // SAFETY: the simulator lays the arguments out by the host kernel ABI, and checks their sizes and
    // alignments. It ends a slice where a conflicting one starts, and whoever launched the kernel
    // vouches that no two of those start at one address.
    let run = |group: &RawGroup, args| unsafe { kernel.run(group, args) };
    let Some(stack) = kernel.large_stack(group.size) else {
        return catch_unwind(AssertUnwindSafe(|| run(group, args)))
            .is_err()
            .into();
    };
    // The pointers are atomic only so as to be `Send`.
    let (group, args) = (
        AtomicPtr::new(ptr::from_ref(group).cast_mut()),
        AtomicPtr::new(args.cast_mut()),
    );
    // SAFETY: the group outlives the scope.
    let run = || run(unsafe { &*group.into_inner() }, args.into_inner());
    thread::scope(|scope| {
        let thread = thread::Builder::new()
            .stack_size(stack)
            .spawn_scoped(scope, run);
        (!thread.is_ok_and(|thread| thread.join().is_ok())).into()
    })
}
