//! Keeps an integer of 128 or 256 bits as its two halves.

use super::instruction::{Instruction, map_incoming, part_name, signed, width};
use super::{Output, op};

const HALVES: [&str; 2] = ["low", "high"];

/// The width of each half of a type that is split.
fn half_width(ty: &str) -> Option<u32> {
    width(ty)
        .filter(|&bits| bits > 64 && bits.is_power_of_two())
        .map(|bits| bits / 2)
}

fn halves(value: &str, h: u32) -> Option<[String; 2]> {
    match value {
        "poison" | "undef" => Some([value; 2].map(String::from)),
        _ if value.starts_with('%') => Some(HALVES.map(|half| part_name(half, value))),
        _ => {
            let constant: i128 = value.parse().ok()?;
            Some([constant, constant >> h.min(127)].map(|half| signed(half, h).to_string()))
        }
    }
}

impl Output {
    pub(super) fn split(&mut self, instruction: &Instruction) -> Option<()> {
        let result = instruction.result;
        let operations = match instruction.words[..] {
            ["icmp", order, ty, a, b] => {
                let h = half_width(ty)?;
                let ([a0, a1], [b0, b1]) = (halves(a, h)?, halves(b, h)?);
                let by_low = op!(self, "icmp {} i{h} {a0}, {b0}", order.replace('s', "u"));
                let by_high = op!(self, "icmp {order} i{h} {a1}, {b1}");
                let is_tie = op!(self, "icmp eq i{h} {a1}, {b1}");
                self.define(
                    result,
                    &format!("select i1 {is_tie}, i1 {by_low}, i1 {by_high}"),
                );
                return Some(());
            }
            ["trunc", from, value, "to", to] => {
                let (h, to) = (half_width(from)?, width(to)?);
                let value = self.resize("zext", &halves(value, h)?[0], h, to);
                self.copy(result, to, &value);
                return Some(());
            }
            [extend @ ("zext" | "sext"), from, value, "to", to] => {
                let h = half_width(to)?;
                let low = self.resize(extend, value, width(from)?, h);
                let high = match extend {
                    "sext" => format!("ashr i{h} {low}, {}", h - 1),
                    _ => format!("or i{h} 0, 0"),
                };
                [format!("or i{h} {low}, 0"), high]
            }
            ["select", "i1", test, ty, a, _, b] => {
                let h = half_width(ty)?;
                let (a, b) = (halves(a, h)?, halves(b, h)?);
                [0, 1].map(|i| format!("select i1 {test}, i{h} {}, i{h} {}", a[i], b[i]))
            }
            ["phi", ty, ref incoming @ ..] => {
                let h = half_width(ty)?;
                let half =
                    |i: usize| map_incoming(incoming, |value| Some(halves(value, h)?[i].clone()));
                [half(0)?, half(1)?].map(|incoming| format!("phi i{h} {incoming}"))
            }
            ["freeze", ty, value] => {
                let h = half_width(ty)?;
                halves(value, h)?.map(|half| format!("freeze i{h} {half}"))
            }
            [opcode, ty, a, b] => {
                let h = half_width(ty)?;
                self.binary(opcode, h, halves(a, h)?, halves(b, h)?)?
            }
            _ => return None,
        };
        for (half, operation) in HALVES.into_iter().zip(operations) {
            self.define(&part_name(half, result), &operation);
        }
        Some(())
    }

    /// The operations that give the result's halves.
    fn binary(
        &mut self,
        opcode: &str,
        h: u32,
        [a0, a1]: [String; 2],
        [b0, b1]: [String; 2],
    ) -> Option<[String; 2]> {
        let low = format!("{opcode} i{h} {a0}, {b0}");
        let high = match opcode {
            "and" | "or" | "xor" => format!("{opcode} i{h} {a1}, {b1}"),
            "add" | "sub" => {
                let (less, more) = match opcode {
                    "add" => (self.value(&low), &a0),
                    _ => (a0.clone(), &b0),
                };
                let carry = op!(self, "icmp ult i{h} {less}, {more}");
                let carry = op!(self, "zext i1 {carry} to i{h}");
                let high = op!(self, "{opcode} i{h} {a1}, {b1}");
                format!("{opcode} i{h} {high}, {carry}")
            }
            "mul" => {
                let carry = self.multiply_high(h, &a0, &b0);
                let first = op!(self, "mul i{h} {a0}, {b1}");
                let second = op!(self, "mul i{h} {a1}, {b0}");
                let sum = op!(self, "add i{h} {first}, {second}");
                format!("add i{h} {sum}, {carry}")
            }
            "shl" => return Some(self.shift(opcode, h, [&a0, &a1], &b0)),
            "lshr" | "ashr" => {
                let [high, low] = self.shift(opcode, h, [&a1, &a0], &b0);
                return Some([low, high]);
            }
            _ => return None,
        };
        Some([low, high])
    }

    /// The high half of an unsigned product.
    fn multiply_high(&mut self, h: u32, a: &str, b: &str) -> String {
        let (q, mask) = (h / 2, u128::MAX >> (128 - h / 2));
        let [a0, b0] = [a, b].map(|x| op!(self, "and i{h} {x}, {mask}"));
        let [a1, b1] = [a, b].map(|x| op!(self, "lshr i{h} {x}, {q}"));
        let mut multiply_add = |x: &str, y: &str, addend: &str| {
            let product = op!(self, "mul i{h} {x}, {y}");
            let sum = op!(self, "add i{h} {product}, {addend}");
            let low = op!(self, "and i{h} {sum}, {mask}");
            (low, op!(self, "lshr i{h} {sum}, {q}"))
        };
        let (_, carry) = multiply_add(&a0, &b0, "0");
        let (middle, first) = multiply_add(&a1, &b0, &carry);
        let (_, second) = multiply_add(&a0, &b1, &middle);
        let product = op!(self, "mul i{h} {a1}, {b1}");
        let sum = op!(self, "add i{h} {product}, {first}");
        op!(self, "add i{h} {sum}, {second}")
    }

    /// Bits move from the half `from` to the half `to`. The result has that order too.
    fn shift(&mut self, opcode: &str, h: u32, [from, to]: [&str; 2], count: &str) -> [String; 2] {
        let (along, against) = if opcode == "shl" {
            ("shl", "lshr")
        } else {
            ("lshr", "shl")
        };
        let is_short = op!(self, "icmp ult i{h} {count}, {h}");
        let count = op!(self, "and i{h} {count}, {}", h - 1);
        let moved = op!(self, "{opcode} i{h} {from}, {count}");
        let kept = op!(self, "{along} i{h} {to}, {count}");
        // In two steps, since a shift by the whole width is undefined.
        let rest = op!(self, "xor i{h} {count}, {}", h - 1);
        let entering = op!(self, "{against} i{h} {from}, 1");
        let entering = op!(self, "{against} i{h} {entering}, {rest}");
        let joined = op!(self, "or i{h} {kept}, {entering}");
        let fill = match opcode {
            "ashr" => op!(self, "ashr i{h} {from}, {}", h - 1),
            _ => "0".into(),
        };
        [(&moved, &fill), (&joined, &moved)]
            .map(|(short, long)| format!("select i1 {is_short}, i{h} {short}, i{h} {long}"))
    }
}
