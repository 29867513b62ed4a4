//! `offload inspect`.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use offload_image::limits::FILE_SIZE;
use offload_image::{Description, Format, Global, Kernel, Param, ParamKind, Resources};
use serde_json::{Value, json};

use crate::output::Stdout;

pub fn run(out: &mut Stdout, path: &Path, folder: Option<&Path>, json: bool) -> Result<()> {
    let (images, bytes) = read(path)
        .and_then(|bytes| Ok((offload_image::inspect(&bytes)?, bytes)))
        .with_context(|| format!("cannot inspect {}", path.display()))?;
    let written = folder.map(|folder| extract(&bytes, folder)).transpose()?;
    if json {
        let mut report = json!({ "images": Value::from_iter(images.iter().map(image_json)) });
        if let Some(written) = &written {
            report["extracted"] = written.iter().map(|path| path.to_string_lossy()).collect();
        }
        return Ok(out.write_json(&report)?);
    }
    let mut out = BufWriter::new(out);
    if images.is_empty() {
        writeln!(out, "a bundle with no images")?;
    }
    for image in &images {
        write_image(&mut out, image)?;
    }
    for path in written.iter().flatten() {
        writeln!(out, "wrote {}", path.display())?;
    }
    Ok(out.flush()?)
}

/// Writes each image of `file` to `folder`. It replaces no file, and if it fails it leaves none.
fn extract(file: &[u8], folder: &Path) -> Result<Vec<PathBuf>> {
    let parts = offload_image::extract(file)?;
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let (mut written, mut kernel) = (Vec::new(), "");
    for (index, part) in parts.iter().enumerate() {
        let mut label = &*part.label;
        if part.format == Format::RustKernel {
            (kernel, label) = (label, "");
        }
        let path = folder.join(file_name(index, [kernel, label], part.format));
        let outcome = File::create_new(&path).and_then(|mut file| {
            written.push(path.clone());
            file.write_all(&part.bytes)
        });
        if let Err(cause) = outcome {
            written.iter().for_each(|path| _ = fs::remove_file(path));
            return Err(cause).with_context(|| format!("cannot write {}", path.display()));
        }
    }
    Ok(written)
}

/// Labels come from the file, so only their plainest characters are kept.
fn file_name(index: usize, labels: [&str; 2], format: Format) -> String {
    let mut name = index.to_string();
    for label in labels.into_iter().filter(|label| !label.is_empty()) {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '+');
        name.push('-');
        name.extend(
            label
                .chars()
                .take(80)
                .map(|c| if is_plain(c) { c } else { '_' }),
        );
    }
    let extension = match format {
        Format::Ptx | Format::Cubin | Format::Fatbin => format.name(),
        Format::Spirv => "spv",
        Format::Amdgpu => "hsaco",
        Format::LlvmBitcode => "bc",
        Format::RustSources | Format::RustKernel => "txt",
        _ => "bin",
    };
    format!("{name}.{extension}")
}

/// Each figure, with its key in the JSON and its label in the text.
fn figures(it: &Resources) -> [(&'static str, &'static str, Option<u32>); 6] {
    [
        ("registers", "registers", it.registers),
        ("scalar_registers", "scalar registers", it.scalar_registers),
        (
            "spilled_registers",
            "spilled registers",
            it.spilled_registers,
        ),
        ("spilled_bytes", "spilled bytes", it.spilled_bytes),
        ("stack_bytes", "stack bytes", it.stack_bytes),
        ("shared_bytes", "shared bytes", it.shared_bytes),
    ]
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
        let resources =
            Value::from_iter(figures(&it.resources).map(|(key, _, value)| (key, value)));
        json!({ "name": it.name, "params": params, "resources": resources })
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
        let known = figures(&kernel.resources).into_iter();
        let known =
            Vec::from_iter(known.filter_map(|(_, label, n)| Some(format!("{label} {}", n?))));
        if !known.is_empty() {
            writeln!(out, "    {}", known.join(", "))?;
        }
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
