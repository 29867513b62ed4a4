//! The rows that run each of the [`workloads`] with a kernel in safe Rust.

use anyhow::Result;
use offload::Device;

use crate::meter::{Figures, Meter};
use crate::rust_kernels::workloads::{Copy, DotProduct, Gelu, Mul, Scan, Stencil, Triad};
use crate::rust_kernels::{Add, Reduce, matmul::Matmul};
use crate::workloads;

/// Each row names its workload, its kernel, and the kernel's arguments.
macro_rules! rows {
    ($($name:ident: $Kernel:ident, |$n:pat_param, $inputs:pat_param, $out:ident| ($($argument:expr),*);)*) => {$(
        pub fn $name(meter: &Meter) -> Result<Figures> {
            let (work, kernel) = (workloads::$name(), $Kernel::load(&Device::named("cpu")?)?);
            let $n = work.n;
            work.beside_opencl(meter, |queue, $inputs, $out| kernel.launch(queue, $($argument),*))
        }
    )*};
}

rows! {
    copy: Copy, |_, [a], out| (a, out);
    mul: Mul, |_, [a], out| (a, out);
    add: Add, |_, [a, b], out| (a, b, out);
    reduce: Reduce, |_, [a], out| (a, out);
    triad: Triad, |_, [a, b], out| (a, b, out);
    dot_product: DotProduct, |_, [a, b], out| (a, b, out);
    scan: Scan, |_, [a], out| (a, out);
    stencil: Stencil, |n, [a], out| ((a, n), (out, n));
    matmul: Matmul, |n, [a, b], out| ((a, n), (b, n), (out, n));
    gelu: Gelu, |_, [a], out| (a, out);
}
