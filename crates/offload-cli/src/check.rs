//! `offload check`.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use offload::{Device, DeviceInfo, Unavailable};
use serde_json::{Value, json};

use crate::conformance::{self, Outcome, Suite};
use crate::info;
use crate::output::Stdout;

/// How the suite went on one device.
struct Report {
    device: &'static DeviceInfo,
    rows: Vec<Row>,
}

struct Row {
    case: String,
    outcome: Outcome,
    time: Duration,
}

pub fn run(out: &mut Stdout, json: bool) -> Result<()> {
    let (devices, unavailable) = match Device::from_env()? {
        Some(named) => (vec![named], Vec::new()),
        None => (Device::all(), offload::unavailable()),
    };
    ensure!(
        !devices.is_empty(),
        "there is no device: `offload info` says why"
    );

    let progress: &mut dyn Write = if json { &mut io::sink() } else { out };
    let reports = devices.into_iter().map(|device| check(device, progress));
    let reports = reports.collect::<io::Result<Vec<_>>>()?;
    let failures: Vec<_> = reports.iter().flat_map(Report::failures).collect();

    if json {
        out.write_json(&json!({
            "passed": failures.is_empty(),
            "devices": Value::from_iter(reports.iter().map(Report::json)),
            "unavailable": info::unavailable_json(&unavailable),
        }))?;
    } else {
        write_table(out, &reports, &unavailable)?;
    }
    match failures.as_slice() {
        [] => Ok(()),
        [only] => bail!("{only}"),
        [first, ..] => bail!("{} cases failed. The first: {first}", failures.len()),
    }
}

fn check(device: Device, progress: &mut dyn Write) -> io::Result<Report> {
    writeln!(progress, "{device}")?;
    let (device, mut suite) = (device.info(), Suite::new(device));
    let mut rows = Vec::new();
    for (name, case) in conformance::cases() {
        rows.push(run_case(progress, name, || suite.run(case))?);
    }
    rows.push(run_case(progress, "context/closes".into(), || {
        suite.close()
    })?);
    writeln!(progress)?;
    Ok(Report { device, rows })
}

fn run_case(
    progress: &mut dyn Write,
    case: String,
    run: impl FnOnce() -> Outcome,
) -> io::Result<Row> {
    // The name comes first, so that a log shows where a driver hung or crashed.
    write!(progress, "  {case:40} ")?;
    progress.flush()?;
    let start = Instant::now();
    let outcome = run();
    let time = start.elapsed();
    match &outcome {
        Outcome::Passed => writeln!(progress, "ok")?,
        Outcome::Skipped(reason) => writeln!(progress, "skipped: {reason}")?,
        Outcome::Failed(reason) => writeln!(progress, "FAILED: {reason}")?,
    }
    Ok(Row {
        case,
        outcome,
        time,
    })
}

impl Report {
    fn failures(&self) -> impl Iterator<Item = String> {
        self.rows.iter().filter_map(|row| match &row.outcome {
            Outcome::Failed(why) => Some(format!("{} failed on {}: {why}", row.case, self.device)),
            _ => None,
        })
    }

    fn count(&self, status: &str) -> usize {
        self.rows
            .iter()
            .filter(|row| row.outcome.status() == status)
            .count()
    }

    fn json(&self) -> Value {
        let case = |row: &Row| {
            json!({
                "name": row.case,
                "status": row.outcome.status(),
                "reason": row.outcome.reason(),
                "seconds": row.time.as_secs_f64(),
            })
        };
        let mut device = info::identity(self.device);
        device.insert("cases".into(), self.rows.iter().map(case).collect());
        device.into()
    }
}

fn write_table(
    out: &mut Stdout,
    reports: &[Report],
    unavailable: &[Unavailable],
) -> io::Result<()> {
    writeln!(out, "passed  failed  skipped  seconds  device")?;
    for report in reports {
        let [passed, failed, skipped] = ["passed", "failed", "skipped"].map(|it| report.count(it));
        let seconds = report
            .rows
            .iter()
            .map(|row| row.time)
            .sum::<Duration>()
            .as_secs_f64();
        writeln!(
            out,
            "{passed:6}  {failed:6}  {skipped:7}  {seconds:7.2}  {}",
            report.device
        )?;
    }
    if !unavailable.is_empty() {
        let names = Vec::from_iter(unavailable.iter().map(|it| it.backend.name())).join(", ");
        writeln!(
            out,
            "\nUnavailable, so not checked: {names}. `offload info` says why."
        )?;
    }
    Ok(())
}
