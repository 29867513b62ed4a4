//! What a subscriber gets to see.

use std::fmt::{self, Write};
use std::sync::Mutex;

use offload_kernels::saxpy;
use offload_sim::Mode;
use tracing::field::Field;

use crate::subscriber::listen;

on_simulators! {
    fn allocations_builds_failed_calls_and_failed_cleanup_are_traced(rig) {
        // A subscriber for the whole process would hear the other tests.
        rig.in_child(0, |rig| {
            static LOG: Mutex<String> = Mutex::new(String::new());
            listen(|event| {
                let mut log = LOG.lock().unwrap();
                write!(log, "\n{}", event.metadata().level()).unwrap();
                event.record(&mut |field: &Field, value: &dyn fmt::Debug| write!(log, " {field}={value:?}").unwrap());
            });
            let (context, vendor) = (rig.context_on(0), rig.vendor());
            let _buffer = A::any(&context).alloc::<u8>(4096).unwrap();
            let module = A::load(&context, saxpy::IMAGE).unwrap();
            rig.sim().fail(vendor.unload, Mode::Once, vendor.failure);
            drop(module);

            let log = LOG.lock().unwrap();
            for (start, detail) in [
                ("TRACE message=allocated", "bytes=4096"),
                ("DEBUG message=loaded a module", "saxpy"),
                ("DEBUG message=a driver call failed", vendor.unload),
                ("WARN message=cleanup failed", vendor.unload),
            ] {
                assert!(log.lines().any(|line| line.starts_with(start) && line.contains(detail)), "{start}:{log}");
            }
            0
        });
    }
}
