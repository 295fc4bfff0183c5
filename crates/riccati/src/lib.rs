//! Riccati maps with their fixed points, rates and Floquet forms, and solvers for the algebraic
//! Riccati and Lyapunov equations.
//!
//! | to get | use |
//! | --- | --- |
//! | the map Ricc_ϖ of Gaussian Sinkhorn iteration: fixed point, rate, bounds, step n | [`RiccatiMap`], [`Orbit`] |
//! | the map Ψ of Kalman filtering: composition, powers, fixed point, step n | [`GeneralMap`], [`FloquetForm`] |
//! | the stabilising solution and gain of a control problem | [`RiccatiEquation`] |
//! | the solution of a Lyapunov equation | [`solve_discrete_lyapunov`], [`solve_continuous_lyapunov`] |
//!
//! Labels such as R4 name statements in `docs/mathematics.md`. Threads come from the caller, as a
//! [`faer::Par`]; the feature `rayon` offers more than `Par::Seq`.
//!
//! The version of [`faer`] in its signatures is re-exported, so it needs no other dependency.
//!
//! ```
//! use sinkbridge_riccati::faer::{Par, mat};
//! use sinkbridge_riccati::{RiccatiEquation, RiccatiMap};
//!
//! // Go straight to the step that a tolerance needs: here, one past a million.
//! let map = RiccatiMap::new(mat![[1e-10, 0.0], [0.0, 2.0]], Par::Seq)?;
//! let steps = map.steps_for(1e-12)?;
//! let iterate = map.iterate(mat![[3.0, -1.0], [-1.0, 0.5]], steps)?;
//! assert!(steps > 1_000_000 && (iterate - map.fixed_point()).norm_max() < 1e-12);
//!
//! // The optimal feedback for a double integrator.
//! let (a, b) = (mat![[1.0, 1.0], [0.0, 1.0]], mat![[0.5], [1.0]]);
//! let (q, r) = (mat![[1.0, 0.0], [0.0, 0.0]], mat![[1.0]]);
//! let solution = RiccatiEquation::new(&a, &b, &q, &r).solve_discrete(Par::Seq)?;
//! assert!((solution.gain() - mat![[0.5, 1.0]]).norm_max() < 1e-14);
//! assert!(solution.closed_loop_rate()? < 1.0);
//! # Ok::<(), sinkbridge_riccati::Error>(())
//! ```

mod balance;
mod doubling;
mod equation;
mod error;
mod general;
mod lyapunov;
mod map;
mod stored;
mod time;

pub use equation::{RiccatiEquation, RiccatiSolution};
pub use error::Error;
pub use faer;
pub use general::{FloquetForm, GeneralMap};
pub use lyapunov::{solve_continuous_lyapunov, solve_discrete_lyapunov};
pub use map::{Mode, Orbit, RiccatiMap};
pub use sinkbridge_dense::{Fault, MatrixError};
pub use time::Time;
