use rand::Rng;

use super::log_weights::{self, cumulative};
use crate::{Error, Measure, Position, Sample};

/// A probability law μ on the states `0..states()`. It is serialised as its log-probabilities.
#[derive(Clone, Debug, PartialEq)]
pub struct FiniteMeasure {
    pub(super) logs: Vec<f64>,
}

impl FiniteMeasure {
    /// The law with these probabilities. Fails unless they sum to 1 within 1e-6.
    pub fn new(probabilities: &[f64]) -> Result<Self, Error> {
        let measure = Self::proportional_to("probabilities", probabilities)?;
        let total = probabilities.iter().sum();
        log_weights::check_unit_total("probabilities", Position::Scalar, total)?;
        Ok(measure)
    }

    /// The law proportional to `weights`. Fails on a negative or non-finite weight, or if all are 0.
    pub fn from_weights(weights: &[f64]) -> Result<Self, Error> {
        Self::proportional_to("weights", weights)
    }

    /// The law proportional to `exp(log_weights)`. Fails on NaN or +∞, or if all are −∞.
    pub fn from_log_weights(log_weights: &[f64]) -> Result<Self, Error> {
        Error::check_log_weights("log_weights", log_weights)?;
        Self::normalized("log_weights", log_weights.to_vec())
    }

    /// The uniform law. Fails if there are no states.
    pub fn uniform(states: usize) -> Result<Self, Error> {
        let mut logs = Error::reserve("the measure", states as u128)?;
        logs.resize(states, 0.0);
        Self::normalized("the measure", logs)
    }

    /// The law on `count` points that is proportional to `weights`, or uniform without them. Fails
    /// as [`from_weights`](Self::from_weights) does, or unless there is a weight for each point.
    pub fn for_points(count: usize, weights: Option<&[f64]>) -> Result<Self, Error> {
        let Some(weights) = weights else { return Self::uniform(count) };
        Error::check_size("weights", "entries", weights.len(), count)?;
        Self::from_weights(weights)
    }

    /// The only law on one state.
    pub fn point_mass() -> Self {
        Self { logs: vec![0.0] }
    }

    fn proportional_to(argument: &'static str, weights: &[f64]) -> Result<Self, Error> {
        Error::check_weights(argument, Position::of_vector(weights))?;
        Self::normalized(argument, weights.iter().map(|weight| weight.ln()).collect())
    }

    fn normalized(argument: &'static str, mut logs: Vec<f64>) -> Result<Self, Error> {
        if logs.is_empty() {
            return Err(Error::Empty { argument });
        }
        if !log_weights::normalize(&mut logs) {
            let position = Position::Scalar;
            return Err(Error::Total { argument, position, total: 0.0, requirement: "positive" });
        }
        Ok(Self { logs })
    }

    /// The number of states.
    pub fn states(&self) -> usize {
        self.logs.len()
    }

    /// The probability of each state.
    pub fn probabilities(&self) -> Vec<f64> {
        self.logs.iter().map(|log| log.exp()).collect()
    }

    /// The logarithm of each probability; −∞ marks a true zero.
    pub fn log_probabilities(&self) -> &[f64] {
        &self.logs
    }

    /// The Shannon entropy −Σ μ log μ.
    pub fn entropy(&self) -> f64 {
        self.logs.iter().filter(|log| log.is_finite()).map(|log| -log * log.exp()).sum()
    }
}

impl Measure for FiniteMeasure {
    type Error = Error;

    fn relative_entropy(&self, reference: &Self) -> Result<f64, Error> {
        Error::check_size("reference", "states", reference.states(), self.states())?;
        let pairs = self.logs.iter().copied().zip(reference.logs.iter().copied());
        Ok(log_weights::relative_entropy(pairs))
    }
}

impl Sample for FiniteMeasure {
    type Point = usize;

    fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> usize {
        cumulative(self.logs.iter().copied()).draw(rng)
    }
}
