//! Bugs that must be reported, and correct code that looks like them and must not be.

use offload_interpreter::FaultKind::{
    DivergentBarrier, Misaligned, OutOfBounds, Race, ReadOnly, UnsetShared,
};

use crate::rig::Arg::{Bytes, Number, Words};
use crate::rig::{GPUS, Module};

const WRONG: &str = "SHARED int tile[256], total;
KERNEL overrun(const GLOBAL int *in, GLOBAL int *out) { out[ITEM] = in[ITEM + 1]; }
KERNEL neighbour(GLOBAL int *out) { tile[ITEM] = ITEM; out[ITEM] = tile[(ITEM + 64) % 256]; }
KERNEL reuse(GLOBAL int *out) {
  tile[ITEM] = ITEM; BARRIER;
  int other = tile[255 - ITEM];
  tile[ITEM] = other; BARRIER;
  out[ITEM] = tile[ITEM / 2];
}
KERNEL reset(GLOBAL int *out) {
  if (ITEM == 255) total = 1;
  BARRIER;
  out[GROUP * 256 + ITEM] = total;
  if (ITEM == 0) total = 2;
  BARRIER;
}
KERNEL groups(GLOBAL int *out) { out[ITEM] += 1; }
KERNEL unset(GLOBAL int *out) {
  if (ITEM < 100) tile[ITEM] = ITEM;
  BARRIER;
  if (tile[ITEM] > 5) out[ITEM] = 1;
}
KERNEL unset_index(GLOBAL int *out) {
  if (ITEM < 100) tile[ITEM] = ITEM;
  BARRIER;
  out[tile[ITEM] & 1] = 0;
}
KERNEL divergent(GLOBAL int *out, int limit) { if (ITEM < limit) BARRIER; out[ITEM] = 1; }
KERNEL two_barriers(GLOBAL int *out) {
  if (ITEM < 64) { out[ITEM] = 1; BARRIER; out[ITEM] = 3; } else { BARRIER; out[ITEM + 1] = 2; }
}
KERNEL past_shared(GLOBAL int *out) { tile[ITEM + 1] = ITEM; BARRIER; out[ITEM] = tile[ITEM + 1]; }
KERNEL past_private(GLOBAL int *out, int at) { volatile int own[4]; own[at] = 1; out[0] = own[0]; }
KERNEL misaligned(GLOBAL char *out) { __atomic_fetch_add((GLOBAL int *)(out + ITEM), 1, 0); }
static const int constants[4] = {1, 2, 3, 4};
KERNEL constant(int at) { *(volatile int *)&constants[at] = 0; }
KERNEL merged(const GLOBAL int *restrict in, GLOBAL int *restrict out) {
  out[0] = in[0] + in[1] + in[2] + in[3];
}
";

#[test]
#[ignore = "needs clang 22, lld and llvm-objdump"]
fn bad_addresses_are_reported_with_their_lines() {
    let zeros = Words(&[0; 256]);
    for gpu in GPUS {
        let module = Module::compile(gpu, WRONG, &["-gline-tables-only"]);
        let place = "`overrun`: out of bounds: item (255, 0, 0) of group (0, 0, 0), at ";
        let cause = "kernel.c:2, reads 4 bytes at offset 1024 of argument 0, which has 1024 bytes";
        (module.job("overrun", 1, 256)).assert_fails(&[zeros, zeros], OutOfBounds, &[place, cause]);
        let one_short = [Bytes(&[0; 7]), zeros];
        (module.job("overrun", 1, 1)).assert_fails(&one_short, OutOfBounds, &["has 7 bytes"]);
        let three = [Words(&[0; 3]), zeros];
        (module.job("merged", 1, 1)).assert_fails(&three, OutOfBounds, &["offset 12"]);

        let cause = ["kernel.c:32", "offset 1024 of shared memory"];
        (module.job("past_shared", 1, 256)).assert_fails(&[zeros], OutOfBounds, &cause);
        let args = [zeros, Number(100)];
        (module.job("past_private", 1, 1)).assert_fails(&args, OutOfBounds, &["private memory"]);
        (module.job("misaligned", 1, 2)).assert_fails(&[zeros], Misaligned, &["item (1, 0, 0)"]);
        (module.job("constant", 1, 1)).assert_fails(&[Number(1)], ReadOnly, &["`constants`"]);
    }
}

#[test]
#[ignore = "needs clang 22, lld and llvm-objdump"]
fn races_and_unset_shared_memory_are_reported() {
    let args = [Words(&[0; 512])];
    for gpu in GPUS {
        let module = Module::compile(gpu, WRONG, &["-gline-tables-only"]);
        (module.job("neighbour", 1, 256)).assert_fails(&args, UnsetShared, &["kernel.c:3,"]);
        (module.job("reuse", 1, 256)).assert_fails(&args, Race, &["kernel.c:6", "kernel.c:7"]);
        (module.job("reset", 2, 256)).assert_fails(&args, Race, &["kernel.c:13", "kernel.c:14"]);
        let both = ["group (0, 0, 0)", "group (1, 0, 0)", "argument 0"];
        module.job("groups", 2, 64).assert_fails(&args, Race, &both);
        for kernel in ["unset", "unset_index"] {
            let parts = ["item (100, 0, 0)", "offset 400 of shared memory"];
            (module.job(kernel, 1, 128)).assert_fails(&args, UnsetShared, &parts);
        }

        let mut unchecked = module.job("groups", 2, 64);
        unchecked.checks.sanitize = false;
        assert_eq!(unchecked.run(&args).unwrap()[..64], [2; 64]);
    }
}

#[test]
#[ignore = "needs clang 22, lld and llvm-objdump"]
fn divergent_barriers_are_reported() {
    let zeros = Words(&[0; 256]);
    for gpu in GPUS {
        let module = Module::compile(gpu, WRONG, &[]);
        let job = module.job("divergent", 1, 100);
        job.assert_fails(&[zeros, Number(64)], DivergentBarrier, &["item (64, 0, 0)"]);
        job.assert_fails(&[zeros, Number(99)], DivergentBarrier, &["item (99, 0, 0)"]);
        for limit in [0, 100] {
            assert_eq!(job.run(&[zeros, Number(limit)]).unwrap()[..100], [1; 100]);
        }
        let job = module.job("two_barriers", 1, 128);
        job.assert_fails(&[zeros], DivergentBarrier, &["`s_barrier`", "another"]);
    }
}

const RIGHT: &str = "
SHARED int total, lock, tile[256];
#define ATOMIC(scope, operation, ...) __scoped_atomic_##operation(__VA_ARGS__, __MEMORY_SCOPE_##scope)
#define RELAXED(scope, ...) ATOMIC(scope, __VA_ARGS__, __ATOMIC_RELAXED)

/* Only item 0 reads `total` in the source, but all do in the machine code. */
KERNEL hoisted(GLOBAL int *out, int step) {
  for (int round = 0; round < 2; round++) {
    if (ITEM == 0) total = step;
    __asm__ volatile(\"\" ::: \"memory\");
    out[GROUP * 256 + ITEM] += (ITEM == 0 ? total * 3 : 1) + (ITEM == 0 && total > 4);
    __asm__ volatile(\"\" ::: \"memory\");
  }
}
KERNEL promoted(int count, GLOBAL int *out) {
  for (int i = 0; i < count; i++)
    if (ITEM == 0) { if (i == 0) total = 0; total += out[i] + i; }
  BARRIER;
  out[ITEM] = total;
}

/* The compiler starts each of these sums with a plain load, or makes the update one. */
KERNEL retried(GLOBAL float *out) {
  if (ITEM == 0) total = 0;
  BARRIER;
  RELAXED(DEVICE, fetch_add, out, 1.0f);
  RELAXED(WRKGRP, fetch_add, &total, 1);
  out[1 + GROUP * 256 + ITEM] = RELAXED(WRKGRP, fetch_or, &total, 0) > 0;
}

KERNEL flag(GLOBAL int *out) {
  if (!RELAXED(DEVICE, load_n, out + ITEM % 2)) out[2 + GROUP * 256 + ITEM] = 0;
  RELAXED(DEVICE, store_n, out + ITEM % 2, 1);
}

/* The first wave to run has to wait for the last. */
KERNEL handed_over(GLOBAL int *out) {
  if (ITEM == 0) lock = 0;
  BARRIER;
  if (ITEM % 64 == 0) {
    while (ATOMIC(WRKGRP, fetch_add, &lock, out[1], __ATOMIC_ACQUIRE) != ITEM / 64) {}
    out[0] = out[0] * 10 + ITEM / 64 + 1;
    ATOMIC(WRKGRP, fetch_add, &lock, 1, __ATOMIC_RELEASE);
  }
}

/* Two bytes are loaded as a word, and three words as four. */
typedef int int3 __attribute__((ext_vector_type(3)));
KERNEL widened(const __attribute__((address_space(4))) char *bytes,
               const __attribute__((address_space(4))) int3 *three, GLOBAL int *out) {
  const int3 words = *three;
  out[0] = *(const __attribute__((address_space(4), aligned(4))) short *)bytes + words.x + words.y + words.z;
}
";

/// Groups run from last to first, and each publishes a value for the next.
const PUBLISHED: &str = "
KERNEL published(GLOBAL int *out) {
  GLOBAL int *own = out + 2 * GROUP;
  while (!__scoped_atomic_load_n(own + 2, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE)) {}
  own[1] = own[3] + 1;
  __scoped_atomic_store_n(own, 1, __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE);
}";

#[test]
#[ignore = "needs clang 22, lld and llvm-objdump"]
fn correct_code_is_not_reported() {
    let zeros = Words(&[0; 514]);
    for gpu in GPUS {
        let module = Module::compile(gpu, RIGHT, &["-w"]);
        let out = module
            .job("hoisted", 2, 256)
            .run(&[zeros, Number(5)])
            .unwrap();
        assert_eq!([out[0], out[1], out[255], out[256]], [32, 2, 2, 32]);
        let out = module.job("promoted", 1, 256).run(&[Number(5), zeros]);
        assert_eq!(out.unwrap()[..256], [10; 256]);
        let out = module.job("retried", 2, 256).run(&[zeros]).unwrap();
        assert_eq!([out[0], out[512]], [512_f32, 1.0].map(f32::to_bits));
        assert_eq!(
            module.job("flag", 2, 256).run(&[zeros]).unwrap()[..2],
            [1, 1]
        );
        assert_eq!(
            module.job("handed_over", 1, 256).run(&[zeros]).unwrap()[0],
            1234
        );
        let args = [Bytes(&[1, 1]), Words(&[10, 20, 30]), zeros];
        assert_eq!(module.job("widened", 1, 1).run(&args).unwrap()[0], 317);

        let job = Module::compile(gpu, PUBLISHED, &[]).job("published", 2, 1);
        let out = job.run(&[Words(&[0, 0, 0, 0, 1, 7])]).unwrap();
        assert_eq!(out, [1, 9, 1, 8, 1, 7]);
    }
}
