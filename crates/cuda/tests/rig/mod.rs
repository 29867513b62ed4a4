//! A simulated CUDA device for a test, and short ways to use it.
#![allow(
    dead_code,
    unused_macros,
    reason = "each test program uses its own part"
)]

use cuda::{Context, Driver, Function, In, InOut, Result, Stream};
use offload_kernels::saxpy;
use offload_sim::{Builder, Simulator};

/// Makes a raw call, which must succeed.
macro_rules! raw {
    ($driver:expr, $function:ident($($argument:expr),*)) => {{
        let function = $driver.as_raw().$function.unwrap();
        // SAFETY: each test passes valid host memory. The simulator checks handles and device addresses.
        assert_eq!(unsafe { function($($argument),*) }, cuda::sys::CUresult::CUDA_SUCCESS, stringify!($function));
    }};
}

pub type Saxpy = Function<(f32, In<f32>, InOut<f32>, u32)>;

pub fn machine() -> Builder {
    Builder::cuda().register(saxpy::IMAGE)
}

pub fn driver(sim: &Simulator) -> Result<Driver> {
    // SAFETY: the library is the simulator.
    unsafe { Driver::open(sim.path()) }
}

/// Runs `test` with a stream on the first device, and then checks that the ledger is clean.
pub fn on(machine: Builder, test: impl FnOnce(&Simulator, &Context, &Stream)) {
    let sim = machine.build();
    {
        let context = driver(&sim).unwrap().device(0).unwrap().context().unwrap();
        test(&sim, &context, &context.queue().unwrap());
    }
    sim.assert_clean();
}

pub fn load_saxpy(context: &Context) -> Result<Saxpy> {
    // SAFETY: this is our own kernel.
    unsafe { context.load(saxpy::PTX) }?.kernel(saxpy::SAXPY)
}
