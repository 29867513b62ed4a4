//! Calls that wait for work which they were not given.

use std::cell::OnceCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use offload::cpu;

use crate::api::{Api, Cpu, Cuda};
use crate::rig::Rig;
use crate::targets::CUDA;

const MOMENT: Duration = Duration::from_millis(20);

/// Checks that the thread which runs a queue's callbacks has ended once the queue is dropped.
fn assert_thread_ends_with_queue<A: Api>(rig: &Rig<A>) {
    struct Lingering(mpsc::Sender<()>);

    impl Drop for Lingering {
        fn drop(&mut self) {
            thread::sleep(MOMENT);
            _ = self.0.send(());
        }
    }

    thread_local!(static LOCAL: OnceCell<Lingering> = const { OnceCell::new() });
    let ((_, queue), (sender, ended)) = (rig.open(), mpsc::channel());
    let linger = move || LOCAL.with(|local| drop(local.set(Lingering(sender))));
    queue.callback(linger).unwrap();
    drop(queue);
    assert_eq!(ended.try_recv(), Ok(()));
}

on_every_device! {
    fn a_callback_waits_for_the_work_before_it(rig) {
        let (_, queue) = rig.open();
        let (stall, (sender, ran)) = (rig.stall(&queue), mpsc::channel());
        queue.fill(queue.alloc(8).unwrap(), 0u8).unwrap();
        queue.callback(move || _ = sender.send(())).unwrap();
        assert!(ran.recv_timeout(MOMENT).is_err());
        drop(stall);
        queue.synchronize().unwrap();
        assert_eq!(ran.try_recv(), Ok(()));
    }
}

on_simulators! {
    fn closing_a_buffer_waits_for_its_work(rig) {
        let (context, queue) = rig.open();
        let mut buffer = queue.alloc(8).unwrap();
        queue.fill(&mut buffer, 0u8).unwrap();
        buffer.close().unwrap();
        assert_eq!(A::any(&context).pool_stats().unwrap().used_bytes, 0);
    }

    fn a_duration_waits_for_both_of_its_events(rig) {
        let (context, first) = rig.open();
        let queues = [first, A::queue(&context).unwrap()];
        let buffers = queues.each_ref().map(|queue| queue.alloc::<u8>(8).unwrap());
        queues.iter().zip(buffers).for_each(|(queue, buffer)| queue.fill(buffer, 0).unwrap());
        let [earlier, later] = queues.each_ref().map(|queue| A::event(queue).unwrap());
        A::duration(&earlier, &later).unwrap();
        assert_eq!(A::any(&context).pool_stats().unwrap().used_bytes, 0);
    }

    fn a_copy_between_buffers_of_another_device_follows_the_queues_earlier_work(rig) {
        let ((_, queue), host) = (rig.open(), cpu::Device::host().context().unwrap());
        let [target, source] = [(); 2].map(|()| host.alloc_pinned::<u8>(8).unwrap());
        let ran = Arc::new(AtomicBool::new(false));
        let witness = Arc::clone(&ran);
        queue.fill(queue.alloc(8).unwrap(), 0u8).unwrap();
        queue.callback(move || witness.store(true, Ordering::Relaxed)).unwrap();
        queue.copy(target, &source).unwrap();
        assert!(ran.load(Ordering::Relaxed));
    }
}

on_cuda! {
    fn a_free_in_the_order_of_a_dropped_queue_is_waited_for(rig) {
        let (_, queue) = rig.open();
        let ordered = queue.alloc_ordered::<u8>(8).unwrap();
        drop((queue, ordered));
        let calls = rig.sim().calls();
        let mut from_the_free = calls.in_order().iter().skip_while(|call| *call != "cuMemFreeAsync");
        assert!(from_the_free.any(|call| call == "cuStreamSynchronize"));
    }

    fn another_device_copies_a_buffer_directly_only_while_no_graph_can_write_it(rig) {
        let ((_, queue), other) = (rig.open(), A::queue(&rig.context_on(1)).unwrap());
        let (mut recorded, mut target) = (queue.alloc::<u8>(8).unwrap(), other.alloc(8).unwrap());
        let mut direct_copies_after = |source: &offload::Buffer<u8>| {
            other.copy(&mut target, source).unwrap();
            other.synchronize().unwrap();
            rig.sim().calls().count("cuMemcpyPeerAsync")
        };
        let mut recording = queue.record();
        recording.copy(&mut recorded, queue.alloc(8).unwrap()).unwrap();
        assert_eq!(direct_copies_after(&recorded), 0);
        drop((recording, recorded));
        assert_eq!(direct_copies_after(&queue.alloc(8).unwrap()), 1);
    }
}

on_hsa! {
    fn dropping_an_hsa_queue_waits_for_its_thread(rig) {
        assert_thread_ends_with_queue(&rig);
    }
}

on_ze! {
    fn dropping_a_level_zero_queue_waits_for_its_thread(rig) {
        assert_thread_ends_with_queue(&rig);
    }
}

#[test]
fn dropping_a_cpu_queue_waits_for_its_thread() {
    Rig::<Cpu>::run(None, module_path!(), |rig| {
        assert_thread_ends_with_queue(&rig)
    });
}

#[test]
fn closing_an_event_waits_for_it() {
    Rig::<Cuda>::run(Some(&CUDA), module_path!(), |rig| {
        let (context, stream) = rig.open();
        stream.fill(stream.alloc(8).unwrap(), 0u8).unwrap();
        stream.event().unwrap().close().unwrap();
        assert_eq!(context.pool_stats().unwrap().used_bytes, 0);
    });
}
