//! The conformance suite: what every device must do, written once against `offload`.
//!
//! A case gets a [`Rig`], does some work and compares every result with one computed on the host.
//! It also fails if it leaves a cleanup error on the context.

/// Lists a topic's cases, each under its function's name.
macro_rules! cases {
    ($($case:ident),* $(,)?) => {
        pub const CASES: &[(&str, super::Case)] = &[$((stringify!($case), $case)),*];
    };
}

mod algorithms;
mod arguments;
mod atomics;
mod compare;
mod copies;
mod fences;
mod fills;
mod globals;
mod graphs;
mod launches;
mod math;
mod memory;
mod ordering;
mod peers;
mod queries;
mod rig;
mod rust;
mod shared_memory;
mod views;

use std::sync::OnceLock;
use std::{fmt, thread};

use anyhow::{Result, anyhow, bail, ensure};
use clap::builder::PossibleValuesParser;
use offload::{AnyContext, Device, Module};

use self::rig::Rig;
pub use self::rust::silence_expected_panics;

pub type Case = fn(&Rig<'_>) -> Result<()>;

const TOPICS: &[(&str, &[(&str, Case)])] = &[
    ("memory", memory::CASES),
    ("copies", copies::CASES),
    ("fills", fills::CASES),
    ("views", views::CASES),
    ("launches", launches::CASES),
    ("arguments", arguments::CASES),
    ("shared_memory", shared_memory::CASES),
    ("atomics", atomics::CASES),
    ("math", math::CASES),
    ("globals", globals::CASES),
    ("fences", fences::CASES),
    ("ordering", ordering::CASES),
    ("graphs", graphs::CASES),
    ("queries", queries::CASES),
    ("peers", peers::CASES),
    ("rust", rust::CASES),
    ("algorithms", algorithms::CASES),
];

pub fn topics() -> PossibleValuesParser {
    PossibleValuesParser::new(TOPICS.iter().map(|(topic, _)| topic))
}

/// Each case that is in none of the topics to `skip`, named `topic/case`.
pub fn cases(skip: &[String]) -> impl Iterator<Item = (String, Case)> {
    let wanted = TOPICS
        .iter()
        .filter(|(topic, _)| !skip.iter().any(|it| it == topic));
    wanted.flat_map(|(topic, cases)| {
        cases
            .iter()
            .map(move |(name, case)| (format!("{topic}/{name}"), *case))
    })
}

pub enum Outcome {
    Passed,
    Skipped(String),
    Failed(String),
}

impl Outcome {
    pub fn status(&self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Skipped(_) => "skipped",
            Self::Failed(_) => "failed",
        }
    }

    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Passed => None,
            Self::Skipped(reason) | Self::Failed(reason) => Some(reason),
        }
    }
}

impl From<Result<()>> for Outcome {
    fn from(result: Result<()>) -> Self {
        match result.map_err(anyhow::Error::downcast) {
            Ok(()) => Self::Passed,
            Err(Ok(Skip(reason))) => Self::Skipped(reason),
            Err(Err(error)) => Self::Failed(format!("{error:#}")),
        }
    }
}

/// The error with which a case says that it does not apply to this device.
#[derive(Debug)]
struct Skip(String);

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn skip<T>(reason: impl ToString) -> Result<T> {
    Err(anyhow::Error::msg(Skip(reason.to_string())))
}

/// The suite's run on one device.
pub struct Suite {
    device: Device,
    /// Loaded by the first case that needs it, because a driver may take a second to compile it.
    module: OnceLock<offload::Result<Module>>,
    /// Why no further case can run, once one has failed for that reason.
    unusable: Option<&'static str>,
}

impl Suite {
    pub fn new(device: Device) -> Self {
        Self {
            device,
            module: OnceLock::new(),
            unusable: None,
        }
    }

    pub fn run(&mut self, case: Case) -> Outcome {
        if let Some(reason) = self.unusable {
            return Outcome::Skipped(reason.into());
        }
        let context = match self.device.context() {
            Ok(context) => context,
            Err(error) => {
                self.unusable = Some("the device has no context");
                return Outcome::Failed(error.to_string());
            }
        };
        // A new thread has no current context, and takes a panic with it.
        let result = thread::scope(|scope| {
            let worker = scope.spawn(|| Rig::with(&self.device, &self.module, case));
            worker
                .join()
                .unwrap_or_else(|_| Err(anyhow!("the case panicked")))
        });
        if context.is_lost() {
            self.unusable = Some("the device was lost");
        }
        match (Outcome::from(result), expect_healthy(context)) {
            (failed @ Outcome::Failed(_), _) => failed,
            (_, Err(error)) => Outcome::Failed(error.to_string()),
            (outcome, Ok(())) => outcome,
        }
    }

    /// Releases everything, as the last case.
    pub fn close(self) -> Outcome {
        if let Some(reason) = self.unusable {
            return Outcome::Skipped(reason.into());
        }
        let close = || {
            self.module
                .into_inner()
                .and_then(Result::ok)
                .map(Module::close)
                .transpose()?;
            let context = self.device.context()?;
            context.trim_pool()?;
            let stats = context.pool_stats()?;
            let used = stats.used_bytes + stats.idle_bytes;
            ensure!(
                used == 0,
                "{used} bytes are still in use, with every buffer dropped"
            );
            expect_healthy(context)?;
            Ok(self.device.close()?)
        };
        close().into()
    }
}

fn expect_healthy(context: &AnyContext) -> Result<()> {
    if let [first, rest @ ..] = context.take_cleanup_errors().as_slice() {
        bail!(
            "{} cleanup error(s) were left on the context: {first}",
            1 + rest.len()
        );
    }
    ensure!(!context.is_lost(), "the device was lost");
    Ok(())
}
