//! The Sinkhorn divergence, from three solves.

use std::ops::ControlFlow;

use sinkbridge_simd::add_scaled;

use crate::driver::promise::is_certain_enough;
use crate::driver::{Purpose, accuracy_for};
use crate::geometry::lattice::{could_use_lattice, has_few_axes};
use crate::problem::default_epsilon::with_defaults;
use crate::{
    Costs, Error, Failure, Marginals, Options, Progress, Side, Solution, Solver, Start, solve,
};

/// The solves behind value(a, b) − ½·value(a, a) − ½·value(b, b), which share one ε and one ρ.
#[derive(Clone, Debug, PartialEq)]
pub struct Divergence {
    /// The solution from the sources to the targets.
    pub across: Solution,
    /// The solution from each side to itself.
    pub within: [Solution; 2],
}

impl Divergence {
    /// The divergence. When unbalanced it adds (ε/2)(Σa − Σb)². It is not negative beyond rounding if
    /// exp(−C/ε) is a positive definite kernel, as it is for each named [`Metric`](crate::Metric).
    pub fn value(&self) -> f64 {
        self.across.value() - baseline(&self.within, self.across.given())
    }

    /// As [`Solution::standard_error`], with the `costs` across. Between two samples of one law it is far too small, since the divergence is then of second order.
    pub fn standard_error(&self, costs: &dyn Costs, draws: [Option<f64>; 2]) -> Result<f64, Error> {
        self.across.check_gradients(costs)?;
        self.across.standard_error_of(&self.weight_gradients(), draws)
    }

    /// The gradients with respect to the weights, as in [`Solution::weight_gradients`]. Those with respect
    /// to the three cost matrices are the plans, times 1, −½ and −½.
    pub fn weight_gradients(&self) -> [Vec<f64>; 2] {
        let mut gradients = self.across.weight_gradients();
        for ((gradient, within), sign) in gradients.iter_mut().zip(&self.within).zip([1.0, -1.0]) {
            within.weight_gradients().iter().for_each(|part| add_scaled(gradient, -0.5, part));
            let slope = sign * self.across.epsilon() * excess(self.across.given());
            gradient.iter_mut().for_each(|entry| *entry += slope);
        }
        gradients
    }
}

/// The divergence for the costs from source to target, from source to source, and from target to target.
///
/// The default ε and a relative penalty come from the first costs, and so does the start in `options`. All
/// three solves meet the tolerance. At the default or below, the divergence itself is right to a relative 1e-4.
///
/// Fails unless the two sides have the same penalty, or as [`solve`](crate::solve) does, inside
/// [`Error::Within`] for the last two solves.
pub fn divergence(
    costs: [&dyn Costs; 3],
    marginals: &Marginals,
    options: &Options,
) -> Result<Divergence, Error> {
    divergence_observed(costs, marginals, options, |_| ControlFlow::Continue(()))
}

/// As [`divergence`], calling `observer` after each iteration of each solve.
pub fn divergence_observed(
    costs: [&dyn Costs; 3],
    marginals: &Marginals,
    options: &Options,
    mut observer: impl FnMut(&Progress) -> ControlFlow<()>,
) -> Result<Divergence, Error> {
    if marginals.penalty.source != marginals.penalty.target {
        return Err(Error::Unsupported("a divergence needs the same penalty on both sides"));
    }
    let (epsilon, marginals) = with_defaults(costs[0], marginals, options)?;
    let options = Options { epsilon: Some(epsilon), ..options.clone() };
    let accuracy = accuracy_for(options.tolerance);
    let found = three_solves(costs, &marginals, &options, accuracy, &mut observer)?;

    // A lattice changes a value by up to ε times its accuracy, for each unit of mass. If the three values nearly cancel, that
    // could show in their difference, and only direct sums can find it.
    let masses = found.across.mass() + found.within[0].mass().midpoint(found.within[1].mass());
    let is_certain =
        is_certain_enough(found.value(), masses * epsilon * accuracy, options.tolerance);
    if is_certain || !costs.into_iter().any(could_use_lattice) {
        return Ok(found);
    }
    three_solves(costs, &marginals, &options, 0.0, &mut observer)
}

/// The value from the sources of `marginals` to themselves, for the `costs` between them.
pub(crate) fn value_within(
    costs: &dyn Costs,
    marginals: &Marginals,
    options: &Options,
) -> Result<f64, Error> {
    Ok(solve(costs, &marginals.mirror(Side::Source), options)?.value())
}

/// The divergence between marginals of mass 1 whose [`value_within`] have the mean `baseline`. It is `None` if a lattice may have
/// blurred it, so that only [`divergence`] can find it.
pub(crate) fn value_given(
    costs: &dyn Costs,
    marginals: &Marginals,
    options: &Options,
    baseline: f64,
) -> Result<Option<f64>, Error> {
    let (purpose, accuracy) = (Purpose::Difference(baseline), accuracy_for(options.tolerance));
    let observer = &mut |_: &Progress, _: Option<&Start>| ControlFlow::Continue(());
    let across =
        Solver::new(options.clone()).solve_for(purpose, accuracy, costs, marginals, observer)?;
    let value = across.value() - baseline;
    let is_certain = is_certain_enough(value, 2.0 * across.epsilon() * accuracy, options.tolerance);
    Ok((is_certain || !has_few_axes(costs)).then_some(value))
}

/// The solves of a divergence, by passes of this [`accuracy`](crate::Iterate::accuracy). The defaults have been filled in.
fn three_solves(
    costs: [&dyn Costs; 3],
    marginals: &Marginals,
    options: &Options,
    accuracy: f64,
    observer: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
) -> Result<Divergence, Error> {
    let mut solve = |options: Options, purpose, costs, marginals: &Marginals| {
        Solver::new(options)
            .solve_for(purpose, accuracy, costs, marginals, &mut |progress, _| observer(progress))
    };
    // The sides are solved first, so that the solve across knows how much of its value cancels.
    let mut solve_within = |side: Side| {
        let cold = Options { start: None, ..*options };
        solve(cold, Purpose::Solution, [costs[1], costs[2]][side], &marginals.mirror(side))
            .map_err(|cause| Error::Within { side, cause: cause.into() })
    };
    let within =
        solve_within(Side::Source).and_then(|source| Ok([source, solve_within(Side::Target)?]));
    // Any other failure waits for the solve across, whose own error says more and has the state that resumes it.
    let within = match within {
        Err(cancelled) if is_cancelled(&cancelled) => return Err(cancelled),
        within => within,
    };
    let purpose = (within.as_ref())
        .map_or(Purpose::Solution, |within| Purpose::Difference(baseline(within, marginals)));
    let across = solve(options.clone(), purpose, costs[0], marginals)?;
    Ok(Divergence { across, within: within? })
}

/// What a divergence takes from the value across.
fn baseline(within: &[Solution; 2], marginals: &Marginals) -> f64 {
    let [source, target] = within.each_ref().map(Solution::value);
    source.midpoint(target) - within[0].epsilon() / 2.0 * excess(marginals).powi(2)
}

/// The difference Σa − Σb of the totals if the problem is unbalanced, and else 0.
fn excess(Marginals { source, target, penalty, .. }: &Marginals) -> f64 {
    if penalty.is_exact() { 0.0 } else { source.total - target.total }
}

fn is_cancelled(error: &Error) -> bool {
    match error {
        Error::Within { cause, .. } => is_cancelled(cause),
        _ => matches!(error, Error::NotConverged { reason: Failure::Cancelled, .. }),
    }
}
