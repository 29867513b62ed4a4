//! Copies and fills.
//!
//! Each blocks only as long as NVIDIA's "API synchronization behavior" page promises. An asynchronous
//! copy of pageable memory may block there, so here it never does, but a copy from host to host always
//! blocks. A synchronous upload from pageable memory, a copy between device addresses and a fill of
//! device memory return with the work pending.

use std::sync::Arc;

use cuda_sys::{
    CUDA_MEMCPY2D, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS, CUdeviceptr, CUmemorytype, CUresult,
};

use super::device::{MAX_PITCH, TEXTURE_ALIGNMENT};
use super::entry::{Failure, INVALID_VALUE, Result, require};
use super::graph::Node;
use super::pointer::is_page_locked;
use super::stream::{self, LEGACY, Stream};
use super::{ILLEGAL_ADDRESS, block_on, capture, context};
use crate::ViolationKind;
use crate::engine::globals::GLOBAL;
use crate::engine::memory::Place;
use crate::engine::transfer::Span;
use crate::engine::{Call, Handle, State};
use End::{Any, Device, Host, In};

exports! {
    4000 fn cuMemcpy(to: CUdeviceptr, from: CUdeviceptr, len: u64) = |call| copy(call, Any(to), Any(from), len, None);
    3020 fn cuMemcpyHtoD_v2(to: CUdeviceptr, from: u64, len: u64) = |call| copy(call, Device(to), Host(from), len, None);
    3020 fn cuMemcpyDtoH_v2(to: u64, from: CUdeviceptr, len: u64) = |call| copy(call, Host(to), Device(from), len, None);
    3020 fn cuMemcpyDtoD_v2(to: CUdeviceptr, from: CUdeviceptr, len: u64) =
        |call| copy(call, Device(to), Device(from), len, None);
    4000 fn cuMemcpyPeer(to: CUdeviceptr, to_context: Handle, from: CUdeviceptr, from_context: Handle, len: u64) =
        |call| copy(call, In(to_context, to), In(from_context, from), len, None);

    4000 fn cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, len: u64, stream: Handle) =
        |call| copy(call, Any(to), Any(from), len, Some(stream));
    3020 fn cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: u64, len: u64, stream: Handle) =
        |call| copy(call, Device(to), Host(from), len, Some(stream));
    3020 fn cuMemcpyDtoHAsync_v2(to: u64, from: CUdeviceptr, len: u64, stream: Handle) =
        |call| copy(call, Host(to), Device(from), len, Some(stream));
    3020 fn cuMemcpyDtoDAsync_v2(to: CUdeviceptr, from: CUdeviceptr, len: u64, stream: Handle) =
        |call| copy(call, Device(to), Device(from), len, Some(stream));
    4000 fn cuMemcpyPeerAsync(
        to: CUdeviceptr, to_context: Handle, from: CUdeviceptr, from_context: Handle, len: u64, stream: Handle,
    ) = |call| copy(call, In(to_context, to), In(from_context, from), len, Some(stream));
    3020 fn cuMemcpy2DAsync_v2(copy: *const CUDA_MEMCPY2D, stream: Handle) = |call| {
        // SAFETY: the API takes a description that is null or readable.
        copy_rows(call, unsafe { copy.as_ref() }.ok_or(INVALID_VALUE)?, stream)
    };

    3020 fn cuMemsetD8_v2(to: CUdeviceptr, value: u8, count: u64) = |call| fill(call, to, &[value], count, None);
    3020 fn cuMemsetD16_v2(to: CUdeviceptr, value: u16, count: u64) = |call| fill(call, to, &value.to_ne_bytes(), count, None);
    3020 fn cuMemsetD32_v2(to: CUdeviceptr, value: u32, count: u64) = |call| fill(call, to, &value.to_ne_bytes(), count, None);
    3020 fn cuMemsetD8Async(to: CUdeviceptr, value: u8, count: u64, stream: Handle) =
        |call| fill(call, to, &[value], count, Some(stream));
    3020 fn cuMemsetD16Async(to: CUdeviceptr, value: u16, count: u64, stream: Handle) =
        |call| fill(call, to, &value.to_ne_bytes(), count, Some(stream));
    3020 fn cuMemsetD32Async(to: CUdeviceptr, value: u32, count: u64, stream: Handle) =
        |call| fill(call, to, &value.to_ne_bytes(), count, Some(stream));
    3020 fn cuMemsetD2D8Async(to: CUdeviceptr, pitch: u64, value: u8, width: u64, height: u64, stream: Handle) =
        |call| fill_rows(call, to, &[value], [pitch, width, height], stream);
    3020 fn cuMemsetD2D16Async(to: CUdeviceptr, pitch: u64, value: u16, width: u64, height: u64, stream: Handle) =
        |call| fill_rows(call, to, &value.to_ne_bytes(), [pitch, width, height], stream);
    3020 fn cuMemsetD2D32Async(to: CUdeviceptr, pitch: u64, value: u32, width: u64, height: u64, stream: Handle) =
        |call| fill_rows(call, to, &value.to_ne_bytes(), [pitch, width, height], stream);
}

/// An address, and what the function says that it is.
#[derive(Clone, Copy)]
enum End {
    Any(u64),
    Host(u64),
    Device(u64),
    /// Memory of this context.
    In(Handle, u64),
}

const NOT_SUPPORTED: Failure = Failure(CUresult::CUDA_ERROR_NOT_SUPPORTED);

type MakeEnd = fn(u64) -> End;

impl End {
    /// What a description's memory type makes of an address, and which of its two addresses counts.
    fn of_type(of_type: CUmemorytype, [host, device]: [u64; 2]) -> Result<(MakeEnd, u64)> {
        match of_type {
            CUmemorytype::CU_MEMORYTYPE_HOST => Ok((Host, host)),
            CUmemorytype::CU_MEMORYTYPE_DEVICE => Ok((Device, device)),
            CUmemorytype::CU_MEMORYTYPE_UNIFIED => Ok((Any, device)),
            CUmemorytype::CU_MEMORYTYPE_ARRAY => Err(NOT_SUPPORTED),
            _ => Err(INVALID_VALUE),
        }
    }

    fn address(self) -> u64 {
        let (Any(address) | Host(address) | Device(address) | In(_, address)) = self;
        address
    }

    fn is_on_host(self, state: &State) -> bool {
        matches!(self, Host(_)) || state.memory.find(self.address()).is_none_or(is_page_locked)
    }

    fn resolve(self, state: &mut State, len: u64) -> Result<Span> {
        if let In(context, _) = self {
            context::usable(state, context)?;
        }
        let span = state.span(self.address(), len).map_err(|_| INVALID_VALUE)?;
        let found = state.memory.find(self.address()).map(|it| match it.kind {
            // A global's owner is its module, whose parent is the context.
            GLOBAL => (
                it.place,
                it.owner
                    .and_then(|module| state.objects.get(module)?.parent),
            ),
            _ => (it.place, it.owner),
        });
        let (kind, what) = match (self, found) {
            (Host(_), Some((Place::Device, _))) => {
                (ViolationKind::InvalidHandle, "is not host memory")
            }
            (Device(_) | In(..), None) => (ViolationKind::InvalidHandle, "is not device memory"),
            (In(context, _), Some((Place::Device, owner))) if owner != Some(context) => (
                ViolationKind::WrongContext,
                "belongs to another context than the one given",
            ),
            _ => return Ok(span),
        };
        state.violation(kind, format_args!("{:#x} {what}", self.address()));
        Err(INVALID_VALUE)
    }
}

/// With no `stream`, this is one of the synchronous forms.
fn copy(call: &mut Call, to: End, from: End, len: u64, stream: Option<Handle>) -> Result {
    let synchronous = stream.is_none();
    let stream = stream::resolve(call, stream.unwrap_or(LEGACY))?;
    if len == 0 {
        return Ok(());
    }
    let is_captured = capture::is_open_on(call, stream);
    if is_captured {
        to.resolve(call, len)?;
        from.resolve(call, len)?;
    }
    stream.submit_or_capture(call, move |call, stream| {
        submit_copy(call, stream, to, from, len, synchronous)
    })?;
    if !is_captured && to.is_on_host(call) && from.is_on_host(call) {
        let work = call.work.clock(stream.queue);
        block_on(call, &work);
    }
    Ok(())
}

/// A graph's copy. Only one row is simulated.
pub(super) fn copy_node(call: &mut Call, copy: &CUDA_MEMCPY3D) -> Result<Node> {
    let len = copy.WidthInBytes as u64;
    require(len > 0 && copy.Height > 0 && copy.Depth > 0)?;
    let origins = [copy.srcY, copy.srcZ, copy.dstY, copy.dstZ];
    if (copy.Height, copy.Depth, origins) != (1, 1, [0; 4]) {
        return Err(NOT_SUPPORTED);
    }
    let end = |of_type, addresses, x: usize| {
        let (end, base) = End::of_type(of_type, addresses)?;
        base.checked_add(x as u64).map(end).ok_or(INVALID_VALUE)
    };
    let to = end(
        copy.dstMemoryType,
        [copy.dstHost as u64, copy.dstDevice],
        copy.dstXInBytes,
    )?;
    let from = end(
        copy.srcMemoryType,
        [copy.srcHost as u64, copy.srcDevice],
        copy.srcXInBytes,
    )?;
    to.resolve(call, len)?;
    from.resolve(call, len)?;
    Ok(Arc::new(move |call, stream| {
        submit_copy(call, stream, to, from, len, false)
    }))
}

/// A graph's fill. Only one row is simulated.
pub(super) fn fill_node(call: &mut Call, fill: &CUDA_MEMSET_NODE_PARAMS) -> Result<Node> {
    require(matches!(fill.elementSize, 1 | 2 | 4) && fill.width > 0 && fill.height > 0)?;
    if fill.height != 1 {
        return Err(NOT_SUPPORTED);
    }
    let pattern = &fill.value.to_le_bytes()[..fill.elementSize as usize];
    Ok(Arc::new(prepare_fill(
        call,
        fill.dst,
        pattern,
        fill.width as u64,
    )?))
}

fn submit_copy(
    call: &mut Call,
    stream: Stream,
    to: End,
    from: End,
    len: u64,
    synchronous: bool,
) -> Result {
    let is_staged =
        synchronous && !to.is_on_host(call) && call.memory.find(from.address()).is_none();
    if is_staged {
        stream.synchronize(call)?;
    }
    let (target, mut source) = (to.resolve(call, len)?, from.resolve(call, len)?);
    if to.address().abs_diff(from.address()) < len {
        call.violation(ViolationKind::Misuse, "the source and the target overlap");
    }
    if let (true, &Span::Pageable(address)) = (is_staged, &source) {
        // SAFETY: the API takes `len` readable bytes.
        source = Span::Staged(
            unsafe { std::slice::from_raw_parts(address as *const u8, len as usize) }.to_vec(),
        );
    }
    let blocks = synchronous && !is_staged && (to.is_on_host(call) || from.is_on_host(call));
    let serialized = match (to, from) {
        (In(to, _), In(from, _)) if synchronous => &[stream.context.handle, to, from][..],
        _ => &[],
    };
    stream.submit(call, |state, queue| {
        for &context in serialized {
            let earlier = context::work(state, context);
            state.work.push_wait(queue, &earlier);
        }
        // SAFETY: the spans are for `len` bytes, and the API takes host memory that outlives the copy.
        unsafe { state.submit_copy(queue, target, source, len, ILLEGAL_ADDRESS) };
        Ok(())
    })?;
    // Finishing a synchronous peer copy is the simplest way to put it before all later work.
    finish(call, stream, blocks || !serialized.is_empty())
}

/// One end of a 2-D copy.
#[derive(Clone, Copy)]
struct Rows {
    end: MakeEnd,
    start: u64,
    pitch: u64,
}

impl Rows {
    fn new(
        of_type: CUmemorytype,
        addresses: [u64; 2],
        [x, y, pitch]: [usize; 3],
        copy: &CUDA_MEMCPY2D,
    ) -> Result<Self> {
        let (end, base) = End::of_type(of_type, addresses)?;
        require(x.saturating_add(copy.WidthInBytes) <= pitch && pitch <= MAX_PITCH as usize)?;
        let rows = y.saturating_add(copy.Height);
        require(
            base.checked_add(rows.saturating_mul(pitch) as u64)
                .is_some(),
        )?;
        let (start, pitch) = (base + (y * pitch + x) as u64, pitch as u64);
        Ok(Self { end, start, pitch })
    }

    fn row(self, index: u64) -> End {
        (self.end)(self.start + index * self.pitch)
    }
}

fn copy_rows(call: &mut Call, copy: &CUDA_MEMCPY2D, stream: Handle) -> Result {
    let stream = stream::resolve(call, stream)?;
    let (width, height) = (copy.WidthInBytes as u64, copy.Height as u64);
    if width == 0 || height == 0 {
        return Ok(());
    }
    let to = Rows::new(
        copy.dstMemoryType,
        [copy.dstHost as u64, copy.dstDevice],
        [copy.dstXInBytes, copy.dstY, copy.dstPitch],
        copy,
    )?;
    let from = Rows::new(
        copy.srcMemoryType,
        [copy.srcHost as u64, copy.srcDevice],
        [copy.srcXInBytes, copy.srcY, copy.srcPitch],
        copy,
    )?;
    for rows in [to, from] {
        let extent = (height - 1) * rows.pitch + width;
        rows.row(0).resolve(call, extent)?;
    }
    // The header lets a copy within a device fail unless `cuMemAllocPitch` chose its pitches.
    let is_aligned = |rows: Rows| rows.pitch.is_multiple_of(TEXTURE_ALIGNMENT.into());
    let involves_host = to.row(0).is_on_host(call) || from.row(0).is_on_host(call);
    require(involves_host || (is_aligned(to) && is_aligned(from)))?;
    stream.submit_or_capture(call, move |call, stream| {
        (0..height)
            .try_for_each(|y| submit_copy(call, stream, to.row(y), from.row(y), width, false))
    })
}

fn fill(call: &mut Call, to: u64, pattern: &[u8], count: u64, stream: Option<Handle>) -> Result {
    let synchronous = stream.is_none();
    let stream = stream::resolve(call, stream.unwrap_or(LEGACY))?;
    if count == 0 {
        return Ok(());
    }
    let node = prepare_fill(call, to, pattern, count)?;
    stream.submit_or_capture(call, node)?;
    let blocks = synchronous && Device(to).is_on_host(call);
    finish(call, stream, blocks)
}

/// Checks a fill. The result puts it on a stream.
fn prepare_fill(
    call: &mut Call,
    to: u64,
    pattern: &[u8],
    count: u64,
) -> Result<impl Fn(&mut Call, Stream) -> Result + Send + Sync + use<>> {
    let width = pattern.len() as u64;
    let len = count.checked_mul(width).ok_or(INVALID_VALUE)?;
    require(to.is_multiple_of(width))?;
    Device(to).resolve(call, len)?;
    let pattern = pattern.to_vec();
    Ok(move |call: &mut Call, stream: Stream| {
        let target = Device(to).resolve(call, len)?;
        stream.submit(call, |state, queue| {
            // SAFETY: the span is `len` bytes of an allocation.
            unsafe { state.submit_fill(queue, target, &pattern, len, ILLEGAL_ADDRESS) };
            Ok(())
        })
    })
}

/// `pitch` counts bytes, and `width` patterns.
fn fill_rows(
    call: &mut Call,
    to: u64,
    pattern: &[u8],
    [pitch, width, height]: [u64; 3],
    stream: Handle,
) -> Result {
    stream::resolve(call, stream)?;
    if width == 0 || height == 0 {
        return Ok(());
    }
    let size = pattern.len() as u64;
    let row = width.checked_mul(size).ok_or(INVALID_VALUE)?;
    require(height == 1 || (row <= pitch && pitch.is_multiple_of(size)))?;
    let extent = (height - 1).saturating_mul(pitch).saturating_add(row);
    Device(to).resolve(call, extent)?;
    (0..height).try_for_each(|y| fill(call, to + y * pitch, pattern, width, Some(stream)))
}

fn finish(call: &mut Call, stream: Stream, blocks: bool) -> Result {
    if blocks {
        stream.synchronize(call)
    } else {
        Ok(())
    }
}
