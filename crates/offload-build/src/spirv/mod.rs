//! Rewrites optimised LLVM IR into what LLVM's SPIR-V back end and Intel's compilers get right.
//!
//! The other back ends have a step that replaces what their hardware lacks. This one widens an odd
//! integer type without clearing the new bits, stops at one of more than 64 bits, and emits
//! instructions that drivers refuse. clang can run no chosen pass on IR, so the step is here, and
//! works on the text. Each rule replaces one instruction by simpler ones, to which the rules are
//! applied in turn. The driver optimises the result again.

mod instruction;
mod intrinsics;
mod odd_integers;
mod switches;
mod wide_integers;

use instruction::{Instruction, is_native, part_name, width, widths};

/// Bounds the work on one instruction, which grows with the square of its width.
const MAX_BITS: u32 = 256;

/// The error is the first line that SPIR-V cannot express.
pub(crate) fn legalize(ir: &str) -> Result<String, String> {
    let mut output = Output::default();
    for line in switches::lower(ir).lines() {
        // LLVM declares an intrinsic by itself, so the unused ones can go with the rest.
        let is_needless = line.starts_with("declare") && line.contains("@llvm.");
        match Instruction::parse(line) {
            Some(instruction) if output.rewrite(&instruction) => {}
            _ if is_needless && !widths(line).all(is_native) => {}
            _ => output.keep(line),
        }
    }
    output.refused.map_or(Ok(output.text), Err)
}

#[derive(Default)]
struct Output {
    text: String,
    temporaries: usize,
    refused: Option<String>,
}

impl Output {
    fn keep(&mut self, line: &str) {
        if !line.starts_with('!') && !widths(line).all(is_native) {
            self.refused.get_or_insert_with(|| line.trim().into());
        }
        self.text.extend([line, "\n"]);
    }

    /// False if no rule applies.
    fn rewrite(&mut self, instruction: &Instruction) -> bool {
        let mut widths = instruction.words.iter().flat_map(|word| widths(word));
        widths.all(|bits| bits <= MAX_BITS)
            && (self.expand_intrinsic(instruction))
                .or_else(|| self.split_overflow_pair(instruction))
                .or_else(|| self.mend_conversion(instruction))
                .or_else(|| self.promote(instruction))
                .or_else(|| self.split(instruction))
                .is_some()
    }

    /// The conversions between native types that the back end gets wrong.
    fn mend_conversion(&mut self, instruction: &Instruction) -> Option<()> {
        let result = instruction.result;
        match instruction.words[..] {
            // It gives +1 for true.
            ["sitofp", "i1", bit, "to", float] => {
                self.define(
                    result,
                    &format!("select i1 {bit}, {float} -1.0, {float} 0.0"),
                );
            }
            // It joins this and a `zext` of the result into an `and` of the wrong type.
            ["trunc", from, value, "to", to] if width(from).is_some_and(is_native) => {
                let bits = width(to).filter(|&bits| is_native(bits))?;
                let truncated = part_name("truncated", result);
                self.keep(&format!("  {truncated} = trunc {from} {value} to {to}"));
                self.copy(result, bits, &truncated);
            }
            _ => return None,
        }
        Some(())
    }

    /// Adds one instruction, or what replaces it.
    fn emit(&mut self, line: &str) {
        if !Instruction::parse(line).is_some_and(|instruction| self.rewrite(&instruction)) {
            self.keep(line);
        }
    }

    fn define(&mut self, name: &str, operation: &str) {
        self.emit(&format!("  {name} = {operation}"));
    }

    /// Gives the result a new name, and returns that.
    fn value(&mut self, operation: &str) -> String {
        self.temporaries += 1;
        let name = format!("%legal.{}", self.temporaries);
        self.define(&name, operation);
        name
    }

    /// Extends by `zext` or `sext`, truncates or copies, as the widths require.
    fn resize(&mut self, extend: &str, value: &str, from: u32, to: u32) -> String {
        match from.cmp(&to) {
            std::cmp::Ordering::Less => op!(self, "{extend} i{from} {value} to i{to}"),
            std::cmp::Ordering::Equal => value.into(),
            std::cmp::Ordering::Greater => op!(self, "trunc i{from} {value} to i{to}"),
        }
    }

    /// LLVM has no instruction for a copy.
    fn copy(&mut self, name: &str, bits: u32, value: &str) {
        self.define(name, &format!("or i{bits} {value}, 0"));
    }
}

/// [`Output::value`] of a formatted operation.
macro_rules! op {
    ($output:expr, $($format:tt)*) => {{
        let operation = format!($($format)*);
        $output.value(&operation)
    }};
}
use op;
