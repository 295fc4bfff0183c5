//! Measures and Markov kernels: the traits through which the layers of sinkbridge meet, and their
//! implementations on finite spaces.
//!
//! To run a family of your own through the generic loops, implement [`Measure`], [`MarkovKernel`] and
//! [`Conjugate`], and [`Transition`] to simulate it. The example `poisson_family` of `sinkbridge` does so.
//!
//! Labels such as K3 name statements in `docs/mathematics.md`.
//!
//! The versions of [`faer`] and [`rand`] in its signatures are re-exported, so it needs no other dependency.
//!
//! ```
//! use sinkbridge_kernels::faer::mat;
//! use sinkbridge_kernels::{Conjugate, FiniteKernel, FiniteMeasure, MarkovKernel, Measure};
//!
//! let prior = FiniteMeasure::new(&[0.75, 0.25])?;
//! let channel = FiniteKernel::new(mat![[0.9, 0.1], [0.2, 0.8]])?;
//!
//! // The conjugate kernel is Bayes' rule: it carries the evidence back to the prior.
//! let evidence = channel.transport(&prior)?;
//! let posterior = channel.conjugate(&prior)?;
//! assert!(posterior.transport(&evidence)?.relative_entropy(&prior)? < 1e-15);
//! # Ok::<(), sinkbridge_kernels::Error>(())
//! ```

mod cumulative;
mod empirical;
mod error;
mod finite;
mod interruption;
pub mod memory;
mod traits;

pub use cumulative::Cumulative;
pub use empirical::Empirical;
pub use error::{CallbackError, Error, Position};
pub use finite::{FiniteJoint, FiniteKernel, FiniteMeasure, log_sum_exp};
pub use interruption::{interruption_point, set_interruption_hook};
pub use sinkbridge_stored::ExtendedReal;
pub use traits::{
    Compose, Conjugate, Correlation, Coupling, DiscreteCoupling, FittedFamily, JointLaw,
    KernelFamily, MarkovKernel, Measure, Product, Sample, Transition,
};
pub use {faer, rand};
