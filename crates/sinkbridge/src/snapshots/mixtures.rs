//! Couplings and bridges between Gaussian mixtures.

use faer::{Mat, Par};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

use crate::gaussian::{ComponentBridges, GaussianKernel, Mixture, MixtureCoupling};
use crate::kernels::Error as InputError;
use crate::sde::{DynamicBridge, MixtureLeg};
use crate::sinkhorn::{CostMatrix, Marginals, Options, solve};
use crate::{BridgeOptions, Error, Snapshot};

/// The ε of the transport between components, relative to the range of their costs. It makes the plan all but exact.
const SHARPNESS: f64 = 1e-6;
/// The tolerance of that transport is a hundred times what rounding allows at its ε. The coupling then makes the marginals exact.
const TOLERANCE: f64 = 1e-7;
/// The default noise is chosen on this many draws from each mixture, which is enough for a scale.
const STAND_INS: usize = 500;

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

/// The process from the mixture `source` at time 0 to `target` at `horizon`, over the coupling of [`couple_mixtures`].
///
/// Without a reference in `options`, the noise is that which they imply for 500 draws from each mixture. The same
/// mixtures always get the same noise. Of the settings of the solver, only ε counts.
///
/// Fails unless `horizon` is positive, or as [`couple_mixtures`] and [`BridgeOptions::reference_for`] do.
pub fn bridge_mixtures(
    source: &Mixture,
    target: &Mixture,
    horizon: f64,
    options: &BridgeOptions,
) -> Result<DynamicBridge<MixtureLeg>, Error> {
    InputError::check_positive("horizon", horizon)?;
    let draw = |mixture: &Mixture, seed| {
        mixture.sample_points(STAND_INS, &mut ChaCha8Rng::seed_from_u64(seed))
    };
    let (starts, ends) = (draw(source, 0)?, draw(target, 1)?);
    let snapshots = [Snapshot::new(0.0, &starts), Snapshot::new(horizon, &ends)];
    DynamicBridge::new(options.reference_for(&snapshots)?, &[0.0, horizon], |_, kernel| {
        couple_mixtures(source, target, &kernel, Par::Seq).map(MixtureLeg)
    })
}
