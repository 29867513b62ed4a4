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
