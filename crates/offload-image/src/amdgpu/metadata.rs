//! Reads the MessagePack note that describes a code object's kernels.

use rmpv::ValueRef;
use rmpv::decode::{self, read_value_ref_with_max_depth};

use super::{HiddenArg, HiddenKind, KernelInfo, Role};
use crate::error::{Result, ensure, error, quote};
use crate::{Param, ParamKind, Resources, limits};

#[derive(Default)]
pub(super) struct Metadata {
    pub target: Option<String>,
    pub kernels: Vec<KernelInfo>,
}

impl Metadata {
    /// Linking leaves one note for each object that went in.
    pub fn add_note(&mut self, mut note: &[u8]) -> Result<()> {
        // The decoder counts two steps for each level, and three for a string.
        let steps = 2 * limits::METADATA_DEPTH + 3;
        let root =
            read_value_ref_with_max_depth(&mut note, steps).map_err(|cause| match cause {
                decode::Error::DepthLimitExceeded => {
                    error!(
                        TooLarge,
                        "it nests over {} levels deep",
                        limits::METADATA_DEPTH
                    )
                }
                cause => error!(Malformed, "it is not MessagePack: {cause}"),
            })?;
        let root = Map::new(&root)?;
        if let Some(target) = root.optional("amdhsa.target", text)? {
            self.target = Some(target.to_owned());
        }
        for entry in root.required("amdhsa.kernels", array)? {
            let entry = Map::new(entry)?;
            let name = entry.required(".name", text)?;
            let kernel = kernel(name, entry).map_err(|error| error.within(quote(name)))?;
            self.kernels.push(kernel);
        }
        Ok(())
    }
}

fn kernel(name: &str, entry: Map<'_>) -> Result<KernelInfo> {
    let count = |key| entry.optional(key, number);
    let spills = [count(".vgpr_spill_count")?, count(".sgpr_spill_count")?];
    let mut kernel = KernelInfo {
        name: name.to_owned(),
        symbol: entry.required(".symbol", text)?.to_owned(),
        role: match entry.optional(".kind", text)? {
            Some("init") => Role::Init,
            Some("fini") => Role::Fini,
            _ => Role::Normal,
        },
        params: Vec::new(),
        hidden: Vec::new(),
        lists_unused_services: false,
        kernarg_size: entry.required(".kernarg_segment_size", number)? as usize,
        kernarg_align: entry.required(".kernarg_segment_align", alignment)? as usize,
        group_segment_size: entry.required(".group_segment_fixed_size", number)?,
        shared_pointer_align: 1,
        private_segment_size: entry.required(".private_segment_fixed_size", number)?,
        uses_dynamic_stack: entry
            .optional(".uses_dynamic_stack", boolean)?
            .unwrap_or(false),
        max_flat_workgroup_size: entry.required(".max_flat_workgroup_size", number)?,
        required_workgroup_size: entry
            .optional(".reqd_workgroup_size", triple)?
            .filter(|&size| size != [0; 3]),
        wavefront_size: entry.required(".wavefront_size", alignment)?,
        registers: Resources {
            registers: count(".vgpr_count")?,
            scalar_registers: count(".sgpr_count")?,
            spilled_registers: spills.into_iter().flatten().reduce(u32::saturating_add),
            ..Resources::default()
        },
    };
    let mut extents = Vec::new();
    for arg in entry.optional(".args", array)?.unwrap_or_default() {
        let arg = Map::new(arg)?;
        let (offset, size) = (
            arg.required(".offset", number)?,
            arg.required(".size", number)?,
        );
        extents.push((u64::from(offset), u64::from(offset) + u64::from(size)));
        add_argument(&mut kernel, arg, offset as usize, size as usize)?;
    }
    let limit = kernel.kernarg_size as u64;
    extents.sort_unstable();
    ensure!(
        extents.windows(2).all(|pair| pair[0].1 <= pair[1].0)
            && extents.last().is_none_or(|&(_, end)| end <= limit),
        Malformed,
        "its arguments overlap, or overrun their block of {limit} bytes"
    );
    Ok(kernel)
}

fn add_argument(kernel: &mut KernelInfo, arg: Map<'_>, offset: usize, size: usize) -> Result<()> {
    let name = arg.required(".value_kind", text)?;
    let expect_size = |expected: Option<usize>| {
        let is_right = expected.is_none_or(|expected| expected == size);
        ensure!(
            is_right,
            Malformed,
            "a {} argument cannot have {size} bytes",
            quote(name)
        );
        Ok(())
    };
    let kind = match name {
        "by_value" => ParamKind::Value,
        "global_buffer" => expect_size(Some(8)).map(|()| ParamKind::Pointer)?,
        "dynamic_shared_pointer" => {
            expect_size(Some(4))?;
            let align = arg.optional(".pointee_align", alignment)?.unwrap_or(1);
            kernel.shared_pointer_align = kernel.shared_pointer_align.max(align);
            ParamKind::SharedPointer
        }
        "image" | "sampler" | "pipe" | "queue" => ParamKind::Unknown,
        _ if name.starts_with("hidden_") => {
            let kind = HiddenKind::parse(name);
            expect_size(kind.size())?;
            kernel.hidden.push(HiddenArg { kind, offset, size });
            return Ok(());
        }
        _ => {
            return Err(error!(
                Unsupported,
                "an argument has the unknown kind {}",
                quote(name)
            ));
        }
    };
    let offset = Some(offset);
    kernel.params.push(Param { size, offset, kind });
    Ok(())
}

#[derive(Clone, Copy)]
struct Map<'v>(&'v [(ValueRef<'v>, ValueRef<'v>)]);

type Convert<'v, T> = fn(&'v ValueRef<'v>) -> Option<T>;

impl<'v> Map<'v> {
    fn new(value: &'v ValueRef<'v>) -> Result<Self> {
        match value {
            ValueRef::Map(entries) => Ok(Self(entries)),
            _ => Err(error!(Malformed, "a value stands where a map belongs")),
        }
    }

    fn optional<T>(self, key: &str, convert: Convert<'v, T>) -> Result<Option<T>> {
        let entry = self.0.iter().find(|(name, _)| text(name) == Some(key));
        let invalid = || error!(Malformed, "`{key}` has an invalid value");
        entry
            .map(|(_, value)| convert(value).ok_or_else(invalid))
            .transpose()
    }

    fn required<T>(self, key: &str, convert: Convert<'v, T>) -> Result<T> {
        self.optional(key, convert)?
            .ok_or_else(|| error!(Malformed, "`{key}` is missing"))
    }
}

fn text<'v>(value: &'v ValueRef<'v>) -> Option<&'v str> {
    match value {
        ValueRef::String(text) => text.as_str().filter(|text| !text.contains('\0')),
        _ => None,
    }
}

fn array<'v>(value: &'v ValueRef<'v>) -> Option<&'v [ValueRef<'v>]> {
    value.as_array().map(Vec::as_slice)
}

fn boolean(value: &ValueRef<'_>) -> Option<bool> {
    match *value {
        ValueRef::Boolean(value) => Some(value),
        _ => None,
    }
}

fn number(value: &ValueRef<'_>) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn alignment(value: &ValueRef<'_>) -> Option<u32> {
    number(value).filter(|number| number.is_power_of_two())
}

fn triple<'v>(value: &'v ValueRef<'v>) -> Option<[u32; 3]> {
    match array(value)? {
        [x, y, z] => Some([number(x)?, number(y)?, number(z)?]),
        _ => None,
    }
}
