//! What a kernel source offers to Rust: its kernels, variables and the types in them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::rc::Rc;

/// Each list is in an order that does not depend on the compiler.
#[derive(Debug, Default)]
pub(crate) struct Interface {
    pub kernels: Vec<Kernel>,
    pub variables: Vec<Variable>,
    /// They are known once the CPU build is compiled.
    pub constants: Vec<Constant>,
    /// The names that may be constants, and the type of each enumerator's enum.
    pub constant_names: Vec<String>,
    pub enumerators: BTreeMap<String, Number>,
    /// Every struct that the above use, each after those that it contains.
    pub structs: Vec<Rc<Struct>>,
    /// Helper functions and constants that are not `static`.
    pub external_symbols: Vec<String>,
    /// The names of the `PER_ITEM` variables of all kernels.
    pub per_item_names: BTreeSet<String>,
    /// Likewise for `SHARED`.
    pub shared_names: BTreeSet<String>,
    /// The typedefs at file scope, and whether each is a struct, a union or an array.
    pub type_names: BTreeMap<String, bool>,
}

#[derive(Debug, Default)]
pub(crate) struct Kernel {
    pub name: String,
    pub params: Vec<Param>,
    pub uses_dynamic_shared: bool,
    /// From `REQUIRE_GROUP_SIZE`.
    pub group_size: Option<[u64; 3]>,
    /// The bytes of `PER_ITEM` that each item has.
    pub per_item_bytes: u64,
    /// The stack that the CPU build needs besides those. It is known once that is compiled.
    pub fixed_stack_bytes: u64,
}

#[derive(Debug)]
pub(crate) struct Param {
    pub name: String,
    pub passing: Passing,
    /// The value's type, or the type pointed to.
    pub ty: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Passing {
    Value,
    ConstPointer,
    MutablePointer,
}

/// A `MODULE_VARIABLE`.
#[derive(Debug)]
pub(crate) struct Variable {
    pub name: String,
    pub ty: Type,
}

/// A macro, an enumerator or a `const` variable, as Rust writes it.
#[derive(Debug)]
pub(crate) struct Constant {
    pub name: String,
    pub ty: String,
    pub value: String,
}

/// A type for which any bytes are a valid value.
#[derive(Clone, Debug)]
pub(crate) enum Type {
    Number(Number),
    Array(Box<Type>, u64),
    Struct(Rc<Struct>),
}

impl Type {
    pub fn size(&self) -> u64 {
        match self {
            Self::Number(number) => number.size,
            Self::Array(element, length) => element.size() * length,
            Self::Struct(layout) => layout.size,
        }
    }

    pub fn align(&self) -> u64 {
        match self {
            Self::Number(number) => number.size,
            Self::Array(element, _) => element.align(),
            Self::Struct(layout) => layout.align,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Number {
    pub kind: NumberKind,
    pub size: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum NumberKind {
    Signed,
    Unsigned,
    Float,
}

impl Number {
    pub fn c_name(self) -> String {
        match (self.kind, self.size * 8) {
            (NumberKind::Signed, bits) => format!("int{bits}_t"),
            (NumberKind::Unsigned, bits) => format!("uint{bits}_t"),
            (NumberKind::Float, 16) => "_Float16".into(),
            (NumberKind::Float, 32) => "float".into(),
            (NumberKind::Float, _) => "double".into(),
        }
    }
}

/// The Rust name.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter = match self.kind {
            NumberKind::Signed => 'i',
            NumberKind::Unsigned => 'u',
            NumberKind::Float => 'f',
        };
        write!(f, "{letter}{}", self.size * 8)
    }
}

#[derive(Debug)]
pub(crate) struct Struct {
    /// Its typedef name or tag, or a name made from the place where it is used.
    pub name: String,
    /// How C spells the type.
    pub c_name: String,
    pub size: u64,
    pub align: u64,
    pub fields: Vec<Field>,
}

#[derive(Debug)]
pub(crate) struct Field {
    pub name: String,
    pub offset: u64,
    pub ty: Type,
}
