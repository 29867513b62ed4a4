//! Exit and fork.

use std::cell::RefCell;
use std::sync::Mutex;
use std::thread;

use anyhow::Result;
use offload::ErrorKind::Forked;

use crate::rig::{Rig, assert_fails, launch_saxpy, load_saxpy, run_saxpy};

type Kept = Vec<Box<dyn Send>>;

fn handles_can_live_in_statics_and_thread_locals_at_exit(rig: &Rig) -> Result<()> {
    static STATIC: Mutex<Kept> = Mutex::new(Vec::new());
    thread_local!(static LOCAL: RefCell<Kept> = RefCell::default());
    rig.in_child(|| {
        // Touched first, so that it is destroyed after any thread-local of ours.
        let keep_locally =
            |make: &dyn Fn() -> Box<dyn Send>| LOCAL.with(|kept| kept.borrow_mut().push(make()));
        let busy = || -> Box<dyn Send> {
            let (device, queue) = rig.open().unwrap();
            let saxpy = load_saxpy(&device).unwrap();
            let x = queue.upload(&[1.0]).unwrap();
            let mut y = queue.alloc(1).unwrap();
            launch_saxpy(&queue, &saxpy, 1.0, &x, &mut y).unwrap();
            Box::new((x, y, saxpy, queue, device))
        };
        STATIC.lock().unwrap().push(busy());
        thread::scope(|scope| scope.spawn(|| keep_locally(&busy)).join()).unwrap();
        keep_locally(&busy);
        Ok(())
    })
}

fn a_forked_child_gets_errors_and_the_parent_goes_on(rig: &Rig) -> Result<()> {
    rig.in_child(|| {
        let (device, queue) = rig.open()?;
        run_saxpy(&device)?;
        let without_context = rig.devices()?.remove(0);
        let mut pinned = device.alloc_pinned(8)?;
        let saxpy = load_saxpy(&device)?;
        queue.fill(&mut pinned, 5u8)?;
        let event = queue.event()?;

        // SAFETY: the child only uses the library, which is what is tested, and then exits at once.
        let child = unsafe { libc::fork() };
        if child == 0 {
            let results = [
                queue.synchronize(),
                queue.fill(&mut pinned, 6),
                pinned.read().map(drop),
                device.alloc::<u8>(8).map(drop),
                event.fence().wait(),
                without_context.context().map(drop),
                run_saxpy(&device),
                offload::Device::best().map(drop),
            ];
            for result in results {
                assert_fails(result, Forked, &["fork"]);
            }
            drop((event, saxpy, pinned, queue, device));
            // SAFETY: this only ends the process.
            unsafe { libc::_exit(23) };
        }
        let mut status = 0;
        // SAFETY: the pointer is valid.
        assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
        assert!(
            libc::WIFEXITED(status) && libc::WEXITSTATUS(status) == 23,
            "status {status:#x}"
        );
        assert_eq!(pinned.read()?, [5; 8]);
        run_saxpy(&device)?;
        Ok(())
    })
}

on_every_device!(
    handles_can_live_in_statics_and_thread_locals_at_exit,
    a_forked_child_gets_errors_and_the_parent_goes_on,
);
