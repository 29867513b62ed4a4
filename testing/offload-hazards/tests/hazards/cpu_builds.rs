//! A simulator gives a kernel's Rust build only arguments that are sound for it.

use offload::host::{Group, Items};
use offload::{ErrorKind, HostKernel, Image, In, InOut, Launch, Target};
use offload_kernels::saxpy;
use offload_sim::ViolationKind;

use crate::rig::assert_fails;

const fn in_place_of_saxpy(kernels: &[HostKernel]) -> Image<'_> {
    Image::new(&[]).with_host(kernels)
}

once_per_simulator! {
    fn two_parts_of_one_buffer_do_not_overlap(rig) {
        fn measure(_: &Group, _: f32, x: &[f32], mut y: Items<f32>, _: u32) {
            y[0] = x.len() as f32;
        }
        rig.sim().register(in_place_of_saxpy(&[HostKernel::new("saxpy", &measure)]));
        let (context, queue) = rig.open();
        let mut values = queue.upload(&[0.0; 4]).unwrap();
        let (x, y) = values.split_at_mut(3).unwrap();
        A::launch(&queue, &rig.saxpy(&context), Launch::linear(1, 1), (1.0, x, y, 1)).unwrap();
        assert_eq!(queue.download(values).unwrap(), [0.0, 0.0, 0.0, 3.0]);
    }

    fn a_misaligned_pointer_is_a_fault(rig) {
        fn read_words(_: &Group, _: f32, _: &[f32], _: Items<f32>, _: u32) {}
        rig.sim().register(in_place_of_saxpy(&[HostKernel::new("saxpy", &read_words)]));
        let (context, queue) = rig.open();
        let on_bytes = rig.kernel::<(f32, In<u8>, InOut<u8>, u32)>(&context, saxpy::IMAGE, "saxpy".into());
        let (x, mut y) = (queue.upload(&[0u8; 8]).unwrap(), queue.upload(&[0u8; 8]).unwrap());
        A::launch(&queue, &on_bytes, Launch::linear(1, 1), (1.0, x.slice(1..).unwrap(), y.view_mut(), 1)).unwrap();
        assert_fails(queue.synchronize(), ErrorKind::DeviceLost, &[]);
    }

    fn a_value_larger_than_the_images_is_refused(rig) {
        fn read_too_much(_: &Group, _: [u32; 64], _: &[f32], _: Items<f32>, _: u32) {}
        let sim = rig.builder().register(in_place_of_saxpy(&[HostKernel::new("saxpy", &read_too_much)])).build();
        let context = A::context(&A::devices(sim.path()).unwrap()[0]).unwrap();
        assert!(crate::rig::run_saxpy::<A>(&context).is_err());
        assert_eq!(sim.ledger().violations[0].kind, ViolationKind::NoCpuBuild);
    }
}
