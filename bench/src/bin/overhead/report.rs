//! Prints the results.

use std::{fs, ptr, thread};

use anyhow::Result;
use serde::Serialize;

use crate::meter::{Counts, Figure, Figures};
use crate::rows::{Driver, ROWS, Row, Target, Unit};

pub struct Outcome {
    pub row: &'static Row,
    pub figures: Figures,
}

#[derive(Serialize)]
struct Verdict {
    name: &'static str,
    peer: &'static str,
    ratio: f64,
    target: f64,
}

impl Verdict {
    fn mark(&self) -> &'static str {
        if self.ratio <= self.target {
            ""
        } else {
            " **missed**"
        }
    }
}

impl Outcome {
    fn verdict(&self) -> Verdict {
        let [ours, peer] = self.figures.map(|figure| figure.cost.median);
        let target = match self.row.target {
            Target::Ratio(ratio) => ratio,
            Target::NanosecondsOnTop(extra) => 1.0 + extra * 1e-9 / peer,
        };
        Verdict {
            name: self.row.name,
            peer: self.row.peer,
            ratio: ours / peer,
            target,
        }
    }

    /// The mean that this row is the last part of, if all of its parts were measured.
    fn mean(&self, outcomes: &[Self]) -> Option<Verdict> {
        let mean = self.row.mean?;
        let is_part = |row: &Row| row.mean == Some(mean);
        let parts = Vec::from_iter(outcomes.iter().filter(|outcome| is_part(outcome.row)));
        let is_whole = parts.len() == ROWS.iter().filter(|row| is_part(row)).count();
        let product: f64 = parts.iter().map(|part| part.verdict().ratio).product();
        (is_whole && ptr::eq(*parts.last()?, self)).then(|| Verdict {
            name: mean.name,
            peer: self.row.peer,
            ratio: product.powf(1.0 / parts.len() as f64),
            target: mean.target,
        })
    }

    fn print(&self, outcomes: &[Self]) {
        let verdict = self.verdict();
        let (name, peer, ratio, missed) =
            (verdict.name, verdict.peer, verdict.ratio, verdict.mark());
        let [our_cost, peer_cost] = self.figures.map(|Figure { cost, .. }| match self.row.unit {
            Unit::Seconds => cost.as_time(),
            Unit::Bytes => cost.show(cost.median / f64::from(1 << 20), "MiB"),
            Unit::Instructions => cost.median.to_string(),
        });
        let (result, target) = match self.row.target {
            Target::Ratio(target) => (format!("{ratio:.2}"), target.to_string()),
            Target::NanosecondsOnTop(target) => {
                let extra = ratio.mul_add(1e9, -1e9) * self.figures[1].cost.median;
                (format!("{extra:+.0} ns"), format!("+{target} ns"))
            }
        };
        print!("| {name} | {our_cost} | {peer} | {peer_cost} | {result}{missed} | {target} |");
        if let [Some(ours), Some(peer)] = self.figures.map(|figure| figure.resources) {
            let mark = |bytes| if bytes == 0 { "" } else { " **missed**" };
            let (local, amd) = (ours.local_bytes, ours.amd_local_bytes.unwrap_or_default());
            print!(" {} / {} |", ours.registers, peer.registers);
            return println!(
                " {local} / {}{} | {amd}{} |",
                peer.local_bytes,
                mark(local),
                mark(amd)
            );
        }
        if self.row.driver == Driver::DoNothing {
            print!(" {} |", self.counts(|counts| counts.driver_calls));
        }
        println!(" {} |", self.counts(|counts| counts.allocations));
        if let Some(
            mean @ Verdict {
                name,
                ratio,
                target,
                ..
            },
        ) = self.mean(outcomes)
        {
            println!(
                "| {name} | | {peer} | | {ratio:.2}{} | {target} | |",
                mean.mark()
            );
        }
    }

    fn counts(&self, pick: fn(Counts) -> f64) -> String {
        let tenths = |counts| (pick(counts) * 10.0).round() / 10.0;
        match self.figures.map(|figure| figure.counts.map(tenths)) {
            [Some(ours), Some(peer)] => format!("{ours} / {peer}"),
            _ => String::new(),
        }
    }
}

pub fn print_json(outcomes: &[Outcome]) -> Result<()> {
    let with_mean = |outcome: &Outcome| [Some(outcome.verdict()), outcome.mean(outcomes)];
    let verdicts = Vec::from_iter(outcomes.iter().flat_map(with_mean).flatten());
    println!("{}", serde_json::to_string_pretty(&verdicts)?);
    Ok(())
}

pub fn print_table(outcomes: &[Outcome]) -> Result<()> {
    let (processor, cores) = (
        offload::Device::named("cpu")?.name(),
        thread::available_parallelism()?,
    );
    let load = fs::read_to_string("/proc/loadavg")?;
    let load = load.split(' ').next().unwrap_or_default();
    println!("Machine: {processor}, {cores} cores, with a load average of {load} at the end.");
    let tables: [(_, _, &[_]); 3] = [
        (
            Driver::DoNothing,
            "On do-nothing drivers",
            &["Driver calls", "Allocations"],
        ),
        (Driver::None, "With no driver", &["Allocations"]),
        (
            Driver::Compiler,
            "GPU code, in `sm_90` instructions",
            &["Registers", "Local bytes", "Local bytes on gfx942"],
        ),
    ];
    for (driver, title, counts) in tables {
        let mut rows = outcomes
            .iter()
            .filter(|outcome| outcome.row.driver == driver)
            .peekable();
        if rows.peek().is_some() {
            println!("\n### {title}\n");
            let columns = ["Work", "offload", "Peer", "Peer's cost", "Ratio", "Target"];
            offload_bench::print_header(&[&columns, counts].concat());
            rows.for_each(|outcome| outcome.print(outcomes));
        }
    }
    Ok(())
}
