//! Makes up one piece of work, and gives it to a queue or a recording.

use offload::host::{Group, Items};
use offload::{HostKernel, Image, In, InOut, Launch, Queue, Recording, Source, Target};
use offload_kernels::saxpy;

use super::program::{Program, Slot};
use super::sequential::{Part, Work, mix};

pub type Mix = (f32, In<u32>, InOut<u32>, u32);

/// Sums of arbitrary floats differ in their NaNs. A simulator runs only a kernel's host build, so
/// this one borrows the GPU image of saxpy, whose parameters it shares.
pub const MIX_IMAGE: Image<'static> =
    Image::new(saxpy::IMAGE.gpu()).with_host(&[HostKernel::new("saxpy", &mix_group)]);

fn mix_group(group: &Group, factor: f32, x: &[u32], mut y: Items<u32>, len: u32) {
    for (y, x) in y.iter_mut().zip(&x[group.items_below(len as usize)]) {
        *y = mix(*y, *x, factor as u32);
    }
}

impl Program {
    /// `None` if there are no buffers that would do. Only a queue copies across devices.
    pub fn add_work(
        &mut self,
        (device, queue): (usize, &Queue),
        recording: Option<&mut Recording<'_>>,
    ) -> Option<Work> {
        let Self {
            random,
            slots,
            devices,
            ..
        } = self;
        let kind = random.below(12);
        let anywhere = kind < 3 && recording.is_none();
        let reachable = |slot: &Slot| anywhere || slot.device == device;
        let target = random.pick(slots, reachable)?;
        let memory = slots[target].memory;
        let source = random.pick(slots, |slot| reachable(slot) && slot.memory != memory);
        let part = |memory, range| Part { memory, range };

        macro_rules! submit {
            ($method:ident $arguments:tt) => {
                match recording {
                    Some(recording) => recording.$method $arguments,
                    None => queue.$method $arguments,
                }
                .unwrap()
            };
        }
        macro_rules! launch {
            ($kernel:expr, $launch:expr, $arguments:expr) => {
                match recording {
                    // SAFETY: each kernel stays within the length that it is given, or its globals.
                    Some(recording) => unsafe { recording.launch($kernel, $launch, $arguments) },
                    // SAFETY: as above.
                    None => unsafe { queue.launch($kernel, $launch, $arguments) },
                }
                .unwrap()
            };
        }

        Some(match kind {
            0..4 => {
                let [target, source] = slots.get_disjoint_mut([target, source?]).unwrap();
                let mut to = target.buffer.view_mut().into_bytes();
                let from = source.buffer.view().into_bytes();
                let len = random.len(to.len().min(from.len()));
                let written = random.range(len, to.len());
                let read = random.range(len, from.len());
                submit!(copy(
                    to.slice_mut(written.clone()).unwrap(),
                    from.slice(read.clone()).unwrap()
                ));
                Work::Copy {
                    to: part(memory, written),
                    from: part(source.memory, read),
                }
            }
            4 => {
                let whole = slots[target].buffer.view_mut().into_bytes();
                let middle = random.below(whole.len() + 1);
                let len = middle.min(whole.len() - middle);
                let (front, mut back) = whole.split_at(middle).unwrap();
                submit!(copy(
                    back.slice_mut(..len).unwrap(),
                    front.slice(..len).unwrap()
                ));
                Work::Copy {
                    to: part(memory, middle..middle + len),
                    from: part(memory, 0..len),
                }
            }
            5 | 6 if recording.is_none() => {
                let mut whole = slots[target].buffer.view_mut().into_bytes();
                let unit = [1, 2, 3, 4, 8, 16, 17][random.below(7)];
                let pattern = random.bytes(unit);
                let len = random.len(whole.len() / unit) * unit;
                let range = random.range(len, whole.len());
                queue
                    .fill_bytes(whole.slice_mut(range.clone()).unwrap(), &pattern)
                    .unwrap();
                Work::Fill {
                    to: part(memory, range),
                    pattern,
                }
            }
            5..8 => {
                let mut whole = slots[target].buffer.view_mut();
                let value = random.word();
                let len = random.len(whole.len());
                let words = random.range(len, whole.len());
                submit!(fill(whole.slice_mut(words.clone()).unwrap(), value));
                Work::Fill {
                    to: part(memory, 4 * words.start..4 * words.end),
                    pattern: value.to_ne_bytes().into(),
                }
            }
            8..11 => {
                let [target, source] = slots.get_disjoint_mut([target, source?]).unwrap();
                let mut y = target.buffer.view_mut();
                let x = source.buffer.view();
                let factor = random.word() >> 8;
                let len = random.len(y.len().min(x.len()));
                let written = random.range(len, y.len());
                let read = random.range(len, x.len());
                let y = y.slice_mut(written.clone()).unwrap();
                let x = x.slice(read.clone()).unwrap();
                launch!(
                    &devices[device].mix,
                    Launch::linear(len, 64),
                    (factor as f32, x, y, len as u32)
                );
                Work::Mix {
                    y: part(memory, written),
                    x: part(source.memory, read),
                    factor,
                }
            }
            _ => {
                let items = 1 + random.below(8) as u32;
                let amount = random.word();
                launch!(
                    &devices[device].update_globals,
                    Launch::linear(items, items),
                    (amount,)
                );
                Work::UpdateGlobals {
                    table: devices[device].table,
                    items,
                    amount,
                }
            }
        })
    }
}
