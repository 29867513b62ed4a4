//! `regen-bindings`: rewrites the generated files of the `-sys` crates from the vendors' headers.

mod declarations;
mod parse;
mod vendors;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;
use xshell::Shell;

use crate::packages::HEADERS;
use declarations::Declarations;
use parse::{LINUX, WINDOWS, parse};
use vendors::{Extra, VENDORS, Vendor};

const BANNER: &str = "// Written by `cargo xtask regen-bindings`. Do not edit.\n\n";

#[derive(clap::Args)]
pub struct Options {
    /// Use the headers found in or below DIR, and skip the crates whose headers are not there
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// Write nothing, and fail if a committed file differs
    #[arg(long)]
    check: bool,
}

pub fn run(sh: &Shell, options: &Options) -> Result<()> {
    let mut stale = Vec::new();
    for (vendor, include) in locate_headers(sh, options.from.as_deref())? {
        let files = generate(vendor, &include)
            .with_context(|| format!("cannot generate {}-sys", vendor.key))?;
        for (file, text) in files {
            let path = format!("crates/{}-sys/{file}", vendor.key);
            let text = format!("{BANNER}{text}");
            // Git may have checked the file out with CRLF line ends.
            if sh
                .read_file(&path)
                .is_ok_and(|found| found.lines().eq(text.lines()))
            {
                continue;
            }
            if options.check {
                stale.push(path);
            } else {
                eprintln!("writing {path}");
                sh.write_file(&path, text)?;
            }
        }
    }
    ensure!(
        stale.is_empty(),
        "these files differ from what `cargo xtask regen-bindings` writes:\n  {}",
        stale.join("\n  ")
    );
    Ok(())
}

/// Pairs each vendor with the folder that holds its main header.
fn locate_headers(sh: &Shell, from: Option<&Path>) -> Result<Vec<(&'static Vendor, PathBuf)>> {
    let mut located = Vec::new();
    for vendor in VENDORS {
        let root = match from {
            Some(folder) => folder.to_owned(),
            None => HEADERS.fetch(sh, vendor.key)?,
        };
        let absent = format!("there is no {} under {}", vendor.header, root.display());
        match find_header(&root, vendor.header)? {
            Some(include) => located.push((vendor, include)),
            None if from.is_some() => eprintln!("skipping {}-sys: {absent}", vendor.key),
            None => anyhow::bail!(absent),
        }
    }
    ensure!(!located.is_empty(), "found no vendor's headers");
    Ok(located)
}

/// Returns the folder of the `header` nearest to `root`. Toolkits also have unrelated files of the
/// same name further down.
fn find_header(root: &Path, header: &str) -> Result<Option<PathBuf>> {
    ensure!(root.is_dir(), "{} is not a folder", root.display());
    let mut folders = Vec::new();
    for entry in WalkDir::new(root).sort_by_file_name() {
        let entry = entry?;
        if entry.file_name() == header {
            folders.extend(
                entry
                    .path()
                    .parent()
                    .map(|path| (entry.depth(), path.to_owned())),
            );
        }
    }
    folders.sort();
    if let [(depth, first), (next_depth, second), ..] = folders.as_slice() {
        ensure!(
            depth < next_depth,
            "both {} and {} hold a {header}: name one of them",
            first.display(),
            second.display()
        );
    }
    Ok(folders.into_iter().next().map(|(_, folder)| folder))
}

/// Returns the text of each generated file, by its path within the vendor's crate.
fn generate(vendor: &Vendor, include: &Path) -> Result<Vec<(&'static str, String)>> {
    let read = |wrapper, target| Declarations::new(vendor, parse(wrapper, include, target)?);
    let mut main = read(vendor.wrapper, LINUX)?;
    if vendor.supports_windows {
        main.ensure_same_layouts(&read(vendor.wrapper, WINDOWS)?)
            .context("one set of bindings cannot serve both Linux and Windows")?;
    }

    let mut files = Vec::new();
    match vendor.extra {
        Extra::None => {}
        Extra::Functions { wrapper, symbols } => {
            main.adopt_functions(read(wrapper, LINUX)?, symbols)?
        }
        Extra::Types { wrapper, file } => {
            files.push((file, read(wrapper, LINUX)?.types_beyond(&main)));
        }
    }
    files.extend([
        ("src/generated/types.rs", main.types()),
        ("src/generated/functions.rs", main.functions()),
        (
            "src/generated/macros.rs",
            include_str!("../templates/macros.rs").to_owned(),
        ),
        (
            "src/generated/open.rs",
            include_str!("../templates/open.rs").to_owned(),
        ),
    ]);
    if main.has_layouts() {
        files.push(("tests/layouts.rs", main.layout_test(vendor)));
    }
    Ok(files)
}
