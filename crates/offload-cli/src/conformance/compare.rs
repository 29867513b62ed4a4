//! Comparisons whose failures say where the results differ.

use std::fmt::{Debug, Display};

use anyhow::{Result, bail, ensure};
use offload::ErrorKind;

/// Fails unless every element is the expected one.
pub fn same<T: PartialEq + Debug>(what: impl Display, actual: &[T], expected: &[T]) -> Result<()> {
    if actual == expected {
        return Ok(());
    }
    alike(what, actual, expected, T::eq)
}

/// Fails unless `fits` holds for every element and the expected one.
pub fn alike<T: Debug>(
    what: impl Display,
    actual: &[T],
    expected: &[T],
    fits: impl Fn(&T, &T) -> bool,
) -> Result<()> {
    let len = expected.len();
    ensure!(
        actual.len() == len,
        "{what}: there are {} elements, not {len}",
        actual.len()
    );
    let mut wrong = (0..len).filter(|&index| !fits(&actual[index], &expected[index]));
    match wrong.next() {
        None => Ok(()),
        Some(index) => bail!(
            "{what}: element {index} is {:?}, not {:?} ({} of {len} are wrong)",
            actual[index],
            expected[index],
            1 + wrong.count()
        ),
    }
}

/// Fails unless `result` is an error of that kind.
pub fn refused<T>(what: impl Display, result: offload::Result<T>, kind: ErrorKind) -> Result<()> {
    match result {
        Err(error) if error.kind() == kind => Ok(()),
        Err(error) => bail!("{what}: expected {kind:?}, but got {error:?}"),
        Ok(_) => bail!("{what}: expected {kind:?}, but it succeeded"),
    }
}
