//! What a subscriber gets to see.

use std::fmt::{self, Write};
use std::sync::{Arc, Mutex};

use offload_kernels::saxpy;
use offload_sim::Mode;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

/// Writes each event as a line.
#[derive(Default)]
struct Log(Mutex<String>);

impl Subscriber for Log {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn event(&self, event: &Event<'_>) {
        let mut log = self.0.lock().unwrap();
        write!(log, "\n{}", event.metadata().level()).unwrap();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            write!(log, " {field}={value:?}").unwrap()
        });
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

on_simulators! {
    fn allocations_builds_failed_calls_and_failed_cleanup_are_traced(rig) {
        // A subscriber for the whole process would hear the other tests.
        rig.in_child(0, |rig| {
            let log = Arc::new(Log::default());
            tracing::subscriber::set_global_default(Arc::clone(&log)).unwrap();
            let (context, vendor) = (rig.context_on(0), rig.vendor());
            let _buffer = A::any(&context).alloc::<u8>(4096).unwrap();
            let module = A::load(&context, saxpy::IMAGE).unwrap();
            rig.sim().fail(vendor.unload, Mode::Once, vendor.failure);
            drop(module);

            let log = log.0.lock().unwrap();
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
