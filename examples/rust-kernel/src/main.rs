#![forbid(unsafe_code)]

mod kernels;

use kernels::Scale;
use offload::Device;

fn main() -> offload::Result<()> {
    let device = Device::best_for(Scale::IMAGE)?; // a GPU if there is one, else the CPU
    let queue = device.queue()?;
    let scale = Scale::load(&device)?;

    let mut values = queue.upload(&[1.5; 1000])?;
    scale.launch(&queue, 2.0, &mut values)?;

    assert_eq!(queue.download(&values)?, [3.0; 1000]);
    println!("done on {device}");
    Ok(())
}
