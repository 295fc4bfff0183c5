//! Linear diffusions dX = (A_t X + b_t) dt + Σ_t^½ dW, and the Schrödinger bridges over them.
//!
//! | to get | use |
//! | --- | --- |
//! | transitions θ\[s, t\], marginals, backward kernels, exact paths | [`LinearSde`] |
//! | the process pinned at both ends, over any coupling | [`LinearSde::pinned`], [`LinearSde::join`] |
//! | the most likely evolution between laws or clouds | [`DynamicBridge`] |
//! | the reversed diffusion | [`ReverseDrift`] of a [`Score`] |
//! | approximate transitions and pinned paths for any drift | [`Sde`] |
//! | paths of any drift | [`LinearSde::integrate`], [`DynamicBridge::integrate`] |
//!
//! Points are rows. Paths, drifts and densities use the current rayon pool, and have the same
//! bits for any number of threads. Labels such as D4 name statements in `docs/mathematics.md`.
//!
//! The [`gaussian`], [`kernels`], [`faer`] and [`rand`] in its signatures are re-exported, so it
//! needs no other dependency.
//!
//! ```
//! use sinkbridge_sde::faer::{col, mat};
//! use sinkbridge_sde::gaussian::Gaussian;
//! use sinkbridge_sde::rand::{SeedableRng, rngs::ChaCha8Rng};
//! use sinkbridge_sde::{DynamicBridge, LinearSde};
//!
//! let standard = Gaussian::new(col![0.0], mat![[1.0]])?;
//! let bridge = DynamicBridge::gaussian(LinearSde::brownian(1, 1.0)?, &standard, &standard, 1.0)?;
//! assert!((bridge.marginal(0.5)?.covariance().matrix()[(0, 0)] - 1.05901699).abs() < 1e-8);
//!
//! let paths = bridge.sample_paths(&[0.0, 0.5, 1.0], 100, &mut ChaCha8Rng::seed_from_u64(0))?;
//! assert_eq!(paths.shape(), [100, 3, 1]);
//! # Ok::<(), sinkbridge_sde::Error>(())
//! ```

mod blur;
mod bridge;
mod checks;
mod cloud;
mod endpoints;
mod error;
mod field;
mod integrate;
mod noise;
mod nonlinear;
mod paths;
mod pinned;
mod reference;
mod reversal;
mod snapshot_times;
mod targets;

pub use bridge::{
    CloudLeg, ComponentShape, DynamicBridge, FitReport, FittedLeg, GaussianLeg, Leg, MixtureLeg,
    Split,
};
pub use checks::check_schedule;
pub use endpoints::Endpoints;
pub use error::Error;
pub use field::Field;
pub use integrate::{Drift, Piecewise};
pub use nonlinear::Sde;
pub use paths::Paths;
pub use pinned::Pinned;
pub use reference::{Coefficient, LinearSde};
pub use reversal::{EmpiricalScore, MixtureScore, ReverseDrift, Score};
pub use sinkbridge_gaussian as gaussian;
pub use sinkbridge_kernels as kernels;
pub use sinkbridge_kernels::CallbackError;
pub use snapshot_times::{forecast_times, path_times, snapshot_at};
pub use targets::{PinnedTargets, brownian_targets};
pub use {faer, rand};
