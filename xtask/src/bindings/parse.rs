//! Runs bindgen on a wrapper header, and gives its output the names that C programmers use.

use std::collections::{HashMap, HashSet};
use std::panic;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use bindgen::{EnumVariation, Formatter, RustEdition, RustTarget};
use syn::visit_mut::{self, VisitMut};
use syn::{Ident, Item, Type, UseTree};

use crate::workspace_root;

pub const LINUX: &str = "x86_64-unknown-linux-gnu";
pub const WINDOWS: &str = "x86_64-pc-windows-msvc";

/// Returns everything that the headers in `include` declare, as seen through `wrapper`.
pub fn parse(wrapper: &str, include: &Path, target: &str) -> Result<Vec<Item>> {
    let text = run_bindgen(wrapper, include, target)?;
    let mut file = syn::parse_file(&text)?;
    let typedefs = take_typedefs(&mut file.items);
    Tidy { typedefs }.visit_file_mut(&mut file);
    ensure!(
        !text.contains("c_long ") && !text.contains("c_ulong "),
        "{wrapper} uses `long`, whose size differs between Linux and Windows"
    );
    Ok(file.items)
}

fn run_bindgen(wrapper: &str, include: &Path, target: &str) -> Result<String> {
    let headers = workspace_root().join("headers");
    let include = std::path::absolute(include)?;
    let include = include.to_str().context("the headers' path is not UTF-8")?;
    let builder = bindgen::builder()
        .header(headers.join(wrapper).to_string_lossy())
        // No header of this machine's C library takes part, so every machine writes the same text.
        .detect_include_paths(false)
        .clang_args(["-std=c11", "-ffreestanding", "-nostdinc", "-target", target])
        .clang_args([
            "-isystem",
            &headers.join("libc").to_string_lossy(),
            "-I",
            include,
        ])
        .allowlist_file(format!("{}.*", regex::escape(include)))
        .rust_target(RustTarget::stable(88, 0).map_err(|error| anyhow!("{error}"))?)
        .rust_edition(RustEdition::Edition2024)
        .use_core()
        .generate_comments(false)
        .default_enum_style(EnumVariation::NewType {
            is_bitfield: false,
            is_global: false,
        })
        .translate_enum_integer_types(true)
        .prepend_enum_name(false)
        .derive_default(true)
        .impl_debug(true)
        .wrap_unsafe_ops(true)
        .formatter(Formatter::None);
    // bindgen panics when it finds no libclang.
    let bindings =
        panic::catch_unwind(panic::AssertUnwindSafe(|| builder.generate())).map_err(|_| {
            anyhow!("bindgen needs libclang: install libclang-22-dev, or set LIBCLANG_PATH")
        })?;
    Ok(bindings?.to_string())
}

/// Removes the first typedef of each struct, union and enum, and returns its name by tag.
fn take_typedefs(items: &mut Vec<Item>) -> HashMap<String, String> {
    let tags: HashSet<String> = items
        .iter()
        .filter_map(|item| match item {
            Item::Struct(item) => Some(item.ident.to_string()),
            Item::Union(item) => Some(item.ident.to_string()),
            _ => None,
        })
        .collect();
    let mut typedefs = HashMap::new();
    items.retain(|item| match alias(item) {
        Some((tag, name)) if tags.contains(&tag) && !typedefs.contains_key(&tag) => {
            typedefs.insert(tag, name);
            false
        }
        _ => true,
    });
    typedefs
}

/// Reads `type NAME = TAG` and `use self::TAG as NAME`.
pub fn alias(item: &Item) -> Option<(String, String)> {
    let (tag, name) = match item {
        Item::Type(item) => match &*item.ty {
            Type::Path(target) => (target.path.get_ident()?, &item.ident),
            _ => return None,
        },
        Item::Use(item) => match &item.tree {
            UseTree::Path(path) => match &*path.tree {
                UseTree::Rename(rename) => (&rename.ident, &rename.rename),
                _ => return None,
            },
            _ => return None,
        },
        _ => return None,
    };
    Some((tag.to_string(), name.to_string()))
}

/// Renames tags after their typedefs (`cudaError_enum` to `CUresult`), and shortens paths.
struct Tidy {
    typedefs: HashMap<String, String>,
}

impl VisitMut for Tidy {
    fn visit_ident_mut(&mut self, ident: &mut Ident) {
        let name = ident.to_string();
        // bindgen names a nested, unnamed type `TAG__bindgen_ty_N`.
        let (tag, nested) = name.split_at(name.find("__bindgen_ty_").unwrap_or(name.len()));
        if let Some(typedef) = self.typedefs.get(tag) {
            *ident = Ident::new(&format!("{typedef}{nested}"), ident.span());
        }
    }

    fn visit_path_mut(&mut self, path: &mut syn::Path) {
        let module = path.segments.get(1).map(|segment| &segment.ident);
        if path.leading_colon.is_some()
            && module.is_some_and(|name| name == "ffi" || name == "option")
        {
            path.leading_colon = None;
            path.segments = path.segments.iter().skip(2).cloned().collect();
        }
        visit_mut::visit_path_mut(self, path);
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        // Layout assertions name their type inside `offset_of!`.
        let tokens = call.tokens.clone().into_iter().map(|mut token| {
            if let proc_macro2::TokenTree::Ident(ident) = &mut token {
                self.visit_ident_mut(ident);
            }
            token
        });
        call.tokens = tokens.collect();
    }
}
