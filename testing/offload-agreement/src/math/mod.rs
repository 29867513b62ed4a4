//! Sweeps each math function over its whole range, against the bounds of `docs/kernel-math.md`.

pub(crate) mod arguments;
mod reference;

use std::fmt;

use anyhow::{Result, ensure};
use offload::{Backend, Device};

use crate::Report;
use crate::generator::types::{FLOATS, Type};
use crate::runner::Runner;
use reference::reference;

/// The worst error that a sweep found in one function.
#[derive(Debug)]
pub struct Accuracy {
    /// The function's C name.
    pub function: String,
    /// In units in the last place.
    pub error: f64,
    /// The largest error allowed.
    pub bound: f64,
    /// The arguments with that error.
    pub arguments: Vec<f64>,
}

impl fmt::Display for Accuracy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            function,
            error,
            bound,
            arguments,
        } = self;
        write!(f, "{function:<10} {error:>10.2} {bound:>6}  {arguments:?}")
    }
}

#[derive(Clone, Copy)]
enum Expected {
    /// Within this many units in the last place.
    Near(reference::Function, f64),
    /// Correctly rounded, but for `float` on Intel's GPUs, where it is within this many units.
    Rounded(reference::Function, f64),
    /// Exactly this, once it is rounded to the type.
    Exact(fn([f64; 3], Type) -> f64),
}

use Expected::{Exact, Near, Rounded};

/// Each function's name in `double`, its number of arguments, and its result.
const FUNCTIONS: [(&str, usize, Expected); 41] = [
    ("sin", 1, Near(reference!(sin), 4.0)),
    ("cos", 1, Near(reference!(cos), 4.0)),
    ("tan", 1, Near(reference!(tan), 5.0)),
    ("asin", 1, Near(reference!(asin), 4.0)),
    ("acos", 1, Near(reference!(acos), 4.0)),
    ("atan", 1, Near(reference!(atan), 5.0)),
    ("atan2", 2, Near(reference!(atan2), 6.0)),
    ("sinh", 1, Near(reference!(sinh), 4.0)),
    ("cosh", 1, Near(reference!(cosh), 4.0)),
    ("tanh", 1, Near(reference!(tanh), 5.0)),
    ("asinh", 1, Near(reference!(asinh), 4.0)),
    ("acosh", 1, Near(reference!(acosh), 4.0)),
    ("atanh", 1, Near(reference!(atanh), 5.0)),
    ("exp", 1, Near(reference!(exp), 3.0)),
    ("exp2", 1, Near(reference!(exp2), 3.0)),
    ("expm1", 1, Near(reference!(expm1), 3.0)),
    ("log", 1, Near(reference!(log), 3.0)),
    ("log2", 1, Near(reference!(log2), 3.0)),
    ("log10", 1, Near(reference!(log10), 3.0)),
    ("log1p", 1, Near(reference!(log1p), 2.0)),
    ("pow", 2, Near(reference!(pow), 16.0)),
    ("cbrt", 1, Near(reference!(cbrt), 2.0)),
    ("hypot", 2, Near(reference!(hypot), 4.0)),
    ("erf", 1, Near(reference!(erf), 16.0)),
    ("erfc", 1, Near(reference!(erfc), 16.0)),
    ("sqrt", 1, Rounded(reference!(sqrt), 3.0)),
    ("divide", 2, Rounded(reference!(divide), 2.5)),
    ("fma", 3, Exact(fma)),
    ("fmod", 2, Exact(|[x, y, _], _| x % y)),
    ("fmin", 2, Exact(|[x, y, _], _| fmin(x, y))),
    ("fmax", 2, Exact(|[x, y, _], _| -fmin(-x, -y))),
    ("copysign", 2, Exact(|[x, y, _], _| x.copysign(y))),
    ("fabs", 1, Exact(|[x, ..], _| x.abs())),
    ("floor", 1, Exact(|[x, ..], _| x.floor())),
    ("ceil", 1, Exact(|[x, ..], _| x.ceil())),
    ("trunc", 1, Exact(|[x, ..], _| x.trunc())),
    ("round", 1, Exact(|[x, ..], _| x.round())),
    ("rint", 1, Exact(|[x, ..], _| x.round_ties_even())),
    ("isnan", 1, Exact(|[x, ..], _| x.is_nan().into())),
    ("isinf", 1, Exact(|[x, ..], _| x.is_infinite().into())),
    ("isfinite", 1, Exact(|[x, ..], _| x.is_finite().into())),
];

fn fma([x, y, z]: [f64; 3], ty: Type) -> f64 {
    match ty.bits() {
        32 => (x as f32).mul_add(y as f32, z as f32).into(),
        _ => x.mul_add(y, z),
    }
}

/// Unlike Rust's `min`, it takes -0 to be less than +0.
fn fmin(x: f64, y: f64) -> f64 {
    if x == y && x.is_sign_negative() {
        x
    } else if x == y {
        y
    } else {
        x.min(y)
    }
}

impl Expected {
    fn bound(self, ty: Type, backend: Backend) -> f64 {
        match self {
            Near(_, bound) => bound,
            Rounded(_, bound) if backend == Backend::Ze && ty.bits() == 32 => bound,
            Rounded(..) => 0.5,
            Exact(_) => 0.0,
        }
    }

    /// The right result, and how far `found` is from it.
    fn compare(self, ty: Type, arguments: [f64; 3], found: u64) -> (f64, f64) {
        match self {
            Near(function, _) | Rounded(function, _) => {
                let reference = function(arguments[0], arguments[1]);
                (reference.rounded(ty), reference.error(ty.float(found), ty))
            }
            Exact(function) => {
                let right = function(arguments, ty);
                let is_same = ty.pack(ty.round(right)) == ty.pack(found);
                (right, if is_same { 0.0 } else { f64::INFINITY })
            }
        }
    }
}

pub(crate) fn check(device: &Device, samples: usize, report: &mut Report) -> Result<()> {
    let digits = reference::digits();
    ensure!(
        digits >= 64,
        "the reference needs a `long double` of 64 bits, and this one has {digits}"
    );
    let runner = Runner::new(device, crate::kernels::math::IMAGE)?;
    for (ty, suffix) in FLOATS.into_iter().zip(["f", ""]) {
        let inputs = [1, 2, 3].map(|arity| arguments::arguments(ty, arity, samples));
        for (name, arity, expected) in FUNCTIONS {
            let (name, inputs) = (format!("{name}{suffix}"), &inputs[arity - 1]);
            let bound = expected.bound(ty, device.info().backend);
            let sweep = Sweep {
                name: &name,
                ty,
                arity,
                expected,
                inputs,
            };
            let outcome = sweep.run(&runner, bound, &mut report.accuracies);
            report.record(&name, outcome);
        }
    }
    Ok(())
}

/// One function in one type.
struct Sweep<'a> {
    name: &'a str,
    ty: Type,
    arity: usize,
    expected: Expected,
    inputs: &'a [[u64; 3]],
}

impl Sweep<'_> {
    fn run(self, runner: &Runner, bound: f64, accuracies: &mut Vec<Accuracy>) -> Result<()> {
        let Self {
            name,
            ty,
            arity,
            expected,
            inputs,
        } = self;
        let found = runner.run::<1>(&format!("sweep_{name}"), inputs)?;
        let arguments = |i: usize| inputs[i].map(|bits| ty.float(bits));
        let compare = |i: usize| expected.compare(ty, arguments(i), found[i][0]);
        let errors: Vec<_> = (0..inputs.len()).map(|i| compare(i).1).collect();

        let worst = (0..errors.len()).fold(0, |i, j| if errors[j] > errors[i] { j } else { i });
        accuracies.push(Accuracy {
            function: name.into(),
            error: errors[worst],
            bound,
            arguments: arguments(worst)[..arity].into(),
        });

        let is_wrong = |&i: &usize| errors[i] > bound || errors[i].is_nan();
        let wrong: Vec<_> = (0..errors.len()).filter(is_wrong).collect();
        let examples = wrong.iter().step_by(wrong.len() / 6 + 1).map(|&i| {
            let (found, right) = (ty.float(found[i][0]), compare(i).0);
            format!(
                "\n    {:?} gives {found:?}, not {right:?}",
                &arguments(i)[..arity]
            )
        });
        ensure!(
            wrong.is_empty(),
            "{} of {} results are more than {bound} ulp off, such as{}",
            wrong.len(),
            errors.len(),
            examples.collect::<String>()
        );
        Ok(())
    }
}
