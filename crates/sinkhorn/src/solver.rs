//! A solve on this machine, and the geometry that it takes.

use std::ops::ControlFlow;

use crate::driver::{Budget, Purpose, feasibility};
use crate::geometry::separable::Separable;
use crate::geometry::sparse::Sparse;
use crate::problem::centring::{Centred, Centring};
use crate::solution::plan::with_checksums;
use crate::{
    Costs, Error, Geometry, Marginals, Options, Progress, Solution, Start, Structure, Tiled,
};

/// Finds the plan P with the given marginals that minimises ⟨P, C⟩ + ε·KL(P | a⊗b).
///
/// Fails on bad input, which is named with its position and value; with [`Error::Infeasible`] if the
/// forbidden pairs leave no plan; and with [`Error::NotConverged`], which has the reason and a state that
/// resumes, if it stops short of the tolerance.
pub fn solve<C: Costs + ?Sized>(
    costs: &C,
    marginals: &Marginals,
    options: &Options,
) -> Result<Solution, Error> {
    solve_observed(costs, marginals, options, |_| ControlFlow::Continue(()))
}

/// As [`solve`], calling `observer` after each iteration. It cancels the solve by returning `Break`.
pub fn solve_observed<C: Costs + ?Sized>(
    costs: &C,
    marginals: &Marginals,
    options: &Options,
    mut observer: impl FnMut(&Progress) -> ControlFlow<()>,
) -> Result<Solution, Error> {
    let mut budget = Budget::new(&mut observer, 0.0, options.max_iterations);
    solve_for(Purpose::Solution, &costs, marginals, options, &mut budget)
}

/// As [`solve_observed`]. Before each call of `observer` for an iteration that counts, it gives `keep` a start
/// from which another solve can go on.
pub fn solve_keeping_starts<C: Costs + ?Sized>(
    costs: &C,
    marginals: &Marginals,
    options: &Options,
    mut observer: impl FnMut(&Progress) -> ControlFlow<()>,
    mut keep: impl FnMut(Start),
) -> Result<Solution, Error> {
    let mut budget = Budget::new(&mut observer, 0.0, options.max_iterations);
    budget.keep = Some(&mut keep);
    solve_for(Purpose::Solution, &costs, marginals, options, &mut budget)
}

/// A solve for some `purpose`, on centred costs where they need that.
pub(crate) fn solve_for(
    purpose: Purpose,
    costs: &dyn Costs,
    marginals: &Marginals,
    options: &Options,
    budget: &mut Budget<'_>,
) -> Result<Solution, Error> {
    costs.check_weights(marginals)?;
    let options = &*options.within_limit(costs)?;
    let mut solve = |costs: &dyn Costs, options: &Options, purpose| {
        with_checksums(costs, |costs| {
            feasibility::solve(costs, marginals, options, purpose, budget)
        })
    };
    let Some(centring) = Centring::of(costs, marginals) else {
        return solve(costs, options, purpose);
    };
    centring.around(costs, marginals, options, |options, taken| {
        let purpose = match purpose {
            Purpose::Difference(baseline) => Purpose::Difference(baseline - taken),
            _ => purpose,
        };
        solve(&Centred::new(costs, Some(&centring)), options, purpose)
    })
}

/// The best way to make passes over `costs`.
pub(crate) fn geometry_of(
    costs: &dyn Costs,
    epsilon: Option<f64>,
    memory: usize,
) -> Box<dyn Geometry + Send + '_> {
    match costs.structure() {
        Structure::Grid(grid) if grid.is_separable_at(epsilon) => Box::new(Separable::new(grid)),
        Structure::Sparse(sparse) => Box::new(Sparse::new(sparse)),
        _ => Box::new(Tiled::new(costs, memory)),
    }
}
