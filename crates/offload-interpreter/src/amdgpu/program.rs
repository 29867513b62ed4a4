//! A code object's instructions, decoded from `llvm-objdump`'s listing.

use std::sync::Arc;

use super::lanes::LaneOp;
use super::scalar::{self, ScalarOp};
use super::syntax::Statement;
use super::transfer::Transfer;
use super::value::{Source, Type, U32, U64};
use super::vector::VectorOp;
use super::wave;
use crate::fault::Site;

pub(super) struct Program {
    /// In the order of their offsets.
    pub instructions: Vec<Instruction>,
    /// How many vector registers a wave needs.
    pub registers: usize,
    /// Whether any instruction acquires what other groups have released.
    pub has_acquire: bool,
}

pub(super) struct Instruction {
    pub op: Op,
    /// Of its first byte in the loaded code object.
    pub offset: u64,
    /// Of the byte after it.
    pub end: u64,
    pub text: Box<str>,
    /// The file and line, if the code object has them.
    line: Option<Arc<str>>,
}

pub(super) enum Op {
    Nothing,
    Scalar(ScalarOp),
    /// `s_set_gpr_idx_on`, with what it does to M0.
    StartIndexing(ScalarOp),
    Vector(Box<VectorOp>),
    Lanes(LaneOp),
    Transfer(Transfer),
    /// Goes to this offset.
    Branch(Condition, u64),
    /// Puts the next instruction's address in `link`, and goes to `target`.
    Jump {
        link: Option<usize>,
        target: Option<Source>,
    },
    Wait,
    Acquire,
    Barrier,
    Trap,
    End,
    /// It is an error only if it is reached.
    Unknown,
}

#[derive(Clone, Copy)]
pub(super) enum Condition {
    Always,
    Zero(usize, Type),
    NonZero(usize, Type),
}

impl Program {
    pub fn parse(listing: &str) -> Result<Self, String> {
        let mut program = Self {
            instructions: Vec::new(),
            registers: 2,
            has_acquire: false,
        };
        let mut line = None;
        for text in listing.lines() {
            if let Some(comment) = text.strip_prefix("; ") {
                let is_numbered = |(_, number): (_, &str)| number.parse::<u32>().is_ok();
                if comment.rsplit_once(':').is_some_and(is_numbered) {
                    line = Some(comment.into());
                }
            } else if text.ends_with(">:") {
                line = None;
            } else {
                program.add(text, line.clone());
            }
        }
        if program.instructions.len() >= Site::MAX_PC as usize {
            return Err("its code object has 2^22 instructions or more".into());
        }
        program.instructions.sort_by_key(|it| it.offset);
        Ok(program)
    }

    /// An instruction looks like `s_mov_b32 s0, 0x100 // 000000001B18: BE8000FF 00000100`.
    fn add(&mut self, text: &str, line: Option<Arc<str>>) -> Option<()> {
        let (text, comment) = text.split_once("// ")?;
        let (offset, words) = comment.split_once(": ")?;
        let words = words
            .split(' ')
            .map_while(|it| u32::from_str_radix(it, 16).ok());
        let words: Vec<_> = words.collect();
        let offset = u64::from_str_radix(offset, 16).ok()?;
        let end = offset.checked_add(4 * words.len() as u64)?;
        let mut statement = Statement::new(text.trim(), *words.first()?);
        let op = Op::decode(&mut statement, end).filter(|_| statement.is_consumed());
        self.registers = self.registers.max(statement.registers);
        self.has_acquire |= matches!(op, Some(Op::Acquire));
        self.instructions.push(Instruction {
            op: op.unwrap_or(Op::Unknown),
            offset,
            end,
            text: text.trim().into(),
            line,
        });
        Some(())
    }

    /// The index of the instruction at `offset`.
    pub fn find(&self, offset: u64) -> Option<usize> {
        (self
            .instructions
            .binary_search_by_key(&offset, |it| it.offset))
        .ok()
    }

    /// What a report calls the place of an instruction.
    pub fn locate(&self, pc: u32) -> String {
        match self.instructions.get(pc as usize) {
            Some(Instruction {
                line: Some(line), ..
            }) => line.to_string(),
            Some(Instruction { offset, text, .. }) => format!("{offset:#x} (`{text}`)"),
            None => "the end of the code".into(),
        }
    }
}

impl Op {
    /// `end` is the offset of the next instruction.
    fn decode(statement: &mut Statement, end: u64) -> Option<Self> {
        let mnemonic = statement.mnemonic;
        if let Some(op) = Self::decode_control(statement, end) {
            statement.ignore_rest();
            return Some(op);
        }
        Some(match mnemonic.split_once('_')? {
            ("s", name @ ("getpc_b64" | "setpc_b64" | "swappc_b64")) => Self::Jump {
                link: match name {
                    "setpc_b64" => None,
                    _ => Some(statement.operand()?.scalar(2)?),
                },
                target: match name {
                    "getpc_b64" => None,
                    _ => Some(scalar::source(statement, U64)?),
                },
            },
            ("s", name @ "set_gpr_idx_on") => {
                Self::StartIndexing(ScalarOp::decode(name, statement)?)
            }
            ("s", name) if !name.starts_with("load") => {
                Self::Scalar(ScalarOp::decode(name, statement)?)
            }
            ("v", "readlane_b32" | "readfirstlane_b32" | "writelane_b32" | "swap_b32")
            | ("ds", "permute_b32" | "bpermute_b32" | "swizzle_b32") => {
                Self::Lanes(LaneOp::decode(statement)?)
            }
            ("v", name) => Self::Vector(Box::new(VectorOp::decode(name, statement)?)),
            _ => Self::Transfer(Transfer::decode(statement)?),
        })
    }

    /// The instructions whose operands need no parsing.
    fn decode_control(statement: &Statement, end: u64) -> Option<Self> {
        let target = end.wrapping_add_signed(4 * i64::from(statement.immediate()));
        let branch = |condition| Self::Branch(condition, target);
        Some(match statement.mnemonic {
            "s_nop" | "v_nop" | "s_sleep" | "s_setprio" | "s_dcache_inv" | "s_dcache_wb"
            | "s_icache_inv" | "buffer_wbl2" => Self::Nothing,
            "s_waitcnt" => Self::Wait,
            "buffer_inv" | "buffer_invl2" | "buffer_wbinvl1" | "buffer_wbinvl1_vol" => {
                Self::Acquire
            }
            "s_barrier" => Self::Barrier,
            // With no debugger, the handler returns from `llvm.debugtrap`.
            "s_trap" if statement.immediate() == 3 => Self::Nothing,
            "s_trap" => Self::Trap,
            "s_endpgm" => Self::End,
            "s_branch" => branch(Condition::Always),
            "s_cbranch_scc0" => branch(Condition::Zero(wave::SCC, U32)),
            "s_cbranch_scc1" => branch(Condition::NonZero(wave::SCC, U32)),
            "s_cbranch_vccz" => branch(Condition::Zero(wave::VCC, U64)),
            "s_cbranch_vccnz" => branch(Condition::NonZero(wave::VCC, U64)),
            "s_cbranch_execz" => branch(Condition::Zero(wave::EXEC, U64)),
            "s_cbranch_execnz" => branch(Condition::NonZero(wave::EXEC, U64)),
            _ => return None,
        })
    }
}
