//! Code object readers, and executables that are loaded from several.

use hsa::sys::hsa_status_t as Status;
use hsa::{CodeObjectReader, Context, ErrorKind, Executable, Launch, Ownership, Queue, Result};
use offload_kernels::{globals, saxpy};
use offload_sim::{Builder, Mode};

use crate::rig::{self, assert_fails};

const DESTROY: &str = "hsa_executable_destroy";
const DESTROY_READER: &str = "hsa_code_object_reader_destroy";

fn machine() -> Builder {
    rig::builder()
        .register(globals::IMAGE)
        .register(saxpy::IMAGE)
}

fn readers(context: &Context) -> [CodeObjectReader; 2] {
    [saxpy::HSACO_GFX90A, globals::HSACO_GFX90A]
        .map(|image| context.code_object_reader(image).unwrap())
}

fn load(context: &Context, readers: &[&CodeObjectReader]) -> Result<Executable> {
    // SAFETY: the images are our own.
    unsafe { context.load_readers(readers) }
}

/// Adds one to the counter with a kernel, and returns the counter as another queue sees it.
fn count(queue: &Queue, executable: &Executable) -> u32 {
    let update = executable.kernel(globals::UPDATE_GLOBALS).unwrap();
    // SAFETY: the kernel touches only its globals.
    unsafe { queue.launch(&update, Launch::linear(1, 1), (1,)) }.unwrap();
    let counter = executable.global("counter").unwrap();
    queue.context().queue().unwrap().download(counter).unwrap()[0]
}

#[test]
fn an_executable_has_the_symbols_of_all_its_readers_and_holds_them() {
    rig::run(machine(), |sim, queue| {
        let (context, [first, second]) = (queue.context(), readers(queue.context()));
        let both = load(context, &[&second, &first]).unwrap();
        let one = load(context, &[&second]).unwrap();
        first.close().unwrap();
        second.close().unwrap();
        assert_eq!(
            both.kernel_names(),
            ["read_globals", "update_globals", "saxpy"]
        );
        assert_eq!([&both, &both, &one].map(|it| count(queue, it)), [8, 9, 8]);

        let saxpy = both.kernel(saxpy::SAXPY).unwrap();
        let (x, mut y) = (
            queue.upload(&[1.0]).unwrap(),
            queue.upload(&[10.0]).unwrap(),
        );
        // SAFETY: both buffers have one element.
        unsafe { queue.launch(&saxpy, Launch::linear(1, 1), (2.0, &x, &mut y, 1)) }.unwrap();
        assert_eq!(queue.download(y).unwrap(), [12.0]);
        drop(saxpy);
        for (executable, destroyed) in [(both, 0), (one, 1)] {
            assert_eq!(sim.calls().count(DESTROY_READER), destroyed);
            executable.close().unwrap();
        }
        assert_eq!(sim.calls().count(DESTROY_READER), 2);
    });
}

#[test]
fn readers_that_do_not_go_together_are_refused_and_stay_usable() {
    rig::run(machine(), |_, queue| {
        let context = queue.context();
        let ([saxpy, globals], [_, same_names]) = (readers(context), readers(context));
        let [foreign, _] = readers(&context.device().create_context().unwrap());
        let cases: [(&[_], _, _); 4] = [
            (&[], ErrorKind::InvalidInput, "at least one"),
            (
                &[&saxpy, &globals, &saxpy],
                ErrorKind::InvalidInput,
                "reader 2 repeats",
            ),
            (
                &[&globals, &foreign],
                ErrorKind::InvalidInput,
                "reader 1 belongs",
            ),
            (
                &[&globals, &same_names],
                ErrorKind::Build,
                "ALREADY_DEFINED",
            ),
        ];
        for (readers, kind, message) in cases {
            assert_fails(load(context, readers), kind, &[message]);
        }
        assert_fails(
            context.code_object_reader(b"junk"),
            ErrorKind::InvalidImage,
            &[],
        );
        assert_eq!(count(queue, &load(context, &[&globals]).unwrap()), 8);
    });
}

#[test]
fn the_readers_of_an_executable_that_cannot_be_destroyed_are_kept() {
    rig::run(machine(), |sim, queue| {
        let [saxpy, globals] = readers(queue.context());
        let executable = load(queue.context(), &[&globals]).unwrap();
        sim.fail(DESTROY, Mode::Once, Status::HSA_STATUS_ERROR.0);
        assert_fails(executable.close(), ErrorKind::Driver, &[DESTROY]);
        sim.fail(DESTROY_READER, Mode::Once, Status::HSA_STATUS_ERROR.0);
        globals.close().unwrap();
        assert_fails(saxpy.close(), ErrorKind::Driver, &[DESTROY_READER]);
    });
}

#[test]
fn an_executable_goes_out_and_comes_back_and_only_its_owner_destroys_it() {
    rig::run(machine(), |sim, queue| {
        let context = queue.context();
        // SAFETY: the image is our own, and the readers are kept until the owning import.
        let (raw, readers) = unsafe { context.load(globals::HSACO_GFX90A).unwrap().into_raw() };
        for (ownership, counter, destroyed) in
            [(Ownership::Borrowed, 8, 0), (Ownership::Owned, 9, 1)]
        {
            // SAFETY: the executable is frozen and idle, and this is its reader.
            let executable = unsafe { context.import_executable(raw, &[&readers[0]], ownership) };
            let executable = executable.unwrap();
            assert_eq!(count(queue, &executable), counter);
            executable.close().unwrap();
            assert_eq!(sim.calls().count(DESTROY), destroyed);
        }
    });
}
