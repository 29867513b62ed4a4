//! `OFFLOAD_PROFILE`. Each test profiles a child process, and reads what that leaves behind.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::{env, thread};

use anyhow::Result;
use offload::cuda::RecordForeign;
use offload::host::Group;
use offload::{Argument, HostKernel, Image, Launch, Named, Target};
use serde_json::{Value, json};

use crate::child;
use crate::rig::{Rig, launch_saxpy, load, load_saxpy, run_saxpy};

const ITEMS: usize = 32_000;

struct Profile {
    events: Vec<Value>,
    stderr: String,
}

impl Profile {
    fn of(rig: &Rig, program: impl FnOnce() -> Result<()>) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let stderr = stderr_of(rig, &folder.path().join("trace-%p.json"), program)?;
        let path = fs::read_dir(&folder)?.next().unwrap()?.path();
        assert!(!path.to_str().unwrap().contains('%'));
        let events = serde_json::from_str(&fs::read_to_string(path)?)?;
        Ok(Self { events, stderr })
    }

    fn with(&self, key: &str, value: &str) -> Vec<&Value> {
        let events = self.events.iter();
        events.filter(|event| event[key] == value).collect()
    }

    /// The words of the row of totals that ends in `name`.
    #[track_caller]
    fn row(&self, name: &str) -> Vec<&str> {
        let row = self.stderr.lines().find(|row| row.ends_with(name));
        let row = row.unwrap_or_else(|| panic!("no `{name}` in {}", self.stderr));
        row.split_whitespace().collect()
    }
}

fn stderr_of(rig: &Rig, trace: &Path, program: impl FnOnce() -> Result<()>) -> Result<String> {
    let log = tempfile::NamedTempFile::new()?;
    let file = File::create(&log)?;
    let prepare = |child: &mut Command| _ = child.env("OFFLOAD_PROFILE", trace).stderr(file);
    // A child that fails says why there.
    let _shown = scopeguard::guard(&log, |log| print!("{}", fs::read_to_string(log).unwrap()));
    rig.in_child_with(prepare, program)?;
    Ok(fs::read_to_string(&log)?)
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn end(event: &Value) -> f64 {
    number(&event["ts"]) + number(&event["dur"])
}

fn two_queues_and_a_graph(rig: &Rig) -> Result<()> {
    let (device, copies) = rig.open()?;
    let (kernels, saxpy) = (device.queue()?, load_saxpy(&device)?);
    let (pinned, mut x) = (device.alloc_pinned::<f32>(ITEMS)?, device.alloc(ITEMS)?);
    let mut y = kernels.alloc_zeroed(ITEMS)?;
    copies.copy(&mut x, &pinned)?;
    launch_saxpy(&kernels, &saxpy, 2.0, &x, &mut y)?;

    let mut step = kernels.record();
    step.fill(&mut x, 1.5)?;
    let arguments = (2.0, &x, &mut y, ITEMS as u32);
    // SAFETY: both buffers have that many elements.
    unsafe { step.launch(&saxpy, Launch::linear(ITEMS, 32), arguments) }?;
    let step = step.finish()?;
    (0..3).try_for_each(|_| kernels.replay(&step))?;
    kernels.callback(|| ())?;
    assert_eq!(kernels.download(y.slice(..100)?)?, [9.0; 100]);
    Ok(())
}

fn the_trace_has_all_work_with_its_names_sizes_and_times(rig: &Rig) -> Result<()> {
    let profile = Profile::of(rig, || {
        two_queues_and_a_graph(rig)?;
        rig.wait_until_clean();
        Ok(())
    })?;
    let (launches, uploads) = (
        profile.with("name", "saxpy"),
        profile.with("name", "copy to device"),
    );
    let mut track = profile.with("ph", "X");
    track.retain(|event| event["tid"] == launches[0]["tid"] && event["cat"] != "graph");
    let names = Vec::from_iter(track.iter().map(|event| event["name"].as_str().unwrap()));
    assert_eq!(
        names,
        [
            ["fill", "saxpy"].repeat(4),
            vec!["callback", "copy to host"]
        ]
        .concat()
    );
    for pair in track.windows(2) {
        assert!(number(&pair[1]["ts"]) >= end(pair[0]) - 1e-4, "{pair:?}");
    }
    let replays = profile.with("name", "graph replay");
    assert_eq!(replays.len(), 3);
    for (replay, steps) in replays.into_iter().zip(track[2..].chunks(2)) {
        assert_eq!(replay["ts"], steps[0]["ts"]);
        assert!((end(replay) - end(steps[1])).abs() < 1e-4, "{replay}");
    }

    let shape =
        json!({ "groups": [ITEMS / 32, 1, 1], "group size": [32, 1, 1], "shared bytes": 0 });
    assert!(launches.iter().all(|launch| launch["args"] == shape));
    assert_eq!(uploads[0]["args"]["bytes"], 4 * ITEMS);
    assert_ne!(uploads[0]["tid"], launches[0]["tid"]);
    // A simulated kernel takes 34 µs and this copy 10, and a timestamp takes up to 3.
    for (event, time) in [(launches[0], 34.0), (launches[3], 34.0), (uploads[0], 10.0)] {
        let duration = number(&event["dur"]);
        assert!(duration > 0.0, "{event}");
        assert!(
            rig.vendor.is_none() || (time..time + 3.0).contains(&duration),
            "{event}"
        );
    }

    let (from, to) = (profile.with("ph", "s"), profile.with("ph", "f"));
    assert_eq!((from.len(), to.len(), &from[0]["id"]), (1, 1, &to[0]["id"]));
    for (arrow, work) in [(from[0], uploads[0]), (to[0], launches[0])] {
        assert_eq!((&arrow["tid"], &arrow["ts"]), (&work["tid"], &work["ts"]));
    }
    let waits = profile.with("cat", "wait");
    assert!(
        waits
            .iter()
            .any(|wait| wait["pid"] == 0 && end(wait) > number(&launches[3]["ts"]))
    );
    let pool = profile.with("name", "pool");
    assert!(number(&pool[0]["args"]["used bytes"]) >= (8 * ITEMS) as f64);

    let (row, total) = (
        profile.row("saxpy"),
        launches.iter().map(|it| number(&it["dur"])),
    );
    assert_eq!(row[2], "4");
    assert!(
        (row[1].parse::<f64>()? - total.sum::<f64>() / 1e3).abs() < 1e-3,
        "{row:?}"
    );
    Ok(())
}

fn a_replay_has_its_changed_scalars_and_its_foreign_work(rig: &Rig) -> Result<()> {
    let profile = Profile::of(rig, || {
        {
            let (device, queue) = rig.open()?;
            let driver = device.as_cuda().unwrap().driver();
            let fill = driver.as_raw().cuMemsetD32Async.unwrap();
            let (saxpy, mut x) = (load_saxpy(&device)?, queue.alloc::<f32>(1)?);
            let (mut y, address) = (queue.alloc_zeroed(1)?, x.as_raw());
            let mut step = queue.record();
            // SAFETY: each buffer has one element, and the foreign fill is given its own.
            unsafe {
                let work = |stream| _ = fill(address, 3f32.to_bits(), 1, stream);
                step.foreign([Argument::in_out(x.view_mut())], work)?;
                let arguments = (Named::new("a", 1.0), &x, &mut y, 1);
                step.launch(&saxpy, Launch::linear(1, 1), arguments)?;
            }
            let mut step = step.finish()?;
            queue.replay(&step)?;
            step.set("a", 10f32)?;
            queue.replay(&step)?;
            assert_eq!(queue.download(&y)?, [33.0]);
        }
        rig.wait_until_clean();
        Ok(())
    })?;
    assert_eq!(
        [profile.row("foreign work")[2], profile.row("saxpy")[2]],
        ["2"; 2]
    );
    Ok(())
}

fn a_fault_leaves_a_trace_with_the_work_before_it_and_under_it(rig: &Rig) -> Result<()> {
    let profile = Profile::of(rig, || {
        let (device, queue) = rig.open()?;
        let (saxpy, x, mut y) = (load_saxpy(&device)?, queue.alloc(8)?, queue.alloc(8)?);
        launch_saxpy(&queue, &saxpy, 2.0, &x, &mut y)?;
        queue.synchronize()?;
        launch_saxpy(&queue, &saxpy, 2.0, &x, &mut y)?;
        rig.sim().lose_device(0);
        assert!(queue.synchronize().is_err());
        // SAFETY: it ends the process as a crash does, with no handler run.
        unsafe { libc::_exit(child::PASSED) }
    })?;
    let categories = profile
        .with("name", "saxpy")
        .into_iter()
        .map(|it| &it["cat"]);
    assert_eq!(Vec::from_iter(categories), ["kernel", "unfinished"]);
    Ok(())
}

fn a_run_that_never_waits_keeps_few_timestamps(rig: &Rig) -> Result<()> {
    const LAUNCHES: usize = 5000;
    let profile = Profile::of(rig, || {
        let (device, queue) = rig.open()?;
        let (saxpy, x, mut y) = (load_saxpy(&device)?, queue.alloc(1)?, queue.alloc(1)?);
        (0..LAUNCHES).try_for_each(|_| launch_saxpy(&queue, &saxpy, 2.0, &x, &mut y))?;
        let live = rig.sim().ledger().live.len();
        assert!(live < LAUNCHES / 2, "{live} handles are live");
        std::process::exit(child::PASSED)
    })?;
    let (timed, unfinished) = (
        profile.with("cat", "kernel"),
        profile.with("cat", "unfinished"),
    );
    assert_eq!(timed.len() + unfinished.len(), LAUNCHES);
    let row = profile.row(&format!("saxpy (and {} untimed)", unfinished.len()));
    assert_eq!(row[2], timed.len().to_string());
    assert!(timed.len() > LAUNCHES / 2);
    Ok(())
}

fn names_stay_text(rig: &Rig) -> Result<()> {
    const NAME: &str = "\"},{\"ph\":\\\n\u{1b}[2J</script>\u{2028}é";
    let profile = Profile::of(rig, || {
        let (device, queue) = rig.open()?;
        let kernels = [HostKernel::new(NAME, &|_: &Group| {})];
        let kernel = load(&device, Image::new(&[]).with_host(&kernels))?.kernel::<()>(NAME)?;
        // SAFETY: the kernel does nothing.
        unsafe { queue.launch(&kernel, Launch::linear(1, 1), ()) }?;
        let waiter = thread::Builder::new().name(NAME.into());
        Ok(waiter.spawn(move || queue.synchronize())?.join().unwrap()?)
    })?;
    assert_eq!(profile.with("cat", "kernel")[0]["name"], NAME);
    let threads = profile.with("name", "thread_name");
    assert!(threads.iter().any(|it| it["args"]["name"] == NAME));
    assert_eq!(
        profile.row(r#"  "},{"ph":\\n\u{1b}[2J</script>\u{2028}é"#)[2],
        "1"
    );
    Ok(())
}

fn a_trace_that_cannot_be_written_costs_only_a_message(rig: &Rig) -> Result<()> {
    let missing = env::temp_dir().join("no such folder/trace.json");
    for (path, problem) in [
        (&*missing, "cannot create"),
        ("/dev/full".as_ref(), "cannot write"),
    ] {
        let stderr = stderr_of(rig, path, || Ok(run_saxpy(&rig.device(0)?)?))?;
        let message = format!("OFFLOAD_PROFILE: {problem} {}", path.display());
        assert_eq!(stderr.matches(&message).count(), 1, "{stderr}");
        assert!(stderr.contains("  saxpy\n"), "{stderr}");
    }
    Ok(())
}

on_every_device!(the_trace_has_all_work_with_its_names_sizes_and_times);
on_simulators!(a_fault_leaves_a_trace_with_the_work_before_it_and_under_it);
on_cuda!(
    a_replay_has_its_changed_scalars_and_its_foreign_work,
    a_run_that_never_waits_keeps_few_timestamps
);
on_cpu!(
    names_stay_text,
    a_trace_that_cannot_be_written_costs_only_a_message
);
