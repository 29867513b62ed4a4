//! Single calls, most of them wrong, that the simulator must answer as Intel's driver does.
//!
//! `b` is a [`Bench`]. After `=>` comes a difference that is meant: Intel's answer, ours, and why.

/// Lists probes. Each call is made as it is written, after the block before it if there is one.
macro_rules! probes {
    ($b:ident: $(
        $({ $($set_up:tt)* })? $function:ident $arguments:tt $(=> $real:ident, $simulated:ident, $reason:expr)?;
    )*) => {
        pub const PROBES: &[Probe] = &[$(Probe {
            function: stringify!($function),
            call: stringify!($({ $($set_up)* })? $function $arguments),
            run: |$b| {
                $($($set_up)*)?
                status!(probes!(@table $b $function), $function $arguments)
            },
            difference: probes!(@difference $($real $simulated $reason)?),
        }),*];
    };
    (@table $b:ident zexDriverImportExternalPointer) => { $b.extension };
    (@table $b:ident zexDriverReleaseImportedPointer) => { $b.extension };
    (@table $b:ident zelLoaderTranslateHandle) => { $b.extension };
    (@table $b:ident $function:ident) => { $b };
    (@difference) => { None };
    (@difference $real:ident $simulated:ident $reason:expr) => {
        Some(Difference { real: stringify!($real), simulated: stringify!($simulated), reason: $reason })
    };
}

mod bench;
mod discovery;
mod lists;
mod memory;
mod modules;
mod objects;

pub use bench::Bench;

use crate::client::Status;

#[derive(Clone, Copy)]
pub struct Probe {
    pub function: &'static str,
    pub call: &'static str,
    pub run: fn(&Bench) -> Status,
    pub difference: Option<Difference>,
}

/// Where the simulator is stricter on purpose. The answers are codes without their prefix, or `CRASH`.
#[derive(Clone, Copy)]
pub struct Difference {
    pub real: &'static str,
    pub simulated: &'static str,
    pub reason: &'static str,
}

pub fn all() -> Vec<Probe> {
    let lists = [
        discovery::PROBES,
        objects::PROBES,
        memory::PROBES,
        modules::PROBES,
        lists::PROBES,
    ];
    lists.concat()
}
