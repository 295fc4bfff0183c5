//! A time course before it is solved: the weights after growth, and the problem of each leg.

use rayon::prelude::*;

use super::smoothing::smoothed_marginals;
use crate::kernels::Error as InputError;
use crate::sde::LinearSde;
use crate::sinkhorn::{Solution, Totals};
use crate::snapshots::legs::Problem;
use crate::snapshots::noise;
use crate::store::fitting_parts::{check_marginals, check_solution};
use crate::{BridgeOptions, ChosenNoise, Error, Growth, LegProblem, Snapshot, TimeCourse};

/// The legs of a [`TimeCourse`], to solve side by side or on other machines.
#[derive(Clone, Debug)]
pub struct CourseProblem {
    reference: LinearSde,
    noise_choice: Option<ChosenNoise>,
    times: Vec<f64>,
    shares: Vec<Vec<f64>>,
    legs: Vec<LegProblem>,
}

impl CourseProblem {
    /// Poses the problem of each leg. Fails on the input that [`TimeCourse::new`] refuses.
    pub fn new(
        snapshots: &[Snapshot<'_>],
        growth: Option<&Growth<'_>>,
        options: &BridgeOptions,
    ) -> Result<Self, Error> {
        let totals = if growth.is_some() { Totals::Normalize } else { options.totals };
        let mut problems = Problem::between(snapshots, totals)?;
        let shares = Problem::snapshots(&problems).map(|(_, shares)| shares.to_vec()).collect();
        let no_growth = Growth::default();
        growth.unwrap_or(&no_growth).check(&problems)?;
        let (reference, noise_choice) = noise::reference(&problems, growth, options)?;
        for (index, problem) in problems.iter_mut().enumerate() {
            problem.marginals = growth.unwrap_or(&no_growth).marginals(problem, index)?;
        }
        let pose = |(index, problem): (usize, &Problem<'_>)| {
            let kernel = reference.bridge_kernel(problem.ends[0].time, problem.ends[1].time)?;
            problem.pose(index, &kernel, options)
        };
        let mut legs = problems.iter().enumerate().map(pose).collect::<Result<Vec<_>, _>>()?;
        if growth.is_some_and(|growth| growth.smoothed && growth.penalty.source.is_finite()) {
            let smoothed = Vec::from_par_iter(legs.par_iter().map(smoothed_marginals));
            for (leg, marginals) in legs.iter_mut().zip(smoothed) {
                leg.marginals = marginals?;
            }
        }
        Ok(Self {
            reference,
            noise_choice,
            times: snapshots.iter().map(|snapshot| snapshot.time).collect(),
            shares,
            legs,
        })
    }

    /// The legs in the order of time. None depends on another.
    pub fn legs(&self) -> &[LegProblem] {
        &self.legs
    }

    /// The course with these `solutions` of the legs. Fails unless each is for the costs, the weights and the ε of
    /// its own leg, and is unbalanced on the same sides.
    pub fn solved(&self, solutions: Vec<Solution>) -> Result<TimeCourse, Error> {
        InputError::check_size("the solutions", "entries", solutions.len(), self.legs.len())?;
        for (leg, solution) in self.legs.iter().zip(&solutions) {
            check_solution(solution, &leg.costs, leg.leg_costs.transition())?;
            check_marginals(solution, &leg.marginals)?;
        }
        let course = TimeCourse::of_parts(
            self.reference.clone(),
            self.times.clone(),
            self.shares.clone(),
            self.legs.iter().map(|leg| leg.costs.clone()).zip(solutions).collect(),
            self.legs.iter().map(|leg| Some(leg.leg_costs.clone())).collect(),
        );
        let memory = self.legs[0].options.memory;
        Ok(TimeCourse { noise_choice: self.noise_choice, memory, ..course })
    }
}
