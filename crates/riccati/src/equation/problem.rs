use faer::{Mat, MatRef, Par};
use sinkbridge_dense::{self as dense, Fault, Lu, power_of_two_below};

use super::expansion::Expansion;
use super::outputs::OutputForm;
use super::{RiccatiEquation, RiccatiSolution};
use crate::balance::{Couplings, reciprocals, rescale, root_sizes};
use crate::error::finite;
use crate::{Error, Time};

/// A checked equation, in units that balance it.
#[derive(Clone, Debug)]
pub(super) struct Problem {
    pub(super) a: Mat<f64>,
    pub(super) b: Mat<f64>,
    pub(super) q: Mat<f64>,
    pub(super) r: Mat<f64>,
    pub(super) s: Mat<f64>,
    pub(super) time: Time,
    /// The pole of the Cayley transform in continuous time, relative to the usual one.
    pub(super) pole: f64,
    pub(super) par: Par,
    pub(super) state_units: Vec<f64>,
}

/// The sizes that the units of an equation are chosen from.
pub(super) struct Scales {
    pub(super) input_units: Vec<f64>,
    /// How strongly the inputs, in those units, move each state.
    driven: Vec<f64>,
    /// How strongly the cost weighs each state.
    observed: Vec<f64>,
}

impl Scales {
    fn new(time: Time, equation: &RiccatiEquation<'_>) -> Self {
        let (RiccatiEquation { a, b, q, r, .. }, s) = (*equation, equation.cross_weight());
        let (mut observed, mut costs) = (root_sizes(q), root_sizes(r));
        if time == Time::Discrete {
            for (k, cost) in costs.iter_mut().enumerate() {
                *cost = cost_with_effect(*cost, a, b.subcols(k, 1), &observed);
            }
        }
        let input_units =
            Vec::from_iter(costs.iter().map(|&cost| power_of_two_below(cost).recip()));
        let largest = |matrix: MatRef<'_, f64>, i| {
            let entries = matrix.row(i).iter().zip(&input_units);
            entries.map(|(entry, unit)| f64::abs(entry * unit)).fold(0.0, f64::max)
        };
        let driven = Vec::from_iter((0..a.nrows()).map(|i| largest(b, i)));
        observed.iter_mut().enumerate().for_each(|(i, size)| *size += largest(s, i));
        Self { input_units, driven, observed }
    }

    pub(super) fn couplings<'a>(
        &'a self,
        time: Time,
        transition: MatRef<'a, f64>,
    ) -> Couplings<'a> {
        Couplings {
            time,
            transition,
            driven: &self.driven,
            observed: &self.observed,
            is_covariance: false,
        }
    }
}

/// Checks `equation`, balances it and solves it.
pub(super) fn solve(
    time: Time,
    equation: &RiccatiEquation<'_>,
    par: Par,
) -> Result<RiccatiSolution, Error> {
    let RiccatiEquation { a, b, .. } = *equation;
    let (states, inputs) = (dense::check_square("a", a)?, b.ncols());
    dense::check_matrix("b", b, (states, inputs))?;
    let q = dense::check_symmetric("q", equation.q, states)?;
    let r = dense::check_symmetric("r", equation.r, inputs)?;
    dense::check_matrix("s", equation.cross_weight(), (states, inputs))?;

    let checked = RiccatiEquation { q: q.as_ref(), r: r.as_ref(), ..*equation };
    let scales = Scales::new(time, &checked);
    match OutputForm::new(time, &checked, &scales, par) {
        Some(form) => {
            let equation = form.equation();
            form.restore(solve_balanced(time, &equation, &Scales::new(time, &equation), par)?)
        }
        None => solve_balanced(time, &checked, &scales, par),
    }
}

fn solve_balanced(
    time: Time,
    equation: &RiccatiEquation<'_>,
    scales: &Scales,
    par: Par,
) -> Result<RiccatiSolution, Error> {
    let (RiccatiEquation { a, b, q, r, .. }, s) = (*equation, equation.cross_weight());
    let input_units = &scales.input_units;
    let in_units = |state_units: &[f64]| {
        let inverses = reciprocals(state_units);
        let balanced =
            |rows, matrix, columns| finite("the scaling", rescale(rows, matrix, columns));
        let problem = Problem {
            a: balanced(&inverses, a, state_units)?,
            b: balanced(&inverses, b, input_units)?,
            q: balanced(state_units, q, state_units)?,
            r: balanced(input_units, r, input_units)?,
            s: balanced(state_units, s, input_units)?,
            time,
            pole: 1.0,
            par,
            state_units: state_units.to_vec(),
        };
        if time == Time::Continuous && Lu::new(problem.r.clone(), par).is_none() {
            return Err(Fault::Singular.of("r").into());
        }
        Ok((problem.solve()?, problem))
    };
    let residual = |(found, problem): &(Expansion, Problem)| problem.given_residual(found);
    let (found, problem) = scales.couplings(time, a).solve(in_units, residual)?;
    problem.solution(found, input_units)
}

impl Problem {
    /// The solution that `found` holds, in the caller's units.
    fn solution(&self, found: Expansion, input_units: &[f64]) -> Result<RiccatiSolution, Error> {
        let inverses = reciprocals(&self.state_units);
        Ok(RiccatiSolution {
            matrix: finite("the solution", rescale(&inverses, found.guess.as_ref(), &inverses))?,
            residual: found.residual.norm_l2() / found.term_size.max(f64::MIN_POSITIVE),
            gain: finite("the gain", rescale(input_units, found.gain.as_ref(), &inverses))?,
            closed_loop: found.closed_loop,
            time: self.time,
            par: self.par,
        })
    }
}

/// The rough size of the root of R + B'XB for one input, whose own `cost` may be zero: it adds the
/// cost of the states that the input's `effect` reaches first.
fn cost_with_effect(
    cost: f64,
    a: MatRef<'_, f64>,
    effect: MatRef<'_, f64>,
    observed: &[f64],
) -> f64 {
    let mut effect = effect.to_owned();
    for _ in observed {
        let seen = effect.col_as_slice(0).iter().zip(observed).map(|(x, weight)| x.abs() * weight);
        let total = seen.fold(cost, f64::max);
        if total > 0.0 {
            return total;
        }
        effect = dense::product(a, &effect, Par::Seq);
    }
    0.0
}
