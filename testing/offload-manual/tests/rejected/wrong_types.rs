use std::rc::Rc;

use offload::{Buffer, Queue};

fn write_through_a_shared_reference(queue: &Queue, buffer: &Buffer<u32>) {
    let _ = queue.fill(buffer, 0);
}

fn host_access_to_device_memory(buffer: &Buffer<u32>) {
    let _ = buffer.read();
}

fn callback_that_is_not_send(queue: &Queue, local: Rc<u32>) {
    let _ = queue.callback(move || drop(local));
}

fn main() {}
