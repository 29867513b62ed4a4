//! Turns a device's timestamps into time.

use std::time::{Duration, Instant};

use crate::{Error, ErrorKind, Result};

const NANOSECONDS_PER_SECOND: u128 = 1_000_000_000;
/// By how many turns of the counter the two clocks may disagree, beyond their drift.
const SLACK_TURNS: f64 = 1.0 / 16.0;
/// How far their rates may differ. A period in whole nanoseconds is off by up to 1 in 52.
const DRIFT: f64 = 0.02;

/// A value of the counter, and between which moments it was taken.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub ticks: u64,
    pub earliest: Instant,
    pub latest: Instant,
}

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
    /// The time from `start` to `end`, or zero if `end` came first, which `is_ordered` rules out.
    ///
    /// The counter gives it up to whole turns, and the host's clock has to leave one number of those.
    pub fn between(self, start: Reading, end: Reading, is_ordered: bool) -> Result<Duration> {
        let bits = self.valid_bits.min(u64::BITS);
        let turn = 1u128 << bits;
        let ticks = u128::from(end.ticks.wrapping_sub(start.ticks)) % turn;
        let turn_seconds = self.duration(turn).as_secs_f64();
        let turns_between = |from: Instant, to: Instant| {
            ((to - from).as_secs_f64() - (from - to).as_secs_f64()) / turn_seconds
        };
        let (least, most) = (
            turns_between(start.latest, end.earliest),
            turns_between(start.earliest, end.latest),
        );
        let slack = |turns: f64| SLACK_TURNS + DRIFT * turns.abs();
        let fraction = ticks as f64 / turn as f64;
        let fewest_turns = (least - slack(least) - fraction).ceil();
        let fewest_turns = if is_ordered {
            fewest_turns.max(0.0)
        } else {
            fewest_turns
        };
        let max_turns = (most + slack(most) - fraction).floor();
        if max_turns < 0.0 && !is_ordered {
            return Ok(Duration::ZERO);
        }
        if fewest_turns != max_turns || !max_turns.is_finite() {
            let message = format!(
                "the device's clock wraps every {turn_seconds:.1} s, and the host cannot tell how \
                 often it did between these events: wait for each event before that much time passes"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(self.duration(turn.saturating_mul(max_turns as u128).saturating_add(ticks)))
    }

    fn duration(self, ticks: u128) -> Duration {
        let nanoseconds = match self.resolution {
            Resolution::NanosecondsPerTick(period) => ticks.saturating_mul(period.into()),
            Resolution::TicksPerSecond(rate) => (ticks.saturating_mul(NANOSECONDS_PER_SECOND))
                .checked_div(rate.into())
                .unwrap_or(0),
        };
        Duration::from_nanos(nanoseconds.try_into().unwrap_or(u64::MAX))
    }
}

#[cfg(test)]
mod tests {
    use super::Resolution::{NanosecondsPerTick, TicksPerSecond};
    use super::*;

    const RATE: u64 = 19_200_000;
    /// It turns in 223.7 seconds.
    const TIMER: Timer = Timer {
        resolution: TicksPerSecond(RATE),
        valid_bits: 32,
    };

    /// Each reading is its ticks, and the seconds between which it was taken.
    fn between(timer: Timer, readings: [(u64, [u64; 2]); 2], is_ordered: bool) -> Option<Duration> {
        let origin = Instant::now();
        let [start, end] = readings.map(|(ticks, seconds)| {
            let [earliest, latest] = seconds.map(|it| origin + Duration::from_secs(it));
            Reading {
                ticks,
                earliest,
                latest,
            }
        });
        timer.between(start, end, is_ordered).ok()
    }

    #[test]
    fn the_hosts_clock_counts_the_turns() {
        for seconds in [0, 3, 111, 112, 223, 224, 300, 448, 86_400] {
            let (start, end) = ((5, [0, 1]), (5 + seconds * RATE, [seconds, seconds + 1]));
            let expected = (seconds < 86_400).then_some(Duration::from_secs(seconds));
            assert_eq!(between(TIMER, [start, end], true), expected);
            assert_eq!(between(TIMER, [start, end], false), expected);
            assert_eq!(between(TIMER, [end, start], false), Some(Duration::ZERO));
        }
    }

    #[test]
    fn a_time_that_could_be_a_turn_longer_or_shorter_is_refused() {
        let unwatched = |seconds| [(0, [0, seconds]), (seconds * RATE, [0, seconds])];
        assert_eq!(between(TIMER, unwatched(300), true), None);
        assert_eq!(
            between(TIMER, unwatched(200), true),
            Some(Duration::from_secs(200))
        );
        assert_eq!(between(TIMER, unwatched(200), false), None);
    }

    #[test]
    fn time_runs_on_where_the_counter_wraps() {
        for valid_bits in [32, 36, 64] {
            let timer = Timer {
                resolution: NanosecondsPerTick(83),
                valid_bits,
            };
            let (start, end) = (((u64::MAX >> (64 - valid_bits)) - 2, [0, 1]), (7, [0, 1]));
            assert_eq!(
                between(timer, [start, end], false),
                Some(Duration::from_nanos(830))
            );
            assert_eq!(between(timer, [end, start], false), Some(Duration::ZERO));
        }
    }

    #[test]
    fn invalid_bits_are_ignored() {
        let readings = [(0xdead_0000_0001, [0, 1]), (1 + RATE, [0, 1])];
        assert_eq!(between(TIMER, readings, true), Some(Duration::from_secs(1)));
    }

    #[test]
    fn absurd_properties_give_an_error() {
        for (resolution, valid_bits) in [
            (TicksPerSecond(0), 32),
            (NanosecondsPerTick(1), 0),
            (NanosecondsPerTick(0), 99),
        ] {
            let timer = Timer {
                resolution,
                valid_bits,
            };
            assert_eq!(between(timer, [(0, [0, 1]), (9, [0, 1])], true), None);
        }
    }
}
