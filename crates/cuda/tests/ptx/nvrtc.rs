//! NVIDIA's compiler's PTX for `ordinary.cu`, against results that the host computes.

use cuda::nvrtc::Compiler;
use cuda::{In, InOut, Launch, Module};
use half::{bf16, f16};
use offload_sim::Builder;

use crate::device::Device;

const SOURCE: &str = include_str!("ordinary.cu");
const ITEMS: usize = 256;
/// Each is a GPU and an option. `-G` leaves calls, local variables and generic addresses in.
const BUILDS: [(&str, &str); 3] = [
    ("compute_75", "--generate-line-info"),
    ("compute_90", "--generate-line-info"),
    ("compute_80", "--device-debug"),
];

/// An item's result, from the input and the item's index.
type Reference = fn(&[u32], usize) -> u32;

const KERNELS: [(&str, Reference); 12] = [
    ("integers", |input, item| {
        let (a, b) = (input[item], input[item ^ 1] | 1);
        let (wide, bytes) = (u64::from(a) << 32 | u64::from(b), a.to_le_bytes());
        let pairs = [0, 1, 2, 3].map(|at| (bytes[at], b.to_le_bytes()[at]));
        sum([
            a / b,
            a % 7,
            (a as i32 / 13) as u32,
            a.count_ones() + a.leading_zeros() + (a.trailing_zeros() + 1) % 33,
            a.reverse_bits(),
            ((u64::from(a) * u64::from(b)) >> 32) as u32,
            a.rotate_left(b),
            a.swap_bytes(),
            (wide / (u64::from(b) + 2)) as u32,
            (u128::from(wide).pow(2) >> 71) as u32,
            (i32::from(a as i16) / i32::from(b as i8)) as u32,
            u32::from_le_bytes(pairs.map(|(a, b)| a.saturating_add(b))),
            3 + sum(pairs.map(|(a, b)| u32::from(a) * u32::from(b))),
        ])
    }),
    ("wide_integers", |input, item| {
        let x = u128::from(input[item]);
        let x = (x.pow(3) << 17).wrapping_sub(x * 12345);
        (x >> 70) as u32 ^ (x % 1_000_003) as u32
    }),
    ("block_sum", |input, item| {
        sum(input[item & !127..][..128]
            .iter()
            .map(|it| it.wrapping_add(it & 1)))
    }),
    ("warp_scan", |input, item| {
        let (warp, own) = (&input[item & !31..][..32], input[item]);
        let (lower, with_own) = (&warp[..item % 32], &warp[..=item % 32]);
        let scan = with_own.iter().map(|&it| u64::from(it)).sum::<u64>() >> 5;
        let alike = warp.iter().filter(|&it| it % 3 == own % 3).count();
        sum([
            scan as u32,
            sum(lower.iter().map(|it| it & 1)),
            alike as u32,
        ])
    }),
    ("bitonic_sort", |input, item| {
        *input[item & !127..][..128]
            .to_vec()
            .select_nth_unstable(item % 128)
            .1
    }),
    ("last_group_sums", |input, item| match item {
        0 => sum(input.iter().copied()),
        1 => *input.iter().max().unwrap(),
        2 => (sum(input.iter().map(|it| it % 8)) as f32).to_bits(),
        _ => 0,
    }),
    ("vectors", |input, item| match (item % 4, input[item ^ 3]) {
        (3, first) => first % 256 + (first >> 24),
        (_, other) => other,
    }),
    ("calls", |input, item| {
        let n = input[item] as usize % 8;
        let called = [0, 1, 1, 27, 3, 125, 8, 343][n];
        10 + n as u32 + [2, 3, 5, 7][n % 4] + called + u32::from(b"vd"[n % 2])
    }),
    ("local_array", |input, item| {
        let digits = format!("{:x}", input[item]);
        let wanted = char::from_digit(item as u32 % 16, 16).unwrap();
        let count = digits.trim_start_matches('0').matches(wanted).count() as u32;
        let cases = [
            (count + 100) * 3,
            count * 3,
            count ^ 0x55,
            count << 4,
            count,
            !count,
            count,
        ];
        cases[input[item] as usize % 7]
    }),
    ("halves", |input, item| {
        let x = (input[item] % 1000) as f32 * 0.125;
        // Both operations are exact in single precision.
        let half = f16::from_f32(f16::from_f32(x).to_f32() * f16::from_f32(0.3).to_f32() + 1.0);
        let brain = bf16::from_f32(x) * bf16::from_f32(0.3);
        u32::from(half.to_bits()) << 16 | u32::from(brain.to_bits())
    }),
    ("rounding", |input, item| {
        let n = input[item] >> 8 | 1;
        let inexact = [n % 3 != 0, 3 * n >= 1 << 24, n.isqrt().pow(2) != n, true];
        sum((0..4).map(|bit| u32::from(inexact[bit]) << bit))
    }),
    ("fast_math", |_, _| 3000),
];

const FUNCTIONS: [fn(f64) -> f64; 19] = [
    |x| (x * 1000.0).sin(),
    f64::cos,
    f64::tan,
    f64::atan,
    f64::exp,
    f64::exp2,
    f64::exp_m1,
    f64::tanh,
    f64::sinh,
    f64::cbrt,
    |x| x.abs().ln(),
    |x| x.abs().ln_1p(),
    |x| x.abs().sqrt(),
    |x| (x / 64.0).asin(),
    |x| x.abs().powf(x),
    |x| x.hypot(3.0),
    |x| x % 0.75,
    f64::round,
    f64::recip,
];

fn sum(values: impl IntoIterator<Item = u32>) -> u32 {
    values.into_iter().fold(0, u32::wrapping_add)
}

fn input() -> Vec<u32> {
    let random = (0..ITEMS as u32 - 3).map(|it| it.wrapping_mul(0x9E37_79B9).rotate_left(it) ^ 77);
    [0, u32::MAX, 49 << 8].into_iter().chain(random).collect()
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"))
}

fn compiler() -> Compiler {
    // SAFETY: this is NVIDIA's library.
    unsafe { Compiler::open(variable("REAL_LIBNVRTC")) }.unwrap()
}

fn compile(device: &Device, (gpu, option): (&str, &str)) -> Module {
    let program = compiler().program("ordinary.cu", SOURCE).option(option);
    let program = program.option("--device-int128");
    let program = program.option(format!("-I{}", variable("CUDA_INCLUDE")));
    device.load(program.compile(gpu).unwrap().ptx())
}

fn run(device: &Device, module: &Module, name: &str) -> cuda::Result<Vec<u32>> {
    let (kernel, stream) = (
        module.kernel::<(In<u32>, InOut<u32>)>(name)?,
        &device.stream,
    );
    let (input, mut output) = (stream.upload(&input())?, stream.upload(&[0; ITEMS])?);
    let launch = Launch::linear(ITEMS, 128).shared_bytes(512);
    // SAFETY: these kernels stay within the buffers.
    unsafe { stream.launch(&kernel, launch, (&input, &mut output)) }?;
    stream.download(&output)
}

#[test]
#[ignore = "needs NVIDIA's NVRTC"]
fn ordinary_kernels_give_the_hosts_results() {
    let (device, input) = (Device::chosen(), input());
    for build in BUILDS {
        let module = compile(&device, build);
        for (name, reference) in KERNELS {
            let expected = Vec::from_iter((0..ITEMS).map(|item| reference(&input, item)));
            assert_eq!(
                run(&device, &module, name).unwrap(),
                expected,
                "{name} {build:?}"
            );
        }
        check_math(&device, &module);
    }
}

/// CUDA's manual allows each of these functions an error of at most 4 units in the last place.
fn check_math(device: &Device, module: &Module) {
    let kernel = module.kernel::<(In<f32>, InOut<f32>, InOut<f64>)>("math");
    let values = Vec::from_iter((0..ITEMS).map(|it| (it as f32 - 127.5) * 0.1875));
    let (stream, len) = (&device.stream, ITEMS * FUNCTIONS.len());
    let input = stream.upload(&values).unwrap();
    let (mut singles, mut doubles) = (stream.alloc(len).unwrap(), stream.alloc(len).unwrap());
    let arguments = (&input, &mut singles, &mut doubles);
    // SAFETY: each item writes one result for each function.
    unsafe { stream.launch(&kernel.unwrap(), Launch::linear(ITEMS, 128), arguments) }.unwrap();
    let singles = stream.download(&singles).unwrap();
    for (at, double) in stream.download(&doubles).unwrap().into_iter().enumerate() {
        let (function, x) = (at % FUNCTIONS.len(), values[at / FUNCTIONS.len()]);
        let (single, exact) = (singles[at], FUNCTIONS[function](x.into()));
        let single_error = single.to_bits().abs_diff((exact as f32).to_bits());
        assert!(
            single_error <= 4 && double.to_bits().abs_diff(exact.to_bits()) <= 4,
            "function {function} of {x} is {exact}, not {single} and {double}"
        );
    }
}

#[test]
#[ignore = "needs NVIDIA's NVRTC"]
fn a_report_points_into_the_cuda_source() {
    for (name, code, cause) in [
        (
            "forgets_a_barrier",
            "tile[127 - threadIdx.x]",
            "unset shared memory",
        ),
        (
            "asserts",
            "assert(in",
            "the assertion `in[threadIdx.x] != in[99]`",
        ),
    ] {
        let device = Device::simulated(Builder::cuda());
        let _ = run(&device, &compile(&device, BUILDS[0]), name);
        let report = device.sim.unwrap().ledger().device_faults.concat();
        let line = SOURCE.lines().position(|it| it.contains(code)).unwrap() + 1;
        let place = format!("ordinary.cu:{line}");
        assert!(
            report.contains(cause) && report.contains(&place),
            "{report}"
        );
    }
}

#[test]
#[ignore = "needs NVIDIA's NVRTC"]
fn only_kernels_that_write_a_variable_keep_streams_apart() {
    const SOURCE: &str = r#"
        __device__ const double table[4] = {1, 2, 3, 4};
        static __device__ int calls;
        extern "C" __global__ void reads(double *x) {
            x[0] = sin(x[0]) + table[(int)x[1]] + calls;
            if (x[0] < 0) printf("%s %f\n", "negative", x[0]);
            assert(x[1] < 4);
        }
        extern "C" __global__ void writes(double *x) { x[0] = calls++; }"#;
    let device = Device::simulated(Builder::cuda());
    let program = compiler().program("tables.cu", SOURCE);
    let module = device.load(program.compile("compute_80").unwrap().ptx());
    let waits = |name| {
        let kernel = module.kernel::<(InOut<f64>,)>(name).unwrap();
        let streams = [(); 2].map(|()| device.context.queue().unwrap());
        let mut buffers = (streams.each_ref()).map(|stream| stream.alloc_zeroed(2).unwrap());
        let sim = device.sim.as_ref().unwrap();
        let before = sim.calls();
        for turn in (0..2).cycle().take(10) {
            let arguments = (&mut buffers[turn],);
            // SAFETY: both kernels stay within two elements.
            unsafe { streams[turn].launch(&kernel, Launch::linear(1, 1), arguments) }.unwrap();
        }
        sim.calls().since(&before).count("cuStreamWaitEvent")
    };
    assert_eq!([waits("reads"), waits("writes")], [0, 9]);
}
