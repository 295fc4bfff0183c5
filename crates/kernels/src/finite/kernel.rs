use faer::mat::AsMatRef;
use faer::{Mat, MatRef};
use rand::Rng;

use super::log_product::log_product;
use super::log_weights::{self, cumulative, log_sum_exp};
use super::{FiniteJoint, FiniteMeasure};
use crate::{Compose, Conjugate, Error, MarkovKernel, Position, Product, Transition};

/// A Markov kernel K between finite spaces: a matrix whose rows sum to 1.
#[derive(Clone, Debug, PartialEq)]
pub struct FiniteKernel {
    /// The logarithms of the probabilities, row by row.
    logs: Vec<f64>,
    targets: usize,
}

impl FiniteKernel {
    /// The kernel with these transition probabilities. Fails on a negative or non-finite entry,
    /// or unless each row sums to 1 within 1e-6.
    pub fn new(probabilities: impl AsMatRef<T = f64>) -> Result<Self, Error> {
        let probabilities = probabilities.as_mat_ref().as_dyn();
        let argument = "kernel";
        Error::check_weights(argument, Position::of_matrix(probabilities))?;
        let kernel = Self::normalized(argument, probabilities, |_, entry| entry.ln())?;
        for (i, row) in probabilities.row_iter().enumerate() {
            log_weights::check_unit_total(argument, Position::Index(i), row.iter().sum())?;
        }
        Ok(kernel)
    }

    /// The kernel whose rows are proportional to exp(−cost/t), for the temperature t (S8). A cost
    /// of +∞ forbids a pair. Fails on NaN, −∞ or a row with no finite cost.
    pub fn from_cost(cost: impl AsMatRef<T = f64>, temperature: f64) -> Result<Self, Error> {
        let cost = cost.as_mat_ref().as_dyn();
        Error::check_positive("temperature", temperature)?;
        Error::check_costs("cost", Position::of_matrix(cost))?;
        // Measured from the least cost of its row, no entry overflows however low the temperature.
        let least: Vec<f64> =
            cost.row_iter().map(|row| row.iter().copied().fold(f64::MAX, f64::min)).collect();
        Self::normalized("exp(-cost)", cost, |i, entry| (least[i] - entry) / temperature)
    }

    fn normalized(
        argument: &'static str,
        matrix: MatRef<'_, f64>,
        log_weight: impl Fn(usize, f64) -> f64,
    ) -> Result<Self, Error> {
        let (sources, targets) = matrix.shape();
        if sources == 0 || targets == 0 {
            return Err(Error::Empty { argument });
        }
        let mut kernel = Self::from_fn(sources, targets, |i, j| log_weight(i, matrix[(i, j)]))?;
        match kernel.logs.chunks_mut(targets).position(|row| !log_weights::normalize(row)) {
            None => Ok(kernel),
            Some(row) => {
                let position = Position::Index(row);
                Err(Error::Total { argument, position, total: 0.0, requirement: "positive" })
            }
        }
    }

    /// The rows of exp(`logs`) over their sums, and `otherwise` where that is 0.
    pub(super) fn conditional(
        logs: MatRef<'_, f64>,
        otherwise: &FiniteMeasure,
    ) -> Result<Self, Error> {
        let mut kernel = Self::from_fn(logs.nrows(), logs.ncols(), |i, j| logs[(i, j)])?;
        for row in kernel.logs.chunks_mut(logs.ncols()) {
            if !log_weights::normalize(row) {
                row.copy_from_slice(&otherwise.logs);
            }
        }
        Ok(kernel)
    }

    pub(super) fn from_fn(
        sources: usize,
        targets: usize,
        log: impl Fn(usize, usize) -> f64,
    ) -> Result<Self, Error> {
        let mut logs = Error::reserve("the kernel", sources as u128 * targets as u128)?;
        for i in 0..sources {
            logs.extend((0..targets).map(|j| log(i, j)));
        }
        Ok(Self { logs, targets })
    }

    /// The number of present states: the rows.
    pub fn sources(&self) -> usize {
        self.logs.len() / self.targets
    }

    /// The number of next states: the columns.
    pub fn targets(&self) -> usize {
        self.targets
    }

    /// The transition probabilities.
    pub fn probabilities(&self) -> Mat<f64> {
        self.log_probabilities().map(|log| log.exp())
    }

    /// The logarithms of the transition probabilities; −∞ marks a true zero.
    pub fn log_probabilities(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.logs, self.sources(), self.targets)
    }

    /// The mean K(f) of `function` at the next state, for each present state (K1). Fails unless
    /// it has one finite value for each next state.
    pub fn expectation(&self, function: &[f64]) -> Result<Vec<f64>, Error> {
        Error::check_size("function", "entries", function.len(), self.targets)?;
        Error::check_values("function", Position::of_vector(function), "finite", f64::is_finite)?;
        let mean = |row: &[f64]| row.iter().zip(function).map(|(log, f)| log.exp() * f).sum();
        Ok(self.logs.chunks(self.targets).map(mean).collect())
    }

    fn row(&self, source: usize) -> &[f64] {
        &self.logs[source * self.targets..][..self.targets]
    }

    fn log(&self, source: usize, target: usize) -> f64 {
        self.logs[source * self.targets + target]
    }

    /// log Σ_x exp(`logs`(x)) K(x, target).
    fn log_arrival(&self, logs: &[f64], target: usize) -> f64 {
        log_sum_exp(logs.iter().enumerate().map(|(i, log)| log + self.log(i, target)))
    }

    fn check_source(&self, argument: &'static str, measure: &FiniteMeasure) -> Result<(), Error> {
        Error::check_size(argument, "states", measure.states(), self.sources())
    }
}

impl MarkovKernel for FiniteKernel {
    type Error = Error;
    type Measure = FiniteMeasure;

    fn transport(&self, source: &FiniteMeasure) -> Result<FiniteMeasure, Error> {
        self.check_source("the law", source)?;
        let logs = (0..self.targets).map(|j| self.log_arrival(&source.logs, j)).collect();
        Ok(FiniteMeasure { logs })
    }
}

impl Compose for FiniteKernel {
    fn then(&self, next: &Self) -> Result<Self, Error> {
        Error::check_size("the next kernel", "rows", next.sources(), self.targets)?;
        Ok(Self { logs: log_product(&self.logs, &next.logs, self.targets)?, targets: next.targets })
    }
}

impl Conjugate for FiniteKernel {
    /// The row of a state that is never reached is arbitrary, and is set to `prior`.
    fn conjugate(&self, prior: &FiniteMeasure) -> Result<Self, Error> {
        self.check_source("prior", prior)?;
        Self::conditional(self.product(prior)?.logs.transpose(), prior)
    }
}

impl Product for FiniteKernel {
    type Joint = FiniteJoint;

    fn product(&self, source: &FiniteMeasure) -> Result<FiniteJoint, Error> {
        self.check_source("the law", source)?;
        let joint = |i, j| source.logs[i] + self.log(i, j);
        Ok(FiniteJoint { logs: Mat::from_fn(self.sources(), self.targets, joint) })
    }
}

impl Transition for FiniteKernel {
    type Point = usize;
    type Error = Error;

    fn step<R: Rng + ?Sized>(&self, &state: &usize, rng: &mut R) -> Result<usize, Error> {
        Error::check_scalar("state", state as f64, "a row of the kernel", state < self.sources())?;
        Ok(cumulative(self.row(state).iter().copied()).draw(rng))
    }
}
