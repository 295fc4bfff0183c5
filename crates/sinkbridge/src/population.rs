//! Small stand-ins for a snapshot, for the choices that need not look at all of it.

use faer::{Col, ColRef, Mat, MatRef, Par};
use rand::rngs::ChaCha8Rng;
use rand::{Rng, RngExt, SeedableRng};
use statrs::statistics::{Data, OrderStatistics};

use crate::dense;
use crate::kernels::Cumulative;

/// An outlier is this many times further from the median than this percentage of the points.
const OUTLIER_RATIO: f64 = 5.0;
const USUAL_PERCENT: usize = 95;

/// `count` indices in proportion to `weights`, one from each stretch of equal weight. So equal weights, as many as
/// `count`, give each index once.
pub(crate) fn stratified<R: Rng + ?Sized>(
    weights: &[f64],
    count: usize,
    rng: &mut R,
) -> Vec<usize> {
    let sums = Cumulative::new(weights.iter().copied());
    (0..count).map(|k| sums.quantile((k as f64 + rng.random::<f64>()) / count as f64)).collect()
}

/// At most `most` points that stand for those with these `weights`: their indices, and their new weights. The same
/// weights always give the same points.
pub(crate) fn thinned(weights: &[f64], most: usize) -> (Vec<usize>, Vec<f64>) {
    let present = || (0..weights.len()).filter(|&point| weights[point] > 0.0);
    if present().count() <= most {
        return present().map(|point| (point, weights[point])).unzip();
    }
    (stratified(weights, most, &mut ChaCha8Rng::seed_from_u64(0)), vec![1.0; most])
}

/// These `rows` of `points`.
pub(crate) fn rows_of(points: MatRef<'_, f64>, rows: &[usize]) -> Mat<f64> {
    Mat::from_fn(rows.len(), points.ncols(), |i, k| points[(rows[i], k)])
}

/// `weights` over their total.
pub(crate) fn normalized(mut weights: Vec<f64>) -> Vec<f64> {
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
    weights
}

/// The mean and the covariance of the `points` with these `weights`, without outliers.
pub(crate) fn bulk_moments(points: MatRef<'_, f64>, weights: &[f64]) -> (Col<f64>, Mat<f64>) {
    let (shares, (count, size)) = (normalized(without_outliers(points, weights)), points.shape());
    // Measured from one of the points, a constant coordinate has a variance of exactly 0.
    let origin = points.row(shares.iter().position(|&share| share > 0.0).unwrap_or(0));
    let offsets = Mat::from_fn(count, size, |i, k| points[(i, k)] - origin[k]);
    let shift = dense::serial::apply(offsets.transpose(), ColRef::from_slice(&shares));
    let roots = Vec::from_iter(shares.iter().map(|share| share.sqrt()));
    let scaled = Mat::from_fn(count, size, |i, k| roots[i] * (offsets[(i, k)] - shift[k]));
    (origin.transpose() + shift, dense::gram(scaled.transpose(), Par::Seq))
}

/// The `weights` of the `points`, with 0 for outliers, which would otherwise decide a covariance.
pub(crate) fn without_outliers(points: MatRef<'_, f64>, weights: &[f64]) -> Vec<f64> {
    let present = |values: &mut dyn Iterator<Item = f64>| {
        let weighed = values.zip(weights).filter(|(_, weight)| **weight > 0.0);
        Data::new(Vec::from_iter(weighed.map(|(value, _)| value)))
    };
    let mut squares = vec![0.0; points.nrows()];
    for axis in points.col_iter() {
        let centre = OrderStatistics::median(&mut present(&mut axis.iter().copied()));
        squares.iter_mut().zip(axis.iter()).for_each(|(sum, x)| *sum += (x - centre).powi(2));
    }
    let usual = present(&mut squares.iter().copied()).percentile(USUAL_PERCENT);
    let is_outlier = |square: f64| usual > 0.0 && square > OUTLIER_RATIO.powi(2) * usual;
    let kept = |(&weight, square)| if is_outlier(square) { 0.0 } else { weight };
    weights.iter().zip(squares).map(kept).collect()
}
