//! NVIDIA architectures, and which devices take code for each.

use std::fmt;

/// The Tegra chips, whose machine code no other chip runs.
const TEGRA: [u32; 6] = [32, 53, 62, 72, 87, 101];

/// A target such as `sm_90a`. The greater of two is the closer fit for a device that takes both.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Arch {
    /// Ten times the major version, plus the minor.
    pub number: u32,
    pub scope: Scope,
}

/// Which devices have the features that the code may use.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    /// No suffix: every later device.
    Portable,
    /// The suffix `f`: later devices of the same major version.
    Family,
    /// The suffix `a`: this architecture alone.
    Exact,
}

impl Arch {
    pub fn parse(name: &[u8]) -> Option<Self> {
        let name = str::from_utf8(name).ok()?;
        let name = name.strip_prefix("sm_").or(name.strip_prefix("compute_"))?;
        let (digits, scope) = match (name.strip_suffix('a'), name.strip_suffix('f')) {
            (Some(digits), _) => (digits, Scope::Exact),
            (_, Some(digits)) => (digits, Scope::Family),
            _ => (name, Scope::Portable),
        };
        let number = digits.parse().ok().filter(|&number| number >= 10)?;
        Some(Self { number, scope })
    }

    fn version(self) -> (u32, u32) {
        (self.number / 10, self.number % 10)
    }

    pub fn ptx_compiles_for(self, device: (u32, u32)) -> bool {
        let version = self.version();
        match self.scope {
            Scope::Portable => version <= device,
            Scope::Family => version <= device && version.0 == device.0,
            Scope::Exact => version == device,
        }
    }

    pub fn cubin_runs_on(self, device: (u32, u32)) -> bool {
        if TEGRA.contains(&self.number) {
            return self.version() == device;
        }
        self.version().0 == device.0 && self.ptx_compiles_for(device)
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.scope {
            Scope::Portable => "",
            Scope::Family => "f",
            Scope::Exact => "a",
        };
        write!(f, "sm_{}{suffix}", self.number)
    }
}
