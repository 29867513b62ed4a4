//! A simulator gives a kernel's Rust build only arguments that are sound for it.

use anyhow::Result;
use offload::ErrorKind::DeviceLost;
use offload::host::{Group, Items};
use offload::{HostKernel, Image, In, InOut, Launch};
use offload_kernels::saxpy;
use offload_sim::{Simulator, ViolationKind};

use crate::rig::{Rig, assert_fails, launch_saxpy, load, load_saxpy, run_saxpy};

/// Makes the simulator run `kernel` in place of the image's saxpy.
fn register(sim: &Simulator, kernel: HostKernel) {
    sim.register(Image::new(&[]).with_host(&[kernel]));
}

fn two_parts_of_one_buffer_do_not_overlap(rig: &Rig) -> Result<()> {
    fn measure(_: &Group, _: f32, x: &[f32], mut y: Items<f32>, _: u32) {
        y[0] = x.len() as f32;
    }
    register(rig.sim(), HostKernel::new("saxpy", &measure));
    let (device, queue) = rig.open()?;
    let mut values = queue.upload(&[0.0; 4])?;
    let (x, y) = values.split_at_mut(3)?;
    launch_saxpy(&queue, &load_saxpy(&device)?, 1.0, x, y)?;
    assert_eq!(queue.download(values)?, [0.0, 0.0, 0.0, 3.0]);
    Ok(())
}

fn a_misaligned_pointer_is_a_fault(rig: &Rig) -> Result<()> {
    fn read_words(_: &Group, _: f32, _: &[f32], _: Items<f32>, _: u32) {}
    register(rig.sim(), HostKernel::new("saxpy", &read_words));
    let (device, queue) = rig.open()?;
    let on_bytes = load(&device, saxpy::IMAGE)?.kernel::<(f32, In<u8>, InOut<u8>, u32)>("saxpy")?;
    let x = queue.upload(&[0u8; 8])?;
    let mut y = queue.upload(&[0u8; 8])?;
    let args = (1.0, x.slice(1..)?, &mut y, 1);
    // SAFETY: both buffers hold one word, and the simulator traps the misaligned one.
    unsafe { queue.launch(&on_bytes, Launch::linear(1, 1), args) }?;
    assert_fails(queue.synchronize(), DeviceLost, &[]);
    Ok(())
}

fn a_value_larger_than_the_images_is_refused(rig: &Rig) -> Result<()> {
    fn read_too_much(_: &Group, _: [u32; 64], _: &[f32], _: Items<f32>, _: u32) {}
    // The rig's own simulator must end with no violation.
    let sim = rig.builder().build();
    register(&sim, HostKernel::new("saxpy", &read_too_much));
    let devices = (rig.vendor().devices)(sim.path())?;
    assert!(run_saxpy(&devices[0]).is_err());
    assert_eq!(sim.ledger().violations[0].kind, ViolationKind::NoCpuBuild);
    Ok(())
}

on_simulators!(
    two_parts_of_one_buffer_do_not_overlap,
    a_misaligned_pointer_is_a_fault,
    a_value_larger_than_the_images_is_refused,
);
