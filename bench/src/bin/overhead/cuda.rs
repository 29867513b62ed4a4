//! The rows on the do-nothing CUDA driver.

use std::hint::black_box;
use std::sync::{Arc, Barrier};
use std::time::Instant;
use std::{ptr, thread};

use anyhow::{Context, Result, anyhow};
use cudarc::driver::{CudaContext, CudaStream, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
use offload::{Buffer, Device, Graph, Launch, Queue};
use offload_bench::{Side, call};

use crate::kernels;
use crate::meter::{Figures, Meter};
use crate::peer::Peer;
use crate::rust_kernels::Add;
use crate::workload::{self, AddKernel, Adder, GROUP_SIZE, ITEMS, load_add};

const SMALL: usize = 64;
const GRAPH_LAUNCHES: usize = 100;
const CROWDS: [usize; 2] = [100_000, 100];

fn device() -> Result<Device> {
    Ok(Device::named("cuda")?)
}

fn cudarc_stream() -> Result<Arc<CudaStream>> {
    Ok(CudaContext::new(0)?.new_stream()?)
}

fn ptx() -> Result<Vec<u8>> {
    Ok(offload_image::cuda::select(kernels::IMAGE.gpu(), (8, 0))?
        .bytes
        .into_owned())
}

fn liboffload(meter: &Meter) -> Result<Peer> {
    Peer::start(meter, "libpeer_liboffload.so", &ptx()?)
}

fn our_launch(device: &Device) -> Result<Side<'static>> {
    let (add, mut adder) = (load_add(device)?, Adder::new(device)?);
    Ok(Side::each(move || adder.launch(&add)))
}

fn our_allocation(queue: &Queue) -> Side<'_> {
    Side::each(|| {
        black_box(&queue.alloc::<u8>(black_box(SMALL))?);
        anyhow::Ok(())
    })
}

fn our_safe_launch(device: &Device) -> Result<Side<'static>> {
    let (add, mut adder) = (Add::load(device)?, Adder::new(device)?);
    Ok(Side::each(move || {
        add.launch(&adder.queue, &adder.a, &adder.b, &mut adder.sum)
    }))
}

pub fn launch(meter: &Meter) -> Result<Figures> {
    beside_cudarc::<1>(meter, our_launch(&device()?)?)
}

pub fn safe_launch(meter: &Meter) -> Result<Figures> {
    beside_cudarc::<1>(meter, our_safe_launch(&device()?)?)
}

pub fn safe_launch_beside_unsafe(meter: &Meter) -> Result<Figures> {
    let device = device()?;
    meter.compare(our_safe_launch(&device)?, our_launch(&device)?)
}

pub fn alternating_launches(meter: &Meter) -> Result<Figures> {
    let device = device()?;
    let (add, mut adder, other) = (load_add(&device)?, Adder::new(&device)?, device.queue()?);
    let mut turn = 0;
    let ours = Side::each(|| {
        turn ^= 1;
        adder.launch_on(Some(&other).filter(|_| turn == 1), &add)
    });
    beside_cudarc::<2>(meter, ours)
}

/// The peer's launches take turns on its streams.
fn beside_cudarc<const STREAMS: usize>(meter: &Meter, ours: Side<'_>) -> Result<Figures> {
    let stream = cudarc_stream()?;
    let (streams, mut turn) = ([stream.clone(), stream.context().new_stream()?], 0);
    let add = stream
        .context()
        .load_module(Ptx::from_binary(ptx()?))?
        .load_function("add")?;
    let buffer = || stream.alloc_zeros::<f32>(ITEMS as usize);
    let (a, b, mut sum) = (buffer()?, buffer()?, buffer()?);
    let peer = Side::each(|| {
        let n = black_box(ITEMS);
        let shape = LaunchConfig {
            grid_dim: (n.div_ceil(GROUP_SIZE), 1, 1),
            block_dim: (GROUP_SIZE, 1, 1),
            shared_mem_bytes: 0,
        };
        turn = (turn + 1) % STREAMS;
        let mut launch = streams[turn].launch_builder(&add);
        // SAFETY: `add` touches the first `n` elements of each buffer, and writes only `sum`.
        unsafe { launch.arg(&a).arg(&b).arg(&mut sum).arg(&n).launch(shape) }.map(drop)
    });
    meter.compare(ours, peer)
}

pub fn allocate(meter: &Meter) -> Result<Figures> {
    let stream = cudarc_stream()?;
    let peer = Side::each(|| {
        // SAFETY: the memory is never read.
        black_box(&unsafe { stream.alloc::<u8>(black_box(SMALL)) }?);
        anyhow::Ok(())
    });
    meter.compare(our_allocation(&device()?.queue()?), peer)
}

pub fn temporary(meter: &Meter) -> Result<Figures> {
    let device = device()?;
    let (add, adder) = (load_add(&device)?, Adder::new(&device)?);
    let ours = Side::each(|| {
        let (queue, n) = (&adder.queue, black_box(ITEMS));
        let mut sum = queue.alloc(n as usize)?;
        let arguments = (&adder.a, &adder.b, &mut sum, n);
        // SAFETY: `add` touches the first `n` elements of each buffer, and writes only `sum`.
        unsafe { queue.launch(&add, Launch::linear(n, GROUP_SIZE), arguments) }
    });

    let stream = cudarc_stream()?;
    let module = stream.context().load_module(Ptx::from_binary(ptx()?))?;
    let add = module.load_function("add")?;
    let buffer = || stream.alloc_zeros::<f32>(ITEMS as usize);
    let (a, b) = (buffer()?, buffer()?);
    let peer = Side::each(|| {
        let n = black_box(ITEMS);
        let shape = LaunchConfig {
            grid_dim: (n.div_ceil(GROUP_SIZE), 1, 1),
            block_dim: (GROUP_SIZE, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: as above, and the kernel does not read `sum`.
        unsafe {
            let mut sum = stream.alloc::<f32>(n as usize)?;
            let mut launch = stream.launch_builder(&add);
            launch
                .arg(&a)
                .arg(&b)
                .arg(&mut sum)
                .arg(&n)
                .launch(shape)
                .map(drop)
        }
    });
    meter.compare(ours, peer)
}

pub fn upload(meter: &Meter) -> Result<Figures> {
    let (device, stream) = (device()?, cudarc_stream()?);
    let (queue, source) = (device.queue()?, device.alloc_pinned::<u8>(SMALL)?);
    let mut target = device.alloc(SMALL)?;

    // SAFETY: the driver does not read it, and nothing else does.
    let peer_source = unsafe { stream.context().alloc_pinned::<u8>(SMALL) }?;
    let mut peer_target = stream.alloc_zeros(SMALL)?;
    meter.compare(
        Side::each(|| queue.copy(&mut target, &source)),
        Side::each(|| stream.memcpy_htod(&peer_source, &mut peer_target)),
    )
}

pub fn upload_slice(meter: &Meter) -> Result<Figures> {
    let (device, stream, source) = (device()?, cudarc_stream()?, [7u8; SMALL]);
    let (queue, mut target) = (device.queue()?, device.alloc(SMALL)?);
    let mut peer_target = stream.alloc_zeros(SMALL)?;
    meter.compare(
        Side::each(|| queue.copy_from_slice(&mut target, black_box(&source[..]))),
        Side::each(|| stream.memcpy_htod(black_box(&source[..]), &mut peer_target)),
    )
}

pub fn launch_and_wait(meter: &Meter) -> Result<Figures> {
    let peer = liboffload(meter)?;
    meter.compare(
        workload::launch_and_wait(&device()?)?,
        peer.side("launch_and_wait")?,
    )
}

pub fn allocate_beside_liboffload(meter: &Meter) -> Result<Figures> {
    let peer = liboffload(meter)?;
    meter.compare(
        our_allocation(&device()?.queue()?),
        peer.side("allocate_and_free")?,
    )
}

pub fn query_name(meter: &Meter) -> Result<Figures> {
    let (device, peer) = (device()?, liboffload(meter)?);
    let ours = Side::each(|| {
        black_box(black_box(&device).name());
        anyhow::Ok(())
    });
    meter.compare(ours, peer.side("query_name")?)
}

fn record(adder: &mut Adder, add: &AddKernel) -> Result<Graph> {
    let mut recording = adder.queue.record();
    for _ in 0..GRAPH_LAUNCHES {
        let arguments = (&adder.a, &adder.b, &mut adder.sum, ITEMS);
        // SAFETY: `add` touches the first `ITEMS` elements of each buffer, and writes only `sum`.
        unsafe { recording.launch(add, Launch::linear(ITEMS, GROUP_SIZE), arguments) }?;
    }
    Ok(recording.finish()?)
}

fn our_replay(device: &Device) -> Result<Side<'static>> {
    let mut adder = Adder::new(device)?;
    let graph = record(&mut adder, &load_add(device)?)?;
    Ok(Side::each(move || adder.queue.replay(&graph)))
}

pub fn replay(meter: &Meter) -> Result<Figures> {
    let device = device()?;
    let queue = device.queue()?;
    let stream = queue.as_cuda().context("not a CUDA queue")?;
    let (api, context) = (
        stream.context().device().driver().as_raw(),
        stream.context().as_raw(),
    );
    let stream = stream.as_raw();
    // SAFETY: this driver reads none of its arguments, so it needs no real graph.
    let peer = Side::each(|| unsafe {
        call!(api, cuCtxSetCurrent(context))?;
        call!(api, cuGraphLaunch(ptr::dangling_mut(), stream))
    });
    meter.compare(our_replay(&device)?, peer)
}

pub fn replay_beside_launches(meter: &Meter) -> Result<Figures> {
    let device = device()?;
    let (add, mut adder) = (load_add(&device)?, Adder::new(&device)?);
    let one_by_one = Side::each(|| (0..GRAPH_LAUNCHES).try_for_each(|_| adder.launch(&add)));
    meter.compare(our_replay(&device)?, one_by_one)
}

/// The threads share the context and the kernel, and split the launches between them.
pub fn two_threads(meter: &Meter) -> Result<Figures> {
    let device = device()?;
    let add = &load_add(&device)?;
    let side = |threads: usize| -> Result<_> {
        let mut adders = (0..threads)
            .map(|_| Adder::new(&device))
            .collect::<Result<Vec<_>>>()?;
        Ok(Side::self_measured(move |runs| {
            launch_in_parallel(&mut adders, add, runs)
        }))
    };
    meter.compare(side(2)?, side(1)?)
}

/// Returns the seconds from the first thread's start to the last one's end.
fn launch_in_parallel(adders: &mut [Adder], add: &AddKernel, runs: u64) -> Result<f64> {
    let (ready, share) = (
        Barrier::new(adders.len()),
        runs.div_ceil(adders.len() as u64),
    );
    let (origin, mut first, mut last) = (Instant::now(), f64::MAX, 0f64);
    let work = |adder: &mut Adder| {
        ready.wait();
        let start = origin.elapsed();
        (0..share)
            .try_for_each(|_| adder.launch(add))
            .map(|()| (start, origin.elapsed()))
    };
    thread::scope(|scope| {
        let threads: Vec<_> = adders
            .iter_mut()
            .map(|adder| scope.spawn(|| work(adder)))
            .collect();
        for thread in threads {
            let (start, end) = thread.join().map_err(|_| anyhow!("a thread panicked"))??;
            (first, last) = (first.min(start.as_secs_f64()), last.max(end.as_secs_f64()));
        }
        Ok(last - first)
    })
}

/// A context of its own, with `count` live buffers that all have work pending on the adder's queue.
fn crowded_context(count: usize) -> Result<(Adder, AddKernel, Vec<Buffer<u8>>)> {
    let device = Device::from(
        offload::cuda::Driver::system()?
            .device(0)?
            .create_context()?,
    );
    let adder = Adder::new(&device)?;
    let crowd = (0..count)
        .map(|_| adder.queue.alloc_zeroed(SMALL))
        .collect::<Result<_, _>>()?;
    Ok((adder, load_add(&device)?, crowd))
}

pub fn launch_in_a_crowd(meter: &Meter) -> Result<Figures> {
    let [mut many, mut few] = [crowded_context(CROWDS[0])?, crowded_context(CROWDS[1])?];
    let [many, few] = [&mut many, &mut few].map(|(adder, add, _)| Side::each(|| adder.launch(add)));
    meter.compare(many, few)
}

pub fn allocate_in_a_crowd(meter: &Meter) -> Result<Figures> {
    let contexts = [crowded_context(CROWDS[0])?, crowded_context(CROWDS[1])?];
    let [many, few] = contexts
        .each_ref()
        .map(|(adder, ..)| our_allocation(&adder.queue));
    meter.compare(many, few)
}
