//! Calls of the device library's intrinsics, of its math, and of LLVM's intrinsics.

use spirv::{
    BuiltIn, CLOp, Capability, Decoration, GroupOperation, MemorySemantics, Op, Scope, StorageClass,
};

use super::integers::BOOL;
use super::module::push;
use super::{Kind, SUBGROUP_SIZE, Scalar, Writer};
use crate::Result;
use crate::flatten::MATH;
use crate::llvm::Value;

const WORD: Kind = Kind::Int(32);

#[rustfmt::skip]
const FLOAT_FUNCTIONS: &[(&str, CLOp)] = &[
    ("sin", CLOp::sin), ("cos", CLOp::cos), ("tan", CLOp::tan),
    ("asin", CLOp::asin), ("acos", CLOp::acos), ("atan", CLOp::atan), ("atan2", CLOp::atan2),
    ("sinh", CLOp::sinh), ("cosh", CLOp::cosh), ("tanh", CLOp::tanh),
    ("asinh", CLOp::asinh), ("acosh", CLOp::acosh), ("atanh", CLOp::atanh),
    ("exp", CLOp::exp), ("exp2", CLOp::exp2), ("expm1", CLOp::expm1),
    ("log", CLOp::log), ("log2", CLOp::log2), ("log10", CLOp::log10), ("log1p", CLOp::log1p),
    ("pow", CLOp::pow), ("cbrt", CLOp::cbrt), ("hypot", CLOp::hypot), ("fmod", CLOp::fmod),
    ("sqrt", CLOp::sqrt), ("fabs", CLOp::fabs), ("copysign", CLOp::copysign), ("fma", CLOp::fma),
    ("floor", CLOp::floor), ("ceil", CLOp::ceil), ("trunc", CLOp::trunc), ("round", CLOp::round),
    ("rint", CLOp::rint), ("roundeven", CLOp::rint), ("nearbyint", CLOp::rint),
    ("minnum", CLOp::fmin), ("minimumnum", CLOp::fmin), ("maxnum", CLOp::fmax), ("maximumnum", CLOp::fmax),
];

impl Writer {
    pub(super) fn call(&mut self, call: Value, kinds: &[Kind]) -> Result<Vec<Scalar>> {
        let symbol = call.called_name();
        // An intrinsic's name ends in its types, such as `i32` and `p0`.
        let is_type =
            |part: &&str| part.len() > 1 && part[1..].bytes().all(|byte| byte.is_ascii_digit());
        let name = match (symbol.strip_prefix("llvm."), symbol.strip_prefix(MATH)) {
            (Some(intrinsic), _) => {
                Vec::from_iter(intrinsic.split('.').filter(|part| !is_type(part))).join(".")
            }
            (_, Some(math)) => math.strip_suffix('f').unwrap_or(math).to_owned(),
            _ => symbol.clone(),
        };
        if ["assume", "lifetime.", "experimental.noalias."]
            .iter()
            .any(|hint| name.starts_with(hint))
        {
            return Ok(Vec::new());
        }
        let arguments = call
            .arguments()
            .into_iter()
            .map(|argument| self.scalar(argument))
            .collect::<Result<Vec<_>>>()?;
        if let Some((_, function)) = FLOAT_FUNCTIONS.iter().find(|(known, _)| *known == name) {
            return Ok(vec![self.builtin(
                *function,
                kinds[0],
                &Vec::from_iter(arguments.iter().map(|it| it.id)),
            )]);
        }
        Ok(vec![match (&*name, &arguments[..], kinds) {
            ("__offload_item", ..) => self.coordinate(BuiltIn::LocalInvocationId, 0),
            ("__offload_group_x", ..) => self.coordinate(BuiltIn::WorkgroupId, 0),
            ("__offload_group_y", ..) => self.coordinate(BuiltIn::WorkgroupId, 1),
            ("__offload_group_z", ..) => self.coordinate(BuiltIn::WorkgroupId, 2),
            ("__offload_barrier", ..) => {
                let memory =
                    MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::CROSS_WORKGROUP_MEMORY;
                let semantics = self.module.int(
                    32,
                    (memory | MemorySemantics::SEQUENTIALLY_CONSISTENT)
                        .bits()
                        .into(),
                );
                let group = self.module.int(32, Scope::Workgroup as u64);
                push(
                    &mut self.module.code,
                    Op::ControlBarrier,
                    &[group, group, semantics],
                );
                return Ok(Vec::new());
            }
            ("__offload_shuffle", [value, lane], _) => {
                self.module.require(Capability::SubgroupShuffleINTEL);
                self.op(Op::SubgroupShuffleINTEL, WORD, &[value.id, lane.id])
            }
            ("__offload_ballot", &[predicate], _) => {
                self.module.require(Capability::Groups);
                let item = self.coordinate(BuiltIn::LocalInvocationId, 0);
                let (lane, holds) = (
                    self.with(Op::UMod, item, SUBGROUP_SIZE.into()),
                    self.with(Op::INotEqual, predicate, 0),
                );
                let bit = self.binary(
                    Op::ShiftLeftLogical,
                    Scalar {
                        kind: WORD,
                        ..holds
                    },
                    lane,
                );
                let subgroup = self.module.int(32, Scope::Subgroup as u64);
                let bits = self.op(
                    Op::GroupIAdd,
                    WORD,
                    &[subgroup, GroupOperation::Reduce as u32, bit.id],
                );
                self.resize(bits, 64)
            }
            ("__offload_publish", &[word, value], _) => {
                self.publish(word, value);
                return Ok(Vec::new());
            }
            ("__offload_f16_to_f32", [word], _) => {
                let (short, half) = (self.module.int_type(16), self.module.float_type(16));
                let bits = self.module.op(Op::UConvert, short, &[word.id]);
                let value = self.module.op(Op::Bitcast, half, &[bits]);
                self.op(Op::FConvert, Kind::Float(32), &[value])
            }
            ("__offload_f32_to_f16", [float], _) => {
                let (short, half) = (self.module.int_type(16), self.module.float_type(16));
                let value = self.module.op(Op::FConvert, half, &[float.id]);
                let bits = self.module.op(Op::Bitcast, short, &[value]);
                self.op(Op::UConvert, WORD, &[bits])
            }
            ("canonicalize", &[float], _) => float,
            ("fptosi.sat" | "fptoui.sat", &[float], &[Kind::Int(bits @ ..=64)]) => {
                self.saturate(float, bits, name == "fptosi.sat")
            }
            ("is.fpclass", &[float, _], _) => {
                self.is_of_class(float, call.operand(1).zero_extended())
            }
            _ => {
                let results = kinds
                    .first()
                    .and_then(|kind| self.int_intrinsic(&name, &arguments, *kind));
                return results.ok_or_else(|| format!("Intel's GPUs lack `{symbol}`"));
            }
        }])
    }

    fn coordinate(&mut self, builtin: BuiltIn, axis: u32) -> Scalar {
        let size = self.module.int_type(64);
        let vector = self.module.declare(Op::TypeVector, None, &[size, 3]);
        let variable = *self.builtins.entry(builtin as u32).or_insert_with(|| {
            let variable = self.module.global(StorageClass::Input, vector, None);
            self.module
                .decorate(variable, Decoration::BuiltIn, &[builtin as u32]);
            self.module.decorate(variable, Decoration::Constant, &[]);
            self.module.interface.push(variable);
            variable
        });
        let all = self.module.op(Op::Load, vector, &[variable]);
        let coordinate = self.op(Op::CompositeExtract, Kind::Int(64), &[all, axis]);
        self.resize(coordinate, 32)
    }

    /// Rust's `as`: a number out of range becomes the nearest integer, and a NaN zero.
    fn saturate(&mut self, float: Scalar, bits: u32, is_signed: bool) -> Scalar {
        let magnitude = bits - u32::from(is_signed);
        let (beyond, max) = (2f64.powi(magnitude as i32), (1u128 << magnitude) - 1);
        let (least, min) = if is_signed { (-beyond, !max) } else { (0.0, 0) };
        let mut result = self.truncate_float(float, bits, is_signed);
        for (op, bound, value) in [
            (Op::FOrdGreaterThanEqual, beyond, max),
            (Op::FOrdLessThanEqual, least, min),
            (Op::Unordered, 0.0, 0),
        ] {
            let bound = self.like(
                float,
                if float.bits() == 32 {
                    (bound as f32).to_bits().into()
                } else {
                    bound.to_bits().into()
                },
            );
            let (applies, value) = (
                self.test(op, &[float.id, bound.id]),
                self.like(result, value),
            );
            result = self.select(applies, value, result);
        }
        result
    }

    /// Whether `float` is of one of the classes whose bits are set in `classes`.
    fn is_of_class(&mut self, float: Scalar, classes: u64) -> Scalar {
        let (sign, normal) = (
            1u128 << (float.bits() - 1),
            if float.bits() == 32 { 1 << 23 } else { 1 << 52 },
        );
        let (infinity, bits) = (
            sign - normal,
            self.reinterpret(float, Kind::Int(float.bits())),
        );
        let quiet = infinity + normal / 2;
        // Each class is a range of bit patterns. LLVM numbers the NaNs first, and then the rest by value.
        let magnitudes = [
            (infinity, infinity + 1),
            (normal, infinity),
            (1, normal),
            (0, 1),
        ];
        let negative = magnitudes.map(|(start, end)| (start + sign, end + sign));
        let numbers = (2..).zip(negative.into_iter().chain(magnitudes.into_iter().rev()));
        let nans = [0, sign].into_iter().flat_map(|sign_bit| {
            [
                (0, (infinity + 1 + sign_bit, quiet + sign_bit)),
                (1, (quiet + sign_bit, sign + sign_bit)),
            ]
        });
        let mut result = self.constant(BOOL, 0);
        for (_, (start, end)) in nans
            .chain(numbers)
            .filter(|(class, _)| classes >> class & 1 == 1)
        {
            let offset = self.with(Op::ISub, bits, start);
            let is_within = self.with(Op::ULessThan, offset, end - start);
            result = self.binary(Op::BitwiseOr, result, is_within);
        }
        result
    }
}
