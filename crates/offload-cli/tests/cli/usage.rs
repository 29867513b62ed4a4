use std::fs::File;
use std::io;

use crate::machine::{offload, run};

const PTX: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../offload-kernels/images/saxpy.ptx"
);

#[test]
fn wrong_usage_exits_with_2() {
    let wrong: [&[&str]; 6] = [
        &[],
        &["list"],
        &["info", "extra"],
        &["check", "--xml"],
        &["inspect"],
        &["inspect", "a", "b"],
    ];
    for arguments in wrong {
        let run = run(&mut offload(arguments), 2);
        assert!(
            run.stdout.is_empty() && run.stderr.contains("Usage"),
            "{run:?}"
        );
    }
}

#[test]
fn an_unknown_topic_gets_the_list_of_them() {
    let run = run(&mut offload(&["check", "--skip=everything"]), 2);
    assert!(run.stderr.contains("rust, algorithms"), "{run:?}");
}

#[test]
fn help_names_each_command() {
    let help = run(&mut offload(&["--help"]), 0).stdout;
    for word in ["info", "check", "inspect", "--json", "OFFLOAD_DEVICE"] {
        assert!(help.contains(word), "{help}");
    }
}

#[test]
fn a_closed_pipe_changes_no_exit_code() {
    let closed = || io::pipe().unwrap().1;
    let commands: [&[&str]; 4] = [
        &["info"],
        &["info", "--json"],
        &["check"],
        &["inspect", PTX],
    ];
    for arguments in commands {
        run(offload(arguments).stdout(closed()), 0);
    }
    let failure = offload(&["inspect", "/absent"])
        .stdout(closed())
        .stderr(closed())
        .status();
    assert_eq!(failure.unwrap().code(), Some(1));
}

#[test]
fn a_full_disk_is_a_failure() {
    let commands: [&[&str]; 3] = [&["info", "--json"], &["check"], &["inspect", PTX]];
    for arguments in commands {
        let full = File::create("/dev/full").unwrap();
        run(offload(arguments).stdout(full), 1).assert_error(&["cannot write the output"]);
    }
}
