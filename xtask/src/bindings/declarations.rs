//! Sorts bindgen's items into enums, other types, functions and layouts, and prints each.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use quote::ToTokens;
use syn::{
    Expr, Fields, ForeignItem, ImplItem, Item, ItemConst, ItemStruct, Signature, Stmt, parse_quote,
};

use super::parse::alias;
use super::vendors::Vendor;

/// Everything that one wrapper header declares.
#[derive(Default)]
pub struct Declarations {
    enums: Vec<Enum>,
    /// Constants, typedefs, structs and their impls: each one's name and text, in header order.
    items: Vec<(String, String)>,
    /// Each function's line in the `api!` invocation, by symbol.
    functions: BTreeMap<String, String>,
    /// What the C compiler says each `size_of`, `align_of` and `offset_of` expression comes to.
    layouts: BTreeMap<String, Vec<(String, String)>>,
}

struct Enum {
    /// The macro that declares it.
    kind: &'static str,
    name: String,
    repr: String,
    constants: Vec<(String, String)>,
}

impl Declarations {
    pub fn new(vendor: &Vendor, items: Vec<Item>) -> Result<Self> {
        let mut this = Self::default();
        let mut constants = Vec::new();
        for item in items {
            match item {
                Item::ForeignMod(block) => {
                    for item in block.items {
                        let ForeignItem::Fn(function) = item else {
                            bail!("the table holds only functions, not `{}`", text(&item));
                        };
                        this.functions
                            .insert(function.sig.ident.to_string(), table_line(function.sig));
                    }
                }
                Item::Const(item) if item.ident == "_" => this.add_layout(vendor, &item)?,
                // bindgen puts an enum's constants just before its newtype.
                Item::Impl(block) if matches!(block.items.first(), Some(ImplItem::Const(_))) => {
                    for item in block.items {
                        if let ImplItem::Const(item) = item {
                            constants.push((item.ident.to_string(), enum_value(&item.expr)?));
                        }
                    }
                }
                // Those of an unnamed enum are global.
                Item::Const(item) if text(&item.ty).starts_with("_bindgen_ty_") => {
                    constants.push((item.ident.to_string(), enum_value(&item.expr)?));
                }
                Item::Struct(item) if !constants.is_empty() => {
                    this.add_enum(vendor, &item, std::mem::take(&mut constants))?;
                }
                item => this.add_item(vendor, item)?,
            }
        }
        Ok(this)
    }

    fn add_enum(
        &mut self,
        vendor: &Vendor,
        item: &ItemStruct,
        constants: Vec<(String, String)>,
    ) -> Result<()> {
        let name = item.ident.to_string();
        let repr = text(
            &item
                .fields
                .iter()
                .next()
                .context("an enum has no integer type")?
                .ty,
        );
        if name.starts_with("_bindgen_ty_") {
            return self.add_unnamed_enum(vendor, &repr, constants);
        }
        let kind = if name == vendor.status {
            "status"
        } else if (vendor.is_flags)(&name) {
            "flags"
        } else {
            "enumeration"
        };
        self.enums.push(Enum {
            kind,
            name,
            repr,
            constants,
        });
        Ok(())
    }

    fn add_unnamed_enum(
        &mut self,
        vendor: &Vendor,
        repr: &str,
        constants: Vec<(String, String)>,
    ) -> Result<()> {
        for (name, value) in constants {
            if vendor
                .status_prefixes
                .iter()
                .any(|prefix| name.starts_with(prefix))
            {
                let status = self
                    .enums
                    .iter_mut()
                    .find(|found| found.name == vendor.status);
                status
                    .context("a status code precedes its type")?
                    .constants
                    .push((name, value));
            } else {
                let text = format!("pub const {name}: {repr} = {value};\n");
                self.items.push((name, text));
            }
        }
        Ok(())
    }

    fn add_item(&mut self, vendor: &Vendor, mut item: Item) -> Result<()> {
        let name = match &mut item {
            Item::Const(item) => item.ident.to_string(),
            Item::Type(item) => item.ident.to_string(),
            Item::Union(item) => item.ident.to_string(),
            Item::Impl(item) => text(&item.self_ty),
            Item::Struct(item) => {
                if is_handle(&item.fields) {
                    item.attrs
                        .push(parse_quote!(#[derive(PartialEq, Eq, Hash)]));
                }
                item.ident.to_string()
            }
            other => {
                alias(other)
                    .with_context(|| format!("unexpected item `{}`", text(other)))?
                    .1
            }
        };
        if !(vendor.is_omitted)(&name) {
            self.items.push((name, pretty(item)));
        }
        Ok(())
    }

    /// Reads a block of bindgen's assertions, each of the form `[MESSAGE][QUERY - BYTES];`.
    fn add_layout(&mut self, vendor: &Vendor, item: &ItemConst) -> Result<()> {
        let read = |statement: &Stmt| {
            let Stmt::Expr(Expr::Index(assertion), _) = statement else {
                return None;
            };
            let Expr::Binary(difference) = &*assertion.index else {
                return None;
            };
            let query = text(&difference.left)
                .replace(' ', "")
                .replace("::core::mem::", "");
            Some((
                query.replace(',', ", "),
                text(&difference.right).replace("usize", ""),
            ))
        };
        let facts: Option<Vec<_>> = match &*item.expr {
            Expr::Block(body) => body.block.stmts.iter().map(read).collect(),
            _ => None,
        };
        let facts = facts.context("unexpected form of layout assertion")?;
        let name = facts
            .first()
            .and_then(|(size, _)| size.split(['<', '>']).nth(1));
        let name = name.context("a layout lacks its size")?.to_owned();
        if !(vendor.is_omitted)(&name) {
            self.layouts.insert(name, facts);
        }
        Ok(())
    }

    /// Fails if a type is laid out differently in `other`.
    pub fn ensure_same_layouts(&self, other: &Self) -> Result<()> {
        for (name, layout) in &self.layouts {
            ensure!(
                other.layouts.get(name) == Some(layout),
                "the layout of `{name}` differs"
            );
        }
        Ok(())
    }

    /// Adds the functions of `other` that are named in `symbols` to the table.
    pub fn adopt_functions(&mut self, mut other: Self, symbols: &[&str]) -> Result<()> {
        for &symbol in symbols {
            if !self.functions.contains_key(symbol) {
                let line = other.functions.remove(symbol);
                let line =
                    line.with_context(|| format!("the header does not declare `{symbol}`"))?;
                self.functions.insert(symbol.to_owned(), line);
            }
        }
        Ok(())
    }

    pub fn types(&self) -> String {
        format!(
            "use core::ffi::*;\n\n{}",
            self.print_types(&Self::default())
        )
    }

    /// Prints the types that `base` lacks.
    pub fn types_beyond(&self, base: &Self) -> String {
        format!(
            "use core::ffi::*;\n\nuse super::types::*;\n\n{}",
            self.print_types(base)
        )
    }

    fn print_types(&self, except: &Self) -> String {
        let mut out = String::new();
        for Enum {
            kind,
            name,
            repr,
            constants,
        } in &self.enums
        {
            if except.enums.iter().all(|other| other.name != *name) {
                out += &format!("{kind}!({name}: {repr} {{\n");
                for (constant, value) in constants {
                    out += &format!("    {constant} = {value},\n");
                }
                out += "});\n";
            }
        }
        for (name, text) in &self.items {
            if except.items.iter().all(|(other, _)| other != name) {
                out += text;
            }
        }
        out
    }

    pub fn functions(&self) -> String {
        let lines: String = self
            .functions
            .values()
            .map(|line| format!("    {line};\n"))
            .collect();
        format!("use core::ffi::*;\n\nuse super::types::*;\n\napi! {{\n{lines}}}\n")
    }

    pub fn has_layouts(&self) -> bool {
        !self.layouts.is_empty()
    }

    /// Prints a test of every layout. In the library itself it would cost each user build time.
    pub fn layout_test(&self, vendor: &Vendor) -> String {
        let facts = self.layouts.values().flatten();
        let rows: String = facts
            .map(|(query, bytes)| format!("    {query} => {bytes},\n"))
            .collect();
        include_str!("../../templates/layouts.rs")
            .replace("SYS_CRATE", &format!("{}_sys", vendor.key))
            .replace("    ROWS\n", &rows)
    }
}

/// Whether these are the fields of an opaque handle, which is worth comparing and hashing.
fn is_handle(fields: &Fields) -> bool {
    fields.len() == 1
        && fields
            .iter()
            .all(|field| field.ident.as_ref().is_some_and(|name| name == "handle"))
}

/// Reads the `VALUE` of `Newtype(VALUE)`.
fn enum_value(constant: &Expr) -> Result<String> {
    match constant {
        Expr::Call(call) => Ok(text(&call.args).replace(' ', "")),
        other => bail!("unexpected enum value `{}`", text(other)),
    }
}

/// Prints a signature on one line.
fn table_line(signature: Signature) -> String {
    let lines = pretty(parse_quote!(#signature {}));
    let line = lines.split_whitespace().collect::<Vec<_>>().join(" ");
    let line = line.trim_end_matches(" {}");
    line.replace("( ", "(")
        .replace(", )", ")")
        .replace("< ", "<")
        .replace(", >", ">")
}

fn pretty(item: Item) -> String {
    prettyplease::unparse(&parse_quote!(#item))
}

fn text(tokens: &impl ToTokens) -> String {
    tokens.to_token_stream().to_string()
}
