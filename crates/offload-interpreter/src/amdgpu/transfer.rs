//! Decoding the instructions that use memory.

use super::arithmetic::{Compute, Inputs};
use super::scalar;
use super::syntax::{Operand, Statement, Term};
use super::value::{F16, Field, Place, Source, Type, U32, U64};
use crate::float::{Format, Rounding};

pub(super) struct Transfer {
    pub segment: Segment,
    /// The address is their sum, plus a piece's offset.
    pub terms: Vec<Source>,
    pub pieces: Vec<Piece>,
    pub action: Action,
    /// Whether its bits for the caches are those of an atomic load or store.
    pub is_coherent: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Segment {
    Global,
    /// Global memory, for the whole wave at once.
    Scalar,
    /// Any of the three, by the address.
    Flat,
    Shared,
    Private,
    /// Private memory, through the resource in four registers from this one.
    Buffer(usize),
}

/// Up to 8 bytes.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub offset: u64,
    /// The registers that have the value, or get it.
    pub value: Source,
}

#[derive(Clone, Copy)]
pub(super) enum Action {
    Load,
    Store,
    /// The computation gets the old value, the piece's value, and `expected`.
    Update {
        compute: Compute,
        expected: Source,
        old: Option<usize>,
    },
}

impl Transfer {
    pub fn decode(statement: &mut Statement) -> Option<Self> {
        let (family, name) = statement.mnemonic.split_once('_')?;
        let [glc, sc0, sc1, ..] = ["glc", "sc0", "sc1", "slc", "nt"].map(|it| statement.flag(it));
        let mut transfer = Self {
            segment: Segment::Shared,
            terms: Vec::new(),
            pieces: Vec::new(),
            action: Action::Load,
            is_coherent: glc || sc0 || sc1,
        };
        match family {
            "s" => transfer.decode_scalar(name, statement),
            "ds" => transfer.decode_shared(name, statement),
            "buffer" => transfer.decode_buffer(name, statement),
            "global" | "flat" | "scratch" => transfer.decode_flat(name, glc || sc0, statement),
            _ => None,
        }?;
        Some(transfer)
    }

    fn decode_scalar(&mut self, name: &str, statement: &mut Statement) -> Option<()> {
        let (ty, count, _) = shape(name.strip_prefix("load_")?)?;
        let first = statement.operand()?.scalar(count).filter(|_| ty == U32)?;
        self.segment = Segment::Scalar;
        self.terms.push(scalar::source(statement, U64)?);
        let offset = statement.operand()?;
        let ty = if offset.count == 0 { U64 } else { U32 };
        self.terms.push(Source::new(offset, ty)?);
        let offset = statement.number("offset", 0)? as u64;
        self.pieces.extend((0..count).map(|index| Piece {
            offset: offset.wrapping_add(4 * index as u64),
            value: Source::at(Place::Scalar(first + index), U32),
        }));
        Some(())
    }

    fn decode_buffer(&mut self, name: &str, statement: &mut Statement) -> Option<()> {
        let (verb, name) = name.split_once('_')?;
        let (data, index) = (statement.operand()?, statement.operand()?);
        self.segment = Segment::Buffer(statement.operand()?.scalar(4)?);
        // The scalar offset counts the bytes of all 64 lanes.
        let mut wave_offset = scalar::source(statement, U32)?;
        wave_offset.field = Field {
            shift: 6,
            ty: Type::unsigned(26),
        };
        self.terms.push(wave_offset);
        if statement.flag("offen") {
            self.add_term(index)?;
        }
        self.add_data(verb, name, data, statement.number("offset", 0)?)
    }

    fn decode_flat(&mut self, name: &str, returns: bool, statement: &mut Statement) -> Option<()> {
        let (verb, name) = name.split_once('_')?;
        self.segment = match statement.mnemonic.split_once('_')?.0 {
            "global" => Segment::Global,
            "flat" => Segment::Flat,
            _ => Segment::Private,
        };
        let result = match verb == "load" || verb == "atomic" && returns {
            true => Some(statement.operand()?),
            false => None,
        };
        self.add_term(statement.operand()?)?;
        let data = match verb {
            "load" => result?,
            _ => statement.operand()?,
        };
        if self.segment != Segment::Flat {
            self.add_term(statement.operand()?)?;
        }
        let offset = statement.number("offset", 0)?;
        if verb != "atomic" {
            return self.add_data(verb, name, data, offset);
        }

        let (name, bits) = name.strip_suffix("_x2").map_or((name, 32), |it| (it, 64));
        let (name, ty) = match (name, Type::split(name)) {
            (_, Some((name, _, ty))) => (name, ty),
            ("smin" | "smax", _) => (&name[1..], Type::signed(bits)),
            ("umin" | "umax", _) => (&name[1..], Type::unsigned(bits)),
            _ => (name, Type::unsigned(bits)),
        };
        let (compute, ty) = update(name, ty)?;
        let count = ty.registers();
        let first = data.vector(count << usize::from(name == "cmpswap"))?;
        let expected = (name == "cmpswap").then_some(first + count);
        self.add_update(compute, ty, first, expected, result, offset)
    }

    fn decode_shared(&mut self, name: &str, statement: &mut Statement) -> Option<()> {
        let (verb, rest) = name.split_once('_')?;
        let returns = verb.starts_with("read") || name.contains("_rtn_");
        let result = match returns {
            true => Some(statement.operand()?),
            false => None,
        };
        self.add_term(statement.operand()?)?;
        let offset = statement.number("offset", 0)?;
        match verb {
            "read" => self.add_data("load", rest, result?, offset),
            "write" => self.add_data("store", rest, statement.operand()?, offset),
            "read2" | "read2st64" | "write2" | "write2st64" => {
                let count = Type::parse(rest)?.registers();
                let stride = 4 * count as i64 * if verb.ends_with("st64") { 64 } else { 1 };
                for (index, offset) in ["offset0", "offset1"].into_iter().enumerate() {
                    let offset = stride.checked_mul(statement.number(offset, 0)?)?;
                    let Some(both) = result else {
                        self.add_data("store", rest, statement.operand()?, offset)?;
                        continue;
                    };
                    let one = Term::Vector(both.vector(2 * count)? + index * count);
                    self.add_data("load", rest, Operand::new(one, count), offset)?;
                }
                Some(())
            }
            _ => {
                let (name, _, ty) = Type::split(name)?;
                let name = name.strip_suffix("_rtn").unwrap_or(name);
                let (compute, ty) = update(name, ty)?;
                let mut register = || statement.operand()?.vector(ty.registers());
                let expected = match name {
                    "cmpst" => Some(register()?),
                    _ => None,
                };
                self.add_update(compute, ty, register()?, expected, result, offset)
            }
        }
    }

    fn add_term(&mut self, operand: Operand) -> Option<()> {
        if operand.term != Term::Off {
            let ty = if operand.count == 2 { U64 } else { U32 };
            self.terms.push(Source::new(operand, ty)?);
        }
        Some(())
    }

    /// `name` is the part of the mnemonic that gives the size, such as `dwordx2` or `u8`.
    fn add_data(&mut self, verb: &str, name: &str, data: Operand, offset: i64) -> Option<()> {
        let (ty, count, field) = shape(name)?;
        self.action = match verb {
            "load" if field.shift == 0 => Action::Load,
            "store" => Action::Store,
            _ => return None,
        };
        let first = data.vector(count)?;
        for index in (0..count).step_by(2) {
            let ty = if index + 1 < count { U64 } else { ty };
            let mut value = Source::at(Place::Vector(first + index), ty);
            value.field = field;
            let offset = (offset as u64).wrapping_add(4 * index as u64);
            self.pieces.push(Piece { offset, value });
        }
        Some(())
    }

    fn add_update(
        &mut self,
        compute: Compute,
        ty: Type,
        data: usize,
        expected: Option<usize>,
        old: Option<Operand>,
        offset: i64,
    ) -> Option<()> {
        let source = |first| Source::at(Place::Vector(first), ty);
        self.action = Action::Update {
            compute,
            expected: expected.map_or(Source::ZERO, source),
            old: match old {
                Some(old) => Some(old.vector(ty.registers())?),
                None => None,
            },
        };
        let (offset, value) = (offset as u64, source(data));
        self.pieces.push(Piece { offset, value });
        Some(())
    }
}

/// The type in each register, the number of registers, and the part of a register that is stored.
fn shape(name: &str) -> Option<(Type, usize, Field)> {
    let (name, field) = match name.strip_suffix("_d16_hi") {
        Some(name) => (name, Field::half(1)),
        None => (name, Field::WHOLE),
    };
    let (ty, count) = match name {
        "byte" | "ubyte" | "b8" | "u8" => (Type::unsigned(8), 1),
        "sbyte" | "i8" => (Type::signed(8), 1),
        "short" | "ushort" | "b16" | "u16" => (Type::unsigned(16), 1),
        "sshort" | "i16" => (Type::signed(16), 1),
        "dword" | "b32" => (U32, 1),
        "dwordx2" | "b64" => (U32, 2),
        "dwordx3" | "b96" => (U32, 3),
        "dwordx4" | "b128" => (U32, 4),
        "dwordx8" => (U32, 8),
        "dwordx16" => (U32, 16),
        _ => return None,
    };
    Some((ty, count, field))
}

/// An atomic instruction's new value, and the type of what it replaces.
fn update(name: &str, ty: Type) -> Option<(Compute, Type)> {
    let compute: Compute = match (name, ty.is_float()) {
        ("pk_add", _) if ty == F16 => return Some((add_halves, U32)),
        _ if !matches!(ty.bits, 32 | 64) => return None,
        ("add", true) => |it| it.format.add(it.x(), it.y(), it.rounding).into(),
        ("min", true) => |it| it.min(it.a, it.b),
        ("max", true) => |it| it.max(it.a, it.b),
        (_, true) => return None,
        ("swap" | "wrxchg", _) => |it| it.b,
        ("cmpswap" | "cmpst", _) => |it| if it.a == it.c { it.b } else { it.a },
        ("add", _) => |it| it.a + it.b,
        ("sub", _) => |it| it.a - it.b,
        ("rsub", _) => |it| it.b - it.a,
        ("min", _) => |it| it.a.min(it.b),
        ("max", _) => |it| it.a.max(it.b),
        ("and", _) => |it| it.a & it.b,
        ("or", _) => |it| it.a | it.b,
        ("xor", _) => |it| it.a ^ it.b,
        ("inc", _) => |it| if it.a >= it.b { 0 } else { it.a + 1 },
        ("dec", _) => |it| {
            if it.a == 0 || it.a > it.b {
                it.b
            } else {
                it.a - 1
            }
        },
        _ => return None,
    };
    Some((compute, ty))
}

fn add_halves(it: &Inputs) -> i128 {
    let sum = |shift: u32| {
        let [a, b] = [it.a, it.b].map(|bits| Format::F16.decode((bits >> shift) as u64));
        i128::from(Format::F16.add(a, b, Rounding::NearestEven)) << shift
    };
    sum(0) | sum(16)
}
