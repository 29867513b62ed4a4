//! Clang offload bundles, as `clang-offload-bundler` and `hipcc --genco` write them.

use super::Item;
use crate::error::{Result, ensure};
use crate::limits;
use crate::reader::{Reader, slice};
use crate::sniff::CLANG_BUNDLE_MAGIC;

/// Reads the bundle at the start of `rest`, and moves past it.
pub(super) fn read<'a>(rest: &mut &'a [u8]) -> Result<Vec<Item<'a>>> {
    let mut table = Reader::at(rest, CLANG_BUNDLE_MAGIC.len() as u64, "the table of images");
    let count = table.u64()?;
    ensure!(
        count <= limits::IMAGES as u64,
        TooLarge,
        "it lists {count} images, and the limit is {}",
        limits::IMAGES
    );
    let mut items = Vec::new();
    let (mut end, mut total) = (0, 0);
    for _ in 0..count {
        let (offset, size, id_size) = (table.u64()?, table.u64()?, table.u64()?);
        let id = table.take(id_size)?;
        items.push(Item {
            bytes: slice(rest, offset, size, "an image")?,
            label: target(id),
            format: None,
        });
        end = end.max(offset + size);
        total += size;
    }
    end = end.max(table.position());
    ensure!(
        table.position() + total <= end,
        Malformed,
        "its images overlap"
    );
    *rest = &rest[end as usize..];
    Ok(items)
}

/// The target ID in `KIND-ARCH-VENDOR-OS-ENVIRONMENT-TARGET`, or else all of it.
fn target(id: &[u8]) -> &[u8] {
    let target = id.splitn(6, |&byte| byte == b'-').nth(5);
    target.filter(|target| !target.is_empty()).unwrap_or(id)
}
