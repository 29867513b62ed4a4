//! The owner of a command list of either kind, which appends commands so that they run in order.

use std::sync::Arc;
use std::{mem, ptr};

use offload_core::backend::Place;
use ze_sys::{
    ze_command_list_handle_t, ze_command_queue_flag_t, ze_event_handle_t, ze_group_count_t,
    ze_kernel_handle_t,
};

use crate::engine::{HardwareQueue, QueueGroup};
use crate::event_pool::RawEvent;
use crate::host_pool::HostSlot;
use crate::memory::pointer;
use crate::raw_context::RawContext;
use crate::{Ownership, Result};

const NO_EVENT: ze_event_handle_t = ptr::null_mut();
const NO_EVENTS: *mut ze_event_handle_t = ptr::null_mut();
/// How many fills with a pattern of several bytes an old driver's immediate list is given. Intel's
/// keeps an allocation for each until the list is destroyed. Later fills are made of copies.
const PATTERNS_PER_OLD_LIST: u32 = 64;

/// Appends a command, and counts it.
macro_rules! append {
    ($list:ident, $function:ident $arguments:tt) => {
        call!($list.context, $function $arguments).map(|()| $list.appended += 1)
    };
}

/// # Invariants
///
/// `raw` is a live list of `context`, in `group`, that only this value destroys if it is owned. It
/// is dropped only once the device is done with it, or the context is lost.
#[derive(Debug)]
pub(crate) struct RawCommandList {
    pub raw: ze_command_list_handle_t,
    pub group: QueueGroup,
    pub context: Arc<RawContext>,
    /// How many commands it has been given. Others' work counts as one.
    pub appended: u64,
    /// Whether it runs commands as they are appended.
    pub is_immediate: bool,
    pub ownership: Ownership,
    /// Whether the driver keeps the commands in order. If not, barriers do.
    in_order: bool,
    /// Whether there is a command after the last barrier.
    barrier_due: bool,
    /// How many patterns of several bytes the driver holds for it, if it never lets go of any.
    held_patterns: u32,
    /// Which of a kernel's handles this list tries first.
    pub preferred_handle: usize,
}

// SAFETY: any thread may use a list. Only one at a time may append, which takes `&mut self`.
unsafe impl Send for RawCommandList {}

impl RawCommandList {
    pub fn immediate(context: &Arc<RawContext>, hardware: &HardwareQueue) -> Result<Self> {
        let in_order = context.device.driver.record.in_order_lists;
        let mut desc = hardware.describe();
        if in_order {
            desc.flags = ze_command_queue_flag_t::ZE_COMMAND_QUEUE_FLAG_IN_ORDER.0;
        }
        let (device, mut raw) = (context.device.as_raw(), ptr::null_mut());
        // SAFETY: the context and the device are live, and the pointers are valid.
        unsafe {
            call!(
                context,
                zeCommandListCreateImmediate(context.raw, device, &desc, &mut raw)
            )
        }?;
        Ok(Self::own(raw, context, hardware.group, in_order))
    }

    pub fn regular(context: &Arc<RawContext>, group: QueueGroup) -> Result<Self> {
        let desc = tagged!(ze_command_list_desc_t: ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC {
            commandQueueGroupOrdinal: group.ordinal,
        });
        let (device, mut raw) = (context.device.as_raw(), ptr::null_mut());
        // SAFETY: the context and the device are live, and the pointers are valid.
        unsafe {
            call!(
                context,
                zeCommandListCreate(context.raw, device, &desc, &mut raw)
            )
        }?;
        let mut list = Self::own(raw, context, group, false);
        list.is_immediate = false;
        Ok(list)
    }

    /// # Safety
    ///
    /// The invariant holds.
    pub unsafe fn import(
        context: &Arc<RawContext>,
        raw: ze_command_list_handle_t,
        group: QueueGroup,
        ownership: Ownership,
    ) -> Self {
        let mut list = Self::own(raw, context, group, false);
        // It may come with work.
        (list.ownership, list.barrier_due, list.appended) = (ownership, true, 1);
        list
    }

    fn own(
        raw: ze_command_list_handle_t,
        context: &Arc<RawContext>,
        group: QueueGroup,
        in_order: bool,
    ) -> Self {
        Self {
            raw,
            group,
            context: Arc::clone(context),
            appended: 0,
            is_immediate: true,
            ownership: Ownership::Owned,
            in_order,
            barrier_due: false,
            held_patterns: 0,
            preferred_handle: 0,
        }
    }

    /// Moves the ownership of the list out. What is left must only be dropped.
    pub fn take(&mut self) -> Self {
        Self {
            context: Arc::clone(&self.context),
            ownership: mem::replace(&mut self.ownership, Ownership::Borrowed),
            ..*self
        }
    }

    /// Makes the command that is appended next wait for all earlier ones.
    #[inline]
    fn follow_earlier(&mut self) -> Result<()> {
        if self.barrier_due {
            // SAFETY: the list is live, and ours to append to.
            unsafe {
                append!(
                    self,
                    zeCommandListAppendBarrier(self.raw, NO_EVENT, 0, NO_EVENTS)
                )
            }?;
        }
        self.barrier_due = !self.in_order;
        Ok(())
    }

    /// # Safety
    ///
    /// Both places are of this context, valid for `bytes` while the command may run, and disjoint.
    pub unsafe fn copy(&mut self, to: Place<'_>, from: Place<'_>, bytes: usize) -> Result<()> {
        self.follow_earlier()?;
        let (to, from) = (pointer(to.address), pointer(from.address));
        // SAFETY: the list is live, and the caller vouches for the places.
        unsafe {
            append!(
                self,
                zeCommandListAppendMemoryCopy(self.raw, to, from, bytes, NO_EVENT, 0, NO_EVENTS)
            )
        }
    }

    /// Appends a fill, or returns `false` if the list does not take this pattern or alignment.
    ///
    /// # Safety
    ///
    /// `to` is of this context, and valid for `bytes` while the command may run. `bytes` is a
    /// multiple of the pattern's length.
    pub unsafe fn fill(&mut self, to: Place<'_>, pattern: &[u8], bytes: usize) -> Result<bool> {
        let (pattern, len) = (pattern.as_ptr().cast(), pattern.len());
        if !len.is_power_of_two()
            || len > self.group.max_pattern_bytes
            || !to.address.is_multiple_of(len as u64)
        {
            return Ok(false);
        }
        // Before release 23.22, which has API 1.3, Intel's driver stores a pattern as 32-bit words
        // wherever it starts, and sizes its kernel by their number.
        let is_old = !self.context.device.driver.record.in_order_lists;
        if len > 1 && is_old && (!to.address.is_multiple_of(4) || bytes < 4) {
            return Ok(false);
        }
        if len > 1 && is_old && self.is_immediate {
            if self.held_patterns == PATTERNS_PER_OLD_LIST {
                return Ok(false);
            }
            self.held_patterns += 1;
        }
        self.follow_earlier()?;
        let to = pointer(to.address);
        // SAFETY: the list is live, the caller vouches for the place, and the driver copies the
        // pattern before it returns.
        unsafe {
            append!(
                self,
                zeCommandListAppendMemoryFill(
                    self.raw, to, pattern, len, bytes, NO_EVENT, 0, NO_EVENTS
                )
            )
        }
        .map(|()| true)
    }

    /// # Safety
    ///
    /// The kernel is of this context, set up, and not used by another thread during the call. It is
    /// sound to run on that many groups, and it and its arguments live while the command may run.
    #[inline(always)]
    pub unsafe fn launch(&mut self, kernel: ze_kernel_handle_t, [x, y, z]: [u32; 3]) -> Result<()> {
        self.follow_earlier()?;
        let groups = ze_group_count_t {
            groupCountX: x,
            groupCountY: y,
            groupCountZ: z,
        };
        // SAFETY: the list is live, and the caller vouches for the kernel.
        unsafe {
            append!(
                self,
                zeCommandListAppendLaunchKernel(self.raw, kernel, &groups, NO_EVENT, 0, NO_EVENTS)
            )
        }
    }

    /// # Safety
    ///
    /// `place` is shared memory of this context, valid for `bytes` while the command may run.
    pub unsafe fn prefetch(&mut self, place: Place<'_>, bytes: usize) -> Result<()> {
        self.follow_earlier()?;
        // SAFETY: the list is live, and the caller vouches for the place.
        unsafe {
            append!(
                self,
                zeCommandListAppendMemoryPrefetch(self.raw, pointer(place.address), bytes)
            )
        }
    }

    /// Has `event` signalled once all earlier commands have ended.
    ///
    /// # Safety
    ///
    /// The event is of this context, and is kept while the command may run.
    pub unsafe fn signal(&mut self, event: &RawEvent) -> Result<()> {
        // SAFETY: the list is live, and the caller vouches for the event.
        unsafe {
            append!(
                self,
                zeCommandListAppendBarrier(self.raw, event.as_raw(), 0, NO_EVENTS)
            )
        }?;
        self.barrier_due = false;
        Ok(())
    }

    /// Like [`signal`](Self::signal), but first writes the time to `slot`.
    ///
    /// # Safety
    ///
    /// The event and the slot are of this context, and are kept while the command may run.
    pub unsafe fn signal_with_time(&mut self, event: &RawEvent, slot: &HostSlot) -> Result<()> {
        self.follow_earlier()?;
        let (slot, event) = (slot.as_ptr(), event.as_raw());
        // SAFETY: the list is live, and the caller vouches for the rest.
        unsafe {
            append!(
                self,
                zeCommandListAppendWriteGlobalTimestamp(self.raw, slot, event, 0, NO_EVENTS)
            )
        }
    }

    /// Holds back later commands until `event` is signalled.
    ///
    /// # Safety
    ///
    /// As [`signal`](Self::signal).
    pub unsafe fn wait_for(&mut self, event: &RawEvent) -> Result<()> {
        // SAFETY: the caller vouches for the event.
        unsafe { self.wait_then_signal(event, None) }
    }

    /// Like [`wait_for`](Self::wait_for), and has `passed` signalled once the wait is over.
    ///
    /// # Safety
    ///
    /// As [`signal`](Self::signal), for both events.
    pub unsafe fn wait_then_signal(
        &mut self,
        event: &RawEvent,
        passed: Option<&RawEvent>,
    ) -> Result<()> {
        let (mut event, passed) = (event.as_raw(), passed.map_or(NO_EVENT, RawEvent::as_raw));
        // A barrier that has events to wait for does not wait for earlier commands, so one that
        // was due still is.
        // SAFETY: the list is live, and the caller vouches for the events.
        unsafe {
            append!(
                self,
                zeCommandListAppendBarrier(self.raw, passed, 1, &mut event)
            )
        }
    }

    /// Readies the list for someone else to append to.
    pub fn lend(&mut self) -> Result<ze_command_list_handle_t> {
        self.follow_earlier()?;
        self.appended += 1;
        Ok(self.raw)
    }

    /// Ends the recording of a regular list.
    pub fn close(&mut self) -> Result<()> {
        // SAFETY: the list is live, and ours to change.
        unsafe { call!(self.context, zeCommandListClose(self.raw)) }
    }
}

impl Drop for RawCommandList {
    fn drop(&mut self) {
        if self.ownership == Ownership::Borrowed {
            return;
        }
        // SAFETY: the list is live, ours and idle, by the invariant.
        self.context
            .destroy(|| unsafe { call!(self.context, zeCommandListDestroy(self.raw)) });
    }
}
