//! Runs the fixture's kernels on the CPU, through their generated declarations.

use std::fmt::Debug;

use offload_build_fixture::types::{Image, Shape, Shape_in, point};
use offload_build_fixture::{language, twin1, twin2, twin3, types};
use offload_cpu::bytemuck::Pod;
use offload_cpu::{Args, Device, In, InOut, KernelName, Launch, Queue, Signature};

fn queue() -> Queue {
    Device::host().context().unwrap().queue().unwrap()
}

fn run<S: Signature>(
    queue: &Queue,
    (image, name): (offload_cpu::Image, KernelName<S>),
    launch: Launch,
    args: impl Args<S>,
) {
    let kernel = queue.context().load(image).unwrap().kernel(name).unwrap();
    // SAFETY: each test gives its kernel buffers as large as the launch needs.
    unsafe { queue.launch(&kernel, launch, args).unwrap() };
}

fn shape() -> Shape {
    let mut corners = [[point::default(); 3]; 2];
    corners[1][2].y = 20.0;
    Shape {
        r#type: -1,
        corners,
        r#in: Shape_in {
            self_: 200,
            r#match: 0.5,
            ..Default::default()
        },
        camelCase: 7,
        r#fn: -1,
        ..Default::default()
    }
}

#[test]
fn typedefs_nested_structs_and_keywords_reach_the_kernel() {
    type Params = (In<f32>, In<u8>, Shape, InOut<f64>);
    let name: KernelName<Params> = types::MATCH;
    let queue = queue();
    let (floats, bytes) = (queue.upload(&[1.5]).unwrap(), queue.upload(&[2]).unwrap());
    let mut out = queue.upload(&[0.0; 3]).unwrap();
    run(
        &queue,
        (types::IMAGE, name),
        Launch::linear(1, 1),
        (&floats, &bytes, shape(), &mut out),
    );
    assert_eq!(queue.download(&out).unwrap(), [3.5, 219.5, -7.0]);
}

#[test]
fn constants_have_their_c_types_and_values() {
    use types::constants::*;
    assert_eq!(
        (CORNERS, BLOCK, BLOCKS, MASK),
        (3_i32, 6_i32, 17_i32, (1_u64 << 40) - 1)
    );
    assert_eq!(
        (EPSILON, LOWEST, THIRD),
        (1e-5_f32, f32::NEG_INFINITY, 1.0_f64 / 3.0)
    );
    assert_eq!((COPY, BLEND, BACK, r#loop), (0_u32, 7_u32, -1_i32, 0_i32));
    assert_eq!((LEVELS, IS_EXACT), (200_u8, true));
}

#[test]
fn a_kernel_is_kept_in_a_struct_and_takes_an_enumerator() {
    struct Kernels {
        set_mode: offload_cpu::Kernel<types::SetModeSignature>,
    }
    let queue = queue();
    let module = queue.context().load(types::IMAGE).unwrap();
    let kernels = Kernels {
        set_mode: module.kernel(types::SET_MODE).unwrap(),
    };
    let mut out = queue.alloc(1).unwrap();
    let arguments = (types::constants::BLEND, &mut out);
    // SAFETY: it writes one element.
    unsafe { queue.launch(&kernels.set_mode, Launch::linear(1, 1), arguments) }.unwrap();
    assert_eq!(queue.download(&out).unwrap(), [7 + 66]);
}

#[test]
fn kernels_that_a_macro_defines_copy_structs() {
    let (queue, launch) = (queue(), Launch::linear(2, 2));
    let mut shapes = queue.upload(&[Shape::default(); 2]).unwrap();
    run(
        &queue,
        (types::IMAGE, types::FILL_SHAPES),
        launch,
        (shape(), &mut shapes),
    );
    let copy = queue.download(&shapes).unwrap()[1];
    assert_eq!(
        (copy.corners, copy.r#in.r#match, copy.r#fn),
        (shape().corners, 0.5, -1)
    );

    assert_eq!((size_of::<Image>(), align_of::<Image>()), (48, 16));
    let image = Image {
        bytes: [9; 40],
        ..Default::default()
    };
    let mut images = queue.upload(&[Image::default(); 2]).unwrap();
    run(
        &queue,
        (types::IMAGE, types::FILL_IMAGES),
        launch,
        (image, &mut images),
    );
    assert_eq!(queue.download(&images).unwrap()[1].bytes, image.bytes);
}

/// On x86-64, each twin is also held to another instruction set.
#[test]
fn builds_with_the_same_c_names_stay_apart() {
    let queue = queue();
    for (seed, image) in (1..).zip([twin1::IMAGE, twin2::IMAGE, twin3::IMAGE]) {
        let mut values = queue.upload(&[0; 128]).unwrap();
        run(
            &queue,
            (image, twin1::SAXPY),
            Launch::linear(101, 64),
            (&mut values, 101),
        );
        let expected = (0..128).map(|i| {
            if i < 101 {
                seed * (2 + i % 2) + i / 64
            } else {
                0
            }
        });
        assert_eq!(
            queue.download(&values).unwrap(),
            expected.collect::<Vec<_>>()
        );
    }
    let (x, mut y) = (queue.upload(&[1.0]).unwrap(), queue.upload(&[1.0]).unwrap());
    let other_crate = (offload_kernels::saxpy::IMAGE, offload_kernels::saxpy::SAXPY);
    run(
        &queue,
        other_crate,
        Launch::linear(1, 1),
        (2.0, &x, &mut y, 1),
    );
    assert_eq!(queue.download(&y).unwrap(), [3.0]);
}

#[test]
fn blocks_work_in_three_dimensions() {
    let (queue, n) = (queue(), 5 * 3 * 2);
    let mut out = queue.upload(&[0; 30]).unwrap();
    let launch = Launch::groups([2, 1, 1], [5, 3, 2]).shared_bytes(4 * 30);
    run(
        &queue,
        (language::IMAGE, language::BLOCKS),
        launch,
        (&mut out,),
    );
    let expected: Vec<_> = (0..n).map(|i| 3 * i + (n - 1) * n + 5).collect();
    assert_eq!(queue.download(&out).unwrap(), expected);
}

fn assert_atomics<T>(name: KernelName<(InOut<T>, InOut<[T; 10]>)>, is_integer: bool)
where
    T: Pod + From<u16> + PartialEq + Debug + std::ops::Add<Output = T>,
{
    let queue = queue();
    let initial = [0, 100, 0, 0, 0, 255, 0, 0, 100, 0].map(T::from);
    let mut cells = queue.upload(&initial).unwrap();
    let mut group_cells = queue.upload(&[initial; 30]).unwrap();
    let launch = Launch::groups([30], [10]);
    run(
        &queue,
        (language::IMAGE, name),
        launch,
        (&mut cells, &mut group_cells),
    );

    let check = |cells: &[T], items: u16| {
        let fold = |start, f: fn(u16, u16) -> u16| (1..=items).fold(start, f);
        let sum = fold(0, |a, b| a + b);
        assert_eq!(cells[..3], [sum, 1, items].map(T::from));
        assert_eq!(
            cells[3] + cells[4],
            T::from(sum),
            "an exchange lost a value"
        );
        if is_integer {
            let bits = [64, fold(0, |a, b| a | b), fold(0, |a, b| a ^ b), 0, 1];
            assert_eq!(cells[5..], bits.map(T::from));
        }
    };
    check(&queue.download(&cells).unwrap(), 300);
    queue
        .download(&group_cells)
        .unwrap()
        .iter()
        .for_each(|cells| check(cells, 10));
}

#[test]
fn every_atomic_works_on_every_type() {
    assert_atomics(language::ATOMICS_I32, true);
    assert_atomics(language::ATOMICS_U32, true);
    assert_atomics(language::ATOMICS_I64, true);
    assert_atomics(language::ATOMICS_U64, true);
    assert_atomics(language::ATOMICS_F32, false);
    assert_atomics(language::ATOMICS_F64, false);
}

#[test]
fn math_functions_agree_with_rust() {
    let (x, y) = (0.75_f64, 2.5_f64);
    #[rustfmt::skip]
    let expected = [
        x.sin(), x.cos(), x.tan(), x.asin(), x.acos(), x.atan(), x.sinh(), x.cosh(), x.tanh(),
        x.asinh(), y.acosh(), x.atanh(), x.exp(), x.exp2(), x.exp_m1(), x.ln(), x.log2(), x.log10(),
        x.ln_1p(), x.cbrt(), x.atan2(y), x.powf(y), x.hypot(y), y % x, x.sqrt(), x, 2.0, 3.0, -2.0,
        3.0, 2.0, x, -x, x * y + y, y, 1.0, 3.0,
    ];
    let (queue, one) = (queue(), Launch::linear(1, 1));
    let (mut floats, mut doubles) = (
        queue.upload(&[0.0; 37]).unwrap(),
        queue.upload(&[0.0; 37]).unwrap(),
    );
    run(
        &queue,
        (language::IMAGE, language::FUNCTIONS_F32),
        one,
        (x as f32, y as f32, &mut floats),
    );
    run(
        &queue,
        (language::IMAGE, language::FUNCTIONS_F64),
        one,
        (x, y, &mut doubles),
    );
    let (floats, doubles) = (
        queue.download(&floats).unwrap(),
        queue.download(&doubles).unwrap(),
    );
    for (i, expected) in expected.into_iter().enumerate() {
        assert!(
            (f64::from(floats[i]) - expected).abs() < 1e-6,
            "{i}: {}",
            floats[i]
        );
        assert!((doubles[i] - expected).abs() < 1e-14, "{i}: {}", doubles[i]);
    }
}
