use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::svd::{ComputeSvdVectors::No, svd, svd_scratch};
use faer::mat::AsMatRef;
use faer::{Mat, MatRef, Par};
use rand::Rng;

use super::log_weights::{self, cumulative, log_sum_exp};
use super::{FiniteKernel, FiniteMeasure};
use crate::{Correlation, Coupling, Error, JointLaw, Measure, Position};

/// The law P of a pair of finite states: a matrix whose entries sum to 1.
#[derive(Clone, Debug, PartialEq)]
pub struct FiniteJoint {
    pub(super) logs: Mat<f64>,
}

impl FiniteJoint {
    /// The law with these probabilities. Fails on a negative or non-finite entry, or unless they
    /// sum to 1 within 1e-6.
    pub fn new(probabilities: impl AsMatRef<T = f64>) -> Result<Self, Error> {
        let probabilities = probabilities.as_mat_ref().as_dyn();
        Error::check_weights("probabilities", Position::of_matrix(probabilities))?;
        let total = probabilities.sum();
        log_weights::check_unit_total("probabilities", Position::Scalar, total)?;
        Ok(Self { logs: probabilities.map(|entry| (entry / total).ln()) })
    }

    /// The law in proportion to exp(`log_weights`). Fails on NaN or +∞, or if all are −∞.
    pub fn from_log_weights(log_weights: impl AsMatRef<T = f64>) -> Result<Self, Error> {
        let logs = log_weights.as_mat_ref().as_dyn();
        let entries = Vec::from_iter(logs.col_iter().flat_map(|column| column.iter().copied()));
        let law = FiniteMeasure::from_log_weights(&entries)?;
        Ok(Self {
            logs: MatRef::from_column_major_slice(&law.logs, logs.nrows(), logs.ncols()).to_owned(),
        })
    }

    /// The independent coupling μ⊗η (K2). Fails if it cannot be allocated.
    pub fn independent(first: &FiniteMeasure, second: &FiniteMeasure) -> Result<Self, Error> {
        Error::reserve::<f64>("the joint law", first.states() as u128 * second.states() as u128)?;
        let log = |i: usize, j: usize| first.logs[i] + second.logs[j];
        Ok(Self { logs: Mat::from_fn(first.states(), second.states(), log) })
    }

    /// The probability of each pair.
    pub fn probabilities(&self) -> Mat<f64> {
        self.logs.map(|log| log.exp())
    }

    /// The logarithm of each probability; −∞ marks a true zero.
    pub fn log_probabilities(&self) -> MatRef<'_, f64> {
        self.logs.as_ref()
    }

    /// The kernel K with P = μ×K, for the first marginal μ. The row of a state that has no mass is the
    /// second marginal. Fails if it cannot be allocated.
    pub fn conditional(&self) -> Result<FiniteKernel, Error> {
        FiniteKernel::conditional(self.logs.as_ref(), &self.second_marginal())
    }

    /// The logarithms of the probabilities, column by column.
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

impl Correlation for FiniteJoint {
    /// The second singular value of P(x, y)/√(μ(x)η(y)).
    fn maximal_correlation(&self) -> Result<f64, Error> {
        let (first, second) = (self.first_marginal(), self.second_marginal());
        let (rows, columns) = self.logs.shape();
        // Subtracting √(μ⊗η) removes the first singular value.
        let centred = Mat::from_fn(rows, columns, |i, j| {
            let root = first.logs[i].midpoint(second.logs[j]);
            if root.is_finite() { (self.logs[(i, j)] - root).exp() - root.exp() } else { 0.0 }
        });
        let mut values = vec![0.0; rows.min(columns)];
        let mut scratch =
            MemBuffer::new(svd_scratch::<f64>(rows, columns, No, No, Par::Seq, <_>::default()));
        let (diagonal, stack) = (DiagMut::from_slice_mut(&mut values), MemStack::new(&mut scratch));
        svd(centred.as_ref(), diagonal, None, None, Par::Seq, stack, <_>::default())
            .map_err(|_| Error::Decomposition { what: "the joint law" })?;
        Ok(values[0].min(1.0))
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
