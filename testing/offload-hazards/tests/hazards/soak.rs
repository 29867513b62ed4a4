//! Many threads work on every backend at once for a long time, and nothing grows.
//!
//! `OFFLOAD_SOAK_SECONDS` sets how long. Contexts, queues, modules and buffers that all threads share
//! live throughout, so that whatever piles up in them shows.

use std::time::{Duration, Instant};
use std::{fs, thread};

use offload::{Buffer, Device, Kernel, Launch, Queue, Result, cpu};
use offload_kernels::saxpy;
use offload_sim::Simulator;

use crate::rig::{Saxpy, load_saxpy, number_in};
use crate::targets::EVERY_VENDOR;
use crate::{allocations, child};

const THREADS: u64 = 32;
const SAMPLES: u32 = 12;
const LEN: usize = 256;

/// A device, and what every thread shares on it.
struct SharedDevice {
    device: Device,
    queues: [Queue; 2],
    saxpy: Kernel<Saxpy>,
    ones: Buffer<f32>,
}

impl SharedDevice {
    fn new(device: Device) -> Result<Self> {
        let queues = [device.queue()?, device.queue()?];
        Ok(Self {
            saxpy: load_saxpy(&device)?,
            ones: queues[0].upload(&[1.0; LEN])?,
            queues,
            device,
        })
    }
}

/// Adds to a new buffer in a random way, moves it to a random device, and checks it there.
fn round(devices: &[SharedDevice], random: &mut fastrand::Rng) -> Result<()> {
    let [here, there] = [(); 2].map(|()| &devices[random.usize(..devices.len())]);
    let own_queue = (random.u8(..8) == 0)
        .then(|| here.device.queue())
        .transpose()?;
    let own_kernel = (random.u8(..16) == 0)
        .then(|| load_saxpy(&here.device))
        .transpose()?;
    let first = own_queue
        .as_ref()
        .unwrap_or(&here.queues[random.usize(..2)]);
    let second = &here.queues[random.usize(..2)];
    let kernel = own_kernel.as_ref().unwrap_or(&here.saxpy);

    let len = random.usize(1..=LEN);
    let start = f32::from(random.u8(..));
    let mut sums = if random.bool() {
        first.alloc(len)?
    } else {
        first.alloc_ordered(len)?
    };
    first.fill(&mut sums, start)?;
    let launch = Launch::linear(len, 64);
    let arguments = (2.0, &here.ones, &mut sums, len as u32);
    if random.u8(..8) == 0 {
        let mut recording = second.record();
        // SAFETY: both buffers have at least `len` elements.
        unsafe { recording.launch(kernel, launch, arguments) }?;
        second.replay(&recording.finish()?)?;
    } else {
        // SAFETY: as above.
        unsafe { second.launch(kernel, launch, arguments) }?;
    }

    let sums = match random.u8(..8) {
        0 => return first.callback(move || drop(sums)),
        1 => return first.download_async(sums).map(drop),
        2 => pollster::block_on(first.download_async(sums)?)?,
        3 => {
            let mut registered = here.device.context()?.register(vec![0.0; len])?;
            first.copy(&mut registered, sums)?;
            registered.into_vec()?
        }
        4 => {
            let mut pinned = here.device.alloc_pinned(len)?;
            first.copy(&mut pinned, sums)?;
            first.event()?.fence().wait()?;
            pinned.read()?.to_vec()
        }
        5 => {
            let mut theirs = there.device.alloc(len)?;
            first.copy(&mut theirs, sums)?;
            there.queues[0].download(theirs)?
        }
        _ => first.download(sums)?,
    };
    assert_eq!(sums, vec![start + 2.0; len]);
    Ok(())
}

/// What the process holds while it is at rest.
#[derive(Clone, Copy, Debug)]
struct Sample {
    /// What the library and this test have on the heap.
    own_bytes: usize,
    /// In use on the heap, where the simulators keep their memory too.
    heap_bytes: usize,
    handles: usize,
    threads: usize,
    files: usize,
}

impl Sample {
    fn take(devices: &[SharedDevice], simulators: &[Simulator]) -> Result<Self> {
        for shared in devices {
            shared
                .queues
                .iter()
                .try_for_each(|queue| queue.synchronize())?;
        }
        for shared in devices {
            let context = shared.device.context()?;
            context.trim_pool()?;
            let failures = context.take_cleanup_errors();
            assert!(failures.is_empty(), "{failures:?}");
        }
        let handles = simulators.iter().map(|sim| sim.ledger().live.len()).sum();
        let entries = |folder| fs::read_dir(folder).unwrap().count();
        // SAFETY: `mallinfo2` has no preconditions.
        let heap = unsafe { libc::mallinfo2() };
        Ok(Self {
            own_bytes: allocations::all_live_bytes(),
            heap_bytes: heap.uordblks + heap.hblkhd,
            handles,
            threads: entries("/proc/self/task"),
            files: entries("/proc/self/fd"),
        })
    }
}

/// Pools of events and signals keep the most that was ever needed at once, so a later peak can still
/// add to them. The allowance for that is the same however long the run is.
fn assert_flat(samples: &[Sample]) {
    let third = samples.len() / 3;
    let growth = |count: fn(&Sample) -> usize| {
        let early = samples[..third].iter().map(count).max().unwrap();
        let late = samples[2 * third..].iter().map(count).min().unwrap();
        late.saturating_sub(early)
    };
    assert!(
        growth(|it| it.own_bytes) <= 256 << 10,
        "the library's memory grew"
    );
    assert!(growth(|it| it.heap_bytes) <= 2 << 20, "the heap grew");
    assert!(growth(|it| it.handles) <= 256, "driver handles piled up");
    assert!(growth(|it| it.threads) <= 4, "threads piled up");
    assert_eq!(growth(|it| it.files), 0, "open files piled up");
}

fn soak(duration: Duration) -> Result<()> {
    let mut devices = Vec::new();
    let mut simulators = Vec::new();
    for vendor in EVERY_VENDOR {
        let sim = (vendor.builder)().register(saxpy::IMAGE).build();
        for device in (vendor.devices)(sim.path())?.into_iter().take(2) {
            devices.push(SharedDevice::new(device)?);
        }
        simulators.push(sim);
    }
    devices.push(SharedDevice::new(cpu::Device::host().into())?);

    let mut rounds = 0;
    let mut samples = Vec::new();
    for period in 0..SAMPLES {
        let devices = &devices[..];
        let end = Instant::now() + duration / SAMPLES;
        let work = move |seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            let time_left = std::iter::repeat_with(Instant::now).take_while(|now| *now < end);
            time_left
                .map(|_| round(devices, &mut random).unwrap())
                .count()
        };
        rounds += thread::scope(|scope| {
            let seeds = (0..THREADS).map(|thread| u64::from(period) * THREADS + thread);
            let threads = Vec::from_iter(seeds.map(|seed| scope.spawn(move || work(seed))));
            threads
                .into_iter()
                .map(|it| it.join().unwrap())
                .sum::<usize>()
        });
        samples.push(Sample::take(devices, &simulators)?);
        println!("after {rounds} rounds: {:?}", samples[period as usize]);
    }
    assert_flat(&samples);
    drop(devices);
    simulators.iter().for_each(Simulator::assert_clean);
    Ok(())
}

#[test]
fn memory_handles_and_threads_stay_flat() -> anyhow::Result<()> {
    let duration = Duration::from_secs(number_in("OFFLOAD_SOAK_SECONDS").unwrap_or(3));
    let name = "soak::memory_handles_and_threads_stay_flat";
    child::run(name, |_| {}, || Ok(soak(duration)?))
}
