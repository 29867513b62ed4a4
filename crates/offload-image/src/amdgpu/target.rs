//! Target IDs, such as `gfx90a:sramecc+:xnack-`.

use std::fmt;

/// A processor and its modes. `None` leaves a mode open, or says that the processor lacks it.
#[derive(Clone)]
pub(super) struct Target {
    processor: String,
    sramecc: Option<bool>,
    xnack: Option<bool>,
}

impl Target {
    /// Reads a target ID, or an ISA name that ends in one.
    pub fn parse(name: &str) -> Self {
        let name = name.trim_matches(|c: char| c == '\0' || c.is_whitespace());
        let id = name.find("gfx").map_or(name, |at| &name[at..]);
        let mode = |feature: &str| {
            id.split(':')
                .find_map(|part| match part.strip_prefix(feature)? {
                    "+" => Some(true),
                    "-" => Some(false),
                    _ => None,
                })
        };
        Self {
            processor: id.split(':').next().unwrap_or_default().to_owned(),
            sramecc: mode("sramecc"),
            xnack: mode("xnack"),
        }
    }

    /// Reads the ELF flags, which are what the loader goes by. `in_metadata` names processors
    /// that are newer than this library.
    pub fn from_flags(flags: u32, in_metadata: Option<&str>) -> Self {
        let mode = |shift: u32| match flags >> shift & 3 {
            2 => Some(false),
            3 => Some(true),
            _ => None,
        };
        let machine = flags & 0xff;
        let processor = match (processor(machine), in_metadata.map(Self::parse)) {
            (Some(name), _) => name.to_owned(),
            (None, Some(named)) if !is_known(&named.processor) => named.processor,
            (None, _) => format!("processor {machine:#x}"),
        };
        Self {
            processor,
            sramecc: mode(10),
            xnack: mode(8),
        }
    }

    pub fn is_generic(&self) -> bool {
        self.processor.ends_with("-generic")
    }

    pub fn features_set(&self) -> usize {
        self.sramecc.iter().chain(&self.xnack).count()
    }

    pub fn runs_on(&self, isa: &Self) -> bool {
        let agrees = |code: Option<bool>, agent| code.is_none() || code == agent;
        (self.processor == isa.processor || family(&isa.processor) == Some(&self.processor))
            && agrees(self.sramecc, isa.sramecc)
            && agrees(self.xnack, isa.xnack)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.processor)?;
        for (feature, mode) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(is_on) = mode {
                write!(f, ":{feature}{}", if is_on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}

/// The generic target that covers `processor`.
fn family(processor: &str) -> Option<&'static str> {
    Some(match processor.strip_prefix("gfx")? {
        "900" | "902" | "904" | "906" | "909" | "90c" => "gfx9-generic",
        "942" | "950" => "gfx9-4-generic",
        "1010" | "1011" | "1012" | "1013" => "gfx10-1-generic",
        "1030" | "1031" | "1032" | "1033" | "1034" | "1035" | "1036" => "gfx10-3-generic",
        "1100" | "1101" | "1102" | "1103" | "1150" | "1151" | "1152" | "1153" => "gfx11-generic",
        "1200" | "1201" => "gfx12-generic",
        _ => return None,
    })
}

fn is_known(name: &str) -> bool {
    (0..=0xff).any(|machine| processor(machine) == Some(name))
}

/// The name for a value of `EF_AMDGPU_MACH`.
fn processor(machine: u32) -> Option<&'static str> {
    Some(match machine {
        0x20 => "gfx600",
        0x21 => "gfx601",
        0x22 => "gfx700",
        0x23 => "gfx701",
        0x24 => "gfx702",
        0x25 => "gfx703",
        0x26 => "gfx704",
        0x28 => "gfx801",
        0x29 => "gfx802",
        0x2a => "gfx803",
        0x2b => "gfx810",
        0x2c => "gfx900",
        0x2d => "gfx902",
        0x2e => "gfx904",
        0x2f => "gfx906",
        0x30 => "gfx908",
        0x31 => "gfx909",
        0x32 => "gfx90c",
        0x33 => "gfx1010",
        0x34 => "gfx1011",
        0x35 => "gfx1012",
        0x36 => "gfx1030",
        0x37 => "gfx1031",
        0x38 => "gfx1032",
        0x39 => "gfx1033",
        0x3a => "gfx602",
        0x3b => "gfx705",
        0x3c => "gfx805",
        0x3d => "gfx1035",
        0x3e => "gfx1034",
        0x3f => "gfx90a",
        0x40 => "gfx940",
        0x41 => "gfx1100",
        0x42 => "gfx1013",
        0x43 => "gfx1150",
        0x44 => "gfx1103",
        0x45 => "gfx1036",
        0x46 => "gfx1101",
        0x47 => "gfx1102",
        0x48 => "gfx1200",
        0x49 => "gfx1250",
        0x4a => "gfx1151",
        0x4b => "gfx941",
        0x4c => "gfx942",
        0x4e => "gfx1201",
        0x4f => "gfx950",
        0x51 => "gfx9-generic",
        0x52 => "gfx10-1-generic",
        0x53 => "gfx10-3-generic",
        0x54 => "gfx11-generic",
        0x55 => "gfx1152",
        0x58 => "gfx1153",
        0x59 => "gfx12-generic",
        0x5a => "gfx1251",
        0x5f => "gfx9-4-generic",
        _ => return None,
    })
}
