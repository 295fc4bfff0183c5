//! Costs with a large common part, as between clouds that lie far apart, or along the row of an outlier.
//!
//! That part changes no balanced plan, but rounds away the digits that decide it. So the solver works on costs
//! without it, and keeps that solution to form the plan.

mod choice;
mod costs;

pub(crate) use costs::Centred;
use serde::{Deserialize, Serialize};
use sinkbridge_simd::dot;

use crate::driver::rounding::{magnitude, rounding_bound};
use crate::driver::{Problem, Purpose};
use crate::{Costs, Error, Side, Solution, Start, Structure};

/// How to take the common part from some costs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Centring {
    /// Each cloud moves, so that this point of it is the origin.
    Centres([Vec<f64>; 2]),
    /// Each row and each column loses its least cost.
    Offsets([Vec<f64>; 2]),
}

/// What a solution keeps of the solve on centred costs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CentredSolution {
    pub(crate) centring: Centring,
    pub(crate) solution: Solution,
}

impl Centring {
    /// What this centring takes from each row and each column of `costs`.
    fn offsets(&self, costs: &dyn Costs) -> [Vec<f64>; 2] {
        let (sources, targets) = costs.shape();
        match (self, costs.structure()) {
            // With the shift s between the centres, |s + u − v|² is |u − v|² + (|s|² + 2s·u) − 2s·v.
            (Self::Centres(centres), Structure::Clouds(clouds)) => {
                let shift = Vec::from_iter(centres[0].iter().zip(&centres[1]).map(|(x, y)| x - y));
                [(Side::Source, dot(&shift, &shift), 2.0), (Side::Target, 0.0, -2.0)].map(
                    |(side, constant, factor)| {
                        let offset = |point: &[f64]| {
                            let terms = point.iter().zip(&centres[side]).zip(&shift);
                            constant + factor * terms.map(|((x, c), s)| (x - c) * s).sum::<f64>()
                        };
                        clouds.coordinates(side).chunks(shift.len()).map(offset).collect()
                    },
                )
            }
            (Self::Offsets(offsets), _) => offsets.clone(),
            _ => [vec![0.0; sources], vec![0.0; targets]],
        }
    }

    /// The result of `problem` on `costs`, from a call of `solve` on the centred costs and the problem for those.
    pub(crate) fn around(
        &self,
        costs: &dyn Costs,
        problem: Problem<'_>,
        solve: impl FnOnce(&dyn Costs, Problem<'_>) -> Result<Solution, Error>,
    ) -> Result<Solution, Error> {
        let marginals = problem.marginals;
        let offsets = self.offsets(costs);
        let means = Side::BOTH.map(|side| dot(&marginals.side(side).shares, &offsets[side]));
        // A start that the driver fitted is centred already, but the caller's own potential is not.
        let shifted = problem.start.filter(|start| start.epsilon.is_none()).map(|start| {
            Start::from_target_potential(
                start.potential.iter().zip(&offsets[1]).map(|(g, offset)| g - offset).collect(),
            )
        });
        let taken = marginals.mass() * (means[0] + means[1]);
        let purpose = match problem.purpose {
            Purpose::Difference(baseline) => Purpose::Difference(baseline - taken),
            purpose => purpose,
        };
        let restore = |mut centred: Solution| {
            // A plan that is formed from f and g has their rounding too. The error counts that where it has room.
            let sizes = magnitude(marginals.source_shares(), &offsets[0])
                + magnitude(marginals.target_shares(), &offsets[1]);
            let error = centred.marginal_error + rounding_bound(2.0 * sizes, centred.epsilon);
            if error <= problem.tolerance {
                centred.marginal_error = error;
            }
            let mut solution = centred.clone();
            // The offsets are split as the potentials are, so that ⟨a, f⟩ = ⟨b, g⟩.
            let ratio = marginals.source.total / marginals.target.total;
            let split = (means[1] - ratio * means[0]) / (1.0 + ratio);
            let potentials = [&mut solution.source_potential, &mut solution.target_potential];
            for ((potential, offsets), split) in
                potentials.into_iter().zip(&offsets).zip([split, -split])
            {
                potential
                    .iter_mut()
                    .zip(offsets)
                    .for_each(|(value, offset)| *value += offset + split);
            }
            solution.value += taken;
            solution.transport_cost += taken;
            solution.centred =
                Some(Box::new(CentredSolution { centring: self.clone(), solution: centred }));
            solution
        };
        let start = shifted.as_ref().or(problem.start);
        match solve(&Centred::new(costs, Some(self)), Problem { start, purpose, ..problem }) {
            Err(Error::NotConverged { reason, tolerance, may_be_infeasible, last }) => {
                let last = Box::new(restore(*last));
                Err(Error::NotConverged { reason, tolerance, may_be_infeasible, last })
            }
            result => result.map(restore),
        }
    }
}

impl Solution {
    /// The solution from which to form the laws of the points on `side`, and `costs` towards them centred to match.
    pub(crate) fn centred_towards<C: Costs>(&self, side: Side, costs: C) -> (&Self, Centred<C>) {
        let costs =
            Centred::towards(side, costs, self.centred.as_ref().map(|centred| &centred.centring));
        let centred = self.centred.as_ref().filter(|_| costs.is_changed());
        (centred.map_or(self, |centred| &centred.solution), costs)
    }
}
