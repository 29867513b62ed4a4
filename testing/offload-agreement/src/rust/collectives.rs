//! The right results of `kernels/collectives.rs`.

use anyhow::Result;
use fastrand::Rng;
use offload::Device;
use offload::kernel::Instance;

use super::kernels::collectives::{Combine, Folds, INITIAL, compose};
use super::{Case, same, subgroup_size};

pub const CASES: &[Case] = &[
    ("collectives of 64 items", check::<64, 1>),
    ("collectives of 32 by 6 items", check::<32, 6>),
    ("folds", folds),
];
const ROUNDS: u32 = 3;

fn check<const X: usize, const Y: usize>(device: &Device) -> Result<()>
where
    Combine<X, Y>: Instance,
{
    let (queue, items, lanes) = (device.queue()?, X * Y, subgroup_size(device)?);
    let mut rng = Rng::with_seed(0);
    // Odd factors, so that a product forgets none of them.
    let input = Vec::from_iter((0..2 * items).map(|_| [rng.u32(..) | 1, rng.u32(..)]));
    let (rows, mut output) = (queue.upload(&input)?, queue.alloc(input.len())?);
    Combine::<X, Y>::load(device)?.launch(&queue, ROUNDS, (&rows, items), (&mut output, items))?;

    let all = |values: &[[u32; 2]]| values.iter().copied().fold([1, 0], compose);
    let mut expected = Vec::new();
    for row in input.chunks(items) {
        let round = |carried| Vec::from_iter(row.iter().map(|own| compose(*own, carried)));
        let values = (1..ROUNDS).fold(round(INITIAL), |last, _| {
            round(compose(INITIAL, all(&last)))
        });
        expected.extend((0..items).map(|item| {
            let (lane, subgroup) = (item % lanes, &values[item - item % lanes..][..lanes]);
            let votes =
                (subgroup.iter().rev()).fold(0, |bits, own| bits << 1 | u64::from(own[1] >> 4 & 1));
            [
                [lanes as u32, (items / lanes) as u32],
                subgroup[values[item][1] as usize % lanes],
                [subgroup[(lane + 1) % lanes][1] & 0xff_ffff, 0],
                [votes as u32, (votes >> 32) as u32],
                all(subgroup),
                all(&subgroup[..=lane]),
                all(&values),
                compose(INITIAL, all(&values[..item])),
                compose(INITIAL, all(&values)),
            ]
        }));
    }
    same(&queue.download(&output)?, &expected)
}

fn folds(device: &Device) -> Result<()> {
    let (queue, kernel, lanes) = (
        device.queue()?,
        Folds::load(device)?,
        subgroup_size(device)?,
    );
    let (mut rng, mut output) = (Rng::with_seed(0), queue.alloc(128)?);
    for lens in [[0, 5], [3, 3], [256, 300], [301, 299]] {
        let [factors, terms] = lens.map(|len| Vec::from_iter((0..len).map(|_| rng.u32(..) | 1)));
        kernel.launch(
            &queue,
            queue.upload(&factors)?,
            queue.upload(&terms)?,
            &mut output,
        )?;
        let share = |skipped, first, stride| {
            let pairs = factors
                .iter()
                .skip(skipped)
                .zip(&terms)
                .map(|(a, b)| [*a, *b]);
            pairs.skip(first).step_by(stride).fold(INITIAL, compose)
        };
        let expected = (0..128).map(|item| {
            [
                share(0, item, 128),
                share(item / lanes, item % lanes, lanes),
            ]
        });
        same(&queue.download(&output)?, &Vec::from_iter(expected))?;
    }
    Ok(())
}
