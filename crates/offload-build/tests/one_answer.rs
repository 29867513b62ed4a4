//! Runs constructs whose results once differed between devices, on the CPU and from each GPU image.

use offload::{Device, Image, In, InOut, KernelName, Launch, Module};
use offload_build_fixture::{answers, stack};

type Map = KernelName<'static, (In<u32>, InOut<u32>)>;

/// Runs `groups` groups of `size` items on the inputs 1, 2, 3 and so on.
#[track_caller]
fn assert_maps(
    device: &Device,
    module: &Module,
    name: Map,
    [groups, size]: [u32; 2],
    expected: fn(u32) -> u32,
) {
    let (queue, kernel) = (device.queue().unwrap(), module.kernel(name).unwrap());
    let inputs: Vec<u32> = (1..=groups * size).collect();
    let input = queue.upload(&inputs).unwrap();
    let mut output = queue.alloc_zeroed(inputs.len()).unwrap();
    let launch = Launch::groups([groups], [size]);
    // SAFETY: each item of these kernels uses one element of each buffer.
    unsafe {
        queue
            .launch(&kernel, launch, (&input, &mut output))
            .unwrap()
    };
    let expected: Vec<_> = inputs.into_iter().map(expected).collect();
    assert_eq!(queue.download(&output).unwrap(), expected, "{name:?}");
}

fn load(device: &Device, image: Image<'_>) -> Module {
    // SAFETY: these are our own kernels.
    unsafe { device.load(image) }.unwrap()
}

fn assert_answers(device: &Device, image: Image<'_>) {
    let module = load(device, image);
    let check = |name, expected| assert_maps(device, &module, name, [2, 64], expected);
    check(answers::OWN_POINTER, |x| 10 * x);
    check(answers::OWN_PARTS, |x| 19 * x + 24 + 12);
    check(answers::NESTED_OWN, |x| x + 5);
    check(answers::LARGE_PER_ITEM, |x| x * x);

    check(answers::RELU, |x| x.saturating_sub(50));
    check(answers::DOUBLED, |x| 2 * x);
    check(answers::LOOKUP, |x| {
        [1003, 2001, 1004, 2001][x as usize % 4]
    });
    check(answers::NAMESAKES, |x| 15 * x + 310 + x % 2 * 10);
    check(answers::FABSF, |x| x.abs_diff(50));

    check(answers::CONSTANTS, |x| 7 * x + 200);
    let queue = device.queue().unwrap();
    for (name, values) in [("factor", &[9_u32][..]), ("offsets", &[0, 1])] {
        let values = queue.upload(values).unwrap();
        queue
            .copy(&mut module.global(name).unwrap(), &values)
            .unwrap();
    }
    check(answers::CONSTANTS, |x| 9 * x + 1);
}

fn cpu() -> Device {
    Device::named("cpu").unwrap()
}

#[test]
fn on_the_cpu() {
    assert_answers(&cpu(), answers::IMAGE);
}

/// One group runs on the queue's thread, and more on the pool's.
#[test]
fn no_kernel_overflows_the_cpus_stack() {
    let device = cpu();
    let (answers, stack) = (load(&device, answers::IMAGE), load(&device, stack::IMAGE));
    for groups in [1, 4] {
        for size in [500, 512, 1024] {
            assert_maps(
                &device,
                &answers,
                answers::LARGE_PER_ITEM,
                [groups, size],
                |x| x * (x % 512),
            );
        }
        for size in [2, 3, 64] {
            assert_maps(&device, &stack, stack::PER_ITEM, [groups, size], |x| x + 1);
        }
        assert_maps(&device, &stack, stack::LOCALS, [groups, 2], |x| x + 1);
    }
}

/// A simulator runs a kernel's image unless a CPU build is registered for it.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod simulated {
    use std::sync::LazyLock;

    use offload::kernel::f16;
    use offload::{Kernel, cuda, hsa, ze};
    use offload_build::Build;
    use offload_build_fixture::{STACK_LIBRARY, for_cuda};
    use offload_kernels::saxpy::SAXPY;
    use offload_sim::Builder;

    use super::*;

    static BUNDLE: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let folder = tempfile::tempdir().unwrap();
        let build = Build::new("tests/fixture/kernels/answers.c").out_dir(folder.path());
        build
            .amd_gpus(["gfx90a", "gfx942"])
            .gpu_images()
            .unwrap()
            .bundle
    });

    fn on_nvidia(test: impl FnOnce(cuda::Device)) {
        let sim = Builder::cuda().build();
        // SAFETY: the library is a CUDA driver.
        test(
            unsafe { cuda::Driver::open(sim.path()) }
                .unwrap()
                .device(0)
                .unwrap(),
        );
        sim.assert_clean();
    }

    #[test]
    #[ignore = "needs clang 22, lld and libclc"]
    fn from_ptx() {
        on_nvidia(|device| assert_answers(&device.into(), Image::new(&BUNDLE)));
    }

    #[test]
    #[ignore = "needs clang 22, lld, libclc and llvm-objdump"]
    fn from_amdgpu_code() {
        let sim = Builder::hsa().build();
        // SAFETY: the library is an HSA runtime.
        let agent = unsafe { hsa::Runtime::open(sim.path()) }.unwrap().device(0);
        assert_answers(&agent.unwrap().into(), Image::new(&BUNDLE));
        sim.assert_clean();
    }

    #[test]
    #[ignore = "needs clang 22, lld, libclc and Intel's OpenCL runtime"]
    fn from_spirv() {
        let sim = Builder::ze().build();
        // SAFETY: the library is a Level Zero loader.
        let device = unsafe { ze::Loader::open(sim.path()) }.unwrap().device(0);
        assert_answers(&device.unwrap().into(), Image::new(&BUNDLE));
        sim.assert_clean();
    }

    #[test]
    #[ignore = "needs GCC 12, clang 22, lld, libclc, llvm-objdump and Intel's OpenCL runtime"]
    fn halves_are_parameters() {
        type Halves = (f16, [u16; 2], In<f16>, InOut<f16>);
        let folder = tempfile::tempdir().unwrap();
        let build = Build::new("tests/inputs/halves.c").out_dir(folder.path());
        let build = build.amd_gpus(["gfx90a"]).host_library(true);
        let (output, bundle) = (build.compile().unwrap(), build.gpu_images().unwrap().bundle);
        let declarations = std::fs::read_to_string(output.declarations).unwrap();
        assert!(declarations.contains("In<::offload::kernel::f16>"));

        // SAFETY: this is our own library.
        let on_cpu = unsafe { Builder::cuda().register_library(output.host_library.unwrap()) };
        let sims = [on_cpu, Builder::cuda(), Builder::hsa(), Builder::ze()].map(|it| it.build());
        // SAFETY: each library is that vendor's driver.
        let devices: [Device; 4] = unsafe {
            [
                cuda::Driver::open(sims[0].path())
                    .unwrap()
                    .device(0)
                    .unwrap()
                    .into(),
                cuda::Driver::open(sims[1].path())
                    .unwrap()
                    .device(0)
                    .unwrap()
                    .into(),
                hsa::Runtime::open(sims[2].path())
                    .unwrap()
                    .device(0)
                    .unwrap()
                    .into(),
                ze::Loader::open(sims[3].path())
                    .unwrap()
                    .device(0)
                    .unwrap()
                    .into(),
            ]
        };
        let [factor, offset, two] = [1.7, -0.25, 2.0].map(f16::from_f32);
        let inputs: [_; 64] = std::array::from_fn(|i| f16::from_f32(1.0 + i as f32 / 7.0));
        for device in devices {
            let (queue, module) = (device.queue().unwrap(), load(&device, Image::new(&bundle)));
            let kernel: Kernel<Halves> = module.kernel("halves").unwrap();
            let (input, mut output) = (queue.upload(&inputs).unwrap(), queue.alloc(64).unwrap());
            let arguments = (factor, [9, offset.to_bits()], &input, &mut output);
            // SAFETY: each item uses one element of each buffer.
            unsafe { queue.launch(&kernel, Launch::linear(64, 64), arguments) }.unwrap();
            let expected = inputs.map(|input| factor * input / two + offset);
            assert_eq!(queue.download(&output).unwrap(), expected, "{device}");
        }
    }

    #[test]
    fn no_registered_cpu_build_overflows_the_stack() {
        const PTX: &str = ".version 7.0\n.target sm_60\n.address_size 64
            .entry per_item(.param .u64 a, .param .u64 b) { trap; }
            .entry locals(.param .u64 a, .param .u64 b) { trap; }";
        // SAFETY: this is our own library.
        let from_library = unsafe { Builder::cuda().register_library(STACK_LIBRARY) };
        for machine in [Builder::cuda().register(stack::IMAGE), from_library] {
            let sim = machine.build();
            // SAFETY: the library is a CUDA driver.
            let device = unsafe { cuda::Driver::open(sim.path()) }.unwrap().device(0);
            let device = Device::from(device.unwrap());
            let module = load(&device, PTX.into());
            for name in [stack::PER_ITEM, stack::LOCALS] {
                assert_maps(&device, &module, name, [2, 32], |x| x + 1);
            }
        }
    }

    #[test]
    fn a_bundle_from_0_11_runs() {
        on_nvidia(|device| {
            let device = Device::from(device);
            let module = load(&device, include_bytes!("inputs/saxpy-0.11.bundle").into());
            let (queue, saxpy) = (device.queue().unwrap(), module.kernel(SAXPY).unwrap());
            let (x, mut y) = (
                queue.upload(&[3.0]).unwrap(),
                queue.upload(&[10.0]).unwrap(),
            );
            // SAFETY: it uses one element of each.
            unsafe {
                queue
                    .launch(&saxpy, Launch::linear(1, 1), (2.0, &x, &mut y, 1))
                    .unwrap()
            };
            assert_eq!(queue.download(&y).unwrap(), [16.0]);
        });
    }

    #[test]
    #[ignore = "needs clang 22 and libclc"]
    fn declarations_for_a_backend_crate_launch_through_it() {
        let folder = tempfile::tempdir().unwrap();
        let build = Build::new("tests/fixture/kernels/twin.c").out_dir(folder.path());
        let images = build
            .define("SEED", 1)
            .amd_gpus([""; 0])
            .gpu_images()
            .unwrap();
        on_nvidia(|device| {
            let context = device.context().unwrap();
            // SAFETY: this is our own kernel.
            let module = unsafe { context.load(images.bundle) }.unwrap();
            let (queue, kernel) = (
                context.queue().unwrap(),
                module.kernel(for_cuda::SAXPY).unwrap(),
            );
            let mut values = queue.upload(&[10, 20]).unwrap();
            // SAFETY: it uses two elements.
            unsafe {
                queue
                    .launch(&kernel, Launch::linear(2, 2), (&mut values, 2))
                    .unwrap()
            };
            assert_eq!(queue.download(&values).unwrap(), [12, 23]);
        });
    }
}
