//! Parts of buffers.

use anyhow::Result;
use offload::ErrorKind;
use offload::bytemuck::cast_slice;

use super::compare::{refused, same};
use super::rig::{Rig, floats, sums, words};

cases![nested, split, as_kernel_arguments, out_of_bounds];

fn nested(rig: &Rig) -> Result<()> {
    let (queue, mut values) = (&rig.queue, words(100));
    let mut buffer = queue.upload(&values)?;
    queue.fill(buffer.slice_mut(10..90)?.slice_mut(5..=7)?, 42)?;
    values[15..=17].fill(42);
    same("the buffer", &queue.download(&buffer)?, &values)?;

    let view = buffer.slice(3..)?.slice(..20)?;
    same("a view of a view", &queue.download(view)?, &values[3..23])?;
    same(
        "its bytes",
        &queue.download(view.into_bytes())?,
        cast_slice(&values[3..23]),
    )
}

fn split(rig: &Rig) -> Result<()> {
    let (queue, mut values) = (&rig.queue, floats(3 * 333));
    let mut buffer = queue.upload(&values)?;
    let (first, rest) = buffer.split_at_mut(333)?;
    let (mut second, mut third) = rest.split_at(333)?;
    rig.add(queue, &mut third, &first, &second)?;
    queue.copy(&mut second, &first)?;

    let sum = sums(&values[..333], &values[333..666]);
    values[666..].copy_from_slice(&sum);
    values.copy_within(..333, 333);
    same("the three parts", &queue.download(&buffer)?, &values)
}

fn as_kernel_arguments(rig: &Rig) -> Result<()> {
    let (queue, values, mut expected) = (&rig.queue, floats(1000), floats(1000));
    let (input, mut output) = (queue.upload(&values)?, queue.upload(&expected)?);
    rig.add(
        queue,
        output.slice_mut(7..507)?,
        input.slice(1..501)?,
        input.slice(250..750)?,
    )?;
    expected[7..507].copy_from_slice(&sums(&values[1..501], &values[250..750]));
    same("the whole buffer", &queue.download(&output)?, &expected)
}

fn out_of_bounds(rig: &Rig) -> Result<()> {
    let mut buffer = rig.queue.alloc::<u32>(10)?;
    refused(
        "past the buffer",
        buffer.slice(5..11),
        ErrorKind::InvalidInput,
    )?;
    refused(
        "past a view",
        buffer.slice(..5)?.slice(..6),
        ErrorKind::InvalidInput,
    )?;
    refused("a split", buffer.split_at_mut(11), ErrorKind::InvalidInput)
}
