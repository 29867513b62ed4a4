//! Shares a context and a buffer with cudarc, in both directions.
//!
//! ```sh
//! cargo run --manifest-path examples/with-cudarc/Cargo.toml
//! ```

use std::error::Error;
use std::io::{self, Write};

use cuda::{Argument, Driver, Launch, Ownership, Source, Target};
use cudarc::driver::{CudaContext, DevicePtrMut, result};
use offload_kernels::saxpy;

fn main() -> Result<(), Box<dyn Error>> {
    // Both libraries retain the device's primary context, so they share it with no import.
    let context = Driver::system()?.device(0)?.context()?;
    let stream = context.queue()?;
    let their_context = CudaContext::new(0)?;
    let their_stream = their_context.new_stream()?;
    assert_eq!(context.as_raw(), their_context.cu_ctx().cast());

    // SAFETY: this is our own kernel.
    let saxpy = unsafe { context.load(saxpy::PTX) }?.kernel(saxpy::SAXPY)?;
    let x = stream.upload(&[1.0f32, 2.0, 3.0])?;
    let mut snapshot = stream.alloc::<f32>(3)?;

    let initial = [10.0f32, 20.0, 30.0];
    let mut their_y = their_stream.clone_htod(&initial)?;
    {
        let (address, _in_use) = their_y.device_ptr_mut(&their_stream);
        // We know nothing of the work that cudarc has queued on its buffer, so let it finish.
        their_stream.synchronize()?;
        // SAFETY: cudarc's buffer is of this context, and stays borrowed until ours is closed.
        let mut y = unsafe { context.import_memory::<f32>(address, 3, Ownership::Borrowed) }?;

        // Our kernel updates their buffer, and then their call copies it on our stream.
        let (from, to) = (y.as_raw(), snapshot.as_raw());
        let mut work = || -> Result<(), Box<dyn Error>> {
            // SAFETY: saxpy reads x[..3] and updates y[..3].
            unsafe { stream.launch(&saxpy, Launch::linear(3, 32), (2.0, &x, &mut y, 3)) }?;
            let uses = [
                Argument::input(y.view()),
                Argument::in_out(snapshot.view_mut()),
            ];
            // SAFETY: the copy goes on the stream that it is given, and stays within those buffers.
            unsafe {
                stream.foreign(uses, |raw| {
                    result::memcpy_dtod_async(to, from, 12, raw.cast())
                })
            }??;
            Ok(())
        };
        // Closing waits for our work, so it must come before cudarc frees, even after a failure.
        let worked = work();
        y.close()?;
        worked?;
    }

    let theirs = their_stream.clone_dtoh(&their_y)?;
    their_stream.synchronize()?;
    writeln!(io::stdout(), "cudarc reads {theirs:?}")?;
    writeln!(io::stdout(), "cuda reads {:?}", stream.download(&snapshot)?)?;
    Ok(())
}
