//! Functions of an `f32` that the CPU computes for several items at once.
//!
//! On the CPU a method such as `x.tanh()` calls the C library for each item, and so keeps its whole phase
//! from being vectorised. These have no call and no branch. On a GPU they are the same as the methods.
//!
//! Each is within 3 units in the last place, but `tanh` on a GPU within 5. Zeros, infinities, NaNs and
//! subnormal numbers give what the methods do.

use crate::elementary;

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident = $in_c:ident;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(x: f32) -> f32 {
            unsafe extern "C" {
                safe fn $in_c(x: f32) -> f32;
            }
            if cfg!(offload_gpu) { $in_c(x) } else { elementary::$name(x) }
        }
    )*};
}

functions! {
    /// `e` to the power `x`.
    exp = expf;
    /// 2 to the power `x`.
    exp2 = exp2f;
    /// The natural logarithm.
    ln = logf;
    /// The logarithm to base 2.
    log2 = log2f;
    /// The hyperbolic tangent.
    tanh = tanhf;
}
