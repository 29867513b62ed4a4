//! Computes `y += a * x` on the first AMD GPU, with `hsa` alone, and in HSA's own terms: a code
//! object reader, an executable, a memory pool and signals.
//!
//! ```sh
//! cargo run --release -p hsa --example hsa_saxpy
//! ```

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use hsa::{Condition, Launch, PoolKind, Runtime};
use offload_kernels::saxpy::{IMAGE, SAXPY};

const N: u32 = 1 << 20;

fn run() -> Result<(), Box<dyn Error>> {
    let agent = Runtime::system()?.device(0)?;
    let context = agent.context()?;
    let queue = context.queue()?;

    let reader = context.code_object_reader(IMAGE.gpu())?;
    // SAFETY: the image is our own build output.
    let executable = unsafe { context.load_readers(&[&reader]) }?;
    let saxpy = executable.kernel(SAXPY)?;
    let launch = Launch::linear(N, saxpy.suggested_group_size(0)?);

    // Small whole numbers, so that every result is exact.
    let xs = Vec::from_iter((0..N).map(|index| (index % 1000) as f32));
    let x = queue.upload(&xs)?;
    let mut pools = agent.memory_pools().iter();
    let pool = pools.find(|pool| pool.kind() != PoolKind::Group);
    let mut y = context.alloc_in(*pool.ok_or("the agent has no memory pool")?, xs.len())?;
    queue.fill(&mut y, 5.0)?;

    // The kernel is queued first, and starts when the host sets `go` to zero.
    let (go, done) = (context.signal(1)?, context.signal(1)?);
    queue.wait_for_signal(&go)?;
    let start = queue.event()?;
    // SAFETY: saxpy reads x[..N] and updates y[..N], one element per item.
    unsafe { queue.launch(&saxpy, launch, (3.0, &x, &mut y, N))? };
    let end = queue.event()?;
    queue.complete_signal(&done)?;

    go.store(0)?;
    done.wait(Condition::Less(1))?;
    let elapsed = end.duration_since(&start)?;

    let device = context.info();
    for (index, (actual, x)) in queue.download(&y)?.into_iter().zip(xs).enumerate() {
        let expected = 3.0 * x + 5.0;
        if actual != expected {
            return Err(format!("y[{index}] is {actual} on {device}, not {expected}").into());
        }
    }
    writeln!(
        io::stdout(),
        "{device}: all {N} elements are right, after {elapsed:.1?}"
    )?;
    Ok(())
}

pub(crate) fn main() -> ExitCode {
    let Err(error) = run() else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
