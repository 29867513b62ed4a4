//! Writes the copy of a block that a steady strip runs.
//!
//! The strip as a whole takes the steady branches and the rounds of counted loops. The statements
//! between those form *runs*, and each run is one loop over the lanes. A variable that never changes
//! is declared again in each run. Any other that outlives its run is *kept* in an array.

use super::expressions::Variation::{Fixed, Impure, Linear, Steady};
use super::expressions::{Expression, Role};
use super::probe::Probe;
use super::statements::{Block, CountedLoop, Kind, Statement, Variable};
use super::text::Text;
use super::{MAX_LANES, halves};
use crate::rules::tokens::is_among;

/// Compilers unroll a loop of at most this many rounds, and then vectorise over the lanes anyway.
const UNROLLED_ROUNDS: u32 = 16;
/// These functions touch no memory, and neither do those whose names start with a prefix.
const PURE_FUNCTIONS: &str = "sqrtf sqrt fabsf fabs fmaf fma floorf floor ceilf ceil truncf trunc \
    rintf rint copysignf copysign";
const PURE_PREFIXES: [&str; 3] = ["offload_math_", "offload_fm", "__builtin_is"];

pub(super) struct Writer<'a> {
    pub text: Text<'a>,
    block: &'a Block<'a>,
    item: &'a str,
    is_gcc: bool,
    /// The length of a row that is one strip, which the compiler then knows.
    pub short_row: Option<u64>,
    names: usize,
    /// The declarations of the unchanging variables in scope.
    scope: Vec<String>,
    has_loops: bool,
}

impl<'a> Writer<'a> {
    pub fn new(
        text: Text<'a>,
        block: &'a Block<'a>,
        item: &'a str,
        is_gcc: bool,
        short_row: Option<u64>,
    ) -> Self {
        Self {
            text,
            block,
            item,
            is_gcc,
            short_row,
            names: 0,
            scope: Vec::new(),
            has_loops: false,
        }
    }

    /// The probe and the steady copy, unless they would gain nothing.
    pub fn block(&mut self) -> Option<(String, String)> {
        let (body, block) = (&self.block.body, self.block);
        let mut probe = Probe::new(self);
        probe.statement(body);
        let is_empty = probe.is_empty();
        let probe = probe.finish();
        let has_halves = self.is_gcc && halves::convert(&mut self.text, block);
        let steady = self.region(body);
        (!is_empty || has_halves || self.has_loops).then_some((probe, steady))
    }

    pub fn variable(&self, id: usize) -> &'a Variable<'a> {
        &self.block.variables[id]
    }

    pub fn new_name(&mut self, kind: &str) -> String {
        self.names += 1;
        format!("offload_{kind}_{}", self.names)
    }

    /// Declares the item, as host.h does.
    pub fn item(&self) -> String {
        format!(
            "const offload_item {} = offload_item_in_row(offload_self->geometry, offload_x, offload_y,
                                                        offload_z, offload_global_x);
             const size_t offload_slot = offload_row_slot(offload_self, offload_y, offload_z) + offload_x;",
            self.item
        )
    }

    /// A loop that runs `code` for each lane.
    pub fn lanes(&self, code: &str, is_steady: bool) -> String {
        // By the rules no item touches what another writes, so GCC need not check for overlaps.
        let is_independent = is_steady && self.is_gcc && self.has_independent_items();
        let pragma = if is_independent {
            "\n#pragma GCC ivdep\n"
        } else {
            ""
        };
        // Otherwise GCC unrolls a short row before it would vectorise it.
        let unroll = if self.is_gcc && self.short_row.is_some() {
            "\n#pragma GCC unroll 4\n"
        } else {
            ""
        };
        let (item, code) = (self.item(), self.in_scope(code));
        format!(
            "{{ uint64_t offload_lane = 0,
                   offload_global_x = offload_row_start(offload_self) + offload_start;
               {pragma}{unroll}
               for (uint32_t offload_x = offload_start; offload_x < offload_start + offload_length;
                    offload_x++, offload_lane++, offload_global_x++) {{ {item} {code} }} }}"
        )
    }

    fn in_scope(&self, code: &str) -> String {
        let start: String = self
            .scope
            .iter()
            .flat_map(|declaration| ["{", declaration])
            .collect();
        format!("{start}{{ {code} }}{}", "}".repeat(self.scope.len()))
    }

    /// The exceptions are atomics, and variables in memory, which the items use in turn.
    fn has_independent_items(&self) -> bool {
        let is_pure = |name: &str| {
            is_among(name, PURE_FUNCTIONS)
                || PURE_PREFIXES.iter().any(|start| name.starts_with(start))
        };
        !self.block.has_addressed_variable
            && !self.block.body.any(&mut |value| match value.operator {
                "call" => !is_pure(self.text.tokens[value.span.start].text),
                "opaque" => self.text.tokens[value.span.start].text != "sizeof",
                _ => false,
            })
    }

    pub fn statement(&self, statement: &Statement<'a>) -> String {
        let code = self.text.of(&statement.span);
        match statement.kind {
            Kind::Variable(id, _) => {
                format!("{} {code};", self.text.of(&self.variable(id).specifiers))
            }
            _ => code,
        }
    }

    /// A statement that has been probed, and that a `continue` ends.
    fn region(&mut self, body: &'a Statement<'a>) -> String {
        let (text, scope) = (self.text.clone(), self.scope.len());
        if continues_steadily(body)
            && let Some(code) = self.sequence(std::slice::from_ref(body), true)
        {
            return format!("do {{ {code} }} while (0);");
        }
        self.text = text;
        self.scope.truncate(scope);
        self.lanes(&self.statement(body), true)
    }

    /// `is_alone` says that no other run comes before or after. Fails if a variable cannot be kept.
    fn sequence(&mut self, statements: &'a [Statement<'a>], is_alone: bool) -> Option<String> {
        let (outer_scope, mut code) = (self.scope.len(), String::new());
        let mut start = 0;
        for (index, statement) in statements.iter().enumerate() {
            let before = &statements[start..index];
            let is_alone = is_alone
                && index + 1 == statements.len()
                && before.iter().all(|statement| self.is_unchanging(statement));
            if !is_alone && !statement.continues() && !has_side_by_side_loop(statement) {
                continue;
            }
            let inner = match &statement.kind {
                Kind::Compound(inner) => {
                    code += &self.run(before, true)?;
                    format!("{{ {} }}", self.sequence(inner, is_alone)?)
                }
                Kind::If(condition, branches) if condition.variation <= Steady => {
                    code += &self.run(before, true)?;
                    let mut choice = format!("if ({})", self.text.of(&condition.span));
                    for (branch, word) in branches.iter().zip(["", "else"]) {
                        let branch = self.sequence(std::slice::from_ref(branch), is_alone)?;
                        choice += &format!("{word} {{ {branch} }}");
                    }
                    choice
                }
                Kind::Counted(counted) if runs_side_by_side(counted) => {
                    code += &self.run(before, true)?;
                    self.counted(counted)
                }
                Kind::Continue => self.run(before, true)? + "continue;",
                _ => continue,
            };
            code += &inner;
            start = index + 1;
        }
        code += &self.run(&statements[start..], false)?;
        self.scope.truncate(outer_scope);
        Some(code)
    }

    fn is_unchanging(&self, statement: &Statement<'a>) -> bool {
        matches!(statement.kind, Kind::Variable(id, _) if self.variable(id).variation != Impure)
    }

    fn run(&mut self, statements: &[Statement<'a>], keeps: bool) -> Option<String> {
        let (mut arrays, mut code, mut declared) = (String::new(), String::new(), Vec::new());
        for statement in statements {
            match &statement.kind {
                Kind::Variable(id, value) if keeps && !self.is_unchanging(statement) => {
                    let element = self.keep(*id, &mut arrays)?;
                    if let Some(value) = value {
                        (self.text.tokens[value.span.start].text != "{").then_some(())?;
                        code += &format!("{element} = {};", self.text.of(&value.span));
                    }
                }
                _ => code += &self.statement(statement),
            }
            declared.extend(
                self.is_unchanging(statement)
                    .then(|| self.statement(statement)),
            );
        }
        if declared.len() < statements.len() {
            arrays += &self.lanes(&code, true);
        }
        self.scope.extend(declared);
        Some(arrays)
    }

    /// Declares the array for a variable, and returns the element that stands for it from now on.
    fn keep(&mut self, id: usize, arrays: &mut String) -> Option<String> {
        // The variable may come to hold such an address, which would not outlive the run.
        if self
            .block
            .body
            .any(&mut |value| self.may_point_into_run(value))
        {
            return None;
        }
        let variable = self.variable(id);
        let declarator = self.text.words(&variable.declarator);
        let mut words = Vec::from_iter(self.text.words(&variable.specifiers).chain(declarator));
        // A struct or an array may be large, and may not take an assignment.
        let is_number = |word: &&str| !self.block.names.is_aggregate(word);
        (words.pop()? == variable.name && (variable.is_pointer || words.iter().all(is_number)))
            .then_some(())?;
        let last_star = words.iter().rposition(|&word| word == "*");
        let is_own_qualifier = |index, word| {
            Some(index) > last_star && is_among(word, "const restrict __restrict __restrict__")
        };
        let words = words.into_iter().enumerate();
        let ty =
            words.filter(|&(index, word)| word != "register" && !is_own_qualifier(index, word));
        let array = self.new_name("kept");
        arrays.extend(ty.flat_map(|(_, word)| [word, " "]));
        *arrays += &format!("{array}[{MAX_LANES}];");
        let element = format!("{array}[offload_lane]");
        for (&position, _) in self.block.uses.iter().filter(|(_, used)| **used == id) {
            self.text.replace(position..position + 1, element.clone());
        }
        Some(element)
    }

    /// Whether `value` is a compound literal, or an address within the item.
    fn may_point_into_run(&self, value: &Expression<'a>) -> bool {
        fn is_in_item(place: &Expression<'_>) -> bool {
            match place.operator {
                "()" | "." => is_in_item(&place.operands[0]),
                _ => place.role == Role::Item,
            }
        }
        match (value.operator, &value.operands[..]) {
            ("opaque", _) => self.text.tokens[value.span.start].text == "(",
            ("&", [place]) => is_in_item(place),
            _ => false,
        }
    }

    /// Each round has a probe of its own. Once one fails, each lane ends the loop by itself.
    fn counted(&mut self, counted: &'a CountedLoop<'a>) -> String {
        self.has_loops = true;
        let [offset, counter] = [self.new_name("offset"), {
            let counter = self.variable(counted.counter);
            format!("{} {}", self.text.of(&counter.specifiers), counter.name)
        }];
        let [first, condition, increment] =
            [&counted.first, &counted.condition, &counted.increment]
                .map(|part| self.text.of(&part.span));
        let counter = format!("{counter} = (uint64_t)({first}) + {offset};");
        let body = self.statement(&counted.body);
        let alone = self.lanes(
            &format!("for ({counter} {condition}; {increment}) {body}"),
            true,
        );

        self.scope.push(counter);
        let (start, end) = (
            self.scope
                .iter()
                .flat_map(|line| ["{", line])
                .collect::<String>(),
            "}".repeat(self.scope.len()),
        );
        let mut probe = Probe::new(self);
        probe.push(&start);
        if let ("<" | "<=", [left, bound]) =
            (counted.condition.operator, &counted.condition.operands[..])
            && (left.variation, bound.variation) == (Fixed, Fixed)
        {
            let bound = probe.text(bound);
            probe.push(&format!(
                "if (__builtin_constant_p{bound} && {bound} <= {UNROLLED_ROUNDS}) {{
                   offload_steady = 0; continue;
                 }}"
            ));
        }
        let goes_on = probe.condition(&counted.condition).unwrap_or_default();
        probe.push(&format!("if (!({condition})) continue;"));
        let step = counted.increment.operands.get(1);
        step.inspect(|step| probe.expression(step));
        let step = step.map_or("1".into(), |step| probe.text(step));
        probe.require_integer(&step);
        let step = probe.witness(&step);
        probe.statement(&counted.body);
        probe.push(&end);
        let probe = probe.finish();
        let round = self.region(&counted.body);
        self.scope.pop();
        format!(
            "for (uint64_t {offset} = 0;;) {{
               _Bool offload_steady = 1;
               {probe}
               if (!offload_steady) {{ {alone} break; }}
               if (!{goes_on}) break;
               {round}
               {offset} += {step};
             }}"
        )
    }
}

/// Whether all lanes of a steady strip take the same `continue`, if any does.
fn continues_steadily(statement: &Statement<'_>) -> bool {
    match &statement.kind {
        Kind::If(condition, _) if condition.variation > Steady => !statement.continues(),
        Kind::Compound(inner) | Kind::If(_, inner) => inner.iter().all(continues_steadily),
        Kind::Continue => true,
        _ => !statement.continues(),
    }
}

fn has_side_by_side_loop(statement: &Statement<'_>) -> bool {
    match &statement.kind {
        Kind::If(condition, _) if condition.variation > Steady => false,
        Kind::Compound(inner) | Kind::If(_, inner) => inner.iter().any(has_side_by_side_loop),
        Kind::Counted(counted) => runs_side_by_side(counted),
        _ => false,
    }
}

/// That pays if the lanes use neighbouring elements in each round, or all use the same one. A lane
/// with a row of its own is better left to read it from end to end.
fn runs_side_by_side(counted: &CountedLoop<'_>) -> bool {
    fn is_shared_address(value: &Expression<'_>) -> bool {
        match (value.operator, &value.operands[..]) {
            ("[]", [array, index]) => is_shared_address(array) && index.variation <= Steady,
            _ => value.variation <= Steady || value.role == Role::Shared,
        }
    }
    !counted
        .body
        .any(&mut |value| match (value.operator, &value.operands[..]) {
            ("[]", [array, index]) => {
                !(is_shared_address(array) && index.variation <= Linear || index.role == Role::Slot)
            }
            _ => false,
        })
}
