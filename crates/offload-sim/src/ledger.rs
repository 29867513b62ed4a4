//! What the application holds, and what it did wrong.

use std::fmt;

/// The simulator's books at some moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ledger {
    /// Every handle and allocation that has not been given back, oldest first.
    pub live: Vec<Resource>,
    /// The first 256 misuses of the driver.
    pub violations: Vec<Violation>,
    /// Why work made a device fault. A fault alone does not make a ledger unclean.
    pub device_faults: Vec<String>,
}

/// A live handle or allocation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resource {
    /// What it is. See [`kind`](crate::kind).
    pub kind: String,
    /// Its size, if it is memory.
    pub bytes: u64,
    /// The device that it belongs to.
    pub device: Option<usize>,
    /// The call that created it.
    pub origin: String,
    /// Why it may stay alive.
    pub excuse: Option<Excuse>,
}

/// One misuse of the driver. A real driver may let it pass, return an error or crash.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// The rule that was broken.
    pub kind: ViolationKind,
    /// The call, and what was wrong with it.
    pub message: String,
}

/// Declares an enum that a report can hold by its variants' names.
macro_rules! reported_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $name {
            fn decode(text: &str) -> Option<Self> {
                match text {
                    $(stringify!($variant) => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

reported_enum! {
    /// Why a resource that was not given back is no leak.
    Excuse {
        /// Its destructor was tried, and failed.
        DestructorFailed,
        /// Its device was lost or reset, or the driver shut down.
        DeviceLost,
        /// A wait failed for work that uses it, so the device may still touch it.
        WaitFailed,
        /// It must outlive something that is excused.
        ExcusedChild,
    }
}

reported_enum! {
    /// A rule that the simulator enforces.
    ViolationKind {
        /// A handle or an allocation was given back twice.
        DoubleFree,
        /// A handle or an allocation was used after it was given back.
        UseAfterFree,
        /// Something was given back while work that nothing had waited for was using it.
        FreedWhileInUse,
        /// Memory was given to the deallocator of another kind of memory.
        WrongDeallocator,
        /// A parent was destroyed before its child.
        WrongDestroyOrder,
        /// A handle was used with, or under, a context that does not own it.
        WrongContext,
        /// A value is not a handle or an address of the kind that the function takes.
        InvalidHandle,
        /// A range leaves its allocation.
        OutOfBounds,
        /// Two accesses to the same memory have no order between them, and one writes.
        Race,
        /// A host function called the driver.
        CallFromHostFunction,
        /// A kernel's image cannot be run and it has no CPU build, or its CPU build does not match.
        NoCpuBuild,
        /// The sanitizer found a bug in a kernel.
        Kernel,
        /// The real driver would crash, abort the process or hang.
        Crash,
        /// Another rule of the vendor's API was broken.
        Misuse,
        /// The simulator itself failed.
        Simulator,
    }
}

impl Ledger {
    /// The live resources that have no excuse.
    pub fn leaks(&self) -> impl Iterator<Item = &Resource> {
        self.live
            .iter()
            .filter(|resource| resource.excuse.is_none())
    }

    /// How many resources of a [`kind`](crate::kind) are live, excused or not.
    pub fn count(&self, kind: &str) -> usize {
        self.live
            .iter()
            .filter(|resource| resource.kind == kind)
            .count()
    }

    /// How many bytes of a [`kind`](crate::kind) of memory are live, excused or not.
    pub fn bytes(&self, kind: &str) -> u64 {
        self.live
            .iter()
            .filter(|resource| resource.kind == kind)
            .map(|it| it.bytes)
            .sum()
    }

    /// Whether there are no leaks and no violations.
    pub fn is_clean(&self) -> bool {
        self.violations.is_empty() && self.leaks().next().is_none()
    }

    /// Panics, and prints the ledger, if there is a leak or a violation.
    #[track_caller]
    pub fn assert_clean(&self) {
        assert!(
            self.is_clean(),
            "the simulator's ledger is not clean:\n{self}"
        );
    }

    /// One line for each entry, with tabs between the fields.
    pub(crate) fn encode(&self) -> String {
        let flat = |text: &str| text.replace(['\t', '\n'], " ");
        let live = self.live.iter().map(
            |Resource {
                 kind,
                 bytes,
                 device,
                 origin,
                 excuse,
             }| {
                let state = excuse.map_or("leak".into(), |excuse| format!("{excuse:?}"));
                let device = device.map_or("-".into(), |device| device.to_string());
                format!("live\t{state}\t{kind}\t{bytes}\t{device}\t{origin}\n")
            },
        );
        let violations = self.violations.iter();
        let violations =
            violations.map(|it| format!("violation\t{:?}\t{}\n", it.kind, flat(&it.message)));
        let faults = self
            .device_faults
            .iter()
            .map(|cause| format!("fault\t{}\n", flat(cause)));
        let verdict = format!(
            "ledger\t{}\n",
            if self.is_clean() { "clean" } else { "unclean" }
        );
        [verdict]
            .into_iter()
            .chain(live)
            .chain(violations)
            .chain(faults)
            .collect()
    }

    /// Skips the lines that are not its own.
    pub(crate) fn decode(text: &str) -> Option<Self> {
        let mut ledger = Self::default();
        for line in text.strip_prefix("ledger\t")?.lines() {
            match *line.split('\t').collect::<Vec<_>>() {
                ["live", state, kind, bytes, device, origin] => ledger.live.push(Resource {
                    kind: kind.into(),
                    bytes: bytes.parse().ok()?,
                    device: device.parse().ok(),
                    origin: origin.into(),
                    excuse: Excuse::decode(state),
                }),
                ["violation", kind, message] => {
                    let kind = ViolationKind::decode(kind)?;
                    ledger.violations.push(Violation {
                        kind,
                        message: message.into(),
                    });
                }
                ["fault", cause] => ledger.device_faults.push(cause.into()),
                _ => {}
            }
        }
        Some(ledger)
    }
}

impl fmt::Display for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.violations
            .iter()
            .try_for_each(|violation| writeln!(f, "  {violation}"))?;
        self.live
            .iter()
            .try_for_each(|resource| writeln!(f, "  {resource}"))?;
        self.device_faults
            .iter()
            .try_for_each(|cause| writeln!(f, "  fault on {cause}"))
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.excuse {
            None => f.write_str("leaked: ")?,
            Some(excuse) => write!(f, "excused ({excuse:?}): ")?,
        }
        if self.bytes > 0 {
            write!(f, "{} bytes of ", self.bytes)?;
        }
        write!(f, "{} from {}", self.kind, self.origin)
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} in {}", self.kind, self.message)
    }
}
