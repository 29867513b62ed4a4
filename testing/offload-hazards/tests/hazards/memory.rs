//! Allocation, the pool, and which way memory goes back.

use anyhow::Result;
use offload::ErrorKind::{InvalidInput, OutOfMemory, TooLarge};
use offload::{Launch, MemoryKind};
use offload_sim::kind;

use crate::allocations;
use crate::rig::{Rig, assert_fails, launch_saxpy, load_saxpy, number_in, used_bytes};

const MIB: usize = 1 << 20;

fn sizes_that_overflow_or_can_never_fit_are_refused(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let total = device.info().total_memory;
    let before = rig.call_count();
    for len in [usize::MAX, usize::MAX / 8 + 2, isize::MAX as usize / 8 + 1] {
        assert_fails(device.alloc::<u64>(len), TooLarge, &["overflows"]);
        assert_fails(device.alloc_pinned::<u64>(len), TooLarge, &["overflows"]);
        assert_fails(device.alloc_shared::<u64>(len), TooLarge, &["overflows"]);
        assert_fails(queue.alloc_ordered::<u64>(len), TooLarge, &["overflows"]);
    }
    let result = device.alloc::<u8>(total as usize + 1);
    assert_fails(result, TooLarge, &["never fit", &total.to_string()]);
    assert_eq!(rig.call_count(), before);
    Ok(())
}

fn a_registered_vector_comes_back_where_it_was(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let vec = vec![0u32; 5000];
    let address = vec.as_ptr();
    let mut registered = device.context()?.register(vec)?;
    queue.fill(&mut registered, 8)?;
    let vec = registered.into_vec()?;
    assert_eq!((vec.as_ptr(), vec), (address, vec![8; 5000]));
    Ok(())
}

fn an_address_leads_to_its_buffer_while_that_lives(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    let context = device.context()?;
    let find = |address| {
        let found = context.allocation_at(address).unwrap()?;
        Some((found.base, found.bytes, found.kind))
    };
    let aligned = context.alloc_aligned::<u32>(25, 1 << 16)?;
    let pinned = device.alloc_pinned::<u8>(7)?;
    let base = aligned.as_raw();
    assert_eq!(base % (1 << 16), 0);
    assert_eq!(find(base + 99), Some((base, 100, MemoryKind::Device)));
    assert_eq!(find(base + 100), None);
    let host = pinned.read()?.as_ptr().addr() as u64;
    assert_eq!(find(host + 6), Some((host, 7, MemoryKind::Pinned)));
    drop((aligned, pinned));
    assert_eq!((find(base), find(host)), (None, None));
    assert_fails(context.alloc_aligned::<u8>(1, 48), InvalidInput, &["48"]);
    Ok(())
}

fn the_pool_holds_little_more_than_the_peak_under_a_random_mix(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    let context = device.context()?;
    let mut seed = 0x2545_F491_4F6C_DD1Du64;
    let mut random = |below: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % below
    };
    let mut live: Vec<_> = (0..200).map(|_| device.alloc::<u8>(0).unwrap()).collect();
    let mut peak = 0usize;
    for _ in 0..4000 {
        let slot = random(live.len());
        let scale = 1 << (8 + random(17));
        live.swap_remove(slot);
        live.push(device.alloc(scale + random(scale))?);
        peak = peak.max(live.iter().map(|buffer| buffer.len()).sum());
        let stats = context.pool_stats()?;
        assert!(
            stats.used_bytes + stats.idle_bytes <= peak * 5 / 4 + 96 * MIB,
            "{stats:?} for {peak}"
        );
    }
    let stats = context.pool_stats()?;
    assert!(stats.hits > 4 * stats.misses, "{stats:?}");
    Ok(())
}

fn one_blob_is_cut_into_tensors_that_keep_it_alive(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let bytes = [[7, 0, 8, 0], 1.5f32.to_ne_bytes(), 2.5f32.to_ne_bytes()];
    let blob = queue.upload(bytes.as_flattened())?.freeze();
    assert_fails(blob.slice(1..5)?.cast::<f32>(), InvalidInput, &["aligned"]);
    assert_fails(blob.cast::<u64>(), InvalidInput, &["12 bytes"]);
    assert_fails(blob.slice(4..)?.slice(..9), InvalidInput, &["bounds"]);
    let (ids, x) = (blob.slice(..4)?.cast::<u16>()?, blob.slice(4..)?.cast()?);
    drop(blob);

    let mut y = queue.alloc_zeroed::<u8>(8)?.cast::<f32>()?;
    launch_saxpy(&queue, &load_saxpy(&device)?, 2.0, x, &mut y)?;
    assert_eq!(queue.download(y)?, [3.0, 5.0]);
    assert_eq!(queue.download(&ids)?, [7, 8]);
    assert_eq!(used_bytes(&device), 256);
    drop(ids);
    assert_eq!(used_bytes(&device), 0);

    assert_fails(
        queue.alloc::<u8>(6)?.cast::<u32>(),
        InvalidInput,
        &["6 bytes"],
    );
    let registered = device.context()?.register(vec![0x0101_0101u32; 2])?;
    assert_eq!(registered.cast::<u8>()?.into_vec()?, [1; 8]);
    Ok(())
}

on_every_device!(
    one_blob_is_cut_into_tensors_that_keep_it_alive,
    sizes_that_overflow_or_can_never_fit_are_refused,
    a_registered_vector_comes_back_where_it_was,
    an_address_leads_to_its_buffer_while_that_lives,
    the_pool_holds_little_more_than_the_peak_under_a_random_mix,
);

fn each_kind_of_memory_goes_back_its_own_way(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    let context = device.context()?;
    let live = || rig.sim().ledger().live.len();
    drop(device.alloc::<u8>(4096)?);
    let before = live();
    let hosts = [
        device.alloc_pinned::<u8>(4096)?,
        device.alloc_shared(4096)?,
        context.register(vec![0; 4096])?,
    ];
    assert_eq!(live(), before + 3);
    drop(hosts);
    let stats = context.pool_stats()?;
    assert_eq!(live(), before + 1);
    assert_eq!((stats.idle_bytes, stats.pinned_bytes), (4096, 4096));
    context.trim_pool()?;
    assert_eq!(live(), before - 1);
    Ok(())
}

fn the_pool_can_be_trimmed_limited_and_bypassed(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    let context = device.context()?;
    let on_device = || rig.sim().ledger().bytes(kind::DEVICE_MEMORY) as usize;
    let alloc = |size: &usize| device.alloc::<u8>(*size).unwrap();
    let churn = |sizes: &[usize]| drop(Vec::from_iter(sizes.iter().map(alloc)));
    churn(&[MIB, MIB, 300 * MIB]);
    assert_eq!(on_device(), 304 * MIB);
    context.trim_pool()?;
    assert_eq!(on_device(), 0);
    context.set_pool_limit(MIB)?;
    churn(&[MIB, MIB, MIB]);
    assert_eq!(on_device(), MIB);
    context.set_pool_limit(0)?;
    churn(&[100]);
    assert_eq!(on_device(), 0);
    Ok(())
}

fn a_full_device_releases_idle_blocks_and_deferred_drops(rig: &Rig) -> Result<()> {
    let rig = &rig.with(|builder| builder.memory(24 * MIB as u64));
    let (device, queue) = rig.open()?;
    let idle = device.alloc::<u8>(12 * MIB)?;
    let mut deferred = device.alloc::<u8>(2 * MIB)?;
    queue.fill(&mut deferred, 0)?;
    drop((idle, deferred));

    let _most = device.alloc::<u8>(21 * MIB + 1)?;
    let _rest = device.alloc::<u8>(MIB)?;
    assert_fails(device.alloc::<u8>(8 * MIB), OutOfMemory, &["now"]);
    assert_fails(device.alloc::<u8>(25 * MIB), TooLarge, &["never"]);
    Ok(())
}

fn a_block_that_fits_only_unrounded_is_still_allocated(rig: &Rig) -> Result<()> {
    let rig = &rig.with(|builder| builder.memory(40 * MIB as u64));
    let device = rig.device(0)?;
    let _first = device.alloc::<u8>(6 * MIB)?;
    assert_eq!(device.alloc::<u8>(33 * MIB)?.len(), 33 * MIB);
    Ok(())
}

on_simulators!(
    each_kind_of_memory_goes_back_its_own_way,
    the_pool_can_be_trimmed_limited_and_bypassed,
    a_full_device_releases_idle_blocks_and_deferred_drops,
    a_block_that_fits_only_unrounded_is_still_allocated,
);

fn endless_rounds_with_no_wait_keep_memory_bounded(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let saxpy = load_saxpy(&device)?;
    let x = queue.upload(&[1.0])?;
    let mut total = queue.upload(&[0.0])?;
    let heap = allocations::live_bytes();
    // By default, ten times as many rounds as a queue may hold dropped buffers.
    for _ in 0..number_in("OFFLOAD_LONG_RUN").unwrap_or(40_000) {
        let mut y = queue.alloc(1)?;
        // SAFETY: with a length of 0, the kernel touches nothing.
        unsafe { queue.launch(&saxpy, Launch::linear(1, 1), (1.0, &x, &mut y, 0)) }?;
    }
    let stats = device.context()?.pool_stats()?;
    let growth = allocations::live_bytes() - heap;
    assert!(
        stats.peak_used_bytes <= 2 * MIB && growth <= 16 * MIB as isize,
        "{stats:?}, heap +{growth}"
    );
    launch_saxpy(&queue, &saxpy, 1.0, &x, &mut total)?;
    assert_eq!(queue.download(&total)?, [1.0]);
    Ok(())
}

on_every_device!(endless_rounds_with_no_wait_keep_memory_bounded);
