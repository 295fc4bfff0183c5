//! A time course before it is solved: the weights after growth, and the problem of each leg.

use std::ops::ControlFlow;

use rayon::prelude::*;

use super::smoothing::smoothed_marginals;
use crate::kernels::Error as InputError;
use crate::sde::LinearSde;
use crate::sinkhorn::{Costs, Progress, Solution, Totals};
use crate::snapshots::legs::Problem;
use crate::snapshots::noise;
use crate::snapshots::population::Population;
use crate::store::fitting_parts::{check_marginals, check_solution};
use crate::{
    BridgeOptions, ChosenNoise, Error, Growth, LearntSde, LegProblem, Snapshot, TimeCourse,
};

/// The legs of a [`TimeCourse`], to solve side by side or on other machines.
#[derive(Clone, Debug)]
pub struct CourseProblem {
    reference: LinearSde,
    learnt: Option<LearntSde>,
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
        Self::pose(snapshots, growth, None, options)
    }

    /// As [`new`](Self::new), under a `learnt` reference, so that the `options` must not set the noise. Its paths may go on past the last snapshot.
    ///
    /// Under a non-linear drift, each source follows the flow, and then takes a noise that all the sources of a leg share.
    pub fn with_learnt(
        snapshots: &[Snapshot<'_>],
        growth: Option<&Growth<'_>>,
        learnt: &LearntSde,
        options: &BridgeOptions,
    ) -> Result<Self, Error> {
        if options.reference.is_some() {
            return Err(Error::TwoReferences);
        }
        let reference = Some(learnt.linear_part()?);
        Self::pose(snapshots, growth, Some(learnt), &BridgeOptions { reference, ..options.clone() })
    }

    fn pose(
        snapshots: &[Snapshot<'_>],
        growth: Option<&Growth<'_>>,
        learnt: Option<&LearntSde>,
        options: &BridgeOptions,
    ) -> Result<Self, Error> {
        let totals = if growth.is_some() { Totals::Normalize } else { options.totals };
        let mut problems = Problem::between(snapshots, totals)?;
        let shares: Vec<Vec<f64>> =
            Problem::snapshots(&problems).map(|(_, shares)| shares.to_vec()).collect();
        let no_growth = Growth::default();
        growth.unwrap_or(&no_growth).check(&problems)?;
        let (reference, noise_choice) = noise::reference(&problems, growth, options)?;
        for (index, problem) in problems.iter_mut().enumerate() {
            problem.marginals = growth.unwrap_or(&no_growth).marginals(problem, index)?;
        }
        let pose = |(index, problem): (usize, &Problem<'_>)| {
            let [from, to] = problem.ends;
            let Some(learnt) = learnt.filter(|learnt| learnt.is_curved()) else {
                return problem.pose(index, &reference.bridge_kernel(from.time, to.time)?, options);
            };
            let (sources, duration) =
                (Population { points: from.points, shares: &shares[index] }, to.time - from.time);
            let flowed = learnt.flow(from.points, duration)?;
            let kernel = super::curved::noise_of(&learnt.about(sources, duration)?, duration)?;
            let ends = [Snapshot { points: flowed.as_ref(), ..from }, to];
            let leg = Problem { ends, marginals: problem.marginals.clone() }
                .pose(index, &kernel, options)?;
            Ok(LegProblem { leg_costs: leg.leg_costs.flowed_from(from.points)?, ..leg })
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
            learnt: learnt.cloned(),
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

    /// Solves the legs. Fails with [`Error::Leg`] if one does not converge.
    pub fn solve(&self) -> Result<TimeCourse, Error> {
        // Legs are solved side by side, as far as their stored kernels fit the memory together.
        let pairs = self.legs.iter().map(|leg| leg.costs.shape()).map(|(n, m)| n.saturating_mul(m));
        let at_once = self.legs[0].options.memory / size_of::<f32>() / pairs.max().unwrap_or(1);
        let solutions = self.legs.chunks(at_once.max(1)).flat_map(|legs| {
            legs.par_iter().map(|leg| leg.solve(|_| ControlFlow::Continue(()))).collect::<Vec<_>>()
        });
        self.solved(solutions.collect::<Result<_, _>>()?)
    }

    /// As [`solve`](Self::solve), for one leg after the other, with an `observer` as for [`TimeCourse::new_observed`].
    pub fn solve_observed(
        &self,
        mut observer: impl FnMut(usize, &Progress) -> ControlFlow<()>,
    ) -> Result<TimeCourse, Error> {
        let legs = self.legs.iter().enumerate();
        let solutions = legs.map(|(index, leg)| leg.solve(|state| observer(index, state)));
        self.solved(solutions.collect::<Result<_, _>>()?)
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
        Ok(TimeCourse {
            learnt: self.learnt.clone(),
            noise_choice: self.noise_choice,
            memory,
            ..course
        })
    }
}
