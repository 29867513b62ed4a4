//! Computes `y += a * x` in the style of Level Zero's own samples: with a build log, an event pool, a
//! command queue, a regular command list and a fence.
//!
//! ```sh
//! cargo run --release -p ze --example ze_command_list
//! ```

use std::error::Error;

use offload_kernels::saxpy::SPIRV;
use ze::{Device, Engine, In, InOut, Kernel, Launch, Loader, ModuleDesc, Priority, Signaller};

const N: u32 = 1024;

pub(crate) fn run(device: Device) -> Result<(), Box<dyn Error>> {
    let context = device.create_context()?;

    // SAFETY: the image is our own build output.
    let (module, log) = unsafe { context.build_with_log(&ModuleDesc::new(SPIRV)) };
    if let Some(log) = log {
        println!("build log: {:?}", log.text()?);
    }
    let saxpy: Kernel<(f32, In<f32>, InOut<f32>, u32)> = module?.kernel("saxpy")?;

    let queue = context.command_queue(Engine::Compute, 0, Priority::Normal)?;
    let (mut x, mut y) = (queue.alloc(N as usize)?, queue.alloc_zeroed(N as usize)?);
    let mut commands = queue.record();
    commands.fill(&mut x, 2.0)?;
    // SAFETY: saxpy reads x[..N] and updates y[..N], one element per item.
    unsafe { commands.launch(&saxpy, Launch::linear(N, 64), (3.0, &x, &mut y, N))? };
    let mut list = queue.command_list(commands)?;

    // The device does not start on the list until the host signals the event.
    let start = context.event_pool(1)?.event(Signaller::Host)?;
    queue.wait_for_event(&start)?;
    let fence = queue.execute(&mut list, [])?;
    start.signal()?;
    fence.wait()?;
    queue.execute(&mut list, [])?.wait()?;

    let (results, device) = (queue.download(&y)?, device.info());
    if let Some(index) = results.iter().position(|&y| y != 12.0) {
        return Err(format!("y[{index}] is {} on {device}, not 12", results[index]).into());
    }
    println!("{device}: all {N} elements are right, after two executions");
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    run(Loader::system()?.device(0)?)
}
