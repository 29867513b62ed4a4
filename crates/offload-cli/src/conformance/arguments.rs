//! How arguments reach a kernel.

use anyhow::Result;
use offload::{Argument, ErrorKind, In, InOut, Kernel, Launch, Source, Target, Untyped};
use offload_kernels::conformance::{Mixed, POKE, SCALARS, STRUCT_ARGUMENT};

use super::compare::{refused, same};
use super::rig::{GROUP, Rig, floats, stall, sums, words};

cases![scalars, structs, untyped, copied_at_launch, wrong_signature];

fn scalars(rig: &Rig) -> Result<()> {
    let (kernel, mut values) = (rig.kernel(SCALARS)?, rig.queue.alloc_zeroed(6)?);
    let args = (
        200,
        i64::MIN + 5,
        -30_000,
        4_000_000_000,
        -100,
        -65_536.0,
        &mut values,
    );
    // SAFETY: one item writes the six values.
    unsafe { rig.queue.launch(&kernel, Launch::linear(1, GROUP), args) }?;
    let expected = [200, i64::MIN + 5, -30_000, 4_000_000_000, -100, -65_536];
    same("the scalars", &rig.queue.download(&values)?, &expected)
}

fn structs(rig: &Rig) -> Result<()> {
    let mixed = Mixed {
        byte: 250,
        wide: 0x0123_4567_89ab_cdef,
        narrow: -12_345,
        triple: [1.0, -2.0, 3e6],
        tail: -7,
        ..Mixed::default()
    };
    let (kernel, mut fields) = (rig.kernel(STRUCT_ARGUMENT)?, rig.queue.alloc_zeroed(9)?);
    // SAFETY: one item writes the nine fields.
    unsafe {
        rig.queue.launch(
            &kernel,
            Launch::linear(1, GROUP),
            (11, mixed, 22, &mut fields),
        )
    }?;
    let expected = [
        11,
        250,
        0x0123_4567_89ab_cdef,
        -12_345,
        1,
        -2,
        3_000_000,
        -7,
        22,
    ];
    same("the fields", &rig.queue.download(&fields)?, &expected)
}

fn untyped(rig: &Rig) -> Result<()> {
    let (queue, a, b) = (&rig.queue, floats(777), floats(777));
    let kernel: Kernel = rig.module()?.kernel("add")?;
    let (x, y, mut sum) = (
        queue.upload(&a)?,
        queue.upload(&b)?,
        queue.alloc::<f32>(777)?,
    );
    let args = [
        Argument::input(x.view()),
        Argument::input(y.view()),
        Argument::in_out(sum.view_mut()),
        Argument::value(&777u32),
    ];
    // SAFETY: `add` touches the 777 elements of each, one per item. Too few arguments are refused.
    let launch = |args| unsafe { queue.launch(&kernel, Launch::linear(777, GROUP), args) };
    refused(
        "too few arguments",
        launch(&args[..3]),
        ErrorKind::SignatureMismatch,
    )?;
    launch(&args[..])?;
    same("the sums", &queue.download(&sum)?, &sums(&a, &b))
}

/// Each pending launch of one kernel keeps its own arguments.
fn copied_at_launch(rig: &Rig) -> Result<()> {
    let (kernel, values) = (rig.kernel(POKE)?, words(1500));
    let mut buffer = rig.queue.alloc(values.len())?;
    stall(&rig.queue)?;
    for (index, &value) in values.iter().enumerate() {
        let target = buffer.slice_mut(index..=index)?;
        // SAFETY: one item writes the one element.
        unsafe {
            rig.queue
                .launch(&kernel, Launch::linear(1, 1), (target, value))
        }?;
    }
    same("the values", &rig.queue.download(&buffer)?, &values)
}

fn wrong_signature(rig: &Rig) -> Result<()> {
    let module = rig.module()?;
    let too_few = module.kernel::<(In<f32>, In<f32>, InOut<f32>)>("add");
    refused("too few parameters", too_few, ErrorKind::SignatureMismatch)?;
    let too_wide = module.kernel::<(In<f32>, In<f32>, InOut<f32>, u64)>("add");
    refused("too wide a scalar", too_wide, ErrorKind::SignatureMismatch)?;
    refused(
        "a missing kernel",
        module.kernel::<Untyped>("absent"),
        ErrorKind::NotFound,
    )
}
