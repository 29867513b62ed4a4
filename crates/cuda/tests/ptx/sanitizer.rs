//! Wrong kernels, each of which must be reported. They run only on the simulator.

use cuda::{ErrorKind, In, InOut, Launch};
use offload_expect::assert_fails;
use offload_kernels::{matmul, saxpy};
use offload_sim::{Builder, ViolationKind};

use crate::device::{Device, module};

/// Runs two groups of 64 items, and returns the report and the violations.
fn run_on(machine: Builder, ptx: &str) -> (String, Vec<ViolationKind>) {
    let device = Device::simulated(machine);
    let kernel = device
        .load(ptx)
        .kernel::<(In<u32>, InOut<u32>)>("k")
        .unwrap();
    let stream = &device.stream;
    let (input, mut output) = (
        stream.upload(&[7; 5]).unwrap(),
        stream.upload(&[0; 128]).unwrap(),
    );
    let launch = Launch::linear(128, 64).shared_bytes(10);
    // SAFETY: the simulator checks every access.
    unsafe { stream.launch(&kernel, launch, (&input, &mut output)) }.unwrap();
    report(&device)
}

fn report(device: &Device) -> (String, Vec<ViolationKind>) {
    let outcome = device.stream.synchronize();
    let ledger = device.sim.as_ref().unwrap().ledger();
    if !ledger.device_faults.is_empty() {
        assert_fails(outcome, ErrorKind::DeviceLost, &[]);
    }
    let violations = ledger.violations.iter().map(|violation| violation.kind);
    (ledger.device_faults.concat(), violations.collect())
}

#[track_caller]
fn assert_reports(
    (report, violations): (String, Vec<ViolationKind>),
    kinds: &[ViolationKind],
    parts: &[&str],
) {
    assert_eq!(violations, kinds, "{report}");
    for part in parts {
        assert!(report.contains(part), "{report:?} lacks {part:?}");
    }
}

#[track_caller]
fn assert_bug(body: &str, parts: &[&str]) {
    let declarations =
        ".shared .u32 tile[64]; .global .u32 counter; .extern .shared .align 4 .b8 dynamic[];";
    let found = run_on(Builder::cuda(), &module(declarations, body));
    assert_reports(found, &[ViolationKind::Kernel], parts);
}

#[test]
fn a_report_names_the_kernel_the_item_the_buffer_and_the_line() {
    let body = "setp.ne.u32 %p1, tid, 9; @%p1 ret;\n.loc 1 12 5\nld.global.u8 %r1, [input+20];";
    let (report, _) = run_on(Builder::cuda(), &module(".file 1 \"blur.c\"", body));
    assert_eq!(
        report,
        "device 0: kernel `k`: out of bounds: item (9, 0, 0) of group (1, 0, 0), at blur.c:12 \
         (PTX line 12, `ld.global.u8 %r1, [input+20]`), reads 1 byte at offset 20 of argument 0, \
         which has 20 bytes"
    );
}

#[test]
fn every_kind_of_memory_has_bounds() {
    for (body, place) in [
        (
            "st.u32 [out+4], 1;",
            "writes 4 bytes at offset 512 of argument 1",
        ),
        (
            "ld.u32 %r1, [input+-4];",
            "reads 4 bytes at offset -4 of argument 0",
        ),
        (
            "ld.u64 %d1, [input+16];",
            "reads 8 bytes at offset 16 of argument 0",
        ),
        (
            "ld.u32 %r1, [output+1000000];",
            "offset 1000000 of argument 1",
        ),
        (
            "red.add.u32 [output+512], 1;",
            "updates 4 bytes at offset 512",
        ),
        (
            "ld.global.u32 %r1, [counter+4];",
            "offset 4 of the variable `counter`",
        ),
        (
            "st.shared.u32 [tile+256], 1;",
            "offset 256 of the shared variable `tile`",
        ),
        (
            "st.shared.u32 [dynamic+8], 1;",
            "offset 8 of the dynamic shared memory, which has 10",
        ),
        (
            ".local .u32 row[4]; st.local.u32 [row+16], 1;",
            "offset 16 of the local variable `row`",
        ),
        (
            ".local .u32 row[4]; st.local.u32 [row+-4], 1;",
            "offset -4 of the local variable `row`",
        ),
    ] {
        assert_bug(body, &["out of bounds", place]);
    }
}

#[test]
fn a_view_is_bounded_within_its_buffer_also_in_a_graph() {
    for is_recorded in [false, true] {
        let device = Device::simulated(Builder::cuda());
        let (module, stream) = (
            device.load(str::from_utf8(saxpy::PTX).unwrap()),
            &device.stream,
        );
        let kernel = module.kernel(saxpy::SAXPY).unwrap();
        let (x, mut y) = (
            stream.upload(&[1.0; 64]).unwrap(),
            stream.upload(&[1.0; 64]).unwrap(),
        );
        let (launch, arguments) = (
            Launch::linear(16, 16),
            (2.0, &x, y.slice_mut(8..18).unwrap(), 16),
        );
        // SAFETY: the simulator checks every access.
        unsafe {
            match is_recorded {
                false => stream.launch(&kernel, launch, arguments).unwrap(),
                true => {
                    let mut recording = stream.record();
                    recording.launch(&kernel, launch, arguments).unwrap();
                    stream.replay(&recording.finish().unwrap()).unwrap();
                }
            }
        }
        let parts = [
            "item (10, 0, 0)",
            "offset 40 of argument 2, which has 40 bytes",
        ];
        assert_reports(report(&device), &[ViolationKind::Kernel], &parts);
    }
}

#[test]
fn an_input_cannot_be_written() {
    assert_bug(
        "st.u32 [input+4], 1;",
        &["read-only", "offset 4 of argument 0"],
    );
}

#[test]
fn an_access_is_aligned_to_its_whole_size() {
    assert_bug(
        "ld.u32 %r1, [input+2];",
        &["misaligned", "offset 2 of argument 0"],
    );
    assert_bug(
        "st.shared.v2.u32 [tile+4], {1, 2};",
        &["not aligned to 8 bytes"],
    );
    assert_bug(
        ".local .u32 row[4]; st.local.u32 [row+1], 1;",
        &["misaligned", "`row`"],
    );
}

#[test]
fn shared_memory_is_unset_at_the_start_of_each_group() {
    assert_bug(
        "red.shared.add.u32 [tile], 1;",
        &["unset shared memory", "`tile`"],
    );
    let set_in_one_group = "add.u32 %r1, tid, 1; setp.eq.u32 %p1, %r1, group;
        @%p1 st.shared.u32 [tile], 1; bar.sync 0; ld.shared.u32 %r1, [tile]; st.u32 [out], %r1;";
    assert_bug(
        set_in_one_group,
        &["unset shared memory", "of group (0, 0, 0)"],
    );
}

#[test]
fn each_pair_of_unordered_accesses_with_a_write_is_a_race() {
    let accesses = [
        ("ld.u32 %r1, [%d1]", "read", false),
        ("st.u8 [%d1+3], 1", "write", false),
        ("ld.volatile.u32 %r1, [%d1]", "read", true),
        ("red.add.u32 [%d1], 1", "write", true),
    ];
    let in_shared = "cvta.shared.u64 %d1, tile; setp.eq.u32 %p1, tid, 0; setp.eq.u32 %p2, tid, 40;
        @%p1 st.u32 [%d1], 0; bar.sync 0;";
    let across_groups = "mov.u64 %d1, output; mad.lo.u32 %r1, group, 64, tid;
        setp.eq.u32 %p1, %r1, 64; setp.eq.u32 %p2, %r1, 0;";
    for start in [in_shared, across_groups] {
        for (first, earlier, first_is_atomic) in accesses {
            for (second, later, second_is_atomic) in accesses {
                let body = format!("{start} @%p1 {first}; bar.warp.sync -1; @%p2 {second};");
                if [earlier, later] == ["read"; 2] || first_is_atomic && second_is_atomic {
                    let found = run_on(Builder::cuda(), &module(".shared .u32 tile;", &body));
                    assert_eq!(found, (String::new(), Vec::new()));
                } else {
                    assert_bug(&body, &["data race", first, second]);
                }
            }
        }
    }
}

#[test]
fn a_flag_without_a_fence_orders_nothing() {
    let body = "setp.ne.u32 %p1, tid, 0; @%p1 ret; setp.eq.u32 %p1, group, 1;
        @%p1 st.u32 [output], 1; atom.add.u32 %r1, [output+4], 1; @!%p1 ld.u32 %r1, [output];";
    assert_bug(
        body,
        &[
            "data race",
            "after a write by item (0, 0, 0) of group (1, 0, 0)",
        ],
    );
}

#[test]
fn every_item_must_reach_the_same_barrier() {
    let split = "setp.lt.u32 %p1, tid, 40;";
    for (rest, part) in [
        ("@%p1 bar.sync 0;", "waits for ever for item (40, 0, 0)"),
        (
            "@%p1 bar.sync 0; @!%p1 bar.sync 0;",
            "is at another barrier than item (0, 0, 0)",
        ),
        ("@%p1 bar.warp.sync -1; bar.sync 0;", "item (32, 0, 0)"),
        ("bar.warp.sync 1;", "not in its own member mask"),
    ] {
        assert_bug(&format!("{split} {rest}"), &["divergent barrier", part]);
    }
}

#[test]
fn without_the_sanitizer_only_bounds_and_alignment_are_checked() {
    let sloppy = ".shared .u32 word; setp.lt.u32 %p1, tid, 40; ld.shared.u32 %r1, [word];
        st.u32 [output], %r1; @%p1 bar.sync 0;";
    let run = |body: &str| run_on(Builder::cuda().sanitizer(false), &module("", body));
    assert_eq!(run(sloppy), (String::new(), Vec::new()));
    let overrun = run(&format!("{sloppy} st.u32 [out+4], 1;"));
    assert_reports(overrun, &[ViolationKind::Kernel], &["out of bounds"]);
}

#[test]
fn an_endless_loop_is_stopped() {
    let found = run_on(
        Builder::cuda().watchdog(10_000),
        &module("", "AGAIN: bra AGAIN;"),
    );
    assert_reports(
        found,
        &[ViolationKind::Kernel],
        &["hang", "10000 instructions"],
    );
}

#[test]
fn what_a_gpu_faults_on_too_loses_the_device_and_is_no_violation() {
    for (declarations, body, part) in [
        ("", "trap;", "trap"),
        (
            "",
            "mov.u64 %d1, 0; st.u32 [%d1], 1;",
            "writes 4 bytes at 0x0",
        ),
        (
            ".func again() { call again; ret; }",
            "call again;",
            "overflows its stack",
        ),
        (
            "",
            "shape: .callprototype _ (); call input, (), shape;",
            "which is no function",
        ),
    ] {
        assert_reports(
            run_on(Builder::cuda(), &module(declarations, body)),
            &[],
            &[part],
        );
    }
}

#[test]
fn an_unknown_instruction_is_named_when_it_is_reached() {
    for unknown in [
        "cvt.rna.tf32.f32 %r1, %r2",
        "mov.u32 %r1, %smid",
        "pmevent 1",
    ] {
        let skipped = module("", &format!("ret; {unknown};"));
        assert_eq!(run_on(Builder::cuda(), &skipped).0, "");
        let found = run_on(Builder::cuda(), &module("", &format!("{unknown};")));
        assert_reports(found, &[ViolationKind::NoCpuBuild], &[unknown]);
    }
}

/// The product of two 32-by-32 matrices, by an edited copy of the example's kernel.
fn multiply(edit: impl FnOnce(&str) -> String) -> Result<Vec<f32>, String> {
    let device = Device::simulated(Builder::cuda());
    let ptx = edit(str::from_utf8(matmul::PTX).unwrap());
    let (kernel, stream) = (
        device.load(&ptx).kernel(matmul::MATMUL).unwrap(),
        &device.stream,
    );
    let a = Vec::from_iter((0..1024).map(|it| (it % 7) as f32));
    let (a, mut c) = (stream.upload(&a).unwrap(), stream.alloc(1024).unwrap());
    // SAFETY: the simulator checks every access.
    unsafe {
        stream.launch(
            &kernel,
            Launch::groups([2, 2], [16, 16]),
            (&a, &a, &mut c, 32, 32, 32),
        )
    }
    .unwrap();
    stream.download(&c).map_err(|_| report(&device).0)
}

#[test]
fn removing_any_barrier_from_matmul_is_reported() {
    let ptx = str::from_utf8(matmul::PTX).unwrap();
    let barriers = Vec::from_iter(ptx.match_indices("bar.sync").map(|(at, _)| at));
    assert_eq!(barriers.len(), 2);
    for at in barriers {
        let report = multiply(|ptx| format!("{}//{}", &ptx[..at], &ptx[at..])).unwrap_err();
        assert!(report.contains("the shared variable"), "{report}");
    }
}

#[test]
fn swapping_operands_in_matmul_changes_its_result() {
    let element =
        |at: usize| (0..32).map(move |k| (at / 32 * 32 + k) % 7 * ((k * 32 + at % 32) % 7));
    let product = Vec::from_iter((0..1024).map(|at| element(at).sum::<usize>() as f32));
    assert_eq!(multiply(str::to_owned).unwrap(), product);
    let swapped = multiply(|ptx| {
        let line = ptx
            .lines()
            .find(|line| line.contains("fma.rn.f32"))
            .unwrap();
        let mut operands = Vec::from_iter(line.trim_end_matches(';').split(','));
        operands.swap(2, 3);
        ptx.replacen(line, &(operands.join(",") + ";"), 1)
    });
    assert_ne!(swapped.unwrap(), product);
}

#[test]
fn a_bad_read_is_reported_at_its_own_place_once_its_value_is_used() {
    for used in [
        "selp.b32 %r2, %r1, 0, %p1; st.u32 [out], %r2;",
        "max.f32 %r2, %r1, 1.0; red.add.u32 [out], %r2;",
        "setp.eq.u32 %p2, %r1, 7; and.pred %p2, %p2, %p1; @%p2 ret;",
        "and.b32 %r2, %r1, 3; mad.wide.u32 %d1, %r2, 4, input; ld.u32 %r2, [%d1];",
        "shfl.sync.idx.b32 %r2, %r1, 0, 31, -1;",
    ] {
        let body =
            format!("setp.lt.u32 %p1, tid, 99; ld.shared.u32 %r1, [tile]; bar.sync 0; {used}");
        assert_bug(
            &body,
            &["unset shared memory", "`ld.shared.u32 %r1, [tile]`"],
        );
    }
}
