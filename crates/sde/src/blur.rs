//! A weighted cloud under Gaussian noise: Σ_j exp(w_j) N(z; y_j, τ), as a function of z.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2, TAU};

use faer::{Mat, MatRef};
use rayon::prelude::*;
use sinkbridge_gaussian::Covariance;
use sinkbridge_kernels::Cumulative;
use sinkbridge_simd::PackedPoints;

use crate::Error;
use crate::error::finite;

/// The queries that one thread takes at a time.
const BLOCK: usize = 64;

pub(crate) struct Blur<'a> {
    noise: &'a Covariance,
    /// Whitened, so that a squared distance is minus a log-density.
    centres: PackedPoints,
    log_weights: &'a [f64],
}

impl<'a> Blur<'a> {
    /// The `noise` is definite, and there is a log-weight for each row of `centres`.
    pub(crate) fn new(
        centres: MatRef<'_, f64>,
        log_weights: &'a [f64],
        noise: &'a Covariance,
    ) -> Result<Self, Error> {
        let white = noise.divide_transposed(centres)?;
        let centres = PackedPoints::new(white.nrows(), white.ncols(), |point, axis| {
            FRAC_1_SQRT_2 * white[(point, axis)]
        });
        Ok(Self { noise, centres, log_weights })
    }

    /// Calls `work` on each block of `points`, whitened and stored point by point, with its part of
    /// `outputs`, of which there are `width` for each point.
    fn for_blocks<T: Send>(
        &self,
        points: MatRef<'_, f64>,
        outputs: &mut [T],
        width: usize,
        work: impl Fn(&[f64], &mut [T]) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        outputs.par_chunks_mut(BLOCK * width).enumerate().try_for_each(|(index, outputs)| {
            let white = self
                .noise
                .divide_transposed(points.subrows(index * BLOCK, outputs.len() / width))?;
            let queries: Vec<f64> =
                white.row_iter().flat_map(|row| row.iter().map(|x| FRAC_1_SQRT_2 * x)).collect();
            work(&queries, outputs)
        })
    }

    /// The logarithm of the sum at each row of `points`.
    pub(crate) fn log_values(&self, points: MatRef<'_, f64>) -> Result<Vec<f64>, Error> {
        let constant = -0.5 * (points.ncols() as f64 * TAU.ln() + self.noise.log_determinant());
        let mut logs = vec![0.0; points.nrows()];
        self.for_blocks(points, &mut logs, 1, |queries, logs| {
            self.centres.softmax(queries, self.log_weights, |index, row| {
                logs[index] = row.log_sum() + constant
            });
            Ok(())
        })?;
        Ok(logs)
    }

    /// The gradient τ⁻¹(ȳ − z) of that logarithm at each row z of `points`.
    pub(crate) fn scores(&self, points: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        let (count, dimension) = points.shape();
        let mut pulls = vec![0.0; count * dimension];
        self.for_blocks(points, &mut pulls, dimension, |queries, pulls| {
            self.centres.softmax_means(queries, self.log_weights, pulls);
            pulls
                .iter_mut()
                .zip(queries)
                .for_each(|(pull, query)| *pull = SQRT_2 * (*pull - query));
            Ok(())
        })?;
        finite(
            "the score",
            self.noise.divide(MatRef::from_row_major_slice(&pulls, count, dimension))?,
        )
    }

    /// For each row of `points`, gives each of its `draws` a centre, in proportion to the terms of the
    /// sum there.
    pub(crate) fn choose(
        &self,
        points: MatRef<'_, f64>,
        draws: &mut [&mut [Draw]],
    ) -> Result<(), Error> {
        self.for_blocks(points, draws, 1, |queries, draws| {
            let mut reachable = true;
            self.centres.softmax(queries, self.log_weights, |index, row| {
                reachable &= row.log_sum().is_finite();
                // First a run and then a point in it, which spares a running sum over every point.
                let runs: Vec<_> = row.runs().collect();
                let sums = Cumulative::new(runs.iter().map(|(_, weights)| weights.iter().sum()));
                for draw in draws[index].iter_mut().filter(|_| reachable) {
                    let (first, weights) = runs[sums.quantile(draw.uniforms[0])];
                    draw.centre = first + Cumulative::new(*weights).quantile(draw.uniforms[1]);
                }
            });
            if reachable { Ok(()) } else { Err(Error::overflow("the distance to the cloud")) }
        })
    }
}

/// The choice of a centre for one path.
#[derive(Clone, Copy)]
pub(crate) struct Draw {
    pub(crate) path: usize,
    pub(crate) uniforms: [f64; 2],
    pub(crate) centre: usize,
}
