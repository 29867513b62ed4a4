//! Which call to fail, and how.

use std::fmt;
use std::str::FromStr;

/// The driver call that a fault strikes. Calls are counted from when the fault is armed.
///
/// A `&str` converts to the next call of that function, and a `u64` to that call of any function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trigger {
    pub(crate) function: Option<String>,
    pub(crate) nth: u64,
}

impl Trigger {
    /// Call number `nth` of any function. The next call is number 1.
    pub fn nth(nth: u64) -> Self {
        Self {
            function: None,
            nth,
        }
    }

    /// Call number `nth` of one function. A name with no version suffix stands for every version:
    /// `cuMemAlloc` matches `cuMemAlloc_v2`.
    pub fn nth_of(function: &str, nth: u64) -> Self {
        Self {
            function: Some(function.into()),
            nth,
        }
    }
}

impl From<&str> for Trigger {
    fn from(function: &str) -> Self {
        Self::nth_of(function, 1)
    }
}

impl From<u64> for Trigger {
    fn from(nth: u64) -> Self {
        Self::nth(nth)
    }
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.function {
            Some(function) => write!(f, "{function}:{}", self.nth),
            None => write!(f, "{}", self.nth),
        }
    }
}

/// Reads `17`, `cuMemAlloc` or `cuMemAlloc:3`.
impl FromStr for Trigger {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (function, nth) = match text.split_once(':') {
            Some((function, nth)) => (Some(function.into()), nth),
            None if text.starts_with(char::is_alphabetic) => (Some(text.into()), "1"),
            None => (None, text),
        };
        match nth.parse() {
            Ok(nth @ 1..) => Ok(Self { function, nth }),
            _ => Err(format!("`{nth}` is not a call number: they start at 1")),
        }
    }
}

/// What a fault does. A call that is made to fail has no other effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// The call fails, and later ones work.
    Once,
    /// The call fails, and so does every later one that the trigger's function name, if any, matches.
    FromThenOn,
    /// The call fails, and every device is lost.
    LoseDevices,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Once => "once",
            Self::FromThenOn => "from-then-on",
            Self::LoseDevices => "lose-devices",
        })
    }
}

impl FromStr for Mode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut modes = [Self::Once, Self::FromThenOn, Self::LoseDevices].into_iter();
        let mode = modes.find(|mode| mode.to_string() == text);
        mode.ok_or_else(|| format!("`{text}` is not `once`, `from-then-on` or `lose-devices`"))
    }
}
