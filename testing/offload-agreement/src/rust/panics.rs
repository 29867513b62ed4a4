//! What each panic of `kernels/panics.rs` must say.

use std::fmt::Debug;

use anyhow::{Context, Result, bail, ensure};
use offload::{Backend, Device, ErrorKind};

use super::kernels::panics::{Count, ITEMS, Kinds, Stages};
use super::{Case, same};

pub const CASES: &[Case] = &[
    ("kinds of panics", kinds),
    ("places of panics", stages),
    ("a panic in a graph", in_a_graph),
    ("a panic on another queue", on_another_queue),
];
const LEN: usize = 3 * ITEMS;
const CULPRIT: usize = ITEMS + 77;

/// `outcome` is a panic at the line with the comment `name`, and its message has each of `parts`.
fn expect_panic(outcome: offload::Result<impl Debug>, name: &str, parts: &[&str]) -> Result<()> {
    let mut lines = include_str!("kernels/panics.rs").lines();
    let line = lines.position(|line| line.ends_with(&format!("// {name}")));
    let place = format!(
        "src/rust/kernels/panics.rs:{}:",
        1 + line.context("no such line")?
    );
    let Err(error) = outcome else {
        bail!("`{name}` did not panic");
    };
    let (kind, message) = (error.kind(), error.to_string());
    let says_all = message.contains(&place) && parts.iter().all(|part| message.contains(part));
    ensure!(
        kind == ErrorKind::Panicked && says_all,
        "`{name}` gave {kind:?}, `{message}`, and not {parts:?} at {place}"
    );
    Ok(())
}

fn kinds(device: &Device) -> Result<()> {
    let kernel = Kinds::load(device)?;
    let run = |kind, culprit| {
        let queue = device.queue()?;
        let mut output = queue.alloc(LEN)?;
        kernel.launch(&queue, kind, culprit, &mut output)?;
        let output = queue.download(&output);
        queue.close().and(output)
    };
    // Each one's name, and its text on the CPU and on a GPU.
    let kinds = [
        ("assert", ["assertion failed: bad == 0"; 2]),
        ("index", ["index out of bounds"; 2]),
        ("overflow", ["overflow"; 2]),
        ("unwrap", ["`Option::unwrap()` on a `None` value"; 2]),
        ("expect", ["no one"; 2]),
        ("divide", ["by zero"; 2]),
        ("range", ["range"; 2]),
        ("literal", ["a literal"; 2]),
        ("formatted", ["item 205", "explicit panic"]),
        ("result", ["`Result::unwrap()` on an `Err` value"; 2]),
        ("equal", ["assertion"; 2]),
    ];
    for (kind, (name, texts)) in (0..).zip(kinds) {
        let text = texts[usize::from(device.info().backend != Backend::Cpu)];
        if name == "overflow" && !cfg!(debug_assertions) {
            ensure!(run(kind, CULPRIT)?[CULPRIT] == 0, "a sum did not wrap");
        } else {
            expect_panic(
                run(kind, CULPRIT),
                name,
                &["`kinds`", text, "item 77 of group 1"],
            )?;
        }
        same(&run(kind, LEN)?, &[1; LEN]).context("after a panic")?;
    }
    Ok(())
}

fn stages(device: &Device) -> Result<()> {
    let kernel = Stages::load(device)?;
    let run = |stage, culprit| {
        let queue = device.queue()?;
        let mut output = queue.alloc(LEN)?;
        kernel.launch(&queue, stage, culprit, &mut output)?;
        let output = queue.download(&output);
        queue.close().and(output)
    };
    // Every item runs group code, so any may be named.
    let stages = [
        ("group code", "of group 1"),
        ("before a barrier", "item 77 of group 1"),
        ("before a shuffle", "item 77 of group 1"),
        ("after a scan", "of group 1"),
        ("view", "of group 1"),
    ];
    for (stage, (name, culprit)) in (0..).zip(stages) {
        expect_panic(run(stage, CULPRIT), name, &["`stages`", culprit])?;
        same(&run(stage, LEN)?, &[1; LEN]).context("after a panic")?;
    }
    Ok(())
}

/// Zeros, but for the culprit's 1.
fn counts() -> Vec<u32> {
    Vec::from_iter((0..LEN).map(|i| u32::from(i == CULPRIT)))
}

fn in_a_graph(device: &Device) -> Result<()> {
    let (queue, kernel) = (device.queue()?, Count::load(device)?);
    let (mut buffer, mut recording) = (queue.upload(&counts())?, queue.record());
    kernel.launch(&mut recording, 3, &mut buffer)?;
    let graph = recording.finish()?;
    (0..2).try_for_each(|_| queue.replay(&graph))?;
    same(
        &queue.download(&buffer)?,
        &Vec::from_iter(counts().iter().map(|count| count + 2)),
    )?;
    let outcome = queue.replay(&graph).and_then(|()| queue.synchronize());
    expect_panic(outcome, "count", &["item 77 of group 1"])?;
    _ = queue.close();
    Ok(())
}

fn on_another_queue(device: &Device) -> Result<()> {
    let (first, second, kernel) = (device.queue()?, device.queue()?, Count::load(device)?);
    let (mut buffer, mut unrelated) = (first.upload(&counts())?, second.upload(&[0; 5])?);
    kernel.launch(&first, 1, &mut buffer)?;
    kernel.launch(&second, 1, &mut unrelated)?;
    same(&second.download(&unrelated)?, &[1; 5])?;
    let outcome = (kernel.launch(&second, 9, &mut buffer)).and_then(|()| second.synchronize());
    expect_panic(outcome, "count", &["item 77 of group 1"])?;
    expect_panic(first.synchronize(), "count", &["item 77 of group 1"])?;
    _ = (first.close(), second.close());
    Ok(())
}
