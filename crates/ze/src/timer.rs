//! Turns a device's timestamps into time.

use std::time::Duration;

const NANOSECONDS_PER_SECOND: u128 = 1_000_000_000;

/// `timerResolution`, whose unit depends on how it was asked for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Resolution {
    NanosecondsPerTick(u64),
    TicksPerSecond(u64),
}

/// A counter that wraps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timer {
    pub resolution: Resolution,
    pub valid_bits: u32,
}

impl Timer {
    /// The time from `start` to `end`, which is known not to have come first.
    pub fn elapsed(self, start: u64, end: u64) -> Duration {
        let ticks = u128::from(self.ticks(start, end));
        let nanoseconds = match self.resolution {
            Resolution::NanosecondsPerTick(period) => ticks * u128::from(period),
            Resolution::TicksPerSecond(rate) => (ticks * NANOSECONDS_PER_SECOND)
                .checked_div(rate.into())
                .unwrap_or(0),
        };
        Duration::from_nanos(nanoseconds.try_into().unwrap_or(u64::MAX))
    }

    /// Whether `end` came first, supposing that the two are within half a turn of the counter.
    pub fn seems_reversed(self, start: u64, end: u64) -> bool {
        self.ticks(start, end) > self.ticks(end, start)
    }

    fn ticks(self, start: u64, end: u64) -> u64 {
        let mask = u64::MAX.unbounded_shr(u64::BITS.saturating_sub(self.valid_bits));
        end.wrapping_sub(start) & mask
    }
}

#[cfg(test)]
mod tests {
    use super::Resolution::{NanosecondsPerTick, TicksPerSecond};
    use super::*;

    fn timer(resolution: Resolution, valid_bits: u32) -> Timer {
        Timer {
            resolution,
            valid_bits,
        }
    }

    #[test]
    fn a_rate_is_not_rounded_to_whole_nanoseconds() {
        let elapsed = timer(TicksPerSecond(19_200_000), 36).elapsed(5, 5 + 3 * 19_200_000);
        assert_eq!(elapsed, Duration::from_secs(3));
    }

    #[test]
    fn time_runs_on_where_the_counter_wraps() {
        for bits in [32, 36, 64] {
            let (timer, last) = (timer(NanosecondsPerTick(83), bits), u64::MAX >> (64 - bits));
            assert_eq!(timer.elapsed(last - 2, 7), Duration::from_nanos(830));
            assert!(!timer.seems_reversed(last - 2, 7));
            assert!(timer.seems_reversed(7, last - 2));
        }
    }

    #[test]
    fn invalid_bits_are_ignored() {
        let elapsed = timer(NanosecondsPerTick(1), 32).elapsed(0xdead_0000_0001, 0x0000_0009);
        assert_eq!(elapsed, Duration::from_nanos(8));
    }

    #[test]
    fn absurd_properties_do_not_panic() {
        assert_eq!(timer(TicksPerSecond(0), 32).elapsed(0, 9), Duration::ZERO);
        assert_eq!(timer(TicksPerSecond(1), 0).elapsed(0, 9), Duration::ZERO);
        let longest = timer(NanosecondsPerTick(u64::MAX), 99).elapsed(1, 0);
        assert_eq!(longest, Duration::from_nanos(u64::MAX));
    }
}
