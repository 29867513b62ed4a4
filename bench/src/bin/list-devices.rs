//! Prints the name of each device, so that a whole process can be measured.

fn main() {
    for device in offload::Device::all() {
        println!("{}", device.name());
    }
}
