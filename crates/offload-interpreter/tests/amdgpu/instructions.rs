//! Instructions and modifiers that C seldom leads to, with results worked out from AMD's guides.

use crate::rig::{Arg, GPUS, Module};

/// What the result's registers hold before.
const OLD: u64 = 0xDDDD_DDDD_CCCC_CCCC;
const ONE: u64 = 0x3F80_0000;
const TWO: u64 = 0x4000_0000;
const SIGNALING_NAN: u64 = 0x7F80_0001;

/// Sets the low word of the result.
const fn word(value: u32) -> u64 {
    OLD & !0xFFFF_FFFF | value as u64
}

/// Runs each piece of assembly on one wave, and gives each lane's `v[8:9]`. Its operands are in
/// `v[2:3]`, `v[4:5]` and `v[6:7]`, and the lane is in `v10`. It may use `s[20:23]` and 64 bytes of
/// shared memory, and a buffer of 8 bytes whose address is in `s[24:25]`.
fn run(gpu: &str, cases: &[(&str, [u64; 3])]) -> Vec<Vec<u64>> {
    let kernel = |(index, (text, [a, b, c])): (usize, &(&str, [u64; 3]))| {
        let text = text.replace("; ", "\\n");
        format!(
            r#"KERNEL k{index}(GLOBAL uint64_t *cell, GLOBAL uint64_t *out) {{
                uint64_t result = {OLD}u;
                __asm__ volatile("{text}" : "+{{v[8:9]}}"(result)
                    : "{{v[2:3]}}"({a}ull), "{{v[4:5]}}"({b}ull), "{{v[6:7]}}"({c}ull),
                      "{{v10}}"(ITEM), "{{s[24:25]}}"(cell)
                    : "vcc", "scc", "s20", "s21", "s22", "s23", "v11", "a0", "a1", "memory");
                out[ITEM] = result;
            }}"#
        )
    };
    let source: String = cases.iter().enumerate().map(kernel).collect();
    let module = Module::compile(gpu, &source, &[]);
    let run = |index| {
        let mut job = module.job(&format!("k{index}"), 1, 64);
        job.grid.shared_bytes = 64;
        let words = job
            .run(&[Arg::Words(&[0; 2]), Arg::Words(&[0; 128])])
            .unwrap();
        let pairs = words.chunks(2);
        pairs
            .map(|it| u64::from(it[1]) << 32 | u64::from(it[0]))
            .collect()
    };
    (0..cases.len()).map(run).collect()
}

/// Checks the first lane's result.
#[track_caller]
fn check(gpus: &[&str], cases: &[(&str, [u64; 3], u64)]) {
    let inputs = Vec::from_iter(cases.iter().map(|&(text, operands, _)| (text, operands)));
    for gpu in gpus {
        let wrong = cases
            .iter()
            .zip(run(gpu, &inputs))
            .filter(|(case, found)| case.2 != found[0]);
        let describe = |((text, operands, expected), found): (&(_, _, _), Vec<u64>)| {
            format!(
                "`{text}` on {operands:x?} gives {:x}, not {expected:x}\n",
                found[0]
            )
        };
        let wrong: String = wrong.map(describe).collect();
        assert!(wrong.is_empty(), "on {gpu}:\n{wrong}");
    }
}

#[test]
#[ignore = "needs clang 22, lld and llvm-objdump"]
#[rustfmt::skip]
fn operands_are_selected_and_modified() {
    check(&GPUS, &[
        ("v_add_u16 v8, v2, v4", [0x1_FFFF, 3, 0], word(2)),
        ("v_mad_u16 v8, v2, v4, v6", [2, 3, 4], word(0xCCCC_000A)),
        ("v_mad_u16 v8, v2, v4, v6 op_sel:[1,0,1,1]", [0x5_0002, 3, 0x1_0004], word(0x0010_CCCC)),
        ("v_mad_legacy_u16 v8, v2, v4, v6", [2, 3, 4], word(10)),
        ("v_mad_u32_u16 v8, v2, v4, v6 op_sel:[0,1,0,0]", [0xFFFF, 0x2_0000, 0x1_0000], word(0x2_FFFE)),
        ("v_add_i16 v8, v2, v4 clamp", [0x7FFF, 1, 0], word(0xCCCC_7FFF)),
        ("v_add_u32_sdwa v8, sext(v2), v4 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_1 src1_sel:WORD_1", [0xFE00, 0x5_0000, 0], word(0x0003_CCCC)),
        ("v_mov_b32_sdwa v8, v2 dst_sel:BYTE_2 dst_unused:UNUSED_PAD src0_sel:BYTE_3", [0x1234_5678, 0, 0], word(0x12_0000)),
        ("v_pk_add_f16 v8, v2, 1.0", [0x4000_4000, 0, 0], word(0x4000_4200)),
        ("v_pk_add_u16 v8, v2, -1", [0x5_0005, 0, 0], word(0x4_0004)),
        ("v_pk_mov_b32 v[8:9], v[2:3], v[4:5] op_sel:[1,0]", [1 << 32 | 2, 3 << 32 | 4, 0], 4 << 32 | 1),
        ("v_pack_b32_f16 v8, -v2, v4 op_sel:[1,0,0]", [0x3C00_0000, 0x4000, 0], word(0x4000_BC00)),
        ("v_mul_f32 v8, 0.15915494, v2", [ONE, 0, 0], word(0x3E22_F983)),
        ("v_fmac_f64 v[2:3], 0x40080000, v[4:5]; v_pk_mov_b32 v[8:9], v[2:3], v[2:3] op_sel:[0,1]", [0, 1_f64.to_bits(), 0], 3_f64.to_bits()),
        ("v_cndmask_b32 v8, -|v2|, v4, s[20:21]; s_mov_b64 vcc, 0; v_cndmask_b32 v8, -|v2|, v4, vcc", [ONE, 0, 0], word(0xBF80_0000)),
        ("v_accvgpr_write_b32 a0, v2; v_accvgpr_mov_b32 a1, a0; v_accvgpr_read_b32 v8, a1", [77, 0, 0], word(77)),
        ("v_swap_b32 v8, v9", [0; 3], OLD.rotate_left(32)),
        ("s_mov_b32 s20, 2; s_set_gpr_idx_on s20, gpr_idx(SRC0); v_mov_b32 v8, v2; s_set_gpr_idx_off; v_mov_b32 v9, v2", [5, 6, 0], 5 << 32 | 6),
    ]);
}

#[test]
#[ignore = "needs clang 22, lld and llvm-objdump"]
#[rustfmt::skip]
fn vector_integers_are_right() {
    check(&GPUS, &[
        ("v_perm_b32 v8, v2, v4, v6", [0x8011_2233, 0x4455_6677, 0x0B0C_0601], word(0xFF00_1166)),
        ("v_alignbyte_b32 v8, v2, v4, v6", [0x1122_3344, 0x5566_7788, 5], word(0x4455_6677)),
        ("v_bfm_b32 v8, v2, v4", [35, 4, 0], word(0x70)),
        ("v_bfe_i32 v8, v2, v4, v6", [0x8000_0000, 28, 8], word(0xFFFF_FFF8)),
        ("v_bfe_u32 v8, v2, v4, v6", [0xFF, 0, 32], word(0)),
        ("v_ffbh_i32 v8, v2", [0xFFFF_3333, 0, 0], word(16)),
        ("v_ffbh_i32 v8, v2", [0xFFFF_FFFF, 0, 0], word(u32::MAX)),
        ("v_sad_u8 v8, v2, v4, v6", [0x0100_FF05, 0x0002_0009, 1000], word(1262)),
        ("v_dot2_i32_i16 v8, v2, v4, v6", [0xFFFF_0002, 0x0005_0003, 100], word(101)),
        ("v_cvt_pk_i16_i32 v8, v2, v4", [40000, 0xFFFF_FFFE, 0], word(0xFFFE_7FFF)),
        ("v_sat_pk_u8_i16 v8, v2", [0x0100_FFFF, 0, 0], word(0xFF00)),
        ("v_mad_i32_i24 v8, v2, v4, v6", [0x01FF_FFFE, 0xFF00_0003, 1], word(0xFFFF_FFFB)),
        ("v_mul_hi_u32_u24 v8, v2, v4", [0xFF80_0000, 0x80_0000, 0], word(0x4000)),
        ("v_mad_u64_u32 v[8:9], vcc, v2, v4, v[6:7]; v_mov_b32 v9, vcc_lo", [2, 3, u64::MAX], 0xFFFF_FFFF_0000_0005),
        ("v_cmpx_lt_u32 vcc, v10, v2; v_mov_b32 v8, exec_lo; s_mov_b64 exec, -1", [3, 0, 0], word(7)),
    ]);
    check(&["gfx942"], &[("v_lshl_add_u64 v[8:9], v[2:3], 4, v[4:5]", [1 << 59, 1, 0], 1 << 63 | 1)]);
}

#[test]
#[ignore = "needs clang 22, lld and llvm-objdump"]
#[rustfmt::skip]
fn floats_follow_the_hardwares_rules() {
    check(&GPUS, &[
        ("v_min_f32 v8, v2, v4", [SIGNALING_NAN, ONE, 0], word(0x7FC0_0001)),
        ("v_min_f32 v8, v2, v4", [0x7FC0_0000, ONE, 0], word(ONE as u32)),
        ("v_max_f32 v8, v2, v4", [0x8000_0000, 0, 0], word(0)),
        ("v_med3_f32 v8, v2, v4, v6", [TWO, 0x7FC0_0000, ONE], word(ONE as u32)),
        ("v_fract_f32 v8, v2", [0x8000_0001, 0, 0], word(0x3F7F_FFFF)),
        ("v_rcp_f32 v8, v2", [0x0040_0000, 0, 0], word(0x7F80_0000)),
        ("v_exp_f32 v8, v2", [(-130_f32).to_bits().into(), 0, 0], word(0)),
        ("v_log_f32 v8, v2", [8_f32.to_bits().into(), 0, 0], word(3_f32.to_bits())),
        ("v_rsq_f32 v8, v2", [4_f32.to_bits().into(), 0, 0], word(0.5_f32.to_bits())),
        ("v_sin_f32 v8, v2", [0x3E80_0000, 0, 0], word(ONE as u32)),
        ("v_sin_f32 v8, v2", [0xFF7F_FFFF, 0, 0], word(0)),
        ("v_cos_f32 v8, v2", [(-1.5_f32).to_bits().into(), 0, 0], word(0xBF80_0000)),
        ("v_cvt_i32_f32 v8, v2", [0x7F80_0000, 0, 0], word(0x7FFF_FFFF)),
        ("v_cvt_u32_f32 v8, v2", [0xBF80_0000, 0, 0], word(0)),
        ("v_cvt_flr_i32_f32 v8, v2", [(-0.5_f32).to_bits().into(), 0, 0], word(u32::MAX)),
        ("v_cvt_pkrtz_f16_f32 v8, v2, v4", [0x3FFF_FFFF, 1e9_f32.to_bits().into(), 0], word(0x7BFF_3FFF)),
        ("v_add_f32 v8, v2, v4 clamp", [0x7FC0_0000, 0, 0], word(0)),
        ("v_dot2_f32_f16 v8, v2, v4, v6", [0x4000_3C00, 0x4200_4000, ONE], word(9_f32.to_bits())),
        // It is ignored in IEEE mode.
        ("v_add_f32 v8, v2, v4 mul:2", [ONE, ONE, 0], word(TWO as u32)),
        ("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 10), 0; v_add_f32 v8, v2, v4 div:2", [ONE, ONE, 0], word(ONE as u32)),
        ("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 1; v_add_f32 v8, v2, v4", [ONE, 1, 0], word(0x3F80_0001)),
        ("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0; v_add_f32 v8, v2, v4", [1, 1, 0], word(0)),
        ("s_getreg_b32 s20, hwreg(HW_REG_MODE, 4, 6); v_mov_b32 v8, s20", [0; 3], word(0x3F)),
    ]);
    // It rounds twice, unlike `v_fma_f32`, and has no subnormals.
    check(&["gfx90a"], &[
        ("v_mad_f32 v8, v2, v2, -v4", [0x3F80_0001, 0x3F80_0002, 0], word(0)),
        ("v_mad_f32 v8, v2, v4, v6", [ONE, 0, 5], word(0)),
    ]);
}

#[test]
#[ignore = "needs clang 22, lld and llvm-objdump"]
#[rustfmt::skip]
fn scalar_instructions_set_scc() {
    // SCC is 1 before, and is the result's high word after.
    let cases = [
        ("s_add_i32 s20, s20, s22", [0x7FFF_FFFF, 1], 1 << 32 | 0x8000_0000),
        ("s_add_u32 s20, s20, s22", [0x7FFF_FFFF, 1], 0x8000_0000),
        ("s_subb_u32 s20, s20, s22", [5, 5], 1 << 32 | 0xFFFF_FFFF),
        ("s_lshl2_add_u32 s20, s20, s22", [0x4000_0001, 1], 1 << 32 | 5),
        ("s_addk_i32 s20, 0xfffe", [5, 0], 3),
        ("s_mulk_i32 s20, 0xfffe", [5, 0], 1 << 32 | 0xFFFF_FFF6),
        ("s_cmpk_gt_u32 s20, 0xfffe", [0xFFFF, 0], 1 << 32 | 0xFFFF),
        ("s_cmpk_lt_i32 s20, 0xfffe", [0, 0], 0),
        ("s_min_i32 s20, s20, s22", [3, 3], 3),
        ("s_absdiff_i32 s20, s20, s22", [0x8000_0000, 1], 1 << 32 | 0x7FFF_FFFF),
        ("s_bitcmp0_b32 s20, s22", [4, 34], 4),
        ("s_bitset0_b32 s20, s22", [7, 1], 1 << 32 | 5),
        ("s_bcnt0_i32_b32 s20, s20", [0xFFFF_FFFF, 0], 0),
        ("s_ff0_i32_b32 s20, s20", [7, 0], 1 << 32 | 3),
        ("s_flbit_i32 s20, s20", [0xCCCC, 0], 1 << 32 | 16),
        ("s_bfe_i32 s20, s20, s22", [0xF0, 0x4_0004], 1 << 32 | 0xFFFF_FFFF),
        ("s_pack_lh_b32_b16 s20, s20, s22", [0x1_0002, 0x3_0004], 1 << 32 | 0x3_0002),
        ("s_cmov_b32 s20, s22", [1, 2], 1 << 32 | 2),
        ("s_mov_b32 m0, 2; s_nop 0; s_movrels_b32 s20, s20", [1, 2], 1 << 32 | 2),
        ("s_mov_b64 s[20:21], 0x80000000; s_mov_b32 s20, s21", [1, 2], 1 << 32),
    ];
    let texts = cases.map(|(text, ..)| format!(
        "v_readfirstlane_b32 s20, v2; v_readfirstlane_b32 s22, v4; s_cmp_eq_u32 0, 0; {text}; \
         s_cselect_b32 s21, 1, 0; v_mov_b32 v8, s20; v_mov_b32 v9, s21"
    ));
    let cases = texts.iter().zip(cases).map(|(text, (_, [a, b], result))| (&**text, [a, b, 0], result));
    check(&GPUS, &Vec::from_iter(cases));
}

#[test]
#[ignore = "needs clang 22, lld and llvm-objdump"]
#[rustfmt::skip]
fn atomics_update_memory() {
    // Memory starts as the first operand. Only one lane runs, and then loads the result.
    let global = [
        ("global_atomic_sub v11, v4, s[24:25]", [5, 7, 0], 0xFFFF_FFFE),
        ("global_atomic_inc v11, v4, s[24:25]", [7, 7, 0], 0),
        ("global_atomic_dec v11, v4, s[24:25]", [0, 7, 0], 7),
        ("global_atomic_smin_x2 v11, v[4:5], s[24:25]", [1, 1 << 63, 0], 1 << 63),
        ("global_atomic_umin_x2 v11, v[4:5], s[24:25]", [1, 1 << 63, 0], 1),
        ("global_atomic_cmpswap_x2 v11, v[4:7], s[24:25]", [1 << 40, 9, 1 << 40], 9),
        ("global_atomic_cmpswap_x2 v11, v[4:7], s[24:25]", [1 << 40, 9, 0], 1 << 40),
        ("global_atomic_add_f32 v11, v4, s[24:25]", [ONE, ONE, 0], TWO),
        ("global_atomic_add_f64 v11, v[4:5], s[24:25]", [1, 1, 0], 2),
        ("global_atomic_max_f64 v11, v[4:5], s[24:25]", [1 << 63 | 5, 1, 0], 1),
        ("global_atomic_pk_add_f16 v11, v4, s[24:25]", [0x3C00_4000, 0x3C00_3C00, 0], 0x4000_4200),
        ("global_store_byte_d16_hi v11, v4, s[24:25] offset:1", [0, 0x12_3456, 0], 0x1200),
    ];
    let shared = [
        ("ds_rsub_u32 v11, v4", [5, 7, 0], 2),
        ("ds_cmpst_b32 v11, v4, v6", [5, 5, 9], 9),
        ("ds_max_i64 v11, v[4:5]", [1 << 63, 1, 0], 1),
        ("ds_add_f32 v11, v4", [1, 1, 0], 2),
        ("ds_wrxchg_rtn_b32 v9, v11, v4; ds_write_b32 v11, v9 offset:4", [5, 7, 0], 5 << 32 | 7),
        ("ds_write2_b32 v11, v4, v6 offset0:1", [0, 7, 9], 7 << 32 | 9),
    ];
    let around = |store, load| move |(text, operands, result)| {
        (format!("s_mov_b64 exec, 1; v_mov_b32 v11, 0; {store}; {text}; {load}; s_mov_b64 exec, -1"), operands, result)
    };
    let global = global.map(around("global_store_dwordx2 v11, v[2:3], s[24:25]", "global_load_dwordx2 v[8:9], v11, s[24:25]"));
    let shared = shared.map(around("ds_write_b64 v11, v[2:3]", "ds_read_b64 v[8:9], v11"));
    let cases = global.iter().chain(&shared).map(|(text, operands, result)| (&**text, *operands, *result));
    check(&GPUS, &Vec::from_iter(cases));
    // Only the later GPU adds subnormals.
    check(&["gfx90a"], &[(&global[7].0, [1, 1, 0], 0)]);
    check(&["gfx942"], &[(&global[7].0, [1, 1, 0], 2)]);
}

#[test]
#[ignore = "needs clang 22, lld and llvm-objdump"]
#[rustfmt::skip]
fn values_move_between_lanes() {
    const KEPT: u32 = OLD as u32;
    type Case = (&'static str, fn(u32) -> u32);
    let cases: [Case; 16] = [
        ("v_mov_b32_dpp v8, v10 quad_perm:[1,0,3,3]", |lane| [lane + 1, lane & !1, lane + 1, lane][lane as usize % 4]),
        ("v_mov_b32_dpp v8, v10 row_shr:3", |lane| if lane % 16 < 3 { KEPT } else { lane - 3 }),
        ("v_add_u32_dpp v8, v10, v10 row_shl:2 bound_ctrl:1", |lane| if lane % 16 > 13 { lane } else { 2 * lane + 2 }),
        ("v_mov_b32_dpp v8, v10 row_ror:1", |lane| if lane % 16 == 0 { lane + 15 } else { lane - 1 }),
        ("v_mov_b32_dpp v8, v10 wave_shr:1", |lane| lane.checked_sub(1).unwrap_or(KEPT)),
        ("v_mov_b32_dpp v8, v10 wave_rol:1", |lane| (lane + 1) % 64),
        ("v_mov_b32_dpp v8, v10 row_half_mirror bank_mask:0x3", |lane| if lane % 16 < 8 { lane / 8 * 8 + 7 - lane % 8 } else { KEPT }),
        ("v_mov_b32_dpp v8, v10 row_bcast:15 row_mask:0xa", |lane| [KEPT, 15, KEPT, 47][lane as usize / 16]),
        ("v_mov_b32_dpp v8, v10 row_bcast:31 row_mask:0xc", |lane| if lane < 32 { KEPT } else { 31 }),
        ("v_mov_b32_dpp v8, v10 row_newbcast:5", |lane| lane / 16 * 16 + 5),
        ("v_lshlrev_b32 v11, 3, v10; ds_bpermute_b32 v8, v11, v10 offset:4", |lane| (2 * lane + 1) % 64),
        ("v_lshlrev_b32 v11, 2, v10; ds_permute_b32 v8, v11, v10 offset:8", |lane| (lane + 62) % 64),
        ("ds_swizzle_b32 v8, v10 offset:swizzle(SWAP,4)", |lane| lane ^ 4),
        ("ds_swizzle_b32 v8, v10 offset:swizzle(QUAD_PERM,2,2,0,1)", |lane| lane / 4 * 4 + [2, 2, 0, 1][lane as usize % 4]),
        ("v_readlane_b32 s20, v10, 41; v_writelane_b32 v8, s20, 7", |lane| if lane == 7 { 41 } else { KEPT }),
        ("v_mbcnt_lo_u32_b32 v8, 6, 0; v_mbcnt_hi_u32_b32 v8, 1, v8", |lane| [1, 2, 32].iter().filter(|&&bit| bit < lane).count() as u32),
    ];
    for gpu in GPUS {
        for ((text, expected), found) in cases.iter().zip(run(gpu, &cases.map(|(text, _)| (text, [0; 3])))) {
            assert_eq!(found, Vec::from_iter((0..64).map(expected).map(word)), "`{text}` on {gpu}");
        }
    }
}
