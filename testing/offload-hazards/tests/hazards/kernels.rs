//! Bad images, names, signatures and launch shapes.

use offload::{
    Argument, Device, ErrorKind, Image, In, InOut, KernelName, Launch, Source, Target, Untyped, cpu,
};
use offload_kernels::{conformance, globals, saxpy};

use crate::api::{Api, Cpu, Through};
use crate::rig::{assert_fails, run_saxpy};

on_every_device! {
    fn a_wrong_signature_is_refused_at_lookup_and_shown_beside_the_right_one(rig) {
        let (context, _) = rig.open();
        let module = A::load(&context, saxpy::IMAGE).unwrap();
        macro_rules! refused {
            ($signature:ty, $($part:literal),*) => {
                let found = A::kernel::<$signature>(&module, "saxpy".into());
                assert_fails(found, ErrorKind::SignatureMismatch, &["`saxpy` takes (", $($part),*]);
            };
        }
        refused!((f32, In<f32>, InOut<f32>), "given (f32, In<f32>, InOut<f32>)", "4 parameters, not 3");
        refused!((f32, In<f32>, InOut<f32>, u32, u32), "4 parameters, not 5");
        refused!((f64, In<f32>, InOut<f32>, u32), "given (f64, ", "parameter 0");
        refused!((f32, In<f32>, InOut<f32>, In<u32>), "parameter 3");
        refused!((f32, f64, InOut<f32>, u32), "parameter 1");
    }

    fn untyped_arguments_are_checked_at_each_launch(rig) {
        let (context, queue) = rig.open();
        let saxpy = rig.kernel::<Untyped>(&context, saxpy::IMAGE, "saxpy".into());
        let (x, mut y) = (queue.upload(&[1f32]).unwrap(), queue.upload(&[10f32]).unwrap());
        let mut launch = |count| {
            let arguments = [Argument::value(&2f32), Argument::input(x.view()), Argument::in_out(y.view_mut()), count];
            assert_fails(A::launch(&queue, &saxpy, Launch::linear(1, 1), &arguments[..3]), ErrorKind::SignatureMismatch, &["not 3"]);
            A::launch(&queue, &saxpy, Launch::linear(1, 1), arguments)
        };
        assert_fails(launch(Argument::value(&1u64)), ErrorKind::SignatureMismatch, &["parameter 3"]);
        launch(Argument::value(&1u32)).unwrap();
        assert_eq!(queue.download(&y).unwrap(), [12.0]);
    }

    fn bad_names_get_distinct_errors(rig) {
        let (context, _) = rig.open();
        let module = A::load(&context, globals::IMAGE).unwrap();
        let kernel = |name| A::kernel::<Untyped>(&module, KernelName::new(name));
        assert_fails(kernel("counter"), ErrorKind::WrongSymbolKind, &["is a global"]);
        assert_fails(kernel("absent"), ErrorKind::NotFound, &["absent", "read_globals", "update_globals"]);
        assert_fails(kernel("read_globals\0"), ErrorKind::InvalidInput, &["NUL"]);
        let global = |name| A::global::<u64>(&module, name);
        assert_fails(global("read_globals"), ErrorKind::WrongSymbolKind, &["is a kernel"]);
        assert_fails(global("absent"), ErrorKind::NotFound, &["absent", "counter", "table"]);
        assert_fails(global("ta\0ble"), ErrorKind::InvalidInput, &["NUL"]);
        assert_fails(global("counter"), ErrorKind::InvalidInput, &["4 bytes", "u64"]);
    }

    fn launches_over_a_limit_are_refused_with_the_limit(rig) {
        let (context, queue) = rig.open();
        let reverse = rig.kernel(&context, conformance::IMAGE, conformance::REVERSE);
        let (limits, mut values) = (A::limits(&reverse), queue.upload(&[1, 2, 3]).unwrap());
        let (items, shared) = (limits.group_items, limits.shared_bytes as usize);
        let cases = [
            (Launch::linear(1, limits.group_size[0] + 1), limits.group_size[0].to_string()),
            (Launch::groups([1, 1], [items / 2, 3]), format!("limit of {items}")),
            (Launch::linear(1, 0), "from 1".into()),
            (Launch::linear(1, 1).shared_bytes(shared + 1), format!("limit of {shared}")),
            (Launch::linear(1, 1).shared_bytes((1 << 32) + 16), format!("limit of {shared}")),
            (Launch::groups([(1u64 << 32) + 1], [1]), limits.groups[0].to_string()),
            (Launch::linear(-1, 64), "negative".into()),
            (Launch::groups(limits.groups, [items, 1, 1]), String::new()),
        ];
        for (launch, limit) in cases {
            let refuse = || drop(assert_fails(A::launch(&queue, &reverse, launch, (&mut values, 3)), ErrorKind::InvalidInput, &[&limit]));
            assert_eq!(rig.calls_during(refuse), 0);
        }
        A::launch(&queue, &reverse, Launch::linear(1, items).shared_bytes(shared), (&mut values, 3)).unwrap();
        assert_eq!(queue.download(&values).unwrap(), [3, 2, 1]);
    }
}

on_simulators! {
    fn bad_images_never_reach_the_driver(rig) {
        let (context, _) = rig.open();
        let (good, vendor) = (rig.vendor().saxpy, rig.vendor());
        let load = |bytes| A::load(&context, Image::new(bytes));
        let calls = rig.calls_during(|| {
            assert_fails(load(&[]), ErrorKind::InvalidImage, &["empty"]);
            assert_fails(load(b"\x01\x02 this is no image"), ErrorKind::InvalidImage, &[]);
            assert_fails(load(&good[..good.len() * 3 / 4]), ErrorKind::InvalidImage, &[]);
            assert_fails(load(&saxpy::IMAGE.gpu()[..100]), ErrorKind::InvalidImage, &[]);
            assert_fails(load(vendor.foreign_saxpy), ErrorKind::IncompatibleImage, &[]);
        });
        assert_eq!(calls, 0);
        load(good).unwrap();
        run_saxpy::<A>(&context).unwrap();
    }
}

#[test]
fn the_cpu_refuses_an_image_that_has_only_gpu_code() {
    let (context, device) = (
        cpu::Device::host().context().unwrap(),
        Device::named("cpu").unwrap(),
    );
    for image in [saxpy::IMAGE.gpu(), saxpy::PTX, b"garbage"].map(Image::new) {
        assert_fails(
            Cpu::load(&context, image),
            ErrorKind::IncompatibleImage,
            &["host"],
        );
        assert_fails(
            Through::<Cpu>::load(&device, image),
            ErrorKind::IncompatibleImage,
            &["host"],
        );
    }
}
