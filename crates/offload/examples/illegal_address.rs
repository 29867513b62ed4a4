//! Makes a CUDA kernel fault, and shows that the program lives to choose its own exit code.
//!
//! It exits with 42 if the fault was reported as a lost device, and everything was then dropped in
//! silence. The hardware kit runs it. Other processes on the GPU are not affected.

use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use offload::{Backend, Device, ErrorKind, Launch};
use offload_kernels::conformance::IMAGE;

/// No panic, signal or driver ends a process with this code.
const SURVIVED: u8 = 42;

/// An integer is refused for a pointer parameter, but plain bytes of the right size are not.
type Address = [u64; 1];

/// In the first page, which is never mapped.
const WILD: Address = [0x100];

fn run() -> Result<()> {
    let device = Device::best()?;
    ensure!(
        device.info().backend == Backend::Cuda,
        "this needs a CUDA device, and the chosen one is {device}"
    );
    let context = device.context()?;
    {
        let queue = device.queue()?;
        // SAFETY: the image is our own build output.
        let module = unsafe { device.load(IMAGE)? };
        let poke = module.kernel::<(Address, u32)>("poke")?;
        // One of everything, for the drops to find on a dead context.
        let buffer = queue.upload(&[1u32, 2, 3])?;
        let _ordered = queue.alloc_ordered::<u32>(1000)?;
        let _pinned = device.alloc_pinned::<u32>(1000)?;
        let _shared = device.alloc_shared::<u32>(1000)?;
        let _registered = context.register(vec![0u32; 1000])?;
        let _event = queue.event()?;

        // SAFETY: this breaks the contract on purpose. The GPU traps the write, so nothing changes.
        let launched = unsafe { queue.launch(&poke, Launch::linear(1, 1), (WILD, 1)) };
        let fault = expect_loss("the kernel", launched.and_then(|()| queue.synchronize()))?;
        println!("{device}: {fault}");
        let later = expect_loss("a later download", queue.download(&buffer).map(drop))?;
        ensure!(
            later.code() == fault.code(),
            "a later call gave another cause: {later}"
        );
    }
    let failures = context.take_cleanup_errors();
    ensure!(
        failures.is_empty(),
        "drops failed after the loss was known: {failures:?}"
    );
    Ok(())
}

fn expect_loss(what: &str, result: offload::Result<()>) -> Result<offload::Error> {
    match result {
        Err(error) if error.kind() == ErrorKind::DeviceLost => Ok(error),
        other => bail!("{what} gave {other:?}, not a lost device"),
    }
}

pub(crate) fn main() -> ExitCode {
    let Err(error) = run() else {
        return ExitCode::from(SURVIVED);
    };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}
