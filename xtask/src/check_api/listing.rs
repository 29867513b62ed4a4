//! Lists what a user can reach through the stable crates.
//!
//! `public-api` renders the items of one crate, and stops at a re-export from another. So this walks
//! the modules itself, and follows re-exports into offload-core.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use public_api::PublicItem;
use public_api::tokens::Token;
use rustdoc_types::{Attribute, Crate, Id, Item, ItemEnum, StructKind, VariantKind};
use xshell::{Shell, cmd};

/// Pairs of a path that users write, such as `cuda::Buffer`, and one line about that item.
pub type Listing = BTreeSet<(String, String)>;

/// Without hidden items, rustdoc would leave out all that comes through `offload_core::portable`.
const RUSTDOC_FLAGS: &str = "-Zunstable-options --output-format=json --document-hidden-items";
/// The crates, other than ours, whose types are in the API.
const FOREIGN: [&str; 4] = ["core", "alloc", "std", "bytemuck"];

pub fn read(sh: &Shell, workspace: &Path, target: &Path, crates: &[String]) -> Result<Listing> {
    let _in_workspace = sh.push_dir(workspace);
    let packages = crates.iter().flat_map(|name| ["-p", name]);
    cmd!(
        sh,
        "cargo doc --quiet --locked --no-deps --lib --all-features --target-dir {target}
         -p offload-core {packages...}"
    )
    .envs([("RUSTC_BOOTSTRAP", "1"), ("RUSTDOCFLAGS", RUSTDOC_FLAGS)])
    .quiet()
    .run()?;

    let open = |name: &str| {
        let file = target.join(format!("doc/{}.json", name.replace('-', "_")));
        Docs::open(&file).with_context(|| format!("public-api cannot read {}", file.display()))
    };
    let (core, mut found, mut listing) = (open("offload-core")?, Vec::new(), Listing::new());
    for name in crates {
        let docs = open(name)?;
        docs.list(docs.json.root, name, &core, &mut found)?;

        let manifest = sh.read_file(format!("crates/{name}/Cargo.toml"))?;
        let manifest: toml::Table = toml::from_str(&manifest)?;
        let features = manifest.get("features").and_then(toml::Value::as_table);
        let features = features.into_iter().flat_map(toml::Table::keys);
        listing.extend(features.map(|feature| (name.clone(), format!("feature {feature}"))));
    }

    let public = BTreeSet::from_iter(found.iter().filter_map(|it| it.0.rsplit("::").next()));
    for (path, line) in &found {
        if line.needs.iter().all(|name| public.contains(&**name)) {
            listing.insert((path.clone(), line.text.clone()));
        }
    }
    Ok(listing)
}

#[derive(Clone)]
struct Line {
    text: String,
    /// Our types and traits in the header of its impl. If one is internal, so is the line.
    needs: Vec<String>,
}

/// What rustdoc shows of one crate.
struct Docs {
    json: Crate,
    /// For each item of a module: its own line, and those of its members and its impls.
    lines: HashMap<Id, Vec<Line>>,
}

impl Docs {
    fn open(file: &Path) -> Result<Self> {
        let mut json: Crate = serde_json::from_slice(&fs::read(file)?)?;
        // A hidden module stays, for what is re-exported from it.
        (json.index).retain(|_, it| !is_hidden(it) || matches!(it.inner, ItemEnum::Module(_)));
        let file = file.with_extension("shown");
        fs::write(&file, serde_json::to_vec(&json)?)?;

        // Unsorted, each item is followed by its members.
        let api = public_api::Builder::from_rustdoc_json(file).sorted(false);
        let (mut lines, mut owner, mut needs) = (HashMap::new(), json.root, Vec::new());
        for item in api.omit_blanket_impls(true).build()?.items() {
            let this = &json.index[&item.id()];
            let parent = item.parent_id().map(|id| &json.index[&id].inner);
            match (parent, &this.inner) {
                // The trait has fixed this method's signature.
                (Some(ItemEnum::Impl(it)), ItemEnum::Function(_)) if it.trait_.is_some() => {
                    continue;
                }
                (Some(ItemEnum::Impl(_)), _) => {}
                (Some(ItemEnum::Module(_)), _) => (owner, needs) = (item.id(), Vec::new()),
                (_, ItemEnum::Impl(_)) => needs = our_types(item),
                _ => needs.clear(),
            }
            for text in render(item).into_iter().chain(closed_set(&json, this)) {
                let needs = needs.clone();
                Vec::push(lines.entry(owner).or_default(), Line { text, needs });
            }
        }
        Ok(Self { json, lines })
    }

    /// Adds the item `id`, which users know as `path`.
    fn list(&self, id: Id, path: &str, core: &Self, found: &mut Vec<(String, Line)>) -> Result<()> {
        let lost = || format!("cannot follow a re-export in {path}");
        match self.json.index.get(&id).map(|item| &item.inner) {
            Some(ItemEnum::Module(module)) => {
                let children = module.items.iter().filter_map(|id| self.json.index.get(id));
                for child in children.filter(|child| !is_hidden(child)) {
                    let (id, name) = match &child.inner {
                        ItemEnum::Use(it) => (it.id, (!it.is_glob).then_some(&it.name)),
                        _ => (Some(child.id), child.name.as_ref()),
                    };
                    let path = name.map_or(path.to_owned(), |name| format!("{path}::{name}"));
                    self.list(id.with_context(lost)?, &path, core, found)?;
                }
            }
            Some(_) => {
                let lines = self.lines.get(&id).with_context(lost)?;
                found.extend(lines.iter().map(|line| (path.to_owned(), line.clone())));
            }
            None => {
                let origin = self.json.paths.get(&id).with_context(lost)?;
                if origin.crate_id == 0 {
                    // The item is hidden.
                } else if origin.path[0] == "offload_core" {
                    let mut items = core.json.paths.iter();
                    let same =
                        items.find(|(_, it)| it.path == origin.path && it.kind == origin.kind);
                    core.list(*same.with_context(lost)?.0, path, core, found)?;
                } else {
                    let (text, needs) = (format!("pub use {}", origin.path.join("::")), Vec::new());
                    found.push((path.to_owned(), Line { text, needs }));
                }
            }
        }
        Ok(())
    }
}

fn is_hidden(item: &Item) -> bool {
    item.attrs
        .contains(&Attribute::Other("#[doc(hidden)]".to_owned()))
}

fn our_types(item: &PublicItem) -> Vec<String> {
    let text = item.to_string();
    let paths = text.split(|letter: char| !letter.is_alphanumeric() && !"_:".contains(letter));
    let ours = paths.filter(|path| !FOREIGN.iter().any(|name| path.starts_with(name)));
    Vec::from_iter(ours.filter_map(|path| Some(path.rsplit_once("::")?.1.to_owned())))
}

/// The item's line without module paths, which change when a private file is renamed.
fn render(item: &PublicItem) -> Option<String> {
    let (mut line, mut tokens) = (String::new(), item.tokens().peekable());
    while let Some(token) = tokens.next() {
        let is_module = matches!(token, Token::Identifier(name) if !name.starts_with(char::is_uppercase))
            && tokens.next_if(|next| next.text() == "::").is_some();
        if !is_module {
            line += token.text();
        }
    }
    if line.contains("pub struct ") && !line.contains("(pub ") {
        // The fields are private, so it does not matter whether they have names.
        line.truncate(line.find("(_").unwrap_or(line.len()));
    }
    // No program on stable Rust can rely on these, or on a trait that a type lacks.
    let unusable = [" Freeze for ", " UnsafeUnpin for ", " !"];
    let is_unusable = line.starts_with("impl") && unusable.iter().any(|text| line.contains(text));
    (!is_unusable).then_some(line)
}

/// A line for members that programs must name in full, so that adding one is a break too.
fn closed_set(json: &Crate, item: &Item) -> Option<String> {
    let members = match &item.inner {
        _ if item.attrs.contains(&Attribute::NonExhaustive) => return None,
        ItemEnum::Enum(it) => &it.variants,
        ItemEnum::Trait(it) => &it.items,
        ItemEnum::Struct(it) => match &it.kind {
            StructKind::Plain {
                fields,
                has_stripped_fields: false,
            } => fields,
            _ => return None,
        },
        ItemEnum::Variant(it) => match &it.kind {
            VariantKind::Struct { fields, .. } => fields,
            _ => return None,
        },
        _ => return None,
    };
    // With a hidden member, no program can name them all.
    let mut members: Vec<&Item> = members
        .iter()
        .map(|id| json.index.get(id))
        .collect::<Option<_>>()?;
    members.retain(|it| !matches!(&it.inner, ItemEnum::Function(function) if function.has_body));
    let names = BTreeSet::from_iter(members.iter().filter_map(|it| it.name.as_deref()));
    let names = Vec::from_iter(names).join(", ");
    Some(format!("{} has only {{{names}}}", item.name.as_ref()?))
}
