//! Moving values between lanes.

use super::scalar;
use super::syntax::Statement;
use super::value::{Place, Source, U32};
use super::wave::{LANES, Wave, lanes};

#[derive(Clone, Copy)]
pub(super) enum LaneOp {
    /// With no `lane`, it reads the first that is active.
    Read {
        to: usize,
        from: usize,
        lane: Option<Source>,
    },
    Write {
        to: usize,
        from: Source,
        lane: Source,
    },
    Swap([usize; 2]),
    Shuffle {
        to: usize,
        from: usize,
        pattern: Pattern,
        offset: u32,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Pattern {
    /// This register has the address of the lane to read.
    Pull(usize),
    /// This register has the address of the lane to write.
    Push(usize),
    /// The offset says which lane to read.
    Swizzle,
}

/// Makes an instruction take its first operand from another lane.
#[derive(Clone, Copy)]
pub(super) struct Dpp {
    /// The lane that each one reads, or none.
    origins: [Option<u8>; LANES],
    /// The lanes that its masks of rows and banks leave.
    enabled: u64,
    /// Whether a lane with nothing to read gets zero, instead of sitting out.
    reads_zero: bool,
}

impl LaneOp {
    pub fn decode(statement: &mut Statement) -> Option<Self> {
        let vector = |statement: &mut Statement| statement.operand()?.vector(1);
        Some(match statement.mnemonic {
            "v_readfirstlane_b32" | "v_readlane_b32" => Self::Read {
                to: statement.operand()?.scalar(1)?,
                from: vector(statement)?,
                lane: match statement.is_consumed() {
                    true => None,
                    false => Some(scalar::source(statement, U32)?),
                },
            },
            "v_writelane_b32" => Self::Write {
                to: vector(statement)?,
                from: scalar::source(statement, U32)?,
                lane: scalar::source(statement, U32)?,
            },
            "v_swap_b32" => Self::Swap([vector(statement)?, vector(statement)?]),
            name @ ("ds_bpermute_b32" | "ds_permute_b32" | "ds_swizzle_b32") => {
                let (to, offset) = (vector(statement)?, statement.encoding & 0xFFFF);
                statement.modifier("offset");
                let pattern = match name {
                    "ds_bpermute_b32" => Pattern::Pull(vector(statement)?),
                    "ds_permute_b32" => Pattern::Push(vector(statement)?),
                    _ if offset < 0xC000 => Pattern::Swizzle,
                    _ => return None,
                };
                let from = vector(statement)?;
                Self::Shuffle {
                    to,
                    from,
                    pattern,
                    offset,
                }
            }
            _ => return None,
        })
    }

    pub fn execute(self, wave: &mut Wave) {
        match self {
            Self::Read { to, from, lane } => {
                wave.scalars[to] = wave.vectors[from][chosen(lane, wave)];
            }
            Self::Write { to, from, lane } => {
                let lane = chosen(Some(lane), wave);
                wave.vectors[to][lane] = from.bits(wave, 0) as u32;
            }
            Self::Swap([a, b]) => {
                for lane in lanes(wave.exec()) {
                    let old = wave.vectors[a][lane];
                    wave.vectors[a][lane] = std::mem::replace(&mut wave.vectors[b][lane], old);
                }
            }
            Self::Shuffle {
                to,
                from,
                pattern,
                offset,
            } => {
                let (origins, values) = (pattern.origins(offset, wave), wave.vectors[from]);
                for lane in lanes(wave.exec()) {
                    wave.vectors[to][lane] = origins[lane].map_or(0, |origin| values[origin]);
                }
            }
        }
    }
}

/// The lane that `v_readlane` or `v_writelane` names.
pub(super) fn chosen(lane: Option<Source>, wave: &Wave) -> usize {
    lane.map_or(wave.first_lane(), |it| it.bits(wave, 0) as usize % LANES)
}

impl Pattern {
    /// The active lane whose value each one gets.
    pub fn origins(self, offset: u32, wave: &Wave) -> [Option<usize>; LANES] {
        let addressed = |register: usize, lane: usize| {
            wave.vectors[register][lane].wrapping_add(offset) as usize / 4 % LANES
        };
        let (mut origins, bits) = ([None; LANES], offset as usize);
        for lane in lanes(wave.exec()) {
            let (to, from) = match self {
                Self::Pull(register) => (lane, addressed(register, lane)),
                Self::Push(register) => (addressed(register, lane), lane),
                Self::Swizzle if bits >= 0x8000 => (lane, lane & !3 | bits >> (2 * (lane & 3)) & 3),
                Self::Swizzle => (
                    lane,
                    lane & 32 | ((lane & bits | bits >> 5) ^ bits >> 10) & 31,
                ),
            };
            origins[to] = (wave.exec() >> from & 1 == 1).then_some(from);
        }
        origins
    }
}

impl Dpp {
    pub fn decode(statement: &mut Statement) -> Option<Self> {
        let (rows, banks) = (
            statement.number("row_mask", 0xF)?,
            statement.number("bank_mask", 0xF)?,
        );
        let is_enabled = |lane: &usize| rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1 == 1;
        Some(Self {
            enabled: (0..LANES).filter(is_enabled).map(|lane| 1 << lane).sum(),
            reads_zero: statement.modifier("bound_ctrl").is_some(),
            origins: origins(statement)?,
        })
    }

    /// The lanes that take part, and the operand of each.
    pub fn gather(&self, source: &Source, wave: &Wave) -> (u64, [i128; LANES]) {
        let mut zero = *source;
        zero.place = Place::Constant(0);
        let (mut active, mut values) = (wave.exec() & self.enabled, [0; LANES]);
        for lane in lanes(active) {
            match self.origin(lane, wave) {
                Some(origin) => values[lane] = source.read(wave, origin),
                None if self.reads_zero => values[lane] = zero.read(wave, lane),
                None => active &= !(1 << lane),
            }
        }
        (active, values)
    }

    pub fn origin(&self, lane: usize, wave: &Wave) -> Option<usize> {
        (self.origins[lane].map(usize::from)).filter(|origin| wave.exec() >> origin & 1 == 1)
    }
}

fn origins(statement: &mut Statement) -> Option<[Option<u8>; LANES]> {
    type Rule = fn(i64, i64) -> Option<i64>;
    const RULES: [(&str, Rule); 9] = [
        ("row_shl", |lane, n| (lane % 16 + n < 16).then(|| lane + n)),
        ("row_shr", |lane, n| (lane % 16 >= n).then(|| lane - n)),
        ("row_ror", |lane, n| Some(lane & !15 | (lane - n) & 15)),
        ("row_newbcast", |lane, n| Some(lane & !15 | n & 15)),
        ("row_bcast", |lane, n| Some((lane & !n) - 1)),
        ("wave_shl", |lane, _| Some(lane + 1)),
        ("wave_shr", |lane, _| Some(lane - 1)),
        ("wave_rol", |lane, _| Some((lane + 1) & 63)),
        ("wave_ror", |lane, _| Some((lane - 1) & 63)),
    ];
    let table = |origin: &dyn Fn(i64) -> Option<i64>| {
        let origin = |lane| origin(lane as i64).filter(|it| (0..64).contains(it));
        std::array::from_fn(|lane| origin(lane).map(|it| it as u8))
    };
    for (name, rule) in RULES {
        if let Some(count) = statement.modifier(name) {
            let count = count.parse::<u8>().ok()?.into();
            return Some(table(&|lane| rule(lane, count)));
        }
    }
    for (name, mask) in [("row_mirror", 15), ("row_half_mirror", 7)] {
        if statement.flag(name) {
            return Some(table(&|lane| Some(lane ^ mask)));
        }
    }
    let quad = statement.list("quad_perm", 0)?.map(i64::from);
    Some(table(&|lane| Some(lane & !3 | quad[lane as usize & 3])))
}
