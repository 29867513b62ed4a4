//! Makes every NVRTC function that the crate calls fail, in a stand-in for the library.
#![cfg(all(feature = "nvrtc", target_os = "linux"))]

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char, c_int};
use std::path::Path;
use std::process::Command;

use cuda::Result;
use cuda::nvrtc::{Compiler, sys};

/// `stand_in` in the C source.
#[repr(C)]
#[derive(Clone, Copy)]
struct StandIn {
    /// The first call to fail, the second, and whether all after the first do.
    faults: [c_int; 3],
    calls: c_int,
    live_programs: c_int,
    failed_destructors: c_int,
    first_failed: *const c_char,
}

fn compile(compiler: Compiler) -> Result<()> {
    let program = compiler.program("k.cu", "").header("k.h", "");
    let compiled = program.name_expression("k").compile("sm_80")?;
    assert_eq!(compiler.compute_capabilities(), [(7, 5), (8, 0)]);
    assert_eq!((compiled.ptx(), compiled.log()), ("the PTX", "the log"));
    assert_eq!(compiled.cubin(), Some(&[1, 2, 0, 3][..]));
    assert_eq!(compiled.lowered_name("k")?, "_Z1k");
    Ok(())
}

/// Opens a new copy of the library and compiles, with `faults`. Gives the number of calls, and the
/// function that failed first.
fn run(original: &Path, faults: [c_int; 3]) -> (c_int, Option<String>) {
    let path = original.with_extension(format!("{faults:?}.so"));
    std::fs::copy(original, &path).unwrap();
    // SAFETY: the library is the stand-in, and only a call that is waited for uses its variable.
    unsafe {
        let library = libloading::Library::new(&path).unwrap();
        let shared = *library.get::<*mut StandIn>(b"stand_in".as_slice()).unwrap();
        (*shared).faults = faults;
        let compiler = Compiler::open(&path);
        let outcome = compiler.clone().and_then(compile);

        let state = *shared;
        let failed = (!state.first_failed.is_null())
            .then(|| CStr::from_ptr(state.first_failed).to_str().unwrap());
        assert_eq!(state.live_programs, state.failed_destructors, "{faults:?}");
        match outcome {
            // The result is whole by then.
            Ok(()) => assert!(
                matches!(failed, None | Some("nvrtcDestroyProgram")),
                "{faults:?}"
            ),
            Err(error) => {
                assert_eq!(error.call(), failed, "{faults:?}: {error}");
                assert_eq!(
                    error.undo_failures().len(),
                    state.failed_destructors as usize
                );
            }
        }

        (*shared).faults = [0; 3];
        match compiler {
            Ok(compiler) => compile(compiler).unwrap(),
            Err(_) => assert_eq!(Compiler::open(&path).unwrap_err().call(), failed),
        }
        (state.calls, failed.map(Into::into))
    }
}

#[test]
fn every_function_is_made_to_fail_once_from_then_on_and_with_every_second_failure() {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("libnvrtc");
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "tests/nvrtc_stand_in.c", "-o"]);
    assert!(cc.arg(&library).status().unwrap().success());

    let (points, _) = run(&library, [0; 3]);
    let (mut failed, mut runs) = (BTreeSet::new(), 0);
    for first in 1..=points {
        let (calls, function) = run(&library, [first, 0, 0]);
        failed.insert(function.unwrap());
        run(&library, [first, 0, 1]);
        for second in first + 1..=calls {
            run(&library, [first, second, 0]);
        }
        runs += 2 + calls - first;
    }
    println!(
        "NVRTC: {points} failure points, {runs} runs, {} functions",
        failed.len()
    );

    // The stand-in defines only the functions that the crate calls.
    // SAFETY: the library is our own, and has no initialiser.
    let stand_in = unsafe { libloading::Library::new(&library) }.unwrap();
    // SAFETY: the address is not used.
    let is_defined = |name: &&&str| unsafe { stand_in.get::<*const ()>(name.as_bytes()) }.is_ok();
    let defined = sys::Api::SYMBOLS.iter().filter(is_defined);
    assert_eq!(failed, defined.map(|&name| name.to_owned()).collect());
}
