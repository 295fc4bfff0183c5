//! Samplers made of a kernel and its conjugate.
//!
//! - [`proximal`] draws from any density exp(−U), given U and its gradient. It tunes itself, and
//!   returns `Ok` only for chains that have mixed.
//! - [`run_chains`] does so with any [`Oracle`]: [`ConjugateOracle`] for Gaussians and mixtures,
//!   [`RejectionOracle`], [`MetropolisOracle`], or your own.
//! - [`ConjugateKernel`] draws from the law of x given a noisy image y of it, for any such density.
//! - [`GibbsLoop`] is the same loop over any family of kernels that is closed under Bayes' rule.
//!
//! Labels such as M3 name statements in `docs/mathematics.md`.
//!
//! The [`gaussian`], [`kernels`], [`faer`] and [`rand`] in its signatures are re-exported, so it
//! needs no other dependency.
//!
//! ```
//! use sinkbridge_samplers::faer::mat;
//! use sinkbridge_samplers::rand::{SeedableRng, rngs::ChaCha8Rng};
//! use sinkbridge_samplers::{ChainOptions, proximal};
//!
//! // The gamma law of shape 3.
//! let potential = |x: &[f64], gradient: &mut [f64]| {
//!     gradient[0] = 1.0 - 2.0 / x[0];
//!     if x[0] > 0.0 { x[0] - 2.0 * x[0].ln() } else { f64::INFINITY }
//! };
//! let (start, mut rng) = (mat![[1.0]], ChaCha8Rng::seed_from_u64(0));
//! let chains = proximal(&potential, &start, None, ChainOptions::default(), &mut rng)?;
//! assert!((chains.pooled().sum() / 4000.0 - 3.0).abs() < 0.2);
//! # Ok::<(), sinkbridge_samplers::Error>(())
//! ```
//!
//! Chains run on the current rayon pool, and give the same bits for any number of threads.

mod chains;
mod conjugate_kernel;
mod error;
mod gibbs;
mod oracle;
mod potential;

pub use chains::{ChainOptions, ChainProgress, Chains, Mixing, run_chains};
pub use conjugate_kernel::ConjugateKernel;
pub use error::Error;
use faer::mat::AsMatRef;
pub use gibbs::GibbsLoop;
pub use oracle::{
    ConjugateOracle, Curvature, Effort, MetropolisOracle, Move, Oracle, RejectionOracle, Site,
};
pub use potential::Potential;
use rand::Rng;
pub use sinkbridge_gaussian as gaussian;
pub use sinkbridge_kernels as kernels;
pub use sinkbridge_kernels::CallbackError;
pub use {faer, rand};

/// Draws from the density that is proportional to exp(−`potential`), by the proximal sampler M2 of Lee,
/// Shen and Tian (2021).
///
/// The chains start in turn from the rows of `starts`, or from the modes that they lead to. With
/// bounds on the `curvature` it uses the exact rejection oracle. Without them it uses the Metropolis
/// oracle, which is most often much faster.
///
/// Fails if a start has the density 0, if the potential fails or gives NaN, or if it breaks a bound.
/// Chains that have not mixed give [`Error::NotMixed`], with their draws.
pub fn proximal<P: Potential + ?Sized, R: Rng + ?Sized>(
    potential: &P,
    starts: impl AsMatRef<T = f64>,
    curvature: Option<&Curvature>,
    options: ChainOptions<'_>,
    rng: &mut R,
) -> Result<Chains, Error> {
    let starts = starts.as_mat_ref().as_dyn();
    options.check(starts)?;
    match curvature {
        Some(bounds) => {
            run_chains(&mut RejectionOracle::new(potential, bounds)?, starts, options, rng)
        }
        None => {
            let (mut oracle, modes) = MetropolisOracle::near(potential, starts, rng)?;
            let starts = modes.subrows(0, options.chains.min(modes.nrows()));
            run_chains(&mut oracle, starts, options, rng)
        }
    }
}
