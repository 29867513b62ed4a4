//! A module's variables, as the host and its kernels see them.

use anyhow::Result;
use offload::{ErrorKind, Launch, Module, Queue, Untyped};
use offload_kernels::globals::{IMAGE, READ_GLOBALS, UPDATE_GLOBALS};

use super::compare::{refused, same};
use super::rig::{GROUP, Rig, stall, words};

cases![
    initial_values,
    written_by_the_host,
    written_by_kernels,
    one_copy_per_load,
    wrong_names
];

/// The counter, and then the table.
const INITIAL: [u32; 5] = [7, 10, 20, 30, 40];

fn load(rig: &Rig) -> Result<Module> {
    // SAFETY: the image is our own build output.
    Ok(unsafe { rig.device.load(IMAGE) }?)
}

fn as_the_host_sees(queue: &Queue, module: &Module) -> Result<Vec<u32>> {
    let (counter, table) = (module.global("counter")?, module.global("table")?);
    Ok([queue.download(counter)?, queue.download(table)?].concat())
}

fn as_a_kernel_sees(queue: &Queue, module: &Module) -> Result<Vec<u32>> {
    let (kernel, mut values) = (module.kernel(READ_GLOBALS)?, queue.alloc_zeroed(5)?);
    // SAFETY: one item writes the five values.
    unsafe { queue.launch(&kernel, Launch::linear(1, GROUP), (&mut values,)) }?;
    Ok(queue.download(&values)?)
}

/// Adds 3 to the counter 400 times, and to each entry of the table 100 times.
fn update(queue: &Queue, module: &Module) -> Result<()> {
    let kernel = module.kernel(UPDATE_GLOBALS)?;
    // SAFETY: the kernel changes only its globals, atomically.
    Ok(unsafe { queue.launch(&kernel, Launch::groups([10], [40]), (3,)) }?)
}

const UPDATED: [u32; 5] = [1207, 310, 320, 330, 340];

fn initial_values(rig: &Rig) -> Result<()> {
    let module = load(rig)?;
    same(
        "on the host",
        &as_the_host_sees(&rig.queue, &module)?,
        &INITIAL,
    )?;
    same(
        "in a kernel",
        &as_a_kernel_sees(&rig.queue, &module)?,
        &INITIAL,
    )
}

fn written_by_the_host(rig: &Rig) -> Result<()> {
    let (module, values) = (load(rig)?, words(5));
    rig.queue.fill(module.global("counter")?, values[0])?;
    rig.queue
        .copy(module.global("table")?, rig.queue.upload(&values[1..])?)?;
    same(
        "in a kernel",
        &as_a_kernel_sees(&rig.queue, &module)?,
        &values,
    )
}

fn written_by_kernels(rig: &Rig) -> Result<()> {
    let (module, other_queue) = (load(rig)?, rig.device.queue()?);
    stall(&rig.queue)?;
    update(&rig.queue, &module)?;
    same(
        "from another queue",
        &as_the_host_sees(&other_queue, &module)?,
        &UPDATED,
    )?;

    let table = module.global::<u32>("table")?;
    drop(module);
    same(
        "once the module is dropped",
        &rig.queue.download(&table)?,
        &UPDATED[1..],
    )
}

fn one_copy_per_load(rig: &Rig) -> Result<()> {
    let (first, second) = (load(rig)?, load(rig)?);
    update(&rig.queue, &first)?;
    same(
        "the updated module",
        &as_a_kernel_sees(&rig.queue, &first)?,
        &UPDATED,
    )?;
    same(
        "the other module",
        &as_a_kernel_sees(&rig.queue, &second)?,
        &INITIAL,
    )
}

fn wrong_names(rig: &Rig) -> Result<()> {
    let module = load(rig)?;
    refused(
        "a missing global",
        module.global::<u32>("absent"),
        ErrorKind::NotFound,
    )?;
    refused(
        "a kernel",
        module.global::<u32>("read_globals"),
        ErrorKind::WrongSymbolKind,
    )?;
    refused(
        "a global",
        module.kernel::<Untyped>("counter"),
        ErrorKind::WrongSymbolKind,
    )
}
