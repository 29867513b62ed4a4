//! Where the tests run, and the check that `ptxas` accepts what they load.

use std::fs;
use std::process::Command;

use cuda::{Context, Driver, Module, Stream};
use offload_sim::{Builder, Simulator};

pub const HEADER: &str = ".version 8.1\n.target sm_90\n.address_size 64\n";

pub struct Device {
    pub stream: Stream,
    pub context: Context,
    pub sim: Option<Simulator>,
}

impl Device {
    /// The GPU if `REAL_GPU` is set, and otherwise the simulator.
    pub fn chosen() -> Self {
        match std::env::var_os("REAL_GPU") {
            Some(_) => Self::real(),
            None => Self::simulated(Builder::cuda()),
        }
    }

    pub fn real() -> Self {
        Self::open(Driver::system().unwrap(), None)
    }

    pub fn simulated(machine: Builder) -> Self {
        let sim = machine.compute_capability(9, 0).build();
        // SAFETY: the library is the simulator.
        Self::open(unsafe { Driver::open(sim.path()) }.unwrap(), Some(sim))
    }

    fn open(driver: Driver, sim: Option<Simulator>) -> Self {
        let context = driver.device(0).unwrap().context().unwrap();
        Self {
            stream: context.queue().unwrap(),
            context,
            sim,
        }
    }

    /// Loads `ptx`, which must also pass the assembler that `PTXAS` names, if it names one.
    pub fn load(&self, ptx: &str) -> Module {
        if std::env::var_os("PTXAS").is_some() {
            assemble(ptx, 0);
        }
        // SAFETY: only a simulator is given a wrong kernel, and it checks every access.
        unsafe { self.context.load(ptx) }.unwrap()
    }
}

/// The cubin that `PTXAS` makes of `ptx`.
pub fn assemble(ptx: &str, optimization: u32) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let [input, cubin] = ["test.ptx", "test.cubin"].map(|name| folder.path().join(name));
    fs::write(&input, ptx).unwrap();
    let mut ptxas = Command::new(std::env::var_os("PTXAS").expect("PTXAS is not set"));
    ptxas.args(["--gpu-name=sm_90", &format!("--opt-level={optimization}")]);
    let output = ptxas.arg("-o").args([&cubin, &input]).output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    fs::read(cubin).unwrap()
}

/// A module whose kernel `k` runs `body`, after `declarations`.
///
/// `input` and `output` are the kernel's buffers, `tid` is the item's index in its group, and `out`
/// points to the item's own word of `output`.
pub fn module(declarations: &str, body: &str) -> String {
    format!(
        "{HEADER}{declarations}
        .visible .entry k(.param .u64 p0, .param .u64 p1) {{
            .reg .pred %p<4>; .reg .b32 %r<8>, tid, group; .reg .b64 %d<8>, input, output, out;
            ld.param.u64 input, [p0]; ld.param.u64 output, [p1];
            mov.u32 tid, %tid.x; mov.u32 group, %ctaid.x; mov.u32 %r0, %ntid.x;
            mad.lo.u32 %r0, group, %r0, tid; mad.wide.u32 out, %r0, 4, output;
            {body}
            ret;
        }}"
    )
}
