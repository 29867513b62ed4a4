//! What functions and kernels are handed: flat pointers, stacks and preloaded arguments.

use crate::rig::Arg::{Number, Words};
use crate::rig::{Arg, GPUS, Module};

const SOURCE: &str = "
SHARED int tile[128];
static __attribute__((noinline)) void add(int *target, int value) { *target += value; }
static __attribute__((noinline)) void pass_barrier(void) { BARRIER; }

/* The lanes of one instruction reach all three kinds of memory. */
KERNEL flat(GLOBAL int *out) {
  int own = 1000;
  tile[ITEM] = 2000;
  int *targets[3] = {&own, (int *)&tile[ITEM], (int *)&out[ITEM]};
  add(targets[ITEM % 3], ITEM * (ITEM % 3 + 1));
  pass_barrier();
  out[ITEM] += own + tile[ITEM ^ 64] - 3000;
}

KERNEL grow(int count, GLOBAL int *out) {
  volatile int *values = __builtin_alloca(4 * count);
  for (int i = 0; i < count; i++) values[i] = i * ITEM;
  int sum = 0;
  for (int i = 0; i < count; i++) add(&sum, values[i]);
  out[ITEM] = sum;
}

/* It has more live values than registers. */
KERNEL spill(const GLOBAL int *in, GLOBAL int *out) {
  int values[300], sum = 0;
  _Pragma(\"unroll\") for (int i = 0; i < 300; i++) values[i] = ((volatile GLOBAL int *)in)[ITEM + i];
  BARRIER;
  _Pragma(\"unroll\") for (int i = 300; i--;) sum = sum * 3 ^ values[i];
  out[ITEM] = sum;
}";

#[test]
#[ignore = "needs clang 22, lld and llvm-objdump"]
fn pointers_stacks_and_spills_work() {
    let preload = "-mllvm=-amdgpu-kernarg-preload-count=4";
    let zeros = Words(&[0; 128]);
    let each_item = |value: &dyn Fn(u32) -> u32| Ok(Vec::from_iter((0..128).map(value)));
    for (gpu, flag) in [(GPUS[0], "-O2"), (GPUS[1], "-O2"), (GPUS[1], preload)] {
        let module = Module::compile(gpu, SOURCE, &[flag]);
        let run = |name, args: &[Arg]| module.job(name, 1, 128).run(args);

        let added = |item: u32, kind| u32::from(item % 3 == kind) * item * (kind + 1);
        let flat = |item| added(item, 0) + added(item ^ 64, 1) + added(item, 2);
        assert_eq!(run("flat", &[zeros]), each_item(&flat));
        assert_eq!(
            run("grow", &[Number(100), zeros]),
            each_item(&|item| 4950 * item)
        );

        let input = Vec::from_iter(0..428);
        let spill = |item| (item..item + 300).rfold(0_u32, |sum, it| sum.wrapping_mul(3) ^ it);
        assert_eq!(run("spill", &[Words(&input), zeros]), each_item(&spill));
    }
}
