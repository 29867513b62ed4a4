//! Runs SPIR-V on Intel's OpenCL runtime for the CPU. Nothing here knows a driver.
//!
//! The runtime turns a kernel into native code, which can crash or never end, and its compiler can
//! crash too. So it lives in a child process, the *worker*:
//!
//! 1. The first launch starts the worker. The first launch of a [`Program`] binds its symbols, with
//!    each variable at a fixed address, and has the worker build it.
//! 2. Each launch sends the worker a copy of the program's variables and of its own buffers, and
//!    stores what the kernel changed. So the simulated memory is the only lasting state.
//! 3. If the worker dies, that launch faults, and the next starts another.
//! 4. The worker exits once its last program is dropped.

mod memory;
mod process;
mod protocol;
mod runtime;
mod worker;

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use offload_interpreter::{Fault, FaultKind, Launch, Region};

use self::memory::{Defect, Layout};
use self::process::{Failure, Worker};
pub(crate) use self::protocol::Argument;
use self::protocol::{Request, Run};
use crate::spirv::{Module, Symbol};

const LIBRARY_VARIABLE: &str = "OFFLOAD_SIM_OPENCL";

/// Native code counts no instructions, so a launch gets as long as an interpreter would need for
/// the watchdog's number of them.
const INSTRUCTIONS_PER_MILLISECOND: u64 = 20_000;
/// Enough for the runtime's own work in a launch.
const MIN_MILLISECONDS: u64 = 1000;

/// The OpenCL library that the environment names, or what to install.
pub(crate) fn library() -> Result<OsString, String> {
    match env::var_os(LIBRARY_VARIABLE).filter(|path| !path.is_empty()) {
        None => Err(advice(format_args!("{LIBRARY_VARIABLE} is not set"))),
        Some(path) if !Path::new(&path).is_file() => Err(unusable(&path, "there is no such file")),
        // The loader would search for a name with no slash.
        Some(path) => std::path::absolute(&path)
            .map(Into::into)
            .map_err(|error| unusable(&path, error)),
    }
}

fn unusable(library: &OsStr, why: impl Display) -> String {
    advice(format_args!("{LIBRARY_VARIABLE} is {library:?}, and {why}"))
}

fn advice(problem: impl Display) -> String {
    format!(
        "{problem}. SPIR-V runs on Intel's OpenCL runtime for the CPU: install it with `micromamba \
         create -p FOLDER -c conda-forge intel-opencl-rt=2026.2.0`, and set {LIBRARY_VARIABLE} to \
         FOLDER/lib/libOpenCL.so.1"
    )
}

/// One simulator's use of the runtime.
#[derive(Default)]
pub(crate) struct OpenCl(Mutex<Session>);

#[derive(Default)]
struct Session {
    /// Where a worker gets the simulator's library, if not from the file that this copy came from.
    simulator: Option<PathBuf>,
    worker: Option<Worker>,
    /// The programs that the worker has built.
    built: BTreeSet<u64>,
}

impl OpenCl {
    pub fn load_workers_from(&self, simulator: PathBuf) {
        self.lock().simulator = Some(simulator);
    }

    /// Ends the worker. A later launch starts another.
    pub fn stop(&self) {
        self.lock().stop();
    }

    fn lock(&self) -> MutexGuard<'_, Session> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Session {
    fn start(&mut self, library: &OsStr) -> Result<(), String> {
        if self.worker.is_none() {
            let started = Worker::start(self.simulator.as_deref(), library);
            let why = |failure| unusable(library, format_args!("that did not start: {failure}"));
            self.worker = Some(started.map_err(why)?);
        }
        Ok(())
    }

    fn ask(&mut self, request: &Request) -> Result<Vec<Vec<u8>>, Failure> {
        let worker = self.worker.as_mut().expect("it was started");
        let reply = worker.ask(request);
        if let Err(Failure::Signal { .. } | Failure::Ended(_)) = reply {
            self.stop();
        }
        reply
    }

    fn stop(&mut self) {
        self.worker = None;
        self.built.clear();
    }
}

/// One SPIR-V module of a program.
pub(crate) struct Unit {
    pub spirv: Arc<[u8]>,
    /// Its variables that kernels may write.
    pub variables: Vec<Variable>,
    /// For each import, the index of the unit that exports it.
    pub suppliers: BTreeMap<String, usize>,
}

pub(crate) struct Variable {
    pub id: u32,
    pub name: String,
    pub memory: Region,
}

/// A module whose kernels can be run, followed by the modules that it needs.
pub(crate) struct Program {
    opencl: Arc<OpenCl>,
    number: u64,
    units: Vec<Unit>,
    variables: Layout,
    /// For each unit, the address in the worker of each variable, by its name.
    addresses: Vec<BTreeMap<String, u64>>,
}

impl Program {
    /// Builds nothing yet.
    pub fn new(opencl: Arc<OpenCl>, units: Vec<Unit>) -> Self {
        static PROGRAMS: AtomicU64 = AtomicU64::new(0);
        let mut variables = Layout::default();
        let mut place =
            |it: &Variable| (it.name.clone(), variables.add_variable(it.memory.clone()));
        let addresses = units
            .iter()
            .map(|it| it.variables.iter().map(&mut place).collect());
        Self {
            opencl,
            number: PROGRAMS.fetch_add(1, Ordering::Relaxed),
            addresses: addresses.collect(),
            variables,
            units,
        }
    }

    /// Runs a kernel of the first unit on `library`. A pointer argument is an address on the device.
    pub fn run(
        &self,
        library: &OsStr,
        mut arguments: Vec<Argument>,
        launch: Launch<'_>,
    ) -> Result<(), Fault> {
        let kernel = launch.kernel;
        let fault = |(kind, what): Defect| Fault {
            kind,
            message: format!("kernel `{kernel}`: {kind}: it {what}"),
        };
        let unsupported = |why: String| Fault::unsupported(kernel, why);
        let mut layout = self.variables.clone();
        layout.add_buffers(launch.buffers);
        translate(&mut arguments, &layout).map_err(fault)?;
        if launch.grid.groups.contains(&0) {
            return Ok(());
        }

        // Held from the copy to the write-back, so that two threads' kernels lose no update.
        let mut session = self.opencl.lock();
        session.start(library).map_err(unsupported)?;
        self.build(&mut session).map_err(unsupported)?;
        let milliseconds =
            MIN_MILLISECONDS.max(launch.checks.watchdog / INSTRUCTIONS_PER_MILLISECOND);
        let request = Request::Run(Run {
            program: self.number,
            kernel: kernel.into(),
            groups: launch.grid.groups,
            group_size: launch.grid.group_size,
            arguments,
            segments: layout.read(),
            milliseconds,
        });
        let after = session.ask(&request).map_err(|failure| match failure {
            Failure::Refused(why) => unsupported(why),
            Failure::Signal {
                signal: libc::SIGSEGV | libc::SIGBUS,
                address,
            } => fault(layout.describe_fault(address)),
            Failure::Signal {
                signal: libc::SIGPROF,
                ..
            } => {
                let what = format!("has not ended after {milliseconds} ms of processor time");
                fault((FaultKind::Hang, what))
            }
            _ => fault((FaultKind::Trap, format!("stops, and {failure}"))),
        })?;
        let Request::Run(Run { segments, .. }) = &request else {
            unreachable!("it was made above")
        };
        layout.write_back(segments, &after).map_err(fault)
    }

    fn build(&self, session: &mut Session) -> Result<(), String> {
        if session.built.contains(&self.number) {
            return Ok(());
        }
        let modules = (0..self.units.len()).map(|index| self.relocated(index));
        if let Err(failure) = session.ask(&Request::Build(self.number, modules.collect())) {
            if session.built.is_empty() {
                session.stop();
            }
            return Err(format!("OpenCL's compiler failed: {failure}"));
        }
        session.built.insert(self.number);
        Ok(())
    }

    fn relocated(&self, index: usize) -> Vec<u8> {
        // Units may define the same name. OpenCL links by name alone, so they must differ.
        let suffix = |index| match index {
            0 => String::new(),
            _ => format!(".unit{index}"),
        };
        let unit = &self.units[index];
        let resolve = |name: &str| {
            let &supplier = unit.suppliers.get(name)?;
            Some(match self.addresses[supplier].get(name) {
                Some(&address) => Symbol::Address(address),
                None => Symbol::Name(format!("{name}{}", suffix(supplier))),
            })
        };
        let own = unit.variables.iter();
        let own = own.map(|it| (it.id, self.addresses[index][&it.name]));
        let mut module = Module::parse(&unit.spirv);
        module.relocate(own.collect(), resolve, &suffix(index));
        module.to_bytes()
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let mut session = self.opencl.lock();
        if !session.built.remove(&self.number) {
            return;
        }
        if session.built.is_empty() {
            session.stop();
        } else {
            // If this fails, the worker has gone, and the program with it.
            let _ = session.ask(&Request::Release(self.number));
        }
    }
}

/// Points the pointer arguments at the worker's copies.
fn translate(arguments: &mut [Argument], layout: &Layout) -> Result<(), Defect> {
    for (index, argument) in arguments.iter_mut().enumerate() {
        if let Argument::Pointer(address @ 1..) = argument {
            *address = layout.translate(*address).ok_or_else(|| {
                let what = format!("cannot reach {address:#x}, its argument {index}");
                (FaultKind::IllegalAddress, what)
            })?;
        }
    }
    Ok(())
}
