//! Another library's memory, work and events, through the portable API. Raw calls play that library.

use std::ffi::c_void;
use std::ptr::{self, null_mut};

use anyhow::{Result, anyhow, ensure};
use offload::ErrorKind::{InCallback, InvalidInput, Panicked};
use offload::{
    Argument, Buffer, Device, MemoryKind, Ownership, Queue, RawEvent, RawQueue, Source, Target,
    cuda, hsa, ze,
};
use offload_sim::kind;

use crate::rig::{Rig, assert_fails};

fn pointer(address: u64) -> *mut c_void {
    ptr::with_exposed_provenance_mut(address as usize)
}

fn cuda_api(device: &Device) -> &'static cuda::sys::Api {
    device.as_cuda().unwrap().driver().as_raw()
}

/// Starts a copy of four bytes where `raw` says, and returns whether that worked.
///
/// # Safety
///
/// Both addresses are valid until the copy is done.
pub unsafe fn start_copy(device: &Device, raw: RawQueue, to: u64, from: u64) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        match raw {
            RawQueue::Cuda(stream) => {
                cuda_api(device).cuMemcpyAsync.unwrap()(to, from, 4, stream).0 == 0
            }
            RawQueue::Hsa { ready, done } => {
                let agent = device.as_hsa().unwrap();
                let copy = agent.runtime().as_raw().hsa_amd_memory_async_copy.unwrap();
                let agent = agent.as_raw();
                copy(pointer(to), agent, pointer(from), agent, 4, 1, &ready, done).0 == 0
            }
            RawQueue::Ze(list) => {
                let api = device.as_ze().unwrap().driver().loader().as_raw();
                let copy = api.zeCommandListAppendMemoryCopy.unwrap();
                copy(
                    list,
                    pointer(to),
                    pointer(from),
                    4,
                    null_mut(),
                    0,
                    null_mut(),
                )
                .0 == 0
            }
            _ => {
                pointer(to).copy_from(pointer(from), 4);
                true
            }
        }
    }
}

fn their_copy(queue: &Queue, target: &mut Buffer<u32>, source: &Buffer<u32>) -> Result<()> {
    let (device, to, from) = (queue.device(), target.as_raw(), source.as_raw());
    let uses = [
        Argument::in_out(target.view_mut()),
        Argument::input(source.view()),
    ];
    // SAFETY: the copy goes where it is told, reads only the source and writes only the target.
    unsafe {
        queue.foreign(uses, |raw| {
            ensure!(start_copy(&device, raw, to, from));
            Ok(())
        })
    }
}

fn foreign_work_is_ordered_between_the_work_of_other_queues(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let (writer, reader) = (device.queue()?, device.queue()?);
    let (mut source, mut target) = (device.alloc(1 << 20)?, device.alloc(1)?);
    for value in 1..4 {
        writer.fill(&mut source, value * 0x0101_0101)?;
        their_copy(&queue, &mut target, &source)?;
        writer.fill(&mut source, 0)?;
        assert_eq!(reader.download(&target)?, [value * 0x0101_0101]);
    }
    Ok(())
}

fn foreign_work_that_declines_leaves_the_queue_usable(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    // SAFETY: it starts nothing.
    let declined: Result<()> = unsafe {
        queue.foreign([], |_| {
            assert_fails(queue.is_idle(), InCallback, &[]);
            Err(anyhow!("not for this device"))
        })
    };
    assert_eq!(declined.unwrap_err().to_string(), "not for this device");
    assert_eq!(queue.download(queue.upload(&[3])?)?, [3]);
    Ok(())
}

fn foreign_work_does_not_follow_work_that_fails(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    queue.callback(|| panic!("on purpose"))?;
    // SAFETY: it starts nothing.
    let outcome = unsafe { queue.foreign([], |_| offload::Result::Ok(())) };
    assert_fails(outcome, Panicked, &["on purpose"]);
    Ok(())
}

fn borrowed_memory_is_used_where_it_is_and_not_freed(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let theirs = queue.upload(&[1u32, 2, 3])?;
    queue.synchronize()?;
    // SAFETY: the memory is idle, and is left alone until the buffer has been closed.
    let import =
        |offset| unsafe { device.import_memory(theirs.as_raw() + offset, 1, Ownership::Borrowed) };
    assert_fails(import(1), InvalidInput, &["address"]);
    let mut ours = import(4)?;
    assert_eq!(ours.kind(), MemoryKind::Imported);
    queue.fill(&mut ours, 9u32)?;
    ours.close()?;
    assert_eq!(queue.download(&theirs)?, [1, 9, 3]);
    Ok(())
}

on_every_device!(
    foreign_work_is_ordered_between_the_work_of_other_queues,
    foreign_work_that_declines_leaves_the_queue_usable,
    borrowed_memory_is_used_where_it_is_and_not_freed,
);

fn owned_memory_can_come_from_malloc(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    // SAFETY: the memory is initialised, and is handed over.
    let ours = unsafe {
        let start = libc::calloc(2, 4).expose_provenance() as u64;
        device.import_memory::<u32>(start, 2, Ownership::Owned)?
    };
    assert_eq!(queue.download(&ours)?, [0; 2]);
    Ok(ours.close()?)
}

on_cpu!(
    foreign_work_does_not_follow_work_that_fails,
    owned_memory_can_come_from_malloc
);

/// A second queue plays the other library, and tracking is kept from seeing what it writes.
fn an_imported_event_holds_back_the_queue(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let (theirs, mut written) = (device.queue()?, queue.upload(&[0u8; 4])?);
    queue.synchronize()?;
    // SAFETY: the event orders the two uses, and the buffer is dropped first.
    let seen = unsafe { device.import_memory::<u8>(written.as_raw(), 4, Ownership::Borrowed) }?;
    let stall = rig.stall(&theirs);
    theirs.fill(&mut written, 7)?;
    let (_owner, raw): (Box<dyn Send>, _) = if let Some(stream) = theirs.as_cuda() {
        let event = stream.event()?;
        let raw = RawEvent::Cuda(event.as_raw());
        (Box::new(event), raw)
    } else if let Some(theirs) = theirs.as_hsa() {
        let signal = theirs.context().signal(1)?;
        theirs.complete_signal(&signal)?;
        let raw = RawEvent::Hsa(signal.as_raw());
        (Box::new(signal), raw)
    } else {
        let theirs = theirs.as_ze().unwrap();
        let mut event = theirs
            .context()
            .event_pool(1)?
            .event(ze::Signaller::Queue)?;
        theirs.signal_event(&mut event)?;
        let raw = RawEvent::Ze(event.as_raw());
        (Box::new(event), raw)
    };
    let stranger = match raw {
        RawEvent::Cuda(_) => RawEvent::Hsa(hsa::sys::hsa_signal_t { handle: 1 }),
        _ => RawEvent::Cuda(ptr::dangling_mut()),
    };
    // SAFETY: it is refused before it is looked at.
    assert_fails(
        unsafe { queue.import_event(stranger) },
        InvalidInput,
        &["backend"],
    );

    // SAFETY: the event is of this context, and outlives the wait for the fence.
    let fence = unsafe { queue.import_event(raw) }?;
    assert!(!fence.is_done()?);
    drop(stall);
    assert_eq!(queue.download(seen)?, [7; 4]);
    Ok(fence.wait()?)
}

on_simulators!(an_imported_event_holds_back_the_queue);

fn an_imported_event_is_destroyed_only_if_owned(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let context = queue.as_cuda().unwrap().context();
    let (events, mut raw) = (|| rig.sim().ledger().count(kind::EVENT), null_mut());
    queue.synchronize()?;
    // SAFETY: the context is current, and the event is live until its one owner is closed.
    unsafe {
        assert_eq!(cuda_api(&device).cuEventCreate.unwrap()(&mut raw, 0).0, 0);
        context.import_event(raw, Ownership::Borrowed)?.close()?;
        let raw = context.import_event(raw, Ownership::Owned)?.into_raw();
        assert_eq!(events(), 1);
        context.import_event(raw, Ownership::Owned)?.close()?;
        assert_fails(
            context.import_event(null_mut(), Ownership::Owned),
            InvalidInput,
            &["null"],
        );
    }
    assert_eq!(events(), 0);
    Ok(())
}

on_cuda!(an_imported_event_is_destroyed_only_if_owned);
