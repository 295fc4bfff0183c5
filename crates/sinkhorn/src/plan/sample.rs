use rand::{Rng, RngExt};
use sinkbridge_kernels::{Coupling, Cumulative, abandonable, interruption_point, memory};

use super::{Plan, Row};
use crate::blocks::joined;
use crate::{Costs, Error};

/// Fewer draws are sorted too soon to be worth interrupting.
const MANY_DRAWS: usize = 1 << 20;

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
        let pause = |order: &usize| {
            if order.is_multiple_of(1024) {
                interruption_point();
            }
        };
        // All the randomness is drawn first, so that threads cannot change a draw.
        let sources = Cumulative::new(self.solution.marginals.source_shares().iter().copied());
        memory::check_with_copies("the sample", &[count, 3])?;
        let mut draws = Vec::with_capacity(count);
        let orders = (0..count).inspect(pause);
        draws.extend(orders.map(|order| (sources.draw(rng), order, rng.random::<f64>())));
        let sort = move || {
            draws.sort_unstable_by_key(|&(row, ..)| row);
            draws
        };
        let draws = if count < MANY_DRAWS { sort() } else { abandonable(1, sort) };
        let mut pairs = vec![(0, 0); count];

        let rows: Vec<usize> = draws.chunk_by(|x, y| x.0 == y.0).map(|same| same[0].0).collect();
        let finish = |found: &mut Vec<usize>, row: Row<'_>| {
            let targets = Cumulative::new(row.entries.iter().copied());
            let later = draws[draws.partition_point(|draw| draw.0 < row.index)..].iter();
            let own = later.take_while(|draw| draw.0 == row.index).inspect(|draw| pause(&draw.1));
            found.extend(own.map(|draw| row.column(targets.quantile(draw.2))));
        };
        let columns = self.fold_rows(&rows, Vec::new, finish, joined)?;
        for (&(row, order, _), column) in draws.iter().zip(columns) {
            pause(&order);
            pairs[order] = (row, column);
        }
        Ok(pairs)
    }
}
