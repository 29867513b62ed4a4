//! Works out where a function's pointers may point, whatever the order of its statements.

use std::collections::{BTreeSet, HashMap};

use super::effects::{Addresses, Storage, UNKNOWN, Variable, VariableId, Write};

/// How far pointers are followed from a parameter.
const MAX_DEPTH: usize = 4;

/// A piece of memory. At depth 0 it is the variable. A parameter also has greater depths: 1 is what
/// the caller's argument points to, and 2 is what the caller left a pointer to in there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Target {
    pub variable: VariableId,
    pub depth: usize,
}

pub(super) const ANYWHERE: Target = Target {
    variable: UNKNOWN,
    depth: 0,
};

pub(super) type Targets = BTreeSet<Target>;

pub(super) struct PointsTo<'a> {
    variables: &'a [Variable<'a>],
    stored: HashMap<Target, Targets>,
}

impl<'a> PointsTo<'a> {
    pub fn solve(variables: &'a [Variable<'a>], writes: &[Write<'_>]) -> Self {
        let stored = HashMap::new();
        let mut solution = Self { variables, stored };
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for write in writes.iter().filter(|write| !write.value.is_empty()) {
                let value = solution.resolve(&write.value);
                for target in solution.resolve(&write.to) {
                    let stored = solution.stored.entry(target).or_default();
                    has_grown |= !stored.is_superset(&value);
                    stored.extend(&value);
                }
            }
        }
        solution
    }

    pub fn resolve(&self, addresses: &Addresses) -> Targets {
        let targets = addresses.iter().flat_map(|address| {
            let variable = address.variable;
            let start = Targets::from([Target { variable, depth: 0 }]);
            (0..address.loads).fold(start, |targets, _| self.load(&targets))
        });
        targets.collect()
    }

    fn load(&self, targets: &Targets) -> Targets {
        let mut found = Targets::new();
        for target @ &Target { variable, depth } in targets {
            found.extend(self.stored.get(target).into_iter().flatten());
            found.extend(match self.variables[variable].storage {
                Storage::Parameter if depth < MAX_DEPTH => Some(Target {
                    variable,
                    depth: depth + 1,
                }),
                Storage::Parameter | Storage::Global => Some(ANYWHERE),
                _ => None,
            });
        }
        found
    }
}
