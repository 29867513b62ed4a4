//! Follows the addresses of a module's variables through code, to see whether it can write them.
//!
//! The order of instructions is ignored, and any use that is not understood counts as an escape.

use std::collections::HashSet;
use std::hash::Hash;

/// What some code does with its values, which are named by `V`.
pub(crate) struct PointerFlow<V> {
    /// The second is computed from the first.
    pub derived: Vec<(V, V)>,
    /// Addresses that are stored through.
    pub written: Vec<V>,
    /// Values that go to memory or to another function, from where any kernel may get them.
    pub escaped: Vec<V>,
}

impl<V> Default for PointerFlow<V> {
    fn default() -> Self {
        let (derived, written, escaped) = Default::default();
        Self {
            derived,
            written,
            escaped,
        }
    }
}

/// Which kernels can write a variable because of some code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Writers {
    None,
    /// Those that run the code.
    Callers,
    Any,
}

impl<V: Copy + Ord + Hash> PointerFlow<V> {
    pub fn writers(mut self, is_variable: impl Fn(V) -> bool) -> Writers {
        let sources = self.derived.iter().map(|(source, _)| *source);
        let mut pointers: HashSet<V> = sources.filter(|source| is_variable(*source)).collect();
        let mut pending = Vec::from_iter(pointers.iter().copied());
        if !pending.is_empty() {
            self.derived.sort_unstable();
        }
        while let Some(pointer) = pending.pop() {
            let first = (self.derived).partition_point(|(source, _)| *source < pointer);
            let uses = (self.derived[first..].iter()).take_while(|(source, _)| *source == pointer);
            let results = uses.map(|(_, result)| *result);
            pending.extend(results.filter(|result| pointers.insert(*result)));
        }
        let has_pointer =
            |values: &[V]| (values.iter()).any(|it| is_variable(*it) || pointers.contains(it));
        if has_pointer(&self.escaped) {
            Writers::Any
        } else if has_pointer(&self.written) {
            Writers::Callers
        } else {
            Writers::None
        }
    }
}
