//! A solution for squared distances, at points outside its clouds.

use faer::linalg::matmul::matmul;
use faer::{Accum, Col, Mat, MatRef, Par};
use rayon::prelude::*;
use sinkbridge_kernels::{Error as InputError, Position};
use sinkbridge_simd::{Softmax, SoftmaxRow};

use crate::blocks::uses_threads;
use crate::clouds::check_coordinates;
use crate::{Error, Side, Solution};

/// The queries that one thread takes at a time.
const BLOCK: usize = 64;

/// The law of one member of a pair given the other, which may be any point. For the target it has the
/// weights b_j exp((g_j − |x − y_j|²)/ε).
#[derive(Clone, Debug)]
pub struct Conditional {
    softmax: Softmax,
    shape: (usize, usize),
    epsilon: f64,
}

/// The mean and the covariance of a vector.
#[derive(Clone, Debug, PartialEq)]
pub struct Moments {
    /// The mean.
    pub mean: Col<f64>,
    /// The covariance.
    pub covariance: Mat<f64>,
}

impl Solution {
    /// The law of the member on `side`, whose `points` must be those that were solved with squared
    /// distances. Fails unless there is a finite row for each.
    pub fn conditional(&self, side: Side, points: MatRef<'_, f64>) -> Result<Conditional, Error> {
        let potentials = self.bridge_potentials();
        let potential = if side == Side::Source { potentials.source } else { potentials.target };
        InputError::check_size("points", "rows", points.nrows(), potential.len())?;
        check_coordinates("points", Position::of_matrix(points))?;
        let log_weights: Vec<f64> = potential.iter().map(|potential| -potential).collect();
        let softmax =
            Softmax::new(&log_weights, points.ncols(), |point, axis| points[(point, axis)]);
        Ok(Conditional { softmax, shape: points.shape(), epsilon: self.epsilon })
    }
}

impl Conditional {
    /// The potential of the other side at each row of `queries`: f for the law of the target. Fails
    /// unless they are finite and have the dimension of the clouds.
    pub fn potentials(&self, queries: MatRef<'_, f64>) -> Result<Vec<f64>, Error> {
        self.map(queries, |row| -self.epsilon * row.log_sum())
    }

    /// The moments of `values`, which have a row for each point, given each row of `queries`.
    pub fn moments(
        &self,
        queries: MatRef<'_, f64>,
        values: MatRef<'_, f64>,
    ) -> Result<Vec<Moments>, Error> {
        InputError::check_size("values", "rows", values.nrows(), self.shape.0)?;
        let width = values.ncols();
        InputError::reserve::<f64>(
            "the covariances",
            queries.nrows() as u128 * (width as u128).pow(2),
        )?;
        self.map(queries, |row| {
            let weights =
                row.runs().flat_map(|(first, weights)| (first..).zip(weights.iter().copied()));
            let live: Vec<(usize, f64)> = weights.filter(|&(_, weight)| weight > 0.0).collect();
            let total: f64 = live.iter().map(|(_, weight)| weight).sum();
            let mean = Col::from_fn(width, |k| {
                live.iter().map(|&(j, weight)| weight * values[(j, k)]).sum::<f64>() / total
            });
            let roots: Vec<f64> = live.iter().map(|(_, weight)| (weight / total).sqrt()).collect();
            let offsets = Mat::from_fn(live.len(), width, |i, k| {
                roots[i] * (values[(live[i].0, k)] - mean[k])
            });
            let mut covariance = Mat::zeros(width, width);
            matmul(&mut covariance, Accum::Replace, offsets.transpose(), &offsets, 1.0, Par::Seq);
            Moments { mean, covariance }
        })
    }

    fn map<T: Send>(
        &self,
        queries: MatRef<'_, f64>,
        read: impl Fn(&SoftmaxRow<'_>) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        InputError::check_size("points", "columns", queries.ncols(), self.shape.1)?;
        check_coordinates("points", Position::of_matrix(queries))?;
        let flat: Vec<f64> = queries.row_iter().flat_map(|point| point.iter().copied()).collect();
        let block = |queries: &[f64]| {
            let mut found = Vec::new();
            self.softmax.rows(self.epsilon.recip(), queries, |_, row| {
                found.push(row.log_sum().is_finite().then(|| read(row)))
            });
            found
        };
        let size = BLOCK * self.shape.1.max(1);
        let found: Option<Vec<T>> = if uses_threads((queries.nrows(), self.shape.0)) {
            flat.par_chunks(size).flat_map_iter(block).collect()
        } else {
            flat.chunks(size).flat_map(block).collect()
        };
        found.ok_or(Error::TooFar)
    }
}
