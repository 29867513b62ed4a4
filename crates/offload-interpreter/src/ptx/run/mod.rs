//! Runs a launch: its groups one after another, and their items in turns.

mod barrier;
mod group;
mod item;
mod memory;
mod taint;
mod warp;

use self::group::Group;
use super::Module;
use super::program::{DYNAMIC_SHARED, Function, Program};
use crate::fault::{Defect, Site};
use crate::sanitizer::{Sanitizer, UNSET};
use crate::{Fault, Launch, Region};

const WARP_SIZE: usize = 32;

/// What all items of a launch share.
struct Machine<'a, 'l> {
    program: &'a Program,
    variables: &'a [u64],
    memory: Sanitizer<'l>,
    /// The instructions that the running group has executed.
    steps: u64,
}

/// A defect, and who has it.
type Failure = (Box<Defect>, Site);

pub(super) fn launch(
    module: &Module,
    launch: Launch<'_>,
    arguments: &[&[u8]],
    variables: &[u64],
) -> Result<u64, Fault> {
    let (program, grid) = (&module.program, launch.grid);
    let refuse = |why| Fault::unsupported(launch.kernel, why);
    let kernel = program.kernels.get(launch.kernel);
    let kernel = &program.functions[*kernel.ok_or_else(|| refuse("the PTX lacks it"))?];
    let sizes = kernel.params.iter().map(|slot| slot.len());
    if !sizes.eq(arguments.iter().map(|argument| argument.len())) {
        return Err(refuse("the arguments differ in size from its parameters"));
    }
    if variables.len() != program.variables.len() {
        return Err(refuse("not every variable has an address"));
    }
    if u64::from(grid.shared_bytes) > DYNAMIC_SHARED {
        return Err(refuse("it is given over 1 MiB of shared memory"));
    }
    let mut frame = vec![UNSET; kernel.frame_bytes()];
    for (slot, argument) in kernel.params.iter().zip(arguments) {
        frame[slot.clone()].copy_from_slice(argument);
    }
    let shared = shared_memory(program, kernel, grid.shared_bytes);
    let mut machine = Machine {
        program,
        variables,
        memory: Sanitizer::new(launch, shared, 1)?,
        steps: 0,
    };
    let (mut group, mut steps) = (Group::new(kernel, grid), 0);
    for id in grid.groups_in_order() {
        machine.steps = 0;
        if let Err((defect, site)) = group.run(&mut machine, id, &frame) {
            return Err((machine.memory).report(&defect, site, |pc| module.locate(pc)));
        }
        steps += machine.steps;
    }
    Ok(steps)
}

/// The shared variables of `kernel`, and the dynamic memory.
fn shared_memory(program: &Program, kernel: &Function, dynamic_bytes: u32) -> Vec<Region> {
    let region = |name, start, len| Region::new(name, start, &vec![UNSET; len as usize]);
    let variables = program.shared_of(kernel).map(|variable| {
        let name = format!("the shared variable `{}`", variable.name);
        let addresses = &variable.addresses;
        region(name, addresses.start, addresses.end - addresses.start)
    });
    let name = "the dynamic shared memory".to_owned();
    let dynamic = region(name, DYNAMIC_SHARED, dynamic_bytes.into());
    variables.chain([dynamic]).collect()
}
