//! Correct kernels: calls, variables, and ways to synchronize that must not be reported.

use cuda::{In, InOut, Launch};

use crate::device::{Device, module};

/// Runs `groups` groups of 64 items, and returns each item's word.
fn run(groups: usize, declarations: &str, body: &str) -> Vec<u32> {
    let device = Device::chosen();
    let (module, stream) = (device.load(&module(declarations, body)), &device.stream);
    let kernel = module.kernel::<(In<u32>, InOut<u32>)>("k").unwrap();
    let input = stream.upload(&[7; 4]).unwrap();
    let mut output = stream.upload(&vec![0; 64 * groups]).unwrap();
    let launch = Launch::linear(64 * groups, 64).shared_bytes(256);
    // SAFETY: these kernels stay within the buffers.
    unsafe { stream.launch(&kernel, launch, (&input, &mut output)) }.unwrap();
    stream.download(&output).unwrap()
}

fn each_item(value: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..64).map(value).collect()
}

#[test]
fn a_function_calls_itself_through_a_pointer_and_keeps_its_own_locals() {
    let triangle = "
        .func (.param .u32 sum) triangle(.param .u32 n);
        .global .u64 table[2] = {0, triangle};
        .func (.param .u32 sum) triangle(.param .u32 n) {
            .local .u32 kept; .reg .b32 %r<2>; .reg .b64 callee; .reg .pred done;
            ld.param.u32 %r0, [n]; st.local.u32 [kept], %r0; mov.u32 %r1, 0;
            setp.eq.u32 done, %r0, 0; @done bra END;
            sub.u32 %r0, %r0, 1; ld.global.u64 callee, [table+8];
            { .param .u32 a; .param .u32 b; st.param.u32 [a], %r0;
              shape: .callprototype (.param .u32 _) _ (.param .u32 _);
              call (b), callee, (a), shape; ld.param.u32 %r1, [b]; }
            END: ld.local.u32 %r0, [kept]; add.u32 %r0, %r0, %r1; st.param.u32 [sum], %r0; ret;
        }";
    let body = "and.b32 %r1, tid, 7;
        { .param .u32 a; .param .u32 b; st.param.u32 [a], %r1;
          call (b), triangle, (a); ld.param.u32 %r1, [b]; }
        st.u32 [out], %r1;";
    assert_eq!(run(1, triangle, body), each_item(|it| (0..=it % 8).sum()));
}

#[test]
fn variables_start_with_the_values_and_addresses_that_they_declare() {
    let variables = "
        .const .u32 rows[2][2] = {{1, 2}, {0x30, 040}};
        .global .f32 halves[3] = {-0.5, 2.5e+1};
        .global .u64 pointer = generic(halves) + 4;";
    let body = "ld.const.u32 %r1, [rows+12]; ld.global.u64 %d1, [pointer];
        ld.f32 %r2, [%d1]; ld.f32 %r3, [%d1+-4]; ld.f32 %r4, [%d1+4];
        fma.rn.f32 %r2, %r2, 4.0, %r4; div.rn.f32 %r2, %r2, %r3; cvt.rzi.s32.f32 %r2, %r2;
        sub.s32 %r1, %r1, %r2; st.u32 [out], %r1;";
    assert_eq!(run(1, variables, body), [32 + 200; 64]);
}

#[test]
fn a_jump_table_and_labels_in_blocks_lead_where_they_say() {
    let body = "rem.u32 %r1, tid, 3; mov.u32 %r2, 0;
        cases: .branchtargets ZERO, ONE, TWO;
        brx.idx %r1, cases;
        ZERO: { bra SKIP; add.u32 %r2, %r2, 1000; SKIP: add.u32 %r2, %r2, 100; }
        ONE: { .reg .b32 %r1; mov.u32 %r1, 10; bra SKIP; trap; SKIP: add.u32 %r2, %r2, %r1; }
        TWO: add.u32 %r2, %r2, %r1; st.u32 [out], %r2;";
    assert_eq!(
        run(1, "", body),
        each_item(|it| [110, 11, 2][it as usize % 3])
    );
}

#[test]
fn generic_addresses_reach_each_space() {
    let body = ".local .u32 mine;
        cvta.local.u64 %d1, mine; cvta.shared.u64 %d2, dynamic; mad.wide.u32 %d2, tid, 4, %d2;
        st.u32 [%d1], 5; st.u32 [%d2], tid; bar.sync 0;
        ld.local.u32 %r1, [mine]; ld.shared.u32 %r2, [dynamic+252]; add.u32 %r1, %r1, %r2;
        isspacep.shared %p1, %d2; isspacep.global %p2, %d1; isspacep.global %p3, input;
        @%p1 add.u32 %r1, %r1, 100; @%p2 trap; @!%p3 trap; st.u32 [out], %r1;";
    assert_eq!(
        run(1, ".extern .shared .align 4 .b8 dynamic[];", body),
        [168; 64]
    );
}

#[test]
fn a_warp_barrier_orders_its_lanes_and_a_named_barrier_its_warps() {
    let body = ".shared .u32 words[64];
        mov.u32 %r1, words; mad.lo.u32 %r2, tid, 4, %r1; st.shared.u32 [%r2], tid;
        bar.warp.sync -1;
        xor.b32 %r3, tid, 1; mad.lo.u32 %r2, %r3, 4, %r1; ld.shared.u32 %r3, [%r2];
        setp.lt.u32 %p1, tid, 32; @%p1 bra PRODUCER;
        bar.sync 1, 64; ld.shared.u32 %r4, [words+20]; add.u32 %r3, %r3, %r4; bra END;
        PRODUCER: bar.arrive 1, 64;
        END: st.u32 [out], %r3;";
    assert_eq!(run(1, "", body), each_item(|it| (it ^ 1) + it / 32 * 5));
}

#[test]
fn a_lock_of_atomics_and_fences_orders_items_and_groups() {
    let body =
        "SPIN: atom.global.cas.b32 %r1, [output+4], 0, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra SPIN;
        membar.gl; ld.global.u32 %r2, [output]; add.u32 %r2, %r2, 1; st.global.u32 [output], %r2;
        membar.gl; atom.global.exch.b32 %r1, [output+4], 0;";
    assert_eq!(run(3, "", body)[..2], [192, 0]);
}

#[test]
fn an_item_can_wait_for_a_later_one_to_publish_a_value() {
    let body = "setp.eq.u32 %p1, tid, 63; setp.ne.u32 %p2, tid, 0;
        @%p1 st.global.u32 [output+8], 42; @%p1 st.release.gpu.global.u32 [output+4], 1; @%p2 ret;
        WAIT: ld.acquire.gpu.global.u32 %r1, [output+4]; setp.eq.u32 %p1, %r1, 0; @%p1 bra WAIT;
        ld.global.u32 %r1, [output+8]; st.u32 [out], %r1;";
    assert_eq!(run(1, "", body)[..3], [42, 1, 42]);
}

#[test]
fn neighbouring_bytes_and_unused_parts_of_a_vector_are_no_race() {
    let body = ".shared .align 16 .u32 quad[4];
        cvt.u64.u32 %d1, tid; add.u64 %d1, %d1, output; setp.eq.u32 %p1, tid, 0;
        @%p1 st.shared.u32 [quad+4], 3; bar.sync 0;
        ld.shared.v4.u32 {%r1, %r2, %r3, %r4}, [quad]; st.u8 [%d1], %r2;";
    assert_eq!(run(1, "", body)[15..17], [0x0303_0303, 0]);
}

#[test]
fn lanes_that_have_exited_or_branched_away_are_not_waited_for() {
    let body = "and.b32 %r1, tid, 31; setp.ge.u32 %p1, %r1, 24; @%p1 ret;
        setp.lt.u32 %p1, %r1, 8; selp.b32 %r2, 0xFF, 0xFFFF00, %p1;
        redux.sync.add.u32 %r3, %r1, %r2; vote.sync.ballot.b32 %r4, !%p1, -1;
        add.u32 %r3, %r3, %r4; st.u32 [out], %r3;";
    let expected = each_item(|it| match it % 32 {
        ..8 => 0xFF_FF00 + (0..8).sum::<u32>(),
        8..24 => 0xFF_FF00 + (8..24).sum::<u32>(),
        _ => 0,
    });
    assert_eq!(run(1, "", body), expected);
}

/// The instructions that `ptxas` does not fold, with results worked out from PTX's manual.
#[test]
fn rarer_instructions_follow_their_definitions() {
    for (instruction, expected) in [
        ("prmt.b32 %r1, 0x33221180, 0x77665544, 0x7418", 0x7744_11FF),
        ("prmt.b32.f4e %r1, 0x33221100, 0x77665544, 3", 0x6655_4433),
        ("prmt.b32.b4e %r1, 0x33221100, 0x77665544, 1", 0x6677_0011),
        ("prmt.b32.ecr %r1, 0x33221100, 0, 2", 0x2222_1100),
        ("lop3.b32 %r1, 0xF0, 0xCC, 0xAA, 0x1A", 0x1A),
        ("sad.s32 %r1, -3, 4, 100", 107),
        ("dp4a.s32.u32 %r1, 0x01FF0203, 0x80020304, 1000", 1144),
        ("dp2a.hi.s32.s32 %r1, 0xFFFF0100, 0x02FD0000, 1000", 230),
        ("szext.wrap.s32 %r1, 0x18, 36", 0xFFFF_FFF8),
        ("szext.clamp.u32 %r1, 0x18, 36", 0x18),
        ("bmsk.clamp.b32 %r1, 28, 40", 0xF000_0000),
        ("fns.b32 %r1, 0xAAAAAAAA, 3, -2", 1),
        ("rem.s32 %r1, -7, 4", 0xFFFF_FFFD),
        ("copysign.f32 %r1, -1.0, 2.0", 0xC000_0000),
        ("add.rz.sat.f32 %r1, 0.75, 0.75", 0x3F80_0000),
        ("mul.ftz.f32 %r1, 0f80800000, 0.5", 0x8000_0000),
        ("min.f32 %r1, 0f00000000, 0f80000000", 0x8000_0000),
        ("max.NaN.f32 %r1, 1.0, 0f7FC00000", 0x7FFF_FFFF),
        ("cvt.rzi.u32.f64 %r1, 0d7FF8000000000000", 0x8000_0000),
        ("cvt.rpi.s8.f32 %r1, -200.5", 0xFFFF_FF80),
        (
            "cvt.rn.relu.satfinite.f16x2.f32 %r1, 1e9, -2.0",
            0x7BFF_0000,
        ),
        (
            "mov.b32 %r2, 0x3C004000; mov.b32 %r3, 0x40003C00; set.lt.u32.f16x2 %r1, %r2, %r3",
            0xFFFF_0000,
        ),
        (
            "sub.cc.u32 %r2, 0, 1; subc.cc.u32 %r2, 0, 0; subc.u32 %r1, 5, 1",
            3,
        ),
    ] {
        let found = run(1, "", &format!("{instruction}; st.u32 [out], %r1;"));
        assert_eq!(found[0], expected, "{instruction}");
    }
}

#[test]
fn a_speculative_read_of_unset_or_contended_shared_memory_is_no_bug_if_it_is_discarded() {
    let body = ".shared .u32 words[2];
        setp.eq.u32 %p1, tid, 0; @%p1 st.shared.u32 [words], 5;
        ld.shared.u32 %r1, [words]; add.u32 %r1, %r1, 1; selp.b32 %r1, %r1, 9, %p1;
        ld.shared.u32 %r2, [words+4]; setp.gt.u32 %p2, %r2, 3; setp.gt.u32 %p3, tid, 99;
        and.pred %p2, %p2, %p3; @%p2 trap; st.u32 [out], %r1;";
    assert_eq!(run(1, "", body)[..2], [6, 9]);
}

#[test]
fn a_struct_is_copied_from_shared_memory_with_its_unset_padding() {
    let body = ".shared .align 4 .b8 padded[4];
        setp.eq.u32 %p1, tid, 0; @%p1 st.shared.u8 [padded], 5; bar.sync 0;
        ld.shared.v4.u8 {%r1, %r2, %r3, %r4}, [padded]; st.v4.u8 [out], {%r1, %r2, %r3, %r4};";
    assert_eq!(run(1, "", body)[63] & 0xFF, 5);
}

#[test]
fn a_partial_warp_counts_as_a_whole_one_at_a_barrier() {
    let device = Device::chosen();
    let body = "setp.ge.u32 %p1, tid, 32; @%p1 bar.sync 1, 64; st.u32 [out], tid;";
    let (module, stream) = (device.load(&module("", body)), &device.stream);
    let kernel = module.kernel::<(In<u32>, InOut<u32>)>("k").unwrap();
    let (input, mut output) = (stream.alloc(1).unwrap(), stream.alloc(80).unwrap());
    // SAFETY: each item writes its own word.
    unsafe { stream.launch(&kernel, Launch::linear(80, 80), (&input, &mut output)) }.unwrap();
    assert_eq!(stream.download(&output).unwrap(), Vec::from_iter(0..80));
}
