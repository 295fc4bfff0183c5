//! Factors of several covariances, each rotated to lie nearest to one common factor: the orthogonal
//! Procrustes problem.

use faer::{Mat, Par, Scale};
use sinkbridge_dense::{Lu, Svd, add_product, add_to_diagonal, product};

use crate::pairing::Pairing;
use crate::{Covariance, Error};

/// A rotation divides by the singular values, so their ratio must stay below this to leave it ten digits.
const MOST_SPREAD: f64 = 1e6;
/// The most rotations on one set of SVDs. They converge linearly, in a few dozen.
const MOST_ROTATIONS: usize = 100;

/// The factor L̄UV' of a covariance that is nearest to a root L, where L̄'L = U diag(s) V'.
pub(crate) struct Alignment {
    /// The factor L̄U.
    factor: Mat<f64>,
    /// The right singular vectors V.
    basis: Mat<f64>,
    /// The singular values s.
    values: Vec<f64>,
    share: f64,
}

impl Alignment {
    /// Aligns `member`, which has this `share` of the mean, with the root of `centre`.
    pub(crate) fn new(centre: &Covariance, member: &Covariance, share: f64) -> Result<Self, Error> {
        let Pairing { source, target, svd, .. } = Pairing::euclidean(centre, member)?;
        let Svd { left, values, right } = svd;
        let factor = product(target.root(), &left, Par::Seq);
        Ok(Self { factor, basis: source.unpivoted(right), values, share })
    }

    /// Rotates the factor towards a `centre` near L, by a Newton step that reuses the SVD. The two
    /// are nearest when their product is symmetric.
    fn rotate(&mut self, centre: &Mat<f64>) -> Option<()> {
        let size = self.values.len();
        let centre = product(&centre, &self.basis, Par::Seq);
        let link = product(self.factor.transpose(), &centre, Par::Seq);
        let angle = |i, j| (link[(i, j)] - link[(j, i)]) / (self.values[i] + self.values[j]);
        let angles = Mat::from_fn(size, size, angle);
        // Cayley's rotation I + (I − K/2)⁻¹K is orthogonal however large the angles K are.
        let divisor = Lu::new(add_to_diagonal(&angles * Scale(-0.5), 1.0), Par::Seq)?;
        let change = divisor.solve(angles.as_ref(), Par::Seq);
        self.factor += product(&self.factor, &change, Par::Seq);
        Some(())
    }

    fn can_rotate(&self) -> bool {
        self.values.iter().all(|value| MOST_SPREAD * value > self.values[0])
    }
}

/// The weighted mean of the aligned factors, which have `size` rows.
pub(crate) fn mean(alignments: &[Alignment], size: usize) -> Mat<f64> {
    let mut sum = Mat::zeros(size, size);
    for Alignment { factor, basis, share, .. } in alignments {
        add_product(sum.as_mut(), *share, factor, basis.transpose(), Par::Seq);
    }
    sum
}

/// Rotates the factors towards their mean, which starts at `centre`, for as long as each move of it is
/// shorter than the last and above rounding. Gives the mean that this leads to.
pub(crate) fn settle(mut alignments: Vec<Alignment>, mut centre: Mat<f64>) -> Mat<f64> {
    let mut last_move = f64::INFINITY;
    for _ in 0..MOST_ROTATIONS {
        if !alignments.iter_mut().all(|each| each.can_rotate() && each.rotate(&centre).is_some()) {
            break;
        }
        let next = mean(&alignments, centre.nrows());
        let moved = (&next - &centre).norm_l2();
        if !(4.0 * f64::EPSILON * centre.norm_l2()..last_move).contains(&moved) {
            break;
        }
        (centre, last_move) = (next, moved);
    }
    centre
}
