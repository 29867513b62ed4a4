//! The vector ALU: each encoding's way to pick operands and to store results.

use super::arithmetic::{Definition, Inputs, Subnormals};
use super::lanes::Dpp;
use super::syntax::{Operand, Statement, Term};
use super::value::{Class, F16, F32, Field, Place, Source, Type};
use super::wave::{self, FloatMode, Wave, lanes};
use crate::float::Format;

#[derive(Clone)]
pub(super) struct VectorOp {
    pub definition: Definition,
    /// One, or one for each half of a packed instruction.
    pub parts: Vec<Part>,
    /// Its first register, and how many it has.
    pub destination: Option<(usize, usize)>,
    /// Whether the bits that no part writes keep their values.
    pub preserves: bool,
    /// The pair of scalar registers that has each lane's flag.
    pub flags_in: Option<usize>,
    pub flags_out: Option<usize>,
    pub writes_exec: bool,
    pub dpp: Option<Dpp>,
    clamp: bool,
    /// The power of two that a float is multiplied by.
    output_scale: i32,
}

#[derive(Clone, Copy)]
pub(super) struct Part {
    pub sources: [Source; 3],
    /// Where in the destination the result goes.
    field: Field,
}

type Operands<'a> = &'a [(Operand, Type)];

impl VectorOp {
    /// `name` is the mnemonic without `v_`.
    pub fn decode(name: &str, statement: &mut Statement) -> Option<Self> {
        let (name, encoding) = match name.rsplit_once('_') {
            Some(split @ (_, "e32" | "e64" | "sdwa" | "dpp")) => split,
            _ => (name, ""),
        };
        let packed = name.strip_prefix("pk_");
        let definition = Definition::of(packed.unwrap_or(name))?;
        let destination = match definition.result {
            Some(ty) => {
                let count = (ty.bits << u32::from(packed.is_some())).div_ceil(32) as usize;
                Some((statement.operand()?.vector(count)?, count))
            }
            None => None,
        };
        let flags_out = match definition.gives_flag {
            true => Some(statement.operand()?.scalar(2)?),
            false => None,
        };
        let mut operands = Vec::new();
        for (index, ty) in definition.sources.into_iter().flatten().enumerate() {
            let operand = match destination.filter(|_| definition.accumulates && index == 2) {
                Some((first, count)) => Operand::new(Term::Vector(first), count),
                None => statement.operand()?,
            };
            operands.push((operand, ty));
        }
        let flags_in = match definition.takes_flag {
            true if name.starts_with("div_fmas") => Some(wave::VCC),
            true => Some(statement.operand()?.scalar(2)?),
            false => None,
        };
        let mut op = Self {
            definition,
            parts: Vec::new(),
            destination,
            preserves: false,
            flags_in,
            flags_out,
            writes_exec: name.starts_with("cmpx"),
            dpp: None,
            clamp: statement.flag("clamp"),
            output_scale: match (statement.number("mul", 1)?, statement.number("div", 1)?) {
                (factor, 1) => factor.checked_ilog2()? as i32,
                _ => -1,
            },
        };
        match (packed, encoding) {
            (Some("mov_b32"), _) => op.decode_packed_move(operands[0], statement)?,
            (Some(_), _) => op.decode_packed(&operands, statement)?,
            _ if name.starts_with("fma_mix") => op.decode_mixed(name, &operands, statement)?,
            (_, "sdwa") => op.decode_sdwa(&operands, statement)?,
            _ => op.decode_plain(&operands, statement)?,
        }
        if encoding == "dpp" {
            op.dpp = Some(Dpp::decode(statement)?);
        }
        Some(op)
    }

    fn add_part(
        &mut self,
        operands: Operands,
        field: Field,
        mut source: impl FnMut(usize, Operand, Type) -> Option<Source>,
    ) -> Option<()> {
        let mut sources = [Source::ZERO; 3];
        for (index, &(operand, ty)) in operands.iter().enumerate() {
            sources[index] = source(index, operand, ty)?;
        }
        self.parts.push(Part { sources, field });
        Some(())
    }

    /// `op_sel` picks a half of each 16-bit source, and then of the destination.
    fn decode_plain(&mut self, operands: Operands, statement: &mut Statement) -> Option<()> {
        let halves = statement.list("op_sel", 0)?;
        let field = match self.definition.result {
            Some(Type { bits: 16, .. }) => {
                self.preserves = self.definition.keeps_half || halves[operands.len()] == 1;
                Field::half(halves[operands.len()])
            }
            _ => Field::WHOLE,
        };
        self.add_part(operands, field, |index, operand, ty| match ty.bits {
            16 => half(operand, ty, halves[index]),
            _ => Source::new(operand, ty).filter(|_| halves[index] == 0),
        })
    }

    fn decode_sdwa(&mut self, operands: Operands, statement: &mut Statement) -> Option<()> {
        self.preserves = match statement.modifier("dst_unused") {
            None | Some("UNUSED_PAD") => false,
            Some("UNUSED_PRESERVE") => true,
            Some(_) => return None,
        };
        let mut field = |name: &str, sext: bool| {
            let (bits, index) = match statement.modifier(name).and_then(|it| it.split_once('_')) {
                None => (32, 0),
                Some(("BYTE", index)) => (8, index.parse().ok().filter(|&it| it < 4)?),
                Some(("WORD", index)) => (16, index.parse().ok().filter(|&it| it < 2)?),
                Some(_) => return None,
            };
            let class = if sext { Class::Signed } else { Class::Unsigned };
            let (shift, ty) = (bits * index, Type { class, bits });
            Some(Field { shift, ty })
        };
        self.add_part(operands, field("dst_sel", false)?, |index, operand, ty| {
            let mut source = Source::new(operand, ty)?;
            source.field = field(&format!("src{index}_sel"), operand.sext)?;
            Some(source)
        })
    }

    fn decode_packed(&mut self, operands: Operands, statement: &mut Statement) -> Option<()> {
        let result = self.definition.result.filter(|ty| ty.bits <= 32)?;
        for (part, select, neg) in [(0, "op_sel", "neg_lo"), (1, "op_sel_hi", "neg_hi")] {
            let (select, neg) = (statement.list(select, part)?, statement.list(neg, 0)?);
            let field = element(result, part);
            self.add_part(operands, field, |index, mut operand, ty| {
                operand.neg = neg[index] == 1;
                half(operand, ty, select[index]).filter(|_| ty.is_float() || !operand.neg)
            })?;
        }
        Some(())
    }

    /// Each half of the result has a source of its own.
    fn decode_packed_move(
        &mut self,
        low: (Operand, Type),
        statement: &mut Statement,
    ) -> Option<()> {
        let (high, select) = (statement.operand()?, statement.list("op_sel", 0)?);
        statement.modifier("op_sel_hi");
        for (part, operand) in [(0, low), (1, (high, low.1))] {
            let pick = |_, operand, ty| half(operand, ty, select[part as usize]);
            self.add_part(&[operand], element(low.1, part), pick)?;
        }
        Some(())
    }

    /// `op_sel_hi` says which sources are `f16`, and `op_sel` which half those are in.
    fn decode_mixed(
        &mut self,
        name: &str,
        operands: Operands,
        statement: &mut Statement,
    ) -> Option<()> {
        let (select, is_half) = (
            statement.list("op_sel", 0)?,
            statement.list("op_sel_hi", 0)?,
        );
        self.definition.parameter = is_half[0] | is_half[1] << 1 | is_half[2] << 2;
        self.preserves = self.definition.result == Some(F16);
        let field = match self.preserves {
            true => Field::half(name.contains("mixhi").into()),
            false => Field::WHOLE,
        };
        self.add_part(operands, field, |index, operand, _| match is_half[index] {
            0 => Source::new(operand, F32),
            _ => half(operand, F16, select[index]),
        })
    }

    /// This instruction as `s_set_gpr_idx_on` makes it. As on hardware, a source that is out of
    /// range is `v0`, and a destination that is leaves nothing to do.
    pub fn indexed(&self, wave: &Wave) -> Option<Self> {
        let m0 = wave.scalars[wave::M0] as usize;
        let moved = |first: usize, count: usize, operand: usize| {
            let first = first + (m0 & 0xFF) * (m0 >> (12 + operand) & 1);
            (first + count <= wave.vectors.len()).then_some(first)
        };
        let mut op = self.clone();
        for part in &mut op.parts {
            for (index, source) in part.sources.iter_mut().enumerate() {
                if let Place::Vector(first) = &mut source.place {
                    *first = moved(*first, source.ty.registers(), index).unwrap_or(0);
                }
            }
        }
        if let Some((first, count)) = &mut op.destination {
            *first = moved(*first, *count, 3)?;
        }
        Some(op)
    }

    pub fn execute(&self, wave: &mut Wave) {
        let definition = &self.definition;
        let format = definition.result.unwrap_or(definition.ty).format();
        let mode = self.mode(wave, format);
        let mut inputs = Inputs {
            format,
            rounding: mode.rounding,
            ieee: mode.ieee,
            parameter: definition.parameter,
            ..Inputs::new(definition.ty)
        };
        let flushed = self.parts[0].sources.map(|Source { ty, .. }| {
            (ty.is_float() && self.mode(wave, ty.format()).flushes_inputs).then(|| ty.format())
        });
        let is_plain = !(self.clamp || mode.flushes_outputs) && flushed == [None; 3];
        let gathered = (self.dpp).map(|dpp| dpp.gather(&self.parts[0].sources[0], wave));
        let active = gathered.as_ref().map_or(wave.exec(), |(active, _)| *active);
        let flags_in = self.flags_in.map_or(0, |pair| wave.pair(pair));
        let (width, mask) = (definition.result).map_or((0, 0), |ty| (ty.bits, ty.mask()));
        let (first, count) = self.destination.unwrap_or_default();

        let mut flags = 0;
        for lane in lanes(active) {
            (inputs.lane, inputs.flag) = (lane, flags_in >> lane & 1 == 1);
            let mut bits = match self.preserves {
                true => wave.vectors[first][lane].into(),
                false => 0,
            };
            for Part { sources, field } in &self.parts {
                inputs.a = match &gathered {
                    Some((_, values)) => values[lane],
                    None => sources[0].read(wave, lane),
                };
                inputs.b = sources[1].read(wave, lane);
                if definition.sources[2].is_some() {
                    inputs.c = sources[2].read(wave, lane);
                }
                let result = match is_plain {
                    true => (definition.compute)(&inputs),
                    false => self.compute_modified(inputs, flushed, mode),
                };
                flags |= ((result >> width) as u64 & 1) << lane;
                bits = field.insert(bits, result as u64 & mask);
            }
            for (index, register) in wave.vectors[first..first + count].iter_mut().enumerate() {
                register[lane] = (bits >> (32 * index)) as u32;
            }
        }
        if let Some(pair) = self.flags_out {
            wave.set_pair(pair, flags);
        }
        if self.writes_exec {
            wave.set_pair(wave::EXEC, flags);
        }
    }

    fn mode(&self, wave: &Wave, format: Format) -> FloatMode {
        let mut mode = wave.float_mode(format);
        if self.definition.subnormals != Subnormals::ByMode {
            mode.flushes_inputs = self.definition.subnormals == Subnormals::Flushed;
            mode.flushes_outputs = mode.flushes_inputs;
        }
        mode
    }

    /// Computes with subnormals flushed, and with the output modifiers.
    fn compute_modified(
        &self,
        mut inputs: Inputs,
        flushed: [Option<Format>; 3],
        mode: FloatMode,
    ) -> i128 {
        let operands = [&mut inputs.a, &mut inputs.b, &mut inputs.c];
        for (operand, format) in operands.into_iter().zip(flushed) {
            *operand = format.map_or(*operand, |it| it.flush(*operand as u64).into());
        }
        let exact = (self.definition.compute)(&inputs);
        let Some(ty) = self.definition.result else {
            return exact;
        };
        let (format, mut bits) = (ty.format(), exact as u64 & ty.mask());
        if self.clamp && !ty.is_float() {
            bits = ty.saturate(exact) as u64 & ty.mask();
        }
        if ty.is_float() && mode.flushes_outputs {
            if self.output_scale != 0 && !mode.ieee {
                bits = format.scale(format.decode(bits) + 0.0, self.output_scale, mode.rounding);
            }
            bits = format.flush(bits);
        }
        if ty.is_float() && self.clamp {
            bits = match format.decode(bits) {
                ..=0.0 => 0,
                1.0.. => format.encode(1.0, mode.rounding),
                value if value.is_nan() && mode.clamps_nan => 0,
                _ => bits,
            };
        }
        exact & 1 << ty.bits | i128::from(bits)
    }
}

/// The place of the low or the high element of a packed value.
fn element(ty: Type, index: u32) -> Field {
    Field {
        shift: ty.bits * (index & 1),
        ty: Type::unsigned(ty.bits),
    }
}

/// The low or the high element of a packed operand, whose elements have type `ty`.
fn half(mut operand: Operand, ty: Type, index: u32) -> Option<Source> {
    if let (32, Term::Scalar(first) | Term::Vector(first)) = (ty.bits, &mut operand.term) {
        *first += index as usize & 1;
        return Source::new(operand, ty).filter(|_| operand.count == 2);
    }
    let mut source = Source::new(operand, ty).filter(|_| ty.bits <= 32)?;
    source.field = element(ty, index);
    Some(source)
}
