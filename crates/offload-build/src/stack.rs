//! How much stack each kernel's CPU build needs, from what the C compiler reports.

use crate::error::{Error, Result};
use crate::interface::Interface;
use crate::source::Source;

/// The instruction sets for which host.h makes a copy of each kernel.
const COPIES: [&str; 4] = ["", "baseline_", "avx2_", "avx512_"];

/// Sets each kernel's `fixed_stack_bytes` from the text that `-fstack-usage` wrote.
///
/// Nothing recurses, so no chain of calls needs more than the kernel's frame and those of all the
/// functions that were not inlined.
pub(crate) fn assign(report: &str, source: &Source, interface: &mut Interface) -> Result<()> {
    let mut helpers = 0_u64;
    let kernel_prefix = source.symbol("kernel", "");
    for line in report.lines() {
        let (function, bytes) = frame(line)
            .ok_or_else(|| Error::new(format!("cannot read this stack usage: {line:?}")))?;
        let name = (COPIES.iter())
            .find_map(|copy| function.strip_prefix(copy)?.strip_prefix(&kernel_prefix));
        match (interface.kernels.iter_mut()).find(|kernel| Some(&*kernel.name) == name) {
            Some(kernel) => kernel.fixed_stack_bytes = kernel.fixed_stack_bytes.max(bytes),
            None => helpers = helpers.saturating_add(bytes),
        }
    }
    for kernel in &mut interface.kernels {
        kernel.fixed_stack_bytes = kernel.fixed_stack_bytes.saturating_add(helpers);
    }
    Ok(())
}

/// Reads `place:function`, the bytes and a remark, with tabs in between.
fn frame(line: &str) -> Option<(&str, u64)> {
    let mut fields = line.rsplit('\t').skip(1);
    let bytes = fields.next()?.parse().ok()?;
    let function = fields.next()?.rsplit(':').next()?;
    // GCC adds a suffix such as `.isra` to a function that it has specialised.
    Some((function.split('.').next()?, bytes))
}
