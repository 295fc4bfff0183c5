//! A Riccati equation that owns its coefficients, and the shared matrices and formulas.

use faer::{Mat, Par};
pub(crate) use sinkbridge_golden::algebra::{identity, inverse, spectral_norm};
pub(crate) use sinkbridge_golden::matrices::*;
use sinkbridge_riccati::{Error, RiccatiEquation, RiccatiSolution, Time};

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
