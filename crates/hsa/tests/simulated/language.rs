//! What other compilers' kernels ask of a runtime: pointers to local memory, calls through
//! pointers, and constructors. The ignored tests run the code objects themselves.

use std::sync::Mutex;

use hsa::{Argument, ErrorKind, InOut, Kernel, Launch, Local, Ownership, Queue};
use offload_core::host::Group;
use offload_core::{HostKernel, Image};
use offload_sim::Builder;

use crate::rig::{self, assert_fails};

const LOCALS: &[u8] = include_bytes!("../fixtures/locals.hsaco");
const INDIRECT: &[u8] = include_bytes!("../fixtures/indirect.hsaco");
const INDIRECT_O0: &[u8] = include_bytes!("../fixtures/indirect-O0.hsaco");
const INDIRECT_HOSTCALL: &[u8] = include_bytes!("../fixtures/indirect-hostcall.hsaco");
const CONSTRUCTORS: &[u8] = include_bytes!("../fixtures/constructors.hsaco");

type AllLocals = (Local<u8>, InOut<u32>, Local<u32>, u32, Local<u32>);

fn with_idle_locals() -> Builder {
    fn locals(_: &Group, _: u32, _: &[u32], _: u32, _: u32, _: u32) {}
    const BUILDS: &[HostKernel] = &[HostKernel::new("locals", &locals)];
    Builder::hsa().register(Image::new(&[]).with_host(BUILDS))
}

/// The three addresses of the newest launch of `locals`, and the size of its group segment.
fn placement(queue: &Queue) -> ([u32; 3], u32) {
    let (packet, block) = rig::newest_dispatch(queue, 28);
    let word = |at: usize| u32::from_le_bytes(block[at..at + 4].try_into().unwrap());
    ([0, 16, 24].map(word), packet.group_segment_size)
}

#[test]
fn locals_follow_the_static_and_the_dynamic_memory_also_in_a_graph() {
    rig::run(with_idle_locals(), |_, queue| {
        let kernel: Kernel<AllLocals> = rig::find(queue.context(), LOCALS, "locals").unwrap();
        let (a, b, c) = (Local::new(17), Local::new(8), Local::new(3));
        let mut out = queue.alloc(1).unwrap();
        let launch = Launch::linear(1, 1);
        // SAFETY: the kernel uses the first element of each.
        unsafe { queue.launch(&kernel, launch.shared_bytes(20), (a, &mut out, b, 0, c)) }.unwrap();
        assert_eq!(placement(queue), ([48, 80, 112], 124));

        let mut recording = queue.record();
        // SAFETY: as above.
        unsafe { recording.launch(&kernel, launch, (a, &mut out, b, 0, c)) }.unwrap();
        queue.replay(&recording.finish().unwrap()).unwrap();
        assert_eq!(placement(queue), ([32, 64, 96], 108));
    });
}

#[test]
fn a_last_local_that_is_left_out_gets_the_shared_bytes() {
    rig::run(with_idle_locals(), |_, queue| {
        let kernel: Kernel = rig::find(queue.context(), LOCALS, "locals").unwrap();
        let mut out = queue.alloc::<u32>(1).unwrap();
        let arguments = [
            Argument::local::<u8>(1),
            Argument::in_out(hsa::Target::view_mut(&mut out)),
            Argument::local::<u32>(1),
            Argument::value(&0u32),
        ];
        let launch = Launch::linear(1, 1).shared_bytes(100);
        // SAFETY: the kernel uses the first element of each.
        unsafe { queue.launch(&kernel, launch, &arguments) }.unwrap();
        assert_eq!(placement(queue), ([32, 48, 64], 164));
        // SAFETY: it is refused.
        let too_few = unsafe { queue.launch(&kernel, launch, &arguments[..3]) };
        assert_fails(too_few, ErrorKind::SignatureMismatch, &["5 parameters"]);
    });
}

#[test]
fn locals_that_do_not_fit_are_refused() {
    rig::run(with_idle_locals(), |_, queue| {
        let kernel: Kernel<AllLocals> = rig::find(queue.context(), LOCALS, "locals").unwrap();
        let mut out = queue.alloc(1).unwrap();
        let mut launch = |len| {
            let arguments = (Local::new(1), &mut out, Local::new(1), 0, Local::new(len));
            // SAFETY: the kernel uses the first element of each.
            unsafe { queue.launch(&kernel, Launch::linear(1, 1), arguments) }
        };
        let most = (65536 - 64) / 4;
        for len in [most + 1, usize::MAX] {
            assert_fails(launch(len), ErrorKind::InvalidInput, &["limit of 65536"]);
        }
        launch(most).unwrap();

        type Misplaced = (Local<u8>, Local<u32>, Local<u32>, u32);
        let misplaced = rig::find::<Misplaced>(queue.context(), LOCALS, "locals");
        assert_fails(misplaced, ErrorKind::SignatureMismatch, &["parameter 1"]);
    });
}

#[test]
#[ignore = "needs llvm-objdump-22"]
fn locals_do_not_overlap() {
    rig::run(Builder::hsa(), |_, queue| {
        let kernel: Kernel<AllLocals> = rig::find(queue.context(), LOCALS, "locals").unwrap();
        let mut out = queue.alloc(1).unwrap();
        let arguments = (Local::new(5), &mut out, Local::new(5), 4, Local::new(5));
        // SAFETY: the kernel uses the fifth element of each local.
        unsafe { queue.launch(&kernel, Launch::linear(1, 1), arguments) }.unwrap();
        assert_eq!(queue.download(&out).unwrap(), [1234]);
    });
}

#[test]
fn services_that_are_listed_as_a_precaution_are_refused_only_if_they_are_linked_in() {
    rig::run(Builder::hsa(), |_, queue| {
        let find = |image| rig::find::<(InOut<i32>,)>(queue.context(), image, "apply");
        find(INDIRECT).unwrap();
        find(INDIRECT_O0).unwrap();
        assert_fails(
            find(INDIRECT_HOSTCALL),
            ErrorKind::Unsupported,
            &["hostcall"],
        );
    });
}

#[test]
fn constructors_run_at_load_and_destructors_when_the_last_user_is_gone() {
    static RAN: Mutex<Vec<&str>> = Mutex::new(Vec::new());
    fn init(_: &Group) {
        RAN.lock().unwrap().push("init");
    }
    fn fini(_: &Group) {
        RAN.lock().unwrap().push("fini");
    }
    const BUILDS: &[HostKernel] = &[
        HostKernel::new("amdgcn.device.init", &init),
        HostKernel::new("amdgcn.device.fini", &fini),
    ];
    let builder = Builder::hsa().register(Image::new(&[]).with_host(BUILDS));
    let ran = || RAN.lock().unwrap().clone();
    rig::run(builder, |sim, queue| {
        // SAFETY: the image is our own.
        let load = || unsafe { queue.context().load(CONSTRUCTORS) }.unwrap();
        let value = load().global::<i32>("value").unwrap();
        assert_eq!(ran(), ["init"]);
        drop(value);
        assert_eq!(ran(), ["init", "fini"]);

        // SAFETY: the executable goes back in, with its reader.
        let imported = unsafe {
            let (raw, readers) = load().into_raw();
            (queue.context()).import_executable(raw, &[&readers[0]], Ownership::Owned)
        };
        assert_eq!(ran()[2..], ["init"]);
        imported.unwrap().close().unwrap();
        assert_eq!(ran()[2..], ["init", "fini"]);

        let executable = load();
        sim.lose_device(0);
        drop(executable);
        assert_eq!(ran()[4..], ["init"]);
    });
}

#[test]
#[ignore = "needs llvm-objdump-22"]
fn a_global_has_the_value_that_its_constructor_gave_it() {
    rig::run(Builder::hsa(), |_, queue| {
        // SAFETY: the image is our own.
        let executable = unsafe { queue.context().load(CONSTRUCTORS) }.unwrap();
        let value = executable.global::<i32>("value").unwrap();
        assert_eq!(queue.download(&value).unwrap(), [42]);
    });
}
