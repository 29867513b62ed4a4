//! What the GPU code must not hold, which no simulator would notice.

#[allow(dead_code, reason = "other tests use the rest")]
mod scratch;

use std::collections::BTreeSet;
use std::process::Command;

use scratch::Scratch;

/// Over PCIe there is only a sum of integers, an exchange and a compare-and-swap. Before gfx942 and
/// gfx1200, any other instruction can be lost on fine-grained memory.
#[test]
#[ignore = "needs clang 22, lld, libclc and llvm-objdump"]
fn amds_atomics_work_on_fine_grained_memory() {
    let scratch = Scratch::new(
        "#define NUMBER(p) ATOMIC_ADD(p, *v); ATOMIC_MIN(p + 1, *v); ATOMIC_MAX(p + 2, *v); \\
                           ATOMIC_EXCHANGE(p + 3, *v); GROUP_ATOMIC_ADD(p + 4, *v);
         #define INTEGER(p) NUMBER(p) ATOMIC_AND(p + 5, *v); ATOMIC_OR(p + 6, *v); \\
                            ATOMIC_XOR(p + 7, *v); GROUP_ATOMIC_OR(p + 8, *v);
         KERNEL(k, const int *in, float *f, double *d, int32_t *i, uint64_t *u) {
           EACH_ITEM (item) { const int *v = in + item.x; NUMBER(f) NUMBER(d) INTEGER(i) INTEGER(u) }
         }",
    );
    let build = scratch.build().amd_gpus(["gfx90a", "gfx1030", "gfx1100"]);
    for (gpu, code_object) in build.gpu_images().unwrap().amd {
        let path = scratch.write("code object", code_object);
        let listing = Command::new("llvm-objdump-22").arg("-d").arg(path).output();
        let listing = String::from_utf8(listing.unwrap().stdout).unwrap();
        let words = listing.split_whitespace();
        let mut operations = BTreeSet::new();
        for (_, name) in words.filter_map(|word| word.split_once("_atomic_")) {
            let sizes = ["_x2", "_b32", "_b64", "_u32", "_u64"];
            operations.insert(
                sizes
                    .iter()
                    .find_map(|size| name.strip_suffix(size))
                    .unwrap_or(name),
            );
        }
        assert_eq!(operations, ["add", "cmpswap", "swap"].into(), "{gpu}");
    }
}

#[test]
#[ignore = "needs clang 22 and libclc"]
fn a_128_bit_division_is_refused_with_what_to_write() {
    let scratch = Scratch::new(
        "KERNEL(k, uint64_t *p) { ONE_ITEM { *p = (unsigned __int128)p[1] * p[2] % p[3]; } }",
    );
    let error = scratch.build().amd_gpus([""; 0]).gpu_images().unwrap_err();
    assert!(error.to_string().contains("use two `uint64_t`"), "{error}");
}

#[test]
#[ignore = "needs clang 22, lld and libclc"]
fn a_tile_of_sums_stays_in_registers() {
    let scratch = Scratch::new(
        "#define TILE for (int i = 0; i < 8; i++) for (int j = 0; j < 8; j++)
         KERNEL(k, const float *a, const float *b, float *c, uint32_t n) {
           SHARED(float, a_tile[128][16]); SHARED(float, b_tile[16][128]); PER_ITEM(float, sums[8][8]);
           EACH_ITEM_NO_BARRIER (t) { TILE OWN(sums[i][j]) = 0; }
           for (uint32_t start = 0; start < n; start += 16) {
             EACH_ITEM (t) for (int i = 0; i < 8; i++) {
               a_tile[t.y * 8 + i][t.x] = a[(t.y * 8 + i) * n + start + t.x];
               b_tile[t.y][t.x * 8 + i] = b[(start + t.y) * n + t.x * 8 + i];
             }
             EACH_ITEM (t) for (int k = 0; k < 16; k++)
               TILE OWN(sums[i][j]) += a_tile[t.y * 8 + i][k] * b_tile[k][t.x * 8 + j];
           }
           EACH_ITEM (t) TILE c[(t.y * 8 + i) * n + t.x * 8 + j] = OWN(sums[i][j]);
         }",
    );
    let images = scratch
        .build()
        .amd_gpus(["gfx942", "gfx1100"])
        .gpu_images()
        .unwrap();
    assert!(!String::from_utf8(images.ptx).unwrap().contains(".local"));
    for (gpu, bytes) in images.amd {
        let code = offload_image::amdgpu::select(&bytes, &[&gpu]).unwrap();
        assert_eq!(code.kernels[0].private_segment_size, 0, "{gpu}");
    }
}

#[test]
#[ignore = "needs clang 22 and libclc"]
fn nvidia_gets_wide_read_only_loads_and_its_own_math() {
    let scratch = Scratch::new(
        "typedef struct { _Alignas(16) float parts[4]; } quad;
         KERNEL(k, const quad *from, quad *to, float *f, double *d) {
           EACH_ITEM (item) {
             to[item.x] = from[item.x];
             f[item.x] = tanhf(f[item.x]);
             d[item.x] = exp(d[item.x]);
           }
         }",
    );
    let ptx = scratch.build().amd_gpus([""; 0]).gpu_images().unwrap().ptx;
    let ptx = String::from_utf8(ptx).unwrap();
    for instruction in ["ld.global.nc.v", "st.global.v", "ex2.approx", "rcp.approx"] {
        assert_eq!(ptx.matches(instruction).count(), 1, "{instruction}: {ptx}");
    }
    assert!(!ptx.contains(".const"), "{ptx}");
}
