//! The stored form of a time course.

use serde::{Deserialize, Serialize};
use sinkbridge_stored::stored;

use crate::sde::LinearSde;
use crate::sinkhorn::{PointClouds, Solution};
use crate::{ChosenNoise, Error, LegCosts, TimeCourse};

/// All of a [`TimeCourse`] but its reference, which may hold functions that serde cannot store.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CourseParts {
    times: Vec<f64>,
    shares: Vec<Vec<f64>>,
    sizes: Vec<f64>,
    legs: Vec<(PointClouds, Solution)>,
    /// Without these, the points of the snapshots are found from the whitened points of the legs.
    leg_costs: Option<Vec<LegCosts>>,
    markov: bool,
    noise_choice: Option<ChosenNoise>,
    /// The default is the memory budget of a solve.
    memory: Option<usize>,
}

impl TimeCourse {
    /// What [`from_parts`](Self::from_parts) needs beside the reference.
    pub fn to_parts(&self) -> CourseParts {
        CourseParts {
            times: self.times.clone(),
            shares: self.shares.clone(),
            sizes: self.sizes.clone(),
            legs: self.legs.clone(),
            leg_costs: self.leg_costs.iter().cloned().collect(),
            markov: self.markov,
            noise_choice: self.noise_choice,
            memory: Some(self.memory),
        }
    }

    /// The course with this `reference` that gave `parts`. It solves nothing, and fails as
    /// [`from_solutions`](Self::from_solutions) does.
    pub fn from_parts(reference: LinearSde, parts: CourseParts) -> Result<Self, Error> {
        let mut course = Self::from_solutions(reference, parts.times, parts.shares, parts.legs)?;
        if let Some(costs) = parts.leg_costs {
            course = course.with_leg_costs(costs)?;
        }
        course.noise_choice = parts.noise_choice;
        course.memory = parts.memory.unwrap_or(course.memory);
        course.with_markov(parts.markov).with_sizes(parts.sizes)
    }
}

stored! {
    TimeCourse = |course| {
        reference: LinearSde = course.reference().clone(),
        parts: CourseParts = course.to_parts(),
    } => Self::from_parts(reference, parts)?;
}
