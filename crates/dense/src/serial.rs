//! Products on the calling thread, for code that has no [`Par`] to pass on.

use faer::{Col, ColRef, Mat, MatRef, Par};

use crate::{set_product, structured_product};

/// `left` · `right`, as [`structured_product`] finds it.
pub fn product(left: MatRef<'_, f64>, right: MatRef<'_, f64>) -> Mat<f64> {
    structured_product(left, right, Par::Seq)
}

/// `matrix` · `vector`.
pub fn apply(matrix: MatRef<'_, f64>, vector: ColRef<'_, f64>) -> Col<f64> {
    let mut result = Col::zeros(matrix.nrows());
    set_product(result.as_mat_mut(), matrix, vector.as_mat(), Par::Seq);
    result
}
