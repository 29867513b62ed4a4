use offload::{Buffer, HostBuffer, In, InOut, Kernel, Launch, Queue, Result};

fn overlapping_mutable_views(buffer: &mut Buffer<u32>) -> Result<()> {
    let first = buffer.slice_mut(0..4)?;
    let second = buffer.slice_mut(2..6)?;
    drop((first, second));
    Ok(())
}

fn one_buffer_as_input_and_output(queue: &Queue, kernel: &Kernel<(In<u32>, InOut<u32>)>, mut buffer: Buffer<u32>) -> Result<()> {
    unsafe { queue.launch(kernel, Launch::linear(1, 1), (&buffer, &mut buffer)) }
}

fn upload_while_the_host_writes(queue: &Queue, mut pinned: HostBuffer<u32>, target: Buffer<u32>) -> Result<()> {
    let values = pinned.write()?;
    queue.copy(target, &pinned)?;
    values[0] = 1;
    Ok(())
}

fn download_while_the_host_reads(queue: &Queue, mut pinned: HostBuffer<u32>, source: Buffer<u32>) -> Result<u32> {
    let values = pinned.read()?;
    queue.copy(&mut pinned, source)?;
    Ok(values[0])
}

fn callback_that_borrows(queue: &Queue) -> Result<()> {
    let local = 1;
    queue.callback(|| println!("{local}"))
}

fn main() {}
