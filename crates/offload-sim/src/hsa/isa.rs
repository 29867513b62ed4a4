//! Instruction sets and their wavefronts.

use std::ffi::c_void;

use hsa_sys::{hsa_agent_t, hsa_isa_info_t, hsa_isa_t, hsa_wavefront_info_t, hsa_wavefront_t};

use super::agent;
use super::pointer::{Answer, Visitor};
use super::runtime::Runtime;
use super::settings::TRIPLE;
use super::status::{INVALID_ARGUMENT, INVALID_ISA, INVALID_WAVEFRONT, Result, require};
use crate::engine::{Call, Handle, Object, State};

pub(super) const MAX_GROUP_SIZE: u32 = 1024;
pub(super) const MAX_FBARRIERS: u32 = 32;

pub(super) struct Isa {
    target: String,
}

struct Wavefront {
    size: u32,
}

impl Isa {
    pub fn of(state: &mut State, device: usize) -> Self {
        Self {
            target: state.driver::<Runtime>().settings.target(device).into(),
        }
    }

    pub fn create(state: &mut State, device: usize, agent: Handle) {
        let isa = Self::of(state, device);
        let wavefront = Wavefront {
            size: isa.wavefront_size(),
        };
        let handle = state.create(Object::new("ISA", isa).internal().child_of(agent));
        state.create(
            Object::new("wavefront", wavefront)
                .internal()
                .child_of(handle),
        );
    }

    pub fn name(&self) -> String {
        format!("{TRIPLE}{}", self.target)
    }

    pub fn processor(&self) -> &str {
        self.target.split(':').next().unwrap_or_default()
    }

    /// It is 32 from gfx10 on.
    pub fn wavefront_size(&self) -> u32 {
        if self.processor().starts_with("gfx1") {
            32
        } else {
            64
        }
    }
}

pub(super) fn iterate(
    call: &mut Call,
    agent: hsa_agent_t,
    visitor: Visitor<hsa_isa_t>,
    data: *mut c_void,
) -> Result {
    let isas = agent::parts::<Isa>(call, agent)?;
    visitor.visit(
        call,
        isas.into_iter().map(|handle| hsa_isa_t { handle }),
        data,
    )
}

pub(super) fn info(
    call: &mut Call,
    isa: hsa_isa_t,
    attribute: hsa_isa_info_t,
    answer: Answer,
) -> Result {
    use hsa_isa_info_t as Info;
    let name = call.object::<Isa>(isa.handle).or(Err(INVALID_ISA))?.name();
    match attribute {
        // ROCr counts the NUL, though the header says that it does not.
        Info::HSA_ISA_INFO_NAME_LENGTH => answer.set(name.len() as u32 + 1),
        Info::HSA_ISA_INFO_NAME => answer.text(&name, name.len() + 1),
        Info::HSA_ISA_INFO_MACHINE_MODELS => answer.set([false, true]),
        Info::HSA_ISA_INFO_PROFILES => answer.set([true, false]),
        Info::HSA_ISA_INFO_DEFAULT_FLOAT_ROUNDING_MODES
        | Info::HSA_ISA_INFO_BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES => {
            answer.set([false, false, true])
        }
        Info::HSA_ISA_INFO_FAST_F16_OPERATION => answer.set(true),
        Info::HSA_ISA_INFO_WORKGROUP_MAX_DIM => answer.set([MAX_GROUP_SIZE as u16; 3]),
        Info::HSA_ISA_INFO_WORKGROUP_MAX_SIZE => answer.set(MAX_GROUP_SIZE),
        Info::HSA_ISA_INFO_GRID_MAX_DIM => {
            answer.set(call.driver::<Runtime>().settings.max_grid_dim)
        }
        Info::HSA_ISA_INFO_GRID_MAX_SIZE => {
            answer.set(call.driver::<Runtime>().settings.max_grid_items)
        }
        Info::HSA_ISA_INFO_FBARRIER_MAX_SIZE => answer.set(MAX_FBARRIERS),
        _ => Err(INVALID_ARGUMENT),
    }
}

pub(super) fn iterate_wavefronts(
    call: &mut Call,
    isa: hsa_isa_t,
    visitor: Visitor<hsa_wavefront_t>,
    data: *mut c_void,
) -> Result {
    call.object::<Isa>(isa.handle).or(Err(INVALID_ISA))?;
    let wavefronts = call.children_of_type::<Wavefront>(isa.handle);
    visitor.visit(
        call,
        wavefronts
            .into_iter()
            .map(|handle| hsa_wavefront_t { handle }),
        data,
    )
}

pub(super) fn wavefront_info(
    call: &mut Call,
    wavefront: hsa_wavefront_t,
    attribute: hsa_wavefront_info_t,
    answer: Answer,
) -> Result {
    let size = call
        .object::<Wavefront>(wavefront.handle)
        .or(Err(INVALID_WAVEFRONT))?
        .size;
    require(
        attribute == hsa_wavefront_info_t::HSA_WAVEFRONT_INFO_SIZE,
        INVALID_ARGUMENT,
    )?;
    answer.set(size)
}
