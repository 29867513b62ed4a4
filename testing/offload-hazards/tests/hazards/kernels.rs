//! Bad images, names, signatures and launch shapes.

use anyhow::Result;
use offload::ErrorKind::{
    IncompatibleImage, InvalidImage, InvalidInput, NotFound, SignatureMismatch, WrongSymbolKind,
};
use offload::{
    Argument, Device, Image, In, InOut, KernelName, Launch, Module, Signature, Source, Target,
    Untyped, cpu,
};
use offload_kernels::{conformance, globals, saxpy};

use crate::rig::{Rig, assert_fails, load, run_saxpy};

#[track_caller]
fn assert_refused<S: Signature>(module: &Module, reason: &str) {
    let found = module.kernel::<S>("saxpy");
    assert_fails(found, SignatureMismatch, &["`saxpy` takes (", reason]);
}

fn a_wrong_signature_is_refused_at_lookup_and_shown_beside_the_right_one(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    let module = load(&device, saxpy::IMAGE)?;
    assert_refused::<(f32, In<f32>, InOut<f32>)>(&module, "given (f32, In<f32>, InOut<f32>)");
    assert_refused::<(f32, In<f32>, InOut<f32>)>(&module, "4 parameters, not 3");
    assert_refused::<(f32, In<f32>, InOut<f32>, u32, u32)>(&module, "4 parameters, not 5");
    assert_refused::<(f64, In<f32>, InOut<f32>, u32)>(&module, "given (f64, ");
    assert_refused::<(f64, In<f32>, InOut<f32>, u32)>(&module, "parameter 0");
    assert_refused::<(f32, In<f32>, InOut<f32>, In<u32>)>(&module, "parameter 3");
    assert_refused::<(f32, f64, InOut<f32>, u32)>(&module, "parameter 1");
    Ok(())
}

fn untyped_arguments_are_checked_at_each_launch(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let saxpy = load(&device, saxpy::IMAGE)?.kernel::<Untyped>("saxpy")?;
    let x = queue.upload(&[1f32])?;
    let mut y = queue.upload(&[10f32])?;
    let mut launch = |count| {
        let arguments = [
            Argument::value(&2f32),
            Argument::input(x.view()),
            Argument::in_out(y.view_mut()),
            count,
        ];
        // SAFETY: this is refused.
        let too_few = unsafe { queue.launch(&saxpy, Launch::linear(1, 1), &arguments[..3]) };
        assert_fails(too_few, SignatureMismatch, &["not 3"]);
        // SAFETY: both buffers have one element, and a count of the wrong type is refused.
        unsafe { queue.launch(&saxpy, Launch::linear(1, 1), arguments) }
    };
    let result = launch(Argument::value(&1u64));
    assert_fails(result, SignatureMismatch, &["parameter 3"]);
    launch(Argument::value(&1u32))?;
    assert_eq!(queue.download(&y)?, [12.0]);
    Ok(())
}

fn bad_names_get_distinct_errors(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    let module = load(&device, globals::IMAGE)?;
    let kernel = |name| module.kernel::<Untyped>(KernelName::new(name));
    assert_fails(kernel("counter"), WrongSymbolKind, &["is a global"]);
    assert_fails(
        kernel("absent"),
        NotFound,
        &["absent", "read_globals", "update_globals"],
    );
    assert_fails(kernel("read_globals\0"), InvalidInput, &["NUL"]);
    let global = |name| module.global::<u64>(name);
    assert_fails(global("read_globals"), WrongSymbolKind, &["is a kernel"]);
    assert_fails(global("absent"), NotFound, &["absent", "counter", "table"]);
    assert_fails(global("ta\0ble"), InvalidInput, &["NUL"]);
    assert_fails(global("counter"), InvalidInput, &["4 bytes", "u64"]);
    Ok(())
}

fn launches_over_a_limit_are_refused_with_the_limit(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let reverse = load(&device, conformance::IMAGE)?.kernel(conformance::REVERSE)?;
    let limits = reverse.limits();
    let mut values = queue.upload(&[1, 2, 3])?;
    let items = limits.group_items;
    let shared = limits.shared_bytes as usize;
    let one = Launch::linear(1, 1);
    let [width, ..] = limits.group_size;
    let [groups, ..] = limits.groups;
    let item_limit = format!("limit of {items}");
    let shared_limit = format!("limit of {shared}");
    let cases = [
        (Launch::linear(1, width + 1), width.to_string()),
        (Launch::groups([1, 1], [items / 2, 3]), item_limit),
        (Launch::linear(1, 0), "from 1".into()),
        (one.shared_bytes(shared + 1), shared_limit.clone()),
        (one.shared_bytes((1 << 32) + 16), shared_limit),
        (Launch::groups([(1u64 << 32) + 1], [1]), groups.to_string()),
        (Launch::linear(-1, 64), "negative".into()),
        (Launch::groups(limits.groups, [items, 1, 1]), String::new()),
    ];
    let before = rig.call_count();
    for (launch, limit) in cases {
        // SAFETY: this is refused.
        let launched = unsafe { queue.launch(&reverse, launch, (&mut values, 3)) };
        assert_fails(launched, InvalidInput, &[&limit]);
    }
    assert_eq!(rig.call_count(), before);

    let largest = Launch::linear(1, items).shared_bytes(shared);
    // SAFETY: the buffer and the shared memory hold three elements.
    unsafe { queue.launch(&reverse, largest, (&mut values, 3)) }?;
    assert_eq!(queue.download(&values)?, [3, 2, 1]);
    Ok(())
}

on_every_device!(
    a_wrong_signature_is_refused_at_lookup_and_shown_beside_the_right_one,
    untyped_arguments_are_checked_at_each_launch,
    bad_names_get_distinct_errors,
    launches_over_a_limit_are_refused_with_the_limit,
);

fn bad_images_never_reach_the_driver(rig: &Rig) -> Result<()> {
    let device = rig.device(0)?;
    let vendor = rig.vendor();
    let good = vendor.saxpy;
    let load = |bytes| load(&device, Image::new(bytes));
    let before = rig.call_count();
    assert_fails(load(&[]), InvalidImage, &["empty"]);
    assert_fails(load(b"\x01\x02 this is no image"), InvalidImage, &[]);
    assert_fails(load(&good[..good.len() * 3 / 4]), InvalidImage, &[]);
    assert_fails(load(&saxpy::IMAGE.gpu()[..100]), InvalidImage, &[]);
    assert_fails(load(vendor.foreign_saxpy), IncompatibleImage, &[]);
    assert_eq!(rig.call_count(), before);
    load(good)?;
    run_saxpy(&device)?;
    Ok(())
}

on_simulators!(bad_images_never_reach_the_driver);

#[test]
fn the_cpu_refuses_an_image_that_has_only_gpu_code() -> Result<()> {
    let context = cpu::Device::host().context()?;
    let device = Device::named("cpu")?;
    for image in [saxpy::IMAGE.gpu(), saxpy::PTX, b"garbage"].map(Image::new) {
        assert_fails(context.load(image), IncompatibleImage, &["host"]);
        assert_fails(load(&device, image), IncompatibleImage, &["host"]);
    }
    Ok(())
}
