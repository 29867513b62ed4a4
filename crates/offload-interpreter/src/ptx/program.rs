//! A module as the interpreter runs it.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::compute::Computation;
use super::modifiers::Type;

/// Generic addresses show shared and local memory in windows of 4 GiB, where nothing else can be.
pub(super) const SHARED_WINDOW: u64 = 0x7E00 << 48;
pub(super) const LOCAL_WINDOW: u64 = 0x7F00 << 48;
/// A function's address is this plus its index.
pub(super) const FUNCTIONS: u64 = 0x7D00 << 48;
/// Where dynamic shared memory starts. The static variables follow, far apart.
pub(super) const DYNAMIC_SHARED: u64 = 1 << 20;
/// The most local memory that CUDA gives a thread.
pub(super) const MAX_STACK_BYTES: usize = 512 << 10;

#[derive(Default)]
pub(super) struct Program {
    pub code: Vec<Instruction>,
    /// Where each instruction came from.
    pub origins: Vec<Origin>,
    pub functions: Vec<Function>,
    pub kernels: HashMap<String, usize>,
    pub variables: Vec<Variable>,
    pub shared: Vec<SharedVariable>,
    /// The shared variables that device functions name.
    pub shared_by_functions: BTreeSet<usize>,
    pub files: HashMap<FileId, String>,
}

/// The index of a joined module, and a file's number within that.
pub(super) type FileId = (u32, u32);

pub(super) struct Origin {
    pub text: Range<usize>,
    /// Its line, and the line that this was inlined at.
    pub source: [Option<SourceLine>; 2],
}

#[derive(Clone, Copy)]
pub(super) struct SourceLine {
    pub file: FileId,
    pub line: u32,
}

#[derive(Default)]
pub(super) struct Function {
    pub name: String,
    pub is_kernel: bool,
    /// None if it is only declared.
    pub entry: Option<u32>,
    pub registers: usize,
    /// The parameters and local variables in a call's frame, in order.
    pub slots: Vec<(String, Slot)>,
    pub params: Vec<Slot>,
    pub results: Vec<Slot>,
    /// The shared variables that it names.
    pub shared: Vec<usize>,
    /// The functions that it names.
    pub callees: Vec<usize>,
    /// From `.maxntid`.
    pub max_group_size: Option<[u32; 3]>,
    /// From `.reqntid`.
    pub group_size: Option<[u32; 3]>,
}

/// Some bytes of a frame.
pub(super) type Slot = Range<usize>;

/// A variable that lives as long as its module.
#[derive(Debug)]
pub struct Variable {
    /// Its name, with a suffix if that of another is the same.
    pub name: String,
    /// Its size in bytes.
    pub size: usize,
    /// The start of its first value, without the addresses in it.
    pub(super) bytes: Vec<u8>,
    pub(super) relocations: Vec<Relocation>,
}

/// A part of a variable's first value that is `(address of variable + addend) >> shift`.
#[derive(Debug)]
pub(super) struct Relocation {
    pub place: Range<usize>,
    pub variable: usize,
    pub addend: u64,
    pub shift: u32,
}

pub(super) struct SharedVariable {
    pub name: String,
    pub addresses: Range<u64>,
}

pub(super) struct Instruction {
    /// It is skipped unless this is true.
    pub guard: Option<Operand>,
    pub op: Op,
}

/// An index into a call's registers. Each has 64 bits, of which a reader ignores those above its type.
pub(super) type Register = u32;
/// Takes results that nothing reads.
pub(super) const SINK: Register = 0;
pub(super) const CARRY: Register = 1;

#[derive(Clone, Copy)]
pub(super) enum Operand {
    Register(Register),
    Not(Register),
    Constant(u64),
    /// The address of a module's variable.
    Variable(u32),
    /// The local address of an offset in the frame.
    Frame(u32),
    Special(Special),
}

#[derive(Clone, Copy)]
pub(super) enum Special {
    Item(u8),
    GroupSize(u8),
    Group(u8),
    Groups(u8),
    Lane,
    Warp,
    /// The lanes below this one, this one, and those above: each if its flag is set.
    LaneMask([bool; 3]),
    DynamicSharedBytes,
    Clock,
}

pub(super) enum Op {
    Compute {
        to: [Register; 2],
        from: [Operand; 4],
        function: Computation,
        /// The type, if it only chooses among the bits of its sources.
        selects: Option<Type>,
    },
    /// Splits a value into `to`, from its low bits on.
    Unpack {
        to: Vec<Register>,
        from: Operand,
        bits: u32,
    },
    Load {
        to: Vec<Register>,
        place: Place,
        /// Whether any instruction reads what it loads. If not, no compiler speculated it.
        is_used: bool,
    },
    Store {
        from: Vec<Operand>,
        place: Place,
    },
    /// Stores `function` of the old value and `from`.
    Atomic {
        to: Register,
        from: [Operand; 2],
        place: Place,
        function: Computation,
    },
    Fence,
    /// Lets the other items run.
    Yield,
    Branch(u32),
    BranchTable(Operand, Vec<u32>),
    Call {
        callee: Operand,
        arguments: Vec<Slot>,
        results: Vec<Slot>,
    },
    Return,
    Exit,
    Trap,
    Barrier(Barrier),
    Warp(Collective),
    Unsupported,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StateSpace {
    Generic,
    /// Constants too.
    Global,
    Shared,
    /// Parameters too.
    Local,
}

/// A memory operand, and how it is accessed.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub space: StateSpace,
    pub base: Operand,
    pub offset: u64,
    pub element: Type,
    /// Volatile or atomic.
    pub is_strong: bool,
    pub releases: bool,
}

pub(super) struct Barrier {
    pub id: Operand,
    /// How many items take part, if not all.
    pub count: Option<Operand>,
    pub waits: bool,
    /// Whether all items must reach this very instruction.
    pub aligned: bool,
    pub reduction: Option<(Register, Vote, Operand)>,
}

/// An instruction that the lanes of a warp execute together.
pub(super) struct Collective {
    pub exchange: Exchange,
    pub to: [Register; 2],
    pub from: [Operand; 3],
    /// The lanes that take part. None means those that happen to be there.
    pub members: Option<Operand>,
}

pub(super) enum Exchange {
    Barrier,
    Shuffle(Shuffle),
    Vote(Vote),
    MatchAny(Type),
    MatchAll(Type),
    Reduce(Computation),
}

#[derive(Clone, Copy)]
pub(super) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy)]
pub(super) enum Vote {
    All,
    Any,
    Uniform,
    Ballot,
    Count,
}

impl Program {
    /// The bytes of the shared variables that a kernel names, or a function that it leads to.
    pub fn shared_bytes(&self, kernel: usize) -> u64 {
        let (mut reached, mut unvisited) = (BTreeSet::from([kernel]), vec![kernel]);
        while let Some(next) = unvisited.pop() {
            let callees = self.functions[next].callees.iter();
            unvisited.extend(callees.filter(|&&callee| reached.insert(callee)));
        }
        let named = reached.iter().flat_map(|&it| &self.functions[it].shared);
        let named = BTreeSet::from_iter(named)
            .into_iter()
            .map(|&it| &self.shared[it]);
        named.map(|it| it.addresses.end - it.addresses.start).sum()
    }

    /// The shared variables that `kernel` or any device function names.
    pub fn shared_of<'a>(
        &'a self,
        kernel: &'a Function,
    ) -> impl Iterator<Item = &'a SharedVariable> {
        let named: BTreeSet<_> = kernel
            .shared
            .iter()
            .chain(&self.shared_by_functions)
            .collect();
        named.into_iter().map(|&index| &self.shared[index])
    }
}

impl Function {
    pub fn frame_bytes(&self) -> usize {
        self.slots.last().map_or(0, |(_, slot)| slot.end)
    }
}

impl Variable {
    /// The start of its first value, given the address of each variable. The rest is zeros.
    pub fn initial_value(&self, addresses: &[u64]) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        for relocation in &self.relocations {
            let base = addresses.get(relocation.variable).copied().unwrap_or(0);
            let value = base.wrapping_add(relocation.addend) >> relocation.shift;
            let place = &mut bytes[relocation.place.clone()];
            place.copy_from_slice(&value.to_le_bytes()[..place.len()]);
        }
        bytes
    }
}
