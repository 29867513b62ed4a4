//! What a subscriber gets to see.

use std::fmt::{self, Write};
use std::sync::Mutex;

use anyhow::Result;
use offload_kernels::saxpy;
use offload_sim::Mode;
use tracing::field::Field;

use crate::rig::{Rig, load};
use crate::subscriber::listen;

fn allocations_builds_failed_calls_and_failed_cleanup_are_traced(rig: &Rig) -> Result<()> {
    // A subscriber for the whole process would hear the other tests.
    rig.in_child(|| {
        static LOG: Mutex<String> = Mutex::new(String::new());
        listen(|event| {
            let mut log = LOG.lock().unwrap();
            write!(log, "\n{}", event.metadata().level()).unwrap();
            event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
                write!(log, " {field}={value:?}").unwrap()
            });
        });
        let device = rig.device(0)?;
        let vendor = rig.vendor();
        let _buffer = device.alloc::<u8>(4096)?;
        let module = load(&device, saxpy::IMAGE)?;
        rig.fail(vendor.unload, Mode::Once);
        drop(module);

        let log = LOG.lock().unwrap();
        for (start, detail) in [
            ("TRACE message=allocated", "bytes=4096"),
            ("DEBUG message=loaded a module", "saxpy"),
            ("DEBUG message=a driver call failed", vendor.unload),
            ("WARN message=cleanup failed", vendor.unload),
        ] {
            assert!(
                log.lines()
                    .any(|line| line.starts_with(start) && line.contains(detail)),
                "{start}:{log}"
            );
        }
        Ok(())
    })
}

on_simulators!(allocations_builds_failed_calls_and_failed_cleanup_are_traced);
