//! The committed images, and controls that must fail.

use std::ops::RangeInclusive;

use offload_kernels::{conformance, globals, matmul, saxpy};

use crate::client::*;

const OP_CONTROL_BARRIER: u32 = 224;
/// From `OpUGreaterThan` to `OpSLessThanEqual`.
const INTEGER_COMPARISONS: RangeInclusive<u32> = 172..=179;

/// Passes each instruction to `edit`, with its opcode.
fn edited(spirv: &[u8], edit: impl Fn(u32, &mut Vec<u32>)) -> Vec<u8> {
    let words = Vec::from_iter(spirv.as_chunks().0.iter().copied().map(u32::from_le_bytes));
    let (mut output, mut rest) = (words[..5].to_vec(), &words[5..]);
    while let Some(&first) = rest.first() {
        let mut instruction = rest.split_off(..first as usize >> 16).unwrap().to_vec();
        edit(first & 0xffff, &mut instruction);
        output.extend(instruction);
    }
    assert_ne!(output, words);
    output.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn floats(ze: &Ze, values: impl IntoIterator<Item = f32>) -> Address {
    ze.host_memory(&Vec::from_iter(
        values.into_iter().flat_map(f32::to_ne_bytes),
    ))
}

fn run_saxpy(spirv: &[u8], x_is_y: bool) -> [f32; 4] {
    let ze = Ze::new();
    let (x, y) = (floats(&ze, [1., 2., 3., 4.]), floats(&ze, [10.; 4]));
    let kernel = ze.kernel(ze.module(spirv), "saxpy");
    ze.set(kernel, 0, 2_f32);
    ze.set(kernel, 1, if x_is_y { y } else { x });
    ze.set(kernel, 2, y);
    ze.set(kernel, 3, 2_u32);
    assert_eq!(ze.try_run(kernel, [1, 1]), SUCCESS);
    ze.assert_violations(&[]);
    read(y)
}

#[test]
#[ignore = "needs OFFLOAD_SIM_OPENCL: run `cargo xtask test-drivers ze`"]
fn saxpy_is_right_until_two_operands_are_swapped() {
    assert_eq!(run_saxpy(saxpy::SPIRV, false), [12., 14., 10., 10.]);
    assert_eq!(run_saxpy(saxpy::SPIRV, true), [30., 30., 10., 10.]);
    let swapped = edited(saxpy::SPIRV, |opcode, words| {
        if INTEGER_COMPARISONS.contains(&opcode) {
            words.swap(3, 4);
        }
    });
    assert_eq!(run_saxpy(&swapped, false), [10., 10., 10., 18.]);
}

#[test]
#[ignore = "needs OFFLOAD_SIM_OPENCL: run `cargo xtask test-drivers ze`"]
fn matmul_is_right_until_its_barriers_are_removed() {
    const N: usize = 32;
    let a = |index: usize| (index % 7) as f32;
    let b = |index: usize| (index % 11) as f32;
    let expected: [f32; N * N] =
        std::array::from_fn(|at| (0..N).map(|i| a(at / N * N + i) * b(i * N + at % N)).sum());
    let ze = Ze::new();
    let product = |spirv| -> [f32; N * N] {
        let kernel = ze.kernel(ze.module(spirv), "matmul");
        let c = floats(&ze, [0.; N * N]);
        ze.set(kernel, 0, floats(&ze, (0..N * N).map(a)));
        ze.set(kernel, 1, floats(&ze, (0..N * N).map(b)));
        ze.set(kernel, 2, c);
        (3..6).for_each(|index| ze.set(kernel, index, N as u32));
        ok!(ze, zeKernelSetGroupSize(kernel, 16, 16, 1));
        assert_eq!(ze.try_run(kernel, [2, 2]), SUCCESS);
        read(c)
    };
    let without_barriers = edited(matmul::SPIRV, |opcode, words| {
        if opcode == OP_CONTROL_BARRIER {
            words.clear();
        }
    });
    assert_eq!(product(matmul::SPIRV), expected);
    assert_ne!(product(&without_barriers), expected);
}

#[test]
#[ignore = "needs OFFLOAD_SIM_OPENCL: run `cargo xtask test-drivers ze`"]
fn a_local_argument_is_shared_by_the_group() {
    let ze = Ze::new();
    let reverse = ze.kernel(ze.module(conformance::SPIRV), "reverse");
    let values = ze.host_memory([1_u32, 2, 3].map(u32::to_ne_bytes).as_flattened());
    ze.set(reverse, 0, values);
    ze.set(reverse, 1, 3_u32);
    ze.set_local(reverse, 2, 12);
    assert_eq!(ze.try_run(reverse, [1, 1]), SUCCESS);
    assert_eq!(read::<[u32; 3]>(values), [3, 2, 1]);
}

#[test]
fn variables_start_with_the_images_values_before_anything_is_built() {
    let ze = Ze::new();
    let module = ze.module(globals::SPIRV);
    assert_eq!(ze.download::<u32>(ze.variable(module, "counter")), 7);
    let table = ze.variable(module, "table");
    assert_eq!(ze.download::<[u32; 4]>(table), [10, 20, 30, 40]);
}
