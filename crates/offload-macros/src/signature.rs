//! Reads a kernel's signature.

use proc_macro::{Delimiter, Span, TokenStream, TokenTree};

use crate::Error;

pub struct Kernel {
    pub name: String,
    pub visibility: String,
    pub docs: String,
    /// As declared, with no brackets.
    pub generics: String,
    pub generic_names: Vec<String>,
    /// Those of them that are not constants.
    pub type_names: Vec<String>,
    pub where_clause: String,
    /// The generic arguments of each instance, with no brackets.
    pub instances: Vec<String>,
    /// The type of the group.
    pub group: String,
    pub parameters: Vec<Parameter>,
    /// The function, from `fn` on.
    pub definition: TokenStream,
    /// Tells the function from others of its name, in every release of Rust alike.
    pub hash: u64,
}

pub struct Parameter {
    pub name: String,
    pub passing: Passing,
    /// For a buffer, that is the type behind the reference.
    pub ty: String,
    /// Whether a launch gives the buffer's width too.
    pub has_extent: bool,
    pub element: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Passing {
    Value,
    Read,
    Write,
}

impl Kernel {
    pub fn parse(instances: TokenStream, function: TokenStream) -> Result<Self, Error> {
        let all = Vec::from_iter(function);
        let not_a_function = || {
            Error(
                Span::call_site(),
                "`#[kernel]` goes on a safe function with a body",
            )
        };
        let start = all
            .iter()
            .position(|token| is(token, "fn"))
            .ok_or_else(not_a_function)?;
        let (mut before, definition) = all.split_at(start);
        let [_, name, after_name @ .., _body] = definition else {
            return Err(not_a_function());
        };

        let mut docs = String::new();
        while let [_, TokenTree::Group(attribute), rest @ ..] = before
            && attribute.delimiter() == Delimiter::Bracket
        {
            if attribute
                .stream()
                .into_iter()
                .next()
                .is_some_and(|first| is(&first, "doc"))
            {
                docs += &format!("#{attribute}\n");
            }
            before = rest;
        }
        if before.iter().any(|token| {
            ["unsafe", "async", "const", "extern"]
                .iter()
                .any(|word| is(token, word))
        }) {
            return Err(not_a_function());
        }

        let (generics, rest) = split_brackets(after_name);
        let [TokenTree::Group(parameters), where_clause @ ..] = rest else {
            return Err(not_a_function());
        };
        if let Some(arrow) = where_clause.first().filter(|token| is(token, "-")) {
            return Err(Error(
                arrow.span(),
                "a kernel returns nothing: write its results to a buffer",
            ));
        }
        let generic_names = split_at_commas(generics).map(|generic| match generic {
            [first, name, ..] if is(first, "const") => Ok(name.to_string()),
            [name @ TokenTree::Ident(_), ..] => Ok(name.to_string()),
            _ => Err(Error(
                name.span(),
                "a kernel has no lifetime parameters: leave them out",
            )),
        });

        let instances = Vec::from_iter(instances);
        let mut instances = Vec::from_iter(
            split_at_commas(&instances).map(|instance| text(split_brackets(instance).0)),
        );
        match generics.is_empty() {
            true if instances.is_empty() => instances.push(String::new()),
            false if !instances.is_empty() && !instances.contains(&String::new()) => {}
            _ => {
                let message = "a generic kernel, and no other, lists its instances: `#[kernel(<f32>, <u32>)]`";
                return Err(Error(name.span(), message));
            }
        }

        let listed = Vec::from_iter(parameters.stream());
        let listed = split_at_commas(&listed)
            .enumerate()
            .map(|(index, tokens)| Parameter::parse(index, tokens));
        let mut listed = listed.collect::<Result<Vec<_>, _>>()?.into_iter();
        let group = listed
            .next()
            .filter(|group| group.passing == Passing::Write);
        let group = group.ok_or(Error(
            parameters.span(),
            "a kernel's first parameter is its group: `&mut Group<256>`",
        ))?;
        Ok(Self {
            name: name.to_string(),
            visibility: text(before),
            docs,
            generics: text(generics),
            generic_names: generic_names.collect::<Result<_, _>>()?,
            type_names: (split_at_commas(generics).filter(|generic| !is(&generic[0], "const")))
                .map(|generic| generic[0].to_string())
                .collect(),
            where_clause: text(where_clause),
            instances,
            group: group.ty,
            parameters: listed.collect(),
            definition: definition.iter().cloned().collect(),
            hash: hash(0, definition.iter().cloned()),
        })
    }
}

impl Parameter {
    fn parse(index: usize, tokens: &[TokenTree]) -> Result<Self, Error> {
        let span = tokens.first().map_or(Span::call_site(), TokenTree::span);
        let colon = tokens.iter().position(|token| is(token, ":"));
        let (pattern, ty) = tokens.split_at(colon.ok_or(Error(span, "a kernel is not a method"))?);
        // The generated code's own variables start with two underscores.
        let is_free = |name: &str| name != "_" && !name.trim_start_matches("r#").starts_with("__");
        let name = match pattern.last() {
            Some(TokenTree::Ident(name)) if is_free(&name.to_string()) => name.to_string(),
            _ => format!("argument_{index}"),
        };
        // A type that comes from a `macro_rules` fragment is wrapped in an invisible group.
        let ty = match &ty[1..] {
            [TokenTree::Group(group)] if group.delimiter() == Delimiter::None => {
                Vec::from_iter(group.stream())
            }
            ty => ty.to_vec(),
        };
        let (passing, ty) = match &ty[..] {
            [and, word, ty @ ..] if is(and, "&") && is(word, "mut") => (Passing::Write, ty),
            [and, ty @ ..] if is(and, "&") => (Passing::Read, ty),
            ty => (Passing::Value, ty),
        };
        let mut parameter = Self {
            name,
            passing,
            ty: text(ty),
            has_extent: false,
            element: String::new(),
        };
        match (passing, ty) {
            // The first is the group, whose type can be an alias.
            _ if passing == Passing::Value || index == 0 => {}
            (Passing::Write, [TokenTree::Group(_)]) => {
                let message = "every group would write all of a `&mut [T]`: \
                               take a `&mut` of a `Chunk`, a `Row`, a `Tile` or `Atomics`";
                return Err(Error(span, message));
            }
            (Passing::Read, [TokenTree::Group(slice)])
                if slice.delimiter() == Delimiter::Bracket =>
            {
                parameter.element = slice.stream().to_string();
                parameter.ty = format!("::offload::kernel::internal::Whole<{}>", parameter.element);
            }
            _ => {
                let open = ty.iter().position(|token| is(token, "<"));
                let open = open.ok_or(Error(
                    span,
                    "write this parameter's type out, with no alias",
                ))?;
                let (path, arguments) = ty.split_at(open);
                parameter.has_extent = path
                    .last()
                    .is_some_and(|name| ["Matrix", "Row", "Tile"].iter().any(|it| is(name, it)));
                parameter.element = split_at_commas(split_brackets(arguments).0)
                    .next()
                    .map(text)
                    .unwrap_or_default();
            }
        }
        Ok(parameter)
    }
}

fn is(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(_) | TokenTree::Punct(_)) && token.to_string() == word
}

fn text(tokens: &[TokenTree]) -> String {
    TokenStream::from_iter(tokens.iter().cloned()).to_string()
}

/// How many angle brackets are open after each token.
fn depths(tokens: &[TokenTree]) -> impl Iterator<Item = usize> {
    tokens
        .iter()
        .enumerate()
        .scan(0usize, |depth, (index, token)| {
            let ends_arrow = index > 0 && is(&tokens[index - 1], "-");
            *depth += usize::from(is(token, "<"));
            *depth = depth.saturating_sub(usize::from(is(token, ">") && !ends_arrow));
            Some(*depth)
        })
}

/// What is inside the angle brackets that `tokens` start with, if they do, and what follows.
fn split_brackets(tokens: &[TokenTree]) -> (&[TokenTree], &[TokenTree]) {
    match depths(tokens).position(|depth| depth == 0) {
        Some(close @ 1..) => (&tokens[1..close], &tokens[close + 1..]),
        _ => (&[], tokens),
    }
}

fn split_at_commas(tokens: &[TokenTree]) -> impl Iterator<Item = &[TokenTree]> {
    let mut depths = depths(tokens);
    (tokens.split(move |token| depths.next() == Some(0) && is(token, ",")))
        .filter(|part| !part.is_empty())
}

/// FNV-1a of the tokens' text, without the spaces that `to_string` puts between them.
pub fn hash(seed: u64, tokens: impl IntoIterator<Item = TokenTree>) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3);
    tokens.into_iter().fold(seed, |seed, token| match token {
        TokenTree::Group(group) => hash(seed, group.stream()),
        leaf => leaf.to_string().bytes().fold(seed, step),
    })
}
