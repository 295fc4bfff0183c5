//! Models as people write them, with a number in place of a vector or a matrix.

mod gaussian;
mod sde;

pub use gaussian::{GaussianModel, KernelModel, Shorthand};
pub use sde::SdeModel;
