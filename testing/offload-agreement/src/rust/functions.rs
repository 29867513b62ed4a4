//! Holds what a function gives in a kernel against what it gives when the host calls it.

use std::collections::BTreeMap;
use std::panic::Location;

use anyhow::{Result, ensure};
use fastrand::Rng;
use offload::kernel::Instance;
use offload::{Backend, Device};

use super::kernels::functions::{Call, Function, RESULTS, Results, Value};
use crate::generator::types::Type;
use crate::math::arguments::arguments;

const SAMPLES: usize = 256;

struct Answer {
    bits: u128,
    float_bits: Option<u32>,
    ulps: u64,
    place: &'static Location<'static>,
}

impl Answer {
    fn allows(&self, found: u128) -> bool {
        let Some(size) = self.float_bits else {
            return found == self.bits;
        };
        let [found, right] = [found, self.bits].map(|bits| bits as u64);
        match [found, right].map(|bits| Type::Float(size).float(bits).is_nan()) {
            // Floats of one sign are in the order of their bits.
            [false, false] => found.abs_diff(right) <= self.ulps,
            [a, b] => a && b,
        }
    }
}

struct Answers {
    all: Vec<Answer>,
    backend: Backend,
}

impl Results for Answers {
    #[track_caller]
    fn near(&mut self, value: impl Value, ulps: u64) {
        self.all.push(Answer {
            bits: value.bits(),
            float_bits: float_bits(value),
            ulps,
            place: Location::caller(),
        });
    }

    #[track_caller]
    fn within<V: Value>(&mut self, _: V, right: impl FnOnce() -> V, ulps: u64) {
        self.near(right(), ulps);
    }

    #[track_caller]
    fn divided(&mut self, value: impl Value) {
        let is_loose = self.backend == Backend::Ze && float_bits(value) == Some(32);
        self.near(value, if is_loose { 3 } else { 0 });
    }
}

fn float_bits<T: Value>(_: T) -> Option<u32> {
    T::FLOAT_BITS
}

fn inputs(float_bits: Option<u32>) -> Vec<[u64; 3]> {
    if let Some(bits) = float_bits {
        let mut all = [1, 2]
            .map(|arity| arguments(Type::Float(bits), arity, SAMPLES))
            .concat();
        // glibc's cosine of this one, which is nearest to a multiple of π/2, is 8 units off.
        all.retain(|[x, ..]| f64::from_bits(*x).abs() != 6381956970095103.0 * 2f64.powi(797));
        return all;
    }
    let mut rng = Rng::with_seed(0);
    let mut word = || match rng.u8(..3) {
        0 => rng.u64(..),
        1 => Type::random_integer(&mut rng).random_value(&mut rng),
        _ => Type::Signed(64).random_value(&mut rng),
    };
    Vec::from_iter((0..4 * SAMPLES).map(|_| [word(), word(), word()]))
}

pub fn check<F: Function, const N: usize>(device: &Device) -> Result<()>
where
    Call<F, N>: Instance,
{
    let (queue, inputs) = (device.queue()?, inputs(F::FLOAT_BITS));
    // A simulator takes about as long for a group of one as for a full one.
    let inputs = Vec::from_iter(inputs.into_iter().step_by(if N == 1 { 7 } else { 1 }));
    let mut output = queue.alloc(inputs.len())?;
    Call::<F, N>::load(device)?.launch(&queue, queue.upload(&inputs)?, &mut output)?;

    // The first wrong value of each result.
    let mut wrong = BTreeMap::new();
    for (arguments, found) in inputs.iter().zip(queue.download(&output)?) {
        let (all, backend) = (Vec::new(), device.info().backend);
        let mut answers = Answers { all, backend };
        F::call(*arguments, &mut answers);
        ensure!((1..=RESULTS).contains(&answers.all.len()));
        for (index, (answer, found)) in answers.all.iter().zip(found).enumerate() {
            if !answer.allows(found) {
                let Answer { place, bits, .. } = answer;
                wrong.entry(index).or_insert_with(|| {
                    format!("\n    result {index}, at {place}: {arguments:x?} gives {found:x}, not {bits:x}")
                });
            }
        }
    }
    ensure!(
        wrong.is_empty(),
        "in hexadecimal,{}",
        String::from_iter(wrong.into_values())
    );
    Ok(())
}
