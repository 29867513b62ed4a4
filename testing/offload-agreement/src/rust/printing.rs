//! What kernels print. That goes to standard output, so one process prints and another checks.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use offload::kernel::{Grid, f16};
use offload::{Backend, Device, ErrorKind};

use super::kernels::printing::{Formats, Repeat, lines};
use super::same;

/// Ends each part of the output.
const END: &str = "> end";
/// So many lines from each of 64 items do not fit a log.
const TOO_MANY: u32 = 60;
const LOST: &str = "(the kernel printed over 256 KiB, and the rest is lost)";

fn words() -> Vec<u64> {
    Vec::from_iter((0..67u64).map(|i| i.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (i % 64)))
}

/// Has kernels print on `device`.
///
/// # Errors
///
/// If the device fails.
pub fn print(device: &Device) -> Result<()> {
    let (queue, repeat, one) = (device.queue()?, Repeat::load(device)?, Grid::linear(1));
    let end = || queue.synchronize().map(|()| println!("{END}"));
    println!("\n{END}");
    Formats::load(device)?.launch(&queue, queue.upload(&words())?)?;
    end()?;

    let mut recording = queue.record();
    repeat.launch(&mut recording, Grid::linear(2), 1, 1)?;
    let graph = recording.finish()?;
    (0..3).try_for_each(|_| queue.replay(&graph))?;
    end()?;

    repeat.launch(&queue, one, TOO_MANY, 1)?;
    end()?;

    repeat.launch(&queue, one, 0, 1)?;
    repeat.launch(&queue, one, 2, 0)?;
    let outcome = queue.close().map_err(|error| error.kind());
    ensure!(
        outcome == Err(ErrorKind::Panicked),
        "a panic gave {outcome:?}"
    );
    println!("{END}");
    Ok(())
}

/// Runs `printer`, which calls [`print()`] with a device of that backend.
///
/// # Errors
///
/// If it fails, or does not print what the host's formatting gives.
pub fn check(printer: &mut Command, backend: Backend) -> Result<()> {
    let output = printer.output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let text = String::from_utf8(output.stdout)?;
    let parts = Vec::from_iter(text.split(END).map(|part| sorted(part.trim().lines())));
    let [_, formats, replays, full, panicked, _] = &parts[..] else {
        anyhow::bail!("it printed {text}");
    };

    let mut expected = vec!["> group 0 has 64".into(), "> group 1 has 3".into()];
    macro_rules! expect {
        ($($arguments:tt)*) => { expected.push(format!($($arguments)*)) };
    }
    words().into_iter().for_each(|word| lines!(expect, word));
    same(formats, &sorted(expected))?;

    let repeated = |items, times| {
        let of_item = move |item| (0..times).map(move |time| format!("> item {item} line {time}"));
        sorted((0..items).flat_map(of_item))
    };
    same(replays, &sorted(vec![repeated(128, 1); 3].concat())).context("in a graph")?;
    same(panicked, &repeated(64, 2)).context("before a panic")?;

    let all = repeated(64, TOO_MANY);
    if backend == Backend::Cpu {
        return same(full, &all);
    }
    // A line has three texts of two words, and two values of two.
    let (note, kept) = full.split_first().context("a full log is empty")?;
    let fitting = ((256 << 10) / 8 - 1) / 10;
    ensure!(
        note == LOST && kept.len() == fitting,
        "a full log has `{note}` and {} lines",
        kept.len()
    );
    ensure!(
        kept.is_sorted_by(|a, b| a < b) && kept.iter().all(|line| all.binary_search(line).is_ok())
    );
    Ok(())
}

fn sorted(lines: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    let mut lines = Vec::from_iter(lines.into_iter().map(Into::into));
    lines.sort();
    lines
}
