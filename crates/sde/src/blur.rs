//! A weighted cloud under Gaussian noise: Σ_j exp(w_j) N(z; y_j, τ), as a function of z.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2, TAU};

use faer::{Mat, MatRef};
use sinkbridge_gaussian::Covariance;
use sinkbridge_kernels::Cumulative;
use sinkbridge_simd::Softmax;

use crate::Error;
use crate::error::finite;

pub(crate) struct Blur<'a> {
    noise: &'a Covariance,
    /// Whitened, so that a squared distance is minus a log-density.
    centres: Softmax,
}

/// The choice of a centre for one path.
#[derive(Clone, Copy)]
pub(crate) struct Draw {
    pub(crate) path: usize,
    pub(crate) uniforms: [f64; 2],
    pub(crate) centre: usize,
}

impl<'a> Blur<'a> {
    /// The `noise` is definite, and there is a log-weight for each row of `centres`.
    pub(crate) fn new(
        centres: MatRef<'_, f64>,
        log_weights: &[f64],
        noise: &'a Covariance,
    ) -> Result<Self, Error> {
        let white = noise.divide_transposed(centres)?;
        let axes: Vec<&[f64]> = (0..white.ncols()).map(|axis| white.col_as_slice(axis)).collect();
        let centres =
            Softmax::new(log_weights, axes.len(), |point, axis| FRAC_1_SQRT_2 * axes[axis][point]);
        Ok(Self { noise, centres })
    }

    /// `points` whitened as the centres are, and stored point by point.
    fn queries(&self, points: MatRef<'_, f64>) -> Result<Vec<f64>, Error> {
        let (white, dimension) = (self.noise.divide_transposed(points)?, points.ncols());
        let mut queries = vec![0.0; points.nrows() * dimension];
        for axis in 0..dimension {
            let pairs = queries.chunks_exact_mut(dimension).zip(white.col_as_slice(axis));
            pairs.for_each(|(query, white)| query[axis] = FRAC_1_SQRT_2 * white);
        }
        Ok(queries)
    }

    /// The logarithm of the sum at each row of `points`, as a column.
    pub(crate) fn log_values(&self, points: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        let constant = -0.5 * (points.ncols() as f64 * TAU.ln() + self.noise.log_determinant());
        let mut logs = Mat::zeros(points.nrows(), 1);
        self.centres
            .rows(&self.queries(points)?, |index, row| logs[(index, 0)] = row.log_sum() + constant);
        Ok(logs)
    }

    /// The gradient τ⁻¹(ȳ − z) of that logarithm at each row z of `points`.
    pub(crate) fn scores(&self, points: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        let queries = self.queries(points)?;
        let mut pulls = vec![0.0; queries.len()];
        self.centres.means(&queries, &mut pulls);
        pulls.iter_mut().zip(queries).for_each(|(pull, query)| *pull = SQRT_2 * (*pull - query));
        finite(
            "the score",
            self.noise.divide(MatRef::from_row_major_slice(
                &pulls,
                points.nrows(),
                points.ncols(),
            ))?,
        )
    }

    /// For each row of `points`, gives each of its `draws` a centre, in proportion to the terms of the
    /// sum there.
    pub(crate) fn choose(
        &self,
        points: MatRef<'_, f64>,
        draws: &mut [&mut [Draw]],
    ) -> Result<(), Error> {
        let mut reachable = true;
        self.centres.rows(&self.queries(points)?, |index, row| {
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
    }
}
