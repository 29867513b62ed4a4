//! Building a module: from the inputs of `zeModuleCreate` to a [`Program`].

use std::collections::BTreeSet;
use std::ffi::c_char;
use std::ptr::null;
use std::sync::Arc;

use offload_image::spirv::{Capability, Details, Selected, select};
use offload_image::{Description, Global, Kernel};
use ze_sys::*;

use super::native;
use super::pointers::{bytes, c_text, chained, not_null};
use super::properties::spirv_version;
use super::settings::{ZeBuild, settings};
use super::status::{
    BUILD_FAILURE, INVALID_ARGUMENT, INVALID_SIZE, Result, known, require, rule, violation,
};
use crate::engine::State;
use crate::engine::kernels::array;
use crate::{ViolationKind, spirv};

const SPIRV_MAGIC: [u8; 4] = 0x0723_0203_u32.to_le_bytes();
const LARGE_BUFFERS_FLAG: &str = "-ze-opt-greater-than-4GB-buffer-required";

/// What a module is made of: one part, or one for each input of a module program.
pub(super) struct Program {
    pub parts: Vec<Part>,
    /// Whether its kernels address buffers with 64-bit offsets.
    pub takes_large_buffers: bool,
    /// Whether the build succeeded although its log says that the compiler gave up.
    pub is_half_built: bool,
}

pub(super) struct Part {
    /// With the values of its specialization constants filled in.
    pub spirv: Arc<[u8]>,
    description: Description,
    details: Details,
}

impl Part {
    /// What only other SPIR-V can supply. The compiler knows the rest.
    pub fn imports(&self) -> impl Iterator<Item = &String> {
        let is_built_in =
            |name: &str| name.contains("__spirv_") || name.starts_with("llvm.") || name == "printf";
        self.details
            .imports
            .iter()
            .filter(move |name| !is_built_in(name))
    }
}

impl Program {
    /// Each kernel, and the index of its part.
    pub fn kernels(&self) -> impl Iterator<Item = (&Kernel, usize)> {
        let parts = self.parts.iter().enumerate();
        parts.flat_map(|(index, it)| it.description.kernels.iter().map(move |it| (it, index)))
    }

    pub fn globals(&self) -> impl Iterator<Item = &Global> {
        self.parts.iter().flat_map(|it| &it.description.globals)
    }

    /// The index of the part that exports `name`.
    pub fn exporter(&self, name: &str) -> Option<usize> {
        let mut parts = self.parts.iter();
        parts.position(|part| part.details.exports.iter().any(|it| it == name))
    }

    pub fn check_built(&self) -> Result {
        if !self.is_half_built {
            return Ok(());
        }
        let what = "the module's log says that its build failed, and Intel's driver would crash";
        Err(violation(ViolationKind::Crash, BUILD_FAILURE, what))
    }

    /// What only another module can supply.
    pub fn imports(&self) -> impl Iterator<Item = &String> {
        let all = self.parts.iter().flat_map(Part::imports);
        all.filter(|name| self.exporter(name).is_none())
    }

    /// A kernel or an export that two parts define.
    fn repeated_name(&self) -> Option<&str> {
        let mut earlier = BTreeSet::new();
        for part in &self.parts {
            let kernels = part.description.kernels.iter().map(|it| &it.name);
            let names = kernels.chain(&part.details.exports);
            if let Some(name) = names.clone().find(|name| earlier.contains(name)) {
                return Some(name);
            }
            earlier.extend(names);
        }
        None
    }
}

/// One SPIR-V module, as the application gives it.
struct Input {
    data: *const u8,
    len: usize,
    flags: *const c_char,
    constants: *const ze_module_constants_t,
}

/// # Safety
///
/// The descriptor's pointers must be as the API describes them.
pub(super) unsafe fn build(
    state: &mut State,
    desc: &ze_module_desc_t,
    log: &mut String,
) -> Result<Program> {
    known("format", desc.format.0, 1)?;
    let (mut parts, mut takes_large_buffers) = (Vec::new(), true);
    // SAFETY: by the contract.
    for input in unsafe { inputs(desc) }? {
        rule(input.len > 0, INVALID_SIZE, "the module is empty")?;
        // SAFETY: by the contract.
        let data = unsafe { bytes(input.data.cast(), input.len) }?;
        if desc.format == ze_module_format_t::ZE_MODULE_FORMAT_NATIVE {
            let parse_all = |all: Vec<_>| all.into_iter().map(|it| parse(state, it).ok()).collect();
            let read = native::read(&data).and_then(parse_all);
            parts = read.ok_or(ze_result_t::ZE_RESULT_ERROR_INVALID_NATIVE_BINARY)?;
            takes_large_buffers = native::takes_large_buffers(&data);
            continue;
        }
        let mut part = parse(state, data).map_err(|why| {
            let what = format!("Intel's compiler would end the process: {why}");
            violation(ViolationKind::Crash, BUILD_FAILURE, what)
        })?;
        // SAFETY: by the contract.
        let options = unsafe { options(&input, &part.details, log) }?;
        settings(state).last_build = options.encode();
        takes_large_buffers &= options.flags.contains(LARGE_BUFFERS_FLAG);
        if !options.constants.is_empty() {
            let mut module = spirv::Module::parse(&part.spirv);
            module.specialize(&options.constants);
            part.spirv = module.to_bytes().into();
        }
        parts.push(part);
    }

    let outcome = state.config.next_build();
    let (Ok(text) | Err(text)) = &outcome;
    let program = Program {
        parts,
        takes_large_buffers,
        is_half_built: text.contains("backend compiler failed build"),
    };
    log.push_str(text);
    require(outcome.is_ok(), BUILD_FAILURE)?;
    let has_doubles = |part: &Part| part.details.capabilities.contains(&Capability::FLOAT64);
    if program.parts.iter().any(has_doubles) && !settings(state).doubles {
        log.push_str("error: this device has no double type\n");
        return Err(BUILD_FAILURE.into());
    }
    if let Some(name) = program.repeated_name() {
        log.push_str(&format!("error: several inputs define `{name}`\n"));
        return Err(BUILD_FAILURE.into());
    }
    log.extend(
        program
            .imports()
            .map(|name| format!("warning: `{name}` is unresolved until the module is linked\n")),
    );
    Ok(program)
}

/// # Safety
///
/// As for [`build`].
unsafe fn inputs(desc: &ze_module_desc_t) -> Result<Vec<Input>> {
    // SAFETY: by the contract.
    let Some(program) = (unsafe { chained::<ze_module_program_exp_desc_t>(desc.pNext) }) else {
        return Ok(vec![Input {
            data: desc.pInputModule,
            len: desc.inputSize,
            flags: desc.pBuildFlags,
            constants: desc.pConstants,
        }]);
    };
    // SAFETY: by the contract.
    let program = unsafe { program.read() };
    let is_spirv = desc.format == ze_module_format_t::ZE_MODULE_FORMAT_IL_SPIRV;
    rule(
        is_spirv,
        INVALID_ARGUMENT,
        "a module program takes only SPIR-V",
    )?;
    rule(
        program.count > 0,
        INVALID_SIZE,
        "the module program is empty",
    )?;
    not_null(program.pInputModules)?;
    not_null(program.inputSizes)?;
    // SAFETY: by the contract, each array that is given has `count` elements.
    let input = |index| unsafe {
        Input {
            data: *program.pInputModules.add(index),
            len: *program.inputSizes.add(index),
            flags: (program.pBuildFlags.as_ref())
                .map_or(null(), |_| *program.pBuildFlags.add(index)),
            constants: (program.pConstants.as_ref())
                .map_or(null(), |_| *program.pConstants.add(index)),
        }
    };
    Ok((0..program.count as usize).map(input).collect())
}

fn parse(state: &State, spirv: Vec<u8>) -> std::result::Result<Part, String> {
    // The reader would look inside a bundle, which a driver does not.
    if !spirv.starts_with(&SPIRV_MAGIC) {
        return Err("the input is not SPIR-V".into());
    }
    let Selected {
        description,
        details,
        ..
    } = select(&spirv, spirv_version(state)).map_err(|error| error.to_string())?;
    Ok(Part {
        spirv: spirv.into(),
        description,
        details,
    })
}

/// # Safety
///
/// As for [`build`].
unsafe fn options(input: &Input, details: &Details, log: &mut String) -> Result<ZeBuild> {
    let mut options = ZeBuild::default();
    if !input.flags.is_null() {
        // SAFETY: by the contract.
        options.flags = unsafe { c_text(input.flags) }?;
    }
    // SAFETY: by the contract.
    let Some(given) = unsafe { input.constants.as_ref() }.filter(|it| it.numConstants > 0) else {
        return Ok(options);
    };
    not_null(given.pConstantIds)?;
    not_null(given.pConstantValues)?;
    let count = given.numConstants as usize;
    // SAFETY: by the contract, both arrays have that length.
    let (ids, values) = unsafe {
        (
            array(given.pConstantIds, count),
            array(given.pConstantValues, count),
        )
    };
    for (&id, &value) in ids.iter().zip(values) {
        let Some(constant) = details
            .spec_constants
            .iter()
            .find(|constant| constant.id == id)
        else {
            log.push_str(&format!(
                "error: the module has no specialization constant {id}\n"
            ));
            return Err(BUILD_FAILURE.into());
        };
        // SAFETY: by the contract, a value has the size of its constant.
        let value = unsafe { bytes(value, constant.size) }?;
        options.constants.push((
            id,
            value
                .iter()
                .rev()
                .fold(0, |high, &byte| high << 8 | u64::from(byte)),
        ));
    }
    Ok(options)
}
