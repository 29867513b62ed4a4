//! A stable radix sort.

use offload::kernel::Instance;
use offload::{Device, Queue, Result, Target, ViewMut};

use crate::kernels::sort::{CHUNK, CountDigits, DIGIT_BITS, MoveKeys, RADIX};
use crate::{Number, Operator, Scan, check_lengths};

/// Sorts keys of type `K` in ascending order, alone or each with a value of type `V`.
///
/// Equal keys keep their order. Floats are ordered as by [`f32::total_cmp`]. While it runs, a sort
/// needs as much memory again as it sorts.
#[derive(Debug)]
pub struct Sort<K: Number, V: Number = u32> {
    count: CountDigits<K::Bits>,
    scan: Scan<u64>,
    moves: MoveKeys<K::Bits, V::Bits>,
}

impl<K: Number, V: Number> Sort<K, V> {
    /// Loads its kernels on `device`.
    ///
    /// # Errors
    ///
    /// As [`Device::load`].
    pub fn load(device: &Device) -> Result<Self>
    where
        CountDigits<K::Bits>: Instance,
        MoveKeys<K::Bits, V::Bits>: Instance,
    {
        Ok(Self {
            count: CountDigits::load(device)?,
            scan: Scan::load(device)?,
            moves: MoveKeys::load(device)?,
        })
    }

    /// Queues sorting `keys`.
    ///
    /// # Errors
    ///
    /// Those of allocating and launching on `queue`.
    pub fn keys(&self, queue: &Queue, mut keys: impl Target<K>) -> Result<()> {
        self.run(queue, keys.view_mut().cast()?, queue.alloc(0)?.view_mut())
    }

    /// Queues sorting `keys`, and moving each of `values` along with the key at its index.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the lengths differ, or those of allocating and launching on `queue`.
    pub fn pairs(
        &self,
        queue: &Queue,
        mut keys: impl Target<K>,
        mut values: impl Target<V>,
    ) -> Result<()> {
        let (keys, values) = (keys.view_mut(), values.view_mut());
        check_lengths(("keys", keys.len()), ("values", values.len()))?;
        self.run(queue, keys.cast()?, values.cast()?)
    }

    fn run(
        &self,
        queue: &Queue,
        mut keys: ViewMut<'_, K::Bits>,
        mut values: ViewMut<'_, V::Bits>,
    ) -> Result<()> {
        let entries = RADIX * keys.len().div_ceil(CHUNK);
        let (mut table, mut starts) = (queue.alloc(entries)?, queue.alloc(entries)?);
        let (mut spare_keys, mut spare_values) =
            (queue.alloc(keys.len())?, queue.alloc(values.len())?);
        let mut old = (keys.view_mut(), values.view_mut());
        let mut new = (spare_keys.view_mut(), spare_values.view_mut());
        // The number of passes is even, so the last writes the caller's buffers.
        for shift in (0..8 * size_of::<K>() as u32).step_by(DIGIT_BITS) {
            let [if_clear, if_set] = K::FLIPS.map(|flips| (flips >> shift) as u32);
            let pass = [shift, if_clear, if_set];
            self.count.launch(queue, pass, &old.0, &mut table)?;
            self.scan
                .exclusive(queue, Operator::Sum, &table, &mut starts)?;
            self.moves
                .launch(queue, pass, &starts, &old.0, &old.1, &mut new.0, &mut new.1)?;
            (old, new) = (new, old);
        }
        Ok(())
    }
}
