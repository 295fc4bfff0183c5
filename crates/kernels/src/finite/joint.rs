use faer::{Mat, MatRef};
use rand::Rng;

use super::FiniteMeasure;
use super::log_weights::{self, cumulative, log_sum_exp};
use crate::{Coupling, Error, JointLaw, Measure, Position};

/// The law P of a pair of finite states: a matrix whose entries sum to 1.
#[derive(Clone, Debug, PartialEq)]
pub struct FiniteJoint {
    pub(super) logs: Mat<f64>,
}

impl FiniteJoint {
    /// The law with these probabilities. Fails on a negative or non-finite entry, or unless they
    /// sum to 1 within 1e-6.
    pub fn new(probabilities: MatRef<'_, f64>) -> Result<Self, Error> {
        Error::check_weights("probabilities", Position::of_matrix(probabilities))?;
        let total = probabilities.sum();
        log_weights::check_unit_total("probabilities", Position::Scalar, total)?;
        Ok(Self { logs: probabilities.map(|entry| (entry / total).ln()) })
    }

    /// The independent coupling μ⊗η (K2).
    pub fn independent(first: &FiniteMeasure, second: &FiniteMeasure) -> Self {
        let log = |i: usize, j: usize| first.logs[i] + second.logs[j];
        Self { logs: Mat::from_fn(first.states(), second.states(), log) }
    }

    /// The probability of each pair.
    pub fn probabilities(&self) -> Mat<f64> {
        self.logs.map(|log| log.exp())
    }

    /// The logarithm of each probability; −∞ marks a true zero.
    pub fn log_probabilities(&self) -> MatRef<'_, f64> {
        self.logs.as_ref()
    }

    /// Column by column.
    fn entries(&self) -> impl Iterator<Item = f64> {
        self.logs.col_iter().flat_map(|column| column.iter().copied())
    }
}

fn row_law(logs: MatRef<'_, f64>) -> FiniteMeasure {
    let row_sum = |i| log_sum_exp((0..logs.ncols()).map(|j| logs[(i, j)]));
    FiniteMeasure { logs: (0..logs.nrows()).map(row_sum).collect() }
}

impl Measure for FiniteJoint {
    type Error = Error;

    fn relative_entropy(&self, reference: &Self) -> Result<f64, Error> {
        Error::check_size("reference", "rows", reference.logs.nrows(), self.logs.nrows())?;
        Error::check_size("reference", "columns", reference.logs.ncols(), self.logs.ncols())?;
        Ok(log_weights::relative_entropy(self.entries().zip(reference.entries())))
    }
}

impl JointLaw for FiniteJoint {
    type Marginal = FiniteMeasure;

    fn first_marginal(&self) -> FiniteMeasure {
        row_law(self.logs.as_ref())
    }

    fn second_marginal(&self) -> FiniteMeasure {
        row_law(self.logs.transpose())
    }

    fn reversed(&self) -> Self {
        Self { logs: self.logs.transpose().to_owned() }
    }
}

impl Coupling for FiniteJoint {
    type Point = usize;
    type Error = Error;

    fn sample_pairs<R: Rng + ?Sized>(
        &self,
        count: usize,
        rng: &mut R,
    ) -> Result<Vec<(usize, usize)>, Error> {
        let cumulative = cumulative(self.entries());
        let rows = self.logs.nrows();
        let mut pairs = Error::reserve("the sample", count as u128)?;
        pairs.extend((0..count).map(|_| cumulative.draw(rng)).map(|k| (k % rows, k / rows)));
        Ok(pairs)
    }
}
