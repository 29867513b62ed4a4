//! Compares each type's layout in Rust with the one that the C compiler gave it.

use std::mem::offset_of;

use SYS_CRATE::*;

#[test]
fn layouts_match_the_c_compilers() {
    for (query, in_rust, in_c) in LAYOUTS {
        assert_eq!(in_rust, in_c, "{query}");
    }
}

macro_rules! layouts {
    ($($query:expr => $bytes:literal,)*) => {
        const LAYOUTS: &[(&str, usize, usize)] = &[$((stringify!($query), $query, $bytes)),*];
    };
}

layouts! {
    ROWS
}
