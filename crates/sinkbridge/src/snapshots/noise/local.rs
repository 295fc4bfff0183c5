//! How much similar points differ, which the variance between types does not inflate.

use faer::{Mat, MatRef};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

use crate::Error;
use crate::dense::serial::product;
use crate::snapshots::population::{Population, even_sample, neighbours, rows_of};

/// At most this many snapshots are looked at, so that the cost does not grow with the course.
const MOST_SNAPSHOTS: usize = 4;
/// Each snapshot is sampled to at most this many points, so that neighbours are no nearer in a larger one.
const MOST_POINTS: usize = 300;
/// This share of the pairs counts, the closest first. A point of a rare type finds its neighbour in another type.
const KEPT_SHARE: f64 = 0.75;

/// Along each column of `directions`, half the mean squared difference between a point of the `clouds` and its √n-th
/// nearest neighbour, among n points.
pub(super) fn local_variances(
    clouds: &[Population<'_>],
    directions: MatRef<'_, f64>,
) -> Result<Vec<f64>, Error> {
    let (count, rng) = (clouds.len().min(MOST_SNAPSHOTS), &mut ChaCha8Rng::seed_from_u64(0));
    let mut variances = vec![0.0; directions.ncols()];
    for place in 0..count {
        let Population { points, shares } = clouds[place * (clouds.len() - 1) / (count - 1)];
        let sample = rows_of(points, &even_sample(points, shares, 1..=MOST_POINTS, rng));
        let differences = product(differences(sample.as_ref())?.as_ref(), directions);
        for (variance, axis) in variances.iter_mut().zip(differences.col_iter()) {
            *variance += axis.squared_norm_l2() / (2 * axis.nrows() * count) as f64;
        }
    }
    Ok(variances)
}

/// The differences between most of `points` and their neighbours, one in each row.
fn differences(points: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
    let mut pairs = neighbours(points, points.nrows().isqrt())?;
    pairs.sort_by(|x, y| x.square.total_cmp(&y.square));
    pairs.truncate((KEPT_SHARE * pairs.len() as f64).ceil() as usize);
    Ok(Mat::from_fn(pairs.len(), points.ncols(), |i, k| {
        points[(pairs[i].point, k)] - points[(pairs[i].neighbour, k)]
    }))
}
