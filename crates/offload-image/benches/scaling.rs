//! Times `inspect` on the files given, and reports each one's cost per byte.
//!
//! `benches/scaling.sh` builds files of a usual size and of ten times that, and runs this on them.

use std::hint::black_box;
use std::time::Instant;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for path in std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with("--"))
    {
        let bytes = std::fs::read(&path)?;
        let mut best = f64::INFINITY;
        let mut kernels = 0;
        for _ in 0..30 {
            let start = Instant::now();
            let images = offload_image::inspect(black_box(&bytes))?;
            best = best.min(start.elapsed().as_secs_f64());
            kernels = images.iter().map(|image| image.kernels.len()).sum();
        }
        let (size, name) = (bytes.len(), path.rsplit('/').next().unwrap_or_default());
        println!(
            "{name:14} {kernels:5} kernels {size:9} bytes {:8.3} ms {:6.2} ns/byte",
            best * 1e3,
            best * 1e9 / size as f64
        );
    }
    Ok(())
}
