//! The row on the do-nothing HSA runtime.

use std::hint::black_box;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result};
use offload::Device;
use offload::hsa::Runtime;
use offload::hsa::sys::{hsa_kernel_dispatch_packet_t, hsa_packet_type_t, hsa_queue_type_t};
use offload_bench::{Side, call};

use crate::meter::{Figures, Meter};
use crate::workload::{Adder, GROUP_SIZE, ITEMS, load_add};

const PACKETS: u32 = 1024;

/// The arguments of `add`, and the first of the hidden ones.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Kernargs {
    addresses: [u64; 3],
    n: u32,
    padding: u32,
    groups: [u32; 3],
    group_size: [u16; 3],
}

pub fn launch(meter: &Meter) -> Result<Figures> {
    let device = Device::named("hsa")?;
    let (add, mut adder) = (load_add(&device)?, Adder::new(&device)?);
    let peer = raw_launch(adder.addresses())?;
    meter.compare(Side::each(|| adder.launch(&add)), peer)
}

/// Writes packets to a queue of its own, which lasts until the process ends.
fn raw_launch(addresses: [u64; 3]) -> Result<Side<'static>> {
    let runtime = Runtime::system()?;
    let (api, agent, mut queue) = (
        runtime.as_raw(),
        runtime.device(0)?.as_raw(),
        ptr::null_mut(),
    );
    let single = hsa_queue_type_t::HSA_QUEUE_TYPE_SINGLE.0;
    // SAFETY: the agent is this runtime's, and the pointer is valid.
    unsafe {
        call!(
            api,
            hsa_queue_create(
                agent,
                PACKETS,
                single,
                None,
                ptr::null_mut(),
                0,
                0,
                &mut queue
            )
        )
    }?;
    let read_index = api
        .hsa_queue_load_read_index_scacquire
        .context("no read index")?;
    let set_write_index = api
        .hsa_queue_store_write_index_relaxed
        .context("no write index")?;
    let ring_doorbell = api.hsa_signal_store_screlease.context("no signals")?;

    let mut kernargs = vec![Kernargs::default(); PACKETS as usize];
    let (mut written, mut read) = (0u64, 0);
    // SAFETY: the queue is live and only this writes to it, in slots that have been read. The
    // runtime runs no packet, so they need no real kernel.
    Ok(Side::each(move || unsafe {
        while written - read == u64::from(PACKETS) {
            read = read_index(queue);
        }
        let (n, slot) = (black_box(ITEMS), (written % u64::from(PACKETS)) as usize);
        let (groups, group_size) = ([n.div_ceil(GROUP_SIZE), 1, 1], [GROUP_SIZE as u16, 1, 1]);
        kernargs[slot] = Kernargs {
            addresses,
            n,
            padding: 0,
            groups,
            group_size,
        };
        set_write_index(queue, written + 1);
        let packet = (*queue)
            .base_address
            .cast::<hsa_kernel_dispatch_packet_t>()
            .add(slot);
        packet.write(hsa_kernel_dispatch_packet_t {
            header: hsa_packet_type_t::HSA_PACKET_TYPE_INVALID.0 as u16,
            workgroup_size_x: group_size[0],
            workgroup_size_y: 1,
            workgroup_size_z: 1,
            grid_size_x: groups[0] * GROUP_SIZE,
            grid_size_y: 1,
            grid_size_z: 1,
            kernarg_address: (&raw mut kernargs[slot]).cast(),
            ..Default::default()
        });
        let head = hsa_packet_type_t::HSA_PACKET_TYPE_KERNEL_DISPATCH.0 | 1 << 16;
        AtomicU32::from_ptr(packet.cast()).store(head, Ordering::Release);
        ring_doorbell((*queue).doorbell_signal, written.cast_signed());
        written += 1;
        anyhow::Ok(())
    }))
}
