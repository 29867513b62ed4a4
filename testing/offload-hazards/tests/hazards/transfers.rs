//! Copies and fills, at their edges.

use offload::{ErrorKind, Launch};
use offload_sim::{Mode, Trigger};

use crate::rig::assert_fails;

on_every_device! {
    fn a_copy_into_a_slice_of_pinned_memory_is_complete_on_return(rig) {
        let (context, queue) = rig.open();
        let mut pinned = A::any(&context).alloc_pinned::<u32>(1000).unwrap();
        let slice = pinned.write().unwrap();
        slice.fill(3);
        let device = queue.upload(slice).unwrap();
        slice.fill(4);
        queue.copy_to_slice(slice, &device).unwrap();
        assert_eq!(slice, [3; 1000]);
    }

    fn transfers_of_any_size_arrive_whole(rig) {
        let (_, queue) = rig.open();
        let bytes: Vec<u8> = (0..251).collect::<Vec<_>>().repeat(30_000);
        let sizes = [1, 63, 65_536, 65_537, 100, 2 << 20, (2 << 20) + 1, 7, 7_000_001, 300];
        let uploads = sizes.map(|size| (&bytes[size % 11..][..size], queue.upload(&bytes[size % 11..][..size]).unwrap()));
        for (expected, buffer) in uploads {
            assert!(queue.download(&buffer).unwrap() == expected, "{} bytes", expected.len());
        }
    }

    fn wrong_lengths_and_ranges_are_refused_before_the_driver_is_asked(rig) {
        let (_, queue) = rig.open();
        let (mut ten, twelve) = (queue.alloc::<u32>(10).unwrap(), queue.alloc::<u32>(12).unwrap());
        let calls = rig.calls_during(|| {
            assert_fails(queue.copy(&mut ten, &twelve), ErrorKind::InvalidInput, &["10", "12"]);
            assert_fails(queue.copy_from_slice(&mut ten, &[0; 11]), ErrorKind::InvalidInput, &["10", "11"]);
            assert_fails(queue.copy_to_slice(&mut [0; 9], &ten), ErrorKind::InvalidInput, &["9", "10"]);
            assert_fails(ten.slice(4..11), ErrorKind::InvalidInput, &["4..11", "10"]);
            assert_fails(ten.slice(..=usize::MAX), ErrorKind::InvalidInput, &["10"]);
            assert_fails(ten.slice(2..).unwrap().slice(9..), ErrorKind::InvalidInput, &["9..8", "8 elements"]);
            assert_fails(ten.split_at_mut(11), ErrorKind::InvalidInput, &["11", "10"]);
        });
        assert_eq!(calls, 0);
    }

    fn empty_work_succeeds_without_the_driver(rig) {
        let (context, queue) = rig.open();
        let (saxpy, any) = (rig.saxpy(&context), A::any(&context));
        let mut full = queue.upload(&[1.0; 4]).unwrap();
        let calls = rig.calls_during(|| {
            let mut empty = queue.upload::<f32>(&[]).unwrap();
            let hosts = [any.alloc_pinned(0).unwrap(), any.alloc_shared(0).unwrap(), any.register(vec![]).unwrap()];
            for mut host in hosts {
                queue.copy(&mut host, &empty).unwrap();
                assert_eq!(host.write().unwrap(), []);
            }
            queue.copy(full.slice_mut(4..).unwrap(), queue.alloc_ordered(0).unwrap()).unwrap();
            queue.fill(&mut empty, 1.0).unwrap();
            assert_eq!(queue.download(&empty).unwrap(), []);
            assert_eq!(queue.download(queue.upload(&[(); 3]).unwrap()).unwrap().len(), 3);
            A::launch(&queue, &saxpy, Launch::linear(0, 64), (2.0, &empty, &mut full, 0)).unwrap();
        });
        assert_eq!(calls, 0);
        assert_eq!(queue.download(&full).unwrap(), [1.0; 4]);
    }

    fn fills_take_patterns_of_any_length_at_any_offset(rig) {
        let (_, queue) = rig.open();
        for (length, repeats, offset) in [1, 2, 3, 4, 16, 17, 20_000].into_iter().flat_map(|n| [(n, 1, 0), (n, 5, 3), (n, 70_000 / n, 4)]) {
            let pattern: Vec<u8> = (0..length).map(|index| (index % 255 + 1) as u8).collect();
            let mut buffer = queue.alloc_zeroed::<u8>(offset + length * repeats + 1).unwrap();
            queue.fill_bytes(buffer.slice_mut(offset..offset + length * repeats).unwrap(), &pattern).unwrap();
            let expected = [vec![0; offset], pattern.repeat(repeats), vec![0]].concat();
            assert!(queue.download(&buffer).unwrap() == expected, "{repeats} of {length} bytes at {offset}");
        }
        let mut buffer = queue.alloc::<u8>(8).unwrap();
        assert_fails(queue.fill_bytes(&mut buffer, &[]), ErrorKind::InvalidInput, &["empty"]);
        assert_fails(queue.fill_bytes(&mut buffer, &[1, 2, 3]), ErrorKind::InvalidInput, &["3", "8"]);
    }

    fn a_global_cannot_be_copied_over_itself(rig) {
        let (context, queue) = rig.open();
        let module = A::load(&context, offload_kernels::globals::IMAGE).unwrap();
        let [mut table, alias] = [(); 2].map(|()| A::global::<u32>(&module, "table").unwrap());
        let overlapping = queue.copy(table.slice_mut(1..).unwrap(), alias.slice(..3).unwrap());
        assert_fails(overlapping, ErrorKind::InvalidInput, &["overlaps"]);
        queue.copy(table.slice_mut(2..).unwrap(), alias.slice(..2).unwrap()).unwrap();
        assert_eq!(queue.download(&alias).unwrap(), [10, 20, 10, 20]);
    }
}

on_simulators! {
    fn nothing_touches_a_slice_after_its_copy_has_failed(rig) {
        const LEN: usize = 3 << 20;
        let mut failures = 0;
        for nth in 1.. {
            let before = failures;
            rig.with(|builder| builder, |rig| {
                let (context, queue) = rig.open();
                // The driver would use pinned memory in place, so this is the hardest case.
                let mut pinned = A::any(&context).alloc_pinned::<u8>(LEN).unwrap();
                let (mut device, slice) = (queue.alloc_zeroed(LEN).unwrap(), pinned.write().unwrap());
                rig.sim().fail(Trigger::nth(nth), Mode::Once, rig.vendor().failure);
                drop(queue.copy_from_slice(&mut device, slice).and_then(|()| queue.copy_to_slice(slice, &device)));
                failures += rig.sim().calls().made_to_fail().len();
                rig.sim().disarm();

                slice.fill(0xEE);
                rig.sim().run_pending();
                assert!(slice == vec![0xEE; LEN], "call {nth}: the device wrote the slice");
                if let Ok(on_device) = queue.download(&device) {
                    assert!(on_device == vec![0; LEN], "call {nth}: the device read the slice");
                }
            });
            if failures == before {
                break;
            }
        }
        assert!(failures >= 4, "only {failures} calls could be failed");
    }

    fn an_upload_whose_copy_fails_leaks_nothing(rig) {
        let (context, queue) = rig.open();
        rig.sim().fail(rig.vendor().copy, Mode::Once, rig.vendor().failure);
        assert_eq!(queue.upload(&[1u8; 100]).unwrap_err().call(), Some(rig.vendor().copy));
        queue.synchronize().unwrap();
        assert_eq!(A::any(&context).pool_stats().unwrap().used_bytes, 0);
    }
}
