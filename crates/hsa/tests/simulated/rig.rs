//! A fresh simulator for each test, and the kernels of `fixtures/dispatch.cl`.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc;
use std::time::Duration;
use std::{slice, thread};

use hsa::sys::hsa_kernel_dispatch_packet_t;
use hsa::{Context, Kernel, KernelName, Queue, Result, Runtime, Signature};
use offload_core::host::Group;
use offload_core::{HostKernel, Image};
pub use offload_expect::{assert_fails, eventually};
use offload_kernels::conformance;
use offload_sim::{Builder, Simulator};

pub const VERSION_4: &[u8] = include_bytes!("../fixtures/dispatch-v4.hsaco");
pub const VERSION_5: &[u8] = include_bytes!("../fixtures/dispatch-v5.hsaco");
pub const VERSION_6: &[u8] = include_bytes!("../fixtures/dispatch-v6.hsaco");

/// A processor for which the crate has no fill and copy kernels.
pub const UNKNOWN_GPU: &str = "gfx9999";

fn do_nothing(_: &Group, _: &[u64]) {}

fn wide(_: &Group, out: &[AtomicU32], index: u32, values: [u32; 1000]) {
    out[index as usize].store(values[999], Ordering::Relaxed);
}

const CPU_BUILDS: &[HostKernel] = &[
    HostKernel::new("geometry", &do_nothing),
    HostKernel::new("fixed_group", &do_nothing),
    HostKernel::new("grow_stack", &do_nothing),
    HostKernel::new("wide", &wide),
];

pub fn builder() -> Builder {
    (Builder::hsa().register(conformance::IMAGE)).register(Image::new(&[]).with_host(CPU_BUILDS))
}

pub fn start(sim: &Simulator) -> Result<Runtime> {
    // SAFETY: the library is a simulator.
    unsafe { Runtime::open(sim.path()) }
}

pub fn queue_on(sim: &Simulator, device: usize) -> Queue {
    let agent = start(sim).unwrap().device(device).unwrap();
    agent.context().unwrap().queue().unwrap()
}

/// Runs `test` with a queue on the first GPU, and then checks that the ledger is clean.
pub fn run(builder: Builder, test: impl FnOnce(&Simulator, &Queue)) {
    let sim = builder.build();
    test(&sim, &queue_on(&sim, 0));
    sim.assert_clean();
}

pub fn find<'a, S: Signature>(
    context: &Context,
    image: &[u8],
    name: impl Into<KernelName<'a, S>>,
) -> Result<Kernel<S>> {
    // SAFETY: a simulator runs no code from the image.
    unsafe { context.load(image) }?.kernel(name)
}

/// How many packets have been written to `queue`.
pub fn write_index(queue: &Queue) -> u64 {
    let api = queue.context().device().runtime().as_raw();
    // SAFETY: the queue is live.
    unsafe { api.hsa_queue_load_write_index_scacquire.unwrap()(queue.as_raw()) }
}

/// The newest dispatch on `queue`, and the first `bytes` of its arguments.
pub fn newest_dispatch(queue: &Queue, bytes: usize) -> (hsa_kernel_dispatch_packet_t, Vec<u8>) {
    // SAFETY: the ring and the kernarg memory are live, and nobody is writing to them.
    unsafe {
        let raw = *queue.as_raw();
        let packets = raw.base_address.cast::<hsa_kernel_dispatch_packet_t>();
        // A marker's barriers may follow it. They have no signal in the place of the arguments.
        let packet = (0..write_index(queue))
            .rev()
            .map(|index| *packets.add((index % u64::from(raw.size)) as usize))
            .find(|packet| !packet.kernarg_address.is_null())
            .unwrap();
        (
            packet,
            slice::from_raw_parts(packet.kernarg_address.cast(), bytes).to_vec(),
        )
    }
}

/// Runs `wait` on a thread of its own, and gives a function that fails the test if it hangs.
pub fn must_end<T: Send + 'static>(
    wait: impl FnOnce() -> T + Send + 'static,
) -> impl FnOnce() -> T {
    let (ended, outcome) = mpsc::channel();
    thread::spawn(move || ended.send(wait()));
    move || (outcome.recv_timeout(Duration::from_secs(60))).expect("the wait should end")
}
