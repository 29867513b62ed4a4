//! Stream capture, its rules, and graphs.

use std::ptr::null_mut;
use std::thread;

use cuda_sys::{
    CUgraphExec, CUstream, CUstreamCaptureMode as Mode, CUstreamCaptureStatus as Status,
};
use offload_sim::ViolationKind::{FreedWhileInUse, Misuse, UseAfterFree};
use offload_sim::kind;

use crate::client::{Client, INVALID_HANDLE, INVALID_VALUE};

const GLOBAL: Mode = Mode::CU_STREAM_CAPTURE_MODE_GLOBAL;
const THREAD_LOCAL: Mode = Mode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
const RELAXED: Mode = Mode::CU_STREAM_CAPTURE_MODE_RELAXED;

const UNSUPPORTED: u32 = 900;
const INVALIDATED: u32 = 901;
const MERGE: u32 = 902;
const UNMATCHED: u32 = 903;
const UNJOINED: u32 = 904;
const ISOLATION: u32 = 905;
const IMPLICIT: u32 = 906;
const CAPTURED_EVENT: u32 = 907;
const WRONG_THREAD: u32 = 908;

impl Client {
    fn capturing(&self, mode: Mode) -> CUstream {
        let stream = self.stream();
        ok!(self, cuStreamBeginCapture_v2(stream, mode));
        stream
    }

    fn end(&self, stream: CUstream) -> u32 {
        status!(self, cuStreamEndCapture(stream, &mut null_mut()))
    }

    fn instantiate(&self, stream: CUstream) -> CUgraphExec {
        let mut graph = null_mut();
        ok!(self, cuStreamEndCapture(stream, &mut graph));
        let executable = get!(self, cuGraphInstantiateWithFlags(graph, 0));
        ok!(self, cuGraphDestroy(graph));
        executable
    }

    /// A new stream that has joined the capture of `stream`.
    fn fork(&self, stream: CUstream) -> CUstream {
        let branch = self.stream();
        ok!(self, cuStreamWaitEvent(branch, self.record(stream), 0));
        branch
    }

    fn on_another_thread(&self, run: impl FnOnce() -> u32 + Send) -> u32 {
        thread::scope(|scope| {
            let thread = scope.spawn(|| {
                self.bind(0);
                run()
            });
            thread.join().unwrap()
        })
    }
}

#[test]
fn captured_work_runs_at_each_launch_and_launches_follow_each_other() {
    let client = Client::new();
    let (data, copy) = (client.upload(&[0]), client.upload(&[0]));
    let stream = client.capturing(GLOBAL);
    client.add(stream, 2, data);
    let branch = client.fork(stream);
    ok!(client, cuMemcpyAsync(copy, data, 4, branch));
    ok!(client, cuStreamWaitEvent(stream, client.record(branch), 0));
    let graph = client.instantiate(stream);
    ok!(client, cuCtxSynchronize());
    assert_eq!(client.download(data), [0]);

    ok!(client, cuGraphLaunch(graph, stream));
    ok!(client, cuGraphLaunch(graph, branch));
    assert_eq!(client.sim.ledger().count(kind::EXECUTABLE_GRAPH), 1);
    ok!(client, cuGraphExecDestroy(graph));
    ok!(client, cuStreamSynchronize(branch));
    assert_eq!(client.download(copy), [4]);
    client.assert_violations(&[]);
}

#[test]
fn the_modes_decide_who_may_free_during_a_capture() {
    // The capture's mode, the freeing thread's, and whether that is allowed on the same and on another.
    for (capture, own, here, elsewhere) in [
        (GLOBAL, GLOBAL, false, false),
        (GLOBAL, THREAD_LOCAL, false, true),
        (GLOBAL, RELAXED, true, true),
        (THREAD_LOCAL, GLOBAL, false, true),
        (RELAXED, GLOBAL, true, true),
    ] {
        for (is_here, allowed) in [(true, here), (false, elsewhere)] {
            let client = Client::new();
            let (memory, stream) = (client.upload(&[0]), client.capturing(capture));
            let free = || {
                let mut mode = own;
                ok!(client, cuThreadExchangeStreamCaptureMode(&mut mode));
                status!(client, cuMemFree_v2(memory))
            };
            let freed = if is_here {
                free()
            } else {
                client.on_another_thread(free)
            };
            let expected = if allowed {
                (0, 0)
            } else {
                (UNSUPPORTED, INVALIDATED)
            };
            assert_eq!(
                (freed, client.end(stream)),
                expected,
                "{capture:?} {own:?} {is_here}"
            );
        }
    }
}

#[test]
fn a_broken_rule_invalidates_the_capture_until_it_is_ended() {
    type Rule = fn(&Client, CUstream) -> u32;
    let rules: [(Rule, u32); 7] = [
        (
            |client, stream| status!(client, cuStreamSynchronize(stream)),
            UNSUPPORTED,
        ),
        (
            |client, stream| status!(client, cuStreamQuery(stream)),
            UNSUPPORTED,
        ),
        (|client, _| status!(client, cuCtxSynchronize()), UNSUPPORTED),
        (
            |client, stream| status!(client, cuEventQuery(client.record(stream))),
            CAPTURED_EVENT,
        ),
        (
            |client, stream| {
                status!(
                    client,
                    cuStreamWaitEvent(stream, client.record(client.stream()), 0)
                )
            },
            ISOLATION,
        ),
        (
            |client, stream| {
                status!(
                    client,
                    cuStreamWaitEvent(stream, client.record(client.capturing(RELAXED)), 0)
                )
            },
            MERGE,
        ),
        (|client, stream| client.end(client.fork(stream)), UNMATCHED),
    ];
    for (rule, code) in rules {
        let client = Client::new();
        let (memory, stream) = (client.upload(&[0]), client.capturing(RELAXED));
        assert_eq!(rule(&client, stream), code);
        let mut status = Status::default();
        ok!(client, cuStreamIsCapturing(stream, &mut status));
        assert_eq!(status, Status::CU_STREAM_CAPTURE_STATUS_INVALIDATED);
        let fill = || status!(client, cuMemsetD32Async(memory, 1, 1, stream));
        assert_eq!(
            [fill(), client.end(stream), fill()],
            [INVALIDATED, INVALIDATED, 0]
        );
        assert_eq!(client.sim.ledger().count(kind::GRAPH), 0);
        client.assert_violations(&[Misuse]);
    }
}

#[test]
fn a_capture_must_be_joined_and_ended_by_its_own_thread_unless_relaxed() {
    let client = Client::new();
    let (memory, stream) = (client.upload(&[0]), client.capturing(GLOBAL));
    ok!(client, cuMemsetD32Async(memory, 1, 1, client.fork(stream)));
    assert_eq!(client.end(stream), UNJOINED);
    for (mode, code) in [(THREAD_LOCAL, WRONG_THREAD), (RELAXED, 0)] {
        let stream = client.capturing(mode) as usize;
        assert_eq!(
            client.on_another_thread(|| client.end(stream as CUstream)),
            code
        );
    }
    client.assert_violations(&[Misuse, Misuse]);
}

#[test]
fn the_legacy_stream_is_never_captured_and_cannot_wait_for_a_capture() {
    let client = Client::new();
    let memory = client.upload(&[0]);
    assert_eq!(
        status!(client, cuStreamBeginCapture_v2(null_mut(), RELAXED)),
        UNSUPPORTED
    );
    for (flags, expected) in [(1, (0, 0)), (0, (IMPLICIT, INVALIDATED))] {
        let stream = get!(client, cuStreamCreate(flags));
        ok!(client, cuStreamBeginCapture_v2(stream, RELAXED));
        let filled = status!(client, cuMemsetD32_v2(memory, 1, 1));
        assert_eq!((filled, client.end(stream)), expected);
    }
}

#[test]
fn a_graph_keeps_neither_its_memory_nor_its_module() {
    let client = Client::new();
    let (memory, stream) = (client.upload(&[0]), client.capturing(RELAXED));
    ok!(client, cuMemsetD32Async(memory, 1, 1, stream));
    let fill = client.instantiate(stream);
    ok!(client, cuGraphLaunch(fill, stream));
    ok!(client, cuMemFree_v2(memory));
    assert_eq!(status!(client, cuGraphLaunch(fill, stream)), INVALID_VALUE);
    client.assert_violations(&[FreedWhileInUse, UseAfterFree]);

    let client = Client::new();
    let (module, stream) = (client.module(), client.capturing(RELAXED));
    let count = get!(client, cuModuleGetFunction(module, c"count".as_ptr()));
    assert_eq!(client.launch(count, stream, &[]), 0);
    ok!(client, cuModuleUnload(module));
    let launch = client.instantiate(stream);
    assert_eq!(
        status!(client, cuGraphLaunch(launch, stream)),
        INVALID_HANDLE
    );
    client.assert_violations(&[UseAfterFree]);
}
