//! What a test can set in, and ask of, the Level Zero driver.

use std::ops::RangeInclusive;
use std::time::Instant;

use ze_sys::ZE_MAKE_VERSION;

use super::device::MAX_SUB_DEVICES;
use super::{VENDOR, execution};
use crate::engine::{Call, State};
use crate::vendor::Reply;
use crate::{Builder, Simulator};

const OLD_VERSION: u32 = ZE_MAKE_VERSION(1, 3);

pub(super) struct Settings {
    pub drivers: usize,
    pub failing_driver: Option<usize>,
    pub sub_devices: usize,
    pub copy_engines: u32,
    /// For the compute group, then for the copy group.
    pub max_fill_pattern: [usize; 2],
    pub doubles: bool,
    pub global_timestamp_bits: u32,
    pub kernel_timestamp_bits: u32,
    pub timestamp_start: u64,
    /// When the timer started, if it follows the host's clock.
    pub real_time_since: Option<Instant>,
    pub system_memory: bool,
    pub late_backing: bool,
    pub protects_migrated_pages: bool,
    pub shares_hardware_queues: bool,
    /// The reply to `last-build`.
    pub last_build: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            drivers: 2,
            failing_driver: None,
            sub_devices: 2,
            copy_engines: 2,
            max_fill_pattern: [128, 1],
            doubles: true,
            global_timestamp_bits: 36,
            kernel_timestamp_bits: 32,
            timestamp_start: 0,
            real_time_since: None,
            system_memory: false,
            late_backing: false,
            protects_migrated_pages: false,
            shares_hardware_queues: false,
            last_build: String::new(),
        }
    }
}

pub(super) fn settings(state: &mut State) -> &mut Settings {
    state.driver()
}

pub(super) fn command(call: &mut Call, words: &[&str]) -> Reply {
    let settings = settings(call);
    let done = match *words {
        ["drivers", count] => number(count, 1..=64).map(|it| settings.drivers = it as usize),
        ["failing-driver", index] => {
            number(index, 0..=63).map(|it| settings.failing_driver = Some(it as usize))
        }
        ["sub-devices", count] => {
            number(count, 0..=MAX_SUB_DEVICES).map(|it| settings.sub_devices = it as usize)
        }
        ["copy-engines", count] => {
            number(count, 0..=64).map(|it| settings.copy_engines = it as u32)
        }
        ["max-fill-pattern", compute, copy] => number(compute, 1..=u64::MAX).and_then(|compute| {
            number(copy, 1..=u64::MAX)
                .map(|copy| settings.max_fill_pattern = [compute as usize, copy as usize])
        }),
        ["no-doubles"] => set(&mut settings.doubles, false),
        ["real-time"] => set(&mut settings.real_time_since, Some(Instant::now())),
        ["system-memory"] => set(&mut settings.system_memory, true),
        ["late-backing"] => set(&mut settings.late_backing, true),
        ["protect-migrated-pages"] => set(&mut settings.protects_migrated_pages, true),
        ["share-hardware-queues"] => set(&mut settings.shares_hardware_queues, true),
        ["timestamp-bits", global, kernel] => number(global, 1..=64).and_then(|global| {
            settings.kernel_timestamp_bits = number(kernel, 1..=64)? as u32;
            settings.global_timestamp_bits = global as u32;
            Ok(())
        }),
        ["timestamp-start", ticks] => {
            number(ticks, 0..=u64::MAX).map(|it| settings.timestamp_start = it)
        }
        ["workers-from-fd", fd] => number(fd, 0..=i32::MAX as u64).map(|fd| {
            execution::opencl(call).load_workers_from(format!("/proc/self/fd/{fd}").into());
        }),
        ["stop-worker"] => {
            execution::opencl(call).stop();
            Ok(())
        }
        ["last-build"] => return Some(Ok(settings.last_build.clone())),
        _ => return None,
    };
    Some(done.map(|()| String::new()))
}

fn set<T>(setting: &mut T, value: T) -> Result<(), String> {
    *setting = value;
    Ok(())
}

fn number(word: &str, range: RangeInclusive<u64>) -> Result<u64, String> {
    let parsed = word.parse().ok().filter(|number| range.contains(number));
    parsed.ok_or_else(|| {
        format!(
            "`{word}` is not a number from {} to {}",
            range.start(),
            range.end()
        )
    })
}

/// What the Level Zero compiler was given for one SPIR-V module.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ZeBuild {
    /// The build flags.
    pub flags: String,
    /// Each specialization constant's ID and value, zero-extended.
    pub constants: Vec<(u32, u64)>,
}

impl ZeBuild {
    pub(super) fn encode(&self) -> String {
        let constants: String = self
            .constants
            .iter()
            .map(|(id, value)| format!("{id}={value} "))
            .collect();
        format!("{constants}\n{}", self.flags)
    }

    fn decode(text: &str) -> Option<Self> {
        let (constants, flags) = text.split_once('\n')?;
        let constants = constants.split_whitespace().map(|constant| {
            let (id, value) = constant.split_once('=')?;
            id.parse().ok().zip(value.parse().ok())
        });
        Some(Self {
            flags: flags.into(),
            constants: constants.collect::<Option<_>>()?,
        })
    }
}

/// Level Zero.
impl Builder {
    /// Level Zero 1.12 with two drivers. The first has devices 0 and 1, and the second device 2.
    pub fn ze() -> Self {
        Self::new(&VENDOR).devices(3)
    }

    /// As [`ze`](Self::ze), at version 1.3. Newer functions are absent, and newer flags are refused.
    pub fn ze_old() -> Self {
        Self::ze().driver_version(OLD_VERSION)
    }

    /// As [`ze_old`](Self::ze_old), but newer functions exist and answer "unsupported feature".
    pub fn ze_old_under_new_loader() -> Self {
        Self::ze().with(format!("version {OLD_VERSION}"))
    }

    /// Sets the number of drivers, which share the devices out in order. Each has at least one.
    pub fn ze_drivers(self, count: usize) -> Self {
        self.with(format!("ze drivers {count}"))
    }

    /// Makes a driver fail midway through discovery: it lists its devices, and then answers every
    /// call on the last of them with `ZE_RESULT_ERROR_UNKNOWN`.
    pub fn ze_failing_driver(self, index: usize) -> Self {
        self.with(format!("ze failing-driver {index}"))
    }

    /// Sets each device's number of sub-devices, up to 15. The default is 2.
    pub fn ze_sub_devices(self, count: usize) -> Self {
        self.with(format!("ze sub-devices {count}"))
    }

    /// Sets the number of queues in the copy-only group, 2 by default. With none there is no group.
    pub fn ze_copy_engines(self, count: u32) -> Self {
        self.with(format!("ze copy-engines {count}"))
    }

    /// Sets each queue group's longest fill pattern. The defaults are 128 bytes and 1.
    pub fn ze_max_fill_pattern(self, compute: usize, copy: usize) -> Self {
        self.with(format!("ze max-fill-pattern {compute} {copy}"))
    }

    /// Takes `double` away from the devices. A module that uses it fails to build, with a log.
    pub fn ze_without_doubles(self) -> Self {
        self.with("ze no-doubles".into())
    }

    /// Sets the valid bits of global and of kernel timestamps. The defaults are 36 and 32.
    pub fn ze_timestamp_bits(self, global: u32, kernel: u32) -> Self {
        self.with(format!("ze timestamp-bits {global} {kernel}"))
    }

    /// Sets the timer's first value. It counts at 19.2 MHz, and a command takes about 38 ticks.
    pub fn ze_timestamp_start(self, ticks: u64) -> Self {
        self.with(format!("ze timestamp-start {ticks}"))
    }

    /// Makes the timer follow the host's clock, in place of counting commands.
    pub fn ze_real_time(self) -> Self {
        self.with("ze real-time".into())
    }

    /// Has the devices report that they reach all host memory, and take imported memory as a kernel
    /// argument in every version.
    pub fn ze_system_memory(self) -> Self {
        self.with("ze system-memory".into())
    }

    /// Lets every device allocation succeed. Memory runs out only when one is made resident or
    /// first used, as on Arc B580.
    pub fn ze_late_backing(self) -> Self {
        self.with("ze late-backing".into())
    }

    /// Closes shared memory to system calls from a command's use of it until the host touches it,
    /// for up to 64 allocations. This installs a handler for `SIGSEGV`.
    pub fn ze_protect_migrated_pages(self) -> Self {
        self.with("ze protect-migrated-pages".into())
    }

    /// Runs the commands of all lists and queues that have one group and index in the order of
    /// their submission. That shows deadlocks between them, and hides their races.
    pub fn ze_share_hardware_queues(self) -> Self {
        self.with("ze share-hardware-queues".into())
    }
}

/// Level Zero.
impl Simulator {
    /// The same as `Builder::ze().build()`.
    #[track_caller]
    pub fn ze() -> Self {
        Builder::ze().build()
    }

    /// The options of the last SPIR-V build. They do not change what a CPU build computes, so this
    /// is how a test sees that they arrived.
    pub fn ze_last_build(&self) -> Option<ZeBuild> {
        ZeBuild::decode(&self.command("ze last-build"))
    }
}
