//! A loaded module's PTX and variables.

use std::sync::Arc;

use offload_image::cuda::Selected;
use offload_interpreter::{Fault, ptx};

use super::device::compute_capability;
use crate::engine::globals::Globals;
use crate::engine::image_launch::Runner;
use crate::engine::{Handle, State};

const MACHINE_CODE: &str = "its image has no PTX, and machine code cannot be run. \
    Load PTX, or give it a CPU build with `Simulator::register` or OFFLOAD_SIM_KERNELS";

#[derive(Default)]
pub(super) struct DeviceCode {
    pub globals: Arc<Globals>,
    /// None if the image has no PTX.
    ptx: Option<Result<ptx::Module, String>>,
    /// The address of each of the PTX's variables.
    variables: Vec<u64>,
}

impl DeviceCode {
    /// Gives `module` its variables, with their first values. Gives `None` if memory is full.
    pub fn load(
        state: &mut State,
        module: Handle,
        device: usize,
        image: &Selected,
    ) -> Option<Self> {
        let (kernels, declared) = (&image.description.kernels, &image.description.globals);
        let kernels: Vec<_> = kernels.iter().map(|kernel| &*kernel.name).collect();
        let text = image.ptx(compute_capability(state)).transpose();
        let ptx = text.map(|text| ptx::Module::parse(text.map_err(|it| it.to_string())?));
        let variables = match &ptx {
            Some(Ok(ptx)) => ptx.variables(),
            _ => &[],
        };

        let sizes = variables.iter().map(|it| (&*it.name, it.size));
        let sizes: Vec<_> = sizes
            .chain(declared.iter().map(|it| (&*it.name, it.size)))
            .collect();
        let globals = state.load_globals(module, device, &sizes, &kernels)?;
        let addresses = variables.iter().map(|it| globals.address(&it.name));
        let addresses: Vec<_> = addresses.collect::<Option<_>>()?;
        for variable in variables {
            state.initialize_global(
                &globals,
                &variable.name,
                &variable.initial_value(&addresses),
            );
        }
        Some(Self {
            globals: globals.into(),
            ptx,
            variables: addresses,
        })
    }

    /// What `kernel` declares. Machine code is taken to declare nothing.
    pub fn resources(&self, kernel: &str) -> ptx::Resources {
        self.ptx()
            .map(|ptx| ptx.resources(kernel))
            .unwrap_or_default()
    }

    /// Prepares a run on `arguments`, or says why there can be none.
    pub fn runner(self: &Arc<Self>, arguments: &[Vec<u8>]) -> Result<Runner, String> {
        self.ptx()?;
        let (code, arguments) = (self.clone(), arguments.to_vec());
        Ok(Box::new(move |launch| {
            let ptx = code
                .ptx()
                .map_err(|why| Fault::unsupported(launch.kernel, why))?;
            ptx.run(launch, &arguments, &code.variables).map(drop)
        }))
    }

    fn ptx(&self) -> Result<&ptx::Module, &str> {
        let parsed = self.ptx.as_ref().ok_or(MACHINE_CODE)?;
        parsed.as_ref().map_err(String::as_str)
    }
}
