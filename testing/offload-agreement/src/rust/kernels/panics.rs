//! Each kind of panic, in each kind of place. The comment on a line names it for the host.

use offload::kernel::*;

pub const ITEMS: usize = 128;

/// Item `culprit` of the launch panics in the way that `kind` says, and the others store 1.
#[kernel]
#[rustfmt::skip]
pub fn kinds(group: &mut Group<ITEMS>, kind: u32, culprit: usize, output: &mut Chunk<u32, ITEMS>) {
    group.each(output.per_item(), |item, own| {
        let bad = u32::from(item.global() == culprit);
        let table = [1, kind];
        *own = match kind {
            0 => {
                assert!(bad == 0); // assert
                1
            }
            1 => table[2 * bad as usize],                    // index
            2 => (u32::MAX + bad) / u32::MAX,                // overflow
            3 => 1u32.checked_sub(2 * bad).unwrap(),         // unwrap
            4 => 1u32.checked_sub(2 * bad).expect("no one"), // expect
            5 => 1 / (1 - bad),                              // divide
            6 => table[..1 + 2 * bad as usize][0],           // range
            7 if bad == 1 => panic!("a literal"),            // literal
            8 if bad == 1 => panic!("item {culprit}"),       // formatted
            9 => u8::try_from(1 + 255 * bad).unwrap().into(), // result
            10 => {
                assert_eq!(bad, 0); // equal
                1
            }
            _ => 1,
        };
    });
}

/// Panics at `stage`. Each later stage would panic too, if it saw what the culprit left undone.
#[kernel]
pub fn stages(
    group: &mut Group<ITEMS>,
    stage: u32,
    culprit: usize,
    output: &mut Chunk<u32, ITEMS>,
) {
    let is_bad = |now: u32, item: Item| stage == now && item.global() == culprit;
    assert!(stage != 0 || group.index() != culprit / ITEMS); // group code
    let mut shared = group.shared::<u32, ITEMS>(|_| 0);
    for round in 1..4 {
        group.each(shared.per_item(), |item, own| {
            assert!(round != 2 || !is_bad(1, item)); // before a barrier
            *own = round;
        });
        group.each((), |item, ()| {
            assert!(shared[ITEMS - 1 - item.index()] == round)
        });
    }
    let ones = group.map(|item| {
        assert!(!is_bad(2, item)); // before a shuffle
        1u32
    });
    let ones = group.shuffle(&ones, |item| item.lane() ^ 1);
    group.each((), |item, ()| assert!(ones[item] == 1));
    let marked = group.map(|item| if is_bad(3, item) { 0 } else { ones[item] });
    let (_, total) = group.scan(&marked, 0, |a, b| a + b);
    assert!(stage == 3 || total == ITEMS as u32);
    assert!(total == ITEMS as u32); // after a scan
    let len = ITEMS + usize::from(stage == 4 && group.index() == culprit / ITEMS);
    let (done, _) = output.split_at_mut(len); // view
    group.each(done.per_item(), |item, own| *own = ones[item]);
}

/// Panics once it has run `limit` times.
#[kernel]
pub fn count(group: &mut Group<ITEMS>, limit: u32, counts: &mut Chunk<u32, ITEMS>) {
    group.each(counts.per_item(), |_, count| {
        assert!(*count < limit); // count
        *count += 1;
    });
}
