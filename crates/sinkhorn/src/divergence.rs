//! The Sinkhorn divergence, from three solves.

use std::ops::ControlFlow;

use sinkbridge_simd::add_scaled;

use crate::{
    Costs, Error, Failure, Marginals, Options, Progress, Side, Solution, Start, solve_observed,
};

/// The solves behind value(a, b) − ½·value(a, a) − ½·value(b, b), which share one ε and one ρ.
#[derive(Clone, Debug, PartialEq)]
pub struct Divergence {
    /// From the sources to the targets.
    pub across: Solution,
    /// From each side to itself.
    pub within: [Solution; 2],
}

impl Divergence {
    /// The divergence. When unbalanced it adds (ε/2)(Σa − Σb)². It is not negative beyond rounding if
    /// exp(−C/ε) is a positive definite kernel, as it is for each named [`Metric`](crate::Metric).
    pub fn value(&self) -> f64 {
        let [source, target] = self.within.each_ref().map(Solution::value);
        self.across.value() - source.midpoint(target)
            + self.across.epsilon() / 2.0 * self.excess().powi(2)
    }

    /// The gradients with respect to the weights, as in [`Solution::weight_gradients`]. Those with respect
    /// to the three cost matrices are the plans, times 1, −½ and −½.
    pub fn weight_gradients(&self) -> [Vec<f64>; 2] {
        let mut gradients = self.across.weight_gradients();
        for ((gradient, within), sign) in gradients.iter_mut().zip(&self.within).zip([1.0, -1.0]) {
            within.weight_gradients().iter().for_each(|own| add_scaled(gradient, -0.5, own));
            let slope = sign * self.across.epsilon() * self.excess();
            gradient.iter_mut().for_each(|entry| *entry += slope);
        }
        gradients
    }

    /// Σa − Σb, where it counts.
    fn excess(&self) -> f64 {
        let Marginals { source, target, penalty, .. } = self.across.given();
        if penalty.is_exact() { 0.0 } else { source.total - target.total }
    }

    fn is_negative(&self) -> bool {
        let size = self.within.iter().chain([&self.across]).map(|solved| solved.value().abs());
        self.value() < -16.0 * f64::EPSILON * size.sum::<f64>()
    }
}

/// The divergence for the costs from source to target, from source to source, and from target to target.
///
/// The default ε and a relative penalty come from the first costs, and so does the start in `options`. All
/// three solves meet the tolerance.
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
    let across = solve_observed(costs[0], marginals, options, &mut observer)?;
    let mut options = Options { epsilon: Some(across.epsilon()), start: None, ..*options };
    let [source, target] = [Side::Source, Side::Target].map(|side| across.given().mirror(side));
    let mut within = |side: Side, marginals| {
        solve_observed(costs[1 + side as usize], marginals, &options, &mut observer)
            .map_err(|cause| Error::Within { side, cause: cause.into() })
    };
    let within = [within(Side::Source, &source)?, within(Side::Target, &target)?];
    let mut found = Divergence { across, within };

    // A dual value falls short, which shows if the two sides are nearly the same.
    while found.is_negative() {
        let before = found.value();
        options.tolerance = (1e-3 * found.across.marginal_error()).max(f64::EPSILON);
        options.start = Some(Start::from(&found.across));
        let closer = match solve_observed(costs[0], found.across.given(), &options, &mut observer) {
            Err(Error::NotConverged { reason, last, .. }) if reason != Failure::Cancelled => *last,
            result => result?,
        };
        if closer.marginal_error() < found.across.marginal_error() {
            found.across = closer;
        }
        if found.value() <= before / 2.0 {
            break;
        }
    }
    Ok(found)
}
