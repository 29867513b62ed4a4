//! Hands a module's SPIR-V to OpenCL, for a kernel that has no CPU build.

use std::collections::BTreeMap;
use std::sync::Arc;

use offload_interpreter::Region;

use super::module::Module;
use super::status::{Result, UNLINKED};
use crate::engine::{Handle, State};
use crate::opencl::{OpenCl, Program, Unit, Variable};

pub(super) fn opencl(state: &mut State) -> Arc<OpenCl> {
    state.driver::<Arc<OpenCl>>().clone()
}

/// The program with the kernels of `module`, which must be linked.
pub(super) fn program(state: &mut State, module: Handle) -> Result<Arc<Program>> {
    if let Some(program) = &state.object::<Module>(module)?.executable {
        return Ok(program.clone());
    }
    // Each module is followed by those that it imports from.
    let (mut handles, mut indices) = (vec![module], BTreeMap::from([(module, 0)]));
    let mut units = Vec::new();
    while let Some(&handle) = handles.get(units.len()) {
        let variables = writable_variables(state, handle)?;
        let Module {
            program, suppliers, ..
        } = state.object(handle)?;
        let imports = program.imports().zip(suppliers.as_ref().ok_or(UNLINKED)?);
        let suppliers = imports.map(|(name, &supplier)| {
            let index = indices.entry(supplier).or_insert_with(|| {
                handles.push(supplier);
                handles.len() - 1
            });
            (name.clone(), *index)
        });
        units.push(Unit {
            spirv: program.spirv.clone(),
            variables,
            suppliers: suppliers.collect(),
        });
    }
    let program = Arc::new(Program::new(opencl(state), units));
    state.object::<Module>(module)?.executable = Some(program.clone());
    Ok(program)
}

fn writable_variables(state: &mut State, module: Handle) -> Result<Vec<Variable>> {
    let Module {
        variables, globals, ..
    } = state.object(module)?;
    let (variables, globals) = (variables.clone(), globals.clone());
    let writable = variables.into_iter().filter(|it| it.writable);
    let in_memory = writable.filter_map(|it| {
        let allocation = state.memory.find(globals.address(&it.name)?)?;
        let memory = Region {
            name: format!("the variable `{}`", it.name),
            addresses: allocation.base..allocation.base + allocation.len,
            writable: true,
            storage: allocation.block.clone(),
            offset: 0,
        };
        Some(Variable {
            id: it.id,
            name: it.name,
            memory,
        })
    });
    Ok(in_memory.collect())
}
