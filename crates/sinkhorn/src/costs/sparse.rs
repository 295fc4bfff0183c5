//! Costs of which only the allowed pairs are listed.

use std::borrow::Cow;
use std::ops::Range;

use sinkbridge_kernels::{Error as InputError, Position};

use crate::parallel::Blocks;
use crate::{Costs, Error, Structure};

fn is_fit(size: usize) -> bool {
    (1..u32::MAX as usize).contains(&size)
}

/// The costs of the allowed pairs, row by row. Every other pair is forbidden. A solve takes time and memory
/// in proportion to the pairs.
#[derive(Clone, Debug, PartialEq)]
pub struct SparseCosts<'a> {
    pub(crate) targets: usize,
    /// Where the pairs of each row begin, and where the last end.
    pub(crate) starts: Cow<'a, [usize]>,
    pub(crate) columns: Cow<'a, [u32]>,
    pub(crate) costs: Cow<'a, [f64]>,
}

impl<'a> SparseCosts<'a> {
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
        let fits = |size| is_fit(size as usize);
        InputError::check_values(
            "the shape of cost",
            Position::of_vector(&sizes),
            "from 1 to 2³² − 2",
            fits,
        )?;
        let mut pairs = pairs.into_iter();
        let mut sparse = Self {
            targets,
            starts: InputError::reserve("the rows of cost", sources as u128 + 1)?.into(),
            columns: InputError::reserve("the pairs", pairs.size_hint().0 as u128)?.into(),
            costs: InputError::reserve("the pairs", pairs.size_hint().0 as u128)?.into(),
        };
        // A forbidden pair is not stored, but may yet be given again out of order.
        let (mut last, mut forbidden) = (None, Vec::new());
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
                let end = sparse.count();
                sparse.starts.to_mut().push(end);
                let mut all = Vec::from_iter(
                    sparse.pairs().chain(forbidden).chain([(row, column, cost)]).chain(pairs),
                );
                all.sort_unstable_by_key(|&(row, column, _)| (row, column));
                return Self::new((sources, targets), all);
            }
            last = Some((row, column));
            if cost.is_finite() {
                let end = sparse.count();
                sparse.starts.to_mut().resize(row + 1, end);
                sparse.columns.to_mut().push(column as u32);
                sparse.costs.to_mut().push(cost);
            } else {
                InputError::check_costs("cost", [(Position::Entry(row, column), cost)])?;
                forbidden.push((row, column, cost));
            }
        }
        let end = sparse.count();
        sparse.starts.to_mut().resize(sources + 1, end);
        Ok(sparse)
    }

    /// As [`new`](Self::new), from the compressed sparse row form: the pairs of row i stand from `starts[i]`
    /// to `starts[i + 1]`. They are not copied if their columns rise and their costs are finite. Fails also
    /// unless the starts rise from 0 to the number of pairs.
    pub fn from_rows(
        (sources, targets): (usize, usize),
        starts: &'a [usize],
        columns: &'a [u32],
        costs: &'a [f64],
    ) -> Result<Self, Error> {
        InputError::check_size(
            "the row starts",
            "entries",
            starts.len(),
            sources.saturating_add(1),
        )?;
        InputError::check_size("the costs", "entries", costs.len(), columns.len())?;
        if starts[0] != 0 || starts[sources] != costs.len() || !starts.is_sorted() {
            return Err(Error::Unsupported(
                "the row starts must rise from 0 to the number of pairs",
            ));
        }
        let sparse =
            Self { targets, starts: starts.into(), columns: columns.into(), costs: costs.into() };
        let is_tidy = |row: usize| {
            let (columns, costs) = sparse.row(row);
            columns.last().is_none_or(|&last| (last as usize) < targets)
                && columns.windows(2).fold(true, |rises, pair| rises & (pair[0] < pair[1]))
                && costs.iter().fold(true, |finite, cost| finite & cost.is_finite())
        };
        if is_fit(sources) && is_fit(targets) && (0..sources).all(is_tidy) {
            return Ok(sparse);
        }
        Self::new((sources, targets), sparse.pairs())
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

    pub(crate) fn uses_threads(&self) -> bool {
        crate::uses_threads(self.shape()) && crate::uses_threads((self.count(), 8))
    }

    /// The blocks of rows for the threads. Each has sums for all the columns, so they are few.
    pub(crate) fn blocks(&self) -> Blocks {
        let threaded = self.uses_threads();
        let count = (self.count() / (4 * self.targets)).clamp(1, 32).next_multiple_of(2);
        Blocks::threaded_if(threaded).at_most(if threaded { count } else { 1 }, self.shape().0)
    }
}

impl Costs for SparseCosts<'_> {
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

    fn visit_definition(&self, visit: &mut dyn FnMut(&[f64])) {
        for (columns, costs) in (0..self.shape().0).map(|row| self.row(row)) {
            visit(&Vec::from_iter(columns.iter().map(|&column| f64::from(column))));
            visit(costs);
        }
    }
}
