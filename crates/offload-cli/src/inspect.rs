//! `offload inspect`.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use offload_image::limits::FILE_SIZE;
use offload_image::{Description, Global, Kernel, Param, ParamKind};
use serde_json::{Value, json};

use crate::output::Stdout;

pub fn run(out: &mut Stdout, path: &Path, json: bool) -> Result<()> {
    let images = read(path)
        .and_then(|bytes| Ok(offload_image::inspect(&bytes)?))
        .with_context(|| format!("cannot inspect {}", path.display()))?;
    if json {
        let images = Value::from_iter(images.iter().map(image_json));
        return Ok(out.write_json(&json!({ "images": images }))?);
    }
    let mut out = BufWriter::new(out);
    if images.is_empty() {
        writeln!(out, "a bundle with no images")?;
    }
    for image in &images {
        write_image(&mut out, image)?;
    }
    Ok(out.flush()?)
}

/// Reads a file or a pipe, and refuses as early as it can what is too long to be an image.
fn read(path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::FileTypeExt;
        let kind = metadata.file_type();
        ensure!(
            !kind.is_char_device() && !kind.is_block_device(),
            "it is a device, not a file"
        );
    }
    let (size, limit) = (metadata.len(), FILE_SIZE as u64);
    ensure!(
        size <= limit,
        "it has {size} bytes, and the limit is {limit}"
    );

    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size as usize)?;
    file.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= FILE_SIZE,
        "it goes on past the limit of {limit} bytes"
    );
    Ok(bytes)
}

fn image_json(image: &Description) -> Value {
    let param =
        |it: &Param| json!({ "size": it.size, "offset": it.offset, "kind": kind_name(it.kind) });
    let kernel = |it: &Kernel| {
        let params = it
            .params
            .as_ref()
            .map(|params| Value::from_iter(params.iter().map(param)));
        json!({ "name": it.name, "params": params })
    };
    let global = |it: &Global| json!({ "name": it.name, "size": it.size, "writable": it.writable });
    json!({
        "format": image.format.name(),
        "target": image.target,
        "version": image.version.map(|(major, minor)| format!("{major}.{minor}")),
        "complete": image.complete,
        "kernels": Value::from_iter(image.kernels.iter().map(kernel)),
        "globals": Value::from_iter(image.globals.iter().map(global)),
    })
}

fn kind_name(kind: ParamKind) -> &'static str {
    match kind {
        ParamKind::Value => "value",
        ParamKind::Integer => "integer",
        ParamKind::Float => "float",
        ParamKind::IntegerOrPointer => "integer-or-pointer",
        ParamKind::Pointer => "pointer",
        ParamKind::SharedPointer => "shared-pointer",
        _ => "unknown",
    }
}

/// Names are escaped, because they come from the file and may end up on a terminal.
fn write_image(out: &mut impl Write, image: &Description) -> io::Result<()> {
    writeln!(out, "{image}")?;
    for kernel in &image.kernels {
        let params = match &kernel.params {
            Some(params) => Vec::from_iter(params.iter().map(param_text)).join(", "),
            None => "?".into(),
        };
        writeln!(out, "  kernel {}({params})", kernel.name.escape_debug())?;
    }
    for global in &image.globals {
        let class = if global.writable {
            "global"
        } else {
            "constant"
        };
        writeln!(
            out,
            "  {class} {}: {} bytes",
            global.name.escape_debug(),
            global.size
        )?;
    }
    if !image.complete {
        writeln!(out, "  (its contents cannot be listed in full)")?;
    }
    Ok(())
}

fn param_text(param: &Param) -> String {
    let bits = param.size.saturating_mul(8);
    match param.kind {
        ParamKind::Integer => format!("int{bits}"),
        ParamKind::Float => format!("float{bits}"),
        ParamKind::IntegerOrPointer => format!("pointer or int{bits}"),
        ParamKind::Pointer => "pointer".into(),
        ParamKind::SharedPointer => "shared pointer".into(),
        _ if param.size == 1 => "1 byte".into(),
        _ => format!("{} bytes", param.size),
    }
}
