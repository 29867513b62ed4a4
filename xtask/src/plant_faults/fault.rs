//! One fault, and how it is written into a source file.

use std::fmt;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Drop,
    DriverDestructor,
    DriverWait,
    Named,
    Condition,
    Statement,
}

impl Kind {
    pub fn title(self) -> &'static str {
        match self {
            Self::Drop => "skip a Drop",
            Self::DriverDestructor => "skip a driver's free",
            Self::DriverWait => "skip a driver's wait",
            Self::Named => "named",
            Self::Condition => "negate a condition",
            Self::Statement => "skip a statement",
        }
    }
}

/// What a fault does to its piece of code.
#[derive(Debug)]
pub enum Change {
    /// Leaves out a statement or a block.
    Skip,
    /// Inverts a boolean expression.
    Negate,
    /// Evaluates this in place of an expression.
    Replace(String),
}

#[derive(Debug)]
pub struct Fault {
    /// What turns it on. It is given once all faults are known.
    pub number: u16,
    /// Unique, and the same wherever in its crate the code moves to.
    pub name: String,
    pub kind: Kind,
    /// From the `crates` folder.
    pub file: String,
    pub line: usize,
    pub bytes: Range<usize>,
    pub change: Change,
}

impl Fault {
    /// The text to put before and after its code.
    fn wrapping(&self) -> (String, &'static str) {
        let is_on = format!("offload_core::planted::is_on({})", self.number);
        match &self.change {
            Change::Skip => (format!("{{ if !{is_on} {{ "), " } }"),
            Change::Negate => (format!("{is_on} != ("), ")"),
            Change::Replace(other) => (format!("(if {is_on} {{ {other} }} else {{ "), " })"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.name)
    }
}

/// `source` with each of `faults` behind its switch. Their code may nest, and keeps its lines.
pub fn rewrite<'a>(source: &str, faults: impl Iterator<Item = &'a Fault>) -> String {
    let mut insertions = Vec::new();
    for fault in faults {
        let ((before, after), Range { start, end }) = (fault.wrapping(), fault.bytes.clone());
        // At one position, inner code closes first, and then outer code opens first.
        let depth = (usize::MAX - (end - start), fault.number);
        insertions.push(((start, true, depth), before));
        insertions.push(((end, false, (!depth.0, !depth.1)), after.to_owned()));
    }
    insertions.sort();
    let (mut rewritten, mut copied) = (String::new(), 0);
    for ((position, ..), text) in &insertions {
        rewritten.extend([&source[copied..*position], text]);
        copied = *position;
    }
    rewritten + &source[copied..]
}
