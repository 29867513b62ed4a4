//! Loading code objects, and their symbols.

use std::ffi::c_void;
use std::ptr::null;

use hsa_sys::{hsa_executable_symbol_info_t as Info, *};
use offload_core::host::Group;
use offload_core::{HostKernel, Image};
use offload_kernels::{globals, saxpy};
use offload_sim::{Builder, ViolationKind};

use crate::client::{Client, SUCCESS, Status, builder};

macro_rules! fixture {
    ($name:literal) => {
        include_bytes!(concat!(
            "../../../offload-image/tests/fixtures/images/",
            $name,
            ".hsaco"
        ))
    };
}

#[test]
fn a_code_object_must_suit_the_agent_and_the_runtime() {
    let (other, invalid) = (
        Status::HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS,
        Status::HSA_STATUS_ERROR_INVALID_CODE_OBJECT,
    );
    let cases: [(&str, u32, &[u8], Status); 7] = [
        ("gfx90a:xnack+", 6, saxpy::HSACO_GFX90A, SUCCESS),
        ("gfx942", 6, saxpy::HSACO_GFX90A, other),
        ("gfx90a:xnack-", 6, fixture!("gfx90a-xnack-off"), SUCCESS),
        ("gfx90a:xnack+", 6, fixture!("gfx90a-xnack-off"), other),
        ("gfx1100", 6, fixture!("gfx11-generic"), other),
        ("gfx1100", 5, fixture!("gfx1100-v6"), invalid),
        ("gfx90a", 6, saxpy::IMAGE.gpu(), invalid),
    ];
    for (isa, version, bytes, expected) in cases {
        let client = Client::start(
            Builder::hsa()
                .hsa_isas(&[isa])
                .hsa_code_object_version(version),
        );
        assert_eq!(client.try_load(client.reader(bytes)).1, expected, "{isa}");
        client.assert_no_violation();
    }
}

#[test]
fn versions_4_and_6_run() {
    for (isa, bytes) in [
        ("gfx90a", &fixture!("gfx90a-v4")[..]),
        ("gfx1100", fixture!("gfx1100-v6")),
    ] {
        let client = Client::start(builder().hsa_isas(&[isa]));
        let y = client.on_gpu(&[1_f32; 4]);
        assert_eq!(
            client.run(&client.saxpy(
                &client.kernel(bytes, "saxpy"),
                client.on_gpu(&[3_f32; 4]),
                y
            )),
            0
        );
        client.assert_holds(y, [7_f32; 4]);
        client.assert_no_violation();
    }
}

#[test]
fn a_dynamic_stack_needs_room_in_the_private_segment() {
    fn recurse(_: &Group, _: &[i32]) {}
    const KERNELS: &[HostKernel] = &[HostKernel::new("recurse", &recurse)];
    let client = Client::start(
        Builder::hsa()
            .hsa_isas(&["gfx942"])
            .register(Image::new(&[]).with_host(KERNELS)),
    );
    let kernel = client.kernel(fixture!("recursive"), "recurse");
    let queue = client.queue();
    for stack in [1024, 0] {
        let mut packet = client.packet(&kernel, 1, 1, &[client.on_gpu(&[0]) as u64]);
        kernel.set_hidden(
            &packet,
            offload_image::amdgpu::HiddenKind::QueuePtr,
            queue as u64,
        );
        packet.private_segment_size += stack;
        client.assert_no_violation();
        client.push(queue, &packet);
    }
    client.assert_violation(ViolationKind::Misuse, "no room for a stack");
}

#[test]
fn a_truncated_file_would_crash_the_loader() {
    let client = Client::new();
    assert_ne!(
        client
            .try_load(client.reader(&saxpy::HSACO_GFX90A[..1000]))
            .1,
        SUCCESS
    );
    client.assert_violation(ViolationKind::Crash, "crashes the loader");
}

#[test]
fn the_bytes_outlive_the_reader() {
    let (client, mut bytes) = (Client::new(), saxpy::HSACO_GFX90A.to_vec());
    let reader = client.reader(&bytes);
    bytes.fill(0);
    ok!(client, hsa_code_object_reader_destroy(reader));
    client.assert_violation(ViolationKind::UseAfterFree, "before its reader");
}

#[test]
fn the_reader_outlives_the_executable() {
    let client = Client::new();
    let reader = client.reader(saxpy::HSACO_GFX90A);
    assert_eq!(client.try_load(reader).1, SUCCESS);
    ok!(client, hsa_code_object_reader_destroy(reader));
    client.assert_violation(ViolationKind::WrongDestroyOrder, "executable");
}

#[test]
fn a_kernel_has_no_object_until_it_is_frozen() {
    let client = Client::new();
    let (executable, _) = client.try_load(client.reader(saxpy::HSACO_GFX90A));
    let symbol = client.symbol(executable, "saxpy.kd");
    assert_eq!(
        get!(
            client,
            hsa_executable_symbol_get_info(symbol, Info::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT)
                as u64
        ),
        0
    );
    client.assert_violation(ViolationKind::Misuse, "frozen");
}

#[test]
fn symbols_are_descriptors_and_variables() {
    unsafe extern "C" fn note(
        _: hsa_executable_t,
        symbol: hsa_executable_symbol_t,
        list: *mut c_void,
    ) -> Status {
        // SAFETY: the list is a vector of symbols.
        unsafe { crate::client::collect(symbol, list) }
    }
    let client = Client::new();
    let kernel = client.kernel(globals::HSACO_GFX90A, "update_globals");
    let mut symbols = Vec::<hsa_executable_symbol_t>::new();
    ok!(
        client,
        hsa_executable_iterate_symbols(kernel.executable, Some(note), (&raw mut symbols).cast())
    );
    let name = |&symbol| {
        get!(
            client,
            hsa_executable_symbol_get_info(symbol, Info::HSA_EXECUTABLE_SYMBOL_INFO_NAME)
                as [u8; 32]
        )
    };
    let names: Vec<_> = symbols
        .iter()
        .map(|it| String::from_utf8_lossy(&name(it)).replace('\0', ""))
        .collect();
    for expected in ["read_globals.kd", "update_globals.kd", "counter", "table"] {
        assert!(names.iter().any(|name| name == expected), "{names:?}");
    }
    for (name, agent) in [
        (c"update_globals", &raw const client.gpus[0]),
        (c"counter", null()),
    ] {
        let status = call!(
            client,
            hsa_executable_get_symbol_by_name(
                kernel.executable,
                name.as_ptr(),
                agent,
                &mut symbols[0]
            )
        );
        assert_eq!(status, Status::HSA_STATUS_ERROR_INVALID_SYMBOL_NAME);
    }

    let counter = client.symbol(kernel.executable, "counter");
    let counter = get!(
        client,
        hsa_executable_symbol_get_info(counter, Info::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS)
            as *mut c_void
    );
    assert_eq!(client.run(&client.packet(&kernel, 1, 2, &[10])), 0);
    client.assert_holds(counter, [27_u32]);
    client.assert_no_violation();
}
