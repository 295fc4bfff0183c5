//! The one driver of the finite solver.

pub(crate) mod anderson;
mod ascent;
mod checks;
pub(crate) mod feasibility;
pub(crate) mod hessian;
mod iteration;
mod levels;
mod newton;
pub(crate) mod promise;
pub(crate) mod rounding;
mod scaling;
mod symmetric;
pub(crate) mod targets;
mod verify;

use std::borrow::Cow;
use std::ops::ControlFlow;

use levels::Outcome;
pub(crate) use promise::Purpose;
use verify::Verified;

use crate::{Error, Failure, Geometry, Marginals, Options, Penalty, Progress, Solution, Start};

/// Solves on any [`Geometry`], as [`solve_observed`](crate::solve_observed) does on this machine. It makes no
/// diagnosis of forbidden pairs, and fails also if the geometry does.
pub fn drive(
    geometry: &mut dyn Geometry,
    marginals: &Marginals,
    options: &Options,
    observer: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
) -> Result<Solution, Error> {
    drive_within(
        geometry,
        marginals,
        options,
        Purpose::Solution,
        &mut Budget::new(observer, 0.0, options.max_iterations),
    )
}

/// As [`drive`], going on with the count of a `budget`.
pub(crate) fn drive_within(
    geometry: &mut dyn Geometry,
    marginals: &Marginals,
    options: &Options,
    purpose: Purpose,
    budget: &mut Budget<'_>,
) -> Result<Solution, Error> {
    let (epsilon, given) = with_defaults(geometry, marginals, options)?;
    budget.epsilon = epsilon;
    let mut marginals = Cow::Borrowed(&*given);
    loop {
        let result = Problem { marginals: &marginals, given: &given, epsilon, options, purpose }
            .solve(geometry, budget);
        // On a side with a penalty, a point with no partner just loses its mass.
        let rest = match &result {
            Err(Error::Infeasible { side, points, .. })
                if given.penalty.sides()[*side as usize].is_finite() =>
            {
                marginals.without(*side, points)
            }
            _ => None,
        };
        let Some(rest) = rest else { return result };
        marginals = Cow::Owned(rest);
    }
}

/// The ε of a solve, and its marginals with the penalties in units of cost. Fails on bad shapes or options.
pub(crate) fn with_defaults<'a>(
    geometry: &mut dyn Geometry,
    marginals: &'a Marginals,
    options: &Options,
) -> Result<(f64, Cow<'a, Marginals>), Error> {
    marginals.check_shape(geometry.shape())?;
    options.check(marginals.shape().1)?;
    let epsilon = options.epsilon.map_or_else(|| geometry.default_epsilon(marginals), Ok)?;
    let mut given = Cow::Borrowed(marginals);
    if marginals.penalty.relative {
        let unit = geometry.typical_cost(marginals)?;
        let [source, target] = marginals.penalty.sides().map(|penalty| penalty * unit);
        given.to_mut().penalty = Penalty { source, target, relative: false };
        given.penalty.check()?;
    }
    Ok((epsilon, given))
}

#[derive(Clone, Copy)]
struct Problem<'a> {
    /// Those that were `given`, less any points that cannot move.
    marginals: &'a Marginals,
    given: &'a Marginals,
    epsilon: f64,
    options: &'a Options,
    purpose: Purpose,
}

/// The count of the passes, and the reason to stop once there is one.
pub(crate) struct Budget<'a> {
    observer: &'a mut dyn FnMut(&Progress) -> ControlFlow<()>,
    pub(crate) keep: Option<&'a mut dyn FnMut(Start)>,
    pub(crate) epsilon: f64,
    pub(crate) history: Vec<Progress>,
    most: usize,
    pub(crate) stop: Option<Failure>,
    /// After so many passes, a solve that may be infeasible stops for a diagnosis.
    pub(crate) patience: usize,
    pub(crate) is_paused: bool,
    /// Whether that has found a plan to exist.
    pub(crate) is_feasible: bool,
}

impl<'a> Budget<'a> {
    pub(crate) fn new(
        observer: &'a mut dyn FnMut(&Progress) -> ControlFlow<()>,
        epsilon: f64,
        most: usize,
    ) -> Self {
        let history = Vec::with_capacity(16);
        Self {
            observer,
            keep: None,
            epsilon,
            history,
            most,
            stop: None,
            patience: usize::MAX,
            is_paused: false,
            is_feasible: false,
        }
    }

    /// Goes on after a solve that ended with this `history`, unless it was cancelled or used all the passes.
    pub(crate) fn resume(&mut self, history: Vec<Progress>) {
        self.stop.take_if(|stop| *stop != Failure::Cancelled && history.len() < self.most);
        (self.history, self.patience) = (history, usize::MAX);
    }

    /// Hands out the `potential` that is being iterated, if anyone keeps it.
    fn offer(&mut self, potential: &[f64], stage_epsilon: f64) {
        if let Some(keep) = &mut self.keep {
            keep(Start::from_parts(potential.to_vec(), stage_epsilon));
        }
    }

    /// Counts a pass, unless it only checks the state at which the solve was stopped.
    pub(crate) fn count(&mut self, stage_epsilon: f64, marginal_error: f64) {
        if self.stop.is_none() {
            let (iterations, epsilon) = (self.history.len() + 1, self.epsilon);
            self.history.push(Progress { iterations, epsilon, stage_epsilon, marginal_error });
            self.stop = (iterations >= self.most).then_some(Failure::OutOfIterations);
            let _ = self.report(stage_epsilon, marginal_error);
        }
    }

    pub(crate) fn report(&mut self, stage_epsilon: f64, marginal_error: f64) -> ControlFlow<()> {
        let progress = Progress {
            iterations: self.history.len(),
            epsilon: self.epsilon,
            stage_epsilon,
            marginal_error,
        };
        (self.observer)(&progress).map_break(|()| self.stop = Some(Failure::Cancelled))
    }
}

impl Problem<'_> {
    fn solve(
        &self,
        geometry: &mut dyn Geometry,
        budget: &mut Budget<'_>,
    ) -> Result<Solution, Error> {
        let has_better_start = self.options.start.is_some() || self.marginals.mirrored;
        let coarse = (geometry.coarsened(self.marginals, self.epsilon))
            .filter(|coarse| !has_better_start || levels::is_accurate(coarse.as_ref(), self));
        let outcome =
            coarse.map(|coarse| levels::solve_by_levels(geometry, coarse.as_ref(), self, budget));
        match outcome.transpose()? {
            Some(Outcome::Checked(check)) => {
                self.verdict(*check, budget.stop.unwrap_or(Failure::PrecisionLimit), false, budget)
            }
            Some(Outcome::Start(start, promise)) => {
                iteration::iterate(geometry, self, Some((start, promise)), budget)
            }
            None => iteration::iterate(geometry, self, None, budget),
        }
    }

    /// The caller's start, as the potential that is iterated.
    fn start(&self) -> Option<Start> {
        let mut start = self.options.start.clone()?;
        if start.epsilon == 0.0 {
            let [_, damping] = self.marginals.penalty.dampings(self.epsilon);
            start.potential.iter_mut().for_each(|value| *value /= damping);
        }
        Some(start)
    }

    /// The solution of a `check` as a success, or as a failure for this `reason`.
    fn verdict(
        &self,
        check: Verified,
        reason: Failure,
        may_be_infeasible: bool,
        budget: &mut Budget<'_>,
    ) -> Result<Solution, Error> {
        let (passes, tolerance) = (check.passes(), self.options.tolerance);
        let solution = Solution { history: std::mem::take(&mut budget.history), ..check.solution };
        if passes {
            return Ok(solution);
        }
        Err(Error::NotConverged { reason, tolerance, may_be_infeasible, last: Box::new(solution) })
    }
}
