//! Instruction sets.

use hsa_sys::{hsa_isa_info_t as Attribute, hsa_isa_t};

use crate::info::AgentQuery;
use crate::{Result, query};

/// An instruction set that an agent runs, from [`Agent::isas`](crate::Agent::isas).
#[derive(Debug)]
pub struct Isa {
    raw: hsa_isa_t,
    name: String,
    /// Over all dimensions. The agent's attribute for this is deprecated, and has only 32 bits.
    pub(crate) max_grid_items: u64,
}

impl Isa {
    pub(crate) fn read_all(AgentQuery { library, agent }: AgentQuery<'_>) -> Result<Vec<Self>> {
        // SAFETY: the agent is this runtime's, and the visitor goes with its data.
        let handles = query::list(|visit, data| unsafe {
            call!(library, hsa_agent_iterate_isas(agent, visit, data))
        })?;
        let read = |raw| {
            let attribute = Attribute::HSA_ISA_INFO_NAME_LENGTH;
            // SAFETY: the ISA is this runtime's, and the length is a `uint32_t`.
            let length: u32 = query::value(|value| unsafe {
                call!(library, hsa_isa_get_info_alt(raw, attribute, value))
            })?;
            // ROCr's length counts a final NUL, though the header says that it does not.
            let mut name = vec![0u8; length as usize + 1];
            let (attribute, value) = (Attribute::HSA_ISA_INFO_NAME, name.as_mut_ptr().cast());
            // SAFETY: there is room for the name.
            unsafe { call!(library, hsa_isa_get_info_alt(raw, attribute, value)) }?;
            let name = query::text(&name);
            let attribute = Attribute::HSA_ISA_INFO_GRID_MAX_SIZE;
            // SAFETY: this is a `uint64_t`.
            let max_grid_items = query::value(|value| unsafe {
                call!(library, hsa_isa_get_info_alt(raw, attribute, value))
            })?;
            Ok(Self {
                raw,
                name,
                max_grid_items,
            })
        };
        handles.into_iter().map(read).collect()
    }

    /// The full name, such as `amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The runtime's handle.
    pub fn as_raw(&self) -> hsa_isa_t {
        self.raw
    }
}
