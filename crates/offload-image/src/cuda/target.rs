//! A device and its driver, and which images they take.

use std::fmt;

use super::Image;
use super::arch::Arch;
use crate::Format;

/// The newest major version of CUDA in the PTX manual's release history. For a later driver,
/// [`Target::newest_ptx`] is a guess, which orders the images and refuses none.
const LAST_KNOWN_CUDA: u32 = 13;

#[derive(Clone, Copy)]
pub(super) struct Target {
    /// The compute capability.
    pub sm: (u32, u32),
    /// The driver's CUDA version, if there is a driver.
    pub driver: Option<(u32, u32)>,
}

/// The greater of two is the better image.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    is_machine_code: bool,
    suits_driver: bool,
    arch: Arch,
}

impl Target {
    /// `None` for an image that cannot be loaded.
    pub fn rank(self, image: &Image) -> Option<Rank> {
        let (arch, suits_driver) = (image.arch, !self.may_refuse(image));
        let is_guess = self.driver.is_some_and(|it| it.0 > LAST_KNOWN_CUDA);
        let fits = match image.description.format {
            Format::Cubin => arch.cubin_runs_on(self.sm),
            Format::Ptx => arch.ptx_compiles_for(self.sm) && (suits_driver || is_guess),
            _ => false,
        };
        fits.then_some(Rank {
            is_machine_code: image.description.format == Format::Cubin,
            suits_driver,
            arch,
        })
    }

    /// Whether `image` is PTX of a later version than the driver's.
    pub fn may_refuse(self, image: &Image) -> bool {
        let is_newer = |newest| image.description.version > Some(newest);
        image.description.format == Format::Ptx && self.newest_ptx().is_some_and(is_newer)
    }

    /// CUDA 11.0 has PTX 7.0, and the two rise together, except that CUDA 12.6 brought no new PTX.
    fn newest_ptx(self) -> Option<(u32, u32)> {
        Some(match self.driver? {
            (12, minor @ 6..) => (8, minor - 1),
            (major, minor) => (major.saturating_sub(4), minor),
        })
    }
}

/// What it takes, in words.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (major, minor) = self.sm;
        write!(
            f,
            "PTX for sm_{major}{minor} or older, or a cubin for sm_{major}{minor} or an older sm_{major}x"
        )?;
        match self.driver.zip(self.newest_ptx()) {
            Some((cuda, ptx)) if cuda.0 <= LAST_KNOWN_CUDA => write!(
                f,
                ", and its driver (CUDA {}.{}) compiles up to PTX {}.{}",
                cuda.0, cuda.1, ptx.0, ptx.1
            ),
            _ => Ok(()),
        }
    }
}
