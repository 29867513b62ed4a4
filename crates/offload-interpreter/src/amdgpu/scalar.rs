//! The scalar ALU.

use super::arithmetic::{self, Compute, Inputs};
use super::syntax::Statement;
use super::value::{Class, Place, Source, Type, U32, U64};
use super::wave::{self, Wave};

/// Its computation gets the destination's old value as `c`, and SCC as the flag.
#[derive(Clone, Copy)]
pub(super) struct ScalarOp {
    compute: Compute,
    ty: Type,
    parameter: u32,
    pub sources: [Source; 2],
    pub destination: Option<(usize, Type)>,
    pub scc: Scc,
    pub reads_scc: bool,
    pub reads_destination: bool,
    /// Whether each bit of the result depends on no other bit of an operand.
    pub is_bitwise: bool,
    /// Whether the result goes to EXEC, and the old EXEC to the destination.
    pub saves_exec: bool,
    relative: Relative,
}

/// What SCC becomes.
#[derive(Clone, Copy)]
pub(super) enum Scc {
    Unchanged,
    NonZero,
    /// Whether the exact result does not fit its type.
    Overflow,
    Test(fn(&Inputs) -> bool),
}

/// Which operand is indexed by M0.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Relative {
    Neither,
    Source,
    Destination,
}

/// As `v_cmp`'s, the position gives the relations for which it holds.
const PREDICATES: [&str; 7] = ["", "lt", "eq", "le", "gt", "lg", "ge"];
/// The number by which `s_getreg` and `s_setreg` name the MODE register.
const HW_REG_MODE: u32 = 1;

impl ScalarOp {
    /// `name` is the mnemonic without `s_`.
    pub fn decode(name: &str, statement: &mut Statement) -> Option<Self> {
        if name.starts_with("set_gpr_idx") || name.contains("etreg_") {
            return Self::decode_mode(name, statement);
        }
        let (stem, result, ty) = Type::split(name)?;
        if let Some((family @ ("cmp" | "cmpk"), predicate)) = stem.split_once('_') {
            let mut op = Self::new(ty, arithmetic::compare_integers, Scc::NonZero);
            op.parameter = PREDICATES.iter().position(|&it| it == predicate)? as u32;
            op.sources[0] = source(statement, ty)?;
            op.sources[1] = match family {
                "cmpk" => immediate(statement, ty)?,
                _ => source(statement, ty)?,
            };
            return Some(op);
        }
        if let Some(stem) = stem.strip_suffix("_saveexec") {
            let mut op = Self::new(ty, bitwise(stem)?, Scc::NonZero);
            op.destination = Some((statement.operand()?.scalar(2)?, U64));
            op.sources = [source(statement, U64)?, scalar(wave::EXEC, U64)];
            (op.is_bitwise, op.saves_exec) = (true, true);
            return Some(op);
        }

        let (compute, scc, sources) = definition(stem, ty)?;
        let mut op = Self::new(ty, compute, scc);
        if !stem.starts_with("bitcmp") {
            let result = Type {
                bits: result.bits.max(32),
                ..result
            };
            op.destination = Some((statement.operand()?.scalar(result.registers())?, result));
        }
        for (slot, ty) in op.sources.iter_mut().zip(sources) {
            *slot = match stem.ends_with('k') {
                true => immediate(statement, ty)?,
                false => source(statement, ty)?,
            };
        }
        op.reads_scc = matches!(stem, "addc" | "subb" | "cselect" | "cmov" | "cmovk");
        op.reads_destination = matches!(
            stem,
            "addk" | "mulk" | "cmov" | "cmovk" | "bitset0" | "bitset1"
        );
        op.is_bitwise = bitwise(stem).is_some() || matches!(stem, "mov" | "not" | "cselect");
        op.relative = match stem {
            "movrels" => Relative::Source,
            "movreld" => Relative::Destination,
            _ => Relative::Neither,
        };
        if let Some(count) = stem
            .strip_prefix("lshl")
            .and_then(|it| it.strip_suffix("_add"))
        {
            op.parameter = count.parse().ok()?;
        }
        Some(op)
    }

    /// The instructions that move a field of MODE or M0, whose mask is the parameter.
    fn decode_mode(name: &str, statement: &mut Statement) -> Option<Self> {
        let field = u32::from(statement.immediate() as u16);
        let mut op = Self::new(U32, insert_field, Scc::Unchanged);
        op.destination = Some((wave::MODE, U32));
        op.reads_destination = true;
        op.parameter = (u32::MAX >> (31 - (field >> 11))) << (field >> 6 & 31);
        match name {
            "set_gpr_idx_off" => op.parameter = wave::GPR_INDEXING,
            "set_gpr_idx_idx" => {
                (op.destination, op.parameter) = (Some((wave::M0, U32)), 0xFF);
                op.sources[0] = source(statement, U32)?;
            }
            "set_gpr_idx_on" => {
                op.compute = |it| it.c & !0xF0FF | it.a & 0xFF | (it.b & 0xF) << 12;
                op.destination = Some((wave::M0, U32));
                let operands = Place::Constant((field >> 8).into());
                op.sources = [source(statement, U32)?, Source::at(operands, U32)];
                statement.ignore_rest();
            }
            _ if field & 0x3F != HW_REG_MODE => return None,
            "setreg_b32" | "setreg_imm32_b32" => {
                statement.skip()?;
                op.sources[0] = source(statement, U32)?;
            }
            "getreg_b32" => {
                op.compute =
                    |it| (it.a & i128::from(it.parameter)) >> it.parameter.trailing_zeros();
                op.destination = Some((statement.operand()?.scalar(1)?, U32));
                op.sources[0] = scalar(wave::MODE, U32);
                statement.skip()?;
            }
            _ => return None,
        }
        Some(op)
    }

    fn new(ty: Type, compute: Compute, scc: Scc) -> Self {
        Self {
            compute,
            ty,
            parameter: 0,
            sources: [Source::ZERO; 2],
            destination: None,
            scc,
            reads_scc: false,
            reads_destination: false,
            is_bitwise: false,
            saves_exec: false,
            relative: Relative::Neither,
        }
    }

    /// This instruction with M0 added where it asks for that. As on hardware, a source that is out
    /// of range is `s0`, and a destination that is takes nothing.
    #[inline]
    pub fn indexed(mut self, wave: &Wave) -> Self {
        let moved = |first: usize| {
            let first = first.saturating_add(wave.scalars[wave::M0] as usize);
            (first <= wave::SGPRS - self.ty.registers()).then_some(first)
        };
        match (self.relative, self.sources[0].place, self.destination) {
            (Relative::Source, Place::Scalar(first), _) => {
                self.sources[0].place = Place::Scalar(moved(first).unwrap_or(0));
            }
            (Relative::Destination, _, Some((first, ty))) => {
                self.destination = moved(first).map(|first| (first, ty));
            }
            _ => {}
        }
        self
    }

    #[inline]
    pub fn inputs(&self, wave: &Wave) -> Inputs {
        Inputs {
            a: self.sources[0].read(wave, 0),
            b: self.sources[1].read(wave, 0),
            c: (self.destination).map_or(0, |(first, ty)| ty.extend(wave.pair(first))),
            flag: wave.scalars[wave::SCC] != 0,
            parameter: self.parameter,
            ..Inputs::new(self.ty)
        }
    }

    #[inline]
    pub fn compute(&self, inputs: &Inputs) -> i128 {
        (self.compute)(inputs)
    }

    #[inline]
    pub fn execute(&self, wave: &mut Wave) {
        let inputs = self.inputs(wave);
        let exact = self.compute(&inputs);
        let result = (self.destination).map_or(exact, |(_, ty)| ty.extend(exact as u64));
        wave.scalars[wave::SCC] = u32::from(match self.scc {
            Scc::Unchanged => inputs.flag,
            Scc::NonZero => result != 0,
            Scc::Overflow => result != exact,
            Scc::Test(test) => test(&inputs),
        });
        match self.destination {
            Some((first, _)) if self.saves_exec => {
                wave.set_pair(first, wave.exec());
                wave.set_pair(wave::EXEC, result as u64);
            }
            Some((first, Type { bits: 64, .. })) => wave.set_pair(first, result as u64),
            Some((first, _)) => wave.scalars[first] = result as u32,
            None => {}
        }
    }
}

fn scalar(index: usize, ty: Type) -> Source {
    Source::at(Place::Scalar(index), ty)
}

pub(super) fn source(statement: &mut Statement, ty: Type) -> Option<Source> {
    Source::new(statement.operand()?, ty).filter(|it| !matches!(it.place, Place::Vector(_)))
}

fn immediate(statement: &mut Statement, ty: Type) -> Option<Source> {
    statement.skip()?;
    let value = match ty.class {
        Class::Signed => statement.immediate() as u64,
        _ => (statement.immediate() as u16).into(),
    };
    Some(Source::at(Place::Constant(value), ty))
}

fn insert_field(it: &Inputs) -> i128 {
    let mask = i128::from(it.parameter);
    it.c & !mask | it.a << it.parameter.trailing_zeros() & mask
}

fn bitwise(stem: &str) -> Option<Compute> {
    Some(match stem {
        "and" => |it| it.a & it.b,
        "or" => |it| it.a | it.b,
        "xor" => |it| it.a ^ it.b,
        "andn1" => |it| !it.a & it.b,
        "andn2" => |it| it.a & !it.b,
        "orn1" => |it| !it.a | it.b,
        "orn2" => |it| it.a | !it.b,
        "nand" => |it| !(it.a & it.b),
        "nor" => |it| !(it.a | it.b),
        "xnor" => |it| !(it.a ^ it.b),
        _ => return None,
    })
}

/// What an instruction computes, what it does to SCC, and the types of its sources.
fn definition(stem: &str, ty: Type) -> Option<(Compute, Scc, Vec<Type>)> {
    use Scc::{NonZero, Overflow, Test, Unchanged};
    let unary = |scc, compute: Compute| (compute, scc, vec![ty]);
    let binary = |scc, compute: Compute| (compute, scc, vec![ty, ty]);
    let counted = |scc, compute: Compute| (compute, scc, vec![ty, U32]);
    Some(match stem {
        "mov" | "movk" | "movrels" | "movreld" | "sext" => unary(Unchanged, |it| it.a),
        "cmov" | "cmovk" => unary(Unchanged, |it| if it.flag { it.a } else { it.c }),
        "cselect" => binary(Unchanged, |it| if it.flag { it.a } else { it.b }),

        "add" => binary(Overflow, |it| it.a + it.b),
        "sub" => binary(Overflow, |it| it.a - it.b),
        "addc" => binary(Overflow, |it| it.a + it.b + i128::from(it.flag)),
        "subb" => binary(Overflow, |it| it.a - it.b - i128::from(it.flag)),
        "addk" => unary(Overflow, |it| it.c + it.a),
        "lshl1_add" | "lshl2_add" | "lshl3_add" | "lshl4_add" => {
            binary(Overflow, |it| (it.a << it.parameter) + it.b)
        }
        "mul" if ty.bits == 32 => binary(Unchanged, |it| it.a * it.b),
        "mulk" if ty.bits == 32 => unary(Unchanged, |it| it.c * it.a),
        "mul_hi" if ty.bits == 32 => binary(Unchanged, |it| (it.a * it.b) >> 32),
        "min" => binary(Test(|it| it.a < it.b), |it| it.a.min(it.b)),
        "max" => binary(Test(|it| it.a >= it.b), |it| it.a.max(it.b)),
        "abs" => unary(NonZero, |it| it.a.abs()),
        "absdiff" => binary(NonZero, |it| it.ty.extend((it.a - it.b) as u64).abs()),

        "not" => unary(NonZero, |it| !it.a),
        "lshl" => counted(NonZero, |it| it.a << it.count(it.b)),
        "lshr" | "ashr" => counted(NonZero, |it| it.a >> it.count(it.b)),
        "bfe" => counted(NonZero, |it| {
            arithmetic::bit_field(it, it.count(it.b), (it.b >> 16) as u32 & 0x7F)
        }),
        "bfm" => (arithmetic::bit_mask, Unchanged, vec![U32, U32]),
        "brev" => unary(Unchanged, arithmetic::reverse_bits),
        "flbit" => unary(Unchanged, arithmetic::leading_bits),
        "ff1" => unary(Unchanged, arithmetic::lowest_one),
        "ff0" => unary(Unchanged, |it| {
            let a = it.ty.extend(!it.a as u64);
            arithmetic::lowest_one(&Inputs { a, ..*it })
        }),
        "bcnt1" => unary(NonZero, |it| it.a.count_ones().into()),
        "bcnt0" => unary(NonZero, |it| (it.ty.bits - it.a.count_ones()).into()),
        "bitcmp1" => counted(NonZero, |it| it.a >> it.count(it.b) & 1),
        "bitcmp0" => counted(NonZero, |it| !it.a >> it.count(it.b) & 1),
        "bitset1" => (|it| it.c | 1 << it.count(it.a), Unchanged, vec![U32]),
        "bitset0" => (|it| it.c & !(1 << it.count(it.a)), Unchanged, vec![U32]),
        "pack_ll" => binary(Unchanged, |it| arithmetic::pack(it.a, it.b)),
        "pack_lh" => counted(Unchanged, |it| arithmetic::pack(it.a, it.b >> 16)),
        "pack_hh" => (
            |it| arithmetic::pack(it.a >> 16, it.b >> 16),
            Unchanged,
            vec![U32, U32],
        ),
        _ => binary(NonZero, bitwise(stem)?),
    })
}
