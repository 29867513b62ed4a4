//! Parameters that point to local memory.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use offload_core::host::Group;
use offload_core::{HostKernel, Image};
use offload_sim::Builder;
use ze::{Argument, ErrorKind, InOut, Kernel, Launch, Local};

use crate::rig::{assert_fails, load, run};

const SEVERAL_LOCALS: &[u8] = include_bytes!("../fixtures/several_locals.spv");

type Words = Local<u32>;

/// Stands in for `digits`, and tells how much local memory the driver was asked for.
fn measure(group: &Group, out: &[AtomicU32], n: u32) {
    out[0].store(group.shared().len() as u32 + n, Relaxed);
}

const KERNELS: &[HostKernel] = &[HostKernel::new("digits", &measure)];

fn local_parameters_work_in_any_position_and_number(builder: Builder) {
    run(
        builder.register(Image::new(&[]).with_host(KERNELS)),
        |_, queue| {
            let built = load(queue.context(), SEVERAL_LOCALS)?;
            let one = Launch::linear(1, 1);
            let result = built.kernel::<(InOut<u32>, u32)>("digits");
            assert_fails(result, ErrorKind::SignatureMismatch, &["digits"]);
            for module in [load(queue.context(), &built.native_binaries()?[0])?, built] {
                let all: Kernel<(Words, InOut<u32>, Words, u32, Words)> =
                    module.kernel("digits")?;
                let short: Kernel<(Words, InOut<u32>, Words, u32)> = module.kernel("digits")?;
                let (untyped, mut out): (Kernel, _) = (module.kernel("digits")?, queue.alloc(1)?);
                let words = Words::new;
                // SAFETY: the kernel writes one element, and `n` is within each local array.
                unsafe {
                    queue.launch(&all, one, (words(1000), &mut out, words(100), 1, words(10)))?;
                    assert_eq!(queue.download(&out)?, [4441]);

                    let mut recording = queue.record();
                    recording.launch(
                        &short,
                        one.shared_bytes(80),
                        (words(2000), &mut out, words(200), 2),
                    )?;
                    queue.replay(&recording.finish()?)?;
                    assert_eq!(queue.download(&out)?, [8882]);

                    let bytes = Argument::local::<u8>;
                    let arguments = [
                        bytes(100),
                        Argument::in_out(out.slice_mut(..)?),
                        bytes(200),
                        Argument::value(&3u32),
                        bytes(400),
                    ];
                    queue.launch(&untyped, one, arguments)?;
                    assert_eq!(queue.download(&out)?, [703]);

                    queue.launch(
                        &all,
                        one,
                        (words(8192), &mut out, words(4096), 0, words(4096)),
                    )?;
                    for last in [4097, usize::MAX] {
                        let refused = queue.launch(
                            &all,
                            one,
                            (words(8192), &mut out, words(4096), 0, words(last)),
                        );
                        assert_fails(refused, ErrorKind::InvalidInput, &["limit of 65536"]);
                    }
                    let refused = queue.launch(
                        &short,
                        one.shared_bytes(20_000),
                        (words(8192), &mut out, words(4096), 0),
                    );
                    assert_fails(refused, ErrorKind::InvalidInput, &["69152 bytes"]);
                }
                assert_eq!(queue.download(&out)?, [65536]);
            }
            Ok(())
        },
    );
}

in_both_versions!(local_parameters_work_in_any_position_and_number);
