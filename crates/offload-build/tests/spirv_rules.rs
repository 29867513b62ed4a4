//! Runs LLVM IR on this machine before and after the rewriting for SPIR-V, and compares the results.
//!
//! This reaches the rules that C seldom leads to: each operation is tried at each kind of width.

#[path = "../src/spirv/mod.rs"]
mod spirv;

use std::process::Command;
use std::{env, fs};

const WIDTHS: [u32; 8] = [2, 7, 16, 24, 48, 64, 65, 128];

/// Each computes `%r` from `%a`, `%b`, `%c` and the shift count `%k`, all of the type `T`, which has `n` bits.
fn operations(n: u32) -> Vec<String> {
    let mut all = Vec::new();
    let mut add = |names: &str, text: &str| {
        all.extend(names.split(' ').map(|name| text.replace("OP", name)));
    };
    add("add sub mul and or xor", "%r = OP T %a, %b");
    add("add mul and", "%r = OP T %a, -2");
    add("shl lshr ashr", "%r = OP T %a, %k");
    add(
        "eq ne ult ule ugt uge slt sle sgt sge",
        "%t = icmp OP T %a, %b; %r = select i1 %t, T %c, T -1",
    );
    add("ult slt", "%t = icmp OP T %a, -2; %r = sext i1 %t to T");
    add(
        "zext sext",
        "%w = OP T %a to i200; %h = lshr i200 %w, 1; %r = trunc i200 %h to T",
    );
    add("freeze", "%r = OP T %a");
    add(
        "umin umax smin smax uadd.sat usub.sat sadd.sat ssub.sat",
        "%r = call T @llvm.OP.T(T %a, T %b)",
    );
    add("ucmp scmp", "%r = call T @llvm.OP.T.T(T %a, T %b)");
    add("bitreverse ctpop", "%r = call T @llvm.OP.T(T %a)");
    add("ctlz cttz abs", "%r = call T @llvm.OP.T(T %a, i1 false)");
    add("fshl fshr", "%r = call T @llvm.OP.T(T %a, T %b, T %k)");
    add(
        "uadd usub umul sadd ssub smul",
        "%p = call { T, i1 } @llvm.OP.with.overflow.T(T %a, T %b); %q = freeze { T, i1 } %p; \
         %v = extractvalue { T, i1 } %q, 0; %f = extractvalue { T, i1 } %q, 1; \
         %r = select i1 %f, T %c, T %v",
    );
    add(
        "uadd",
        "%p = call { T, i1 } @llvm.OP.with.overflow.T(T %a, T %b); \
         %i = insertvalue { T, i1 } { T poison, i1 true }, T %c, 0; %t = icmp ult T %a, %c; \
         br i1 %t, label %yes, label %end\nyes:; br label %end\nend:; \
         %q = phi { T, i1 } [ %p, %yes ], [ %i, %4 ]; %v = extractvalue { T, i1 } %q, 0; \
         %f = extractvalue { T, i1 } %q, 1; %r = select i1 %f, T %v, T %b",
    );
    add(
        "switch",
        "%s = and T %a, -1; OP T %s, label %end [;   T 0, label %yes;   T -1, label %end;   T 1, label %yes;   \
         T -2, label %no; ]\nyes:; %y = phi T [ %b, %4 ], [ %b, %4 ]; br label %end\nno:; br label %end\nend:; \
         %r = phi T [ %c, %4 ], [ %y, %yes ], [ %c, %4 ], [ -2, %no ]",
    );
    if n.is_multiple_of(16) {
        add("bswap", "%r = call T @llvm.OP.T(T %a)");
    }
    if n <= 64 {
        // The divisor is neither 0 nor -1.
        add(
            "udiv urem sdiv srem",
            "%z = icmp eq T %b, 0; %m = icmp eq T %b, -1; %bad = or i1 %z, %m; \
            %d = select i1 %bad, T 1, T %b; %r = OP T %a, %d",
        );
        add(
            "u s",
            "%h = and T %a, -2; %f = OPitofp T %h to double; %g = fmul double %f, 0.5; %r = fptoOPi double %g to T",
        );
    }
    all.retain(|text| n <= 64 || n.is_power_of_two() || !text.contains("fsh"));
    all
}

/// `void NAME_i(a, b, c, r)` for each operation, and a table of them. A value is 16 bytes in memory.
fn module(name: &str) -> (String, Vec<String>) {
    let (mut ir, mut titles) = (String::new(), Vec::new());
    for n in WIDTHS {
        let stored = n.next_multiple_of(8);
        for operation in operations(n) {
            let mut body = String::new();
            for (index, operand) in ["a", "b", "c"].iter().enumerate() {
                body += &match n.next_multiple_of(64) {
                    all if all == n => format!("%{operand} = load T, ptr %{index}, align 1; "),
                    all => format!(
                        "%{operand}.all = load i{all}, ptr %{index}, align 1; %{operand} = trunc i{all} %{operand}.all to T; "
                    ),
                };
            }
            body += &match n {
                ..64 => format!("%count = urem i64 %c.all, {n}; %k = trunc i64 %count to T; "),
                _ => format!(
                    "%byte = trunc T %c to i8; %count = urem i8 %byte, {n}; %k = zext i8 %count to T; "
                ),
            };
            body += &match n == stored {
                true => format!("{operation}; store T %r, ptr %3, align 1"),
                false => format!(
                    "{operation}; %o = zext T %r to i{stored}; store i{stored} %o, ptr %3, align 1"
                ),
            };
            let body = body.replace('T', &format!("i{n}")).replace("; ", "\n  ");
            ir += &format!(
                "define void @{name}_{}(ptr %0, ptr %1, ptr %2, ptr %3) {{\n  {body}\n  ret void\n}}\n",
                titles.len()
            );
            titles.push(format!("i{n}: {operation}"));
        }
    }
    let table: Vec<_> = (0..titles.len())
        .map(|i| format!("ptr @{name}_{i}"))
        .collect();
    ir += &format!(
        "@{name} = constant [{} x ptr] [{}, ptr null]\n",
        table.len() + 1,
        table.join(", ")
    );
    (ir, titles)
}

/// Prints for each function whether its two versions agree.
const COMPARE: &str = "#include <stdio.h>
#include <stdlib.h>
#include <string.h>
typedef void function(void *, void *, void *, void *);
extern function *const before[], *const after[];
int main(void) {
  for (int i = 0; before[i]; i++) {
    int differs = 0;
    for (int round = 0; round < 500; round++) {
      unsigned char in[3][16], out[2][16] = {0};
      /* Runs of equal bits, of every length. */
      for (int k = 0, odds = 2 << round % 8, bit = rand() & 1; k < 3 * 128; k++, bit ^= rand() % odds == 0)
        in[k / 128][k % 128 / 8] = (k % 8 ? in[k / 128][k % 128 / 8] : 0) | bit << k % 8;
      before[i](in[0], in[1], in[2], out[0]);
      after[i](in[0], in[1], in[2], out[1]);
      differs |= memcmp(out[0], out[1], 16);
    }
    puts(differs ? \"differs\" : \"same\");
  }
}";

#[test]
#[ignore = "needs clang 22"]
fn rewriting_changes_no_result() {
    let folder = tempfile::tempdir().unwrap();
    let (before, titles) = module("before");
    let after = spirv::legalize(&module("after").0).unwrap();
    assert!(!after.contains("overflow") && !after.contains("switch"));
    let files = [
        ("before.ll", &*before),
        ("after.ll", &after),
        ("compare.c", COMPARE),
    ];
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let clang = env::var_os("OFFLOAD_CLANG").unwrap_or("clang-22".into());
    let mut clang = Command::new(clang);
    let built = clang
        .args(files.map(|(name, _)| name))
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(
        built.status.success(),
        "{}",
        String::from_utf8_lossy(&built.stderr)
    );

    let output = Command::new(folder.path().join("a.out")).output().unwrap();
    let verdicts = String::from_utf8(output.stdout).unwrap();
    assert_eq!(verdicts.lines().count(), titles.len(), "{}", output.status);
    let wrong = titles
        .iter()
        .zip(verdicts.lines())
        .filter(|(_, verdict)| *verdict != "same");
    assert_eq!(wrong.collect::<Vec<_>>(), []);
}

#[test]
fn what_has_no_rule_is_refused() {
    for line in [
        "%r = udiv i128 %a, %b",
        "%r = alloca [4 x i128], align 8",
        "%r = bitcast <4 x i1> %a to i4",
        "%r = add i512 %a, %b",
    ] {
        assert_eq!(spirv::legalize(&format!("  {line}\n")), Err(line.into()));
    }
    let text = "@i24 = constant [5 x i8] c\" i24 \"\n";
    assert_eq!(spirv::legalize(text).as_deref(), Ok(text));
}
