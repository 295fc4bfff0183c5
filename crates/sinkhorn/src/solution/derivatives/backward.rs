//! The gradients of one function of the plan, and the standard errors that they give.

use faer::mat::AsMatRef;
use faer::{Mat, MatRef};
use sinkbridge_kernels::Error as InputError;
use sinkbridge_simd::dot;

use super::system::times;
use super::{CostChange, Linearised};
use crate::{Costs, Error, Side, Solution};

/// The gradients of a function of the plan.
#[derive(Clone, Debug)]
pub struct PlanGradients {
    /// By the weights a and b.
    pub weights: [Vec<f64>; 2],
    /// By the costs.
    pub costs: Mat<f64>,
}

impl<C: Costs + ?Sized> Linearised<'_, C> {
    /// The gradients of a function of the plan, from its `gradient` G by the entries of the plan. This is the backward pass of
    /// automatic differentiation.
    pub fn pull_back(&self, gradient: impl AsMatRef<T = f64>) -> Result<PlanGradients, Error> {
        let slopes = CostChange::matrix(gradient)?;
        self.check_shape("the gradient", slopes.shape())?;
        let (weights, adjoint) = self.pull_back_rows(&|i, row| slopes.write_row(i, row))?;
        let ((sources, targets), [r, c]) = (self.costs.shape(), self.shares());
        let scale = self.solution.mass() / self.solution.epsilon;
        let [entries, _] = self.sum_rows(|i, ratios, row, _| {
            slopes.write_row(i, row);
            (0..targets)
                .map(|j| scale * r[i] * c[j] * ratios[j] * (adjoint[0][i] + adjoint[1][j] - row[j]))
                .collect()
        });
        Ok(PlanGradients {
            weights,
            costs: MatRef::from_row_major_slice(&entries, sources, targets).to_owned(),
        })
    }

    /// The gradients of the [`transport_cost`](Solution::transport_cost) by the weights.
    pub fn transport_cost_gradients(&self) -> Result<[Vec<f64>; 2], Error> {
        let write = |i: usize, row: &mut [f64]| {
            self.costs.visit_rows(&[i], &mut |_, costs| row.copy_from_slice(costs));
            row.iter_mut().filter(|cost| cost.is_infinite()).for_each(|cost| *cost = 0.0);
        };
        Ok(self.pull_back_rows(&write)?.0)
    }

    /// The gradients of ⟨G, P⟩ by the weights, for the G whose rows `write` gives, and the solution of the adjoint system.
    #[expect(clippy::type_complexity, reason = "an alias would hide that these are pairs")]
    fn pull_back_rows(
        &self,
        write: &(dyn Fn(usize, &mut [f64]) + Sync),
    ) -> Result<([Vec<f64>; 2], [Vec<f64>; 2]), Error> {
        let [r, c] = self.shares();
        let means = |adjoint: &[Vec<f64>; 2]| {
            self.sum_rows(|i, ratios, row, columns| {
                write(i, row);
                let mut mean = 0.0;
                for j in 0..row.len() {
                    mean += ratios[j] * c[j] * (row[j] - adjoint[1][j]);
                    columns[j] += ratios[j] * r[i] * (row[j] - adjoint[0][i]);
                }
                vec![mean]
            })
        };
        let plain = means(&[vec![0.0; r.len()], vec![0.0; c.len()]]);
        let adjoint = self.solve(&plain)?;
        let mut gradients = means(&adjoint);
        for side in Side::BOTH {
            let gradient = &mut gradients[side];
            *gradient = times(gradient, &self.survivals(side));
            if self.solution.penalty().is_exact() {
                let shift = 0.5 * dot(r, &plain[0]) - dot(self.shares()[side], gradient);
                gradient.iter_mut().for_each(|slope| *slope += shift);
            }
            self.solution.given().side(side).through_normalization(gradient);
        }
        Ok((gradients, adjoint))
    }
}

impl Solution {
    /// The standard error of the [`value`](Self::value) at a fixed ε and ρ, if each point is an independent draw (F4). For weights
    /// that count draws, as in a histogram, give the number of `draws` on that side.
    pub fn standard_error(&self, draws: [Option<f64>; 2]) -> Result<f64, Error> {
        self.standard_error_of(&self.weight_gradients(), draws)
    }

    /// As [`standard_error`](Self::standard_error), for any figure that has these `gradients` by the weights. Fails unless they
    /// fit, and the `draws` are positive.
    pub fn standard_error_of(
        &self,
        gradients: &[Vec<f64>; 2],
        draws: [Option<f64>; 2],
    ) -> Result<f64, Error> {
        let mut variance = 0.0;
        for side in Side::BOTH {
            let (weights, gradient) = (self.given().side(side), &gradients[side]);
            InputError::check_size(
                "the gradients",
                "entries",
                gradient.len(),
                weights.shares.len(),
            )?;
            draws[side].map(|count| InputError::check_positive("draws", count)).transpose()?;
            let (mean, total) =
                (dot(&weights.shares, gradient), weights.normalized_from.unwrap_or(weights.total));
            for (&share, slope) in
                weights.shares.iter().zip(gradient).filter(|point| *point.0 > 0.0)
            {
                variance += share
                    * draws[side].map_or(share, f64::recip)
                    * (total * (slope - mean)).powi(2);
            }
        }
        Ok(variance.sqrt())
    }
}
