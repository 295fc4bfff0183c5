//! A weighted cloud under Gaussian noise: Σ_j exp(w_j) N(z; y_j, τ), as a function of z.

use std::borrow::Cow;
use std::f64::consts::TAU;

use faer::{Mat, MatMut, MatRef};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};
use sinkbridge_dense as dense;
use sinkbridge_gaussian::Covariance;
use sinkbridge_kernels::Cumulative;
use sinkbridge_simd::{Softmax, SoftmaxRow};

use crate::Error;
use crate::checks::finite;
use crate::cloud::{Cloud, softmax};

/// Up to this many draws from a row, on average, are made by rejection from cheap upper bounds on the
/// weights. A proposal costs more than an exact draw, so with more the exact weights are cheaper.
const PROPOSALS_PER_ROW: usize = 16;

pub(crate) struct Blur<'a> {
    noise: &'a Covariance,
    centres: Cow<'a, Softmax>,
    /// The precision 1/v, for the noise vI. Under any other noise the centres are whitened.
    precision: Option<f64>,
}

/// The choice of a centre for one path.
#[derive(Clone, Copy)]
pub(crate) struct Draw {
    pub(crate) path: usize,
    /// The row of the point that the path starts from.
    pub(crate) start: usize,
    /// The centre that was last proposed, which is final once it is `chosen`.
    pub(crate) centre: usize,
    chosen: bool,
    /// Three uniform numbers: two to propose a centre, and one to accept it.
    uniforms: [f64; 3],
    /// The seed of the exact draw that follows a rejection.
    seed: u64,
}

impl Draw {
    pub(crate) fn new(path: usize, start: usize, rng: &mut dyn Rng) -> Self {
        Self { path, start, centre: 0, chosen: false, uniforms: rng.random(), seed: rng.random() }
    }
}

/// Draws first a run of `row` and then a point in it, which spares a running sum over every point.
/// It gives the point and its weight.
fn chooser<'a>(row: &'a SoftmaxRow<'_>) -> impl Fn([f64; 3]) -> (usize, f64) + 'a {
    let sums = Cumulative::new(row.run_sums());
    move |uniforms| {
        let (first, weights) = row.run(sums.quantile(uniforms[0]));
        let lane = Cumulative::new(*weights).quantile(uniforms[1]);
        (first + lane, weights[lane])
    }
}

impl<'a> Blur<'a> {
    /// The cloud of `centres` under `noise`. The noise is definite, and there is a log-weight for each row of `centres`.
    pub(crate) fn new(
        centres: MatRef<'_, f64>,
        log_weights: &[f64],
        noise: &'a Covariance,
    ) -> Result<Self, Error> {
        let precision = precision(noise);
        let centres = match precision {
            Some(_) => softmax(centres, log_weights),
            None => softmax(noise.divide_transposed(centres)?.as_ref(), log_weights),
        };
        Ok(Self { noise, centres: Cow::Owned(centres), precision })
    }

    /// As [`new`](Self::new). Under isotropic noise it has nothing to prepare.
    pub(crate) fn of_cloud(cloud: &'a Cloud, noise: &'a Covariance) -> Result<Self, Error> {
        match precision(noise) {
            None => Self::new(cloud.points.as_ref(), &cloud.log_weights, noise),
            precision => Ok(Self { noise, centres: Cow::Borrowed(cloud.softmax()), precision }),
        }
    }

    fn sharpness(&self) -> f64 {
        0.5 * self.precision.unwrap_or(1.0)
    }

    /// `points` in the units of the centres, and stored point by point.
    fn queries(&self, points: MatRef<'_, f64>) -> Result<Vec<f64>, Error> {
        let white =
            self.precision.is_none().then(|| self.noise.divide_transposed(points)).transpose()?;
        let mut queries = vec![0.0; points.nrows() * points.ncols()];
        let columns =
            MatMut::from_column_major_slice_mut(&mut queries, points.ncols(), points.nrows());
        dense::copy(columns, white.as_ref().map_or(points, Mat::as_ref).transpose());
        Ok(queries)
    }

    /// The logarithm of the sum at each row of `points`, as a column.
    pub(crate) fn log_values(&self, points: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        let constant = -0.5 * (points.ncols() as f64 * TAU.ln() + self.noise.log_determinant());
        let mut logs = Mat::zeros(points.nrows(), 1);
        self.centres.rows(self.sharpness(), &self.queries(points)?, |index, row| {
            logs[(index, 0)] = row.log_sum() + constant
        });
        Ok(logs)
    }

    /// The gradient τ⁻¹(ȳ − z) of that logarithm at each row z of `points`.
    pub(crate) fn scores(&self, points: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        let queries = self.queries(points)?;
        let mut scores = vec![0.0; queries.len()];
        self.centres.means(self.sharpness(), &queries, &mut scores);
        let precision = self.precision.unwrap_or(1.0);
        scores
            .iter_mut()
            .zip(queries)
            .for_each(|(score, query)| *score = precision * (*score - query));
        let scores = MatRef::from_row_major_slice(&scores, points.nrows(), points.ncols());
        let scores = if self.precision.is_some() {
            dense::to_owned(scores)
        } else {
            self.noise.divide(scores)?
        };
        finite("the score", scores)
    }

    /// For each row of `points`, gives each of its `draws` a centre, in proportion to the terms of the
    /// sum there.
    pub(crate) fn choose(
        &self,
        points: MatRef<'_, f64>,
        draws: &mut [&mut [Draw]],
    ) -> Result<(), Error> {
        let (queries, sharpness) = (self.queries(points)?, self.sharpness());
        if draws.iter().map(|draws| draws.len()).sum::<usize>() <= PROPOSALS_PER_ROW * draws.len() {
            self.centres.upper_rows(sharpness, &queries, |index, row, true_weight| {
                let choose = chooser(row);
                for draw in draws[index].iter_mut() {
                    let (centre, weight) = choose(draw.uniforms);
                    (draw.centre, draw.chosen) =
                        (centre, draw.uniforms[2] * weight < true_weight(centre));
                    draw.uniforms = Xoshiro256PlusPlus::seed_from_u64(draw.seed).random();
                }
            });
        }
        let open: Vec<usize> =
            (0..draws.len()).filter(|&row| draws[row].iter().any(|draw| !draw.chosen)).collect();
        let query = |&row: &usize| &queries[row * points.ncols()..][..points.ncols()];
        let (open_queries, mut reachable) = (Vec::from_iter(open.iter().map(query)).concat(), true);
        self.centres.rows(sharpness, &open_queries, |index, row| {
            reachable &= row.log_sum().is_finite();
            let choose = chooser(row);
            for draw in draws[open[index]].iter_mut().filter(|draw| reachable && !draw.chosen) {
                draw.centre = choose(draw.uniforms).0;
            }
        });
        if reachable { Ok(()) } else { Err(Error::overflow("the distance to the cloud")) }
    }
}

/// The precision 1/v, if the `noise` is vI and squared distances of its scale are far from overflow and underflow.
fn precision(noise: &Covariance) -> Option<f64> {
    let variance = noise.isotropic_variance()?;
    (1e-200..1e200).contains(&variance).then(|| variance.recip())
}
