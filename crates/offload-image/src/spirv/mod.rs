//! SPIR-V kernels, and the native binaries that Intel's driver makes of them.
//!
//! Intel's compiler ends the process on a module that it cannot parse, so the checks here go well
//! beyond the header. They are still no full validation: that is the job of `spirv-val`.

mod annotations;
mod archive;
mod control_flow;
mod grammar;
mod interface;
mod module;
mod native;
mod op;
mod operands;
mod writes;

use std::borrow::Cow;

use self::module::Module;
use crate::error::Result;
use crate::file::{self, Member};
use crate::{Description, Format, sniff};

/// The image that suits a Level Zero device best.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Selected<'a> {
    /// Ready for `zeModuleCreate`.
    pub bytes: Cow<'a, [u8]>,
    /// What it holds. The format is [`Format::Spirv`] or [`Format::IntelNative`].
    pub description: Description,
    /// What only SPIR-V says. Empty for a native binary.
    pub details: Details,
}

/// What a SPIR-V module needs and offers, beyond its kernels and variables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Details {
    /// The capabilities that it declares.
    pub capabilities: Vec<Capability>,
    /// The extensions that it declares.
    pub extensions: Vec<String>,
    /// The constants that can be set when it is built.
    pub spec_constants: Vec<SpecConstant>,
    /// The functions and variables that it needs from elsewhere, without built-in variables.
    pub imports: Vec<String>,
    /// The functions and variables that it offers to other modules.
    pub exports: Vec<String>,
}

/// A capability, by its number in the SPIR-V specification.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Capability(pub u32);

impl Capability {
    /// Arithmetic on `half`.
    pub const FLOAT16: Self = Self(9);
    /// `double`, which many Intel GPUs lack.
    pub const FLOAT64: Self = Self(10);
    /// Atomics on 64-bit integers.
    pub const INT64_ATOMICS: Self = Self(12);
}

/// A specialization constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SpecConstant {
    /// Its `SpecId`.
    pub id: u32,
    /// The bytes that a driver reads for its value. A boolean takes one.
    pub size: usize,
}

/// Validates a file and picks its best image for a device that takes SPIR-V up to `max_version`.
///
/// The newest version that the device takes wins. A native binary is chosen only if no SPIR-V
/// fits, because the driver alone can tell which device that was built for.
///
/// # Errors
///
/// If the file is malformed, is a graphics shader, or holds nothing that the device takes.
pub fn select(bytes: &[u8], max_version: (u32, u32)) -> Result<Selected<'_>> {
    let (major, minor) = max_version;
    let takes = format!("SPIR-V up to {major}.{minor}, or its own native binaries");
    let (member, (description, details)) = file::choose(bytes, takes, |member| {
        let fits = |(description, _): &(Description, _)| description.version <= Some(max_version);
        Ok(read(member)?
            .filter(fits)
            .map(|image| (image.0.version, image)))
    })?;
    Ok(Selected {
        bytes: file::aligned(member.bytes),
        description,
        details,
    })
}

/// Validates what `zeModuleGetNativeBinary` returned: no header in it points outside it.
///
/// # Errors
///
/// If the bytes are anything else, or are truncated.
pub fn validate_native(bytes: &[u8]) -> Result<Description> {
    native::read(bytes).map_err(|error| error.within(Format::IntelNative))
}

pub(crate) fn describe(member: &Member<'_>) -> Result<Vec<Description>> {
    if sniff::is_ocloc_archive(&member.bytes) {
        return archive::read(&member.bytes);
    }
    Ok(read(member)?.into_iter().map(|image| image.0).collect())
}

fn read(member: &Member<'_>) -> Result<Option<(Description, Details)>> {
    Ok(match member.format {
        Format::Spirv => {
            let words = module::words(&member.bytes)?;
            let module = Module::parse(&words)?;
            control_flow::check(&module)?;
            operands::check(&module)?;
            control_flow::check_phis(&module)?;
            Some(interface::read(&module, &member.bytes)?)
        }
        Format::IntelNative if sniff::is_ocloc_archive(&member.bytes) => {
            // Only the driver knows which member it will take.
            archive::read(&member.bytes)?;
            Some((
                Description::opaque(Format::IntelNative, ""),
                Details::default(),
            ))
        }
        Format::IntelNative => Some((native::read(&member.bytes)?, Details::default())),
        _ => None,
    })
}
