//! The images in a file, whether it is a single one or a bundle, and the choice among them.

use std::borrow::Cow;
use std::fmt::Display;

use crate::decompress::Decompressor;
use crate::error::{Result, ensure, error, quote};
use crate::{Description, Error, ErrorKind, Format, limits, sniff};

/// One image, not yet validated.
pub(crate) struct Member<'a> {
    pub bytes: Cow<'a, [u8]>,
    pub format: Format,
    /// The target that its bundle claims for it, if it came from one.
    pub label: Option<String>,
}

impl Member<'_> {
    /// A fatbin or an archive gives one description for each of its entries.
    #[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
    fn describe(&self, decompressor: Option<&mut Decompressor>) -> Result<Vec<Description>> {
        match self.format {
            #[cfg(feature = "cuda")]
            Format::Ptx | Format::Cubin | Format::Fatbin => {
                crate::cuda::describe(self, decompressor)
            }
            #[cfg(feature = "spirv")]
            Format::Spirv | Format::IntelNative => crate::spirv::describe(self),
            #[cfg(feature = "amdgpu")]
            Format::Amdgpu => crate::amdgpu::describe(self),
            _ => Ok(vec![self.opaque()]),
        }
    }

    fn opaque(&self) -> Description {
        let mut description =
            Description::opaque(self.format, self.label.as_deref().unwrap_or_default());
        // Text has no kernels that could go unlisted.
        description.complete = matches!(self.format, Format::RustSources | Format::RustKernel);
        description
    }

    pub fn blame(&self, error: Error) -> Error {
        let format = self.format;
        match &self.label {
            Some(label) => error.within(format_args!("bundled {format} for {}", quote(label))),
            None => error.within(format),
        }
    }
}

#[cfg_attr(not(feature = "bundle"), allow(unused_variables))]
fn members<'a>(bytes: &'a [u8], decompressor: &mut Decompressor) -> Result<Vec<Member<'a>>> {
    ensure!(!bytes.is_empty(), Malformed, "the image is empty");
    ensure!(
        bytes.len() <= limits::FILE_SIZE,
        TooLarge,
        "the file has {} bytes, and the limit is {}",
        bytes.len(),
        limits::FILE_SIZE
    );
    if sniff::is_bundle(bytes) {
        #[cfg(feature = "bundle")]
        return crate::bundle::unpack(bytes, decompressor);
        #[cfg(not(feature = "bundle"))]
        return Err(error!(
            Unsupported,
            "the file is a bundle, and offload-image was built without its `bundle` feature"
        ));
    }
    let format = sniff::format(bytes);
    ensure!(
        format != Format::Other,
        Malformed,
        "not a GPU image (PTX, cubin, fatbin, SPIR-V, Intel native binary, AMDGPU code object or \
         bundle): its {} bytes start with {}",
        bytes.len(),
        quote(&bytes[..bytes.len().min(24)])
    );
    Ok(vec![Member {
        bytes: bytes.into(),
        format,
        label: None,
    }])
}

/// Validates and describes every image in a file, with no driver.
///
/// A bundle, a fatbin or an archive gives one description for each image in it. An image whose format has its
/// Cargo feature turned off is listed, but not as [`complete`](Description::complete).
///
/// # Errors
///
/// If any part of the file is malformed, unsupported or beyond the [`limits`].
pub fn inspect(bytes: &[u8]) -> Result<Vec<Description>> {
    let mut descriptions = Vec::new();
    let mut decompressor = Decompressor::default();
    for member in members(bytes, &mut decompressor)? {
        let described = member.describe(Some(&mut decompressor));
        descriptions.extend(described.map_err(|error| member.blame(error))?);
    }
    Ok(descriptions)
}

/// One image of a file, from [`extract`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Part<'a> {
    /// The image, as a file of its own would have it.
    pub bytes: Cow<'a, [u8]>,
    /// How it is encoded.
    pub format: Format,
    /// The target that its bundle claims for it, which can be any text. Empty if there is none.
    pub label: String,
}

/// Takes a bundle apart, and decompresses it. A fatbin or an archive stays whole, and a file that is no
/// bundle is its own only part. Unlike [`inspect`], this does not validate the images.
///
/// # Errors
///
/// If the file is neither an image nor a well-formed bundle, or is beyond the [`limits`].
pub fn extract(bytes: &[u8]) -> Result<Vec<Part<'_>>> {
    let members = members(bytes, &mut Decompressor::default())?;
    let parts = members.into_iter().map(|member| Part {
        bytes: member.bytes,
        format: member.format,
        label: member.label.unwrap_or_default(),
    });
    Ok(parts.collect())
}

/// Picks the image to which `rate` gives the highest rank, and the first of equals.
///
/// `rate` returns `None` for an image that the device does not take, and `takes` says in words
/// what it does take. An unsupported image is passed over, but a malformed one spoils the file.
pub(crate) fn choose<'a, Rank: Ord, T>(
    bytes: &'a [u8],
    takes: impl Display,
    mut rate: impl FnMut(&Member<'a>) -> Result<Option<(Rank, T)>>,
) -> Result<(Member<'a>, T)> {
    let mut members = members(bytes, &mut Decompressor::default())?;
    let mut best: Option<(Rank, usize, T)> = None;
    let mut unsupported = None;
    for (index, member) in members.iter().enumerate() {
        match rate(member).map_err(|error| member.blame(error)) {
            Ok(Some((rank, found))) if best.as_ref().is_none_or(|best| rank > best.0) => {
                best = Some((rank, index, found));
            }
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::Unsupported && member.label.is_some() => {
                unsupported.get_or_insert(error);
            }
            Err(error) => return Err(error),
        }
    }
    if let Some((_, index, found)) = best {
        return Ok((members.swap_remove(index), found));
    }
    let aside = unsupported.map(|error| format!(" ({error})"));
    Err(error!(
        Incompatible,
        "no image for this device: the file holds {}{}; the device takes {takes}",
        list(&members),
        aside.unwrap_or_default()
    ))
}

fn list(members: &[Member<'_>]) -> String {
    const SHOWN: usize = 64;
    let mut held = members
        .iter()
        .flat_map(|member| {
            member
                .describe(None)
                .unwrap_or_else(|_| vec![member.opaque()])
        })
        .map(|description| description.to_string());
    let mut shown: Vec<_> = held.by_ref().take(SHOWN).collect();
    shown.extend(held.next().map(|_| "and more".to_owned()));
    if shown.is_empty() {
        return "no images".to_owned();
    }
    shown.join(", ")
}

/// Copies a binary image that lies at an odd address, as `include_bytes!` and bundles allow.
/// Drivers read its headers in place.
pub(crate) fn aligned(bytes: Cow<'_, [u8]>) -> Cow<'_, [u8]> {
    if bytes.as_ptr().addr().is_multiple_of(8) {
        bytes
    } else {
        bytes.into_owned().into()
    }
}
