//! PTX, cubins and fatbins.

mod arch;
mod cubin;
mod fatbin;
mod ptx;
mod ptx_text;
mod ptx_tokens;
mod ptx_writes;
mod target;

use std::borrow::Cow;

use self::arch::Arch;
use self::target::Target;
use crate::decompress::Decompressor;
use crate::error::{Result, error};
use crate::file::{self, Member};
use crate::{Description, Format};

/// The image that suits a CUDA device best.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Selected<'a> {
    /// Ready for `cuModuleLoadData`. PTX is ASCII with one final NUL. In a cubin or a fatbin, no
    /// header points outside these bytes.
    pub bytes: Cow<'a, [u8]>,
    /// What it holds. A fatbin is kept whole, and described by its best entry for the device.
    pub description: Description,
}

/// Validates a file and picks its best image for a device of compute capability `sm`.
///
/// Machine code comes before PTX, and then the newest architecture that the device can run. Of a
/// fatbin's compressed entries, only the best is expanded.
///
/// ```
/// let ptx = ".version 7.0\n.target sm_75\n.entry scale(.param .f32 factor) { ret; }";
/// let selected = offload_image::cuda::select(ptx.as_bytes(), (8, 6))?;
/// assert_eq!(selected.bytes.last(), Some(&0));
/// assert_eq!(selected.description.kernels[0].name, "scale");
/// # Ok::<(), offload_image::Error>(())
/// ```
///
/// # Errors
///
/// If the file is malformed, or holds nothing that the device can run.
pub fn select(bytes: &[u8], sm: (u32, u32)) -> Result<Selected<'_>> {
    select_for(bytes, Target { sm, driver: None })
}

/// As [`select`], and passes over PTX that is too new for a driver of CUDA version `driver`.
pub fn select_for_driver(bytes: &[u8], sm: (u32, u32), driver: (u32, u32)) -> Result<Selected<'_>> {
    let driver = Some(driver);
    select_for(bytes, Target { sm, driver })
}

fn select_for(bytes: &[u8], target: Target) -> Result<Selected<'_>> {
    let (member, description) = file::choose(bytes, target, |member| {
        let image = match member.format {
            Format::Ptx => ptx::read(&member.bytes, Some(target.sm))?,
            Format::Cubin => cubin::read(&member.bytes)?,
            Format::Fatbin => {
                let entries = fatbin::read(&member.bytes, Some(target.sm))?.into_iter();
                let best = entries.filter_map(|entry| target.rank(&entry.image)).max();
                return Ok(best.map(|rank| (rank, None)));
            }
            _ => return Ok(None),
        };
        let rank = target.rank(&image);
        Ok(rank.map(|rank| (rank, Some(image.description))))
    })?;
    let (description, text) = match description {
        Some(description) => (description, None),
        None => best_entry(&member.bytes, target).map_err(|error| member.blame(error))?,
    };
    let bytes = text.map_or(member.bytes, Cow::Owned);
    let bytes = match description.format {
        Format::Ptx => ptx_text::for_driver(bytes)?,
        _ => file::aligned(bytes),
    };
    Ok(Selected { bytes, description })
}

/// Describes a fatbin by its best entry. Where the driver could pick PTX that is too new for it
/// instead, this also gives the entry's text, to be loaded alone.
fn best_entry(fatbin: &[u8], target: Target) -> Result<(Description, Option<Vec<u8>>)> {
    let entries = fatbin::read(fatbin, Some(target.sm))?;
    let has_rival = entries.iter().any(|it| target.may_refuse(&it.image));
    let best = entries.into_iter().max_by_key(|it| target.rank(&it.image));
    let mut best = best.ok_or_else(|| error!(Incompatible, "it has no entries"))?;
    best.expand(&mut Decompressor::default(), Some(target.sm))?;
    let mut description = best.image.description;
    let is_alone = has_rival && description.format == Format::Ptx;
    let text = best.contents.filter(|_| is_alone).map(Cow::into_owned);
    if text.is_none() {
        description.format = Format::Fatbin;
    }
    Ok((description, text))
}

impl Selected<'_> {
    /// Its PTX or, from a fatbin, the newest PTX for compute capability `sm`.
    ///
    /// # Errors
    ///
    /// If that entry of the fatbin is corrupt.
    pub fn ptx(&self, sm: (u32, u32)) -> Result<Option<String>> {
        let text = match self.description.format {
            Format::Ptx => Some(Cow::from(&*self.bytes)),
            Format::Fatbin => {
                let target = Target { sm, driver: None };
                let mut entries = fatbin::read(&self.bytes, None)?;
                entries.retain(|it| it.image.description.format == Format::Ptx);
                let ranked = entries.into_iter();
                let ranked = ranked.filter_map(|it| Some((target.rank(&it.image)?, it)));
                let Some((_, mut best)) = ranked.max_by_key(|(rank, _)| *rank) else {
                    return Ok(None);
                };
                best.expand(&mut Decompressor::default(), None)?;
                best.contents
            }
            _ => None,
        };
        let ascii = |text: Cow<'_, [u8]>| {
            Ok(String::from_utf8_lossy(&ptx_text::normalize(&text)?).into_owned())
        };
        text.map(ascii).transpose()
    }
}

/// Without a `decompressor`, a fatbin's compressed entries tell only their targets.
pub(crate) fn describe(
    member: &Member<'_>,
    mut decompressor: Option<&mut Decompressor>,
) -> Result<Vec<Description>> {
    match member.format {
        Format::Ptx => Ok(vec![ptx::read(&member.bytes, None)?.description]),
        Format::Cubin => Ok(vec![cubin::read(&member.bytes)?.description]),
        _ => {
            let describe = |mut entry: fatbin::Entry<'_>| {
                if let Some(decompressor) = &mut decompressor {
                    entry.expand(decompressor, None)?;
                }
                Ok(entry.image.description)
            };
            let entries = fatbin::read(&member.bytes, None)?.into_iter();
            entries.map(describe).collect()
        }
    }
}

/// PTX or a cubin, alone or from a fatbin.
struct Image {
    arch: Arch,
    description: Description,
}
