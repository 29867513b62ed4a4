//! The table of device time for each kernel and each kind of transfer.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::ptr;
use std::time::Duration;

use super::trace::Details;
use crate::DeviceInfo;

/// A program that generates kernels can have any number of names. The rest share one row.
const MAX_ROWS: usize = 4096;
const OTHERS: &str = "(others)";

#[derive(Default)]
pub(super) struct Totals(Vec<(&'static DeviceInfo, BTreeMap<Box<str>, Row>)>);

#[derive(Default)]
struct Row {
    calls: u64,
    total: Duration,
    longest: Duration,
    bytes: u64,
    untimed: u64,
}

impl Totals {
    fn update(&mut self, device: &'static DeviceInfo, name: &str, update: impl FnOnce(&mut Row)) {
        let known = self.0.iter().position(|(known, _)| ptr::eq(*known, device));
        let index = known.unwrap_or_else(|| {
            self.0.push((device, BTreeMap::new()));
            self.0.len() - 1
        });
        let rows = &mut self.0[index].1;
        let name_to_add = if rows.len() < MAX_ROWS { name } else { OTHERS };
        match rows.get_mut(name) {
            Some(row) => update(row),
            None => update(rows.entry(name_to_add.into()).or_default()),
        }
    }

    pub fn add(&mut self, device: &'static DeviceInfo, name: &str, time: Duration, size: Details) {
        self.update(device, name, |row| {
            row.calls += 1;
            row.total = row.total.saturating_add(time);
            row.longest = row.longest.max(time);
            if let Details::Bytes(bytes) = size {
                row.bytes = row.bytes.saturating_add(bytes as u64);
            }
        });
    }

    pub fn add_untimed(&mut self, device: &'static DeviceInfo, name: &str) {
        self.update(device, name, |row| row.untimed += 1);
    }
}

impl Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (device, rows) in &self.0 {
            writeln!(f, "\nDevice time on {}", Printable(&device.to_string()))?;
            writeln!(
                f,
                " share    total ms      calls     mean µs      max µs      GB/s  name"
            )?;
            let sum: f64 = rows.values().map(|row| row.total.as_secs_f64()).sum();
            let mut rows = Vec::from_iter(rows);
            rows.sort_by_key(|(_, row)| Reverse(row.total));
            for (name, row) in rows {
                let (seconds, calls) = (row.total.as_secs_f64(), row.calls);
                let share = 100.0 * seconds / sum.max(f64::MIN_POSITIVE);
                let (mean, longest) = (seconds / calls.max(1) as f64, row.longest.as_secs_f64());
                let [total, mean, longest] = [seconds * 1e3, mean * 1e6, longest * 1e6];
                write!(
                    f,
                    "{share:5.1}% {total:11.3} {calls:10} {mean:11.1} {longest:11.1} "
                )?;
                match row.bytes > 0 && seconds > 0.0 {
                    true => write!(f, "{:9.2}", row.bytes as f64 / seconds / 1e9)?,
                    false => write!(f, "{:9}", "")?,
                }
                write!(f, "  {}", Printable(name))?;
                if row.untimed > 0 {
                    write!(f, " (and {} untimed)", row.untimed)?;
                }
                writeln!(f)?;
            }
        }
        Ok(())
    }
}

/// Text that can neither start a line nor steer a terminal.
struct Printable<'a>(&'a str);

impl Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '"' | '\'' | '\\' => write!(f, "{character}"),
            _ => write!(f, "{}", character.escape_debug()),
        })
    }
}
