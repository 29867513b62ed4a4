//! Scalar arguments that can be changed between replays.

use std::any::type_name;
use std::collections::HashMap;
use std::ops::Range;

use bytemuck::Pod;

use super::step::Step;
use crate::error::invalid;
use crate::{Error, ErrorKind, Result};

/// A scalar argument that [`Graph::set`](crate::Graph::set) can change. On a queue it is just its value.
///
/// A Rust kernel needs none of this, because its scalars have the names of its parameters.
#[derive(Clone, Debug)]
pub struct Named<T> {
    pub(crate) value: T,
    pub(crate) label: Label,
}

impl<T: Pod> Named<T> {
    /// Gives `value` a name, which any number of arguments of that type can share.
    #[inline]
    pub fn new(name: &'static str, value: T) -> Self {
        let label = Label::new::<T>(name, 0);
        Self { value, label }
    }
}

/// The name of some of an argument's bytes.
#[derive(Clone, Debug)]
pub struct Label {
    name: &'static str,
    type_name: &'static str,
    bytes: Range<usize>,
}

impl Label {
    /// For a `T` that starts at `offset`.
    #[inline(always)]
    pub fn new<T>(name: &'static str, offset: usize) -> Self {
        Self {
            name,
            type_name: type_name::<T>(),
            bytes: offset..offset + size_of::<T>(),
        }
    }
}

/// Where a graph has one named scalar.
struct Site {
    step: usize,
    argument: usize,
    label: Label,
}

/// A graph's scalars, by name.
#[derive(Default)]
pub(super) struct Scalars(HashMap<&'static str, Vec<Site>>);

impl Scalars {
    pub fn add(&mut self, step: usize, argument: usize, labels: &[Label]) {
        for label in labels {
            self.0.entry(label.name).or_default().push(Site {
                step,
                argument,
                label: label.clone(),
            });
        }
    }

    /// Writes `value` into `steps`, and calls `changed` with each step that then differs.
    pub fn set<T: Pod>(
        &self,
        steps: &mut [Step],
        name: &str,
        value: T,
        mut changed: impl FnMut(usize),
    ) -> Result<()> {
        let sites = self.0.get(name).ok_or_else(|| self.missing(name))?;
        let (given, value) = (type_name::<T>(), bytemuck::bytes_of(&value));
        let mut labels = sites.iter().map(|site| &site.label);
        if let Some(other) =
            labels.find(|it| (it.type_name, it.bytes.len()) != (given, value.len()))
        {
            let actual = other.type_name;
            return Err(invalid!("`{name}` has the type {actual}, not {given}"));
        }
        for site in sites {
            if let Step::Launch { arguments, .. } = &mut steps[site.step] {
                let bytes = &mut arguments[site.argument].bytes[site.label.bytes.clone()];
                if bytes != value {
                    bytes.copy_from_slice(value);
                    changed(site.step);
                }
            }
        }
        Ok(())
    }

    fn missing(&self, name: &str) -> Error {
        let mut names = Vec::from_iter(self.0.keys());
        names.sort_unstable();
        let message = format!("the graph has no scalar called `{name}`; it has {names:?}");
        Error::new(ErrorKind::NotFound, message)
    }
}
