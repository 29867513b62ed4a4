//! NVIDIA's PTX.
//!
//! `parse` turns the text into a `program`, in which `compute` supplies each instruction that only
//! maps values to values. `run` executes it, one item at a time.

mod compute;
mod modifiers;
mod parse;
mod program;
mod run;

use std::fmt;

pub use self::program::Variable;
use self::program::{Origin, Program, SourceLine};
use crate::{Fault, Launch};

/// A PTX module, ready to run.
pub struct Module {
    text: String,
    program: Program,
}

/// What a kernel declares about its groups.
#[derive(Clone, Copy, Debug, Default)]
pub struct Resources {
    /// The bytes of its static shared variables, without padding.
    pub shared_bytes: u32,
    /// The most items that it allows.
    pub max_items: Option<u32>,
    /// The one size that it allows.
    pub group_size: Option<[u32; 3]>,
}

impl Module {
    /// Reads a module, or several that were joined to link them.
    ///
    /// An instruction that the interpreter does not know is an error only when an item reaches it.
    ///
    /// # Errors
    ///
    /// The line and the cause, if a declaration cannot be read.
    pub fn parse(text: String) -> Result<Self, String> {
        let program = parse::module(&text)?;
        Ok(Self { text, program })
    }

    /// Its `.global` and `.const` variables, for which the caller provides the memory.
    pub fn variables(&self) -> &[Variable] {
        &self.program.variables
    }

    /// What the kernel of that name declares.
    pub fn resources(&self, kernel: &str) -> Resources {
        let Some(&index) = self.program.kernels.get(kernel) else {
            return Resources::default();
        };
        let kernel = &self.program.functions[index];
        let largest = kernel.group_size.or(kernel.max_group_size);
        Resources {
            shared_bytes: self.program.shared_bytes(index) as u32,
            max_items: largest.map(|size| size.into_iter().fold(1, u32::saturating_mul)),
            group_size: kernel.group_size,
        }
    }

    /// Runs a kernel on the bytes of each argument, and returns how many instructions that took.
    /// `variables` has the address of each of [`variables`](Self::variables).
    ///
    /// # Errors
    ///
    /// The first thing that the kernel does wrong.
    pub fn run(
        &self,
        launch: Launch<'_>,
        arguments: &[impl AsRef<[u8]>],
        variables: &[u64],
    ) -> Result<u64, Fault> {
        let arguments: Vec<_> = arguments.iter().map(AsRef::as_ref).collect();
        run::launch(self, launch, &arguments, variables)
    }

    /// Where an instruction is, for a report.
    fn locate(&self, pc: u32) -> String {
        let Some(Origin { text, source }) = self.program.origins.get(pc as usize) else {
            return "its start".into();
        };
        let line = self.text[..text.start].matches('\n').count() + 1;
        let words: Vec<_> = self.text[text.clone()].split_whitespace().collect();
        let ptx = format!("PTX line {line}, `{}`", words.join(" "));
        let name = |&SourceLine { file, line }: &SourceLine| {
            Some(format!("{}:{line}", self.program.files.get(&file)?))
        };
        let lines: Vec<_> = source.iter().flatten().filter_map(name).collect();
        match lines.is_empty() {
            true => ptx,
            false => format!("{} ({ptx})", lines.join(", inlined at ")),
        }
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Module of {} instructions", self.program.code.len())
    }
}
