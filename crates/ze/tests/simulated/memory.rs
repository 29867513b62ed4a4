//! Memory that Intel's drivers treat in their own way.

use std::io::Write;
use std::os::unix::net::UnixStream;

use offload_kernels::saxpy;
use offload_sim::{Builder, Mode, kind};
use ze::{Argument, ErrorKind, In, InOut, Kernel, Launch, Queue, Reaching, Result, Source};

use crate::rig::{UNKNOWN, assert_fails, load, run, with_kernels};

const MIB: usize = 1 << 20;

type Saxpy = (f32, In<f32>, InOut<f32>, u32);

/// Adds the first element of `x` to 10, once by a launch and once by a graph.
fn add_to_ten(queue: &Queue, kernel: &Kernel<Saxpy>, x: impl Source<f32>) -> [Result<f32>; 2] {
    [false, true].map(|is_recorded| {
        let mut y = queue.upload(&[10.0])?;
        let (launch, arguments) = (Launch::linear(1, 1), (1.0, x.view(), &mut y, 1));
        if is_recorded {
            let mut recording = queue.record();
            // SAFETY: both buffers have an element.
            unsafe { recording.launch(kernel, launch, arguments) }?;
            queue.replay(&recording.finish()?)?;
        } else {
            // SAFETY: as above.
            unsafe { queue.launch(kernel, launch, arguments) }?;
        }
        Ok(queue.download(&y)?[0])
    })
}

fn a_buffer_over_4_gib_goes_only_to_kernels_with_64_bit_offsets(builder: Builder) {
    run(builder.memory(16 << 30), |_, queue| {
        let context = queue.context();
        let module = load(context, saxpy::SPIRV)?;
        let wide = module.native_binaries()?.remove(0);
        let mut narrow = wide.clone();
        let note = b"has_4gb_buffers: true";
        let position = wide
            .windows(note.len())
            .position(|text| text == note)
            .unwrap();
        narrow[position..][..note.len()].fill(b' ');
        let narrow = load(context, &narrow)?.kernel(saxpy::SAXPY)?;

        let mut large = queue.alloc::<f32>(5 << 28)?;
        queue.fill(large.slice_mut(..1)?, 2.0)?;
        for module in [module, load(context, &wide)?] {
            let sums = add_to_ten(queue, &module.kernel(saxpy::SAXPY)?, &large);
            assert_eq!(sums.map(Result::unwrap), [12.0; 2]);
        }
        // The driver bounds an argument by its allocation, so a small view is no safer.
        for refused in add_to_ten(queue, &narrow, large.slice(1..2)?) {
            assert_fails(refused, ErrorKind::Unsupported, &["argument 1", "4 GiB"]);
        }
        assert_eq!(
            add_to_ten(queue, &narrow, queue.upload(&[3.0])?).map(Result::unwrap),
            [13.0; 2]
        );
        Ok(())
    });
}

fn a_reached_buffer_is_made_resident_by_its_kind_or_refused(builder: Builder) {
    run(builder, |_, queue| {
        let context = queue.context();
        let kernel = load(context, saxpy::SPIRV)?.kernel(saxpy::SAXPY)?;
        let x = queue.upload(&[1.0])?;
        let mut y = queue.upload(&[1.0])?;
        let api = context.device().driver().loader().as_raw();
        let mut flags_after_reaching = |reached| {
            let args = Reaching::new((1.0, &x, &mut y, 1), [reached]);
            let mut flags = 0;
            // SAFETY: both buffers have an element, and no other thread uses the kernel.
            unsafe {
                queue.launch(&kernel, Launch::linear(1, 1), args)?;
                _ = api.zeKernelGetIndirectAccess.unwrap()(kernel.as_raw(), &mut flags);
            }
            Result::Ok(flags)
        };
        let device = context.alloc::<u8>(1)?;
        let pinned = context.alloc_pinned::<u8>(1)?;
        let shared = context.alloc_shared::<u8>(1)?;
        let registered = context.register(vec![0u8])?;
        // The flags for host and device memory are 1 and 2.
        assert_eq!(flags_after_reaching(Argument::input(device.view()))?, 3);
        assert_eq!(flags_after_reaching(Argument::input(pinned.view()))?, 3);
        let result = flags_after_reaching(Argument::input(shared.view()));
        assert_fails(result, ErrorKind::Unsupported, &["shared"]);
        let result = flags_after_reaching(Argument::input(registered.view()));
        assert_fails(result, ErrorKind::Unsupported, &["registered"]);
        Ok(())
    });
}

fn a_fill_is_right_at_any_address(builder: Builder) {
    run(builder, |_, queue| {
        for (start, end, is_recorded) in [
            (1, 5, false),
            (1, 5, true),
            (3, 4, false),
            (2, 3, true),
            (2, 5, false),
        ] {
            let mut halves = queue.upload(&[0u16; 6])?;
            if is_recorded {
                let mut recording = queue.record();
                recording.fill(halves.slice_mut(start..end)?, 0x3c00)?;
                queue.replay(&recording.finish()?)?;
            } else {
                queue.fill(halves.slice_mut(start..end)?, 0x3c00)?;
            }
            let mut expected = [0; 6];
            expected[start..end].fill(0x3c00);
            assert_eq!(queue.download(&halves)?, expected);
        }
        Ok(())
    });
}

fn memory_that_is_backed_late_runs_out_at_allocation_where_the_pool_can_help(builder: Builder) {
    run(builder.memory(64 << 20).ze_late_backing(), |sim, queue| {
        queue.alloc_zeroed::<u8>(24 * MIB)?.close()?;
        let mut buffer = queue.alloc::<u8>(48 * MIB)?;
        queue.fill(buffer.slice_mut(..4)?, 7)?;
        assert_eq!(queue.download(buffer.slice(..4)?)?, [7; 4]);
        assert_fails(queue.alloc::<u8>(24 * MIB), ErrorKind::OutOfMemory, &[]);

        sim.fail("zeContextMakeMemoryResident", Mode::Once, UNKNOWN);
        let result = queue.alloc::<u8>(MIB);
        assert_fails(result, ErrorKind::Driver, &["zeContextMakeMemoryResident"]);
        assert_eq!(sim.ledger().count(kind::DEVICE_MEMORY), 1);
        Ok(())
    });
}

fn shared_memory_that_the_device_has_used_can_go_to_a_system_call(builder: Builder) {
    run(builder.ze_protect_migrated_pages(), |_, queue| {
        let (mut socket, _peer) = UnixStream::pair().unwrap();
        let mut shared = queue.context().alloc_shared::<u8>(10_000)?;
        queue.fill(&mut shared, 1)?;
        socket.write_all(&shared.read()?[9000..]).unwrap();
        queue.fill(&mut shared, 2)?;
        socket.write_all(&shared.write()?[9000..]).unwrap();
        assert_eq!(shared.read()?, [2; 10_000]);
        Ok(())
    });
}

in_both_versions!(
    a_buffer_over_4_gib_goes_only_to_kernels_with_64_bit_offsets,
    a_reached_buffer_is_made_resident_by_its_kind_or_refused,
    a_fill_is_right_at_any_address,
    memory_that_is_backed_late_runs_out_at_allocation_where_the_pool_can_help,
    shared_memory_that_the_device_has_used_can_go_to_a_system_call,
);

#[test]
fn registered_memory_is_a_kernel_argument_only_where_the_kernel_would_reach_it() {
    for (builder, is_reached) in [
        (Builder::ze_old(), true),
        (Builder::ze().ze_system_memory(), true),
        (Builder::ze(), false),
    ] {
        run(with_kernels(builder), |_, queue| {
            let kernel = load(queue.context(), saxpy::SPIRV)?.kernel(saxpy::SAXPY)?;
            let registered = queue.context().register(vec![1.0, 2.0])?;
            let [launched, recorded] = add_to_ten(queue, &kernel, registered.slice(1..)?);
            if is_reached {
                assert_eq!(launched?, 12.0);
            } else {
                for refused in [launched, recorded] {
                    assert_fails(
                        refused,
                        ErrorKind::Unsupported,
                        &["argument 1", "registered"],
                    );
                }
            }
            assert_eq!(queue.download(&registered)?, [1.0, 2.0]);
            Ok(())
        });
    }
}
