//! DLPack's rules for devices, streams and the deleter. `examples/python` tests against numpy.

use std::mem::offset_of;
use std::ptr::{self, null_mut};
use std::sync::Arc;

use anyhow::Result;
use offload::ErrorKind::{InvalidInput, Panicked, Unsupported};
use offload::dlpack::sys::{DLManagedTensor, DLManagedTensorVersioned, DLTensor, READ_ONLY};
use offload::dlpack::{DataType, Element, Tensor};
use offload::{Backend, Buffer, Queue, RawQueue};
use offload_sim::Mode;

use crate::failed_work::fail_later;
use crate::interop::start_copy;
use crate::rig::{Rig, assert_fails, eventually, used_bytes};

type Managed = DLManagedTensorVersioned;

#[test]
#[cfg(target_pointer_width = "64")]
fn the_structs_have_the_layout_of_the_header() {
    let tensor = [
        offset_of!(DLTensor, device),
        offset_of!(DLTensor, ndim),
        offset_of!(DLTensor, dtype),
        offset_of!(DLTensor, shape),
        offset_of!(DLTensor, strides),
        offset_of!(DLTensor, byte_offset),
    ];
    assert_eq!(tensor, [8, 16, 20, 24, 32, 40]);
    assert_eq!(
        [
            offset_of!(DLManagedTensor, deleter),
            size_of::<DLManagedTensor>()
        ],
        [56, 64]
    );
    assert_eq!(
        [offset_of!(Managed, deleter), offset_of!(Managed, dl_tensor)],
        [16, 32]
    );
}

fn import<T: Element>(queue: &Queue, tensor: Tensor) -> offload::Result<Buffer<T>> {
    // SAFETY: each test leaves the memory to the buffer.
    unsafe { queue.import_tensor(tensor) }
}

/// Our handles that a producer's deleter drops are released on another thread. This waits for that.
struct Released<'a>(&'a Rig);

impl Drop for Released<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.0.wait_until_clean();
        }
    }
}

/// Plays a producer: passes `tensor` on as `change` leaves it, with a share in `token` until its deleter.
fn produce(
    tensor: Tensor,
    token: &Arc<()>,
    change: impl FnOnce(&mut Managed),
) -> offload::Result<Tensor> {
    type Kept = (Tensor, Arc<()>);
    unsafe extern "C" fn deleter(managed: *mut Managed) {
        // SAFETY: both are boxes from below, and this is called once.
        drop(unsafe { Box::from_raw(Box::from_raw(managed).manager_ctx.cast::<Kept>()) });
    }
    // SAFETY: `kept` keeps the shape and the memory that the copy of the struct names.
    unsafe {
        let raw = tensor.into_raw(None)?;
        let mut managed = Box::new(raw.read());
        let kept: Kept = (Tensor::from_raw(raw)?, Arc::clone(token));
        managed.manager_ctx = Box::into_raw(Box::new(kept)).cast();
        managed.deleter = Some(deleter);
        change(&mut managed);
        Tensor::from_raw(Box::into_raw(managed))
    }
}

fn a_tensor_names_its_device_and_comes_back_with_no_copy(rig: &Rig) -> Result<()> {
    let _released = Released(rig);
    let device = rig.device(1)?;
    let (queue, other) = (device.queue()?, device.queue()?);
    let buffer = other.upload(&[1u16, 2, 3, 4, 5, 6])?;
    let address = buffer.as_raw();
    let tensor = queue
        .export_tensor(buffer, &[2, 3])?
        .reinterpret(DataType::F16)?;
    let mut pinned = device.alloc_pinned::<u8>(1)?;
    let on_host = pinned.write()?.as_mut_ptr();
    let hosts = [pinned, device.alloc_shared(1)?].map(|it| queue.export_tensor(it, &[]).unwrap());
    let locations = [&tensor, &hosts[0], &hosts[1]].map(Tensor::location);
    let expected = match device.info().backend {
        Backend::Cuda => [(2, 1), (3, 0), (13, 0)],
        Backend::Hsa => [(10, 1), (11, 0), (11, 0)],
        Backend::Ze => [(14, 1); 3],
        _ => [(1, 0); 3],
    };
    assert_eq!(locations.map(|it| (it.device_type, it.device_id)), expected);
    let token = Arc::new(());
    let [pinned, _] = hosts;
    produce(pinned, &token, |it| {
        assert_eq!(it.dl_tensor.data, on_host.cast())
    })?;

    // SAFETY: the pointer is taken back once.
    let tensor = unsafe { Tensor::from_raw_unversioned(tensor.into_raw_unversioned(None)?) }?;
    assert_eq!(
        (tensor.shape(), tensor.strides()),
        (&[2, 3][..], &[3, 1][..])
    );
    assert_fails(
        import::<u16>(&queue, tensor.clone()),
        InvalidInput,
        &["float16", "uint16"],
    );
    assert_fails(
        tensor.clone().reinterpret(DataType::BOOL),
        InvalidInput,
        &["bool8"],
    );
    let buffer = import::<u16>(&queue, tensor.reinterpret(u16::DATA_TYPE)?)?;
    assert_eq!(buffer.as_raw(), address);
    assert_eq!(other.download(buffer)?, [1, 2, 3, 4, 5, 6]);
    eventually(|| queue.synchronize().is_ok() && used_bytes(&device) == 0);
    Ok(())
}

fn the_deleter_waits_for_our_work_and_is_called_once(rig: &Rig) -> Result<()> {
    let _released = Released(rig);
    let (device, queue) = rig.open()?;
    let (token, mut seen) = (Arc::new(()), device.alloc(2)?);
    let tensor = queue.export_tensor(queue.upload(&[1u32, 2, 3])?, &[3])?;
    let mut shape = [2];
    let tensor = produce(tensor, &token, |it| {
        let tensor = &mut it.dl_tensor;
        (tensor.shape, tensor.strides, tensor.byte_offset) = (shape.as_mut_ptr(), null_mut(), 4);
    })?;
    let stall = rig.stall(&queue);
    queue.copy(&mut seen, import::<u32>(&queue, tensor)?)?;
    assert_eq!(Arc::strong_count(&token), 2);
    drop(stall);
    assert_eq!(queue.download(seen)?, [2, 3]);
    assert_eq!(Arc::strong_count(&token), 1);
    eventually(|| used_bytes(&device) == 0);
    Ok(())
}

fn a_tensor_that_is_refused_still_goes_to_its_deleter(rig: &Rig) -> Result<()> {
    let _released = Released(rig);
    let (device, queue) = rig.open()?;
    let (token, ours) = (
        Arc::new(()),
        queue.export_tensor(device.alloc::<u32>(4)?, &[2, 2])?,
    );
    static ODD: [i64; 4] = [-1, 1, 2, i64::MAX];
    fn odd(start: usize) -> *mut i64 {
        ODD[start..].as_ptr().cast_mut()
    }
    type Change = fn(&mut Managed);
    let cases: [(Change, _, &str); 10] = [
        (|it| it.version.major = 2, Unsupported, "DLPack 2"),
        (|it| it.flags = READ_ONLY, InvalidInput, "read-only"),
        (|it| it.dl_tensor.ndim = -1, InvalidInput, "impossible"),
        (
            |it| it.dl_tensor.shape = null_mut(),
            InvalidInput,
            "impossible",
        ),
        (|it| it.dl_tensor.shape = odd(0), InvalidInput, "impossible"),
        (|it| it.dl_tensor.shape = odd(2), InvalidInput, "impossible"),
        (|it| it.dl_tensor.strides = odd(1), Unsupported, "row-major"),
        (|it| it.dl_tensor.byte_offset = 1, InvalidInput, "address"),
        (|it| it.dl_tensor.dtype.lanes = 2, InvalidInput, "uint32x2"),
        (
            |it| it.dl_tensor.device.device_type = 7,
            InvalidInput,
            "cannot use",
        ),
    ];
    for (change, kind, word) in cases {
        let imported =
            produce(ours.clone(), &token, change).and_then(|it| import::<u32>(&queue, it));
        assert_fails(imported, kind, &[word]);
        assert_eq!(Arc::strong_count(&token), 1, "{word}");
    }
    assert_fails(
        queue.export_tensor(device.alloc::<u8>(4)?, &[3]),
        InvalidInput,
        &["[3]"],
    );
    drop(ours);
    eventually(|| queue.synchronize().is_ok() && used_bytes(&device) == 0);
    Ok(())
}

fn frozen_memory_is_lent_as_read_only(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let weights = queue.upload(&[1u8, 2, 3])?.freeze();
    let tensor = queue.export_read_only_tensor(weights.slice(1..)?, &[2])?;
    // SAFETY: no stream is named, and nothing writes the memory.
    let back = unsafe {
        assert_fails(
            tensor.clone().into_raw_unversioned(None),
            Unsupported,
            &["1.0"],
        );
        let raw = tensor.clone().into_raw(None)?;
        assert_eq!((*raw).flags, READ_ONLY);
        assert!(Tensor::from_raw(raw)?.is_read_only());
        queue.import_read_only_tensor::<u8>(tensor)?
    };
    assert_eq!(queue.download(back)?, [2, 3]);
    Ok(())
}

fn what_failed_work_was_to_write_is_not_lent(rig: &Rig) -> Result<()> {
    let failing = rig.queue()?;
    let mut buffer = failing.alloc(4)?;
    let fail = fail_later(&failing);
    failing.fill(&mut buffer, 1u8)?;
    let tensor = failing.export_tensor(buffer, &[4])?;
    drop(fail);
    // SAFETY: no stream is named.
    assert_fails(unsafe { tensor.into_raw(None) }, Panicked, &["on purpose"]);
    Ok(())
}

on_every_device!(
    a_tensor_names_its_device_and_comes_back_with_no_copy,
    the_deleter_waits_for_our_work_and_is_called_once,
    a_tensor_that_is_refused_still_goes_to_its_deleter,
    frozen_memory_is_lent_as_read_only,
    what_failed_work_was_to_write_is_not_lent,
);

/// The simulator reports a race if the consumer's copy is not ordered with either fill.
fn a_consumer_waits_on_its_stream_and_the_memory_is_not_reused_under_it(rig: &Rig) -> Result<()> {
    let (device, queue) = rig.open()?;
    let consumer = device.queue()?;
    for stream in [consumer.dlpack_stream().unwrap(), 1] {
        let (mut buffer, seen) = (device.alloc(4)?, device.alloc::<u8>(4)?);
        let (address, stall) = (buffer.as_raw(), rig.stall(&queue));
        queue.fill(&mut buffer, 7u8)?;
        let tensor = queue.export_tensor(buffer, &[4])?;
        // SAFETY: the stream is live, the copy is within both buffers, and the deleter is called once.
        unsafe {
            assert_fails(
                tensor.clone().into_raw(Some(0)),
                InvalidInput,
                &["ambiguous"],
            );
            let raw = tensor.into_raw(Some(stream))?;
            let stream = RawQueue::Cuda(ptr::with_exposed_provenance_mut(stream as usize));
            assert!(start_copy(&device, stream, seen.as_raw(), address));
            drop(stall);
            (*raw).deleter.unwrap()(raw);
        }
        let mut reused = queue.alloc(4)?;
        assert_eq!(reused.as_raw(), address);
        queue.fill(&mut reused, 8u8)?;
        assert_eq!(queue.download(&seen)?, [7; 4]);
    }
    Ok(())
}

fn an_imported_tensor_follows_the_producer_on_every_queue(rig: &Rig) -> Result<()> {
    let _released = Released(rig);
    let (device, queue) = rig.open()?;
    let (other, source) = (device.queue()?, queue.upload(&[7u8; 4])?);
    let buffer = queue.alloc_zeroed::<u8>(4)?;
    let address = buffer.as_raw();
    let tensor = produce(queue.export_tensor(buffer, &[4])?, &Arc::new(()), |_| {})?;
    let stream = queue.dlpack_stream().unwrap() as usize;
    let stream = RawQueue::Cuda(ptr::with_exposed_provenance_mut(stream));
    // SAFETY: both buffers have four bytes, and outlive the download.
    assert!(unsafe { start_copy(&device, stream, address, source.as_raw()) });
    assert_eq!(other.download(import::<u8>(&queue, tensor)?)?, [7; 4]);
    Ok(())
}

fn memory_that_a_consumer_may_still_use_is_leaked_if_the_wait_fails(rig: &Rig) -> Result<()> {
    // The leak would fail the rig's own check.
    let sim = rig.builder().build();
    let device = (rig.vendor().devices)(sim.path())?.remove(0);
    let queue = device.queue()?;
    let tensor = queue.export_tensor(device.alloc::<u8>(4)?, &[4])?;
    sim.fail("cuCtxSynchronize", Mode::Once, rig.vendor().failure);
    // SAFETY: no stream is named, and the deleter is called once.
    unsafe {
        let raw = tensor.into_raw(None)?;
        (*raw).deleter.unwrap()(raw);
    }
    let errors = device.context()?.take_cleanup_errors();
    assert_eq!(
        (errors[0].call(), used_bytes(&device)),
        (Some("cuCtxSynchronize"), 256)
    );
    Ok(())
}

on_cuda!(
    a_consumer_waits_on_its_stream_and_the_memory_is_not_reused_under_it,
    an_imported_tensor_follows_the_producer_on_every_queue,
    memory_that_a_consumer_may_still_use_is_leaked_if_the_wait_fails,
);
