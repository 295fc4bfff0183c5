//! Barycenters on a fixed support: iterative Bregman projections (Benamou and others, 2015), and their
//! debiased form (Janati, Cuturi and Gramfort, 2020), both accelerated.

mod coarse;
mod problem;
mod projections;
mod resolution;

use std::ops::ControlFlow;

use problem::Inputs;
use projections::Projections;

use crate::driver::Monitor;
use crate::problem::memory::kernel_budget;
use crate::{Costs, Error, Options, Progress, Start, Structure, Totals};

/// An earlier stage of ε ends at this error, since it only gives a start.
const STAGE_TOLERANCE: f64 = 1e-3;

/// The settings of a [`barycenter`].
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct BarycenterOptions {
    /// The weight w of each input in the mean, in any unit. The default is equal weights.
    pub weights: Option<Vec<f64>>,
    /// Whether to remove the blur that ε adds. The default is to do so if the costs are symmetric with a
    /// zero diagonal, which it requires. [Implicit](Structure::Implicit) costs are debiased only on request.
    pub debias: Option<bool>,
    /// What to do about the totals of the inputs.
    pub totals: Totals,
    /// The regularisation ε. The default is that of [`Options::epsilon`], lowered until it resolves each input.
    pub epsilon: Option<f64>,
    /// The bound on [`Barycenter::marginal_error`]. The default is 1e-6, or 1e-3 when debiased: the
    /// objective then hardly depends on detail finer than √ε, and resolving that sharpens noise.
    pub tolerance: Option<f64>,
    /// The most iterations to make, each one pass for each input. The default is 100,000.
    pub max_iterations: usize,
    /// As in [`Options::memory`], for all inputs together.
    pub memory: usize,
    /// A result for as many inputs to start from, converged or not.
    pub start: Option<Barycenter>,
}

impl Default for BarycenterOptions {
    fn default() -> Self {
        let Options { epsilon, max_iterations, memory, .. } = Options::default();
        let (weights, debias, tolerance, start) = <_>::default();
        Self {
            weights,
            debias,
            totals: Totals::EQUAL,
            epsilon,
            tolerance,
            max_iterations,
            memory,
            start,
        }
    }
}

/// The result of [`barycenter`].
#[derive(Clone, Debug, PartialEq)]
pub struct Barycenter {
    /// The mass at each point of the support. It has the total of the inputs.
    pub histogram: Vec<f64>,
    /// The regularisation ε, whether given or chosen.
    pub epsilon: f64,
    /// Whether it is debiased.
    pub debiased: bool,
    /// The greatest L1 distance between the histogram and the column sums of a plan, over the total mass,
    /// with the true `f64` costs. When debiased, the plan from the histogram to itself is one of them.
    pub marginal_error: f64,
    /// The state after each iteration.
    pub history: Vec<Progress>,
    pub(crate) state: Vec<f64>,
    pub(crate) fitted_epsilon: f64,
}

/// The histogram p that minimises Σ w_k D(a_k, p) for the `inputs` a_k.
///
/// `costs` has a row for each bin of an input and a column for each bin of p. When debiased, D is the
/// [`divergence`](crate::divergence). Otherwise it is the least ⟨P, C⟩ + ε Σ P log P, which blurs p.
///
/// Fails on bad input, which is named; if a pair is forbidden; and with [`Error::BarycenterNotConverged`] if
/// it stops short of the tolerance.
pub fn barycenter(
    costs: &dyn Costs,
    inputs: &[&[f64]],
    options: &BarycenterOptions,
) -> Result<Barycenter, Error> {
    barycenter_observed(costs, inputs, options, |_| ControlFlow::Continue(()))
}

/// As [`barycenter`], calling `observer` after each iteration. It cancels by returning `Break`.
pub fn barycenter_observed(
    costs: &dyn Costs,
    inputs: &[&[f64]],
    options: &BarycenterOptions,
    mut observer: impl FnMut(&Progress) -> ControlFlow<()>,
) -> Result<Barycenter, Error> {
    let memory = kernel_budget(costs, inputs.len(), options.memory)?;
    let inputs = Inputs::new(costs, inputs, options)?;
    let mut observer = |progress: &Progress, _: Option<&Start>| observer(progress);
    let mut monitor = Monitor::new(&mut observer, inputs.epsilon, options.max_iterations);
    let start = match (&options.start, costs.structure()) {
        (Some(start), _) => Some((start.fitted_epsilon.max(inputs.epsilon), start.state.clone())),
        (None, Structure::Grid(grid)) => coarse::start(grid, &inputs, &mut monitor)?,
        (None, _) => None,
    };
    descend(costs, &inputs, start.unwrap_or((inputs.first_epsilon, Vec::new())), memory, monitor)
}

/// Iterates from a `state` at the ε of some `stage`, down the stages to the ε of the `inputs`.
fn descend(
    costs: &dyn Costs,
    inputs: &Inputs,
    (mut stage, mut state): (f64, Vec<f64>),
    memory: usize,
    mut monitor: Monitor<'_>,
) -> Result<Barycenter, Error> {
    let Inputs { epsilon, tolerance, debiased, .. } = *inputs;
    let mut projections = Projections::new(costs, inputs, memory);
    // Debiasing comes last. Any earlier, it would leave detail that no later step removes.
    let mut is_last = stage <= epsilon && state.len() > inputs.weights.len() * costs.shape().1;
    let mut goal = 0.9 * tolerance;
    loop {
        is_last |= stage <= epsilon && !debiased;
        state = projections.admit(state, is_last)?;
        let estimate;
        (state, estimate) = projections.settle(
            state,
            stage,
            if is_last { goal } else { goal.max(STAGE_TOLERANCE) },
            &mut monitor,
        )?;
        if !is_last && monitor.stop.is_none() {
            is_last = stage <= epsilon;
            stage = (stage / 4.0).max(epsilon);
            continue;
        }
        let (shares, error) = projections.check(state.clone(), epsilon)?;
        // A state that was stopped before it was debiased has no such error yet.
        let marginal_error = if debiased && !is_last { f64::INFINITY } else { error };
        let is_stuck = estimate > goal || goal < 1e-3 * tolerance;
        if marginal_error <= tolerance || monitor.stop.is_some() || is_stuck {
            let histogram = shares.iter().map(|share| share * inputs.mass).collect();
            let Monitor { history, stop, .. } = monitor;
            let found = Barycenter {
                histogram,
                epsilon,
                debiased,
                marginal_error,
                history,
                state,
                fitted_epsilon: stage,
            };
            if marginal_error <= tolerance {
                return Ok(found);
            }
            let reason = stop.unwrap_or(crate::Failure::PrecisionLimit);
            return Err(Error::BarycenterNotConverged { reason, tolerance, last: found.into() });
        }
        // The stored kernels are too coarse for this tolerance.
        projections.exact |= marginal_error > 2.0 * goal;
        goal /= 2.0;
    }
}
