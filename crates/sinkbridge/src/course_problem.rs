//! A time course before it is solved: the weights after growth, and the problem of each leg.

use crate::fitting_parts::{check_marginals, check_solution};
use crate::kernels::{Error as InputError, Position};
use crate::legs::{Problem, bad_input, prepare};
use crate::sde::LinearSde;
use crate::sinkhorn::{Marginals, Penalty, Solution, Totals};
use crate::{BridgeOptions, Error, LegProblem, Snapshot, TimeCourse};

/// Growth and death, by unbalanced couplings.
#[derive(Clone, Debug)]
pub struct Growth<'a> {
    /// For each snapshot in turn, the birth rate less the death rate of each point, for unit time. Without
    /// any they are 0. Only their differences matter, since each snapshot is a sample.
    pub rates: Vec<Option<&'a [f64]>>,
    /// How far a coupling may depart from the grown weights. The default is the median cost on the sources,
    /// whose rates are estimates, and keeps the targets exact.
    pub penalty: Penalty,
}

impl Default for Growth<'_> {
    fn default() -> Self {
        Self {
            rates: Vec::new(),
            penalty: Penalty { source: 1.0, target: f64::INFINITY, relative: true },
        }
    }
}

/// The legs of a [`TimeCourse`], to solve side by side or on other machines.
#[derive(Clone, Debug)]
pub struct CourseProblem {
    reference: LinearSde,
    times: Vec<f64>,
    shares: Vec<Vec<f64>>,
    legs: Vec<LegProblem>,
}

impl CourseProblem {
    /// Fails on the input that [`TimeCourse::new`] refuses.
    pub fn new(
        snapshots: &[Snapshot<'_>],
        growth: Option<&Growth<'_>>,
        options: &BridgeOptions,
    ) -> Result<Self, Error> {
        let totals = if growth.is_some() { Totals::Normalize } else { options.totals };
        let (mut problems, reference) =
            prepare(snapshots, &BridgeOptions { totals, ..options.clone() })?;
        if let Some(growth) = growth.filter(|growth| growth.rates.len() > snapshots.len()) {
            InputError::check_size("the growth", "snapshots", growth.rates.len(), snapshots.len())?;
        }
        let mut shares = vec![problems[0].marginals.source_shares().to_vec()];
        shares.extend(problems.iter().map(|problem| problem.marginals.target_shares().to_vec()));
        for (index, problem) in problems.iter_mut().enumerate() {
            let (rates, penalty) = match growth {
                Some(growth) => (growth.rates.get(index).copied().flatten(), growth.penalty),
                None => (None, Penalty::EXACT),
            };
            let duration = problem.ends[1].time - problem.ends[0].time;
            let marginals =
                grown(&shares[index], rates, duration).map_err(Into::into).and_then(|grown| {
                    let shape = problem.marginals.shape();
                    Marginals::unbalanced(
                        shape,
                        Some(&grown),
                        Some(&shares[index + 1]),
                        Totals::Normalize,
                        penalty,
                    )
                });
            problem.marginals = marginals.map_err(|cause| bad_input(&problem.ends, cause))?;
        }
        let pose = |(index, problem): (usize, &Problem<'_>)| {
            let kernel = reference.bridge_kernel(problem.ends[0].time, problem.ends[1].time)?;
            problem.pose(index, &kernel, &options.solver)
        };
        let legs = problems.iter().enumerate().map(pose).collect::<Result<_, _>>()?;
        Ok(Self {
            reference,
            times: snapshots.iter().map(|snapshot| snapshot.time).collect(),
            shares,
            legs,
        })
    }

    /// In the order of time. None depends on another.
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
        Ok(TimeCourse {
            reference: self.reference.clone(),
            times: self.times.clone(),
            shares: self.shares.clone(),
            legs: self.legs.iter().map(|leg| leg.costs.clone()).zip(solutions).collect(),
            leg_costs: self.legs.iter().map(|leg| Some(leg.leg_costs.clone())).collect(),
        })
    }
}

/// `shares` after growing at these `rates`, up to a factor.
fn grown(shares: &[f64], rates: Option<&[f64]>, duration: f64) -> Result<Vec<f64>, InputError> {
    let Some(rates) = rates else { return Ok(shares.to_vec()) };
    InputError::check_size("the growth rates", "entries", rates.len(), shares.len())?;
    InputError::check_values(
        "the growth rates",
        Position::of_vector(rates),
        "finite",
        f64::is_finite,
    )?;
    let logs =
        Vec::from_iter(shares.iter().zip(rates).map(|(share, rate)| share.ln() + rate * duration));
    let greatest = logs.iter().copied().fold(f64::MIN, f64::max);
    Ok(logs.iter().map(|log| (log - greatest).exp()).collect())
}
