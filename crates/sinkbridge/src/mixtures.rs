use faer::{Mat, Par};

use crate::Error;
use crate::gaussian::{ComponentBridges, GaussianKernel, Mixture, MixtureCoupling};
use crate::sinkhorn::{CostMatrix, Marginals, Options, solve};

/// The ε of the transport between components, relative to the range of their costs.
const SHARPNESS: f64 = 1e-6;
/// A hundred times the rounding at that ε. The coupling makes up the rest.
const TOLERANCE: f64 = 1e-7;

/// The coupling G12 of two Gaussian mixtures, with the weights λ that make its bound on the entropy
/// least, to within about 1e-6 of the range of the components' costs.
///
/// Fails as [`ComponentBridges::new`] does, or if the finite solver does not converge.
pub fn couple_mixtures(
    source: &Mixture,
    target: &Mixture,
    reference: &GaussianKernel,
    par: Par,
) -> Result<MixtureCoupling, Error> {
    let bridges = ComponentBridges::new(source, target, reference, par)?;
    let costs = bridges.costs();
    let least = costs.min().unwrap_or(0.0);
    let range = (costs.max().unwrap_or(0.0) - least).max(f64::MIN_POSITIVE);
    let scaled = Mat::from_fn(costs.nrows(), costs.ncols(), |i, j| (costs[(i, j)] - least) / range);
    let scaled = CostMatrix::new(scaled.as_ref())?;

    let marginals =
        Marginals::new(&source.weights().probabilities(), &target.weights().probabilities())?;
    let options = Options { epsilon: Some(SHARPNESS), tolerance: TOLERANCE, ..Options::default() };
    let weights = solve(&scaled, &marginals, &options)?.plan(&scaled)?.to_dense()?;
    Ok(bridges.couple(weights.as_ref())?)
}
