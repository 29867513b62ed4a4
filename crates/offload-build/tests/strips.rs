//! The CPU build's steady copy of a block must give what the block as written gives.

use offload::kernel::f16;
use offload::{Device, In, InOut, Kernel, Launch, Module, Queue};
use offload_build_fixture::{STRIPS_AS_COMPILED, strips};

const CASES: usize = 18;

fn load() -> (Queue, Module) {
    let device = Device::named("cpu").unwrap();
    // SAFETY: these are our own kernels.
    let module = unsafe { device.load(strips::IMAGE) }.unwrap();
    (device.queue().unwrap(), module)
}

#[test]
fn each_case_has_a_steady_copy_and_its_twin_has_none() {
    let compiled = std::fs::read_to_string(STRIPS_AS_COMPILED).unwrap();
    let copies = |name: &str| {
        let mut kernels = compiled.split("void offload_kernel_");
        let kernel = kernels.find(|kernel| kernel.starts_with(name)).unwrap();
        kernel.matches("offload_misses++").count()
    };
    assert_eq!((copies("in_strips"), copies("as_written")), (CASES, 0));
}

#[test]
fn strips_give_what_single_items_give() {
    let (queue, module) = load();
    let values = Vec::from_iter((0..1_u32 << 16).map(|i| i.wrapping_mul(0x9e37_79b9) >> 11));
    let values = queue.upload(&values).unwrap();
    let kernels = [strips::AS_WRITTEN, strips::IN_STRIPS].map(|name| module.kernel(name).unwrap());
    for size in [[5, 2], [16, 3], [24, 2], [44, 1], [256, 1], [600, 1]] {
        let items = 2 * (size[0] * size[1]) as usize;
        for n in [0, 1, 3, 8, 20, 64, 100, 255, 700] {
            for m in [0, 1, 6, 32, 131, 250] {
                let [expected, found] = kernels.each_ref().map(|kernel| {
                    let mut out = queue.upload(&vec![99; CASES * items]).unwrap();
                    let launch = Launch::groups([2, 1], size);
                    // SAFETY: the buffers are as large as the kernels say, for these numbers.
                    unsafe { queue.launch(kernel, launch, (&values, &mut out, n, m)) }.unwrap();
                    queue.download(&out).unwrap()
                });
                let wrong = (0..found.len()).find(|&i| found[i] != expected[i]);
                let case_and_item = wrong.map(|i| (i / items, i % items));
                assert_eq!(case_and_item, None, "{size:?}, n = {n}, m = {m}");
            }
        }
    }
}

#[test]
fn items_go_through_a_loop_side_by_side() {
    let (queue, module) = load();
    let (kernel, mut out) = (
        module.kernel(strips::ORDER).unwrap(),
        queue.alloc(53).unwrap(),
    );
    // SAFETY: it writes `out[..53]`.
    unsafe { queue.launch(&kernel, Launch::linear(16, 16), (&mut out, 53)) }.unwrap();
    assert_eq!(queue.download(&out).unwrap(), Vec::from_iter(0..53));
}

/// Every half is widened. The floats are each half, each tie between two, and their neighbours.
#[test]
#[ignore = "needs GCC 12"]
fn halves_are_converted_exactly() {
    let (queue, module) = load();
    type Halves = (In<u16>, In<f32>, InOut<f32>, InOut<u16>, u32);
    let kernel: Kernel<Halves> = module.kernel("halves").unwrap();
    let value = |bits: u16| f16::from_bits(bits).to_f32();
    let mut floats = vec![
        65519.996,
        65520.0,
        1e5,
        f32::MAX,
        1e-10,
        1e-40,
        -1e9,
        -65520.0,
    ];
    for bits in 0..=u16::MAX {
        for x in [
            value(bits),
            value(bits) / 2.0 + value(bits.wrapping_add(1)) / 2.0,
        ] {
            floats.extend([x.next_down(), x, x.next_up()]);
        }
    }
    let halves = Vec::from_iter((0..floats.len()).map(|i| i as u16));
    let (from, from_floats) = (
        queue.upload(&halves).unwrap(),
        queue.upload(&floats).unwrap(),
    );
    let (mut wide, mut narrow) = (
        queue.alloc(floats.len()).unwrap(),
        queue.alloc(floats.len()).unwrap(),
    );
    let launch = Launch::linear(64, 32);
    // SAFETY: it uses that many elements of each buffer.
    unsafe {
        queue.launch(
            &kernel,
            launch,
            (
                &from,
                &from_floats,
                &mut wide,
                &mut narrow,
                floats.len() as u32,
            ),
        )
    }
    .unwrap();

    let is_same = |a: f32, b: f32| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
    for (half, found) in halves.into_iter().zip(queue.download(&wide).unwrap()) {
        assert!(is_same(found, value(half)), "{half:#x} became {found}");
    }
    for (x, found) in floats.into_iter().zip(queue.download(&narrow).unwrap()) {
        assert!(
            is_same(value(found), f16::from_f32(x).to_f32()),
            "{x} became {found:#x}"
        );
    }
}
