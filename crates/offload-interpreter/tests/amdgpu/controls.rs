//! The committed kernels give the right answers, and no longer once their code is wrong.

use object::{Object, ObjectSection};
use offload_image::amdgpu;
use offload_interpreter::{Fault, FaultKind};
use offload_kernels::{conformance, matmul, saxpy};

use crate::rig::Arg::{Number, Words};
use crate::rig::{GPUS, Module};

const S_BARRIER: u32 = 0xBF8A_0000;
const S_NOP: u32 = 0xBF80_0000;

pub fn text(code: &mut [u8]) -> &mut [u8] {
    let file = object::File::parse(&*code).unwrap();
    let (start, len) = file.section_by_name(".text").unwrap().file_range().unwrap();
    &mut code[start as usize..][..len as usize]
}

/// Loads the code for `gpu`, with each of its words passed through `change`.
fn patched(bundle: &[u8], gpu: &str, mut change: impl FnMut(u32) -> u32) -> Module {
    let mut code = amdgpu::select(bundle, &[gpu]).unwrap().bytes.into_owned();
    for word in text(&mut code).as_chunks_mut().0 {
        *word = change(u32::from_le_bytes(*word)).to_le_bytes();
    }
    Module::load(gpu, &code)
}

fn floats(len: usize, value: impl Fn(usize) -> usize) -> Vec<u32> {
    (0..len).map(|at| (value(at) as f32).to_bits()).collect()
}

/// Whether the square of a 32 by 32 matrix is right.
fn squares(module: &Module, sanitize: bool) -> Result<bool, Fault> {
    let element = |at: usize| at * 7 % 11;
    let product = |at: usize| {
        (0..32)
            .map(|i| element(at / 32 * 32 + i) * element(i * 32 + at % 32))
            .sum()
    };
    let mut job = module.job("matmul", 0, 0);
    (job.grid.groups, job.grid.group_size) = ([2, 2, 1], [16, 16, 1]);
    (job.hidden, job.checks.sanitize) = (job.grid, sanitize);
    let elements = floats(1024, element);
    let (input, size) = (Words(&elements), Number(32));
    Ok(job.run(&[input, input, input, size, size, size])? == floats(1024, product))
}

#[test]
#[ignore = "needs llvm-objdump"]
fn matmul_needs_each_of_its_barriers() {
    for gpu in GPUS {
        let mut barriers = 0;
        let intact = patched(matmul::IMAGE.gpu(), gpu, |word| {
            barriers += usize::from(word == S_BARRIER);
            word
        });
        assert_eq!((squares(&intact, true), barriers), (Ok(true), 2));

        for removed in 1..=barriers {
            let mut seen = 0;
            let module = patched(matmul::IMAGE.gpu(), gpu, |word| {
                seen += usize::from(word == S_BARRIER);
                if word == S_BARRIER && seen == removed {
                    S_NOP
                } else {
                    word
                }
            });
            let fault = squares(&module, true).unwrap_err();
            assert!(
                matches!(fault.kind, FaultKind::Race | FaultKind::UnsetShared),
                "{fault}"
            );
            assert_eq!(squares(&module, false), Ok(false));
        }
    }
}

#[test]
#[ignore = "needs llvm-objdump"]
fn a_swapped_operand_changes_the_result() {
    const V_SUB_U32: u32 = 53 << 25;
    const V_SUBREV_U32: u32 = 54 << 25;
    let swap = |word: u32| match word & 0xFE00_0000 {
        V_SUB_U32 => word ^ V_SUB_U32 ^ V_SUBREV_U32,
        _ => word,
    };
    for gpu in GPUS {
        let run = |module: Module| module.job("carry", 1, 3).run(&[Words(&[1, 10, 100])]);
        let expected = Ok(vec![9, 90, -99_i32 as u32]);
        assert_eq!(run(Module::load(gpu, conformance::IMAGE.gpu())), expected);
        assert_ne!(run(patched(conformance::IMAGE.gpu(), gpu, swap)), expected);
    }
}

#[test]
#[ignore = "needs llvm-objdump"]
fn a_wrong_hidden_argument_changes_the_result() {
    let (x, y) = (floats(8, |at| at), floats(8, |_| 1));
    let args = [
        Number(2_f32.to_bits().into()),
        Words(&x),
        Words(&y),
        Number(8),
    ];
    for gpu in GPUS {
        let mut job = Module::load(gpu, saxpy::IMAGE.gpu()).job("saxpy", 2, 4);
        assert_eq!(job.run(&args).unwrap(), floats(8, |at| 2 * at + 1));
        job.hidden.group_size[0] = 5;
        let skipping_one = floats(8, |at| if at == 4 { 1 } else { 2 * at + 1 });
        assert_eq!(job.run(&args).unwrap(), skipping_one);
    }
}
