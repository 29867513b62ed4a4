//! Kernels that go wrong end in a report, and never in a panic or a hang.

use std::sync::Arc;

use offload_image::amdgpu;
use offload_interpreter::FaultKind::{Hang, IllegalAddress, Trap, Unsupported};
use offload_interpreter::amdgpu::{CodeObject, Dispatch, Kernel};
use offload_interpreter::{Checks, Grid, Launch, Region};
use offload_kernels::conformance;

use crate::rig::Arg::{Number, Words};
use crate::rig::{BASE, GPUS, Module};

const SOURCE: &str = r#"
KERNEL wild(GLOBAL int *out) { out[ITEM] = 1; }
KERNEL trap(GLOBAL int *out) { if (ITEM == 70) __builtin_trap(); out[ITEM] = 1; }
KERNEL spin(volatile GLOBAL int *flag) { while (!*flag) {} }
KERNEL call(void (*function)(void)) { function(); }
static __attribute__((noinline)) int descend(volatile int *above, int depth) {
  volatile int own = *above + 1;
  return depth ? descend(&own, depth - 1) + own : 0;
}
KERNEL recurse(int depth, GLOBAL int *out) { out[0] = descend(&(int){0}, depth); }
KERNEL unknown(int is_reached) { if (is_reached) __asm__ volatile("s_sethalt 1"); }
"#;

#[test]
#[ignore = "needs clang 22, lld and llvm-objdump"]
fn each_way_to_fail_has_its_report() {
    let zeros = Words(&[0; 128]);
    for gpu in GPUS {
        let module = Module::compile(gpu, SOURCE, &[]);
        let job = |name| module.job(name, 1, 128);
        job("wild").assert_fails(&[Number(0)], IllegalAddress, &["(`global_store_dword v0"]);
        job("trap").assert_fails(&[zeros], Trap, &["item (70, 0, 0)"]);
        job("call").assert_fails(&[Number(BASE + 2)], IllegalAddress, &["jumps"]);

        let mut spin = job("spin");
        spin.checks.watchdog = 100_000;
        spin.assert_fails(&[zeros], Hang, &["100000 instructions"]);

        let recurse = module.job("recurse", 1, 1);
        assert_eq!(recurse.run(&[Number(10), zeros]).unwrap()[0], 55);
        recurse.assert_fails(&[Number(10_000), zeros], Trap, &["stack"]);

        job("unknown").run(&[Number(0)]).unwrap();
        job("unknown").assert_fails(&[Number(1)], Unsupported, &["executes `s_sethalt 1`"]);
    }
}

/// Each word of the code is changed with some chance, and every kernel runs on junk.
#[test]
#[ignore = "needs llvm-objdump"]
fn damaged_code_ends_in_a_report() {
    let mut random = fastrand::Rng::with_seed(12);
    let (mut finished, mut failed) = (0, 0);
    for round in 0..20 {
        let selected = amdgpu::select(conformance::IMAGE.gpu(), &[GPUS[round % 2]]).unwrap();
        let mut bytes = selected.bytes.into_owned();
        for word in crate::controls::text(&mut bytes).chunks_mut(4) {
            if random.u8(..12) == 0 {
                word[random.usize(..4)] ^= 1 << random.u8(..8);
            }
        }
        let code = Arc::new(CodeObject::load(bytes.into(), BASE).unwrap());
        for info in &selected.kernels {
            let Ok(kernel) = Kernel::new(&code, &info.symbol) else {
                continue;
            };
            let dispatch = Dispatch {
                group_segment_size: 1024,
                private_segment_size: 64,
                ..Dispatch::default()
            };
            let launch = Launch {
                kernel: &info.name,
                grid: Grid {
                    groups: [2, 1, 1],
                    group_size: [100, 1, 1],
                    shared_bytes: 0,
                },
                buffers: vec![Region::new(
                    "memory",
                    0,
                    &[0x40, 0, 0, 0, 0, 0, 0, 0].repeat(1024),
                )],
                address_space: &mut Vec::new(),
                checks: Checks {
                    sanitize: round % 4 < 2,
                    watchdog: 200_000,
                },
            };
            match kernel.run(&dispatch, launch) {
                Ok(()) => finished += 1,
                Err(_) => failed += 1,
            }
        }
    }
    assert!(finished > 20 && failed > 20, "{finished} and {failed}");
}
