//! Models as people write them, with a number in place of a vector or a matrix.

mod gaussian;
#[cfg(feature = "sde")]
mod sde;

pub use gaussian::{GaussianModel, KernelModel, Shorthand};
#[cfg(feature = "sde")]
pub use sde::SdeModel;
