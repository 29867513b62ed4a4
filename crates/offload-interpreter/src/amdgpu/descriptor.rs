//! The kernel descriptor, and the registers that it has a wave start with.
//!
//! See "Kernel Descriptor" and "Initial Kernel Execution State" in LLVM's AMDGPUUsage.

use super::Dispatch;
use super::wave::{self, Wave};
use crate::launch::Grid;

/// The buffer resource through which code for gfx90a reaches private memory. Its address is made
/// up, and the same for each wave.
pub(super) const PRIVATE_RESOURCE: [u32; 4] = [0, 0x8000_7000, u32::MAX, 0x00E0_0000];

#[derive(Clone, Copy)]
pub(super) struct Descriptor {
    /// The offset of its first instruction in the loaded code object.
    pub entry: u64,
    rsrc1: u32,
    rsrc2: u32,
    properties: u32,
}

impl Descriptor {
    /// `offset` is its own, in the loaded code object.
    pub fn new(bytes: &[u8; 64], offset: u64) -> Self {
        let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|index| bytes[at + index]));
        Self {
            entry: offset.wrapping_add(u64::from(word(20)) << 32 | u64::from(word(16))),
            rsrc1: word(48),
            rsrc2: word(52),
            properties: word(56),
        }
    }

    pub fn uses_dynamic_stack(&self) -> bool {
        self.properties >> 11 & 1 == 1
    }

    /// Sets the registers of a wave of `group`, and leaves junk in the others.
    ///
    /// No argument is preloaded. A kernel that asks for that starts with code that loads them.
    pub fn start(
        &self,
        wave: &mut Wave,
        dispatch: &Dispatch,
        grid: &Grid,
        group: [u32; 3],
        has_architected_scratch: bool,
    ) {
        wave.reset();
        let pair = |value: u64| [value as u32, (value >> 32) as u32];
        let user: [&[u32]; 7] = [
            &PRIVATE_RESOURCE,
            &pair(dispatch.packet),
            &pair(dispatch.queue),
            &pair(dispatch.kernarg),
            &pair(dispatch.id),
            // The start of `flat_scratch`, which needs no value here.
            &[0, 0],
            &[dispatch.private_segment_size.next_multiple_of(4)],
        ];
        let enabled = (0..user.len()).filter(|bit| self.properties >> bit & 1 == 1);
        for (register, &word) in wave.scalars.iter_mut().zip(enabled.flat_map(|it| user[it])) {
            *register = word;
        }

        let (index, waves) = (wave.first_item / 64, grid.group_items().div_ceil(64));
        let system = [
            (7, group[0]),
            (8, group[1]),
            (9, group[2]),
            (10, u32::from(index == 0) << 31 | index << 20 | waves),
            // The wave's offset in the private resource.
            (0, 0),
        ];
        let enabled = system
            .into_iter()
            .filter(|&(bit, _)| self.rsrc2 >> bit & 1 == 1)
            .filter(|&(bit, _)| bit != 0 || !has_architected_scratch);
        let user_count = (self.rsrc2 >> 1 & 31) as usize;
        for (register, (_, word)) in wave.scalars[user_count..].iter_mut().zip(enabled) {
            *register = word;
        }

        let axes = (self.rsrc2 >> 11 & 3) as usize + 1;
        for (item, packed) in (wave.first_item..).zip(&mut wave.vectors[0]) {
            let place = grid.item(item).into_iter().take(axes);
            *packed = place.rev().fold(0, |packed, it| packed << 10 | it);
        }

        let (float_mode, dx10_clamp, ieee) = (self.rsrc1 >> 12, self.rsrc1 >> 21, self.rsrc1 >> 23);
        wave.scalars[wave::MODE] = float_mode & 0xFF | (dx10_clamp & 1) << 8 | (ieee & 1) << 9;
        wave.scalars[wave::SCC] = 0;
        wave.set_pair(wave::EXEC, wave.items);
        wave.set_pair(wave::SHARED_BASE, u64::from(dispatch.shared_aperture) << 32);
        wave.set_pair(
            wave::PRIVATE_BASE,
            u64::from(dispatch.private_aperture) << 32,
        );
    }
}
