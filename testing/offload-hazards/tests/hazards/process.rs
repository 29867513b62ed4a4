//! Exit and fork.

use std::cell::RefCell;
use std::sync::Mutex;
use std::thread;

use offload::{ErrorKind, Launch};

use crate::rig::{assert_fails, run_saxpy};

type Kept = Vec<Box<dyn Send>>;

on_every_device! {
    fn handles_can_live_in_statics_and_thread_locals_at_exit(rig) {
        static STATIC: Mutex<Kept> = Mutex::new(Vec::new());
        thread_local!(static LOCAL: RefCell<Kept> = RefCell::default());
        rig.in_child(0, |rig| {
            // Touched first, so that it is destroyed after any thread-local of ours.
            let keep_locally = |make: &dyn Fn() -> Box<dyn Send>| LOCAL.with(|kept| kept.borrow_mut().push(make()));
            let busy = || -> Box<dyn Send> {
                let (context, queue) = rig.open();
                let (saxpy, x, mut y) = (rig.saxpy(&context), queue.upload(&[1.0]).unwrap(), queue.alloc(1).unwrap());
                A::launch(&queue, &saxpy, Launch::linear(1, 1), (1.0, &x, &mut y, 1)).unwrap();
                Box::new((x, y, saxpy, queue, context))
            };
            STATIC.lock().unwrap().push(busy());
            thread::scope(|scope| scope.spawn(|| keep_locally(&busy)).join()).unwrap();
            keep_locally(&busy);
            0
        });
    }

    fn a_forked_child_gets_errors_and_the_parent_goes_on(rig) {
        rig.in_child(0, |rig| {
            let (context, queue) = rig.open();
            run_saxpy::<A>(&context).unwrap();
            let (device, any) = (rig.devices().unwrap().remove(0), A::any(&context).clone());
            let (mut pinned, saxpy) = (any.alloc_pinned(8).unwrap(), rig.saxpy(&context));
            queue.fill(&mut pinned, 5u8).unwrap();
            let event = A::event(&queue).unwrap();

            // SAFETY: the child only uses the library, which is what is tested, and then exits at once.
            let child = unsafe { libc::fork() };
            if child == 0 {
                let results = [
                    queue.synchronize(),
                    queue.fill(&mut pinned, 6),
                    pinned.read().map(drop),
                    any.alloc::<u8>(8).map(drop),
                    A::fence(&event).wait(),
                    A::context(&device).map(drop),
                    run_saxpy::<A>(&context),
                    offload::Device::best().map(drop),
                ];
                results.into_iter().for_each(|result| drop(assert_fails(result, ErrorKind::Forked, &["fork"])));
                drop((event, saxpy, pinned, queue, any, context));
                // SAFETY: this only ends the process.
                unsafe { libc::_exit(23) };
            }
            let mut status = 0;
            // SAFETY: the pointer is valid.
            assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
            assert!(libc::WIFEXITED(status) && libc::WEXITSTATUS(status) == 23, "status {status:#x}");
            assert_eq!(pinned.read().unwrap(), [5; 8]);
            run_saxpy::<A>(&context).unwrap();
            0
        });
    }
}
