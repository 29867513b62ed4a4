//! One MPI rank per device: each runs saxpy on its own data, and all of them sum the results.
//!
//! ```sh
//! cargo build --release && mpirun -n 2 target/release/offload-mpi-example
//! ```

use std::error::Error;

use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use offload::{Device, Launch};
use offload_kernels::saxpy;

const N: u32 = 1 << 20;

fn main() -> Result<(), Box<dyn Error>> {
    let universe = mpi::initialize().ok_or("MPI was already started")?;
    let world = universe.world();
    if let Err(error) = run(&world) {
        eprintln!("rank {}: {error}", world.rank());
        // The other ranks would wait for this one for ever.
        world.abort(1);
    }
    Ok(())
}

fn run(world: &SimpleCommunicator) -> Result<(), Box<dyn Error>> {
    let device = device_for(world.split_shared(world.rank()).rank() as usize)?;
    let queue = device.queue()?;
    // SAFETY: this is our own kernel.
    let saxpy = unsafe { device.load(saxpy::IMAGE)? }.kernel(saxpy::SAXPY)?;

    let mut x = queue.alloc(N as usize)?;
    queue.fill(&mut x, (world.rank() + 1) as f32)?;
    let mut y = queue.alloc_zeroed(N as usize)?;
    // SAFETY: saxpy reads x[..N] and updates y[..N].
    unsafe { queue.launch(&saxpy, Launch::linear(N, 256), (2.0, &x, &mut y, N))? };

    let mut own = device.alloc_pinned(N as usize)?;
    let mut total = device.alloc_pinned::<f32>(N as usize)?;
    queue.copy(&mut own, &y)?;
    // `read` waits for the copy, so MPI never sees half-written memory.
    world.all_reduce_into(own.read()?, total.write()?, SystemOperation::sum());

    let expected = (world.size() * (world.size() + 1)) as f32;
    if let Some(wrong) = total.read()?.iter().find(|sum| **sum != expected) {
        return Err(format!("a sum is {wrong}, not {expected}").into());
    }
    println!("rank {} on {device}: every sum is {expected}", world.rank());
    Ok(())
}

/// The ranks on one machine take the best backend's devices in turn.
fn device_for(local_rank: usize) -> offload::Result<Device> {
    let backend = Device::best_for(saxpy::IMAGE)?.info().backend;
    let mut devices = Device::all();
    devices.retain(|it| it.info().backend == backend && it.check_image(saxpy::IMAGE).is_ok());
    Ok(devices.swap_remove(local_rank % devices.len()))
}
