//! Two margins with no axis in common are a transport problem, with the costs −ln(seed) at ε = 1.

use sinkbridge_kernels::memory;

use super::fit::{Outcome, Run};
use super::{Error, Problem, Progress, Stop};
use crate::{Failure, Marginals, Options, Side, Solution, SparseCosts, solve_observed};

/// A seed whose cells differ by more than this factor is as hard to fit as one with zeros.
const WIDE_RANGE: f64 = 1e9;

impl Problem {
    /// Whether this is a two-way table whose zeros can make plain fitting slow or hopeless.
    pub(super) fn needs_solver(&self) -> bool {
        let [rows, columns] = &self.targets[..] else { return false };
        let least = self.cells.iter().copied().fold(f64::INFINITY, f64::min);
        let is_even =
            self.shape.is_some() && self.cells.iter().all(|&cell| cell < WIDE_RANGE * least);
        rows.shared_axes(columns).is_empty() && !is_even
    }

    pub(super) fn solve_two_way(&mut self, run: &mut Run<'_>) -> Result<Outcome, Error> {
        memory::check_with_copies("the allowed pairs", &[self.cells.len(), 3])?;
        let [rows, columns] = [&self.targets[0], &self.targets[1]];
        let places = || rows.projection.cell_entries().zip(columns.projection.cell_entries());
        let costs = allowed_pairs(places().zip(self.cells.iter().copied()));
        let result = Marginals::new(&rows.totals, &columns.totals)
            .and_then(|marginals| solve_pairs(costs, &marginals, run));
        let (solution, reason) = match result {
            Ok(solution) => (solution, Failure::PrecisionLimit),
            Err(crate::Error::NotConverged { reason, last, .. }) => (*last, reason),
            Err(error) => return Err(self.translate(error)),
        };
        run.iterations = solution.iterations();
        let potentials = solution.bridge_potentials();
        for ((row, column), cell) in places().zip(&mut self.cells).filter(|(_, cell)| **cell > 0.0)
        {
            *cell = (cell.ln() - potentials.source[row] - potentials.target[column]).exp();
        }
        Ok((self.table().all_sums(), Stop::Short(reason)))
    }

    /// An error of the finite solver, in terms of the margins.
    fn translate(&self, error: crate::Error) -> Error {
        match error {
            crate::Error::Infeasible { side, points, partners, mass, capacity } => {
                let margin = usize::from(side == Side::Target);
                Error::Infeasible {
                    entries: self.entries(margin, points),
                    partners: (!partners.is_empty()).then(|| self.entries(1 - margin, partners)),
                    mass,
                    capacity,
                }
            }
            crate::Error::Input(error) => Error::Input(error),
            other => Error::Solver(Box::new(other)),
        }
    }
}

/// The row, column and cost of each pair that has a positive cell, once and in order.
fn allowed_pairs(cells: impl Iterator<Item = ((usize, usize), f64)>) -> Vec<(usize, usize, f64)> {
    let mut cells: Vec<_> = cells.filter(|&(_, cell)| cell > 0.0).collect();
    cells.sort_by_key(|&(place, _)| place);
    let pair = |same: &[((usize, usize), f64)]| {
        let (row, column) = same[0].0;
        (row, column, -same.iter().map(|(_, cell)| cell).sum::<f64>().ln())
    };
    cells.chunk_by(|x, y| x.0 == y.0).map(pair).collect()
}

fn solve_pairs(
    pairs: Vec<(usize, usize, f64)>,
    marginals: &Marginals,
    run: &mut Run<'_>,
) -> Result<Solution, crate::Error> {
    let costs = SparseCosts::new(marginals.shape(), pairs)?;
    let Run { tolerance, max_iterations, .. } = *run;
    let options = Options { epsilon: Some(1.0), tolerance, max_iterations, ..Options::default() };
    solve_observed(
        &costs,
        marginals,
        &options,
        |&crate::Progress { iterations, marginal_error, .. }| {
            (run.observer)(&Progress { iterations, marginal_error })
        },
    )
}
