//! What a device says about itself, its memory and its modules.

use anyhow::{Result, ensure};
use offload::{Device, ErrorKind, Image, MemoryKind};
use offload_kernels::globals;

use super::compare::{refused, same};
use super::rig::Rig;

cases![
    identity,
    sizes,
    arithmetic,
    capabilities,
    addresses,
    images,
    names,
    queues
];

fn identity(rig: &Rig) -> Result<()> {
    let (info, platform) = (rig.device.info(), &rig.device.info().platform);
    let texts = [
        &info.name,
        &info.vendor,
        &info.uid,
        &info.architecture,
        &info.driver_version,
        &platform.name,
        &platform.vendor,
        &platform.version,
    ];
    ensure!(
        texts.iter().all(|text| !text.is_empty()),
        "a name is empty in {texts:?}"
    );
    let by_name = Device::named(&format!("{}:{}", info.backend, info.index))?;
    ensure!(
        by_name == *rig.device,
        "its backend and index lead to {by_name}"
    );
    Ok(())
}

fn sizes(rig: &Rig) -> Result<()> {
    let info = rig.device.info();
    let (largest, total) = (info.max_allocation, info.total_memory);
    ensure!(
        0 < largest && largest <= total,
        "the largest buffer has {largest} of {total} bytes"
    );
    ensure!(info.compute_units > 0, "it has no compute units");
    let beyond = usize::try_from(largest)?.saturating_add(1);
    refused(
        "more than the largest buffer",
        rig.device.alloc::<u8>(beyond),
        ErrorKind::TooLarge,
    )
}

fn arithmetic(rig: &Rig) -> Result<()> {
    let (info, arithmetic) = (rig.device.info(), rig.device.info().arithmetic);
    let widths = arithmetic.vector_widths;
    let supported = [arithmetic.f16, arithmetic.f32, arithmetic.f64].map(|float| float.is_some());
    same(
        "float and double",
        &supported[1..],
        &[true, info.supports_f64()],
    )?;
    same(
        "the types that have lanes",
        &[widths.f16, widths.f32, widths.f64].map(|lanes| lanes > 0),
        &supported,
    )
}

/// A capability says beforehand whether the call is unsupported.
fn capabilities(rig: &Rig) -> Result<()> {
    let (has, context) = (rig.device.info().capabilities, rig.device.context()?);
    let calls = [
        (
            "shared memory",
            has.shared_allocation,
            context.alloc_shared::<u8>(1),
        ),
        (
            "registering",
            has.register,
            context.register(vec![0; 4096]).map_err(Into::into),
        ),
    ];
    for (what, promised, result) in calls {
        match promised {
            true => drop(result?),
            false => refused(what, result, ErrorKind::Unsupported)?,
        }
    }
    let is_ordered = rig.queue.alloc_ordered::<u8>(1)?.kind() == MemoryKind::Ordered;
    same(
        "ordered allocation",
        &[is_ordered],
        &[has.ordered_allocation],
    )
}

fn addresses(rig: &Rig) -> Result<()> {
    let context = rig.device.context()?;
    let (device, pinned) = (context.alloc::<u32>(25)?, context.alloc_pinned::<u8>(7)?);
    let (on_device, on_host) = (device.as_raw(), pinned.read()?.as_ptr().addr() as u64);
    let find = |address| -> Result<_> {
        Ok(context
            .allocation_at(address)?
            .map(|found| (found.base, found.bytes, found.kind)))
    };
    same(
        "within and just after each buffer",
        &[
            find(on_device + 99)?,
            find(on_device + 100)?,
            find(on_host + 6)?,
            find(on_host + 7)?,
        ],
        &[
            Some((on_device, 100, MemoryKind::Device)),
            None,
            Some((on_host, 7, MemoryKind::Pinned)),
            None,
        ],
    )?;
    drop(device);
    same("a dropped buffer", &[find(on_device)?], &[None])
}

fn images(rig: &Rig) -> Result<()> {
    rig.device.check_image(globals::IMAGE)?;
    let truncated = Image::new(&globals::IMAGE.gpu()[..100]);
    ensure!(
        rig.device.check_image(truncated).is_err(),
        "a truncated image is said to fit"
    );
    Ok(())
}

fn names(rig: &Rig) -> Result<()> {
    // SAFETY: the image is our own build output.
    let module = unsafe { rig.device.load(globals::IMAGE) }?;
    let mut names = [module.kernel_names(), module.global_names()]
        .map(|names| Vec::from_iter(names.iter().map(String::as_str)));
    names.iter_mut().for_each(|names| names.sort_unstable());
    same(
        "the kernels",
        &names[0],
        &["read_globals", "update_globals"],
    )?;
    same("the globals", &names[1], &["counter", "table"])
}

fn queues(rig: &Rig) -> Result<()> {
    let device = rig.queue.device();
    ensure!(
        device.context()? == rig.device.context()?,
        "the queue's device, {device}, has another context"
    );
    let of_dropped_queue = device.queue()?.fence()?;
    let queue = device.queue()?;
    let fences = [queue.fence()?, rig.queue.fence()?, of_dropped_queue];
    same(
        "whose each fence is",
        &fences.map(|fence| fence.is_of(&queue)),
        &[true, false, false],
    )
}
