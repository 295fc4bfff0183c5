//! The way into a solve: from the caller's arguments to a [`Problem`] for the driver.

use std::fmt;
use std::ops::ControlFlow;

use crate::driver::{Monitor, Observer, Problem, Purpose, accuracy_for, feasibility};
use crate::geometry::tiled::Workspace;
use crate::problem::centring::Centring;
use crate::problem::default_epsilon::with_defaults;
use crate::problem::memory::kernel_budget;
use crate::solution::plan::with_checksums;
use crate::{Costs, Error, Marginals, Options, Progress, Solution, Start, exact};

/// Finds the plan P with the given marginals that minimises ⟨P, C⟩ + ε·KL(P | a⊗b). At ε = 0 that is exact transport.
///
/// Fails on bad input, which is named with its position and value; with [`Error::Infeasible`] if the
/// forbidden pairs leave no plan; and with [`Error::NotConverged`], which has the reason and a state that
/// resumes, if it stops short of the tolerance.
pub fn solve<C: Costs + ?Sized>(
    costs: &C,
    marginals: &Marginals,
    options: &Options,
) -> Result<Solution, Error> {
    Solver::new(options.clone()).solve(costs, marginals)
}

/// As [`solve`], calling `observer` after each iteration. It cancels the solve by returning `Break`.
pub fn solve_observed<C: Costs + ?Sized>(
    costs: &C,
    marginals: &Marginals,
    options: &Options,
    mut observer: impl FnMut(&Progress) -> ControlFlow<()>,
) -> Result<Solution, Error> {
    Solver::new(options.clone()).solve_observed(costs, marginals, |progress, _| observer(progress))
}

/// A solver to keep for a run of similar problems, as in an alignment or a gradient flow.
///
/// Each solve starts from the potential at which the last one ended, and reuses the memory of its stored kernel.
/// Between clouds it also spares the first pass over the costs. The default ε is chosen in the first solve and
/// then stays, so that the values of all the solves can be compared. Each result is checked as by [`solve`].
///
/// ```
/// use sinkbridge_sinkhorn::{Marginals, Options, PointClouds, Side, Solver, faer::Mat};
///
/// let mut x = Mat::from_fn(50, 1, |i, _| (i as f64).sin());
/// let y = Mat::from_fn(40, 1, |j, _| 3.0 + (j as f64).cos());
/// let (mut solver, marginals) = (Solver::new(Options::default()), Marginals::uniform(50, 40)?);
/// let mut cost = f64::INFINITY;
/// for _ in 0..10 {
///     // Each source moves a tenth of the way to the mean of its partners.
///     let costs = PointClouds::new(&x, &y)?;
///     let solution = solver.solve(&costs, &marginals)?;
///     assert!(solution.transport_cost() < cost);
///     cost = solution.transport_cost();
///     x = 0.9 * &x + 0.1 * solution.conditional(Side::Target).means(&costs, &y)?;
/// }
/// # Ok::<(), sinkbridge_sinkhorn::Error>(())
/// ```
pub struct Solver {
    options: Options,
    /// The state after the last iteration of any solve.
    latest: Option<Start>,
    workspace: Workspace,
}

impl Solver {
    /// A solver whose first solve begins at the start in `options`, if there is one.
    pub fn new(options: Options) -> Self {
        Self { options, latest: None, workspace: Workspace::default() }
    }

    /// The state after the last iteration so far, from which the next solve starts if it has as many targets.
    pub fn start(&self) -> Option<&Start> {
        self.latest.as_ref()
    }

    /// As [`solve`], with the options of this solver.
    pub fn solve<C: Costs + ?Sized>(
        &mut self,
        costs: &C,
        marginals: &Marginals,
    ) -> Result<Solution, Error> {
        self.solve_observed(costs, marginals, |_, _| ControlFlow::Continue(()))
    }

    /// As [`solve_observed`]. Once this solve has made an iteration, the `observer` also gets the start from which
    /// another solve could go on, such as one in a new process.
    pub fn solve_observed<C: Costs + ?Sized>(
        &mut self,
        costs: &C,
        marginals: &Marginals,
        mut observer: impl FnMut(&Progress, Option<&Start>) -> ControlFlow<()>,
    ) -> Result<Solution, Error> {
        let accuracy = accuracy_for(self.options.tolerance);
        self.solve_for(Purpose::Solution, accuracy, &costs, marginals, &mut observer)
    }

    pub(crate) fn solve_for(
        &mut self,
        purpose: Purpose,
        accuracy: f64,
        costs: &dyn Costs,
        marginals: &Marginals,
        observer: Observer<'_>,
    ) -> Result<Solution, Error> {
        let Self { options, latest, workspace } = self;
        if let Some(latest) = latest {
            options.start = latest.suits(costs.shape().1).then(|| latest.clone());
        }
        costs.check_weights(marginals)?;
        let memory = kernel_budget(costs, 1, options.memory)?;
        let (epsilon, marginals) = with_defaults(costs, marginals, options)?;
        let problem = Problem {
            marginals: &marginals,
            given: &marginals,
            epsilon,
            tolerance: options.tolerance,
            accuracy,
            memory,
            start: options.start.as_ref(),
            purpose,
        };

        let mut monitor = Monitor::new(observer, epsilon, options.max_iterations);
        let is_exact = epsilon == 0.0;
        if is_exact {
            exact::check(costs, &marginals)?;
        }
        if let Some(line) = costs.line().filter(|_| is_exact) {
            return exact::solve_on_line(line, &problem, &mut monitor);
        }
        let mut solve = |costs: &dyn Costs, problem: Problem<'_>| match is_exact {
            true => exact::solve(costs, problem, workspace, &mut monitor),
            false => with_checksums(costs, |costs| {
                feasibility::solve(costs, problem, workspace, &mut monitor)
            }),
        };
        let mut result = match Centring::of(costs, &marginals) {
            Some(centring) => centring.around(costs, problem, solve),
            None => solve(costs, problem),
        };

        if let Err(Error::Geometry { last, .. }) = &mut result {
            let fitted = problem.start.filter(|start| start.epsilon.is_some());
            let start = monitor.latest.as_ref().or(fitted).cloned();
            *last = start.map(|start| {
                Solution::unchecked(&marginals, start, epsilon, monitor.history).into()
            });
        }
        if monitor.latest.is_some() {
            (*latest, options.epsilon) = (monitor.latest, Some(epsilon));
        }
        result
    }
}

impl fmt::Debug for Solver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Solver").field("options", &self.options).finish_non_exhaustive()
    }
}
