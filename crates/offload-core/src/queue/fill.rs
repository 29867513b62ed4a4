//! Fills with a pattern of any length, although drivers take only a few.

use std::borrow::Cow;

use bytemuck::Pod;

use crate::error::invalid;
use crate::memory::view::Span;
use crate::profile::Work;
use crate::tracking::usage::Access;
use crate::{AnyQueue, Result, Target};

/// How much of a fill is uploaded, when the driver cannot do it. Copies on the device do the rest.
pub(crate) const SEED_BYTES: usize = 16 << 10;

impl AnyQueue {
    /// Queues setting each element of `target` to `value`.
    ///
    /// Calls `cuMemsetD8Async`, `cuMemsetD16Async`, `cuMemsetD32Async` or
    /// `zeCommandListAppendMemoryFill`. On HSA it is a kernel. A pattern that the driver does not take is uploaded and
    /// then doubled by copies.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the memory is of another context, or [any call's errors](crate::Error).
    #[doc(alias = "cuMemsetD8Async", alias = "cuMemsetD16Async")]
    #[doc(alias = "cuMemsetD32Async", alias = "zeCommandListAppendMemoryFill")]
    pub fn fill<T: Pod>(&self, target: impl Target<T>, value: T) -> Result<()> {
        match bytemuck::bytes_of(&value) {
            [] => self.check(),
            pattern => self.fill_bytes(target, pattern),
        }
    }

    /// Queues filling `target` with repeats of `pattern`, whose length must divide its size.
    ///
    /// # Errors
    ///
    /// `InvalidInput` for any other length. Otherwise as [`fill`](Self::fill).
    pub fn fill_bytes<T: Pod>(&self, mut target: impl Target<T>, pattern: &[u8]) -> Result<()> {
        self.check()?;
        let target = target.view_mut().0.as_bytes();
        self.check_owns(target.resource, "the target")?;
        if pattern.is_empty() {
            return Err(invalid!("the fill pattern is empty"));
        }
        if !target.len.is_multiple_of(pattern.len()) {
            let (pattern, target) = (pattern.len(), target.len);
            return Err(invalid!(
                "a pattern of {pattern} bytes does not divide a target of {target}"
            ));
        }
        if target.len == 0 {
            return Ok(());
        }
        let pattern = shortest_unit(pattern);
        let work = || Work::Transfer("fill", target.len);
        let filled = self.submit([(target.resource, Access::Write)], |queue, point| {
            // SAFETY: recording the use keeps the target alive, and others off it, until the fill
            // is done. Its context and the lengths were checked above.
            let filled = self.profiled(queue, work, |queue| unsafe {
                queue.fill(target.place(), pattern, target.len)
            })?;
            if !filled && let Some(track) = &self.timeline.track {
                track.cancel_span(point);
            }
            Ok(filled)
        })?;
        if filled {
            Ok(())
        } else {
            self.fill_by_doubling(target, pattern)
        }
    }

    fn fill_by_doubling(&self, target: Span<'_, u8>, pattern: &[u8]) -> Result<()> {
        let seed = seed_for(pattern, target.len);
        self.write_bytes(target.part(0, seed.len()), &seed)?;
        doublings(target, seed.len()).try_for_each(|(to, from)| self.copy_directly(to, from))
    }
}

/// The start of a fill of `bytes`: at least one `pattern`, and only whole ones.
fn seed_for(pattern: &[u8], bytes: usize) -> Cow<'_, [u8]> {
    match SEED_BYTES.min(bytes) / pattern.len() {
        0 | 1 => pattern.into(),
        repeats => pattern.repeat(repeats).into(),
    }
}

/// The copies, as target and source, that repeat the first `seeded` bytes of `target` throughout it.
pub(crate) fn doublings(
    target: Span<'_, u8>,
    seeded: usize,
) -> impl Iterator<Item = (Span<'_, u8>, Span<'_, u8>)> {
    let filled = std::iter::successors(Some(seeded), |filled| filled.checked_mul(2));
    filled
        .take_while(move |filled| *filled < target.len)
        .map(move |filled| {
            let len = filled.min(target.len - filled);
            (target.part(filled, len), target.part(0, len))
        })
}

/// The first 1, 2 or 4 bytes of `pattern` if it only repeats them, as zeros of any type do.
pub(crate) fn shortest_unit(pattern: &[u8]) -> &[u8] {
    let mut units = [1, 2, 4].into_iter().filter_map(|len| pattern.get(..len));
    units
        .find(|unit| pattern.chunks(unit.len()).all(|chunk| chunk == *unit))
        .unwrap_or(pattern)
}
