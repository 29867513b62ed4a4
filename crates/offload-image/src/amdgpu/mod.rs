//! AMDGPU code objects of versions 4 to 6, as LLVM's AMDGPU usage guide defines them.

mod code_object;
mod kernel;
mod metadata;
mod target;

use std::borrow::Cow;

pub use self::kernel::{HiddenArg, HiddenKind, KernelInfo, Role};
use self::target::Target;
use crate::error::Result;
use crate::file::{self, Member};
use crate::{Description, Format};

/// The code object that suits an agent best.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Selected<'a> {
    /// Ready for `hsa_code_object_reader_create_from_memory`.
    pub bytes: Cow<'a, [u8]>,
    /// What it holds. `version` is the code object version, such as `(5, 0)`.
    pub description: Description,
    /// What dispatching each kernel takes, in the order of `description.kernels`.
    pub kernels: Vec<KernelInfo>,
}

/// Which code objects a runtime can load. The default is all that this library reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Support {
    max_version: u32,
    generic_targets: bool,
}

impl Default for Support {
    fn default() -> Self {
        Self {
            max_version: code_object::NEWEST_VERSION,
            generic_targets: true,
        }
    }
}

impl Support {
    /// Passes over code object versions above `version`. ROCr 5.2 rejects version 6.
    #[must_use]
    pub const fn max_version(mut self, version: u32) -> Self {
        self.max_version = version;
        self
    }

    /// Whether targets such as `gfx11-generic` may be chosen. ROCr 6.3 rejects them.
    #[must_use]
    pub const fn generic_targets(mut self, supported: bool) -> Self {
        self.generic_targets = supported;
        self
    }
}

/// Validates a file and picks its best code object for an agent.
///
/// `isa_names` are the names of the agent's ISAs, such as
/// `amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-`, with or without the triple. Code for the very
/// processor comes before generic code, then code that sets more features, then the newer version.
///
/// # Errors
///
/// If the file is malformed, or holds nothing that the agent can run.
pub fn select<'a>(bytes: &'a [u8], isa_names: &[impl AsRef<str>]) -> Result<Selected<'a>> {
    select_with(bytes, isa_names, Support::default())
}

/// Like [`select`], for a runtime that cannot load everything.
///
/// # Errors
///
/// If the file is malformed, or holds nothing that both the agent and the runtime take.
pub fn select_with<'a>(
    bytes: &'a [u8],
    isa_names: &[impl AsRef<str>],
    support: Support,
) -> Result<Selected<'a>> {
    let isas: Vec<_> = isa_names
        .iter()
        .map(|name| Target::parse(name.as_ref()))
        .collect();
    let (member, object) = file::choose(bytes, takes(&isas, support), |member| {
        if member.format != Format::Amdgpu {
            return Ok(None);
        }
        let object = code_object::read(&member.bytes)?;
        let target = &object.target;
        let fits = object.version <= support.max_version
            && (support.generic_targets || !target.is_generic())
            && isas.iter().any(|isa| target.runs_on(isa));
        let rank = (!target.is_generic(), target.features_set(), object.version);
        Ok(fits.then_some((rank, object)))
    })?;
    Ok(Selected {
        bytes: file::aligned(member.bytes),
        description: object.description,
        kernels: object.kernels,
    })
}

fn takes(isas: &[Target], support: Support) -> String {
    let names: Vec<_> = isas.iter().map(Target::to_string).collect();
    let generic = if support.generic_targets {
        ""
    } else {
        ", with no generic target"
    };
    format!(
        "AMDGPU code objects up to v{} for {}{generic}",
        support.max_version.min(code_object::NEWEST_VERSION),
        names.join(" or ")
    )
}

pub(crate) fn describe(member: &Member<'_>) -> Result<Vec<Description>> {
    Ok(vec![code_object::read(&member.bytes)?.description])
}
