//! `offload info`.

use std::io::{self, Write};

use offload::{
    Arithmetic, Backend, Device, DeviceInfo, FloatSupport, Info, InfoValue, Unavailable,
};
use serde_json::{Map, Value, json};

use crate::output::Stdout;

pub fn run(out: &mut Stdout, json: bool) -> anyhow::Result<()> {
    let (devices, unavailable) = (Device::all(), offload::unavailable());
    if json {
        return Ok(out.write_json(&json!({
            "devices": Value::from_iter(devices.iter().map(|device| device_json(device.info()))),
            "unavailable": unavailable_json(unavailable.iter().map(|it| (it.backend, &it.reason))),
        }))?);
    }
    for device in &devices {
        writeln!(out, "{device}")?;
        write_tree(out, &properties(device.info()), 1)?;
        writeln!(out)?;
    }
    for Unavailable {
        backend, reason, ..
    } in &unavailable
    {
        writeln!(out, "{backend} is unavailable\n  {reason}")?;
    }
    Ok(())
}

pub fn unavailable_json(reasons: impl Iterator<Item = (Backend, impl ToString)>) -> Value {
    reasons
        .map(|(backend, why)| json!({ "backend": backend.name(), "reason": why.to_string() }))
        .collect()
}

/// The members that say which device a JSON object is about.
pub fn identity(info: &DeviceInfo) -> Map<String, Value> {
    object([
        ("backend", info.backend.name().into()),
        ("index", info.index.into()),
        ("name", info.name.as_str().into()),
    ])
}

fn device_json(info: &DeviceInfo) -> Value {
    identity(info).into_iter().chain(properties(info)).collect()
}

/// A JSON object of a struct's fields, under their own names.
macro_rules! members {
    ($value:expr => $($field:ident),*) => {
        Value::from(object([$((stringify!($field), json!($value.$field))),*]))
    };
}

fn arithmetic(arithmetic: &Arithmetic) -> Value {
    let features = |float: Option<FloatSupport>| {
        let all = members!(float? => denormals, inf_nan, round_to_nearest, round_to_zero, round_to_inf, fma, exact_divide_sqrt, emulated);
        let present = all.as_object()?.iter().filter(|(_, has)| **has == true);
        Some(Vec::from_iter(present.map(|(name, _)| name.clone())))
    };
    json!({
        "f16": features(arithmetic.f16),
        "f32": features(arithmetic.f32),
        "f64": features(arithmetic.f64),
        "vector_widths": members!(arithmetic.vector_widths => i8, i16, i32, i64, f16, f32, f64),
    })
}

fn properties(info: &DeviceInfo) -> Map<String, Value> {
    let limits = json!({
        "group_items": info.limits.group_items,
        "group_size": info.limits.group_size,
        "groups": info.limits.groups,
        "grid_size": info.limits.grid_size,
        "shared_memory_bytes": info.limits.shared_bytes,
    });
    object([
        ("vendor", info.vendor.as_str().into()),
        ("vendor_id", info.vendor_id.into()),
        ("uid", info.uid.as_str().into()),
        ("platform", members!(info.platform => name, vendor, version)),
        ("architecture", info.architecture.as_str().into()),
        ("driver_version", info.driver_version.as_str().into()),
        ("total_memory_bytes", info.total_memory.into()),
        ("max_allocation_bytes", info.max_allocation.into()),
        ("address_bits", info.address_bits.into()),
        ("clock_mhz", info.clock_mhz.into()),
        ("memory_clock_mhz", info.memory_clock_mhz.into()),
        ("compute_units", info.compute_units.into()),
        ("supports_f64", info.supports_f64().into()),
        ("arithmetic", arithmetic(&info.arithmetic)),
        (
            "capabilities",
            members!(info.capabilities => shared_allocation, register, migration, ordered_allocation, native_graphs),
        ),
        ("limits", limits),
        ("details", details(&info.details)),
    ])
}

fn object<const N: usize>(members: [(&str, Value); N]) -> Map<String, Value> {
    Map::from_iter(members.map(|(key, value)| (key.to_owned(), value)))
}

fn details(nodes: &[Info]) -> Value {
    let value = |node: &Info| match &node.value {
        InfoValue::Flag(flag) => json!(flag),
        InfoValue::Number(number) => json!(number),
        InfoValue::Text(text) => json!(text),
        InfoValue::Group(children) => details(children),
        _ => Value::Null,
    };
    nodes
        .iter()
        .map(|node| (node.key.as_str(), value(node)))
        .collect()
}

fn write_tree(out: &mut Stdout, nodes: &Map<String, Value>, depth: usize) -> io::Result<()> {
    let indent = "  ".repeat(depth);
    let label = |key: &str| key.strip_suffix("_bytes").unwrap_or(key).replace('_', " ");
    let width = nodes.keys().map(|key| label(key).len()).max().unwrap_or(0);
    for (key, value) in nodes {
        let text = match (value, value.as_u64()) {
            (Value::Object(children), _) => {
                writeln!(out, "{indent}{}", label(key))?;
                write_tree(out, children, depth + 1)?;
                continue;
            }
            (_, Some(bytes)) if key.ends_with("_bytes") => {
                humansize::format_size(bytes, humansize::BINARY)
            }
            _ => plain(value),
        };
        writeln!(out, "{indent}{:width$}  {text}", label(key))?;
    }
    Ok(())
}

fn plain(value: &Value) -> String {
    match value {
        Value::Bool(true) => "yes".into(),
        Value::Bool(false) => "no".into(),
        Value::String(text) => text.clone(),
        Value::Null => "-".into(),
        Value::Array(names) if names.iter().all(Value::is_string) => {
            Vec::from_iter(names.iter().map(plain)).join(", ")
        }
        Value::Array(axes) => Vec::from_iter(axes.iter().map(plain)).join(" x "),
        other => other.to_string(),
    }
}
