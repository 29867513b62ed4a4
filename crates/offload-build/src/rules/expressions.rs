//! Parses expressions, and notes their writes and calls.

use std::rc::Rc;

use super::declarations::decayed;
use super::effects::{Addresses, Call, Storage, UNKNOWN, address_of, load};
use super::parser::{Parsed, Parser, Symbol, Type};
use super::tokens::{is_among, is_identifier};

const ASSIGNMENTS: &str = "= += -= *= /= %= &= |= ^= <<= >>=";
const ARITHMETIC: &str = "+ - * / % & | ^ << >>";
const TESTS: &str = "< > <= >= == != && ||";
const SIZE_OF: &str = "sizeof _Alignof __alignof __alignof__";
/// Builtins that evaluate nothing, and whose operands need not be expressions.
const QUERIES: &str = "__builtin_offsetof __builtin_types_compatible_p __builtin_constant_p \
    __builtin_classify_type __builtin_object_size";

#[derive(Debug)]
pub(super) struct Operand<'a> {
    pub ty: Type,
    form: Form<'a>,
}

#[derive(Debug)]
enum Form<'a> {
    /// An lvalue, which lies at one of these addresses.
    Object(Addresses),
    Value(Addresses),
    /// One of these functions.
    Function(Vec<&'a str>),
}

impl Operand<'_> {
    pub fn number() -> Self {
        Self::value((Type::Plain, Addresses::new()))
    }

    fn value((ty, addresses): (Type, Addresses)) -> Self {
        let form = Form::Value(addresses);
        Self { ty, form }
    }

    fn object(ty: Type, addresses: Addresses) -> Self {
        let form = Form::Object(addresses);
        Self { ty, form }
    }

    pub fn into_value(self) -> (Type, Addresses) {
        let addresses = match (self.form, &self.ty) {
            (Form::Object(_), Type::Plain) => Addresses::new(),
            (Form::Object(at), Type::Pointer(_) | Type::Record(_)) => load(&at, 1),
            (Form::Object(addresses) | Form::Value(addresses), _) => addresses,
            (Form::Function(_), _) => address_of(UNKNOWN),
        };
        (decayed(self.ty), addresses)
    }

    fn address(&self) -> Addresses {
        match &self.form {
            Form::Object(at) => at.clone(),
            _ => address_of(UNKNOWN),
        }
    }

    fn dereference(self) -> Self {
        if let Form::Function(_) = self.form {
            return self;
        }
        match self.into_value() {
            (Type::Pointer(target), at) => Self::object(Type::clone(&target), at),
            _ => Self::object(Type::Plain, address_of(UNKNOWN)),
        }
    }

    fn is_pointer(&self) -> bool {
        matches!(self.ty, Type::Pointer(_) | Type::Array(_))
    }

    /// The value of one operand or the other.
    fn or(self, other: Self) -> Self {
        let ((ty, mut addresses), (other_ty, more)) = (self.into_value(), other.into_value());
        // An operand with no address may be NULL, whose type does not count.
        let ty = match ty {
            Type::Plain => other_ty,
            _ if addresses.is_empty() && !more.is_empty() => other_ty,
            ty => ty,
        };
        addresses.extend(more);
        Self::value((ty, addresses))
    }
}

impl<'a> Parser<'a> {
    pub fn expression(&mut self) -> Parsed<'a, Operand<'a>> {
        let mut operand = self.assignment()?;
        while self.eat(",") {
            operand = Operand::value(self.assignment()?.into_value());
        }
        Ok(operand)
    }

    pub fn assignment(&mut self) -> Parsed<'a, Operand<'a>> {
        let mut operand = self.binary()?;
        if self.peek() == "?" {
            return self.conditional(operand);
        }
        if is_among(self.peek(), ASSIGNMENTS) {
            let (site, operator) = (self.site(), self.next());
            let (_, mut value) = self.nested(Self::assignment)?.into_value();
            if operator != "=" {
                value.clear();
            }
            self.write(site, operand.address(), value);
            operand = Operand::value(operand.into_value());
        }
        Ok(operand)
    }

    fn conditional(&mut self, mut last: Operand<'a>) -> Parsed<'a, Operand<'a>> {
        let mut result = Operand::number();
        while self.eat("?") {
            result = result.or(match self.peek() {
                ":" => last,
                _ => self.nested(Self::expression)?,
            });
            self.expect(":")?;
            last = self.binary()?;
        }
        Ok(result.or(last))
    }

    /// Precedence is needless. The result is a pointer if no test is among the operators and an odd
    /// number of pointers is among the operands, since two can only be subtracted.
    fn binary(&mut self) -> Parsed<'a, Operand<'a>> {
        let mut result = self.unary()?;
        let mut has_test = false;
        while is_among(self.peek(), ARITHMETIC) || is_among(self.peek(), TESTS) {
            has_test |= is_among(self.next(), TESTS);
            let next = self.unary()?;
            result = match (result.is_pointer(), next.is_pointer()) {
                (true, true) => Operand::value((Type::Plain, result.or(next).into_value().1)),
                _ => result.or(next),
            };
        }
        Ok(if has_test { Operand::number() } else { result })
    }

    fn unary(&mut self) -> Parsed<'a, Operand<'a>> {
        if self.peek() == "(" && self.starts_type(self.ahead(1)) {
            return self.nested(Self::cast);
        }
        let is_operator = is_among(self.peek(), "++ -- & * + - ~ ! && __real__ __imag__");
        if !is_operator && !is_among(self.peek(), SIZE_OF) {
            let operand = self.nested(Self::primary)?;
            return self.postfix(operand);
        }
        self.nested(Self::prefix)
    }

    fn prefix(&mut self) -> Parsed<'a, Operand<'a>> {
        let (site, operator) = (self.site(), self.next());
        if is_among(operator, SIZE_OF) {
            let start = self.position;
            if self.eat("(") && self.starts_type(self.peek()) {
                self.unevaluated(Self::type_name)?;
                self.expect(")")?;
                if self.peek() != "{" {
                    return Ok(Operand::number());
                }
            }
            self.position = start;
            return self.unevaluated(Self::unary).map(|_| Operand::number());
        }
        let operand = self.unary()?;
        Ok(match (operator, &operand.form) {
            ("++" | "--", _) => {
                self.write(site, operand.address(), Addresses::new());
                operand
            }
            ("&", Form::Function(_)) | ("__real__" | "__imag__", _) => operand,
            ("&", _) => {
                let address = operand.address();
                Operand::value((Type::Pointer(Rc::new(operand.ty)), address))
            }
            ("*", _) => operand.dereference(),
            _ => Operand::number(),
        })
    }

    /// A cast or a compound literal.
    fn cast(&mut self) -> Parsed<'a, Operand<'a>> {
        self.expect("(")?;
        let ty = self.type_name()?;
        self.expect(")")?;
        if self.peek() == "{" {
            let at = address_of(self.new_variable("", self.storage()));
            let (site, (_, value)) = (self.site(), self.initializer()?);
            self.write(site, at.clone(), value);
            return self.postfix(Operand::object(ty, at));
        }
        let is_null = self.peek() == "0";
        let (from, mut addresses) = self.unary()?.into_value();
        // Addresses are not followed through variables that hold numbers.
        if matches!((from, &ty), (Type::Plain, Type::Pointer(_)))
            && addresses.is_empty()
            && !is_null
        {
            addresses = address_of(UNKNOWN);
        }
        Ok(Operand::value((ty, addresses)))
    }

    fn primary(&mut self) -> Parsed<'a, Operand<'a>> {
        let text = self.next();
        if text == "(" {
            let operand = match self.peek() {
                "{" => Operand::value(self.statement()?.into_value()),
                _ => self.expression()?,
            };
            self.expect(")")?;
            Ok(operand)
        } else if text == "_Generic" {
            self.generic()
        } else if is_among(text, QUERIES) {
            self.skip_group();
            Ok(Operand::number())
        } else if is_identifier(text) {
            Ok(self.named(text))
        } else if text.ends_with('"') {
            while self.peek().ends_with('"') {
                self.position += 1;
            }
            let characters = Type::Array(Rc::new(Type::Plain));
            Ok(Operand::object(characters, address_of(UNKNOWN)))
        } else if text.ends_with('\'') || text.contains(|c: char| c.is_ascii_digit()) {
            Ok(Operand::number())
        } else {
            Err(self.unreadable())
        }
    }

    fn named(&self, name: &'a str) -> Operand<'a> {
        let function = |ty| Operand {
            ty,
            form: Form::Function(vec![name]),
        };
        match self.look_up(name) {
            Some(Symbol::Variable(id, ty)) => Operand::object(ty.clone(), address_of(*id)),
            Some(Symbol::Function(ty)) => function(ty.clone()),
            None if name.starts_with("__") => function(Type::Plain),
            _ => Operand::number(),
        }
    }

    /// The parser does not know which branch is chosen, so no branch alone breaks a rule.
    fn generic(&mut self) -> Parsed<'a, Operand<'a>> {
        self.expect("(")?;
        self.unevaluated(Self::argument)?;
        let mut branches = Vec::new();
        while self.eat(",") {
            if !self.eat("default") {
                self.type_name()?;
            }
            self.expect(":")?;
            branches.push(self.optional(Self::assignment)?);
        }
        self.expect(")")?;
        Ok(one_of(branches))
    }

    fn optional(
        &mut self,
        read: fn(&mut Self) -> Parsed<'a, Operand<'a>>,
    ) -> Parsed<'a, Operand<'a>> {
        let (writes, calls) = (self.effects.writes.len(), self.effects.calls.len());
        let operand = read(self)?;
        for write in &mut self.effects.writes[writes..] {
            write.to.extend(address_of(UNKNOWN));
        }
        for call in &mut self.effects.calls[calls..] {
            call.is_optional = true;
        }
        Ok(operand)
    }

    fn postfix(&mut self, mut operand: Operand<'a>) -> Parsed<'a, Operand<'a>> {
        loop {
            let site = self.site();
            operand = if self.eat("[") {
                let index = self.nested(Self::expression)?;
                self.expect("]")?;
                match (operand.is_pointer(), index.is_pointer()) {
                    (true, _) => operand.dereference(),
                    (false, true) => index.dereference(),
                    // An element of a vector.
                    (false, false) => operand,
                }
            } else if self.eat(".") {
                self.field(operand)
            } else if self.eat("->") {
                self.field(operand.dereference())
            } else if self.eat("++") || self.eat("--") {
                self.write(site, operand.address(), Addresses::new());
                operand
            } else if self.peek() == "(" {
                self.nested(|parser| parser.call(operand))?
            } else {
                return Ok(operand);
            };
        }
    }

    fn field(&mut self, whole: Operand<'a>) -> Operand<'a> {
        let name = self.next();
        let fields = match whole.ty {
            Type::Record(id) => self.records[id].as_slice(),
            _ => &[],
        };
        let field = fields.iter().find(|(field, _)| *field == Some(name));
        let ty = field.map_or(Type::Plain, |(_, ty)| ty.clone());
        match (whole.form, ty) {
            (Form::Value(_), Type::Plain) => Operand::number(),
            (Form::Value(_), ty @ Type::Array(_)) => Operand::object(ty, address_of(UNKNOWN)),
            (form, ty) => Operand { ty, form },
        }
    }

    /// Some builtins take types.
    fn argument(&mut self) -> Parsed<'a, Operand<'a>> {
        match self.starts_type(self.peek()) {
            true => self.type_name().map(|_| Operand::number()),
            false => self.assignment(),
        }
    }

    fn call(&mut self, callee: Operand<'a>) -> Parsed<'a, Operand<'a>> {
        let site = self.site();
        let callees = match callee.form {
            Form::Function(names) => names,
            _ => Vec::new(),
        };
        let is_choice = callees == ["__builtin_choose_expr"];
        self.expect("(")?;
        let mut operands = Vec::new();
        while !self.eat(")") {
            operands.push(match is_choice {
                true => self.optional(Self::argument)?,
                false => self.argument()?,
            });
            self.eat(",");
        }
        if is_choice {
            return Ok(one_of(operands.into_iter().skip(1).collect()));
        }
        let (types, arguments): (Vec<_>, _) = operands.into_iter().map(Operand::into_value).unzip();
        let ty = match callee.ty {
            Type::Function(result) => Type::clone(&result),
            _ if callees == ["__builtin_assume_aligned"] => {
                types.into_iter().next().unwrap_or(Type::Plain)
            }
            _ => Type::Plain,
        };
        let result = self.new_variable("", Storage::PerItem);
        self.effects.calls.push(Call {
            callees,
            arguments,
            result,
            site,
            is_optional: false,
        });
        Ok(Operand::value(
            Operand::object(ty, address_of(result)).into_value(),
        ))
    }
}

/// One of the branches. Unlike `?:`, this leaves a function a function.
fn one_of(branches: Vec<Operand<'_>>) -> Operand<'_> {
    let merged = branches.into_iter().reduce(|mut first, second| {
        match (&mut first.form, &second.form) {
            (Form::Function(names), Form::Function(more)) => names.extend(more),
            // A branch such as `default: 0` is there to fail if it is ever called.
            (Form::Function(_), _) => {}
            (_, Form::Function(_)) => return second,
            _ => return first.or(second),
        }
        first
    });
    merged.unwrap_or_else(Operand::number)
}
