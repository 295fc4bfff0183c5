use faer::{Mat, MatRef, Par, c64};
use sinkbridge_dense::{Fault, MatrixError, product};

use super::triangularise::triangularise;
use crate::Time;

/// The complex Schur form A = ZTZ*, in which a Lyapunov equation is triangular.
pub(super) struct Schur {
    /// The unitary Z.
    unitary: Mat<c64>,
    /// The upper triangular T.
    triangular: Mat<c64>,
    /// How far rounding may have moved each eigenvalue.
    errors: Vec<f64>,
    time: Time,
    par: Par,
}

impl Schur {
    pub(super) fn new(time: Time, a: MatRef<'_, f64>, par: Par) -> Result<Self, MatrixError> {
        let (unitary, triangular) = triangularise(a, par).ok_or(Fault::NoConvergence.of("a"))?;
        // An eigenvalue moves by the rounding of the whole matrix, unless the residual of its Schur vector,
        // with a margin of 16, shows that the large entries have not touched it.
        let complex = a.map(|&entry| c64::from(entry));
        let residual = product(&complex, &unitary, par) - product(&unitary, &triangular, par);
        let terms = product(a.map(|entry| entry.abs()), unitary.map(|entry| entry.norm()), par);
        let whole = 2.0 * f64::EPSILON * triangular.norm_l2();
        let error = |j: usize| {
            whole.min(16.0 * (residual.col(j).norm_l2() + f64::EPSILON * terms.col(j).norm_l2()))
        };
        let errors = (0..a.nrows()).map(error).collect();
        Ok(Self { unitary, triangular, errors, time, par })
    }

    /// The eigenvalue of the equation that belongs to the eigenvalues `i` and `j` of A.
    fn pivot(&self, i: usize, j: usize) -> c64 {
        let (first, second) = (self.triangular[(i, i)], self.triangular[(j, j)]);
        match self.time {
            Time::Discrete => 1.0 - first * second.conj(),
            Time::Continuous => first + second.conj(),
        }
    }

    /// The two eigenvalues nearest to making the equation singular, and whether they miss doing so
    /// by more than rounding.
    pub(super) fn nearest_mirror_images(&self) -> ([c64; 2], bool) {
        let values = self.triangular.diagonal().column_vector();
        let (mut least, mut pair) = (f64::INFINITY, [values[0]; 2]);
        for (i, &first) in values.iter().enumerate() {
            for (j, &second) in values.iter().enumerate().take(i + 1) {
                // This is how far the pivot moves if each eigenvalue moves by its error bound.
                let (first_error, second_error) = (self.errors[i], self.errors[j]);
                let error = match self.time {
                    Time::Discrete => first_error * second.norm() + second_error * first.norm(),
                    Time::Continuous => first_error + second_error,
                };
                let distance = self.pivot(i, j).norm() / error.max(f64::MIN_POSITIVE);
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
        let half = product(&q, &self.unitary, self.par);
        let mut solution = product(self.unitary.adjoint(), &half, self.par);
        for j in (0..size).rev() {
            let later = triangular.get(j..j + 1, j + 1..).adjoint();
            let known = product(solution.get(.., j + 1..), later, Par::Seq);
            let (known, weight) = match self.time {
                Time::Discrete => {
                    (product(triangular, &known, Par::Seq), triangular[(j, j)].conj())
                }
                Time::Continuous => (-known, -c64::ONE),
            };
            let column = solution.col_as_slice_mut(j);
            column.iter_mut().zip(known.col_as_slice(0)).for_each(|(entry, known)| *entry += known);
            for i in (0..size).rev() {
                // A plain complex division squares the pivot, which can overflow.
                let (pivot, length) = (self.pivot(i, j), self.pivot(i, j).norm());
                column[i] = column[i] * (pivot.conj() / length) / length;
                let step = column[i] * weight;
                let above = column[..i].iter_mut().zip(self.triangular.col_as_slice(i));
                above.for_each(|(entry, coupling)| *entry += step * coupling);
            }
        }
        let half = product(&self.unitary, &solution, self.par);
        let whole = product(&half, self.unitary.adjoint(), self.par);
        Mat::from_fn(size, size, |i, j| whole[(i, j)].re)
    }
}
