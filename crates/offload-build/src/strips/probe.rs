//! Writes the code that tells whether a strip is steady.
//!
//! That code is the block without its loads and effects, so it evaluates only what an item would.
//! It runs for the first lane and for the last. Each *witness* that it takes must be the same in
//! both. The steady copy of the block then uses witnesses in the place of expressions.

use super::expressions::Variation::{Fixed, Impure, Linear, Steady};
use super::expressions::{COMPARISONS, Expression};
use super::statements::{Kind, Statement};
use super::steady::Writer;
use super::text::Span;
use crate::rules::tokens::is_among;

/// A compiler sees for itself that these indices are contiguous.
const PLAIN_INDICES: [&[&str]; 2] = [&[".", "x"], &[".", "global", ".", "x"]];

pub(super) struct Probe<'w, 'a> {
    writer: &'w mut Writer<'a>,
    code: String,
    witnesses: Vec<String>,
    replacements: Vec<(Span, String)>,
    /// Whether some lanes may have left by a `continue`. What follows is then not probed.
    has_diverged: bool,
}

impl<'w, 'a> Probe<'w, 'a> {
    pub fn new(writer: &'w mut Writer<'a>) -> Self {
        Self {
            writer,
            code: String::new(),
            witnesses: Vec::new(),
            replacements: Vec::new(),
            has_diverged: false,
        }
    }

    pub fn push(&mut self, code: &str) {
        self.code += code;
    }

    pub fn is_empty(&self) -> bool {
        self.replacements.is_empty()
    }

    /// Declares the witnesses, and clears `offload_steady` if one differs. From here on, the writer's
    /// text uses them.
    pub fn finish(self) -> String {
        let declare = |witness| format!("uint64_t {witness} = 0;");
        let mut code: String = self.witnesses.iter().map(declare).collect();
        for (is_last, lane) in [(0, "0"), (1, "offload_length - 1")] {
            let (item, probe) = (self.writer.item(), &self.code);
            code += &format!(
                "if (offload_steady) do {{
                   const _Bool offload_is_last = {is_last};
                   const uint32_t offload_x = offload_start + ({lane});
                   const uint64_t offload_lane = {lane},
                       offload_global_x = offload_row_start(offload_self) + offload_x;
                   {item} {probe}
                 }} while (0);"
            );
        }
        for (span, new) in self.replacements {
            self.writer.text.replace(span, new);
        }
        code
    }

    pub fn statement(&mut self, statement: &Statement<'a>) {
        if self.has_diverged {
            return;
        }
        if let Kind::If(condition, branches) = &statement.kind {
            self.condition(condition);
            if condition.variation <= Steady {
                self.code += &format!("if {}", self.text(condition));
                for (branch, start) in branches.iter().zip(["{", "else {"]) {
                    self.push(start);
                    self.statement(branch);
                    self.push("}");
                }
                return;
            }
        } else if let Some(value) = statement.expression() {
            self.expression(value);
        }
        match &statement.kind {
            Kind::Variable(id, Some(value)) if self.writer.variable(*id).variation != Impure => {
                if self.writer.variable(*id).variation == Linear {
                    self.require_integer(&self.text(value));
                }
                self.code += &self.writer.statement(statement);
            }
            Kind::Compound(inner) => {
                self.push("{");
                inner.iter().for_each(|inner| self.statement(inner));
                self.push("}");
            }
            Kind::Counted(counted) => self.require_integer(&self.text(&counted.first)),
            Kind::Continue => self.push("continue;"),
            _ => self.has_diverged = statement.continues(),
        }
    }

    /// Returns its witness, if it is steady.
    pub fn condition(&mut self, condition: &Expression<'a>) -> Option<String> {
        self.expression(condition);
        (condition.variation <= Steady).then(|| {
            let witness = self.witness(&format!("!!{}", self.text(condition)));
            self.replacements
                .push((condition.span.clone(), witness.clone()));
            witness
        })
    }

    pub fn expression(&mut self, value: &Expression<'a>) {
        let (operator, operands) = (value.operator, &value.operands[..]);
        if value.variation == Fixed {
            return;
        }
        if let ("&&" | "||" | "?:", [first, rest @ ..]) = (operator, operands) {
            match operator {
                "?:" => drop(self.condition(first)),
                _ => self.expression(first),
            }
            if first.variation <= Steady {
                let not = if operator == "||" { "!" } else { "" };
                self.code += &format!("if ({not}{})", self.text(first));
                for (operand, start) in rest.iter().zip(["{", "else {"]) {
                    self.push(start);
                    self.expression(operand);
                    self.push("}");
                }
            }
            return;
        }
        operands.iter().for_each(|operand| self.expression(operand));
        let Some(linear) = operands.iter().find(|operand| operand.variation == Linear) else {
            return;
        };
        match (operator, value.variation, operands) {
            ("cast", Linear, _) => self.require_integer(&self.text(linear)),
            ("[]", _, [array, index]) if index.variation == Linear && !self.is_plain(index) => {
                if array.variation == Fixed {
                    let element = format!("{}[{}]", self.text(array), self.text(index));
                    self.code += &format!(
                        "if (!offload_is_last) offload_prefetch(offload_self, &{element});"
                    );
                }
                let first = self.contiguous(&self.text(index));
                let new = format!("(int64_t)({first} + offload_lane)");
                self.replacements.push((index.span.clone(), new));
            }
            (_, Steady, [left, right]) | ("%" | "&", Linear, [left, right]) => {
                let [whole, left, right] = [value, left, right].map(|part| self.text(part));
                // The operator is monotonic if its operand does not wrap, in the type that it has there.
                let ty = if operator == ">>" {
                    &left
                } else {
                    &format!("1 ? {left} : {right}")
                };
                let operand = format!("(__typeof__({ty})){}", self.text(linear));
                self.contiguous(&operand);
                self.witness(&format!("(uint64_t){operand} >> 63"));
                if is_among(operator, "== !=") {
                    self.witness(&format!("{left} < {right}"));
                }
                let new = match value.variation {
                    Linear => format!("{} + offload_lane", self.contiguous(&whole)),
                    _ => self.witness(&whole),
                };
                let ty = if is_among(operator, COMPARISONS) {
                    "0"
                } else {
                    &whole
                };
                let new = format!("((__typeof__({ty}))({new}))");
                self.replacements.push((value.span.clone(), new));
            }
            _ => {}
        }
    }

    /// Returns the witness that is `value` in the first lane.
    fn contiguous(&mut self, value: &str) -> String {
        self.require_integer(value);
        self.witness(&format!("(uint64_t){value} - offload_lane"))
    }

    /// The compiler decides this, and drops the steady copy if it fails.
    pub fn require_integer(&mut self, value: &str) {
        self.code += &format!(
            "if (__builtin_classify_type(0 + {value}) != 1 || sizeof(0 + {value}) > 8) {{
               offload_steady = 0; continue;
             }}"
        );
    }

    pub fn witness(&mut self, value: &str) -> String {
        let witness = self.writer.new_name("witness");
        self.code +=
            &format!("offload_steady &= offload_agrees(&{witness}, {value}, offload_is_last);");
        self.witnesses.push(witness.clone());
        witness
    }

    fn is_plain(&self, index: &Expression<'a>) -> bool {
        let fields = self.writer.text.words(&index.span).skip(1);
        PLAIN_INDICES
            .iter()
            .any(|plain| fields.clone().eq(plain.iter().copied()))
    }

    pub fn text(&self, value: &Expression<'a>) -> String {
        format!("({})", self.writer.text.of(&value.span))
    }
}
