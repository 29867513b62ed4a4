//! Barrier bits, barrier packets, dependencies and fences.

use offload_sim::ViolationKind;

use crate::client::{Client, NO_SIGNAL};
use crate::launch::*;

#[test]
fn kernels_with_no_barrier_bit_run_out_of_order() {
    for (bit, expected) in [(BARRIER_BIT, 2_u32), (0, 1)] {
        let client = Client::new();
        let (queue, target, done) = (client.queue(), client.on_gpu(&[0_u32]), client.signal(1));
        client.push(queue, &client.poke(target, 1));
        client.push(
            queue,
            &Packet {
                header: DISPATCH | bit | fences(SYSTEM, SYSTEM),
                ..client.poke(target, 2)
            },
        );
        client.push(queue, &barrier(BARRIER_AND | ORDERED, &[], done));
        assert_eq!(client.wait(done), 0);
        client.assert_holds(target, [expected]);
    }
}

#[test]
fn a_barrier_packet_with_no_barrier_bit_does_not_follow_kernels() {
    let client = Client::new();
    let (queue, target, done) = (client.queue(), client.on_gpu(&[0_u32]), client.signal(1));
    client.push(queue, &client.poke(target, 1));
    client.push(
        queue,
        &barrier(BARRIER_AND | fences(SYSTEM, SYSTEM), &[], done),
    );
    assert_eq!(client.wait(done), 0);
    client.assert_holds(target, [0_u32]);
}

#[test]
fn signals_order_an_upload_a_kernel_and_a_download() {
    for is_ordered in [true, false] {
        let client = Client::new();
        let (queue, host, y) = (
            client.queue(),
            client.on_host(&[5_f32; 4]),
            client.on_gpu(&[1_f32; 4]),
        );
        let (packet, result) = (
            client.saxpy(&client.saxpy_kernel(), y, y),
            client.on_host(&[0_f32; 4]),
        );
        let uploaded = client.copy(y, host, 16, &[]);
        if is_ordered {
            client.push(queue, &barrier(BARRIER_AND, &[uploaded], NO_SIGNAL));
        }
        client.push(queue, &packet);
        assert_eq!(
            client.wait(client.copy(result, y, 16, &[packet.completion_signal])),
            0
        );
        client.assert_holds(result, [if is_ordered { 15_f32 } else { 3. }; 4]);
        if is_ordered {
            // The last signal proves that the first copy is over.
            ok!(client, hsa_amd_memory_pool_free(host));
            client.assert_no_violation();
        } else {
            client.assert_violation(ViolationKind::Race, "no order between them");
        }
    }
}

#[test]
fn barrier_and_needs_every_signal_and_barrier_or_one() {
    for (kind, expected) in [(BARRIER_AND, 1), (BARRIER_OR, 0)] {
        let client = Client::new();
        let copy = |after| client.copy(client.on_gpu(&[0]), client.on_gpu(&[1]), 4, after);
        let never = [client.signal(1)];
        assert_eq!(
            client.run(&barrier(
                kind | ORDERED,
                &[copy(&never), copy(&[])],
                client.signal(1)
            )),
            expected
        );
        client.assert_no_violation();
    }
}

#[test]
fn a_long_chain_of_copies_runs() {
    let client = Client::new();
    let buffers = [client.on_gpu(&[3_u32]), client.on_gpu(&[0_u32])];
    let copy =
        |last, index: usize| client.copy(buffers[1 - index % 2], buffers[index % 2], 4, &[last]);
    assert_eq!(client.wait((0..5000).fold(client.signal(0), copy)), 0);
    client.assert_holds(buffers[1], [3_u32]);
    client.assert_no_violation();
}

#[test]
fn agent_scope_is_enough_between_kernels_if_the_ends_have_system_scope() {
    let client = Client::new();
    let (queue, target, done) = (client.queue(), client.on_host(&[0_u32]), client.signal(1));
    for (value, acquire) in [(1, SYSTEM), (2, AGENT)] {
        client.push(
            queue,
            &Packet {
                header: DISPATCH | BARRIER_BIT | fences(acquire, AGENT),
                ..client.poke(target, value)
            },
        );
    }
    client.push(queue, &barrier(BARRIER_AND | ORDERED, &[], done));
    assert_eq!(client.wait(done), 0);
    client.assert_holds(target, [2_u32]);
    client.assert_no_violation();
}

#[test]
fn a_missing_fence_is_a_race() {
    let cases = [
        (
            false,
            vec![fences(AGENT, SYSTEM)],
            "kernel may see stale data: no acquire fence of System",
        ),
        (
            true,
            vec![fences(AGENT, SYSTEM)],
            "kernel may see stale data: no acquire fence of System",
        ),
        (
            false,
            vec![fences(SYSTEM, AGENT)],
            "copy may see stale data: no release fence of System",
        ),
        (true, vec![fences(SYSTEM, AGENT)], "host may see stale data"),
        (
            false,
            vec![fences(SYSTEM, 0), fences(SYSTEM, SYSTEM)],
            "no release fence of Agent",
        ),
        (
            false,
            vec![fences(SYSTEM, SYSTEM), fences(0, SYSTEM)],
            "no acquire fence of Agent",
        ),
    ];
    for (is_on_host, packets, text) in cases {
        let client = Client::new();
        let target = if is_on_host {
            client.on_host(&[0_u32])
        } else {
            client.on_gpu(&[0_u32])
        };
        for fences in packets {
            client.run(&Packet {
                header: DISPATCH | BARRIER_BIT | fences,
                ..client.poke(target, 1)
            });
        }
        client.assert_holds(target, [1_u32]);
        client.assert_violation(ViolationKind::Race, text);
    }
}
