//! Copies and fills, at their edges.

use anyhow::Result;
use offload::ErrorKind::InvalidInput;
use offload_sim::{Mode, Trigger};

use crate::rig::{Rig, assert_fails, launch_saxpy, load, load_saxpy, used_bytes};

fn a_copy_into_a_slice_of_pinned_memory_is_complete_on_return(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let mut pinned = device.alloc_pinned::<u32>(1000)?;
    let slice = pinned.write()?;
    slice.fill(3);
    let on_device = queue.upload(slice)?;
    slice.fill(4);
    queue.copy_to_slice(slice, &on_device)?;
    assert_eq!(slice, [3; 1000]);
    Ok(())
}

fn transfers_of_any_size_arrive_whole(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let bytes: Vec<u8> = (0..251).collect::<Vec<_>>().repeat(30_000);
    let sizes = [
        1,
        63,
        65_536,
        65_537,
        100,
        2 << 20,
        (2 << 20) + 1,
        7,
        7_000_001,
        300,
    ];
    let part = |size: usize| &bytes[size % 11..][..size];
    let uploads = sizes.map(|size| queue.upload(part(size)).unwrap());
    for (size, buffer) in sizes.into_iter().zip(uploads) {
        assert!(queue.download(&buffer)? == part(size), "{size} bytes");
    }
    Ok(())
}

fn wrong_lengths_and_ranges_are_refused_before_the_driver_is_asked(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let mut ten = queue.alloc::<u32>(10)?;
    let twelve = queue.alloc::<u32>(12)?;
    let before = rig.call_count();
    assert_fails(queue.copy(&mut ten, &twelve), InvalidInput, &["10", "12"]);
    let result = queue.copy_from_slice(&mut ten, &[0; 11]);
    assert_fails(result, InvalidInput, &["10", "11"]);
    let result = queue.copy_to_slice(&mut [0; 9], &ten);
    assert_fails(result, InvalidInput, &["9", "10"]);
    assert_fails(ten.slice(4..11), InvalidInput, &["4..11", "10"]);
    assert_fails(ten.slice(..=usize::MAX), InvalidInput, &["10"]);
    let result = ten.slice(2..)?.slice(9..);
    assert_fails(result, InvalidInput, &["9..8", "8 elements"]);
    assert_fails(ten.split_at_mut(11), InvalidInput, &["11", "10"]);
    assert_eq!(rig.call_count(), before);
    Ok(())
}

fn empty_work_succeeds_without_the_driver(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let saxpy = load_saxpy(&device)?;
    let context = device.context()?;
    let mut full = queue.upload(&[1.0; 4])?;
    let before = rig.call_count();
    let mut empty = queue.upload::<f32>(&[])?;
    let hosts = [
        device.alloc_pinned(0)?,
        device.alloc_shared(0)?,
        context.register(vec![])?,
    ];
    for mut host in hosts {
        queue.copy(&mut host, &empty)?;
        assert_eq!(host.write()?, [0.0; 0]);
    }
    queue.copy(full.slice_mut(4..)?, queue.alloc_ordered(0)?)?;
    queue.fill(&mut empty, 1.0)?;
    assert_eq!(queue.download(&empty)?, [0.0; 0]);
    assert_eq!(queue.download(queue.upload(&[(); 3])?)?.len(), 3);
    launch_saxpy(&queue, &saxpy, 2.0, &empty, &mut full)?;
    assert_eq!(rig.call_count(), before);
    assert_eq!(queue.download(&full)?, [1.0; 4]);
    Ok(())
}

fn fills_take_patterns_of_any_length_at_any_offset(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let lengths = [1, 2, 3, 4, 16, 17, 20_000].into_iter();
    let cases = lengths.flat_map(|n| [(n, 1, 0), (n, 5, 3), (n, 70_000 / n, 4)]);
    for (length, repeats, offset) in cases {
        let pattern: Vec<u8> = (0..length).map(|index| (index % 255 + 1) as u8).collect();
        let mut buffer = queue.alloc_zeroed::<u8>(offset + length * repeats + 1)?;
        let target = buffer.slice_mut(offset..offset + length * repeats)?;
        queue.fill_bytes(target, &pattern)?;
        let expected = [vec![0; offset], pattern.repeat(repeats), vec![0]].concat();
        assert!(
            queue.download(&buffer)? == expected,
            "{repeats} of {length} bytes at {offset}"
        );
    }
    let mut buffer = queue.alloc::<u8>(8)?;
    assert_fails(queue.fill_bytes(&mut buffer, &[]), InvalidInput, &["empty"]);
    let result = queue.fill_bytes(&mut buffer, &[1, 2, 3]);
    assert_fails(result, InvalidInput, &["3", "8"]);
    Ok(())
}

fn a_global_cannot_be_copied_over_itself(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let module = load(&device, offload_kernels::globals::IMAGE)?;
    let mut table = module.global::<u32>("table")?;
    let alias = module.global::<u32>("table")?;
    let overlapping = queue.copy(table.slice_mut(1..)?, alias.slice(..3)?);
    assert_fails(overlapping, InvalidInput, &["overlaps"]);
    queue.copy(table.slice_mut(2..)?, alias.slice(..2)?)?;
    assert_eq!(queue.download(&alias)?, [10, 20, 10, 20]);
    Ok(())
}

on_every_device!(
    a_copy_into_a_slice_of_pinned_memory_is_complete_on_return,
    transfers_of_any_size_arrive_whole,
    wrong_lengths_and_ranges_are_refused_before_the_driver_is_asked,
    empty_work_succeeds_without_the_driver,
    fills_take_patterns_of_any_length_at_any_offset,
    a_global_cannot_be_copied_over_itself,
);

fn nothing_touches_a_slice_after_its_copy_has_failed(rig: &Rig) -> Result<()> {
    const LEN: usize = 3 << 20;
    let mut failures = 0;
    for nth in 1.. {
        let before = failures;
        let rig = &rig.fresh();
        let (device, queue) = rig.open()?;
        // The driver would use pinned memory in place, so this is the hardest case.
        let mut pinned = device.alloc_pinned::<u8>(LEN)?;
        let mut on_device = queue.alloc_zeroed(LEN)?;
        let slice = pinned.write()?;
        rig.fail(Trigger::nth(nth), Mode::Once);
        if queue.copy_from_slice(&mut on_device, slice).is_ok() {
            _ = queue.copy_to_slice(slice, &on_device);
        }
        failures += rig.sim().calls().made_to_fail().len();
        rig.sim().disarm();

        slice.fill(0xEE);
        rig.sim().run_pending();
        assert!(
            slice == vec![0xEE; LEN],
            "call {nth}: the device wrote the slice"
        );
        if let Ok(on_device) = queue.download(&on_device) {
            assert!(
                on_device == vec![0; LEN],
                "call {nth}: the device read the slice"
            );
        }
        if failures == before {
            break;
        }
    }
    assert!(failures >= 4, "only {failures} calls could be failed");
    Ok(())
}

fn an_upload_whose_copy_fails_leaks_nothing(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    rig.fail(rig.vendor().copy, Mode::Once);
    assert_eq!(
        queue.upload(&[1u8; 100]).unwrap_err().call(),
        Some(rig.vendor().copy)
    );
    queue.synchronize()?;
    assert_eq!(used_bytes(&device), 0);
    Ok(())
}

on_simulators!(
    nothing_touches_a_slice_after_its_copy_has_failed,
    an_upload_whose_copy_fails_leaks_nothing,
);
