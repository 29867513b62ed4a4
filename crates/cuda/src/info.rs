//! Reads what the driver knows about a device.

use std::ffi::CStr;

use cuda_sys::{CUdevice, CUdevice_attribute as Attribute, CUuuid};
use offload_core::bytemuck;

use crate::functions::Library;
use crate::{
    Arithmetic, Backend, Capabilities, DeviceInfo, Error, ErrorKind, FloatSupport, Info, InfoValue,
    Platform, Result, Version,
};

enum Unit {
    Number,
    Flag,
}

type Section = (&'static str, &'static [(&'static str, Unit, Attribute)]);

/// The info tree. CUDA 11.4 knows all of these.
#[rustfmt::skip]
const SECTIONS: &[Section] = &[
    ("pci", &[
        ("domain", Unit::Number, Attribute::CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID),
        ("bus", Unit::Number, Attribute::CU_DEVICE_ATTRIBUTE_PCI_BUS_ID),
        ("device", Unit::Number, Attribute::CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID),
    ]),
    ("multiprocessor", &[
        ("warp_size", Unit::Number, Attribute::CU_DEVICE_ATTRIBUTE_WARP_SIZE),
        ("threads", Unit::Number, Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
        ("registers", Unit::Number, Attribute::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
        ("shared_bytes", Unit::Number, Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
    ]),
    ("memory", &[
        ("bus_width_bits", Unit::Number, Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH),
        ("l2_cache_bytes", Unit::Number, Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
        ("constant_bytes", Unit::Number, Attribute::CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY),
        ("copy_engines", Unit::Number, Attribute::CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT),
        ("ecc", Unit::Flag, Attribute::CU_DEVICE_ATTRIBUTE_ECC_ENABLED),
        ("integrated", Unit::Flag, Attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED),
    ]),
    ("features", &[
        ("concurrent_kernels", Unit::Flag, Attribute::CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS),
        ("cooperative_launch", Unit::Flag, Attribute::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH),
        ("kernel_timeout", Unit::Flag, Attribute::CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT),
        ("managed_memory", Unit::Flag, Attribute::CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY),
        ("queue_priorities", Unit::Flag, Attribute::CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED),
    ]),
];

/// Asks a started driver about one of its devices.
pub(crate) struct Query<'a> {
    pub library: &'a Library,
    pub device: CUdevice,
}

impl Query<'_> {
    pub fn attribute(&self, attribute: Attribute) -> Result<u32> {
        let mut value = 0;
        // SAFETY: the pointer is valid.
        unsafe {
            call!(
                self.library,
                cuDeviceGetAttribute(&mut value, attribute, self.device)
            )
        }?;
        Ok(value.cast_unsigned())
    }

    pub fn compute_capability(&self) -> Result<(u32, u32)> {
        let major = self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        Ok((
            major,
            self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        ))
    }

    pub fn info(
        &self,
        index: usize,
        version: Version,
        (major, minor): (u32, u32),
    ) -> Result<DeviceInfo> {
        let mut info = DeviceInfo::new(Backend::Cuda, index);
        info.name = self.name()?;
        info.vendor = "NVIDIA".into();
        info.architecture = format!("sm_{major}{minor}");
        info.driver_version = version.to_string();
        info.total_memory = self.total_memory()?;
        info.compute_units = self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        info.platform = Platform::new("CUDA", "NVIDIA", version);
        info.vendor_id = 0x10de;
        info.uid = self.uuid()?;
        info.max_allocation = info.total_memory;
        let mhz = |attribute| self.attribute(attribute).map(|khz| Some(khz / 1000));
        info.clock_mhz = mhz(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?;
        info.memory_clock_mhz = mhz(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?;
        info.arithmetic = arithmetic((major, minor));
        info.capabilities = self.capabilities()?;

        let limits = &mut info.limits;
        limits.group_items =
            self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        limits.group_size = [
            self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
            self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        ];
        limits.groups = [
            self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
            self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
        ];
        limits.grid_size = [0, 1, 2]
            .map(|axis| u64::from(limits.groups[axis]) * u64::from(limits.group_size[axis]));
        // Devices that cannot opt in to more than the default may report zero for that.
        limits.shared_bytes = (self
            .attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?)
        .max(self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?);

        for section in SECTIONS {
            info.details.push(self.section(section)?);
        }
        Ok(info)
    }

    fn capabilities(&self) -> Result<Capabilities> {
        let has = |attribute| self.attribute(attribute).map(|value| value != 0);
        let mut capabilities = Capabilities::default();
        capabilities.shared_allocation = true;
        capabilities.register = has(Attribute::CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED)?;
        // Without concurrent access we hand out pinned memory in place of managed.
        capabilities.migration = has(Attribute::CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)?;
        capabilities.ordered_allocation =
            has(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)?;
        capabilities.native_graphs = true;
        Ok(capabilities)
    }

    fn section(&self, (title, rows): &Section) -> Result<Info> {
        let rows = rows.iter().map(|(key, unit, attribute)| {
            let value = self.attribute(*attribute)?;
            Ok(match unit {
                Unit::Number => Info::new(*key, InfoValue::Number(value.into())),
                Unit::Flag => Info::new(*key, InfoValue::Flag(value != 0)),
            })
        });
        Ok(Info::new(
            *title,
            InfoValue::Group(rows.collect::<Result<_>>()?),
        ))
    }

    fn name(&self) -> Result<String> {
        let mut name = [0u8; 256];
        // SAFETY: the driver writes at most the length that it is given.
        unsafe {
            call!(
                self.library,
                cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.device)
            )
        }?;
        let name = CStr::from_bytes_until_nul(&name)
            .map_err(|cause| Error::new(ErrorKind::Driver, cause))?;
        Ok(name.to_string_lossy().into_owned())
    }

    /// In the form that `nvidia-smi` prints and `CUDA_VISIBLE_DEVICES` takes.
    fn uuid(&self) -> Result<String> {
        let mut uuid = CUuuid::default();
        // SAFETY: the pointer is valid.
        unsafe { call!(self.library, cuDeviceGetUuid_v2(&mut uuid, self.device)) }?;
        let hex = format!("{:032x}", u128::from_be_bytes(bytemuck::cast(uuid.bytes)));
        Ok([
            "GPU",
            &hex[..8],
            &hex[8..12],
            &hex[12..16],
            &hex[16..20],
            &hex[20..],
        ]
        .join("-"))
    }

    fn total_memory(&self) -> Result<u64> {
        let mut bytes = 0;
        // SAFETY: the pointer is valid.
        unsafe { call!(self.library, cuDeviceTotalMem_v2(&mut bytes, self.device)) }?;
        Ok(bytes as u64)
    }
}

/// Half precision came with `sm_53`. It rounds only to nearest, and has no division.
fn arithmetic(compute_capability: (u32, u32)) -> Arithmetic {
    let mut half = FloatSupport::FULL;
    (
        half.round_to_zero,
        half.round_to_inf,
        half.exact_divide_sqrt,
    ) = (false, false, false);
    let full = Some(FloatSupport::FULL);
    Arithmetic::new(
        [(compute_capability >= (5, 3)).then_some(half), full, full],
        0,
    )
}
