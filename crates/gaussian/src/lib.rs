//! Gaussian laws, linear-Gaussian kernels, and their Schrödinger bridges in closed form.
//!
//! | to get | use |
//! | --- | --- |
//! | densities, draws, fits, entropies, Wasserstein geometry | [`Gaussian`], [`barycenter()`], [`geometric_mean`] |
//! | θ = (α, β, τ): composition, joint laws, the Bayes map | [`GaussianKernel`], through the traits of [`kernels`] |
//! | the bridge, its costs, potentials, Sinkhorn iterates and rates | [`Bridge`] |
//! | the bridges for every noise tI, and their limits | [`BridgeFamily`] |
//! | the feedback that carries a linear system from one law to another | [`Steering`] |
//! | couplings of mixtures | [`Mixture`], [`ComponentBridges`] |
//! | a reference that is weighed by a mixture at its end | [`MixturePotential`], [`MixtureKernel`] |
//! | kernels with diagonal or isotropic noise, to project on | [`NoiseFamily`] |
//! | bounds for log-concave marginals | [`LogConcave`] |
//!
//! Covariances may be singular wherever the result is defined, and no jitter is ever added. Labels
//! such as G6 name statements in `docs/mathematics.md`.
//!
//! The [`kernels`], [`riccati`], [`faer`] and [`rand`] in its signatures are re-exported, so it
//! needs no other dependency.
//!
//! ```
//! use sinkbridge_gaussian::faer::{Par, col, mat};
//! use sinkbridge_gaussian::{Bridge, Gaussian, GaussianKernel};
//!
//! let standard = Gaussian::new(col![0.0], mat![[1.0]])?;
//! let bridge = Bridge::new(&standard, &standard, &GaussianKernel::brownian(1, 1.0)?, Par::Seq)?;
//!
//! let golden_section = (5f64.sqrt() - 1.0) / 2.0;
//! assert!((bridge.cross_covariance()?[(0, 0)] - golden_section).abs() < 1e-15);
//! // Sinkhorn's iteration gets there, and step 40 costs no more than step 2.
//! assert!((bridge.iterate(40)?.gain()[(0, 0)] - golden_section).abs() < 1e-15);
//! # Ok::<(), sinkbridge_gaussian::Error>(())
//! ```

mod agreement;
mod alignment;
mod barycenter;
mod bridge;
mod checks;
mod covariance;
mod error;
mod joint;
mod kernel;
mod law;
mod log_concave;
mod mixture;
mod mixture_coupling;
mod mixture_kernel;
mod noise_family;
mod pairing;
mod pivoting;
mod quadratic;
mod steering;
mod stored;
mod wasserstein;

pub use barycenter::barycenter;
pub use bridge::{Bridge, BridgeFamily};
pub use covariance::Covariance;
pub use error::Error;
pub use joint::GaussianJoint;
pub use kernel::GaussianKernel;
pub use law::Gaussian;
pub use log_concave::{CovarianceBounds, LogConcave};
pub use mixture::Mixture;
pub use mixture_coupling::{ComponentBridges, MixtureCoupling};
pub use mixture_kernel::{MixtureKernel, MixturePotential};
pub use noise_family::NoiseFamily;
pub use quadratic::Quadratic;
pub use sinkbridge_dense::{Fault, MatrixError};
pub use sinkbridge_kernels as kernels;
pub use sinkbridge_riccati as riccati;
pub use steering::{Feedback, Horizon, Steering, System};
pub use wasserstein::geometric_mean;
pub use {faer, rand};
