//! Times each thing that a program can have many of, at one count and at ten times that.
//!
//! `scaling [COUNT [FILTER]]` prints the process's CPU time for both, and their ratio. On the GPUs'
//! simulators that includes the simulator's own time.

#[cfg(target_os = "linux")]
fn main() {
    measure::all();
}

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("the simulators need Linux");
}

#[cfg(target_os = "linux")]
mod measure {
    use std::env;
    use std::pin::Pin;
    use std::task::{Context, Waker};

    use offload::{Argument, Buffer, Device, Launch, Reaching, Result, Source, Target};
    use offload::{Queue, cpu, cuda, hsa, ze};
    use offload_kernels::saxpy::{IMAGE, SAXPY};
    use offload_sim::{Builder, Simulator};

    type Job = fn(&Device, usize) -> Result<()>;

    const JOBS: [(&str, Job); 12] = [
        ("buffers", buffers),
        ("pinned buffers", pinned_buffers),
        ("fences", fences),
        ("awaiting tasks", awaiting_tasks),
        ("callbacks", callbacks),
        ("modules", modules),
        ("graphs", graphs),
        ("steps of a graph", steps_of_a_graph),
        ("reached buffers", reached_buffers),
        ("queues in a row", queues_in_a_row),
        ("queues that read", queues_that_read),
        ("queues that write", queues_that_write),
    ];

    pub fn all() {
        let mut args = env::args().skip(1);
        let count = args.next().map_or(1000, |n| n.parse().expect("a count"));
        let filter = args.next().unwrap_or_default();
        for backend in ["cpu", "cuda", "hsa", "ze"] {
            for (name, job) in JOBS {
                let label = format!("{backend}: {name}");
                if label.contains(&filter) {
                    let few = seconds(backend, job, count);
                    match few.and_then(|few| Ok((few, seconds(backend, job, 10 * count)?))) {
                        Ok((few, many)) => {
                            println!("{label:24} {few:8.3} s {many:8.3} s {:6.1}x", many / few);
                        }
                        // A driver may have a limit, as HSA has on queues.
                        Err(error) => println!("{label:24} {error}"),
                    }
                }
            }
        }
    }

    fn seconds(backend: &str, job: Job, count: usize) -> Result<f64> {
        let (_simulator, device) = open(backend)?;
        let start = cpu_seconds();
        job(&device, count)?;
        Ok(cpu_seconds() - start)
    }

    fn open(backend: &str) -> Result<(Option<Simulator>, Device)> {
        let builder = match backend {
            "cuda" => Builder::cuda(),
            "hsa" => Builder::hsa(),
            "ze" => Builder::ze(),
            _ => return Ok((None, cpu::Device::host().create_context()?.into())),
        };
        let simulator = builder.register(IMAGE).build();
        let path = simulator.path();
        // SAFETY: the library is the simulator of that driver.
        let first = unsafe {
            match backend {
                "cuda" => cuda::Driver::open(path)?.devices().next().map(Into::into),
                "hsa" => hsa::Runtime::open(path)?.devices().next().map(Into::into),
                _ => ze::Loader::open(path)?.devices().next().map(Into::into),
            }
        };
        Ok((Some(simulator), first.expect("a simulator has a device")))
    }

    fn cpu_seconds() -> f64 {
        let mut time = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: the pointer is valid.
        unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
        time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
    }

    fn many<T>(count: usize, mut make: impl FnMut() -> Result<T>) -> Result<Vec<T>> {
        (0..count).map(|_| make()).collect()
    }

    fn buffers(device: &Device, count: usize) -> Result<()> {
        let queue = device.queue()?;
        many(count, || queue.upload(&[1u8; 64])).map(drop)
    }

    fn pinned_buffers(device: &Device, count: usize) -> Result<()> {
        let (queue, source) = (device.queue()?, device.alloc::<u8>(64)?);
        let mut targets = many(count, || device.alloc_pinned(64))?;
        (targets.iter_mut()).try_for_each(|target| queue.copy(target, &source))
    }

    fn fences(device: &Device, count: usize) -> Result<()> {
        let queue = device.queue()?;
        let fences = many(count, || queue.fence())?;
        fences.iter().try_for_each(|fence| fence.wait())
    }

    fn awaiting_tasks(device: &Device, count: usize) -> Result<()> {
        let (queue, (open, gate)) = (device.queue()?, std::sync::mpsc::channel::<()>());
        queue.callback(move || _ = gate.recv())?;
        let fence = queue.fence()?;
        let mut futures = many(count, || Ok(fence.clone().into_future()))?;
        for future in &mut futures {
            _ = Pin::new(future).poll(&mut Context::from_waker(Waker::noop()));
        }
        drop(open);
        futures.into_iter().try_for_each(pollster::block_on)
    }

    fn callbacks(device: &Device, count: usize) -> Result<()> {
        let queue = device.queue()?;
        many(count, || queue.callback(|| {})).map(drop)
    }

    fn modules(device: &Device, count: usize) -> Result<()> {
        // SAFETY: the image is our own.
        many(count, || unsafe { device.load(IMAGE) }?.kernel(SAXPY)).map(drop)
    }

    fn graphs(device: &Device, count: usize) -> Result<()> {
        let (queue, mut target) = (device.queue()?, device.alloc::<u32>(16)?);
        let graphs = many(count, || {
            let mut recording = queue.record();
            recording.fill(&mut target, 0)?;
            recording.finish()
        })?;
        graphs.iter().try_for_each(|graph| queue.replay(graph))
    }

    fn steps_of_a_graph(device: &Device, count: usize) -> Result<()> {
        let queue = device.queue()?;
        let mut targets = many(count, || device.alloc_pinned::<u32>(1))?;
        let mut recording = queue.record();
        for (target, value) in targets.iter_mut().zip(0..) {
            recording.fill(target, value)?;
        }
        let lent = targets.iter_mut().map(|it| Argument::in_out(it.view_mut()));
        queue.replay_with(&recording.finish()?, Vec::from_iter(lent))
    }

    fn reached_buffers(device: &Device, count: usize) -> Result<()> {
        let (queue, buffers) = (device.queue()?, many(count, || device.alloc::<u8>(1))?);
        let (x, mut y) = (device.alloc(1)?, device.alloc(1)?);
        let reached = Vec::from_iter(buffers.iter().map(|it| Argument::input(it.view())));
        let args = Reaching::new((1.0, &x, &mut y, 1), reached);
        // SAFETY: the image is our own, and both buffers have one element.
        unsafe { queue.launch(&device.load(IMAGE)?.kernel(SAXPY)?, one_item(), args) }
    }

    fn one_item() -> Launch {
        Launch::linear(1, 1)
    }

    /// Calls `each` with a function that adds one buffer, always the same, to another.
    fn with_saxpy<R>(
        device: &Device,
        each: impl FnOnce(&dyn Fn(&Queue, &mut Buffer<f32>) -> Result<()>) -> Result<R>,
    ) -> Result<()> {
        // SAFETY: the image is our own.
        let (saxpy, x) = (
            unsafe { device.load(IMAGE) }?.kernel(SAXPY)?,
            device.alloc(1)?,
        );
        // SAFETY: both buffers have one element.
        each(&|queue, y| unsafe { queue.launch(&saxpy, one_item(), (1.0, &x, y, 1)) }).map(drop)
    }

    fn queues_in_a_row(device: &Device, count: usize) -> Result<()> {
        let mut y = device.alloc(1)?;
        with_saxpy(device, |add| many(count, || add(&device.queue()?, &mut y)))
    }

    fn queues_that_read(device: &Device, count: usize) -> Result<()> {
        with_saxpy(device, |add| {
            many(count, || {
                let (queue, mut y) = (device.queue()?, device.alloc(1)?);
                add(&queue, &mut y).map(|()| (queue, y))
            })
        })
    }

    fn queues_that_write(device: &Device, count: usize) -> Result<()> {
        let (queues, mut y) = (many(count, || device.queue())?, device.alloc(1)?);
        with_saxpy(device, |add| {
            queues.iter().try_for_each(|queue| add(queue, &mut y))
        })
    }
}
