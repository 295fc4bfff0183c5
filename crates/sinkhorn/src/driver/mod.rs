//! The one driver of the finite solver, which works on any [`Geometry`].
//!
//! It iterates on the target potential g alone. Each pass over the pairs finds the source potential that makes the
//! rows of the plan exact, and returns the column sums. What these lack of their weights steers the next step.
//!
//! - [`feasibility`] is the way in. If forbidden pairs make a solve slow, it pauses that for a diagnosis.
//! - [`levels`] solves a coarse problem first, where the geometry offers one.
//! - [`iteration`] is the main loop, which begins at an [`opening`]. It lowers ε in stages ([`schedule`]), and within each stage climbs the dual
//!   value ([`ascent`]) by accelerated Sinkhorn steps ([`acceleration`]) or by Newton steps ([`newton`]).
//! - [`checks`] decides when the iterate is worth checking, [`verify`] checks it against the true costs, and
//!   [`promise`] says what that check must find. Nothing else can declare a success.
//! - [`monitor`] counts the iterations, and calls the caller's observer.
//!
//! The *error* is always the L1 distance of the column sums from their weights, for a total mass of 1. The *range*
//! of the costs is the most by which two finite costs of one row differ. `docs/glossary.md` has the other terms.

pub(crate) mod acceleration;
mod anderson;
mod ascent;
mod checks;
pub(crate) mod feasibility;
pub(crate) mod hessian;
mod iteration;
mod levels;
mod monitor;
mod newton;
mod opening;
pub(crate) mod promise;
pub(crate) mod rounding;
mod schedule;
mod symmetric;
pub(crate) mod targets;
mod verify;

use std::borrow::Cow;

use feasibility::Feasibility;
use levels::Outcome;
pub(crate) use monitor::{Monitor, Observer};
pub(crate) use promise::{Purpose, accuracy_for};

use crate::{Error, Failure, Geometry, Marginals, Solution, Start};

/// All that the driver is given beside the geometry. The defaults have been filled in, and the options checked.
#[derive(Clone, Copy)]
pub(crate) struct Problem<'a> {
    /// The marginals to solve for. They are the `given` ones, less any penalised points that have no partner.
    pub(crate) marginals: &'a Marginals,
    pub(crate) given: &'a Marginals,
    pub(crate) epsilon: f64,
    pub(crate) tolerance: f64,
    /// The [accuracy](crate::Iterate::accuracy) of the passes. The iterations and the checks share it, so that they sum one kernel.
    pub(crate) accuracy: f64,
    /// The most bytes to spend on a stored kernel, and likewise on a Newton step.
    pub(crate) memory: usize,
    pub(crate) start: Option<&'a Start>,
    pub(crate) purpose: Purpose,
}

/// Solves `problem` by passes of `geometry`.
fn drive(
    geometry: &mut dyn Geometry,
    problem: Problem<'_>,
    monitor: &mut Monitor<'_>,
    feasibility: &mut Feasibility,
) -> Result<Solution, Error> {
    let mut marginals = Cow::Borrowed(problem.marginals);
    loop {
        let result =
            attempt(geometry, &Problem { marginals: &marginals, ..problem }, monitor, feasibility);
        // On a side with a penalty, a point with no partner just loses its mass, and the rest is solved without it.
        let rest = match &result {
            Err(Error::Infeasible { side, points, .. })
                if marginals.penalty.sides()[*side].is_finite() =>
            {
                marginals.without(*side, points)
            }
            _ => None,
        };
        let Some(rest) = rest else { return result };
        marginals = Cow::Owned(rest);
    }
}

/// Solves a coarse problem if that helps, and iterates on the fine one unless the coarse one has sufficed.
fn attempt(
    geometry: &mut dyn Geometry,
    problem: &Problem<'_>,
    monitor: &mut Monitor<'_>,
    feasibility: &mut Feasibility,
) -> Result<Solution, Error> {
    // A coarse problem that could only give a start is useless beside the caller's start. A mirrored problem, which
    // is from a set of points to itself, gets a better one from `symmetric`.
    let has_better_start = problem.start.is_some() || problem.marginals.mirrored;
    let coarse = (geometry.coarsened(problem.marginals, problem.epsilon))
        .filter(|coarse| !has_better_start || levels::can_be_corrected(coarse.as_ref(), problem));
    let outcome = coarse.map(|coarse| levels::solve(geometry, coarse.as_ref(), problem, monitor));
    let opening = match outcome.transpose()? {
        Some(Outcome::Checked(check)) => {
            let reason = monitor.stop.unwrap_or(Failure::PrecisionLimit);
            return check.verdict(problem, reason, monitor);
        }
        Some(Outcome::Unfinished(opening)) => Some(opening),
        None => None,
    };
    iteration::solve(geometry, problem, opening, monitor, feasibility)
}
