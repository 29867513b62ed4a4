//! PTX, cubins and fatbins.

mod arch;
mod cubin;
mod fatbin;
mod ptx;
mod ptx_text;
mod ptx_tokens;

use std::borrow::Cow;

use self::arch::Arch;
use crate::error::Result;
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
/// Machine code comes before PTX, and then the newest architecture that the device can run.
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
    let (major, minor) = sm;
    let takes = format!(
        "PTX for sm_{major}{minor} or older, or a cubin for sm_{major}{minor} or an older sm_{major}x"
    );
    let (member, mut description) = file::choose(bytes, takes, |member| {
        let images = read(member)?.into_iter();
        let ranked = images.filter_map(|image| Some((image.rank(sm)?, image.description)));
        Ok(ranked.max_by_key(|(rank, _)| *rank))
    })?;
    description.format = member.format;
    let bytes = match member.format {
        Format::Ptx => ptx_text::for_driver(member.bytes)?,
        _ => file::aligned(member.bytes),
    };
    Ok(Selected { bytes, description })
}

impl Selected<'_> {
    /// Its PTX or, from a fatbin, the newest uncompressed PTX for compute capability `sm`.
    pub fn ptx(&self, sm: (u32, u32)) -> Option<&str> {
        let text = match self.description.format {
            Format::Ptx => &self.bytes,
            Format::Fatbin => {
                let entries = fatbin::read(&self.bytes).ok()?.into_iter();
                let texts = entries.filter_map(|(image, text)| Some((image.rank(sm)?, text?)));
                texts.max_by_key(|(rank, _)| *rank)?.1
            }
            _ => return None,
        };
        Some(str::from_utf8(text).ok()?.trim_end_matches('\0'))
    }
}

pub(crate) fn describe(member: &Member<'_>) -> Result<Vec<Description>> {
    let images = read(member)?.into_iter();
    Ok(images.map(|image| image.description).collect())
}

/// PTX or a cubin, alone or from a fatbin.
struct Image {
    arch: Arch,
    description: Description,
}

impl Image {
    fn rank(&self, device: (u32, u32)) -> Option<(bool, Arch)> {
        match self.description.format {
            Format::Cubin if self.arch.cubin_runs_on(device) => Some((true, self.arch)),
            Format::Ptx if self.arch.ptx_compiles_for(device) => Some((false, self.arch)),
            _ => None,
        }
    }
}

fn read(member: &Member<'_>) -> Result<Vec<Image>> {
    Ok(match member.format {
        Format::Ptx => vec![ptx::read(&member.bytes)?],
        Format::Cubin => vec![cubin::read(&member.bytes)?],
        Format::Fatbin => Vec::from_iter(fatbin::read(&member.bytes)?.into_iter().map(|it| it.0)),
        _ => Vec::new(),
    })
}
