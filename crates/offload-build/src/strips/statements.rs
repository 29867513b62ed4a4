//! Parses a block's statements. Anything unusual makes the whole block unreadable.

use std::collections::HashMap;

use super::expressions::{Expression, Names, Parser, Variation};
use super::text::Span;
use crate::rules::tokens::{Token, is_among, is_identifier};
use crate::signatures::VARIABLE_PREFIX;

/// A longer block is not worth compiling twice.
const MAX_TOKENS: usize = 4000;
const UNUSUAL_WORDS: &str = "goto asm __asm __asm__ static extern enum volatile __volatile__ \
    __attribute__ __auto_type typeof __typeof __typeof__ _Alignas _Atomic __real__ __imag__";

pub(super) struct Block<'a> {
    pub body: Statement<'a>,
    pub variables: Vec<Variable<'a>>,
    /// The variable that each token names.
    pub uses: HashMap<usize, usize>,
    pub has_addressed_variable: bool,
    pub names: &'a Names<'a>,
}

pub(super) struct Variable<'a> {
    pub name: &'a str,
    pub specifiers: Span,
    pub declarator: Span,
    pub is_pointer: bool,
    /// Unless it is impure, the variable never changes, and can be declared again where it is needed.
    pub variation: Variation,
}

pub(super) struct Statement<'a> {
    pub kind: Kind<'a>,
    pub span: Span,
}

pub(super) enum Kind<'a> {
    /// One variable of a declaration, with its initial value.
    Variable(usize, Option<Expression<'a>>),
    Expression(Expression<'a>),
    Compound(Vec<Statement<'a>>),
    /// With one branch or two.
    If(Expression<'a>, Vec<Statement<'a>>),
    Counted(Box<CountedLoop<'a>>),
    /// Any other loop.
    Loop(Vec<Statement<'a>>),
    Switch(Vec<Statement<'a>>),
    Continue,
    Break,
}

/// `for (TYPE counter = first; condition; counter += step)`, where all lanes take the same step, and
/// the body neither breaks out nor changes the counter.
pub(super) struct CountedLoop<'a> {
    pub counter: usize,
    pub first: Expression<'a>,
    pub condition: Expression<'a>,
    pub increment: Expression<'a>,
    pub body: Statement<'a>,
}

impl<'a> Statement<'a> {
    pub fn children(&self) -> &[Self] {
        match &self.kind {
            Kind::Compound(inner)
            | Kind::If(_, inner)
            | Kind::Loop(inner)
            | Kind::Switch(inner) => inner,
            Kind::Counted(counted) => std::slice::from_ref(&counted.body),
            _ => &[],
        }
    }

    /// The expression that it evaluates first.
    pub fn expression(&self) -> Option<&Expression<'a>> {
        match &self.kind {
            Kind::Variable(_, value) => value.as_ref(),
            Kind::Expression(value) | Kind::If(value, _) => Some(value),
            Kind::Counted(counted) => Some(&counted.first),
            _ => None,
        }
    }

    /// Whether `test` holds for some expression within it.
    pub fn any(&self, test: &mut impl FnMut(&Expression<'a>) -> bool) -> bool {
        self.expression().is_some_and(|value| value.any(test))
            || self.children().iter().any(|child| child.any(test))
    }

    /// Whether it holds a `continue` for a loop around it.
    pub fn continues(&self) -> bool {
        match self.kind {
            Kind::Continue => true,
            Kind::Counted(_) | Kind::Loop(_) => false,
            _ => self.children().iter().any(Self::continues),
        }
    }

    fn breaks(&self) -> bool {
        match self.kind {
            Kind::Break => true,
            Kind::Counted(_) | Kind::Loop(_) | Kind::Switch(_) => false,
            _ => self.children().iter().any(Self::breaks),
        }
    }
}

impl<'a> Parser<'a, 'a> {
    /// Reads the statement with which `tokens` starts.
    pub fn block(
        tokens: &'a [Token<'a>],
        item: &'a str,
        names: &'a Names<'a>,
    ) -> Option<Block<'a>> {
        let new = |known_changes| Parser {
            tokens: &tokens[..tokens.len().min(MAX_TOKENS)],
            position: 0,
            item,
            names,
            depth: 0,
            variables: Vec::new(),
            scope: Vec::new(),
            uses: HashMap::new(),
            changes: HashMap::new(),
            known_changes,
            has_addressed_variable: false,
        };
        let mut first_pass = new(HashMap::new());
        first_pass.statement()?;
        let mut parser = new(first_pass.changes);
        let body = parser.statement()?;
        let is_usual = |words: &[Token<'_>]| match [0, 1, 2].map(|index| words[index].text) {
            ["__typeof__", "(", name] => name.starts_with(VARIABLE_PREFIX),
            [word, next, _] => !is_among(word, UNUSUAL_WORDS) && (word, next) != ("(", "{"),
        };
        tokens
            .get(body.span.clone())?
            .windows(3)
            .all(is_usual)
            .then_some(Block {
                body,
                variables: parser.variables,
                uses: parser.uses,
                has_addressed_variable: parser.has_addressed_variable,
                names,
            })
    }

    fn statement(&mut self) -> Option<Statement<'a>> {
        let (start, scope) = (self.position, self.scope.len());
        let kind = self.nested(Self::kind)?;
        self.scope.truncate(scope);
        let span = start..self.position;
        Some(Statement { kind, span })
    }

    fn kind(&mut self) -> Option<Kind<'a>> {
        while let Some(label) = self.eat("case default") {
            if label == "case" {
                self.assignment()?;
            }
            self.eat(":")?;
        }
        Some(
            match self.eat("{ ; if for while do switch continue break") {
                Some("{") => {
                    let mut inner = Vec::new();
                    while self.eat("}").is_none() {
                        match self.is_type(self.ahead(0)) {
                            true => inner.extend(self.declaration()?),
                            false => inner.push(self.statement()?),
                        }
                    }
                    Kind::Compound(inner)
                }
                Some(";") => Kind::Compound(Vec::new()),
                Some("if") => {
                    let (condition, mut branches) = (self.condition()?, vec![self.statement()?]);
                    if self.eat("else").is_some() {
                        branches.push(self.statement()?);
                    }
                    Kind::If(condition, branches)
                }
                Some("for") => self.for_loop()?,
                Some("while") => Kind::Loop(vec![evaluating(self.condition()?), self.statement()?]),
                Some("switch") => {
                    Kind::Switch(vec![evaluating(self.condition()?), self.statement()?])
                }
                Some("do") => {
                    let body = self.statement()?;
                    self.eat("while")?;
                    let condition = evaluating(self.condition()?);
                    self.eat(";").map(|_| Kind::Loop(vec![body, condition]))?
                }
                Some("continue") => self.eat(";").map(|_| Kind::Continue)?,
                Some(_) => self.eat(";").map(|_| Kind::Break)?,
                None => Kind::Expression(self.clause(";")??),
            },
        )
    }

    fn condition(&mut self) -> Option<Expression<'a>> {
        self.eat("(")?;
        self.clause(")")?
    }

    /// An expression or none, and then `end`.
    fn clause(&mut self, end: &str) -> Option<Option<Expression<'a>>> {
        if self.eat(end).is_some() {
            return Some(None);
        }
        let value = self.expression()?;
        self.eat(end).map(|_| Some(value))
    }

    fn for_loop(&mut self) -> Option<Kind<'a>> {
        self.eat("(")?;
        let mut parts = match self.is_type(self.ahead(0)) {
            true => self.declaration()?,
            false => Vec::from_iter(self.clause(";")?.map(evaluating)),
        };
        // A counter that only its increment changes varies as its first value does, in each round.
        let counter = match &parts[..] {
            [
                Statement {
                    kind: Kind::Variable(id, Some(first)),
                    ..
                },
            ] if self.known_changes.get(id) == Some(&1) && self.is_integer_variable(*id) => {
                self.variables[*id].variation = first.variation;
                Some(*id)
            }
            _ => None,
        };
        let (condition, increment, body) =
            (self.clause(";")?, self.clause(")")?, self.statement()?);
        let is_counted = condition
            .as_ref()
            .is_some_and(|it| it.variation <= Variation::Steady)
            && increment.as_ref().is_some_and(|increment| {
                let (target, step) = (increment.operands.first(), increment.operands.get(1));
                is_among(increment.operator, "++ +=")
                    && target.is_some_and(|target| {
                        target.span.len() == 1
                            && self.uses.get(&target.span.start) == counter.as_ref()
                    })
                    && step.is_none_or(|step| step.variation <= Variation::Steady)
            });
        if let Some(counter) = counter.filter(|_| is_counted && !body.breaks())
            && self.variables[counter].variation <= Variation::Linear
        {
            let Kind::Variable(_, first) = parts.pop()?.kind else {
                return None;
            };
            let (first, condition, increment) = (first?, condition?, increment?);
            return Some(Kind::Counted(Box::new(CountedLoop {
                counter,
                first,
                condition,
                increment,
                body,
            })));
        }
        parts.extend([condition, increment].into_iter().flatten().map(evaluating));
        parts.push(body);
        Some(Kind::Loop(parts))
    }

    fn is_integer_variable(&self, id: usize) -> bool {
        let variable = &self.variables[id];
        variable.declarator.len() == 1
            && self.converted(Variation::Linear, &variable.specifiers) == Variation::Linear
    }

    fn declaration(&mut self) -> Option<Vec<Statement<'a>>> {
        let start = self.position;
        while self.is_type(self.ahead(0)) {
            if is_among(self.next(), "struct union") {
                is_identifier(self.next()).then_some(())?;
            }
        }
        let (specifiers, mut statements) = (start..self.position, Vec::new());
        loop {
            statements.push(self.variable(specifiers.clone())?);
            if self.eat(", ;")? == ";" {
                return Some(statements);
            }
        }
    }

    fn variable(&mut self, specifiers: Span) -> Option<Statement<'a>> {
        let start = self.position;
        while self
            .eat("* const restrict __restrict __restrict__")
            .is_some()
        {}
        let (has_star, name) = (self.position > start, self.next());
        (is_identifier(name) && name != self.item).then_some(())?;
        let is_array = self.ahead(0) == "[";
        while self.ahead(0) == "[" {
            self.skip_group(false);
        }
        self.has_addressed_variable |= is_array;
        let id = self.variables.len();
        self.scope.push(id);
        self.variables.push(Variable {
            name,
            specifiers,
            declarator: start..self.position,
            is_pointer: has_star && !is_array,
            variation: Variation::Impure,
        });
        let value = self
            .eat("=")
            .map(|_| self.assignment().ok_or(()))
            .transpose()
            .ok()?;
        if let Some(value) = &value
            && !self.known_changes.contains_key(&id)
        {
            self.variables[id].variation = match value.variation {
                Variation::Linear if !self.is_integer_variable(id) => Variation::Varying,
                variation => variation,
            };
        }
        Some(Statement {
            kind: Kind::Variable(id, value),
            span: start..self.position,
        })
    }
}

fn evaluating(value: Expression<'_>) -> Statement<'_> {
    Statement {
        span: value.span.clone(),
        kind: Kind::Expression(value),
    }
}
