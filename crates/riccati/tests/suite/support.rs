//! Random inputs, and plain formulas on faer's high-level routines to compare with.

use faer::{Mat, Par};
use proptest::collection::vec;
use proptest::prelude::*;
pub(crate) use sinkbridge_golden::algebra::{identity, inverse, spectral_norm};
use sinkbridge_golden::{assert_close, entries};
use sinkbridge_riccati::{Error, RiccatiEquation, RiccatiSolution, Time};

pub(crate) type Matrix = Mat<f64>;

pub(crate) fn uniform(rows: usize, columns: usize) -> impl Strategy<Value = Matrix> {
    vec(-1.0..1.0, rows * columns)
        .prop_map(move |x| Mat::from_fn(rows, columns, |i, j| x[i * columns + j]))
}

pub(crate) fn orthogonal(size: usize) -> impl Strategy<Value = Matrix> {
    uniform(size, size).prop_map(|matrix| matrix.qr().compute_Q())
}

/// Numbers spread evenly in the logarithm, over `decades` either side of 1.
pub(crate) fn scales(size: usize, decades: f64) -> impl Strategy<Value = Vec<f64>> {
    vec((-decades..decades).prop_map(|exponent| 10f64.powf(exponent)), size)
}

/// A positive definite matrix whose eigenvalues are [`scales`].
pub(crate) fn definite(size: usize, decades: f64) -> impl Strategy<Value = Matrix> {
    (orthogonal(size), scales(size, decades))
        .prop_map(|(u, values)| &u * diagonal(&values) * u.transpose())
}

/// A positive semi-definite matrix of any rank.
pub(crate) fn semi_definite(size: usize) -> impl Strategy<Value = Matrix> {
    (0..=size).prop_flat_map(move |rank| uniform(size, rank)).prop_map(|y| &y * y.transpose())
}

pub(crate) fn diagonal(values: &[f64]) -> Matrix {
    Mat::from_fn(values.len(), values.len(), |i, j| if i == j { values[i] } else { 0.0 })
}

/// Asserts that the entries agree within `tolerance` times the largest of `want`.
#[track_caller]
pub(crate) fn assert_near(got: &Matrix, want: &Matrix, tolerance: f64) {
    assert_eq!(got.shape(), want.shape());
    assert_close(
        &entries(got.as_ref()),
        &entries(want.as_ref()),
        tolerance * want.norm_max(),
        "matrix",
    );
}

/// The owned coefficients of a Riccati equation.
#[derive(Clone, Debug)]
pub(crate) struct System {
    pub(crate) a: Matrix,
    pub(crate) b: Matrix,
    pub(crate) q: Matrix,
    pub(crate) r: Matrix,
    pub(crate) s: Matrix,
}

impl System {
    pub(crate) fn new(a: Matrix, b: Matrix, q: Matrix, r: Matrix) -> Self {
        Self { s: Mat::zeros(b.nrows(), b.ncols()), a, b, q, r }
    }

    pub(crate) fn scalar(a: f64, b: f64, q: f64, r: f64) -> Self {
        Self::new(diagonal(&[a]), diagonal(&[b]), diagonal(&[q]), diagonal(&[r]))
    }

    pub(crate) fn solve(&self, time: Time) -> Result<RiccatiSolution, Error> {
        let [a, b, q, r, s] = [&self.a, &self.b, &self.q, &self.r, &self.s].map(Mat::as_ref);
        let equation = RiccatiEquation { a, b, q, r, s: Some(s) };
        match time {
            Time::Discrete => equation.solve_discrete(Par::Seq),
            Time::Continuous => equation.solve_continuous(Par::Seq),
        }
    }

    /// The same system in the state z, where x = Tz for the `basis` T with that `inverse`.
    pub(crate) fn transformed(&self, basis: &Matrix, inverse: &Matrix) -> Self {
        Self {
            a: inverse * &self.a * basis,
            b: inverse * &self.b,
            q: basis.transpose() * &self.q * basis,
            r: self.r.clone(),
            s: basis.transpose() * &self.s,
        }
    }
}
