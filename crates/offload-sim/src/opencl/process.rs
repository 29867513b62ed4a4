//! Starting a worker, asking it things, and ending it.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use super::protocol::{Reply, Request, Wire};
use super::worker::WORKER_VARIABLE;

/// Every Linux has it, and it does no harm if the library should fail to take it over.
const HOST_PROGRAM: &str = "/bin/sh";

pub(super) struct Worker {
    child: Child,
    socket: BufReader<UnixStream>,
}

/// Why a request was not served.
pub(super) enum Failure {
    /// The worker lives on.
    Refused(String),
    /// A signal ended the worker. The address is zero unless it is known.
    Signal { signal: i32, address: u64 },
    /// It ended in some other way.
    Ended(String),
}

impl Worker {
    /// Starts one on the OpenCL library `opencl`. `simulator` is a file with this library.
    pub fn start(simulator: Option<&Path>, opencl: &OsStr) -> Result<Self, Failure> {
        let simulator = simulator.map_or_else(this_library, Path::to_owned);
        let mut worker = Self::spawn(&simulator, opencl).map_err(|error| {
            let simulator = simulator.display();
            Failure::Ended(format!(
                "{HOST_PROGRAM} did not start with {simulator}: {error}"
            ))
        })?;
        worker.receive()?;
        Ok(worker)
    }

    fn spawn(simulator: &Path, opencl: &OsStr) -> io::Result<Self> {
        // `LD_PRELOAD` cannot hold a path with a space or a colon, and the file may have no name.
        let file = File::open(simulator)?;
        let fd = file.as_raw_fd();
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new(HOST_PROGRAM);
        command
            .args(["-c", "exit 127"])
            .env("LD_PRELOAD", format!("/proc/self/fd/{fd}"))
            .env(WORKER_VARIABLE, opencl)
            .stdin(OwnedFd::from(theirs));
        let inherit = move || {
            // SAFETY: `file` is open until the child has started.
            match unsafe { libc::fcntl(fd, libc::F_SETFD, 0) } {
                -1 => Err(io::Error::last_os_error()),
                _ => Ok(()),
            }
        };
        // SAFETY: `fcntl` may be called between a fork and an exec.
        let child = unsafe { command.pre_exec(inherit) }.spawn()?;
        let socket = BufReader::new(ours);
        Ok(Self { child, socket })
    }

    pub fn ask(&mut self, request: &Request) -> Result<Vec<Vec<u8>>, Failure> {
        let mut writer = BufWriter::new(self.socket.get_ref());
        // Only a worker that has gone makes this fail, which the reply shows too.
        let _ = request.put(&mut writer).and_then(|()| writer.flush());
        drop(writer);
        self.receive()
    }

    fn receive(&mut self) -> Result<Vec<Vec<u8>>, Failure> {
        match Reply::get(&mut self.socket) {
            Ok(Reply::Done(segments)) => Ok(segments),
            Ok(Reply::Refused(why)) => Err(Failure::Refused(why)),
            Ok(Reply::Signal(signal, address)) => Err(Failure::Signal {
                signal: signal as i32,
                address,
            }),
            Err(error) => {
                let _ = self.socket.get_ref().shutdown(Shutdown::Both);
                Err(match self.child.wait().map(|it| (it.signal(), it)) {
                    Ok((Some(signal), _)) => Failure::Signal { signal, address: 0 },
                    Ok((None, status)) => {
                        Failure::Ended(format!("its process ended with {status}"))
                    }
                    Err(_) => Failure::Ended(format!("its process gave no answer: {error}")),
                })
            }
        }
    }
}

impl Drop for Worker {
    /// A worker releases everything and exits when its socket closes.
    fn drop(&mut self) {
        let _ = self.socket.get_ref().shutdown(Shutdown::Both);
        let _ = self.child.wait();
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Refused(ref why) | Self::Ended(ref why) => f.write_str(why),
            Self::Signal {
                signal: libc::SIGPROF,
                ..
            } => f.write_str("it hangs"),
            Self::Signal { signal, .. } => {
                let status = std::process::ExitStatus::from_raw(signal);
                write!(f, "its process ended with {status}")
            }
        }
    }
}

/// The file that this code was loaded from.
fn this_library() -> PathBuf {
    // SAFETY: all zeros are a valid `Dl_info`. `dladdr` finds the library that holds this function,
    // and its name is a C string that lives as long as the library.
    unsafe {
        let mut library: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(this_library as *const _, &mut library) == 0 {
            return PathBuf::new();
        }
        OsStr::from_bytes(CStr::from_ptr(library.dli_fname).to_bytes()).into()
    }
}
