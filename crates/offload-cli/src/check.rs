//! `offload check`.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use offload::{Backend, Device, DeviceInfo};
use serde_json::{Value, json};

use crate::conformance::{self, Outcome, Suite};
use crate::info;
use crate::output::Stdout;
use crate::simulators::Simulators;

const NOTICE: &str = "The GPU code ran on simulators. This is no hardware result.";

/// Backends that were not checked, and why.
pub type Unchecked = Vec<(Backend, String)>;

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

pub fn run(
    out: &mut Stdout,
    json: bool,
    mut simulators: Option<Simulators>,
    skip: &[String],
) -> Result<()> {
    conformance::silence_expected_panics();
    let (devices, unchecked) = simulators
        .as_ref()
        .map_or_else(real_devices, Simulators::devices)?;
    ensure!(
        !devices.is_empty(),
        "there is no device: `offload info` says why"
    );

    let progress: &mut dyn Write = if json { &mut io::sink() } else { out };
    let reports = devices
        .into_iter()
        .map(|device| check(device, simulators.as_mut(), skip, progress));
    let reports = reports.collect::<io::Result<Vec<_>>>()?;
    let failures: Vec<_> = reports.iter().flat_map(Report::failures).collect();

    if json {
        let mut all = json!({
            "passed": failures.is_empty(),
            "devices": Value::from_iter(reports.iter().map(Report::json)),
            "unavailable": info::unavailable_json(unchecked.into_iter()),
        });
        if simulators.is_some() {
            (all["simulated"], all["notice"]) = (true.into(), NOTICE.into());
        }
        out.write_json(&all)?;
    } else {
        write_table(out, &reports)?;
        write_footer(out, &unchecked, simulators.is_some())?;
    }
    match failures.as_slice() {
        [] => Ok(()),
        [only] => bail!("{only}"),
        [first, ..] => bail!("{} cases failed. The first: {first}", failures.len()),
    }
}

fn real_devices() -> Result<(Vec<Device>, Unchecked)> {
    if let Some(named) = Device::from_env()? {
        return Ok((vec![named], Vec::new()));
    }
    let unavailable = offload::unavailable().into_iter();
    let unchecked = unavailable.map(|it| (it.backend, it.reason.to_string()));
    Ok((Device::all(), unchecked.collect()))
}

fn check(
    device: Device,
    simulators: Option<&mut Simulators>,
    skip: &[String],
    progress: &mut dyn Write,
) -> io::Result<Report> {
    writeln!(progress, "{device}")?;
    let (device, mut suite) = (device.info(), Suite::new(device));
    let mut rows = Vec::new();
    for (name, case) in conformance::cases(skip) {
        rows.push(run_case(progress, name, || suite.run(case))?);
    }
    rows.push(run_case(progress, "context/closes".into(), || {
        suite.close()
    })?);
    if let Some(simulators) = simulators {
        let case = "simulator/ledger_is_clean".into();
        rows.push(run_case(progress, case, || simulators.check_ledgers())?);
    }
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
        device.insert("architecture".into(), json!(self.device.architecture));
        device.insert("cases".into(), self.rows.iter().map(case).collect());
        device.into()
    }
}

fn write_table(out: &mut Stdout, reports: &[Report]) -> io::Result<()> {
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
    Ok(())
}

fn write_footer(out: &mut Stdout, unchecked: &Unchecked, is_simulated: bool) -> io::Result<()> {
    if is_simulated {
        for (backend, advice) in unchecked {
            writeln!(out, "\nSkipped {backend}: {advice}.")?;
        }
        writeln!(out, "\n{NOTICE}")?;
    } else if !unchecked.is_empty() {
        let names = Vec::from_iter(unchecked.iter().map(|(backend, _)| backend.name())).join(", ");
        writeln!(
            out,
            "\nUnavailable, so not checked: {names}. `offload info` says why."
        )?;
    }
    Ok(())
}
