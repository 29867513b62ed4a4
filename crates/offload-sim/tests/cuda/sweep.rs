//! The sweep passes a careful client, and catches each way of being careless.

use std::time::Duration;

use cuda_sys::Api;
use offload_sim::{Builder, Mode, Simulator, Sweep, sweep};

use crate::client::panic_message;

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    LeaksAfterAFailure,
    LeaksAfterASecondFailure,
    FreesAfterAFailedWait,
    Panics,
    Hangs,
}

struct Driver {
    api: Api,
}

fn check(status: u32) -> Result<(), u32> {
    if status == 0 { Ok(()) } else { Err(status) }
}

fn scenario(sim: &Simulator, flaw: Flaw) -> Result<(), u32> {
    // SAFETY: the library is the simulator.
    let api = unsafe { Api::open(sim.path()) }.unwrap();
    let cu = Driver { api };
    let mut context = std::ptr::null_mut();
    check(status!(cu, cuInit(0)))?;
    check(status!(cu, cuCtxCreate_v2(&mut context, 0, 0)))?;

    let mut data = 0;
    if let Err(failure) = check(status!(cu, cuMemAlloc_v2(&mut data, 4))) {
        match flaw {
            Flaw::LeaksAfterAFailure => return Err(failure),
            Flaw::Panics => panic!("unwrapped {failure}"),
            Flaw::Hangs => loop {
                std::thread::park();
            },
            _ => return check(status!(cu, cuCtxDestroy_v2(context))).and(Err(failure)),
        }
    }
    let filled = check(status!(cu, cuMemsetD8_v2(data, 0, 4)));
    if filled.is_ok() && status!(cu, cuCtxSynchronize()) != 0 && flaw != Flaw::FreesAfterAFailedWait
    {
        return Err(0);
    }
    let freed = check(status!(cu, cuMemFree_v2(data)));
    if flaw == Flaw::LeaksAfterASecondFailure && filled.is_err() && freed.is_err() {
        sim.disarm();
        status!(cu, cuCtxCreate_v2(&mut context, 0, 0));
        return freed;
    }
    check(status!(cu, cuCtxDestroy_v2(context)))
        .and(filled)
        .and(freed)
}

fn failure_of(flaw: Flaw, sweep: Sweep) -> String {
    panic_message(|| sweep.run(move |sim| scenario(sim, flaw)))
}

#[test]
fn a_careful_client_survives_every_failure() {
    let report = sweep(Builder::cuda(), |sim| scenario(sim, Flaw::None));
    assert_eq!((report.points, report.failed.len()), (7, 7));
    assert_eq!(report.called, report.failed);
    // Three modes at each point, and a second failure at each of the 4 calls that follow a first.
    assert_eq!(report.runs, 7 * 3 + 4);
}

#[test]
fn a_leak_is_reported_with_the_fault_that_shows_it() {
    let message = failure_of(Flaw::LeaksAfterAFailure, Sweep::new(Builder::cuda()));
    assert!(
        message.contains("leaked: context from cuCtxCreate_v2"),
        "{message}"
    );
    assert!(
        message.contains("`fail(3, Mode::Once, 999)` (cuMemAlloc_v2)"),
        "{message}"
    );
}

#[test]
fn a_flaw_that_needs_two_failures_is_found() {
    let (flaw, once) = (
        Flaw::LeaksAfterASecondFailure,
        Sweep::new(Builder::cuda()).modes(&[Mode::Once]),
    );
    once.clone()
        .second_failures(0)
        .run(move |sim| scenario(sim, flaw));
    let message = failure_of(flaw, once);
    assert!(
        message.contains("(cuMemsetD8_v2)\nwith `fail(5, Mode::Once, 999)` (cuMemFree_v2)"),
        "{message}"
    );
}

#[test]
fn violations_panics_and_hangs_fail_the_sweep() {
    let sweep = || Sweep::new(Builder::cuda());
    assert!(failure_of(Flaw::FreesAfterAFailedWait, sweep()).contains("FreedWhileInUse"));
    assert!(failure_of(Flaw::Panics, sweep()).contains("panicked: unwrapped 999"));
    assert!(failure_of(Flaw::Hangs, sweep().timeout(Duration::from_secs(1))).contains("hung"));
}

#[test]
fn a_scenario_that_fails_by_itself_or_does_nothing_is_refused() {
    assert!(
        failure_of(Flaw::None, Sweep::new(Builder::cuda().devices(0))).contains("returned 100")
    );
    assert!(panic_message(|| sweep(Builder::cuda(), |_| Ok::<_, ()>(()))).contains("no call"));
}
