//! Parses declarations and the names of types.

use std::rc::Rc;

use super::effects::{Addresses, Storage, address_of};
use super::parser::{Definition, Member, Parsed, Parser, Symbol, Type};
use super::tokens::{is_among, is_identifier};
use crate::memory::{PER_ITEM_PREFIX, SHARED_PREFIX};

const PLAIN_TYPES: &str = "void char short int long float double signed unsigned _Bool _Complex \
    __signed __signed__ __complex__ __int128 __int128_t __uint128_t _Float16 __fp16 __bf16 \
    _Float32 _Float32x _Float64 _Float64x _Float128 __float80 __float128 __builtin_va_list";
const TYPE_OF: &str = "typeof __typeof __typeof__ __typeof_unqual __typeof_unqual__ _Atomic";
const OTHER_SPECIFIERS: &str = "struct union enum typedef __auto_type _BitInt";

struct Specifiers {
    /// `None` for `__auto_type`.
    ty: Option<Type>,
    is_typedef: bool,
}

struct Declarator<'a> {
    name: Option<&'a str>,
    ty: Type,
    /// Those of the function that it declares, if it does.
    parameters: Vec<Member<'a>>,
}

impl<'a> Parser<'a> {
    pub fn starts_type(&self, word: &str) -> bool {
        match self.look_up(word) {
            Some(symbol) => matches!(symbol, Symbol::Typedef(_)),
            None => [PLAIN_TYPES, TYPE_OF, OTHER_SPECIFIERS]
                .iter()
                .any(|words| is_among(word, words)),
        }
    }

    pub fn declaration(&mut self) -> Parsed<'a, ()> {
        let specifiers = self.specifiers()?;
        while !self.eat(";") {
            let declarator = self.declarator(specifiers.ty.clone().unwrap_or(Type::Plain))?;
            let name = declarator.name.ok_or(self.unreadable())?;
            match declarator.ty {
                ty if specifiers.is_typedef => self.define(name, Symbol::Typedef(ty)),
                ty @ Type::Function(_) => {
                    self.define(name, Symbol::Function(ty));
                    if self.scopes.is_empty() && !is_among(self.peek(), ", ;") {
                        return self.definition(name, declarator.parameters);
                    }
                }
                ty => self.variable(name, specifiers.ty.is_some().then_some(ty))?,
            }
            if self.peek() != ";" {
                self.expect(",")?;
            }
        }
        Ok(())
    }

    fn definition(&mut self, name: &'a str, mut parameters: Vec<Member<'a>>) -> Parsed<'a, ()> {
        // An old-style definition gives its parameters their types here.
        self.scoped(|parser| {
            while parser.starts_type(parser.peek()) {
                parser.declaration()?;
            }
            let declared = &parser.innermost_scope().symbols;
            for (name, ty) in &mut parameters {
                if let Some(Symbol::Variable(_, given)) = name.and_then(|name| declared.get(name)) {
                    *ty = decayed(given.clone());
                }
            }
            Ok(())
        })?;
        let body = self.position;
        self.definitions
            .insert(name, Definition { parameters, body });
        self.skip_group();
        Ok(())
    }

    /// With no type, the variable takes that of its initial value.
    fn variable(&mut self, name: &'a str, ty: Option<Type>) -> Parsed<'a, ()> {
        // SHARED declares the user's variable, and then one with this prefix.
        let shared = name.strip_prefix(SHARED_PREFIX);
        if let Some(&Symbol::Variable(id, _)) = shared.and_then(|name| self.look_up(name)) {
            self.variables[id].storage = Storage::Shared;
        }
        let storage = match name.starts_with(PER_ITEM_PREFIX) {
            true => Storage::PerItem,
            false => self.storage(),
        };
        let (id, site) = (self.new_variable(name, storage), self.site());
        if let Some(ty) = &ty {
            self.define(name, Symbol::Variable(id, ty.clone()));
        }
        if !self.eat("=") {
            return Ok(());
        }
        let (found, value) = self.initializer()?;
        self.define(name, Symbol::Variable(id, ty.unwrap_or(found)));
        self.write(site, address_of(id), value);
        Ok(())
    }

    pub fn initializer(&mut self) -> Parsed<'a, (Type, Addresses)> {
        if !self.eat("{") {
            return Ok(self.assignment()?.into_value());
        }
        let mut all = Addresses::new();
        while !self.eat("}") {
            loop {
                match (self.peek(), self.ahead(1)) {
                    (".", _) | (_, ":") => self.position += 2,
                    ("[", _) => self.skip_group(),
                    _ => break,
                }
            }
            self.eat("=");
            all.extend(self.nested(Self::initializer)?.1);
            self.eat(",");
        }
        Ok((Type::Plain, all))
    }

    pub fn type_name(&mut self) -> Parsed<'a, Type> {
        let base = self.specifiers()?.ty.unwrap_or(Type::Plain);
        Ok(self.declarator(base)?.ty)
    }

    fn specifiers(&mut self) -> Parsed<'a, Specifiers> {
        let (mut ty, mut is_typedef, mut is_inferred) = (None, false, false);
        loop {
            let word = self.next();
            match word {
                "typedef" => is_typedef = true,
                "__auto_type" => (ty, is_inferred) = (Some(Type::Plain), true),
                "struct" | "union" => ty = Some(self.nested(Self::record)?),
                "enum" => ty = Some(self.nested(Self::enumeration)?),
                "_BitInt" => {
                    self.skip_group();
                    ty = Some(Type::Plain);
                }
                _ if is_among(word, TYPE_OF) => ty = Some(self.nested(Self::type_of)?),
                _ if is_among(word, PLAIN_TYPES) => ty = Some(Type::Plain),
                _ => match self.look_up(word) {
                    Some(Symbol::Typedef(named)) if ty.is_none() => ty = Some(named.clone()),
                    _ => break,
                },
            }
        }
        self.position -= 1;
        Ok(Specifiers {
            ty: (!is_inferred).then(|| ty.unwrap_or(Type::Plain)),
            is_typedef,
        })
    }

    fn type_of(&mut self) -> Parsed<'a, Type> {
        self.expect("(")?;
        let ty = match self.starts_type(self.peek()) {
            true => self.type_name()?,
            false => self.unevaluated(Self::expression)?.ty,
        };
        self.expect(")")?;
        Ok(ty)
    }

    fn record(&mut self) -> Parsed<'a, Type> {
        let tag = self.identifier();
        let known = tag.and_then(|tag| match self.peek() {
            "{" | ";" => self.innermost_scope().tags.get(tag).copied(),
            _ => (self.visible_scopes()).find_map(|scope| scope.tags.get(tag).copied()),
        });
        let id = known.unwrap_or(self.records.len());
        if known.is_none() {
            self.records.push(Vec::new());
            self.innermost_scope().tags.extend(tag.map(|tag| (tag, id)));
        }
        if self.eat("{") {
            let mut fields = Vec::new();
            while !self.eat("}") {
                self.fields(&mut fields)?;
            }
            self.records[id] = fields;
        }
        Ok(Type::Record(id))
    }

    /// One declaration in a struct or a union.
    fn fields(&mut self, fields: &mut Vec<Member<'a>>) -> Parsed<'a, ()> {
        let base = self.specifiers()?.ty.unwrap_or(Type::Plain);
        loop {
            let field = self.declarator(base.clone())?;
            match (field.name, &field.ty) {
                (None, &Type::Record(inner)) => fields.extend_from_slice(&self.records[inner]),
                _ => fields.push((field.name, field.ty)),
            }
            if self.eat(":") {
                self.unevaluated(Self::assignment)?;
            }
            if !self.eat(",") {
                return self.expect(";");
            }
        }
    }

    fn enumeration(&mut self) -> Parsed<'a, Type> {
        self.identifier();
        if self.peek() == ":" && self.starts_type(self.ahead(1)) {
            self.position += 1;
            self.specifiers()?;
        }
        if self.eat("{") {
            while let Some(name) = self.identifier() {
                if self.eat("=") {
                    self.unevaluated(Self::assignment)?;
                }
                self.define(name, Symbol::Enumerator);
                self.eat(",");
            }
            self.expect("}")?;
        }
        Ok(Type::Plain)
    }

    fn declarator(&mut self, mut ty: Type) -> Parsed<'a, Declarator<'a>> {
        while self.eat("*") {
            ty = Type::Pointer(Rc::new(ty));
        }
        // In `(*p)[4]`, what follows the parentheses applies first.
        let after = self.ahead(1);
        let is_grouped = self.peek() == "("
            && (is_among(after, "* (") || is_identifier(after) && !self.starts_type(after));
        let (inner, name) = (self.position + 1, self.identifier());
        if is_grouped {
            self.skip_group();
        }
        let (mut derivations, mut parameters) = (Vec::<fn(Rc<Type>) -> Type>::new(), Vec::new());
        loop {
            if self.peek() == "[" {
                self.skip_group();
                derivations.push(Type::Array);
            } else if self.eat("(") {
                parameters = self.nested(|parser| parser.scoped(Self::parameters))?;
                derivations.push(Type::Function);
            } else {
                break;
            }
        }
        let ty = (derivations.iter()).rfold(ty, |ty, derive| derive(Rc::new(ty)));
        if !is_grouped {
            return Ok(Declarator {
                name,
                ty,
                parameters,
            });
        }
        let end = std::mem::replace(&mut self.position, inner);
        let mut declarator = self.nested(|parser| parser.declarator(ty))?;
        self.position = end;
        if declarator.parameters.is_empty() {
            declarator.parameters = parameters;
        }
        Ok(declarator)
    }

    fn parameters(&mut self) -> Parsed<'a, Vec<Member<'a>>> {
        let mut parameters = Vec::new();
        while !self.eat(")") {
            if !self.eat("...") {
                let base = self.specifiers()?.ty.unwrap_or(Type::Plain);
                let Declarator { name, ty, .. } = self.declarator(base)?;
                parameters.push((name, decayed(ty)));
            }
            if self.peek() != ")" {
                self.expect(",")?;
            }
        }
        Ok(parameters)
    }
}

/// The type that a parameter or a value has, if it is declared as `ty`.
pub(super) fn decayed(ty: Type) -> Type {
    match ty {
        Type::Array(element) => Type::Pointer(element),
        Type::Function(_) => Type::Pointer(Rc::new(ty)),
        ty => ty,
    }
}
