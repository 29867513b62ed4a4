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
const HOST_INTRINSICS: [&str; 7] = [
    "llvm.x86.",
    "llvm.aarch64.",
    "llvm.arm.",
    "llvm.loongarch.",
    "llvm.ppc.",
    "llvm.riscv.",
    "llvm.s390.",
];
const HOST_CODE: &str = "uses an instruction of the host's processor. If a dependency does, \
                         give it the feature that makes it portable, such as `glam/scalar-math`";
const STD_ATOMIC: &str = "uses an atomic or a lock of the standard library, of which each item would \
                          get its own: use `Atomics`, or `atomic` on shared memory";
/// Parts of the standard library, whose first problem would say little about the cause.
const CAUSES: [(&str, &str); 2] = [
    (
        "library/std/src/io/stdio.rs",
        "uses the standard input or output: import `offload::kernel::println` by name",
    ),
    ("library/std/src/sync/", STD_ATOMIC),
];

/// `kernel` has had everything inlined into it that can be.
pub fn check(owner: &Owner, kernel: Value) -> Result<()> {
    let instructions = kernel.instructions();
    let find = |problem_of: &dyn Fn(Value) -> Option<String>| {
        (instructions.iter()).find_map(|it| Some((*it, problem_of(*it)?)))
    };
    // A call says more about the cause than the variables around it do.
    let found = find(&problem_of_call)
        .or_else(|| find(&problem_of_operands))
        .or_else(|| find(&|it| is_std_atomic(owner, it).then(|| STD_ATOMIC.into())));
    let Some((instruction, problem)) = found else {
        return Ok(());
    };
    let cause = (CAUSES.iter()).find(|(file, _)| source::is_from_file(owner, instruction, file));
    let problem = cause.map_or(&*problem, |(_, cause)| cause);
    Err(source::refusal(owner, instruction, problem))
}

fn problem_of_call(instruction: Value) -> Option<String> {
    let is_call = [Opcode::CALL, Opcode::CALL_BRANCH].contains(&instruction.opcode());
    let callee = is_call.then(|| instruction.callee())?;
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
    None
}

/// Whether it is a fence, or an atomic access that may be to a local variable.
fn is_std_atomic(owner: &Owner, instruction: Value) -> bool {
    let may_be_local = |object: &Object| match object {
        Object::Local(_) => true,
        // The language makes no `Atomic` of a local variable.
        Object::Unknown => {
            !source::is_from_file(owner, instruction, "offload-device/src/atomic.rs")
        }
        _ => false,
    };
    instruction.is_atomic()
        && (instruction.opcode() == Opcode::FENCE
            || (memory::accesses(instruction).iter()).any(|it| it.objects.iter().any(may_be_local)))
}
