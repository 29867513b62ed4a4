//! Kernels that have no CPU build, and so run from their code objects.

use std::ffi::c_void;
use std::process::Command;
use std::{env, fs};

use hsa_sys::*;
use offload_core::backend::{Bounds, BoundsFn};
use offload_image::amdgpu;
use offload_kernels::{conformance, globals, saxpy};
use offload_sim::{Builder, ViolationKind};

use crate::client::{Client, Status};

const MEMORY_FAULT: u32 = hsa_amd_event_type_t::HSA_AMD_GPU_MEMORY_FAULT_EVENT.0;

fn client() -> Client {
    Client::start(Builder::hsa())
}

/// In version 4 of the format, a kernel finds its geometry in the packet.
fn compile(source: &str) -> &'static [u8] {
    const FLAGS: &str = "--target=amdgcn-amd-amdhsa -mcpu=gfx90a -mcode-object-version=4 \
        -nogpulib -nostdlib -O2 -fvisibility=protected kernel.c";
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("kernel.c"), source).unwrap();
    let mut clang = Command::new("clang-22");
    clang.args(FLAGS.split(' ')).current_dir(&folder);
    assert!(clang.status().unwrap().success());
    fs::read(folder.path().join("a.out")).unwrap().leak()
}

fn variable(client: &Client, executable: hsa_executable_t, name: &str) -> *mut c_void {
    let attribute = hsa_executable_symbol_info_t::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS;
    let symbol = client.symbol(executable, name);
    get!(
        client,
        hsa_executable_symbol_get_info(symbol, attribute) as *mut c_void
    )
}

#[test]
fn code_for_another_gpu_needs_a_cpu_build() {
    let client = Client::start(Builder::hsa().hsa_isas(&["gfx1100"]));
    let bundle = conformance::IMAGE.gpu();
    let code = amdgpu::select(bundle, &["gfx1100"]).unwrap().bytes;
    let kernel = client.kernel(code.into_owned().leak(), "empty");
    client.push(client.queue(), &client.packet(&kernel, 1, 1, &[]));
    client.assert_violation(ViolationKind::NoCpuBuild, "`empty`");
    client.assert_violation(ViolationKind::NoCpuBuild, "only code for gfx90a and gfx942");
}

#[test]
fn without_a_disassembler_only_a_launch_fails() {
    const VARIABLE: &str = "OFFLOAD_SIM_OBJDUMP";
    if env::var_os(VARIABLE).is_none_or(|tool| tool != "/absent") {
        let mut child = Command::new(env::current_exe().unwrap());
        let output = child
            .arg("without_a_disassembler")
            .env(VARIABLE, "/absent")
            .output()
            .unwrap();
        let summary = String::from_utf8_lossy(&output.stdout);
        return assert!(summary.contains("ok. 1 passed"), "{output:?}");
    }
    let client = client();
    let packet = client.poke(client.on_gpu(&[0]), 1);
    client.assert_no_violation();
    client.push(client.queue(), &packet);
    for part in ["`poke`", "`/absent`", "apt install llvm-22"] {
        client.assert_violation(ViolationKind::NoCpuBuild, part);
    }
}

#[test]
fn variables_start_with_the_code_objects_values() {
    let client = client();
    let executable = client.load(globals::HSACO_GFX90A);
    client.assert_holds(variable(&client, executable, "counter"), [7]);
    client.assert_holds(variable(&client, executable, "table"), [10, 20, 30, 40]);
}

#[test]
#[ignore = "needs llvm-objdump"]
fn a_kernel_and_the_host_share_its_variables() {
    let client = client();
    let kernel = client.kernel(globals::HSACO_GFX90A, "update_globals");
    let counter = variable(&client, kernel.executable, "counter");
    ok!(client, hsa_memory_copy(counter, [1000].as_ptr().cast(), 4));
    assert_eq!(client.run(&client.packet(&kernel, 2, 100, &[3])), 0);
    client.assert_holds(counter, [1600]);
    let table = variable(&client, kernel.executable, "table");
    client.assert_holds(table, [160, 170, 180, 190]);

    let another = client.load(globals::HSACO_GFX90A);
    client.assert_holds(variable(&client, another, "counter"), [7]);
    client.assert_no_violation();
}

#[test]
#[ignore = "needs clang 22, lld and llvm-objdump"]
fn a_kernel_that_is_given_part_of_a_variable_can_name_the_rest() {
    let source = "
        int pair[2] = {1, 2};
        __attribute__((amdgpu_kernel)) void copy(int *first) { *first = pair[1]++; }";
    let client = client();
    let kernel = client.kernel(compile(source), "copy");
    let pair = variable(&client, kernel.executable, "pair");
    // SAFETY: the simulator is loaded already, and exports the function with this type.
    let announce = unsafe {
        let library = libloading::Library::new(client.sim.path()).unwrap();
        *library.get::<BoundsFn>(b"offload_sim_bounds").unwrap()
    };
    announce(Some(&Bounds {
        address: pair as u64,
        len: 4,
        argument: 0,
        writable: true,
    }));
    assert_eq!(client.run(&client.packet(&kernel, 1, 1, &[pair as u64])), 0);
    client.assert_holds(pair, [2, 3]);
}

#[test]
#[ignore = "needs clang 22, lld and llvm-objdump"]
fn a_kernel_reads_its_packet_and_its_queue() {
    let source = r#"
        long dispatch_id(void) __asm__("llvm.amdgcn.dispatch.id");
        __attribute__((amdgpu_kernel)) void describe(int *out) {
          out[0] = __builtin_amdgcn_workgroup_size_x();
          out[1] = __builtin_amdgcn_grid_size_x();
          out[2] = dispatch_id();
          out[3] = ((__attribute__((address_space(4))) int *)__builtin_amdgcn_queue_ptr())[6];
        }"#;
    let client = client();
    let (kernel, queue) = (client.kernel(compile(source), "describe"), client.queue());
    for (id, items) in [(0, 7), (1, 40)] {
        let out = client.on_gpu(&[0; 4]);
        let packet = client.packet(&kernel, 1, items, &[out as u64]);
        client.push(queue, &packet);
        assert_eq!(client.wait(packet.completion_signal), 0);
        client.assert_holds(out, [items.into(), items.into(), id, 64_u32]);
    }
}

#[test]
#[ignore = "needs llvm-objdump"]
fn a_bad_address_is_a_memory_fault_at_that_address() {
    let client = client();
    let events = client.handle_events();
    // The kernel follows neither pointer here.
    let kernel = client.saxpy_kernel();
    assert_eq!(client.run(&client.packet(&kernel, 1, 1, &[0, 8, 8, 0])), 0);

    let target = client.allocate(client.gpus[1], 4);
    assert_eq!(client.run(&client.poke(target, 1)), 1);
    let faults = client.sim.ledger().to_string();
    assert!(faults.contains("`poke`: illegal address"), "{faults}");
    // This waits for the callbacks.
    ok!(client, hsa_shut_down());
    let expected = (MEMORY_FAULT, client.gpus[0].handle, target as u64);
    assert_eq!(*events.lock().unwrap(), [expected]);
    assert_eq!(*client.queue_errors.lock().unwrap(), []);
}

#[test]
#[ignore = "needs llvm-objdump"]
fn an_overrun_is_a_violation_too() {
    let client = client();
    client.handle_events();
    let (x, y) = (client.on_gpu(&[1_f32; 4]), client.on_gpu(&[1_f32; 3]));
    let kernel = client.kernel(saxpy::HSACO_GFX90A, "saxpy");
    assert_eq!(client.run(&client.saxpy(&kernel, x, y)), 1);
    client.assert_violation(ViolationKind::Kernel, "item (1, 0, 0) of group (1, 0, 0)");
    client.assert_violation(ViolationKind::Kernel, "reads 4 bytes at offset 12");
}

#[test]
#[ignore = "needs llvm-objdump"]
fn a_trap_is_an_error_of_its_queue() {
    const S_ENDPGM: [u8; 4] = 0xBF81_0000_u32.to_le_bytes();
    const S_TRAP_2: [u8; 4] = 0xBF92_0002_u32.to_le_bytes();
    let mut code = conformance::HSACO_GFX90A.to_vec();
    for word in code.chunks_mut(4).filter(|word| **word == S_ENDPGM) {
        word.copy_from_slice(&S_TRAP_2);
    }
    let client = client();
    let events = client.handle_events();
    let kernel = client.kernel(code.leak(), "empty");
    assert_eq!(client.run(&client.packet(&kernel, 1, 1, &[])), 1);
    client.assert_no_violation();
    ok!(client, hsa_shut_down());
    let errors = client.queue_errors.lock().unwrap();
    assert_eq!(*errors, [Status::HSA_STATUS_ERROR_EXCEPTION]);
    assert_eq!(*events.lock().unwrap(), []);
}
