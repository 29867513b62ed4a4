//! Safe code at its most awkward: it panics, calls back in, floods a queue or runs out of memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::panic::resume_unwind;
use std::pin::pin;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context as Task, Poll, Waker};
use std::thread;
use std::time::Duration;

use offload_cpu::host::Group;
use offload_cpu::{Buffer, Context, Device, ErrorKind, HostKernel, Image, Kernel, Launch, Queue};

/// Long enough for the slowest machine. Only a hang reaches it.
const PATIENCE: Duration = Duration::from_secs(120);

thread_local!(static LARGEST_ALLOCATION: Cell<usize> = const { Cell::new(usize::MAX) });

struct Limited;

#[global_allocator]
static ALLOCATOR: Limited = Limited;

// SAFETY: every call that is not refused is passed on to the system's allocator.
unsafe impl GlobalAlloc for Limited {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > LARGEST_ALLOCATION.get() {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn open() -> (Context, Queue) {
    let context = Device::host().create_context().unwrap();
    let queue = context.queue().unwrap();
    (context, queue)
}

fn launch(queue: &Queue, kernel: HostKernel, groups: u32) {
    let module = queue.context().load(Image::new(&[]).with_host(&[kernel]));
    let kernel: Kernel<()> = module.unwrap().kernel(kernel.name()).unwrap();
    // SAFETY: the kernels here are safe Rust, and take no memory.
    unsafe { queue.launch(&kernel, Launch::groups([groups], [1]), ()) }.unwrap();
}

/// Runs `work` on a thread that is left behind if it hangs.
fn without_hanging<R: Send + 'static>(work: impl FnOnce() -> R + Send + 'static) -> R {
    let (sender, result) = mpsc::channel();
    thread::spawn(move || sender.send(work()));
    result.recv_timeout(PATIENCE).unwrap()
}

#[test]
fn a_thread_that_is_held_up_adding_work_holds_up_no_poll_drop_or_allocation() {
    static ADDED: AtomicU32 = AtomicU32::new(0);
    let (context, queue) = open();
    let (queue, (open_gate, gate)) = (Arc::new(queue), mpsc::channel::<()>());
    let done = queue.fence().unwrap();
    queue.callback(move || _ = gate.recv()).unwrap();
    let busy = queue.alloc_zeroed::<u8>(8).unwrap();
    let pending = queue.fence().unwrap();

    let (flooded, mut target) = (Arc::clone(&queue), queue.alloc(8).unwrap());
    let flood = thread::spawn(move || {
        while ADDED.fetch_add(1, Ordering::Relaxed) < 5000 {
            flooded.fill(&mut target, 1u8).unwrap();
        }
    });
    // The worker takes 4,096 jobs, and the gate and the first fill are two of them.
    while ADDED.load(Ordering::Relaxed) < 4096 {
        thread::yield_now();
    }
    thread::sleep(Duration::from_millis(20));

    without_hanging(move || {
        assert!(done.is_done().unwrap());
        assert!(!pending.is_done().unwrap() && !queue.is_idle().unwrap());
        let future = pin!(pending.into_future());
        assert!(
            future
                .poll(&mut Task::from_waker(Waker::noop()))
                .is_pending()
        );
        drop(busy);
        context.alloc::<u8>(4096).unwrap();
    });
    assert!(!flood.is_finished());
    drop(open_gate);
    flood.join().unwrap();
}

#[test]
fn a_kernel_that_calls_the_library_is_refused_and_what_it_drops_is_released() {
    static SMUGGLED: Mutex<Option<(Arc<Queue>, Buffer<u8>)>> = Mutex::new(None);
    fn wait_for_itself(_: &Group) {
        if let Some((queue, _buffer)) = SMUGGLED.lock().unwrap().take() {
            let refusal = queue.synchronize().unwrap_err();
            assert_eq!(refusal.kind(), ErrorKind::InCallback);
        }
    }
    for groups in [1, 8] {
        without_hanging(move || {
            let (context, queue) = open();
            let (queue, buffer) = (Arc::new(queue), context.alloc(8).unwrap());
            *SMUGGLED.lock().unwrap() = Some((Arc::clone(&queue), buffer));
            launch(&queue, HostKernel::new("wait", &wait_for_itself), groups);
            queue.synchronize().unwrap();
            while context.pool_stats().unwrap().used_bytes > 0 {
                thread::yield_now();
            }
        });
    }
}

#[test]
fn groups_that_panic_with_payloads_that_panic_on_drop_fail_only_their_queue() {
    struct PanicsOnDrop;
    impl Drop for PanicsOnDrop {
        fn drop(&mut self) {
            resume_unwind(Box::new(()));
        }
    }
    fn explode(_: &Group) {
        resume_unwind(Box::new(PanicsOnDrop));
    }
    let (_, queue) = open();
    launch(&queue, HostKernel::new("explode", &explode), 64);
    assert_eq!(queue.synchronize().unwrap_err().kind(), ErrorKind::Panicked);
}

#[test]
fn a_buffer_that_many_failed_queues_have_used_drops_on_a_small_stack() {
    let (context, _) = open();
    let mut buffer = context.alloc_pinned(1).unwrap();
    for _ in 0..if cfg!(miri) { 3 } else { 1000 } {
        let queue = context.queue().unwrap();
        queue.fill(&mut buffer, 1u8).unwrap();
        queue.callback(|| resume_unwind(Box::new(()))).unwrap();
    }
    let small = thread::Builder::new().stack_size(48 << 10);
    let closed = small.spawn(|| buffer.close()).unwrap().join();
    closed.unwrap().unwrap();
}

#[test]
fn a_host_that_is_out_of_memory_gives_errors_and_does_not_abort() {
    const BYTES: usize = 1 << 20;
    let (context, queue) = open();
    let (pinned, mut buffer) = (
        context.alloc_pinned::<u8>(BYTES).unwrap(),
        queue.alloc::<u8>(BYTES).unwrap(),
    );
    let pattern = [1, 2, 3, 4, 5, 6, 7, 8].repeat(BYTES / 8);
    let download = pin!(queue.download_async(&buffer).unwrap());
    queue.synchronize().unwrap();

    LARGEST_ALLOCATION.set(BYTES / 2);
    let Poll::Ready(awaited) = download.poll(&mut Task::from_waker(Waker::noop())) else {
        panic!("the queue is idle");
    };
    let results = [awaited, pinned.into_vec(), queue.download(&buffer)];
    queue.fill_bytes(&mut buffer, &pattern).unwrap();
    LARGEST_ALLOCATION.set(usize::MAX);

    for result in results {
        assert_eq!(result.unwrap_err().kind(), ErrorKind::OutOfMemory);
    }
    assert!(queue.download(&buffer).unwrap() == pattern);
}

#[test]
fn elements_without_a_size_go_everywhere_in_any_number() {
    let (context, queue) = open();
    let units = [(); usize::MAX];
    let mut buffer = queue.upload(&units).unwrap();
    let mut registered = context.register(Vec::from(units)).unwrap();
    queue.fill(&mut buffer, ()).unwrap();
    queue.copy(&mut registered, &buffer).unwrap();
    let last = buffer.slice(usize::MAX - 1..).unwrap();
    assert_eq!(queue.download(last).unwrap(), [()]);
    assert_eq!(queue.download(&buffer).unwrap().len(), usize::MAX);
    assert_eq!(registered.into_vec().unwrap().len(), usize::MAX);
}

#[test]
fn a_kernel_gets_the_stack_that_it_asks_for_or_an_error() {
    fn deep(_: &Group) {
        std::hint::black_box(&mut [1_u8; 8 << 20]);
    }
    let deep = HostKernel::new("deep", &deep);
    for groups in [1, 3] {
        let (_, queue) = open();
        launch(&queue, deep.with_stack(24 << 20, 0), groups);
        queue.synchronize().unwrap();

        launch(&queue, deep.with_stack(0, usize::MAX), groups);
        let error = queue.synchronize().unwrap_err();
        assert!(error.to_string().contains("bytes of stack"), "{error}");
    }
}
