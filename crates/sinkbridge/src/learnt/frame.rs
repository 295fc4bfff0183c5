//! The coordinates in which a drift is learnt.

use faer::{Col, Mat, MatRef, Par};

use crate::Error;
use crate::dense::{self, serial::product};
use crate::snapshots::population::{Population, bulk_moments};

/// This share of the mean variance is added to that of each principal component, so that minor ones weigh less.
const RIDGE: f64 = 0.3;

/// Coordinates in which a whole course has about the variance 1: its own, scaled, or its leading principal components.
#[derive(Clone, Debug)]
pub(super) struct Frame {
    pub(super) centre: Col<f64>,
    /// The unit vector of each coordinate, in a column.
    pub(super) axes: Mat<f64>,
    pub(super) scales: Vec<f64>,
}

impl Frame {
    /// The frame of the `clouds`, with no more than `most` coordinates. It keeps their own if they have at most `most_own`.
    pub(super) fn new(
        clouds: &[Population<'_>],
        most_own: usize,
        most: usize,
    ) -> Result<Self, Error> {
        let moments =
            Vec::from_iter(clouds.iter().map(|cloud| bulk_moments(cloud.points, cloud.shares)));
        let (size, count) = (clouds[0].points.ncols(), clouds.len() as f64);
        let centre = moments.iter().fold(Col::zeros(size), |sum, (mean, _)| sum + mean / count);
        let total =
            moments.iter().fold(Mat::zeros(size, size), |sum: Mat<f64>, (mean, covariance)| {
                sum + (covariance + dense::gram((mean - &centre).as_mat(), Par::Seq)) / count
            });
        let (axes, variances) = if size <= most_own {
            (Mat::identity(size, size), Vec::from_iter((0..size).map(|k| total[(k, k)])))
        } else {
            let eigen = dense::symmetric_eigen("the covariance", total.as_ref(), Par::Seq)?;
            let leading = Vec::from_iter(eigen.values.iter().rev().take(most).copied());
            let ridge = RIDGE * leading.iter().sum::<f64>() / leading.len() as f64;
            let axes = Mat::from_fn(size, leading.len(), |i, k| eigen.vectors[(i, size - 1 - k)]);
            (axes, leading.iter().map(|variance| variance + ridge).collect())
        };
        // A constant coordinate has no scale of its own, and takes a small part of the greatest.
        let least =
            (1e-24 * variances.iter().copied().fold(0.0, f64::max)).max(f64::MIN_POSITIVE.sqrt());
        Ok(Self {
            centre,
            axes,
            scales: variances.iter().map(|variance| variance.max(least).sqrt()).collect(),
        })
    }

    pub(super) fn dimension(&self) -> usize {
        self.scales.len()
    }

    /// The matrix that takes a row of moves to this frame.
    pub(super) fn inward(&self) -> Mat<f64> {
        dense::scale_columns(
            &self.axes,
            &Vec::from_iter(self.scales.iter().map(|scale| scale.recip())),
        )
    }

    /// The matrix that takes a row of moves in this frame back.
    pub(super) fn outward(&self) -> Mat<f64> {
        dense::scale_rows(&self.scales, self.axes.transpose())
    }

    pub(super) fn coordinates(&self, points: MatRef<'_, f64>) -> Mat<f64> {
        product(
            Mat::from_fn(points.nrows(), points.ncols(), |i, k| points[(i, k)] - self.centre[k]),
            self.inward(),
        )
    }
}
