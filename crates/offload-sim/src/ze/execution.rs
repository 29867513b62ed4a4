//! Hands a module's SPIR-V to OpenCL, for a kernel that has no CPU build.

use std::collections::BTreeMap;
use std::sync::Arc;

use offload_interpreter::Region;

use super::module::Module;
use super::status::{Result, UNLINKED};
use crate::engine::{Handle, State};
use crate::opencl::{OpenCl, Program, Unit, Variable};

/// A module, and the index of one of its parts.
pub(super) type PartId = (Handle, usize);

pub(super) fn opencl(state: &mut State) -> Arc<OpenCl> {
    state.driver::<Arc<OpenCl>>().clone()
}

/// The program with the kernels of `root`, whose module must be linked.
pub(super) fn program(state: &mut State, root: PartId) -> Result<Arc<Program>> {
    if let Some(program) = state.object::<Module>(root.0)?.executables.get(&root.1) {
        return Ok(program.clone());
    }
    // Each part is followed by those that it imports from.
    let (mut parts, mut indices) = (vec![root], BTreeMap::from([(root, 0)]));
    let mut units = Vec::new();
    while let Some(&(module, part)) = parts.get(units.len()) {
        let program = state.object::<Module>(module)?.program.clone();
        let mut suppliers = BTreeMap::new();
        for name in program.parts[part].imports() {
            let supplier = definition(state, module, name)?.ok_or(UNLINKED)?;
            let index = indices.entry(supplier).or_insert_with(|| {
                parts.push(supplier);
                parts.len() - 1
            });
            suppliers.insert(name.clone(), *index);
        }
        units.push(Unit {
            spirv: program.parts[part].spirv.clone(),
            variables: writable_variables(state, (module, part))?,
            suppliers,
        });
    }
    let program = Arc::new(Program::new(opencl(state), units));
    (state.object::<Module>(root.0)?.executables).insert(root.1, program.clone());
    Ok(program)
}

/// The part that defines what `module` exports or imports as `name`.
pub(super) fn definition(state: &mut State, module: Handle, name: &str) -> Result<Option<PartId>> {
    let Module {
        program, suppliers, ..
    } = state.object(module)?;
    let holder = match suppliers {
        Some(suppliers) => suppliers.get(name).copied().unwrap_or(module),
        None if program.imports().any(|it| it == name) => return Err(UNLINKED.into()),
        None => module,
    };
    let part = state.object::<Module>(holder)?.program.exporter(name);
    Ok(part.map(|part| (holder, part)))
}

fn writable_variables(state: &mut State, (module, part): PartId) -> Result<Vec<Variable>> {
    let Module {
        variables, globals, ..
    } = state.object(module)?;
    let (variables, globals) = (variables[part].clone(), globals.clone());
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
