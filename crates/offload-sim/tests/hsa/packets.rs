//! The ring, and what a packet must hold.

use hsa_sys::*;
use offload_image::amdgpu::HiddenKind;
use offload_kernels::conformance;
use offload_sim::ViolationKind;

use crate::client::{Client, NO_SIGNAL};
use crate::launch::*;

#[test]
fn a_packet_runs_and_its_slot_comes_back() {
    let client = Client::new();
    let (queue, y) = (client.queue(), client.on_gpu(&[1_f32, 2., 3., 4.]));
    let packet = client.saxpy(&client.saxpy_kernel(), client.on_gpu(&[10_f32; 4]), y);
    let id = call!(client, hsa_queue_add_write_index_relaxed(queue, 1));
    write_packet(queue, id, &packet);
    client.sim.run_pending();
    assert_eq!(
        client.wait_once(packet.completion_signal),
        1,
        "the doorbell has not rung"
    );

    client.ring(queue, id);
    assert_eq!(client.wait(packet.completion_signal), 0);
    client.assert_holds(y, [21_f32, 22., 23., 24.]);
    assert_eq!(call!(client, hsa_queue_load_read_index_relaxed(queue)), 1);
    // SAFETY: the queue is live.
    let header = unsafe { (*slot(queue, id)).header };
    assert_eq!(
        u32::from(header),
        hsa_packet_type_t::HSA_PACKET_TYPE_INVALID.0
    );
    client.assert_no_violation();
}

#[test]
fn many_producers_wrap_around_the_ring() {
    let client = Client::new();
    let (queue, y) = (client.queue() as usize, client.on_gpu(&[0_f32; 4]));
    let packet = client.saxpy(&client.saxpy_kernel(), client.on_gpu(&[1_f32; 4]), y);
    call!(
        client,
        hsa_signal_store_relaxed(packet.completion_signal, 1000)
    );
    // SAFETY: a packet is 64 bytes of integers and pointers.
    let words: [u64; 8] = unsafe { std::mem::transmute(packet) };
    let produce = || {
        // SAFETY: as above.
        let packet = unsafe { std::mem::transmute::<[u64; 8], Packet>(words) };
        (0..250).for_each(|_| client.submit(queue as *mut hsa_queue_t, &packet));
    };
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(produce))));
    assert_eq!(client.wait(packet.completion_signal), 0);
    client.assert_holds(y, [2000_f32; 4]);
    client.assert_no_violation();
}

#[test]
fn dynamic_shared_memory_is_the_rest_of_the_group_segment() {
    let client = Client::new();
    let (kernel, values) = (
        client.kernel(conformance::HSACO_GFX90A, "reverse"),
        client.on_gpu(&[1_u32, 2, 3]),
    );
    let mut packet = client.packet(&kernel, 1, 2, &[values as u64, 3]);
    packet.group_segment_size += 12;
    kernel.set_hidden(&packet, HiddenKind::DynamicLdsSize, 12);
    assert_eq!(client.run(&packet), 0);
    client.assert_holds(values, [3_u32, 2, 1]);
    client.assert_no_violation();

    kernel.set_hidden(&packet, HiddenKind::DynamicLdsSize, 0);
    client.push(client.queue(), &packet);
    client.assert_violation(
        ViolationKind::Misuse,
        "DynamicLdsSize of `reverse` is 0, and the packet implies 12",
    );
}

#[test]
fn a_wrong_packet_is_a_violation_and_fails_the_gpu() {
    type Damage = fn(&Client, &Kernel, &mut Packet);
    let cases: [(&str, Damage); 21] = [
        ("its type is 4", |_, _, it| it.header += 2),
        ("reserved", |_, _, it| it.header |= 1 << 13),
        ("reserved", |_, _, it| it.setup |= 4),
        ("reserved", |_, _, it| it.reserved0 = 1),
        ("reserved", |_, _, it| it.reserved2 = 1),
        ("fence scope is 3", |_, _, it| it.header |= fences(3, 0)),
        ("0 dimensions", |_, _, it| it.setup = 0),
        ("more than 1 dimensions", |_, _, it| it.grid_size_y = 0),
        ("has 2048 items", |_, _, it| it.workgroup_size_x = 2048),
        ("smaller than one group", |_, _, it| it.grid_size_x = 2),
        ("group segment has 0 bytes", |_, _, it| {
            it.group_segment_size = 0
        }),
        ("group segment has 65537 bytes", |_, _, it| {
            it.group_segment_size = 65537
        }),
        (
            "BlockCount(0) of `reduce` is 2, and the packet implies 3",
            |_, _, it| it.grid_size_x += 4,
        ),
        ("GroupSize(0)", |_, kernel, it| {
            kernel.set_hidden(it, HiddenKind::GroupSize(0), 0)
        }),
        ("Remainder(1)", |_, kernel, it| {
            kernel.set_hidden(it, HiddenKind::Remainder(1), 1)
        }),
        ("GlobalOffset(2)", |_, kernel, it| {
            kernel.set_hidden(it, HiddenKind::GlobalOffset(2), 1)
        }),
        ("GridDims", |_, _, it| it.setup = 3),
        ("not aligned to 16", |_, _, it| {
            it.kernarg_address = it.kernarg_address.wrapping_byte_add(8)
        }),
        ("leave their allocation", |_, _, it| {
            it.kernarg_address = it.kernarg_address.wrapping_byte_add(4080)
        }),
        ("not in a kernarg pool", |client, _, it| {
            it.kernarg_address = client.on_host(&[0_u8; 512])
        }),
        ("not allowed access", |client, _, it| {
            client.allow(it.kernarg_address, &client.gpus[1..])
        }),
    ];
    for (text, damage) in cases {
        let client = Client::new();
        let events = client.handle_events();
        let kernel = client.kernel(conformance::HSACO_GFX90A, "reduce");
        let mut packet = client.packet(
            &kernel,
            2,
            4,
            &[
                client.on_gpu(&[0; 8]) as u64,
                client.on_gpu(&[0; 2]) as u64,
                8,
            ],
        );
        damage(&client, &kernel, &mut packet);
        client.push(client.queue(), &packet);
        client.assert_violation(ViolationKind::Misuse, text);
        assert_eq!(client.wait_once(packet.completion_signal), 1);
        ok!(client, hsa_shut_down());
        assert_eq!(
            events.lock().unwrap().len() + client.queue_errors.lock().unwrap().len(),
            1,
            "{text}"
        );
    }
}

#[test]
fn a_kernel_runs_only_on_the_gpu_that_it_was_loaded_for() {
    let client = Client::new();
    client.push(
        client.queue_on(client.gpus[1]),
        &client.poke(client.on_host(&[0]), 1),
    );
    client.assert_violation(ViolationKind::Misuse, "loaded for GPU 1");
}

#[test]
fn an_unconsumed_slot_must_not_be_written() {
    let empty = barrier(BARRIER_AND | ORDERED, &[], NO_SIGNAL);
    let client = Client::new();
    let queue = client.queue();
    (0..64).for_each(|_| client.push(queue, &empty));
    client.assert_no_violation();
    client.push(queue, &empty);
    client.assert_violation(ViolationKind::Race, "packet 64 overwrites");

    let client = Client::new();
    let queue = client.queue();
    client.push(queue, &empty);
    write_packet(queue, 0, &barrier(BARRIER_AND, &[], NO_SIGNAL));
    client.sim.run_pending();
    client.assert_violation(ViolationKind::Race, "packet 0 changed");
}

#[test]
fn the_doorbell_takes_the_packets_number_and_not_the_write_index() {
    let client = Client::new();
    let queue = client.queue();
    client.push(queue, &barrier(BARRIER_AND, &[], NO_SIGNAL));
    client.ring(queue, 1);
    client.assert_violation(ViolationKind::Misuse, "not reserved");
}

#[test]
fn arguments_stay_unchanged_until_the_kernel_completes() {
    let client = Client::new();
    let kernel = client.saxpy_kernel();
    let packet = client.saxpy(
        &kernel,
        client.on_gpu(&[0_f32; 4]),
        client.on_gpu(&[0_f32; 4]),
    );
    client.push(client.queue(), &packet);
    kernel.set_argument(&packet, 3, 1);
    client.wait(packet.completion_signal);
    client.assert_violation(ViolationKind::Race, "arguments of `saxpy` changed");
}

#[test]
fn nothing_that_a_rung_packet_uses_may_go_until_it_is_seen_to_complete() {
    for what in [
        "device memory",
        "kernarg memory",
        "signal",
        "executable",
        "queue",
    ] {
        for waits in [true, false] {
            let client = Client::new();
            let (queue, kernel, y) = (
                client.queue(),
                client.saxpy_kernel(),
                client.on_gpu(&[0_f32; 4]),
            );
            let packet = client.saxpy(&kernel, y, y);
            client.push(queue, &packet);
            if waits {
                client.wait(packet.completion_signal);
            }
            match what {
                "device memory" => ok!(client, hsa_amd_memory_pool_free(y)),
                "kernarg memory" => ok!(client, hsa_amd_memory_pool_free(packet.kernarg_address)),
                "signal" => ok!(client, hsa_signal_destroy(packet.completion_signal)),
                "executable" => ok!(client, hsa_executable_destroy(kernel.executable)),
                _ => ok!(client, hsa_queue_destroy(queue)),
            }
            match waits {
                true => client.assert_no_violation(),
                false => client.assert_violation(ViolationKind::FreedWhileInUse, what),
            }
        }
    }
}

#[test]
fn the_read_index_proves_nothing_complete() {
    let client = Client::new();
    let (queue, target) = (client.queue(), client.on_gpu(&[0]));
    let packet = client.poke(target, 1);
    client.push(queue, &packet);
    while call!(client, hsa_queue_load_read_index_scacquire(queue)) == 0 {}
    ok!(client, hsa_amd_memory_pool_free(packet.kernarg_address));
    client.assert_violation(ViolationKind::FreedWhileInUse, "kernarg memory");
}

#[test]
fn an_inactive_queue_drops_its_packets() {
    let client = Client::new();
    let (queue, target) = (client.queue(), client.on_gpu(&[0_u32]));
    client.push(queue, &client.poke(target, 1));
    ok!(client, hsa_queue_inactivate(queue));
    client.push(queue, &client.poke(target, 2));
    client.sim.run_pending();
    client.assert_holds(target, [0_u32]);
    ok!(client, hsa_queue_destroy(queue));
    client.assert_no_violation();
    call!(client, hsa_queue_load_read_index_relaxed(queue));
    client.assert_violation(ViolationKind::UseAfterFree, "was destroyed");
}
