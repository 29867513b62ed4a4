//! The simulated machine.

use offload_interpreter::Checks;

/// What the machine looks like. A driver reads the settings that apply to it.
#[derive(Debug)]
pub(crate) struct Config {
    pub devices: usize,
    /// Bytes of memory on each device.
    pub memory: u64,
    /// In the vendor's own encoding. `None` is the newest that the driver simulates.
    pub version: Option<u32>,
    /// Symbols that a driver's own look-up function must not hand out.
    pub hidden: Vec<String>,
    pub peer_access: bool,
    pub concurrent_managed_access: bool,
    /// Whether a poll runs exactly what has ended by the host's simulated time.
    pub paced: bool,
    /// Whether to act as the vendor's link-time stub.
    pub stub: bool,
    /// The compiler's log for the next build.
    pub build_log: String,
    /// Whether the next build fails.
    pub build_fails: bool,
    /// What ends a kernel that runs from its image.
    pub checks: Checks,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            devices: 2,
            memory: 4 << 30,
            version: None,
            hidden: Vec::new(),
            peer_access: true,
            concurrent_managed_access: true,
            paced: false,
            stub: false,
            build_log: String::new(),
            build_fails: false,
            checks: Checks::default(),
        }
    }
}

impl Config {
    /// The log of the build that is starting, as `Err` if a test asked for that build to fail.
    pub fn next_build(&mut self) -> Result<String, String> {
        let log = std::mem::take(&mut self.build_log);
        if std::mem::take(&mut self.build_fails) {
            Err(log)
        } else {
            Ok(log)
        }
    }
}
