//! Keeps an integer of an odd width, such as `i4` or `i65`, in a wider one whose other bits are 0.
//!
//! LLVM makes such types from ordinary C: for the closed form of a sum, for a small range of values,
//! or to copy three bytes.

use super::instruction::{Instruction, is_native, map_incoming, width};
use super::{Output, op};

/// The width that holds `bits`.
fn container(bits: u32) -> u32 {
    match is_native(bits) {
        true => bits,
        false => bits.next_power_of_two().max(32),
    }
}

fn odd_width(ty: &str) -> Option<u32> {
    width(ty).filter(|&bits| container(bits) != bits)
}

/// A value as its container holds it. Only a negative constant changes.
fn contained(value: &str, bits: u32) -> Option<String> {
    match value.parse::<i128>() {
        Ok(constant @ ..0) if container(bits) != bits => {
            Some((constant + 1_i128.checked_shl(bits).filter(|&power| power > 0)?).to_string())
        }
        _ => Some(value.into()),
    }
}

impl Output {
    pub(super) fn promote(&mut self, instruction: &Instruction) -> Option<()> {
        let result = instruction.result;
        let operation = match instruction.words[..] {
            [
                opcode @ ("add" | "sub" | "mul" | "and" | "or" | "xor" | "shl" | "lshr" | "ashr"
                | "udiv" | "urem" | "sdiv" | "srem"),
                ty,
                a,
                b,
            ] => {
                let (n, is_signed) = (odd_width(ty)?, matches!(opcode, "ashr" | "sdiv" | "srem"));
                let (a, b) = (self.widen(a, n, is_signed)?, self.widen(b, n, is_signed)?);
                let value = op!(self, "{opcode} i{} {a}, {b}", container(n));
                self.clear_above(n, &value)
            }
            ["icmp", order, ty, a, b] => {
                let (n, is_signed) = (odd_width(ty)?, order.starts_with('s'));
                let (a, b) = (self.widen(a, n, is_signed)?, self.widen(b, n, is_signed)?);
                format!("icmp {order} i{} {a}, {b}", container(n))
            }
            ["select", "i1", test, ty, a, _, b] => {
                let n = odd_width(ty)?;
                let (wide, a, b) = (container(n), contained(a, n)?, contained(b, n)?);
                format!("select i1 {test}, i{wide} {a}, i{wide} {b}")
            }
            ["phi", ty, ref incoming @ ..] => {
                let n = odd_width(ty)?;
                format!(
                    "phi i{} {}",
                    container(n),
                    map_incoming(incoming, |value| contained(value, n))?
                )
            }
            ["freeze", ty, value] => {
                let n = odd_width(ty)?;
                let frozen = op!(self, "freeze i{} {value}", container(n));
                self.clear_above(n, &frozen)
            }
            [opcode @ ("zext" | "sext" | "trunc"), from, value, "to", to] => {
                odd_width(from).or(odd_width(to))?;
                let (from, to) = (width(from)?, width(to)?);
                let value = self.widen(value, from, opcode == "sext")?;
                let extend = if opcode == "sext" { opcode } else { "zext" };
                let value = self.resize(extend, &value, container(from), container(to));
                self.clear_above(to, &value)
            }
            [opcode @ ("uitofp" | "sitofp"), from, value, "to", float] => {
                let n = odd_width(from)?;
                let value = self.widen(value, n, opcode == "sitofp")?;
                format!("{opcode} i{} {value} to {float}", container(n))
            }
            [opcode @ ("fptoui" | "fptosi"), float, value, "to", to] => {
                let n = odd_width(to)?;
                let value = op!(self, "{opcode} {float} {value} to i{}", container(n));
                self.clear_above(n, &value)
            }
            ["load", ty, ref pointer @ .., "align", _] => {
                let n = width(ty).filter(|&bits| !is_native(bits))?;
                let mut value = "0".to_owned();
                for offset in 0..n.div_ceil(8) {
                    let address = self.byte_address(pointer, offset);
                    let byte = op!(self, "load i8, {address}, align 1");
                    let byte = self.resize("zext", &byte, 8, n);
                    let placed = op!(self, "shl i{n} {byte}, {}", 8 * offset);
                    value = op!(self, "or i{n} {value}, {placed}");
                }
                format!("or i{n} {value}, 0")
            }
            ["store", ty, value, ref pointer @ .., "align", _] => {
                let n = width(ty).filter(|&bits| !is_native(bits))?;
                for offset in 0..n.div_ceil(8) {
                    let address = self.byte_address(pointer, offset);
                    let shifted = op!(self, "lshr i{n} {value}, {}", 8 * offset);
                    let byte = self.resize("zext", &shifted, n, 8);
                    self.emit(&format!("  store i8 {byte}, {address}, align 1"));
                }
                return Some(());
            }
            _ => return None,
        };
        self.define(result, &operation);
        Some(())
    }

    /// The value of `n` bits as a number of its container's type.
    fn widen(&mut self, value: &str, n: u32, is_signed: bool) -> Option<String> {
        let wide = container(n);
        if !is_signed || wide == n {
            return contained(value, n);
        }
        let raised = op!(self, "shl i{wide} {value}, {}", wide - n);
        Some(op!(self, "ashr i{wide} {raised}, {}", wide - n))
    }

    /// The operation that leaves the low `n` bits of a container.
    fn clear_above(&mut self, n: u32, value: &str) -> String {
        let wide = container(n);
        let mask = op!(self, "lshr i{wide} -1, {}", wide - n);
        format!("and i{wide} {value}, {mask}")
    }

    /// `pointer` is a type and a value, and so is the result.
    fn byte_address(&mut self, pointer: &[&str], offset: u32) -> String {
        let has_space = pointer
            .get(1)
            .is_some_and(|word| word.starts_with("addrspace("));
        let ty = pointer[..pointer.len().min(1 + usize::from(has_space))].join(" ");
        let address = op!(
            self,
            "getelementptr i8, {}, i64 {offset}",
            pointer.join(" ")
        );
        format!("{ty} {address}")
    }
}
