//! Rewrites each block of the CPU build so that the C compiler can vectorise it well.
//!
//! A *strip* is a run of neighbouring items in one row of a group, and its items are its *lanes*.
//! Most conditions in a kernel, such as `i < n`, hold for a whole strip or for none of it, and most
//! indices rise by one from lane to lane. A compiler cannot prove either, so it uses masks or
//! scalar code. But a *probe* can tell at run time, from the strip's first and last lane alone.
//!
//! A strip that passes its probe is *steady*. It runs a copy of the block in which those conditions
//! are constants, those indices are plainly contiguous, and the lanes go through each counted loop
//! side by side. Any other strip is halved, and the shortest run the block as it was written.
//!
//! This works on preprocessed text, and leaves a block alone if it holds anything unusual.

mod expressions;
mod halves;
mod probe;
mod statements;
mod steady;
mod text;

use self::expressions::{Names, Parser};
use self::steady::Writer;
use self::text::Text;
use crate::interface::{Interface, Kernel};
use crate::rules::tokens::{self, Token, group_end};
use crate::signatures::KERNEL_PREFIX;

/// The most lanes in a strip.
const MAX_LANES: u64 = 256;
/// A strip has a multiple of this many, so that no vector loop has a remainder.
const MIN_LANES: u64 = 8;
/// A required row of at most this many items is one strip, whose length the compiler then knows.
const SHORT_ROW: u64 = 32;
/// Most groups with several rows are this wide, so a kernel that uses y gets a copy for it.
const USUAL_TILE: u64 = 16;
const WIDTH: &str = "offload_self->geometry.size.x";
/// The first words of the loops that host.h makes of a row, and how many loops those are.
const ROW_START: [&str; 4] = ["for", "(", "uint64_t", "offload_row"];
const ROW_LOOPS: usize = 4;

/// Returns `preprocessed` with each block rewritten that gains by it.
pub(crate) fn rewrite(preprocessed: &str, interface: &Interface, is_gcc: bool) -> String {
    let tokens = tokens::split_all(preprocessed);
    let (mut rewritten, mut copied) = (String::new(), 0);
    let mut names = None;
    for (position, token) in tokens.iter().enumerate() {
        if let Some(name) = token.text.strip_prefix(KERNEL_PREFIX) {
            let kernel = interface.kernels.iter().find(|kernel| kernel.name == name);
            names =
                kernel.and_then(|kernel| Some((kernel, Names::of(&tokens, position, interface)?)));
        }
        let words = tokens[position..].iter().map(|token| token.text);
        if let Some((kernel, names)) = &names
            && token.offset >= copied
            && words.take(ROW_START.len()).eq(ROW_START)
            && let Some((code, next)) =
                row(preprocessed, &tokens[position..], kernel, names, is_gcc)
        {
            rewritten += &preprocessed[copied..token.offset];
            rewritten += &code;
            rewritten += &next.place.marker();
            copied = next.offset;
        }
    }
    rewritten + &preprocessed[copied..]
}

/// The code for the row whose loops `tokens` starts with, and the token after its block.
fn row<'a>(
    source: &'a str,
    mut tokens: &'a [Token<'a>],
    kernel: &Kernel,
    names: &Names<'a>,
    is_gcc: bool,
) -> Option<(String, &'a Token<'a>)> {
    let mut item = "";
    for _ in 0..ROW_LOOPS {
        // The last is `for (const offload_item NAME`.
        item = tokens.get(4)?.text;
        tokens = &tokens[group_end(tokens)..];
    }
    let block = Parser::block(tokens, item, names)?;
    let next = tokens.get(block.body.span.end)?;
    let text = Text::new(source, tokens);
    let as_written = text.of(&block.body.span);
    let is_unknown_pragma = |line: &str| line.starts_with("#pragma") && !line.contains("unroll");
    if as_written.lines().any(is_unknown_pragma) {
        return None;
    }

    let copy = |short_row| {
        strips(
            Writer::new(text.clone(), &block, item, is_gcc, short_row),
            &as_written,
        )
    };
    let code = match kernel.group_size {
        Some([x, ..]) if x < MIN_LANES => return None,
        Some([x, ..]) => copy(Some(x).filter(|&x| x <= SHORT_ROW))?,
        None if names.uses_y => format!(
            "if ({WIDTH} == {USUAL_TILE}) {} else {}",
            copy(Some(USUAL_TILE))?,
            copy(None)?
        ),
        None => copy(None)?,
    };
    Some((code, next))
}

/// A statement that runs one row.
fn strips(mut writer: Writer<'_>, as_written: &str) -> Option<String> {
    let (probe, steady) = writer.block()?;
    let as_written = writer.lanes(as_written, false);
    Some(match writer.short_row {
        Some(x) => format!(
            "{{ const uint32_t offload_start = 0, offload_length = {x};
               _Bool offload_steady = 1;
               {probe}
               if (offload_steady) {{ {steady} }} else {{ {as_written} }} }}"
        ),
        // After two misses in a row, probing the rest would most likely be in vain.
        None => format!(
            "for (uint32_t offload_start = 0, offload_most = {MAX_LANES}, offload_misses = 0;
                  offload_start < {WIDTH};) {{
               const uint32_t offload_left = {WIDTH} - offload_start;
               uint32_t offload_length =
                   (offload_left < offload_most ? offload_left : offload_most) & -{MIN_LANES}u;
               _Bool offload_steady = offload_length;
               {probe}
               if (offload_steady) {{
                 {steady}
                 offload_misses = 0;
               }} else if (offload_length > {MIN_LANES}) {{
                 offload_most = 0x80000000u >> __builtin_clz(offload_length - 1);
                 continue;
               }} else {{
                 if (!offload_length || offload_misses++) offload_length = offload_left;
                 {as_written}
               }}
               offload_start += offload_length;
               offload_most = {MAX_LANES};
             }}"
        ),
    })
}
