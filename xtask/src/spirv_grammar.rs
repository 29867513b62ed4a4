//! `regen-grammar`: rewrites offload-image's table of SPIR-V operands from Khronos's grammar.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::packages::HEADERS;

const TABLE: &str = "crates/offload-image/src/spirv/grammar.rs";
/// How the name of an operand's kind ends if the operand's length depends on its value.
const OPEN_ENDED: &str = "Decoration ExecutionMode MemoryAccess LoopControl Operands \
                          LiteralContextDependentNumber LiteralSpecConstantOpInteger";

#[derive(clap::Args)]
pub struct Options {
    /// Write nothing, and fail if the committed file differs
    #[arg(long)]
    check: bool,
}

pub fn run(sh: &Shell, options: &Options) -> Result<()> {
    let folder = HEADERS.fetch(sh, "spirv")?.join("include/spirv/unified1");
    let read = |name| -> Result<Value> {
        let file = folder.join(format!("{name}.grammar.json"));
        Ok(serde_json::from_str(&sh.read_file(file)?)?)
    };
    let (core, opencl) = (read("spirv.core")?, read("extinst.opencl.std.100")?);
    let [major, minor, revision] =
        ["major_version", "minor_version", "revision"].map(|it| &core[it]);
    let (core, opencl) = (function("core", &core)?, function("opencl", &opencl)?);
    let source = format!(
        "//! The operands of every instruction of SPIR-V {major}.{minor} revision {revision}.
         //!
         //! Written by `cargo xtask regen-grammar`. Each letter is an operand: `T` the result's type, `R`
         //! the result, `i` an ID, `l` a literal word and `s` a string. `I` and `L` stand for any number of
         //! IDs and of words. What follows `?` is optional.

         /// The operands of a core or vendor instruction.
         {core}

         /// The operands of an `OpenCL.std` instruction.
         {opencl}"
    );
    let source = cmd!(sh, "rustfmt --edition 2024").stdin(source).read()? + "\n";
    if !options.check {
        return Ok(sh.write_file(TABLE, source)?);
    }
    let is_current = sh.read_file(TABLE)?.lines().eq(source.lines());
    ensure!(
        is_current,
        "{TABLE} differs from what `cargo xtask regen-grammar` writes"
    );
    Ok(())
}

/// A function from each opcode to its operands, with one arm for each list of operands.
fn function(name: &str, grammar: &Value) -> Result<String> {
    let mut opcodes = BTreeSet::new();
    for instruction in grammar["instructions"]
        .as_array()
        .context("no instructions")?
    {
        let opcode = instruction["opcode"].as_u64().context("no opcode")?;
        opcodes.insert((opcode, operands(instruction)));
    }
    let mut arms = Vec::<(&str, Vec<String>)>::new();
    let opcodes = Vec::from_iter(opcodes);
    for run in opcodes.chunk_by(|a, b| a.0 + 1 == b.0 && a.1 == b.1) {
        let pattern = match run {
            [(first, _), .., (last, _)] => format!("{first}..={last}"),
            _ => run[0].0.to_string(),
        };
        match arms.iter_mut().find(|(letters, _)| *letters == run[0].1) {
            Some((_, patterns)) => patterns.push(pattern),
            None => arms.push((&run[0].1, vec![pattern])),
        }
    }
    let arm = |(letters, patterns): (_, Vec<_>)| format!("{} => {letters:?},", patterns.join("|"));
    let arms = String::from_iter(arms.into_iter().map(arm));
    Ok(format!(
        "pub(super) fn {name}(opcode: u32) -> Option<&'static str> {{
             Some(match opcode {{ {arms} _ => return None }})
         }}"
    ))
}

fn operands(instruction: &Value) -> String {
    let name = instruction["opname"].as_str().unwrap_or_default();
    if name.starts_with("OpExtInst") && name != "OpExtInstImport" {
        return "TRilL".to_owned();
    }
    let mut all = String::new();
    for operand in instruction["operands"].as_array().into_iter().flatten() {
        let letters = match operand["kind"].as_str().unwrap_or_default() {
            "IdResultType" => "T",
            "IdResult" => "R",
            "IdRef" | "IdScope" | "IdMemorySemantics" | "PairIdRefIdRef" => "i",
            "LiteralString" => "s",
            "ImageOperands" => "lI",
            kind if OPEN_ENDED.split(' ').any(|end| kind.ends_with(end)) => "lL",
            _ => "l",
        };
        all += &match operand["quantifier"].as_str() {
            Some("?") if !all.contains('?') => format!("?{letters}"),
            Some("*") => letters.to_uppercase(),
            _ => letters.to_owned(),
        };
        if all.ends_with(['I', 'L']) {
            break;
        }
    }
    all
}
