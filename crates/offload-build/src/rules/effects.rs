//! What a function does, as far as the rules care: where it writes, and what it calls.

use std::collections::BTreeSet;

use super::tokens::Place;

/// An index into the table of all variables.
pub(super) type VariableId = usize;

/// Stands for any memory that cannot be named. Writing to it breaks no rule.
pub(super) const UNKNOWN: VariableId = 0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Variable<'a> {
    pub name: &'a str,
    pub storage: Storage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Storage {
    /// At file scope, or [`UNKNOWN`].
    Global,
    Parameter,
    /// Declared outside all blocks.
    Local,
    /// Declared in a block, or by `PER_ITEM`.
    PerItem,
    Shared,
}

/// The address of a variable, or what is found by following it: `&p`, `p` and `*p` are the variable
/// `p` with no, one and two loads. All fields and elements of a variable count as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Address {
    pub variable: VariableId,
    pub loads: usize,
}

/// Each address that a value may be or contain. A number has none.
pub(super) type Addresses = BTreeSet<Address>;

pub(super) fn address_of(variable: VariableId) -> Addresses {
    [Address { variable, loads: 0 }].into()
}

/// What is found at `addresses` after so many loads.
pub(super) fn load(addresses: &Addresses, loads: usize) -> Addresses {
    let follow = |address: &Address| Address {
        variable: address.variable,
        loads: address.loads + loads,
    };
    addresses.iter().map(follow).collect()
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Site<'a> {
    pub place: Place<'a>,
    pub in_block: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Write<'a> {
    pub to: Addresses,
    pub value: Addresses,
    pub site: Site<'a>,
    /// The function called at `site` that does the writing, if any.
    pub through: Option<&'a str>,
}

#[derive(Debug)]
pub(super) struct Call<'a> {
    /// None for a call through a pointer, and several where `_Generic` picks one.
    pub callees: Vec<&'a str>,
    pub arguments: Vec<Addresses>,
    pub result: VariableId,
    pub site: Site<'a>,
    /// Whether it lies in a branch of `_Generic`, which may not be the chosen one.
    pub is_optional: bool,
}

#[derive(Debug, Default)]
pub(super) struct Effects<'a> {
    pub parameters: Vec<VariableId>,
    pub writes: Vec<Write<'a>>,
    pub calls: Vec<Call<'a>>,
    pub returned: Addresses,
}
