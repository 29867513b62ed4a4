//! The child process that holds the OpenCL runtime. Its standard input is a socket to its parent.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, c_int, c_void};
use std::io::{self, BufReader, BufWriter, Write};
use std::mem::zeroed;
use std::os::fd::FromRawFd;
use std::os::unix::net::UnixStream;
use std::ptr::null_mut;

use super::protocol::{Reply, Request, Run, Segment, Wire, signal_reply};
use super::runtime::{Object, Runtime};

/// Makes the process that loads this library a worker. It names the OpenCL library.
pub(super) const WORKER_VARIABLE: &str = "OFFLOAD_SIM_WORKER";

/// The processor time after which the compiler is taken to hang.
const BUILD_MILLISECONDS: u64 = 300_000;

/// The simulator is one library with no program beside it. So a worker is another program with
/// this library preloaded, and never gets past the library's initialisation.
#[used]
#[unsafe(link_section = ".init_array")]
static ENTRY: extern "C" fn() = enter;

extern "C" fn enter() {
    let Some(library) = env::var_os(WORKER_VARIABLE) else {
        return;
    };
    let no_core_file = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: this is the process's only thread, and nothing else in it owns standard input. The
    // environment is trusted, as it is with `LD_PRELOAD`.
    unsafe {
        env::remove_var(WORKER_VARIABLE);
        env::remove_var("LD_PRELOAD");
        libc::setrlimit(libc::RLIMIT_CORE, &no_core_file);
        // It ends when the parent hangs up, so there is nobody to tell why.
        let _ = serve(&UnixStream::from_raw_fd(libc::STDIN_FILENO), &library);
        libc::_exit(0);
    }
}

/// # Safety
///
/// As for [`Runtime::open`]. The process must hold nothing of worth, since kernels run in it.
unsafe fn serve(socket: &UnixStream, library: &OsStr) -> io::Result<()> {
    let (mut requests, mut replies) = (BufReader::new(socket), BufWriter::new(socket));
    let mut reply = |outcome: Result<_, String>| {
        limit_time(0);
        (outcome.map_or_else(Reply::Refused, Reply::Done)).put(&mut replies)?;
        replies.flush()
    };
    // SAFETY: by the contract.
    let runtime = match unsafe { Runtime::open(library) } {
        Ok(runtime) => runtime,
        Err(why) => return reply(Err(why)),
    };
    reply(Ok(Vec::new()))?;
    let mut programs = BTreeMap::new();
    loop {
        let request = Request::get(&mut requests)?;
        // Each time, since the runtime may have installed handlers of its own.
        report_signals();
        reply(match request {
            Request::Build(number, modules) => {
                limit_time(BUILD_MILLISECONDS);
                runtime.build(&modules).map(|program| {
                    programs.insert(number, program);
                    Vec::new()
                })
            }
            // SAFETY: by the contract.
            Request::Run(request) => unsafe { run(&runtime, &programs[&request.program], request) },
            Request::Release(number) => {
                programs.remove(&number);
                Ok(Vec::new())
            }
        })?;
    }
}

/// # Safety
///
/// As for [`Runtime::run`].
unsafe fn run(runtime: &Runtime, program: &Object, mut run: Run) -> Result<Vec<Vec<u8>>, String> {
    let segments = std::mem::take(&mut run.segments).into_iter();
    let mappings = segments.map(Mapping::new).collect::<io::Result<Vec<_>>>();
    let mappings = mappings.map_err(|error| format!("cannot map its memory: {error}"))?;
    limit_time(run.milliseconds);
    // SAFETY: by the contract. Flushing, for the kernel's `printf`, has no preconditions.
    unsafe {
        runtime.run(program, &run)?;
        libc::fflush(null_mut());
    }
    limit_time(0);
    Ok(mappings.into_iter().map(|it| it.to_vec()).collect())
}

/// A segment at its address.
struct Mapping {
    start: *mut u8,
    len: usize,
}

impl Mapping {
    fn new(Segment { address, bytes }: Segment) -> io::Result<Self> {
        let (len, access) = (bytes.len(), libc::PROT_READ | libc::PROT_WRITE);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
        // SAFETY: a mapping that replaces none disturbs nothing.
        let start = unsafe { libc::mmap(address as _, len, access, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let start = start.cast::<u8>();
        // SAFETY: the mapping is new, and has `len` bytes.
        unsafe { start.copy_from_nonoverlapping(bytes.as_ptr(), len) };
        Ok(Self { start, len })
    }

    fn to_vec(&self) -> Vec<u8> {
        // SAFETY: the mapping has `len` bytes, and no kernel is running.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }.to_vec()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pages are this value's own.
        unsafe { libc::munmap(self.start.cast(), self.len) };
    }
}

/// Raises `SIGPROF` after that much processor time, which a busy machine does not shorten. Zero
/// means never.
fn limit_time(milliseconds: u64) {
    // SAFETY: all zeros are a valid timer, and the old one is not asked for.
    unsafe {
        let mut timer: libc::itimerval = zeroed();
        timer.it_value.tv_sec = (milliseconds / 1000) as _;
        timer.it_value.tv_usec = (milliseconds % 1000 * 1000) as _;
        libc::setitimer(libc::ITIMER_PROF, &timer, null_mut());
    }
}

/// Has a bad address or the time limit end the process with a reply. Other signals just end it.
fn report_signals() {
    unsafe extern "C" fn report(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        // SAFETY: the system passes valid information, and a handler may call both functions.
        unsafe {
            let reply = signal_reply(signal as u64, (*info).si_addr() as u64);
            libc::write(
                libc::STDIN_FILENO,
                reply.as_ptr().cast(),
                size_of_val(&reply),
            );
            libc::_exit(1);
        }
    }

    // SAFETY: all zeros are a valid action and an empty set, and `report` fits `SA_SIGINFO`.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        action.sa_sigaction = report as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO;
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGPROF] {
            libc::sigaction(signal, &action, null_mut());
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &zeroed(), null_mut());
    }
}
