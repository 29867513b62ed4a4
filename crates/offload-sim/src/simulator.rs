//! Steering a loaded copy of the library from Rust.

use std::ffi::{CString, c_void};
use std::mem::{self, ManuallyDrop};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use tempfile::{NamedTempFile, TempPath};

use crate::engine::{CommandFn, RegisterFn};
use crate::library::{Original, Result};
use crate::vendor::Vendor;
use crate::{Calls, Ledger, Mode, Trigger};

/// A simulated driver: a private copy of the library, loaded into this process.
///
/// Open [`path`](Self::path) as you would the vendor's library. Handles may outlive the simulator,
/// and dropping it checks nothing: call [`assert_clean`](Self::assert_clean).
///
/// The methods panic when they are given a device or a function that the simulator does not have.
#[derive(Debug)]
pub struct Simulator {
    pub(crate) vendor: &'static Vendor,
    path: PathBuf,
    /// `None` if the copy belongs to the parent process.
    file: Option<TempPath>,
    command: CommandFn,
    pub(crate) register: RegisterFn,
    /// The commands that a child process repeats.
    script: Mutex<String>,
    pub(crate) has_children: AtomicBool,
}

impl Simulator {
    pub(crate) fn load(vendor: &'static Vendor, copy: NamedTempFile) -> Result<Self> {
        // SAFETY: the file is a copy of this crate's own library.
        let mut simulator = unsafe { Self::open(vendor, copy.path().into()) }.map_err(|error| {
            format!("{error}: the folder must allow executable files, and vm.max_map_count five mappings for each simulator")
        })?;
        simulator.file = Some(copy.into_temp_path());
        simulator.command("isolate");
        // The copy's own file is hollowed out and removed with the simulator, which handles outlive.
        simulator.command(&format!("ze workers-from-fd {}", Original::get()?.fd()));
        Ok(simulator)
    }

    /// # Safety
    ///
    /// `path` must be a copy of this crate's library.
    pub(crate) unsafe fn open(vendor: &'static Vendor, path: PathBuf) -> Result<Self> {
        // SAFETY: the library exports these types under these names, and is never closed.
        let (command, register) = unsafe {
            let library = ManuallyDrop::new(libloading::Library::new(&path)?);
            (
                *library.get(b"offload_sim_command")?,
                *library.get(b"offload_sim_register")?,
            )
        };
        let (script, has_children) = Default::default();
        Ok(Self {
            vendor,
            path,
            file: None,
            command,
            register,
            script,
            has_children,
        })
    }

    /// The library's file, which exists as long as `self` does. For a child process, use
    /// [`configure`](Self::configure).
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What to install, if this machine lacks a tool that the simulator needs to run a kernel from
    /// its image.
    pub fn missing_tool(&self) -> Option<String> {
        (self.vendor.missing_tool)()
    }

    /// Makes a call return `code`. Any number of faults can be armed at once.
    ///
    /// A code that reports a lost device or a shutdown also brings that about.
    ///
    /// ```
    /// use offload_sim::{Mode, Simulator, Trigger};
    ///
    /// let sim = Simulator::cuda();
    /// sim.fail("cuMemAlloc", Mode::Once, 2);
    /// sim.fail(Trigger::nth_of("cuMemFree", 3), Mode::Once, 1);
    /// sim.fail(40, Mode::FromThenOn, 999);
    /// ```
    #[track_caller]
    pub fn fail(&self, trigger: impl Into<Trigger>, mode: Mode, code: u32) {
        let trigger = trigger.into();
        self.set(&format!("fail {trigger} {mode} {code:#x}"));
    }

    /// Removes every armed fault. A lost device stays lost.
    pub fn disarm(&self) {
        self.set("disarm");
    }

    /// Makes the next module build fail with this log.
    pub fn fail_next_build(&self, log: &str) {
        self.log_next_build(log);
        self.set("fail-build");
    }

    /// Gives the next module build this log, as when a compiler warns.
    pub fn log_next_build(&self, log: &str) {
        log.lines()
            .for_each(|line| self.set(&format!("build-log {line}")));
    }

    /// Loses a device for good, as a kernel's fault does. Its pending work never runs, and threads
    /// that wait for it get the error.
    #[track_caller]
    pub fn lose_device(&self, device: usize) {
        self.set(&format!("lose {device} {}", self.vendor.fatal_failure));
    }

    /// Whether a device has been lost, for any reason.
    #[track_caller]
    pub fn is_lost(&self, device: usize) -> bool {
        self.ask(&format!("is-lost {device}"))
    }

    /// Stops a device's progress: polls find its work pending, and waits block.
    #[track_caller]
    pub fn hold(&self, device: usize) {
        self.set(&format!("hold {device}"));
    }

    /// Undoes [`hold`](Self::hold).
    #[track_caller]
    pub fn release(&self, device: usize) {
        self.set(&format!("release {device}"));
    }

    /// Returns once at least `threads` threads are blocked in the driver.
    ///
    /// # Panics
    ///
    /// If they are not after a minute.
    #[track_caller]
    pub fn wait_until_blocked(&self, threads: usize) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while self.blocked_threads() < threads {
            assert!(
                Instant::now() < deadline,
                "fewer than {threads} threads blocked in the driver"
            );
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// How many threads are blocked in the driver.
    pub fn blocked_threads(&self) -> usize {
        self.ask("blocked")
    }

    /// Runs all pending work that can run, as a device does when left alone. This is not a wait: the
    /// application still may not free what that work used.
    pub fn run_pending(&self) {
        self.command("run");
    }

    /// The driver calls so far.
    pub fn calls(&self) -> Calls {
        Calls::decode(&self.command("calls")).expect("the library is of this version")
    }

    /// The same as `calls().total()`, but cheap.
    pub fn call_count(&self) -> u64 {
        self.ask("call-count")
    }

    /// The host's simulated time, which is the end of all the work that it has seen to complete.
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.ask("now"))
    }

    /// What is live, and what was done wrong, so far.
    pub fn ledger(&self) -> Ledger {
        Ledger::decode(&self.command("ledger")).expect("the library is of this version")
    }

    /// Panics, and prints the ledger, if there is a leak or a violation.
    #[track_caller]
    pub fn assert_clean(&self) {
        self.ledger().assert_clean();
    }

    /// Runs a command here, and later in every child process.
    #[track_caller]
    pub(crate) fn set(&self, command: &str) {
        self.command(command);
        self.script
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend([command, "\n"]);
    }

    pub(crate) fn script(&self) -> String {
        self.script
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    #[track_caller]
    pub(crate) fn ask<T: FromStr>(&self, question: &str) -> T {
        self.command(question)
            .parse()
            .ok()
            .expect("the library is of this version")
    }

    #[track_caller]
    pub(crate) fn command(&self, command: &str) -> String {
        unsafe extern "C" fn receive(reply: *mut c_void, text: *const u8, len: usize) {
            // SAFETY: `reply` is the vector below, and `text` is `len` bytes.
            unsafe {
                (*reply.cast::<Vec<u8>>()).extend_from_slice(std::slice::from_raw_parts(text, len))
            };
        }

        assert!(
            is_one_command(command),
            "a name in {command:?} has a semicolon or a line break"
        );
        let script = CString::new(command).expect("a simulator setting holds no NUL");
        let mut reply = Vec::<u8>::new();
        // SAFETY: the arguments are as the function describes them. The script is one command, and
        // only an unsafe method makes one that loads a library.
        let status =
            unsafe { (self.command)(script.as_ptr(), Some(receive), (&raw mut reply).cast()) };
        let reply = String::from_utf8_lossy(&reply).into_owned();
        assert!(status == 0, "the simulator refused {reply}");
        reply
    }
}

/// Whether the user's text in `script` stays an argument of its first command.
fn is_one_command(script: &str) -> bool {
    let takes_the_whole_line = script.starts_with("build-log ") || script.starts_with("kernels ");
    !script.contains('\n') && (takes_the_whole_line || !script.contains(';'))
}

impl Drop for Simulator {
    fn drop(&mut self) {
        let Some(file) = self.file.take() else { return };
        // A leaked module would keep its worker for ever. The command fails in a forked child, which
        // must leave its parent's file alone.
        // SAFETY: the command is a C string, and no reply is asked for.
        if unsafe { (self.command)(c"ze stop-worker".as_ptr(), None, std::ptr::null_mut()) } != 0 {
            return mem::forget(file);
        }
        let _ = std::fs::remove_file(self.report_path());
        let (Ok(original), Ok(copy)) = (
            Original::get(),
            std::fs::File::options().write(true).open(&file),
        ) else {
            return;
        };
        // SAFETY: all zeros are a valid `Dl_info`, and `dladdr` fills it in for the library that
        // holds the function. That library is `copy`, and no child was told of it.
        unsafe {
            let mut library: libc::Dl_info = mem::zeroed();
            if !self.has_children.load(Ordering::Relaxed)
                && libc::dladdr(self.command as *const _, &mut library) != 0
            {
                original.shrink(&copy, library.dli_fbase as usize);
            }
        }
    }
}
