//! The GPUs' side of the language, in which each call of a kernel is one item.
//!
//! # Panics
//!
//! Nothing traps, because that would lose the context. A panic returns its site's number from the
//! nearest [`catch`]. The item then skips its phases, but still reaches each barrier, and at the next
//! one the whole group leaves the kernel. So no phase ever sees what a panicked item left undone.

use core::marker::PhantomData;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::{hint, ptr, slice};

use crate::entry::{Arguments, Entry, GroupType};
use crate::view::require_uniform;
use crate::{Group, GroupSlice, Item, PerItem, Pod, View};

// `offload-compiler` knows each of these by name.
unsafe extern "C" {
    // The hardware.
    pub(crate) safe fn __offload_item() -> u32;
    safe fn __offload_group_x() -> u32;
    safe fn __offload_group_y() -> u32;
    safe fn __offload_group_z() -> u32;
    safe fn __offload_barrier();
    safe fn __offload_shuffle(value: u32, lane: u32) -> u32;
    safe fn __offload_ballot(predicate: u32) -> u64;
    pub(crate) safe fn __offload_f16_to_f32(bits: u32) -> f32;
    pub(crate) safe fn __offload_f32_to_f16(value: f32) -> u32;
    pub(crate) safe fn __offload_fma(a: f32, b: f32, c: f32) -> f32;
    /// Within 2 units in the last place.
    pub(crate) safe fn __offload_exp2(x: f32) -> f32;
    /// Within 1 unit in the last place. A subnormal number counts as zero, also as the result.
    pub(crate) safe fn __offload_reciprocal(x: f32) -> f32;
    pub(crate) fn __offload_atomic_add_f32(place: *mut f32, value: f32) -> f32;
    pub(crate) fn __offload_atomic_add_f64(place: *mut f64, value: f64) -> f64;
    /// Sets a word of the host's memory, unless an earlier launch has.
    fn __offload_publish(word: *mut u64, value: u64);

    // Memory. Each call site gets its own, except that there is one stop flag.
    pub(crate) safe fn __offload_shared(bytes: usize, alignment: usize) -> *mut u8;
    /// The same, but allowed in a loop: the caller is done with it before it comes round again.
    safe fn __offload_scratch(bytes: usize, alignment: usize) -> *mut u8;
    safe fn __offload_stop_flag() -> *mut u32;
    /// The launch's log, which only a kernel that calls this gets.
    pub(crate) safe fn __offload_log() -> *mut u64;

    // Questions, whose answers become constants.
    safe fn __offload_subgroup_size() -> u32;
    safe fn __offload_can_panic() -> u32;
    safe fn __offload_has_barriers() -> u32;
    pub(crate) safe fn __offload_in_phase() -> u32;
    /// Whether a barrier at this call site would order anything.
    safe fn __offload_needs_barrier() -> u32;

    // Marks.
    safe fn __offload_signature(
        items: usize,
        buffers: usize,
        written: u32,
        words: usize,
        fingerprint: u64,
    );
    pub(crate) safe fn __offload_uniform(address: *const u8, value: usize);
    /// A `PerItem` is made here, which has that size on the CPU.
    pub(crate) safe fn __offload_per_item(bytes: usize);
    safe fn __offload_catch(is_phase: u32);
    /// Returns zero from the nearest `catch`.
    safe fn __offload_leave() -> !;
}

/// The site of an item that stopped because another one panicked.
const STOPPED: u32 = u32::MAX;

#[derive(Debug, Default)]
pub(crate) struct ItemState {
    /// Where the item panicked, or zero.
    site: u32,
    barriers_passed: u32,
}

#[inline(always)]
pub(crate) fn subgroup_size() -> usize {
    let size = __offload_subgroup_size();
    // SAFETY: that is so on every GPU.
    unsafe { hint::assert_unchecked(size.is_power_of_two() && (16..=64).contains(&size)) };
    size as usize
}

/// Runs `body`, and returns the site of its panic or zero.
#[inline(never)]
fn catch<const IS_PHASE: u32>(body: &mut impl FnMut()) -> u32 {
    __offload_catch(IS_PHASE);
    body();
    0
}

fn stop_flag() -> &'static AtomicU32 {
    // SAFETY: the flag is a word of shared memory that is only used so.
    unsafe { AtomicU32::from_ptr(__offload_stop_flag()) }
}

/// Runs one item of the kernel `K`.
///
/// # Safety
///
/// As [`Entry::run`], and `pointers` has a pointer to each argument.
#[inline(always)]
pub unsafe fn run<K: Entry>(pointers: *const *const u8) {
    let (layout, items) = (const { K::LAYOUT }, const { K::Group::ITEMS });
    __offload_signature(
        items,
        layout.buffers,
        layout.written,
        layout.words,
        layout.fingerprint,
    );
    let place = [
        __offload_group_x(),
        __offload_group_y(),
        __offload_group_z(),
    ];
    if __offload_can_panic() != 0 && __offload_has_barriers() != 0 {
        if __offload_item() == 0 {
            stop_flag().store(0, Relaxed);
        }
        __offload_barrier();
    }
    // SAFETY: the caller's promise. The report is the argument after the buffers, and has three words.
    unsafe {
        let mut arguments = Arguments::new::<K>(pointers, place);
        let mut group = K::Group::new(&arguments);
        let in_group_code = catch::<0>(&mut || K::run::<false>(&mut group, &mut arguments));
        let site = Some(group.state().site)
            .filter(|site| *site != 0)
            .unwrap_or(in_group_code);
        if site != 0 && site != STOPPED {
            let report = pointers
                .add(layout.buffers)
                .read()
                .cast::<*mut u64>()
                .read();
            let header = pointers.add(layout.buffers + 1).read().cast::<u64>();
            // Items race to write this, so all that differs between them is in one word.
            let culprit = (arguments.index as u64) << 26 | u64::from(__offload_item() << 16 | site);
            __offload_publish(report, header.read());
            __offload_publish(report.add(1), header.add(1).read());
            __offload_publish(report.add(2), culprit);
        }
    }
}

impl<const X: usize, const Y: usize, const Z: usize> Group<X, Y, Z> {
    #[inline(always)]
    fn own_item(&self) -> Item {
        let index = __offload_item();
        // SAFETY: a launch has groups of that size.
        unsafe { hint::assert_unchecked(index < Self::ITEMS as u32) };
        let (row, layer) = (index / X as u32, index / (X * Y) as u32);
        self.item(
            index as usize,
            [
                (index % X as u32) as usize,
                (row % Y as u32) as usize,
                layer as usize,
            ],
        )
    }

    #[inline(always)]
    pub(crate) fn run_phase<V: View>(&mut self, view: V, body: impl Fn(Item, V::Part<'_>)) {
        require_uniform(ptr::null::<u8>(), 0);
        if V::WRITES_GROUP_MEMORY {
            self.barrier();
        }
        let item = self.own_item();
        if self.state.site == 0 && view.covers(item) {
            self.state.site = catch::<1>(&mut || {
                // SAFETY: the view covers the item, which gets its part once. The barriers
                // keep the other items from whatever the view writes.
                if let Some(part) = unsafe { view.part(item) } {
                    body(item, part);
                }
            });
        }
        if V::WRITES_GROUP_MEMORY {
            self.barrier();
        }
    }

    /// Waits for the group, and leaves the kernel if any of its items has panicked.
    #[inline(always)]
    fn barrier(&mut self) {
        if __offload_needs_barrier() == 0 {
            return;
        }
        if __offload_can_panic() == 0 {
            return __offload_barrier();
        }
        // The flag names its barrier, because a slow item may still be reading it after the last one.
        self.state.barriers_passed = self.state.barriers_passed.wrapping_add(2);
        let this_barrier = self.state.barriers_passed | 1;
        if self.state.site != 0 {
            stop_flag().swap(this_barrier, Relaxed);
        }
        __offload_barrier();
        if stop_flag().load(Relaxed) == this_barrier {
            __offload_leave();
        }
        self.state.site = 0;
    }

    /// Stops this item if one in its subgroup has panicked, because it is about to get that one's value.
    #[inline(always)]
    fn stop_with_subgroup(&mut self) {
        if __offload_can_panic() != 0
            && __offload_ballot(self.state.site) != 0
            && self.state.site == 0
        {
            self.state.site = STOPPED;
        }
    }

    #[inline(always)]
    pub(crate) fn shuffle_lanes<T: Pod + Sync>(
        &mut self,
        values: &PerItem<T, X, Y, Z>,
        source: impl Fn(Item) -> usize + Sync,
    ) -> PerItem<T, X, Y, Z> {
        let lane = self.map(|item| (source(item) % subgroup_size()) as u32);
        self.stop_with_subgroup();
        // SAFETY: a `PerItem` starts out as zeros, which are a valid `Pod`.
        let (lane, mut value) = unsafe { (*lane.slot(0), *values.slot(0)) };
        for bytes in bytemuck::bytes_of_mut(&mut value).chunks_mut(4) {
            let mut word = [0; 4];
            word[..bytes.len()].copy_from_slice(bytes);
            word = __offload_shuffle(u32::from_ne_bytes(word), lane).to_ne_bytes();
            bytes.copy_from_slice(&word[..bytes.len()]);
        }
        self.map(|_| value)
    }

    #[inline(always)]
    pub(crate) fn vote(&mut self, bits: &PerItem<u64, X, Y, Z>) -> PerItem<u64, X, Y, Z> {
        self.stop_with_subgroup();
        // SAFETY: as above.
        let all = __offload_ballot((unsafe { *bits.slot(0) } != 0).into());
        self.map(|_| all)
    }

    /// The value of each subgroup's last item. It is valid until this call site is reached again.
    #[inline(always)]
    pub(crate) fn gather_last_lanes<'a, T: Pod + Sync>(
        &mut self,
        values: &PerItem<T, X, Y, Z>,
    ) -> &'a [T] {
        let start = __offload_scratch(
            const { size_of::<T>() * X * Y * Z / 16 },
            const { align_of::<T>() },
        )
        .cast::<T>();
        // SAFETY: a subgroup has at least 16 items, so there is room for a value from each.
        let view = unsafe { &mut *GroupSlice::from_raw(start, self.subgroups()) }.raw();
        self.each(view, |item, all| {
            if item.lane() == subgroup_size() - 1 {
                // SAFETY: one item of each subgroup writes that subgroup's element.
                unsafe { all.cast::<T>().add(item.subgroup()).write(values[item]) };
            }
        });
        // SAFETY: the phase has written them all.
        unsafe { slice::from_raw_parts(start, self.subgroups()) }
    }
}

/// Stands for the host's handle to a loaded kernel, which a kernel's type holds.
#[derive(Debug)]
pub struct Loaded<K>(PhantomData<K>);
