//! Replaces LLVM's integer intrinsics by plain operations.
//!
//! Those that SPIR-V has for the native types are replaced only for the other types.

use super::instruction::{Instruction, inside, is_native, map_incoming, part_name, signed, width};
use super::{Output, op};

impl Output {
    pub(super) fn expand_intrinsic(&mut self, instruction: &Instruction) -> Option<()> {
        let result = instruction.result;
        let ["call", .., returned, call] = instruction.words[..] else {
            return None;
        };
        let call = call.strip_prefix("@llvm.")?;
        let (name, arguments) = call.split_at(call.find('(')?);
        let (name, arguments) = (name.split_once(".i")?.0, inside(arguments));
        let n = width(arguments.first()?)?;
        let [a, b, c] = [1, 3, 5].map(|index| arguments.get(index).copied().unwrap_or_default());
        let (sign, operation) = name.split_at_checked(1)?;

        if let Some(operation) = operation.strip_suffix(".with.overflow") {
            let (value, flag) = self.with_overflow(sign, operation, n, a, b)?;
            self.copy(&part_name("value", result), n, &value);
            self.copy(&part_name("flag", result), 1, &flag);
            return Some(());
        }
        let bits = width(returned)?;
        let value = match (name, operation) {
            // `OpBitReverse` needs an extension.
            ("bitreverse", _) if is_native(n) => self.reverse(n, a, 1)?,
            ("bitreverse", _) => self.reverse_by_table(n, a),
            (_, "cmp") => {
                let greater = op!(self, "icmp {sign}gt i{n} {a}, {b}");
                let less = op!(self, "icmp {sign}lt i{n} {a}, {b}");
                let otherwise = op!(self, "zext i1 {greater} to i{bits}");
                op!(self, "select i1 {less}, i{bits} -1, i{bits} {otherwise}")
            }
            _ if is_native(n) => return None,
            ("bswap", _) => self.reverse(n, a, 8)?,
            (_, "min" | "max") => {
                let order = if operation == "min" { "lt" } else { "gt" };
                let is_first = op!(self, "icmp {sign}{order} i{n} {a}, {b}");
                op!(self, "select i1 {is_first}, i{n} {a}, i{n} {b}")
            }
            ("abs", _) => {
                let is_negative = op!(self, "icmp slt i{n} {a}, 0");
                let negated = op!(self, "sub i{n} 0, {a}");
                op!(self, "select i1 {is_negative}, i{n} {negated}, i{n} {a}")
            }
            (_, "add.sat" | "sub.sat") => {
                let (value, flag) = self.with_overflow(sign, &operation[..3], n, a, b)?;
                let limit = match name {
                    "uadd.sat" => "-1".into(),
                    "usub.sat" => "0".into(),
                    _ => {
                        let signs = op!(self, "ashr i{n} {a}, {}", n - 1);
                        let largest = op!(self, "lshr i{n} -1, 1");
                        op!(self, "xor i{n} {signs}, {largest}")
                    }
                };
                op!(self, "select i1 {flag}, i{n} {limit}, i{n} {value}")
            }
            ("fshl" | "fshr", _) => self.funnel_shift(name == "fshl", n, [a, b, c]),
            ("ctpop" | "ctlz" | "cttz", _) => self.count_bits(name, n, a),
            _ => return None,
        };
        self.copy(result, bits, &value);
        Some(())
    }

    /// Drivers refuse or die on `OpIAddCarry` and its kin, and SPIR-V has none for a signed sum.
    fn with_overflow(
        &mut self,
        sign: &str,
        operation: &str,
        n: u32,
        a: &str,
        b: &str,
    ) -> Option<(String, String)> {
        let value = op!(self, "{operation} i{n} {a}, {b}");
        let flag = match (sign, operation) {
            ("u", "add") => op!(self, "icmp ult i{n} {value}, {a}"),
            ("u", "sub") => op!(self, "icmp ult i{n} {a}, {b}"),
            ("s", "add" | "sub") => {
                let should_fall = if operation == "add" { "slt" } else { "sgt" };
                let should_fall = op!(self, "icmp {should_fall} i{n} {b}, 0");
                let fell = op!(self, "icmp slt i{n} {value}, {a}");
                op!(self, "xor i1 {should_fall}, {fell}")
            }
            (_, "mul") => {
                let (extend, wide) = (if sign == "s" { "sext" } else { "zext" }, 2 * n);
                let [a, b, value] = [a, b, &value].map(|x| self.resize(extend, x, n, wide));
                let product = op!(self, "mul i{wide} {a}, {b}");
                op!(self, "icmp ne i{wide} {product}, {value}")
            }
            _ => return None,
        };
        Some((value, flag))
    }

    /// Keeps the two fields of each `{ iN, i1 }` as values of their own.
    pub(super) fn split_overflow_pair(&mut self, instruction: &Instruction) -> Option<()> {
        const FIELDS: [&str; 2] = ["value", "flag"];
        let (result, words) = (instruction.result, &instruction.words[..]);
        let field = |pair: &str, index: usize| match pair {
            "poison" | "undef" | "zeroinitializer" => Some(pair.to_owned()),
            _ if pair.starts_with('{') => Some(inside(pair).get(2 * index + 1)?.to_string()),
            _ => Some(part_name(FIELDS[index], pair)),
        };
        if words.first() == Some(&"cmpxchg") {
            let ty = words.iter().find(|word| width(word).is_some())?;
            self.keep(instruction.line);
            for (index, name) in FIELDS
                .map(|name| part_name(name, result))
                .iter()
                .enumerate()
            {
                self.keep(&format!(
                    "  {name} = extractvalue {{ {ty}, i1 }} {result}, {index}"
                ));
            }
            return Some(());
        }
        let types = words
            .iter()
            .find(|word| word.starts_with('{') && word.ends_with(", i1 }"))?;
        let types = <[&str; 2]>::try_from(inside(types)).ok()?;
        if let ["extractvalue", _, pair, index] = *words {
            let index = usize::from(index == "1");
            self.copy(result, width(types[index])?, &field(pair, index)?);
            return Some(());
        }
        for (index, ty) in types.into_iter().enumerate() {
            let operation = match *words {
                ["phi", _, ref incoming @ ..] => format!(
                    "phi {ty} {}",
                    map_incoming(incoming, |pair| field(pair, index))?
                ),
                ["freeze", _, pair] => format!("freeze {ty} {}", field(pair, index)?),
                ["select", "i1", test, _, a, _, b] => {
                    format!(
                        "select i1 {test}, {ty} {}, {ty} {}",
                        field(a, index)?,
                        field(b, index)?
                    )
                }
                ["insertvalue", _, _, _, new, at] if at.parse() == Ok(index) => {
                    format!("or {ty} {new}, 0")
                }
                ["insertvalue", _, pair, ..] => format!("or {ty} {}, 0", field(pair, index)?),
                _ => return None,
            };
            self.define(&part_name(FIELDS[index], result), &operation);
        }
        Some(())
    }

    /// Reverses the order of pieces of `unit` bits.
    fn reverse(&mut self, n: u32, value: &str, unit: u32) -> Option<String> {
        let wide = Some(n.next_power_of_two()).filter(|&wide| wide <= 128)?;
        let mut value = self.resize("zext", value, n, wide);
        for step in (unit.ilog2()..wide.ilog2()).map(|power| 1 << power) {
            let mask = signed((u128::MAX / ((1 << step) + 1)) as i128, wide);
            let low = op!(self, "and i{wide} {value}, {mask}");
            let raised = op!(self, "shl i{wide} {low}, {step}");
            let high = op!(self, "lshr i{wide} {value}, {step}");
            let lowered = op!(self, "and i{wide} {high}, {mask}");
            value = op!(self, "or i{wide} {raised}, {lowered}");
        }
        let value = op!(self, "lshr i{wide} {value}, {}", wide - n);
        Some(self.resize("zext", &value, wide, n))
    }

    /// Four bits at a time, from a table. Intel's compiler 22.43 would recognise shifts and masks,
    /// bring back the odd type, and end the process.
    fn reverse_by_table(&mut self, n: u32, value: &str) -> String {
        const REVERSED: i64 = 0xf7b3_d591_e6a2_c480_u64 as i64;
        let wide = n.next_power_of_two().max(64);
        let value = self.resize("zext", value, n, wide);
        let mut reversed = "0".to_owned();
        for place in (0..n).step_by(4) {
            let shifted = op!(self, "lshr i{wide} {value}, {place}");
            let low = self.resize("zext", &shifted, wide, 64);
            let index = op!(self, "shl i64 {low}, 2");
            let index = op!(self, "and i64 {index}, 60");
            let entry = op!(self, "lshr i64 {REVERSED}, {index}");
            let entry = op!(self, "and i64 {entry}, 15");
            let entry = self.resize("zext", &entry, 64, wide);
            let raised = op!(self, "shl i{wide} {reversed}, 4");
            reversed = op!(self, "or i{wide} {raised}, {entry}");
        }
        let reversed = op!(
            self,
            "lshr i{wide} {reversed}, {}",
            n.next_multiple_of(4) - n
        );
        self.resize("zext", &reversed, wide, n)
    }

    fn funnel_shift(&mut self, is_left: bool, n: u32, [high, low, count]: [&str; 3]) -> String {
        let count = match n.is_power_of_two() {
            true => op!(self, "and i{n} {count}, {}", n - 1),
            false => op!(self, "urem i{n} {count}, {n}"),
        };
        // In two steps, since a shift by the whole width is undefined.
        let rest = op!(self, "sub i{n} {}, {count}", n - 1);
        let (near, far) = if is_left {
            (("shl", high), ("lshr", low))
        } else {
            (("lshr", low), ("shl", high))
        };
        let kept = op!(self, "{} i{n} {}, {count}", near.0, near.1);
        let entering = op!(self, "{} i{n} {}, 1", far.0, far.1);
        let entering = op!(self, "{} i{n} {entering}, {rest}", far.0);
        op!(self, "or i{n} {kept}, {entering}")
    }

    /// One bit at a time, which will do for types so rare.
    fn count_bits(&mut self, name: &str, n: u32, value: &str) -> String {
        let mut count = if name == "ctpop" { 0 } else { n }.to_string();
        for step in (0..n).rev() {
            let place = if name == "ctlz" { n - 1 - step } else { step };
            let shifted = op!(self, "lshr i{n} {value}, {place}");
            let bit = op!(self, "trunc i{n} {shifted} to i1");
            let if_set = match name {
                "ctpop" => op!(self, "add i32 {count}, 1"),
                _ => step.to_string(),
            };
            count = op!(self, "select i1 {bit}, i32 {if_set}, i32 {count}");
        }
        self.resize("zext", &count, 32, n)
    }
}
