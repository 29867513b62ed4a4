//! A launch's memory in the worker.
//!
//! The worker gets a copy of each variable and buffer, at an address that is chosen here. Nothing
//! is mapped far around it, so a wild access faults. A red zone fills the rest of its pages, so a
//! write just outside it shows when the pages come back.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::atomic::Ordering;

use offload_interpreter::{FaultKind, Region};

use super::protocol::Segment;

/// Intel's runtime is for x86-64 only, where Linux places nothing at these addresses by itself.
const VARIABLES: Range<u64> = 1 << 40..2 << 40;
const BUFFERS: Range<u64> = 2 << 40..16 << 40;
const PAGE: u64 = 4096;
const VARIABLE_GAP: u64 = 1 << 20;
/// More than a 32-bit index of 16-byte elements reaches.
const BUFFER_GAP: u64 = 128 << 30;
/// How much of a buffer's alignment its copy keeps. The less, the closer its end is to the gap.
const ALIGNMENT: u64 = 256;
const RED_ZONE: u8 = 0xDB;

/// What the kernel did wrong, in words that follow its name.
pub(super) type Defect = (FaultKind, String);

/// Regions that overlap, and so share one segment.
#[derive(Clone)]
struct Area {
    regions: Vec<Region>,
    on_device: Range<u64>,
    /// Where `on_device` starts in the worker.
    start: u64,
}

#[derive(Clone, Default)]
pub(super) struct Layout(Vec<Area>);

impl Layout {
    /// Places a variable, after all others and before any buffer. Gives its address in the worker.
    pub fn add_variable(&mut self, variable: Region) -> u64 {
        let free = self.0.last().map_or(VARIABLES.start, |it| it.pages().end);
        let start = (free + VARIABLE_GAP).next_multiple_of(VARIABLE_GAP);
        self.0.push(Area {
            start,
            ..Area::of(variable)
        });
        start
    }

    pub fn add_buffers(&mut self, mut buffers: Vec<Region>) {
        buffers.sort_by_key(|it| (it.addresses.start, Reverse(it.addresses.end)));
        let mut areas = Vec::<Area>::new();
        for buffer in buffers {
            let Range { start, end } = buffer.addresses;
            let mut known = self.0.iter_mut().chain(areas.last_mut());
            match known.find(|it| it.on_device.contains(&start)) {
                Some(area) => {
                    area.on_device.end = area.on_device.end.max(end);
                    area.regions.push(buffer);
                }
                None => areas.push(Area::of(buffer)),
            }
        }
        let share = (BUFFERS.end - BUFFERS.start) / 2 / (areas.len() as u64 + 1);
        let (gap, mut free) = (BUFFER_GAP.min(share), BUFFERS.start);
        for mut area in areas {
            let skew = area.on_device.start % ALIGNMENT;
            let len = (skew + area.len()).max(1).next_multiple_of(ALIGNMENT);
            free = (free + gap + len).next_multiple_of(PAGE);
            area.start = free - len + skew;
            self.0.push(area);
        }
    }

    /// Where the worker has this address of the device.
    pub fn translate(&self, address: u64) -> Option<u64> {
        let holds = |it: &&Area| it.on_device.contains(&address) || it.on_device.start == address;
        let area = self.0.iter().find(holds)?;
        Some(area.start + (address - area.on_device.start))
    }

    /// A copy of all the memory as it is now.
    pub fn read(&self) -> Vec<Segment> {
        self.0.iter().map(Area::read).collect()
    }

    /// Stores each byte that the kernel changed, and no other: the host, or a copy on another
    /// thread, may have written its neighbours meanwhile.
    pub fn write_back(&self, before: &[Segment], after: &[Vec<u8>]) -> Result<(), Defect> {
        const CHUNK: usize = 256;
        for ((area, before), after) in self.0.iter().zip(before).zip(after) {
            let chunks = before.bytes.chunks(CHUNK).zip(after.chunks(CHUNK));
            for (start, (old, new)) in (before.address..).step_by(CHUNK).zip(chunks) {
                if old != new {
                    area.store_changes(start, old, new)?;
                }
            }
        }
        Ok(())
    }

    /// Explains a fault at this address of the worker.
    pub fn describe_fault(&self, address: u64) -> Defect {
        let reach = match VARIABLES.contains(&address) {
            true => VARIABLE_GAP,
            false => BUFFER_GAP,
        };
        let nearest = self.0.iter().min_by_key(|it| distance(it.pages(), address));
        match nearest.filter(|it| distance(it.pages(), address) <= reach / 2) {
            Some(area) => area.out_of_bounds("uses", address),
            None => (
                FaultKind::IllegalAddress,
                "uses an address that is far from its arguments and variables, or overflows its \
                 stack. On OpenCL it cannot follow a pointer that it finds in a struct or a buffer"
                    .into(),
            ),
        }
    }
}

impl Area {
    fn of(region: Region) -> Self {
        Self {
            on_device: region.addresses.clone(),
            regions: vec![region],
            start: 0,
        }
    }

    fn len(&self) -> u64 {
        self.on_device.end - self.on_device.start
    }

    fn pages(&self) -> Range<u64> {
        self.start / PAGE * PAGE..(self.start + self.len().max(1)).next_multiple_of(PAGE)
    }

    /// Each region, and its addresses in the worker.
    fn placed(&self) -> impl Iterator<Item = (&Region, Range<u64>)> {
        self.regions.iter().map(|region| {
            let start = self.start + (region.addresses.start - self.on_device.start);
            (region, start..start + region.bytes().len() as u64)
        })
    }

    fn read(&self) -> Segment {
        let Range {
            start: address,
            end,
        } = self.pages();
        let mut bytes = vec![RED_ZONE; (end - address) as usize];
        for (region, placed) in self.placed() {
            let source = region.bytes();
            let target = &mut bytes[(placed.start - address) as usize..][..source.len()];
            // SAFETY: both have that length. Ordering this with other uses of the memory is the
            // application's job, as it is for a copy.
            unsafe { (target.as_mut_ptr()).copy_from(source.as_ptr().cast(), source.len()) };
        }
        Segment { address, bytes }
    }

    /// Stores the bytes that differ between `old` and `new`, which are at `start` in the worker.
    fn store_changes(&self, start: u64, old: &[u8], new: &[u8]) -> Result<(), Defect> {
        let (mut placed, mut bytes) = (0..0, &[][..]);
        for (address, (old, &new)) in (start..).zip(old.iter().zip(new)) {
            if *old == new {
                continue;
            }
            if !placed.contains(&address) {
                let holders = self.placed().filter(|(_, it)| it.contains(&address));
                (placed, bytes) = match holders.max_by_key(|(region, _)| region.writable) {
                    Some((region, placed)) if region.writable => (placed, region.bytes()),
                    Some((Region { name, .. }, placed)) => {
                        let what = format!("writes offset {} of {name}", address - placed.start);
                        return Err((FaultKind::ReadOnly, what));
                    }
                    None => return Err(self.out_of_bounds("writes", address)),
                };
            }
            bytes[(address - placed.start) as usize].store(new, Ordering::Relaxed);
        }
        Ok(())
    }

    fn out_of_bounds(&self, verb: &str, address: u64) -> Defect {
        let nearest = (self.placed()).min_by_key(|(_, it)| distance(it.clone(), address));
        let (region, Range { start, end }) = nearest.expect("an area has a region");
        let (name, offset, len) = (
            &region.name,
            address.wrapping_sub(start) as i64,
            end - start,
        );
        let what = format!("{verb} offset {offset} of {name}, which has {len} bytes");
        (FaultKind::OutOfBounds, what)
    }
}

fn distance(range: Range<u64>, address: u64) -> u64 {
    address.abs_diff(address.clamp(range.start, range.end))
}
