//! Laws and kernels on finite spaces.
//!
//! All of them store logarithms, so a probability that underflows is not mistaken for a zero.

mod joint;
mod kernel;
mod log_product;
mod log_weights;
mod measure;
mod stored;

pub use joint::FiniteJoint;
pub use kernel::FiniteKernel;
pub use log_weights::log_sum_exp;
pub use measure::FiniteMeasure;
