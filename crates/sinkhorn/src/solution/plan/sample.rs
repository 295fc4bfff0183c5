//! Random pairs from the plan.

use rand::{Rng, RngExt};
use sinkbridge_kernels::{Coupling, Cumulative, interruption_point, memory};

use super::{Plan, Row};
use crate::parallel::joined;
use crate::{Costs, Error};

/// So many draws take well under a millisecond, and asking after each would slow them.
const DRAWS_BETWEEN_PAUSES: usize = 1024;

impl<C: Costs + ?Sized> Plan<'_, C> {
    /// One target for each source, drawn from its row. Unlike independent pairs, these leave no source out. Fails
    /// if one has no allowed partner.
    pub fn sample_partners<R: Rng + ?Sized>(&self, rng: &mut R) -> Result<Vec<usize>, Error> {
        let rows = Vec::from_iter(0..self.costs.shape().0);
        let draws = Vec::from_iter(rows.iter().map(|_| rng.random::<f64>()));
        let draw = |found: &mut Vec<_>, row: Row<'_>| {
            let targets = Cumulative::new(row.entries.iter().copied());
            let has_partner = row.entries.iter().any(|&entry| entry > 0.0);
            found.push(has_partner.then(|| row.column(targets.quantile(draws[row.index]))));
        };
        let found =
            self.fold_rows(&rows, Vec::new, draw, joined)?.into_iter().collect::<Option<_>>();
        found.ok_or(Error::Unsupported("a source has no allowed partner to draw"))
    }
}

impl<C: Costs + ?Sized> Coupling for Plan<'_, C> {
    type Point = usize;
    type Error = Error;

    /// Draws pairs of indices. Each row that is drawn is formed once.
    fn sample_pairs<R: Rng + ?Sized>(
        &self,
        count: usize,
        rng: &mut R,
    ) -> Result<Vec<(usize, usize)>, Error> {
        let pause = |order: usize| {
            if order.is_multiple_of(DRAWS_BETWEEN_PAUSES) {
                interruption_point();
            }
        };
        // All the randomness is drawn first, so that threads cannot change a draw. Each source gets the places of
        // its pairs in the sample, and a uniform number for each.
        let sources = Cumulative::new(self.solution.marginals.source_shares().iter().copied());
        memory::check_with_copies("the sample", &[count, 3])?;
        let mut draws = vec![Vec::new(); self.costs.shape().0];
        for order in 0..count {
            pause(order);
            draws[sources.draw(rng)].push((order, rng.random::<f64>()));
        }
        let rows = Vec::from_iter((0..draws.len()).filter(|&row| !draws[row].is_empty()));
        let draw_targets = |columns: &mut Vec<usize>, row: Row<'_>| {
            let targets = Cumulative::new(row.entries.iter().copied());
            for &(order, uniform) in &draws[row.index] {
                pause(order);
                columns.push(row.column(targets.quantile(uniform)));
            }
        };
        let columns = self.fold_rows(&rows, Vec::new, draw_targets, joined)?;
        let places = rows.iter().flat_map(|&row| draws[row].iter().map(move |draw| (row, draw.0)));
        let mut pairs = vec![(0, 0); count];
        for ((row, order), column) in places.zip(columns) {
            pause(order);
            pairs[order] = (row, column);
        }
        Ok(pairs)
    }
}
