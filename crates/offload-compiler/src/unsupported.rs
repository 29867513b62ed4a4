//! Refuses what a GPU cannot run.

use crate::llvm::{Opcode, Owner, Value, ValueKind};
use crate::memory::{self, Object};
use crate::{Result, flatten, source};

const HEAP: [&str; 6] = [
    "malloc",
    "calloc",
    "realloc",
    "posix_memalign",
    "free",
    "__rustc::__rust_",
];
const HOST_INTRINSICS: [&str; 5] = [
    "llvm.x86.",
    "llvm.aarch64.",
    "llvm.arm.",
    "llvm.ppc.",
    "llvm.riscv.",
];

/// `kernel` has had everything inlined into it that can be.
pub fn check(owner: &Owner, kernel: Value) -> Result<()> {
    // A call says more about the cause than the variables around it do.
    for problem_of in [problem_of_call, problem_of_operands] {
        for instruction in kernel.instructions() {
            if let Some(problem) = problem_of(instruction) {
                return Err(source::refusal(owner, instruction, &problem));
            }
        }
    }
    Ok(())
}

fn problem_of_call(instruction: Value) -> Option<String> {
    const HOST_CODE: &str = "uses an instruction of the host's processor. If a dependency does, \
                             give it the feature that makes it portable, such as `glam/scalar-math`";
    let callee = (instruction.opcode() == Opcode::CALL).then(|| instruction.callee())?;
    let name = callee.demangled_name();
    let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    Some(match callee.kind() {
        ValueKind::INLINE_ASM => HOST_CODE.into(),
        ValueKind::FUNCTION if starts(&HOST_INTRINSICS) => HOST_CODE.into(),
        ValueKind::FUNCTION if starts(&["llvm.", "__offload_"]) => return None,
        ValueKind::FUNCTION if starts(&HEAP) => "uses the heap, which a GPU does not have".into(),
        ValueKind::FUNCTION if callee.is_declaration() => {
            format!("calls `{name}`, which exists only on the host")
        }
        ValueKind::FUNCTION => format!("calls `{name}`, which is recursive: write a loop"),
        _ => "calls through `dyn` or a function pointer: use generics or an enum".into(),
    })
}

fn problem_of_operands(instruction: Value) -> Option<String> {
    let mut symbols = Vec::new();
    let count =
        instruction.operand_count() as usize - usize::from(instruction.opcode() == Opcode::CALL);
    instruction
        .operands()
        .take(count)
        .for_each(|operand| flatten::symbols_in(operand, &mut symbols));
    for symbol in symbols {
        if symbol.kind() != ValueKind::GLOBAL {
            return Some(
                "makes a `dyn` value or a function pointer: use generics or an enum".into(),
            );
        } else if !symbol.is_read_only() {
            let name = symbol.demangled_name();
            return Some(format!("uses the mutable static `{name}`: pass a buffer"));
        }
    }
    let is_local = |access: &memory::Access| {
        (access.objects.iter()).any(|object| matches!(object, Object::Local(_)))
    };
    let is_ours = instruction.opcode() != Opcode::FENCE
        && !memory::accesses(instruction).iter().any(is_local);
    (instruction.is_atomic() && !is_ours).then(|| {
        "uses an atomic or a lock of the standard library, of which each item would get its own: \
         use `Atomics`, or `atomic` on shared memory"
            .into()
    })
}
