//! Tells which memory an instruction touches, and places a kernel's shared memory.

use std::collections::HashSet;

use crate::cfg::Cfg;
use crate::llvm::{Opcode, Owner, SHARED_SPACE, Value, ValueKind};
use crate::{Result, source};

pub const STOP_FLAG: &str = "__offload_stop_flag";
/// What NVIDIA's GPUs give a kernel that does not ask for more at its launch.
const MAX_SHARED_BYTES: u64 = 48 << 10;

/// What a pointer may point into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    /// A variable of one item.
    Local(Value),
    /// A parameter of the kernel.
    Buffer(Value),
    Shared(Value),
    StopFlag,
    Constant,
    /// The pointer came out of memory or out of an integer.
    Unknown,
}

/// The pointers of which `pointer` is an offset, a cast or a choice.
pub fn sources(pointer: Value) -> Vec<Value> {
    match pointer.operation() {
        Some(Opcode::GEP | Opcode::ADDRSPACE_CAST | Opcode::FREEZE) => vec![pointer.operand(0)],
        Some(Opcode::SELECT) => pointer.operands().skip(1).collect(),
        Some(Opcode::PHI) => pointer.operands().collect(),
        _ => Vec::new(),
    }
}

pub fn objects(pointer: Value) -> Vec<Object> {
    let (mut seen, mut open, mut found) = (HashSet::new(), vec![pointer], Vec::new());
    while let Some(pointer) = open.pop() {
        if !seen.insert(pointer) {
            continue;
        }
        let sources = sources(pointer);
        match (pointer.operation(), pointer.kind()) {
            _ if !sources.is_empty() => open.extend(sources),
            (Some(Opcode::ALLOCA), _) => found.push(Object::Local(pointer)),
            (Some(Opcode::CALL), _) => found.push(match &*pointer.called_name() {
                "__offload_shared" | "__offload_scratch" => Object::Shared(pointer),
                STOP_FLAG => Object::StopFlag,
                _ => Object::Unknown,
            }),
            (_, ValueKind::ARGUMENT) => found.push(Object::Buffer(pointer)),
            (_, ValueKind::GLOBAL) if pointer.is_read_only() => found.push(Object::Constant),
            (_, ValueKind::GLOBAL) => found.push(Object::Shared(pointer)),
            // Null, or the dangling pointer of an empty slice.
            _ if pointer.is_constant() => {}
            _ => found.push(Object::Unknown),
        }
    }
    found
}

pub struct Access {
    pub objects: Vec<Object>,
    pub is_write: bool,
}

pub fn accesses(instruction: Value) -> Vec<Access> {
    let access = |operand, is_write| Access {
        objects: objects(instruction.operand(operand)),
        is_write,
    };
    match instruction.opcode() {
        Opcode::LOAD => vec![access(0, false)],
        Opcode::STORE => vec![access(1, true)],
        Opcode::ATOMIC_RMW | Opcode::CMPXCHG => vec![access(0, false), access(0, true)],
        Opcode::CALL => match instruction.called_name().split('.').nth(1) {
            Some("memcpy" | "memmove") => vec![access(1, false), access(0, true)],
            Some("memset") => vec![access(0, true)],
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

/// Gives each request for shared memory a variable of its own.
pub fn place_shared(owner: &Owner, cfg: &Cfg) -> Result<()> {
    let variable = |name: &str, bytes: u64, alignment: u64| {
        let ty = owner.context.int(8).array(bytes.max(1));
        let global = owner.module.add_global(ty, c"", SHARED_SPACE);
        global.set_name(name);
        global.set_initializer(ty.undef());
        // Sixteen bytes let neighbouring elements move together.
        global.set_alignment(alignment.max(bytes.clamp(4, 16).next_power_of_two()) as u32);
        global.internalize();
        global.constant_space_cast(owner.context.pointer(0))
    };
    let flag = variable("stop_flag", 4, 4);
    owner
        .calls_of(STOP_FLAG)
        .into_iter()
        .for_each(|call| call.replace_with(flag));

    let requests = owner.calls_of("__offload_shared");
    if let Some(call) = requests.iter().find(|call| cfg.is_in_loop(**call)) {
        return Err(source::refusal(
            owner,
            *call,
            "makes shared memory inside a loop: make it before the loop",
        ));
    }
    // The stop flag has the first 16.
    let mut total = 16;
    for (index, call) in requests
        .into_iter()
        .chain(owner.calls_of("__offload_scratch"))
        .enumerate()
    {
        let [bytes, alignment] =
            [0, 1].map(|index| call.operand(index).as_int().unwrap_or(MAX_SHARED_BYTES));
        total += bytes.next_multiple_of(16);
        if total > MAX_SHARED_BYTES {
            let problem = format!(
                "needs at least {total} bytes of shared memory, and the limit is {MAX_SHARED_BYTES}"
            );
            return Err(source::refusal(owner, call, &problem));
        }
        call.replace_with(variable(&format!("shared_{index}"), bytes, alignment));
    }
    Ok(())
}

/// The size of the local variables of all the module's functions.
pub fn local_bytes(owner: &Owner) -> u64 {
    let instructions = owner.functions().into_iter().flat_map(Value::instructions);
    let locals = instructions.filter(|it| it.opcode() == Opcode::ALLOCA);
    let sizes = locals.map(|local| owner.module.data_layout().size_of(local.allocated_type()));
    sizes.fold(0, u64::saturating_add)
}

/// The size that the kernel's `PerItem`s have on the CPU. Removes their marks.
pub fn take_per_item_bytes(owner: &Owner) -> u64 {
    let marks = owner.calls_of("__offload_per_item");
    let bytes = marks.iter().filter_map(|it| it.operand(0).as_int()).sum();
    marks.into_iter().for_each(Value::erase);
    bytes
}
