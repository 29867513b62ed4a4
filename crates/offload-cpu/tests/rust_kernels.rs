//! Kernels written in Rust, and what happens when they panic.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Condvar, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use offload_cpu::host::{Group, Items};
use offload_cpu::{
    Args, Context, Device, ErrorKind, HostGlobal, HostKernel, Image, In, InOut, Kernel, Launch,
    Queue, Result, Signature,
};
use rayon::prelude::*;

fn set_up<S: Signature>(kernel: HostKernel) -> (Context, Queue, Kernel<S>) {
    let context = Device::host().create_context().unwrap();
    let module = context.load(Image::new(&[]).with_host(&[kernel])).unwrap();
    (
        context.clone(),
        context.queue().unwrap(),
        module.kernel(kernel.name()).unwrap(),
    )
}

fn launch<S: Signature>(
    queue: &Queue,
    kernel: &Kernel<S>,
    launch: Launch,
    args: impl Args<S>,
) -> Result<()> {
    // SAFETY: the kernels here stay within what they are given, and do not race.
    unsafe { queue.launch(kernel, launch, args) }
}

fn add_one(group: &Group, x: &[u32], mut y: Items<u32>) {
    for (y, x) in y.iter_mut().zip(&x[group.items_below(x.len())]) {
        *y = x + 1;
    }
}

fn explode(group: &Group, _: Items<u32>) {
    assert!(group.id()[0] != 3, "group 3 gives up");
}

#[test]
fn groups_get_disjoint_items_that_cover_the_buffer() {
    fn visit(_: &Group, mut items: Items<u32>) {
        items.iter_mut().for_each(|visits| *visits += 1);
    }
    let (_, queue, visit) = set_up::<(InOut<u32>,)>(HostKernel::new("visit", &visit));
    let shape = Launch::groups([7, 5, 3], [4, 3, 2]);
    for len in [0, 1, 2519, 2520, 2600] {
        let mut visits = queue.alloc_zeroed(len).unwrap();
        launch(&queue, &visit, shape, (&mut visits,)).unwrap();
        let expected: Vec<_> = (0..len).map(|index| u32::from(index < 2520)).collect();
        assert_eq!(queue.download(&visits).unwrap(), expected);
    }
}

#[test]
fn groups_share_a_buffer_through_atomics() {
    fn count(group: &Group, bytes: &[u8], counts: &[AtomicU32]) {
        for &byte in &bytes[group.items_below(bytes.len())] {
            counts[usize::from(byte)].fetch_add(1, Ordering::Relaxed);
        }
    }
    let (_, queue, count) = set_up::<(In<u8>, InOut<u32>)>(HostKernel::new("count", &count));
    let bytes = queue.upload(&[0, 1, 1, 2, 2, 2].repeat(10_000)).unwrap();
    let mut counts = queue.alloc_zeroed(3).unwrap();
    launch(
        &queue,
        &count,
        Launch::linear(bytes.len(), 64),
        (&bytes, &mut counts),
    )
    .unwrap();
    assert_eq!(queue.download(&counts).unwrap(), [10_000, 20_000, 30_000]);
}

#[test]
fn a_kernel_reaches_raw_memory_shared_memory_and_its_own_modules_globals() {
    fn report(group: &Group, out: *mut [u32]) {
        // SAFETY: there is one group, one global that is a `u32`, and two elements in `out`.
        unsafe {
            *group.global::<u32>(0) += 1;
            (*group.shared()).fill(1);
            (*out).copy_from_slice(&[
                *group.global::<u32>(0),
                (*group.shared()).iter().map(|&b| u32::from(b)).sum(),
            ]);
        }
    }
    const IMAGE: Image = Image::new(&[])
        .with_host(&[HostKernel::new("report", &report)])
        .with_host_globals(&[HostGlobal::new("calls", &40u32.to_ne_bytes())]);
    let context = Device::host().context().unwrap();
    let queue = context.queue().unwrap();
    for _ in 0..2 {
        let report: Kernel<(InOut<u32>,)> = context.load(IMAGE).unwrap().kernel("report").unwrap();
        let mut out = queue.alloc(2).unwrap();
        launch(
            &queue,
            &report,
            Launch::linear(1, 1).shared_bytes(1000),
            (&mut out,),
        )
        .unwrap();
        assert_eq!(queue.download(&out).unwrap(), [41, 1000]);
    }
}

#[test]
fn groups_run_on_every_core_at_once() {
    static ARRIVED: Mutex<Vec<ThreadId>> = Mutex::new(Vec::new());
    static ARRIVAL: Condvar = Condvar::new();
    fn meet(group: &Group) {
        let mut arrived = ARRIVED.lock().unwrap();
        arrived.push(thread::current().id());
        ARRIVAL.notify_all();
        let waiting = |arrived: &mut Vec<_>| arrived.len() < group.count()[0] as usize;
        drop(ARRIVAL.wait_timeout_while(arrived, Duration::from_secs(60), waiting));
    }
    let (context, queue, meet) = set_up::<()>(HostKernel::new("meet", &meet));
    let cores = context.info().compute_units;
    launch(&queue, &meet, Launch::groups([cores], [1]), ()).unwrap();
    queue.synchronize().unwrap();
    assert_eq!(
        ARRIVED.lock().unwrap().iter().collect::<HashSet<_>>().len(),
        cores as usize
    );
}

#[test]
fn queues_can_be_waited_for_from_every_thread_of_rayons_global_pool() {
    let (context, _, add_one) =
        set_up::<(In<u32>, InOut<u32>)>(HostKernel::new("add_one", &add_one));
    (0..32u32).into_par_iter().for_each(|task| {
        let queue = context.queue().unwrap();
        let (x, mut y) = (
            queue.upload(&[task; 100]).unwrap(),
            queue.alloc(100).unwrap(),
        );
        launch(&queue, &add_one, Launch::linear(100, 8), (&x, &mut y)).unwrap();
        assert_eq!(queue.download(&y).unwrap(), [task + 1; 100]);
    });
}

#[test]
fn a_panic_fails_its_queue_and_what_it_wrote_but_nothing_else() {
    let (context, queue, explode) = set_up::<(InOut<u32>,)>(HostKernel::new("explode", &explode));
    let (sound, mut spoiled) = (queue.upload(&[5u32; 8]).unwrap(), queue.alloc(8).unwrap());
    let before = queue.fence().unwrap();
    launch(&queue, &explode, Launch::linear(8, 1), (&mut spoiled,)).unwrap();

    let error = queue.synchronize().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Panicked);
    assert_eq!(
        error.to_string(),
        "kernel `explode` panicked: group 3 gives up"
    );
    assert_eq!(
        queue.download(&sound).unwrap_err().kind(),
        ErrorKind::Panicked
    );
    before.wait().unwrap();

    let other = context.queue().unwrap();
    assert_eq!(other.download(&sound).unwrap(), [5; 8]);
    assert_eq!(
        other.download(&spoiled).unwrap_err().kind(),
        ErrorKind::Panicked
    );

    let address = spoiled.as_raw();
    drop(spoiled);
    let reused = other.upload(&[6u32; 8]).unwrap();
    assert_eq!(
        (reused.as_raw(), other.download(&reused).unwrap()),
        (address, vec![6; 8])
    );
}

#[test]
fn a_queue_that_waits_for_failed_work_fails_too_and_runs_nothing_more() {
    let (context, first, explode) = set_up::<(InOut<u32>,)>(HostKernel::new("explode", &explode));
    let second = context.queue().unwrap();
    let (open, gate) = std::sync::mpsc::channel::<()>();
    first.callback(move || gate.recv().unwrap()).unwrap();
    let (mut spoiled, mut copy) = (first.alloc(8).unwrap(), first.alloc(8).unwrap());
    launch(&first, &explode, Launch::linear(8, 1), (&mut spoiled,)).unwrap();
    second.copy(&mut copy, &spoiled).unwrap();
    let (ran, has_run) = std::sync::mpsc::channel();
    second.callback(move || ran.send(()).unwrap()).unwrap();

    open.send(()).unwrap();
    assert_eq!(
        second.synchronize().unwrap_err().kind(),
        ErrorKind::Panicked
    );
    assert!(has_run.recv().is_err());
}

#[test]
fn a_host_signature_is_checked_for_access_and_element_type() {
    let context = Device::host().context().unwrap();
    let module = context
        .load(Image::new(&[]).with_host(&[HostKernel::new("add_one", &add_one)]))
        .unwrap();
    let errors = [
        module.kernel::<(In<u32>, In<u32>)>("add_one").unwrap_err(),
        module
            .kernel::<(In<f32>, InOut<u32>)>("add_one")
            .unwrap_err(),
        module
            .kernel::<(In<u16>, InOut<u32>)>("add_one")
            .unwrap_err(),
        module
            .kernel::<(In<[u8; 4]>, InOut<u32>)>("add_one")
            .unwrap_err(),
    ];
    for error in errors {
        assert_eq!(error.kind(), ErrorKind::SignatureMismatch);
        assert!(
            error.to_string().contains("takes (In<u32>, InOut<u32>)"),
            "{error}"
        );
    }
}

#[test]
fn a_host_table_that_is_empty_or_repeats_a_name_is_refused() {
    let context = Device::host().context().unwrap();
    assert_eq!(
        context.load(Image::new(b"GPU code")).unwrap_err().kind(),
        ErrorKind::IncompatibleImage
    );
    let twice = [
        HostKernel::new("same", &add_one),
        HostKernel::new("same", &explode),
    ];
    assert_eq!(
        context
            .load(Image::new(&[]).with_host(&twice))
            .unwrap_err()
            .kind(),
        ErrorKind::InvalidImage
    );
}
