use faer::{Mat, MatRef, Par, c64};
use sinkbridge_dense::{Fault, MatrixError, product};

use super::pivots::{divide, doubt_of_pivot, pivot};
use super::triangularise::triangularise;
use crate::Time;

/// The complex Schur form A = ZTZ*, in which a Lyapunov equation is triangular.
pub(super) struct Schur {
    /// Z.
    unitary: Mat<c64>,
    /// T.
    triangular: Mat<c64>,
    /// How far rounding may have moved each eigenvalue.
    doubts: Vec<f64>,
    time: Time,
    par: Par,
}

impl Schur {
    pub(super) fn new(time: Time, a: MatRef<'_, f64>, par: Par) -> Result<Self, MatrixError> {
        let (unitary, triangular) = triangularise(a, par).ok_or(Fault::NoConvergence.of("a"))?;
        // The rounding of the whole matrix, unless a Schur vector is seen to escape its large entries.
        let complex = a.map(|&entry| c64::from(entry));
        let residual = product(complex.as_ref(), unitary.as_ref(), par)
            - product(unitary.as_ref(), triangular.as_ref(), par);
        let terms = product(
            a.map(|entry| entry.abs()).as_ref(),
            unitary.map(|entry| entry.norm()).as_ref(),
            par,
        );
        let whole = 2.0 * f64::EPSILON * triangular.norm_l2();
        let doubt = |j: usize| {
            whole.min(16.0 * (residual.col(j).norm_l2() + f64::EPSILON * terms.col(j).norm_l2()))
        };
        let doubts = (0..a.nrows()).map(doubt).collect();
        Ok(Self { unitary, triangular, doubts, time, par })
    }

    /// The two eigenvalues nearest to making the equation singular, and whether they miss doing so
    /// by more than rounding.
    pub(super) fn nearest_mirror_images(&self) -> ([c64; 2], bool) {
        let values = self.triangular.diagonal().column_vector();
        let (mut least, mut pair) = (f64::INFINITY, [values[0]; 2]);
        for (i, &first) in values.iter().enumerate() {
            for (j, &second) in values.iter().enumerate().take(i + 1) {
                let doubt =
                    doubt_of_pivot(self.time, [first, second], [self.doubts[i], self.doubts[j]]);
                let distance =
                    pivot(self.time, first, second).norm() / doubt.max(f64::MIN_POSITIVE);
                if distance < least {
                    (least, pair) = (distance, [first, second]);
                }
            }
        }
        (pair, least > 1.0)
    }

    /// The method of Bartels and Stewart: each column of Z*XZ follows from those after it.
    pub(super) fn solve(&self, q: MatRef<'_, f64>) -> Mat<f64> {
        let (size, triangular) = (q.nrows(), self.triangular.as_ref());
        let q = Mat::from_fn(size, size, |i, j| c64::from(q[(i, j)]));
        let half = product(q.as_ref(), self.unitary.as_ref(), self.par);
        let mut solution = product(self.unitary.adjoint(), half.as_ref(), self.par);
        for j in (0..size).rev() {
            let later = triangular.get(j..j + 1, j + 1..).adjoint();
            let known = product(solution.get(.., j + 1..), later, Par::Seq);
            let (known, weight) = match self.time {
                Time::Discrete => {
                    (product(triangular, known.as_ref(), Par::Seq), triangular[(j, j)].conj())
                }
                Time::Continuous => (-known, -c64::ONE),
            };
            let column = solution.col_as_slice_mut(j);
            column.iter_mut().zip(known.col_as_slice(0)).for_each(|(entry, known)| *entry += known);
            for i in (0..size).rev() {
                let pivot = pivot(self.time, triangular[(i, i)], triangular[(j, j)]);
                column[i] = divide(column[i], pivot);
                let step = column[i] * weight;
                let above = column[..i].iter_mut().zip(self.triangular.col_as_slice(i));
                above.for_each(|(entry, coupling)| *entry += step * coupling);
            }
        }
        let half = product(self.unitary.as_ref(), solution.as_ref(), self.par);
        let whole = product(half.as_ref(), self.unitary.adjoint(), self.par);
        Mat::from_fn(size, size, |i, j| whole[(i, j)].re)
    }
}
