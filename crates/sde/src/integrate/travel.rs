//! How far paths without noise have gone to and fro, which tells how far their errors can add up.

use faer::{Mat, MatRef, unzip, zip};

/// The most by which the tolerance is tightened. With this factor, the steps run out before the phase of an oscillation is off by 0.1, so a larger one
/// would only refuse more paths.
const MOST_STRICTNESS: f64 = 200.0;
/// A range counts as at least this share of the state, so that rounding is not taken for an oscillation.
const LEAST_RANGE: f64 = 1e-6;

/// The range of each coordinate of each path, and the distance that it has covered.
pub(super) struct Travel {
    lowest: Mat<f64>,
    highest: Mat<f64>,
    covered: Mat<f64>,
    /// The factor by which the tolerance is tightened. It makes that a share of the range of a coordinate,
    /// where the distance covered would grow without bound.
    pub(super) strictness: f64,
}

impl Travel {
    pub(super) fn new(starts: MatRef<'_, f64>) -> Self {
        let covered = Mat::zeros(starts.nrows(), starts.ncols());
        Self { lowest: starts.to_owned(), highest: starts.to_owned(), covered, strictness: 1.0 }
    }

    /// Records a step.
    pub(super) fn add(&mut self, from: &Mat<f64>, to: &Mat<f64>) {
        zip!(&mut self.lowest, &mut self.highest, &mut self.covered, from, to).for_each(
            |unzip!(lowest, highest, covered, from, to)| {
                (*lowest, *highest) = (lowest.min(*to), highest.max(*to));
                *covered += (to - from).abs();
            },
        );
        let crossings = |j: usize| {
            let range = (self.highest.col(j) - self.lowest.col(j)).sum();
            self.covered.col(j).sum() / range.max(LEAST_RANGE * to.col(j).norm_l1())
        };
        // 0/0 is a coordinate at rest, and `max` passes over NaN.
        self.strictness = (0..to.ncols()).map(crossings).fold(1.0, f64::max).min(MOST_STRICTNESS);
    }
}
