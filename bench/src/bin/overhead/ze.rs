//! The row on the do-nothing Level Zero driver.

use std::hint::black_box;
use std::ptr;

use anyhow::{Context, Result};
use offload::Device;
use offload::ze::Loader;
use offload::ze::sys::ze_group_count_t;
use offload_bench::{Side, call};

use crate::meter::{Figures, Meter};
use crate::workload::{Adder, GROUP_SIZE, ITEMS, load_add};

pub fn launch(meter: &Meter) -> Result<Figures> {
    let device = Device::named("ze")?;
    let (add, mut adder) = (load_add(&device)?, Adder::new(&device)?);

    let (api, addresses) = (Loader::system()?.as_raw(), adder.addresses());
    let list = adder
        .queue
        .as_ze()
        .context("not a Level Zero queue")?
        .as_raw();
    let kernel = add.as_ze().context("not a Level Zero kernel")?.as_raw();
    // SAFETY: the handles are live, no other thread uses them, and the arguments fit the kernel.
    let peer = Side::each(|| unsafe {
        let n = black_box(ITEMS);
        for (index, address) in (0..).zip(&addresses) {
            call!(
                api,
                zeKernelSetArgumentValue(kernel, index, 8, ptr::from_ref(address).cast())
            )?;
        }
        call!(
            api,
            zeKernelSetArgumentValue(kernel, 3, 4, ptr::from_ref(&n).cast())
        )?;
        let groups = ze_group_count_t {
            groupCountX: n.div_ceil(GROUP_SIZE),
            groupCountY: 1,
            groupCountZ: 1,
        };
        call!(
            api,
            zeCommandListAppendLaunchKernel(
                list,
                kernel,
                &groups,
                ptr::null_mut(),
                0,
                ptr::null_mut()
            )
        )
    });
    meter.compare(Side::each(|| adder.launch(&add)), peer)
}
