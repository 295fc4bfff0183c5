//! Costs of which only the allowed pairs are listed.

mod geometry;
mod spread;

use std::ops::Range;

pub use geometry::Sparse;
use sinkbridge_kernels::{Error as InputError, Position};

use crate::blocks::Blocks;
use crate::{Costs, Error, Structure};

/// The costs of the allowed pairs, row by row. Every other pair is forbidden. A solve takes time and memory
/// in proportion to the pairs.
#[derive(Clone, Debug, PartialEq)]
pub struct SparseCosts {
    targets: usize,
    /// Where the pairs of each row begin, and where the last end.
    starts: Vec<usize>,
    columns: Vec<u32>,
    costs: Vec<f64>,
}

impl SparseCosts {
    /// The costs of this `shape` with the given (source, target, cost), in any order. Those that come by
    /// rising source and target need no sorting.
    ///
    /// Fails on an empty side or one of 2³² points, a pair out of range or given twice, or a cost that is
    /// NaN or −∞.
    pub fn new(
        (sources, targets): (usize, usize),
        pairs: impl IntoIterator<Item = (usize, usize, f64)>,
    ) -> Result<Self, Error> {
        let sizes = [sources as f64, targets as f64];
        let fits = |size| (1.0..f64::from(u32::MAX)).contains(&size);
        InputError::check_values(
            "the shape of cost",
            Position::of_vector(&sizes),
            "from 1 to 2³² − 2",
            fits,
        )?;
        let mut pairs = pairs.into_iter();
        let mut sparse = Self {
            targets,
            starts: InputError::reserve("the rows of cost", sources as u128 + 1)?,
            columns: InputError::reserve("the pairs", pairs.size_hint().0 as u128)?,
            costs: InputError::reserve("the pairs", pairs.size_hint().0 as u128)?,
        };
        let mut last = None;
        while let Some((row, column, cost)) = pairs.next() {
            let refuse = |requirement| {
                InputError::check_values(
                    "cost",
                    [(Position::Entry(row, column), cost)],
                    requirement,
                    |_| false,
                )
            };
            if row >= sources || column >= targets {
                refuse("within the shape")?;
            } else if last == Some((row, column)) {
                refuse("given only once")?;
            } else if last > Some((row, column)) {
                sparse.starts.push(sparse.costs.len());
                let mut all =
                    Vec::from_iter(sparse.pairs().chain([(row, column, cost)]).chain(pairs));
                all.sort_unstable_by_key(|&(row, column, _)| (row, column));
                return Self::new((sources, targets), all);
            }
            last = Some((row, column));
            if cost.is_finite() {
                sparse.starts.resize(row + 1, sparse.costs.len());
                sparse.columns.push(column as u32);
                sparse.costs.push(cost);
            } else {
                InputError::check_costs("cost", [(Position::Entry(row, column), cost)])?;
            }
        }
        sparse.starts.resize(sources + 1, sparse.costs.len());
        Ok(sparse)
    }

    /// The source, target and cost of each allowed pair, in order.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        (0..self.starts.len() - 1).flat_map(|row| {
            let (columns, costs) = self.row(row);
            columns.iter().zip(costs).map(move |(&column, &cost)| (row, column as usize, cost))
        })
    }

    /// The number of allowed pairs.
    pub fn count(&self) -> usize {
        self.costs.len()
    }

    /// The positions of the pairs of some `rows`.
    pub(crate) fn span(&self, rows: Range<usize>) -> Range<usize> {
        self.starts[rows.start]..self.starts[rows.end]
    }

    pub(crate) fn row(&self, row: usize) -> (&[u32], &[f64]) {
        let span = self.span(row..row + 1);
        (&self.columns[span.clone()], &self.costs[span])
    }

    /// Each block has sums for all the columns, so there are few.
    pub(crate) fn blocks(&self) -> Blocks {
        let threaded = crate::uses_threads(self.shape()) && crate::uses_threads((self.count(), 8));
        let count = (self.count() / (4 * self.targets)).clamp(1, 32).next_multiple_of(2);
        Blocks::threaded_if(threaded).at_most(if threaded { count } else { 1 }, self.shape().0)
    }
}

impl Costs for SparseCosts {
    fn shape(&self) -> (usize, usize) {
        (self.starts.len() - 1, self.targets)
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        let mut dense = vec![f64::INFINITY; self.targets];
        for (position, &row) in rows.iter().enumerate() {
            let (columns, costs) = self.row(row);
            columns.iter().zip(costs).for_each(|(&column, &cost)| dense[column as usize] = cost);
            visit(position, &dense);
            columns.iter().for_each(|&column| dense[column as usize] = f64::INFINITY);
        }
    }

    fn structure(&self) -> Structure<'_> {
        Structure::Sparse(self)
    }
}
