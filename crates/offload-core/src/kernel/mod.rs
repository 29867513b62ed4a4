//! Modules, kernel signatures, arguments and launch shapes.

pub(crate) mod argument;
pub(crate) mod launch;
pub(crate) mod module;
pub(crate) mod signature;
pub(crate) mod typed;

/// Invokes a macro for each tuple of up to 24 elements, with three names per element.
macro_rules! for_each_tuple {
    ($implement:ident) => {
        for_each_tuple!(@ $implement []
            (P0 A0 a0) (P1 A1 a1) (P2 A2 a2) (P3 A3 a3) (P4 A4 a4) (P5 A5 a5) (P6 A6 a6) (P7 A7 a7)
            (P8 A8 a8) (P9 A9 a9) (P10 A10 a10) (P11 A11 a11) (P12 A12 a12) (P13 A13 a13)
            (P14 A14 a14) (P15 A15 a15) (P16 A16 a16) (P17 A17 a17) (P18 A18 a18) (P19 A19 a19)
            (P20 A20 a20) (P21 A21 a21) (P22 A22 a22) (P23 A23 a23));
    };
    (@ $implement:ident [$($done:tt)*]) => {
        $implement!($($done)*);
    };
    (@ $implement:ident [$($done:tt)*] $next:tt $($rest:tt)*) => {
        $implement!($($done)*);
        for_each_tuple!(@ $implement [$($done)* $next] $($rest)*);
    };
}
pub(crate) use for_each_tuple;
