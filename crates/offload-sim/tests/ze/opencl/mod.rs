//! Kernels that run from their SPIR-V, with no CPU build.

mod faults;
mod images;
mod symbols;

use std::ffi::{CString, c_void};
use std::io::Write;
use std::process::{Command, Stdio};
use std::ptr::null_mut;

use ze_sys::*;

use crate::client::*;

/// What each module of [`assemble`] starts with. `%Kernel` takes one pointer.
const PREAMBLE: [&str; 2] = [
    "OpCapability Addresses
     OpCapability Linkage
     OpCapability Kernel
     OpCapability Int8
     OpMemoryModel Physical64 OpenCL",
    "%void = OpTypeVoid
     %bool = OpTypeBool
     %u8 = OpTypeInt 8 0
     %u32 = OpTypeInt 32 0
     %Ptr = OpTypePointer CrossWorkgroup %u32
     %Kernel = OpTypeFunction %void %Ptr
     %zero = OpConstant %u32 0
     %one = OpConstant %u32 1
     %two = OpConstant %u32 2",
];

/// `head` has the entry points and decorations, and `body` all that follows the usual types.
fn assemble(head: &str, body: &str) -> Vec<u8> {
    let mut assembler = Command::new("spirv-as")
        .args(["--target-env", "spv1.4", "-", "-o", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("spirv-as, from spirv-tools");
    let source = [PREAMBLE[0], head, PREAMBLE[1], body, ""].join("\n");
    let input = assembler.stdin.as_mut().unwrap();
    input.write_all(source.as_bytes()).unwrap();
    let output = assembler.wait_with_output().unwrap();
    assert!(output.status.success());
    output.stdout
}

/// The text of the function `%k`, whose parameter is `%out`.
fn kernel(code: &str) -> String {
    format!(
        "%k = OpFunction %void None %Kernel
         %out = OpFunctionParameter %Ptr
         %entry = OpLabel
         {code}
         OpReturn
         OpFunctionEnd"
    )
}

impl Ze {
    /// What one item of `k` writes.
    #[track_caller]
    fn result(&self, module: ze_module_handle_t) -> u32 {
        let out = self.host_memory(&[0; 4]);
        assert_eq!(self.try_k(module, out), SUCCESS, "{}", self.sim.ledger());
        read(out)
    }
}

impl Client {
    /// Launches a kernel and gives the status of the wait for it.
    fn try_run(&self, kernel: ze_kernel_handle_t, [x, y]: [u32; 2]) -> Status {
        let list = self.immediate(0);
        let groups = ze_group_count_t {
            groupCountX: x,
            groupCountY: y,
            groupCountZ: 1,
        };
        ok!(
            self,
            zeCommandListAppendLaunchKernel(list, kernel, &groups, NO_EVENT, 0, null_mut())
        );
        status!(self, zeCommandListHostSynchronize(list, FOREVER))
    }

    /// Runs one item of `k` on `pointer`.
    fn try_k(&self, module: ze_module_handle_t, pointer: Address) -> Status {
        let kernel = self.kernel(module, "k");
        ok!(self, zeKernelSetGroupSize(kernel, 1, 1, 1));
        self.set(kernel, 0, pointer);
        let status = self.try_run(kernel, [1, 1]);
        ok!(self, zeKernelDestroy(kernel));
        status
    }

    fn variable(&self, module: ze_module_handle_t, name: &str) -> Address {
        let name = CString::new(name).unwrap();
        get!(
            self,
            zeModuleGetGlobalPointer(module, name.as_ptr(), null_mut())
        )
    }

    fn download<T: Copy>(&self, source: Address) -> T {
        let (list, len) = (self.immediate(0), size_of::<T>());
        let target = self.host_memory(&vec![0; len]);
        self.copy(list, target, source, len, NO_EVENT, &[]);
        self.finish(list);
        read(target)
    }

    fn upload(&self, target: Address, value: u32) {
        let list = self.immediate(0);
        let source = self.host_memory(&value.to_ne_bytes());
        self.copy(list, target, source, 4, NO_EVENT, &[]);
        self.finish(list);
    }
}

/// Gives `then` the constants with these IDs and values.
fn with_constants<T>(values: &[(u32, u64)], then: impl FnOnce(&ze_module_constants_t) -> T) -> T {
    let ids = Vec::from_iter(values.iter().map(|it| it.0));
    let mut pointers = Vec::from_iter(values.iter().map(|it| (&raw const it.1).cast::<c_void>()));
    then(&ze_module_constants_t {
        numConstants: ids.len() as u32,
        pConstantIds: ids.as_ptr(),
        pConstantValues: pointers.as_mut_ptr(),
    })
}
