//! Dense linear algebra on [`faer`] matrices, with the threads in the caller's hands.
//!
//! faer's own products and decompositions read a global setting, which runs even tiny matrices in
//! parallel once any crate enables its `rayon` feature. The routines here take a [`Par`], and use
//! one thread where more would not pay. Sums, scalings and norms never use threads, so faer's
//! operators serve for those.
//!
//! The `check_*` functions and [`Factor`] are for input from a user, and name the matrix at fault.
//! The other routines, like faer's, panic if the shapes do not fit: check those first.
//!
//! ```
//! use faer::{Par, mat};
//! use sinkbridge_riccati::dense::{Factor, gram};
//!
//! let singular = mat![[1.0, 2.0], [2.0, 4.0]];
//! let factor = Factor::new("sigma", singular.as_ref(), Par::Seq)?;
//! assert!(!factor.is_definite());
//! assert!((gram(factor.matrix(), Par::Seq) - singular).norm_max() < 1e-14);
//! # Ok::<(), sinkbridge_riccati::dense::MatrixError>(())
//! ```

mod checks;
mod error;
mod factor;
mod jacobi;
mod products;
mod qr;
mod solves;
mod spectral;
mod stacked;
mod steps;
mod tiny;

use faer::Par;

pub(crate) use checks::ROUNDING;
pub use checks::{check_finite, check_matrix, check_shape, check_square, check_symmetric};
pub use error::{Fault, MatrixError};
pub use factor::{Factor, definite_factor};
pub(crate) use jacobi::has_graded_lines;
pub use jacobi::{graded_svd, is_graded, spread};
pub use products::{
    add_product, add_symmetric_product, add_to_diagonal, add_transpose, copy, gram, product,
    scale_columns, scale_rows, set_product, symmetric_product, symmetrise, to_owned,
};
pub use qr::{ThinQr, completed_basis, pivoted_qr, thin_qr};
pub(crate) use solves::divide_in_place;
pub use solves::{Lu, cholesky, solve_lower, solve_upper};
pub(crate) use spectral::real_eigenvectors;
pub use spectral::{Svd, SymmetricEigen, eigenvalues, svd, symmetric_eigen};
pub use stacked::{Damping, damping};
pub use steps::borrowed_step;
pub(crate) use steps::{owned_step, pause_if_large};
pub(crate) use tiny::lifted;

/// `par` for work on a matrix of `rows` × `columns`, or one thread if that is too small to share.
pub fn threads_for(rows: usize, columns: usize, par: Par) -> Par {
    // Every large step begins here.
    if pause_if_large(rows, columns) { par } else { Par::Seq }
}

/// The largest power of two that is at most `value`, or 1 if `value` is zero, subnormal or not
/// finite. Scaling by it adds no rounding error.
pub(crate) fn power_of_two_below(value: f64) -> f64 {
    const EXPONENT_BITS: u64 = 0x7ff << 52;
    if value.is_normal() { f64::from_bits(value.to_bits() & EXPONENT_BITS) } else { 1.0 }
}
