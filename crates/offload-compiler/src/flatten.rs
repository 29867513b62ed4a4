//! Inlines a kernel, and all that it calls, into one function.

use std::collections::HashSet;
use std::iter;

use crate::llvm::{FUNCTION, Opcode, Owner, Value, ValueKind, attribute_kind};
use crate::{Result, panics};

/// Starts the names of the device library's `sin`, `exp` and so on. They are not inlined here, because
/// SPIR-V has its own.
pub const MATH: &str = "__offload_math_";
/// Starts those of its other stand-ins for the C library and the compiler's own.
const LIBRARY: &str = "__offload_library_";

/// Finds constants and takes values out of memory, but leaves the flow of control as it is written.
pub const SIMPLIFY: &str = "function(lower-expect,sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,sroa,\
                            early-cse<memssa>,instcombine<no-verify-fixpoint>,dse,adce,simplifycfg),globaldce";

/// Makes the host's module fit to be cut into kernels.
pub fn prepare(owner: &Owner, is_root: impl Fn(&str) -> bool) -> Result<()> {
    owner.link(include_str!("common.ll"))?;
    owner.module.set_inline_asm(c"", 0);
    owner.module.set_source_name(c"", 0);
    for alias in iter::successors(owner.module.first_alias(), |alias| alias.next_alias()) {
        alias.replace_uses(alias.aliasee());
        alias.internalize();
    }
    for global in owner.globals() {
        match global.name().starts_with("llvm.") {
            true => global.delete_global(),
            false => global.internalize(),
        }
    }
    for function in owner.functions() {
        if !is_root(&function.name())
            && ![MATH, LIBRARY]
                .iter()
                .any(|start| function.name().starts_with(start))
        {
            function.internalize();
        }
    }
    panics::cut_off(owner);
    owner.run("globaldce,function(lower-invoke,simplifycfg)")?;

    for function in owner.functions() {
        for key in [
            "target-cpu",
            "target-features",
            "tune-cpu",
            "probe-stack",
            "frame-pointer",
        ] {
            function.remove_string_attribute(FUNCTION, key.as_ptr(), key.len() as u32);
        }
        for name in [
            "noinline",
            "alwaysinline",
            "optnone",
            "uwtable",
            "nonlazybind",
        ] {
            function.remove_enum_attribute(FUNCTION, attribute_kind(name));
        }
        if function.is_declaration() {
            describe_intrinsic(owner, function);
            continue;
        }
        owner.add_attributes(function, FUNCTION, &["nounwind", "convergent"]);
        function.set_section(c"");
        if function.has_personality() {
            function.set_personality(None);
        }
        for instruction in function.instructions() {
            match instruction.opcode() {
                Opcode::CALL => {
                    instruction.remove_call_attribute(FUNCTION, attribute_kind("noinline"))
                }
                // Otherwise one in a local variable would become a register, and escape being refused.
                Opcode::LOAD | Opcode::STORE if instruction.is_atomic() => {
                    instruction.set_volatile(true)
                }
                _ => {}
            }
            call_library(owner, instruction);
        }
    }
    owner.run("globaldce")
}

/// Tells LLVM what it may do with a call of one of the functions that the device library declares.
fn describe_intrinsic(owner: &Owner, function: Value) {
    let attributes: &[&str] = match function.name().strip_prefix("__offload_") {
        Some("barrier" | "shuffle" | "ballot" | "uniform" | "needs_barrier") => &["convergent"],
        Some("shared" | "scratch" | "publish" | "signature" | "per_item" | "catch" | "leave")
        | None => &[],
        Some(_) => &["memory", "willreturn", "speculatable", "nosync"],
    };
    owner.add_attributes(function, FUNCTION, attributes);
    // Later it could not tell, because zero is an address within shared memory.
    if ["__offload_shared", "__offload_scratch"].contains(&&*function.name()) {
        const RESULT: u32 = 0;
        owner.add_attributes(function, RESULT, &["nonnull"]);
    }
}

/// If the C library or the compiler's own would do `instruction`, has the device library do it.
fn call_library(owner: &Owner, instruction: Value) {
    const OPERATIONS: [(Opcode, &str); 7] = [
        (Opcode::FREM, "fmod"),
        (Opcode::UDIV, "udiv"),
        (Opcode::SDIV, "sdiv"),
        (Opcode::UREM, "urem"),
        (Opcode::SREM, "srem"),
        (Opcode::UI_TO_FP, "uitofp"),
        (Opcode::SI_TO_FP, "sitofp"),
    ];
    let (called, opcode) = (instruction.called_name(), instruction.opcode());
    let operation = OPERATIONS.iter().find(|(known, _)| *known == opcode);
    let (name, arguments) = match (operation, called.strip_prefix("llvm.")) {
        (Some((_, name)), _) => (*name, instruction.operands().collect()),
        (_, Some(intrinsic)) => (
            intrinsic.split('.').next().unwrap_or_default(),
            instruction.arguments(),
        ),
        _ if called.is_empty() => return,
        _ if called == "bcmp" => ("memcmp", instruction.arguments()),
        _ => (&*called, instruction.arguments()),
    };
    // The types choose between `sin` and `sinf`, and leave out the divisions that a GPU has.
    let types = Vec::from_iter(arguments.iter().map(|argument| argument.ty()));
    let function = [(MATH, ""), (MATH, "f"), (LIBRARY, ""), (LIBRARY, "f")]
        .iter()
        .filter_map(|(start, end)| owner.function(&format!("{start}{name}{end}")))
        .find(|function| function.value_type() == instruction.ty().returned_from(&types));
    if let Some(function) = function {
        instruction.replace_with(owner.before(instruction).call(function, &arguments));
    }
}

/// Inlines into `root` all that it calls, except the functions that are `kept`. Those get the same done
/// to them. What is left afterwards is recursion.
pub fn inline(owner: &Owner, root: &str, is_kept: impl Fn(Value) -> bool) -> Result<()> {
    let always = attribute_kind("alwaysinline");
    // Simplifying can turn a call through a pointer into a direct one.
    loop {
        let (mut seen, mut open, mut is_done) =
            (HashSet::new(), Vec::from_iter(owner.function(root)), true);
        while let Some(caller) = open.pop() {
            for callee in caller.instructions().into_iter().filter_map(Value::called) {
                if callee.is_declaration() || !seen.insert(callee) {
                    continue;
                }
                open.push(callee);
                if !is_kept(callee) && callee.enum_attribute(FUNCTION, always).is_none() {
                    owner.add_attributes(callee, FUNCTION, &["alwaysinline"]);
                    is_done = false;
                }
            }
        }
        if is_done {
            return Ok(());
        }
        owner.run("always-inline,globaldce,function(sroa,instsimplify,early-cse,simplifycfg)")?;
    }
}

/// Removes what would keep local variables in memory: the marks of their lifetimes, which must name
/// the variable itself, and the volatile reads with which `libm` raises floating-point flags.
pub fn free_locals(owner: &Owner) {
    for instruction in owner.functions().into_iter().flat_map(Value::instructions) {
        if instruction.called_name().starts_with("llvm.lifetime.") {
            instruction.erase();
        } else if instruction.opcode() == Opcode::LOAD
            && !instruction.is_atomic()
            && instruction.operand(0).operation() == Some(Opcode::ALLOCA)
        {
            instruction.set_volatile(false);
        }
    }
}

/// Replaces `function` with a declaration of the same name.
pub fn forget_body(owner: &Owner, function: Value) -> Value {
    let name = function.name();
    function.set_name("");
    function.internalize();
    let declaration = owner.declare(&name, function.value_type());
    function.replace_uses(declaration);
    declaration
}

/// The functions and variables that a constant names.
pub fn symbols_in(constant: Value, found: &mut Vec<Value>) {
    match constant.kind() {
        ValueKind::FUNCTION | ValueKind::ALIAS => found.push(constant),
        ValueKind::GLOBAL if !found.contains(&constant) => {
            found.push(constant);
            constant
                .initializer()
                .into_iter()
                .for_each(|value| symbols_in(value, found));
        }
        ValueKind::GLOBAL => {}
        _ if constant.is_constant() => constant.operands().for_each(|part| symbols_in(part, found)),
        _ => {}
    }
}
