//! C expressions of every type, against what the host computes for them.

use std::fs::{self, File};
use std::process::Command;
use std::sync::LazyLock;

use crate::rig::{Arg, Module, clang};

const SOURCE: &str = include_str!("expressions.c");
const TRIPLES: usize = 512;

/// Extremes of each type, with their neighbours, among random bits.
static OPERANDS: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut random = fastrand::Rng::with_seed(12);
    let mut operand = || {
        let (bits, exponent_bits) = [(8, 4), (16, 5), (32, 8), (64, 11)][random.usize(..4)];
        let mut element = || {
            let top = match random.u8(..4) {
                0 => random.u64(..),
                1 => (random.u64(..2) << 63)
                    .wrapping_add_signed(random.i64(-1..2) << (63 - exponent_bits)),
                _ => (random.u64(..2) << 63 | 1 << 62)
                    .wrapping_add_signed(random.i64(-9..9) << (63 - exponent_bits)),
            };
            let fraction = match random.u8(..3) {
                0 => 0,
                _ => random.u64(..) >> (1 + exponent_bits),
            };
            ((top ^ fraction) >> (64 - bits))
                .wrapping_add_signed(random.i64(-1..2) * random.i64(0..2))
        };
        let elements = (0..64).step_by(bits);
        elements.fold(0, |all, shift| all ^ element() << shift)
    };
    (0..3 * TRIPLES)
        .flat_map(|_| u64::to_le_bytes(operand()))
        .collect()
});

/// Each expression's text and values.
static ON_THE_HOST: LazyLock<Vec<(String, Vec<u64>)>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    clang(folder.path(), SOURCE, &["-w", "-O0", "-fwrapv", "-lm"]);
    let operands = folder.path().join("operands");
    fs::write(&operands, &*OPERANDS).unwrap();
    let mut program = Command::new(folder.path().join("output"));
    let output = program
        .stdin(File::open(operands).unwrap())
        .output()
        .unwrap();
    assert!(output.status.success());
    let parse = |line: &str| {
        let (text, values) = line.split_once('\t').unwrap();
        let values = values
            .split_whitespace()
            .map(|it| u64::from_str_radix(it, 16).unwrap());
        (text.to_owned(), values.collect())
    };
    String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .map(parse)
        .collect()
});

fn assert_agrees(gpu: &str, optimisation: &str) {
    // Without this, LLVM 22 loses the masks in `(a & 0xFFFFFF) * (u64)(b & 0xFFFFFF) + c`.
    let no_mul24 = "-mllvm=-amdgpu-codegenprepare-mul24=false";
    let module = Module::compile(gpu, SOURCE, &["-w", "-fwrapv", no_mul24, optimisation]);
    let mut failures = Vec::new();
    assert!(ON_THE_HOST.len() > 250);
    for (index, (text, expected)) in ON_THE_HOST.iter().enumerate() {
        for (unit, items) in [("vector", 64), ("scalar", 1)] {
            let job = module.job(&format!("{unit}{index}"), TRIPLES as u32 / items, items);
            let words = match job.run(&[Arg::Bytes(&OPERANDS), Arg::Words(&[0; 2 * TRIPLES])]) {
                Ok(words) => words,
                Err(fault) => {
                    failures.push(format!("{text}: {fault}"));
                    continue;
                }
            };
            let found = |at: usize| u64::from(words[2 * at + 1]) << 32 | u64::from(words[2 * at]);
            if let Some(at) = (0..TRIPLES).find(|&at| found(at) != expected[at]) {
                let operands = OPERANDS[24 * at..][..24].as_chunks().0.iter();
                let operands = Vec::from_iter(operands.map(|&it| u64::from_le_bytes(it)));
                let (found, expected) = (found(at), expected[at]);
                failures.push(format!(
                    "{unit}{index}, {text}: {operands:x?} gives {found:x}, not {expected:x}"
                ));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
#[ignore = "needs clang 22, lld and llvm-objdump"]
fn gfx90a_agrees() {
    assert_agrees("gfx90a", "-O2");
}

#[test]
#[ignore = "needs clang 22, lld and llvm-objdump"]
fn gfx942_agrees() {
    assert_agrees("gfx942", "-O2");
}

/// Such code keeps its variables in private memory, and spills registers.
#[test]
#[ignore = "needs clang 22, lld and llvm-objdump"]
fn unoptimised_code_agrees() {
    assert_agrees("gfx90a", "-O0");
    assert_agrees("gfx942", "-O0");
}

/// Quotients near the ends of the range take each path through `v_div_scale`.
#[test]
#[ignore = "needs clang 22, lld and llvm-objdump"]
fn division_is_correctly_rounded_for_all_exponents() {
    let source = "
        #define DIVIDE(T) KERNEL T##s(const GLOBAL T *in, GLOBAL T *out) { \
          uint32_t i = GROUP * 256 + ITEM; out[i] = in[2 * i] / in[2 * i + 1]; }
        DIVIDE(float) DIVIDE(double)";
    let module = Module::compile("gfx942", source, &[]);
    let mut random = fastrand::Rng::with_seed(12);
    macro_rules! check {
        ($kernel:literal, $float:ty, $bits:ident, $exponents:expr) => {{
            const FRACTION: u32 = <$float>::MANTISSA_DIGITS - 1;
            let mut number = |exponent: $bits| {
                let fraction =
                    random.$bits(..1 << FRACTION) >> random.u32(..FRACTION) * random.u32(..2);
                <$float>::from_bits(
                    exponent << FRACTION | fraction | random.$bits(..2) << ($bits::BITS - 1),
                )
            };
            let pairs = $exponents.flat_map(|a| $exponents.map(move |b| [a, b]));
            let pairs = Vec::from_iter(pairs.map(|pair| pair.map(&mut number)));
            let input = Vec::from_iter(pairs.iter().flatten().flat_map(|it| it.to_le_bytes()));
            let job = module.job($kernel, pairs.len() as u32 / 256, 256);
            let words = job.run(&[Arg::Bytes(&input), Arg::Bytes(&input)]).unwrap();
            let bytes = Vec::from_iter(words.iter().flat_map(|it| it.to_le_bytes()));
            for ([a, b], &found) in pairs.iter().zip(bytes.as_chunks().0) {
                let (found, expected) = (<$float>::from_le_bytes(found), a / b);
                let agrees =
                    found.to_bits() == expected.to_bits() || found.is_nan() && expected.is_nan();
                assert!(agrees, "{a:e} / {b:e} gives {found:e}, not {expected:e}");
            }
        }};
    }
    for _ in 0..4 {
        check!("floats", f32, u32, (0..256));
    }
    check!(
        "doubles",
        f64,
        u64,
        (0..128)
            .chain(960..1088)
            .chain(1920..2048)
            .chain((128..1920).step_by(14))
    );
}
