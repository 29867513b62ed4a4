//! Simulators with our kernels, and short ways to use them.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use offload_core::host::Group;
use offload_core::{HostKernel, Image};
pub use offload_expect::assert_fails;
use offload_kernels::{conformance, globals, saxpy};
use offload_sim::{Builder, Mode, Simulator};
use ze::sys::ze_result_t;
use ze::{Context, Launch, Loader, Module, ModuleDesc, Queue, Result};

pub const IMPORTER: &[u8] = include_bytes!("../fixtures/importer.spv");
pub const EXPORTER: &[u8] = include_bytes!("../fixtures/exporter.spv");
pub const CONSTANT: &[u8] = include_bytes!("../fixtures/constant.spv");

/// A code after which the device still works.
pub const UNKNOWN: u32 = ze_result_t::ZE_RESULT_ERROR_UNKNOWN.0;

fn call_twice(_: &Group, value: &[AtomicU32]) {
    value[0].store(2 * value[0].load(Relaxed), Relaxed);
}

const LINKED_KERNELS: &[HostKernel] = &[HostKernel::new("call_twice", &call_twice)];

/// Runs each listed function in both API versions, with the builder of such a simulator.
macro_rules! in_both_versions {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn api_1_3() {
                super::$name($crate::rig::with_kernels(offload_sim::Builder::ze_old()));
            }

            #[test]
            fn api_1_12() {
                super::$name($crate::rig::with_kernels(offload_sim::Builder::ze()));
            }
        }
    )*};
}

pub fn with_kernels(builder: Builder) -> Builder {
    let linked = Image::new(&[]).with_host(LINKED_KERNELS);
    let images = [saxpy::IMAGE, conformance::IMAGE, globals::IMAGE, linked];
    images.into_iter().fold(builder, Builder::register)
}

pub fn open(sim: &Simulator) -> Result<Loader> {
    // SAFETY: the library is a Level Zero driver.
    unsafe { Loader::open(sim.path()) }
}

/// Runs `test` with a queue on the first device, and then checks that the ledger is clean.
#[track_caller]
pub fn run(builder: Builder, test: impl FnOnce(&Simulator, &Queue) -> Result<()>) {
    let sim = builder.build();
    let context = open(&sim).and_then(|loader| loader.device(0)?.context());
    test(&sim, &context.and_then(|context| context.queue()).unwrap()).unwrap();
    sim.assert_clean();
}

pub fn load(context: &Context, image: &[u8]) -> Result<Module> {
    // SAFETY: the simulator runs no code from an image.
    unsafe { context.load(image) }
}

pub fn build(context: &Context, desc: ModuleDesc<'_>) -> Result<Module> {
    // SAFETY: as above.
    unsafe { context.build(&desc) }
}

pub fn link(context: &Context, images: &[&[u8]]) -> Result<Module> {
    let descs: Vec<_> = images.iter().map(|image| ModuleDesc::new(image)).collect();
    // SAFETY: as above.
    unsafe { context.link(&descs) }
}

/// Runs the saxpy of `module` on `queue`, and checks the result.
pub fn run_saxpy(queue: &Queue, module: &Module) -> Result<()> {
    let kernel = module.kernel(saxpy::SAXPY)?;
    let (x, mut y) = (queue.upload(&[1.0; 10])?, queue.upload(&[10.0; 10])?);
    // SAFETY: both buffers have 10 elements.
    unsafe { queue.launch(&kernel, Launch::linear(10, 4), (2.0, &x, &mut y, 10)) }?;
    assert_eq!(queue.download(&y)?, [12.0; 10]);
    Ok(())
}

/// Makes every wait for a queue or an event fail from now on.
pub fn fail_waits(sim: &Simulator, queue: &Queue) {
    sim.fail("zeEventHostSynchronize", Mode::FromThenOn, UNKNOWN);
    let api = queue.context().device().driver().loader().as_raw();
    if api.zeCommandListHostSynchronize.is_some() {
        sim.fail("zeCommandListHostSynchronize", Mode::FromThenOn, UNKNOWN);
    }
}

/// The driver calls that `work` makes, in order.
pub fn calls_during<R>(sim: &Simulator, work: impl FnOnce() -> R) -> (R, Vec<String>) {
    let before = sim.calls();
    (work(), sim.calls().since(&before).in_order().to_vec())
}
