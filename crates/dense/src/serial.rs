//! Products on the calling thread, for code that has no [`Par`] to pass on.

use faer::col::AsColRef;
use faer::mat::AsMatRef;
use faer::{Col, Mat, Par};

use crate::{set_product, structured_product};

/// `left` · `right`, as [`structured_product`] finds it.
pub fn product(left: impl AsMatRef<T = f64>, right: impl AsMatRef<T = f64>) -> Mat<f64> {
    structured_product(left, right, Par::Seq)
}

/// `matrix` · `vector`.
pub fn apply(matrix: impl AsMatRef<T = f64>, vector: impl AsColRef<T = f64>) -> Col<f64> {
    let matrix = matrix.as_mat_ref().as_dyn();
    let vector = vector.as_col_ref().as_dyn_rows();
    let mut result = Col::zeros(matrix.nrows());
    set_product(result.as_mat_mut(), matrix, vector.as_mat(), Par::Seq);
    result
}
