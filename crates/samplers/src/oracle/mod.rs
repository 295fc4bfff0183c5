//! The two halves of a loop of the proximal sampler (M2).

mod conjugate;
mod fit;
mod frame;
mod hops;
mod metropolis;
mod rejection;
mod search;
mod sweeps;

pub use conjugate::ConjugateOracle;
pub use frame::Site;
pub use metropolis::{MetropolisOracle, Move};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
pub use rejection::{Curvature, RejectionOracle};

use crate::Error;

/// A way to add Gaussian noise to a point, and to draw a point back from the noisy one. The two
/// together must leave the target invariant. A method that fails, as when the potential does, ends the run.
pub trait Oracle: Sync {
    /// A point x, with whatever is kept about it.
    type State: AsRef<[f64]> + Clone + Send + Sync;
    /// The noisy point y.
    type Blurred;

    /// The state at `point`. Fails if its dimension is wrong or its density is 0.
    fn start(&self, point: &[f64]) -> Result<Self::State, Error>;

    /// Draws y given x.
    fn blur(&self, state: &Self::State, rng: &mut dyn Rng) -> Result<Self::Blurred, Error>;

    /// Moves `state` by a kernel that keeps the law of x given y: the restricted Gaussian oracle.
    fn restore(
        &self,
        blurred: Self::Blurred,
        state: &mut Self::State,
        rng: &mut dyn Rng,
    ) -> Result<Effort, Error>;

    /// The calls of the potential that it took to make this oracle.
    fn first_evaluations(&self) -> u64 {
        0
    }

    /// One loop.
    fn advance(&self, state: &mut Self::State, rng: &mut dyn Rng) -> Result<Effort, Error> {
        self.restore(self.blur(state, rng)?, state, rng)
    }

    /// How badly the moves of this oracle suit `state`, where about 1 or less is well. If it is given,
    /// chains have mixed only if they also pass freely through the states of the greatest strain.
    fn strain(&self, _state: &Self::State) -> Option<f64> {
        None
    }

    /// In the warm-up, adjusts the step to the `effort` of the last few loops, by a `gain` of at most 1.
    fn tune(&mut self, _effort: Effort, _gain: f64) {}

    /// In the warm-up, learns the shape of the target from the states `visited`, and brings the
    /// `current` ones in line with it.
    fn refit(
        &mut self,
        _visited: &[Self::State],
        _current: &mut [Self::State],
    ) -> Result<(), Error> {
        Ok(())
    }
}

/// What some loops took.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Effort {
    /// The calls of the potential.
    pub evaluations: u64,
    /// The points proposed.
    pub proposals: u64,
    /// The proposals accepted.
    pub accepted: u64,
    /// The proposals that tell whether the step is right.
    pub trials: u64,
    /// The trials that left the support.
    pub outside: u64,
    /// The sum of the probabilities of acceptance of the trials.
    pub acceptance: f64,
}

impl std::ops::AddAssign for Effort {
    fn add_assign(&mut self, other: Self) {
        self.evaluations += other.evaluations;
        self.proposals += other.proposals;
        self.accepted += other.accepted;
        self.trials += other.trials;
        self.outside += other.outside;
        self.acceptance += other.acceptance;
    }
}

fn normal<R: Rng + ?Sized>(rng: &mut R) -> f64 {
    rng.sample(StandardNormal)
}

fn squared_length(vector: &[f64]) -> f64 {
    vector.iter().map(|entry| entry * entry).sum()
}

/// Minus the log-density of Student's law at the squared radius `square`, up to a constant.
fn student_potential(freedom: f64, size: usize, square: f64) -> f64 {
    0.5 * (freedom + size as f64) * (square / freedom).ln_1p()
}
