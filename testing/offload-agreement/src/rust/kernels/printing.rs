//! Kernels that print.

use offload::kernel::{Chunk, Grid, Group, f16, kernel, println};

/// Calls `$print` with each line, so that the host can format the same.
macro_rules! lines {
    ($print:ident, $word:expr) => {{
        let word: u64 = $word;
        let (int, float) = (word as i32, word as i16 as f32 * 0.125);
        let (letter, double) = (['é', '\n', '🦀'][word as usize % 3], word as f64 * 1e-9);
        $print!("> plain, {{braces}}, \"quotes\", \\ and \u{e9}\t{}", word);
        $print!(
            "> {} {} {} {}",
            word as u8,
            word as i8,
            word as u16,
            word as isize
        );
        $print!("> {int} {int:12} {int:012} {int:x} {int:#X} {int:#034b} {int:e} {int:?}");
        $print!("> {1:#06x} {0:b} {1}", word as i8, word as i16);
        $print!("> {float} {float:?} {float:.1} {float:010.3} {float:e} {double:12.2e} {double}");
        $print!(
            "> {} {:?} {}",
            f32::NAN * float,
            double * f64::INFINITY,
            f16::from_f32(float)
        );
        $print!("> {:6} {letter:?} {:3}|", word % 2 == 0, &'x');
    }};
}
#[cfg(not(offload_gpu))]
pub(crate) use lines;

#[kernel]
pub fn formats(group: &mut Group<64>, words: &Chunk<u64, 64>) {
    println!("> group {} has {}", group.index(), words.len());
    group.each(words, |_, word| lines!(println, word));
}

/// Prints that many lines from each item, and then panics if `last` is zero.
#[kernel]
pub fn repeat(group: &mut Group<64>, _: Grid, times: u32, last: u32) {
    group.each((), |item, ()| {
        (0..times).for_each(|time| println!("> item {} line {time}", item.global()));
    });
    assert!(last != 0);
}
