//! The plan of a solution, formed a row at a time.

use faer::{Mat, MatMut, MatRef};
use rand::{Rng, RngExt};
use sinkbridge_kernels::{Coupling, Cumulative, Error as InputError, Position};
use sinkbridge_simd::{add_scaled, dot, gibbs_row};

use crate::blocks::{Blocks, added, joined};
use crate::marginals::{masked, support};
use crate::{Costs, Error, Solution, Structure};

/// The plan P of a [`Solution`]. Only [`to_dense`](Self::to_dense) takes more than linear memory.
///
/// Each method fails with [`Error::CostsChanged`] if the rows that it forms do not have the sums
/// that the solve verified.
pub struct Plan<'a, C: ?Sized> {
    solution: &'a Solution,
    costs: &'a C,
    /// g, with −∞ for absent targets.
    target_potential: Vec<f64>,
    /// The weights b.
    target_weights: Vec<f64>,
    blocks: Blocks,
    /// Whether to keep the digits that rounding takes from f + g.
    exact_sums: bool,
}

impl<'a, C: Costs + ?Sized> Plan<'a, C> {
    pub(crate) fn new(solution: &'a Solution, costs: &'a C) -> Self {
        let target = &solution.marginals.target;
        Self {
            solution,
            costs,
            target_potential: masked(&solution.target_potential, &target.shares),
            target_weights: target.shares.iter().map(|share| share * target.total).collect(),
            blocks: Blocks::new(costs.shape()),
            exact_sums: false,
        }
    }

    /// Calls `visit` with the position of each of `rows` and that row of P over its weight a_i, and
    /// returns the L1 error of their sums, relative to the total mass.
    fn visit_rows(&self, rows: &[usize], mut visit: impl FnMut(usize, &[f64])) -> f64 {
        let Solution { source_potential, epsilon, marginals, .. } = self.solution;
        let mut entries = vec![0.0; self.target_weights.len()];
        let (mut surpluses, zeros, mut error) = (entries.clone(), entries.clone(), 0.0);
        self.costs.visit_rows(rows, &mut |position, costs| {
            let (row, f) = (rows[position], source_potential[rows[position]]);
            let terms = surpluses.iter_mut().zip(self.target_potential.iter().zip(costs));
            if self.exact_sums {
                terms.for_each(|(surplus, (&g, cost))| {
                    *surplus = (f + g - cost) + lost_in_sum(f, g)
                });
            } else {
                terms.for_each(|(surplus, (g, cost))| *surplus = f + g - cost);
            }
            let sums = gibbs_row(
                &mut entries,
                &self.target_weights,
                &surpluses,
                &zeros,
                0.0,
                epsilon.recip(),
            );
            error += marginals.source.shares[row] * (sums.mass - 1.0).abs();
            visit(position, &entries);
        });
        error
    }

    /// Visits each block of `rows`, with an accumulator from `begin`. Returns the merged
    /// accumulators, and the error of the row sums.
    fn fold_rows<T: Send>(
        &self,
        rows: &[usize],
        begin: impl Fn() -> T + Sync,
        visit: impl Fn(&mut T, usize, &[f64]) + Sync,
        merge: impl Fn(T, T) -> T + Sync,
    ) -> (T, f64) {
        let work = |rows: &mut &[usize]| {
            let mut state = begin();
            let error = self.visit_rows(rows, |at, entries| visit(&mut state, rows[at], entries));
            (state, error)
        };
        let merge =
            |first: (T, f64), second: (T, f64)| (merge(first.0, second.0), first.1 + second.1);
        self.blocks
            .fold(rows.chunks(self.blocks.rows), work, merge)
            .unwrap_or_else(|| (begin(), 0.0))
    }

    fn check_unchanged(&self, row_error: f64) -> Result<(), Error> {
        if row_error > self.solution.row_error + 1e-12 { Err(Error::CostsChanged) } else { Ok(()) }
    }

    fn sources(&self) -> Vec<usize> {
        support(self.solution.marginals.source_shares())
    }

    fn source_weight(&self, row: usize) -> f64 {
        self.solution.marginals.source.shares[row] * self.solution.mass()
    }

    /// See [`Geometry::plan_marginals`](crate::Geometry::plan_marginals).
    pub(crate) fn marginal_shares(mut self, exact_sums: bool) -> [Vec<f64>; 2] {
        self.exact_sums = exact_sums;
        let (sources, targets) = self.costs.shape();
        let shares = self.solution.marginals.source_shares();
        let ((sums, columns), _) = self.fold_rows(
            &self.sources(),
            || (Vec::new(), vec![0.0; targets]),
            |(sums, columns), row, entries| {
                sums.push((row, shares[row] * entries.iter().sum::<f64>()));
                add_scaled(columns, shares[row], entries);
            },
            |first, second| (joined(first.0, second.0), added(first.1, second.1)),
        );
        let mut rows = vec![0.0; sources];
        sums.into_iter().for_each(|(row, sum)| rows[row] = sum);
        [rows, columns]
    }

    /// The whole matrix P. Fails if it cannot be allocated.
    pub fn to_dense(&self) -> Result<Mat<f64>, Error> {
        let (sources, targets) = self.costs.shape();
        let bytes = sources as u128 * targets as u128 * size_of::<f64>() as u128;
        let mut plan = Mat::new();
        plan.try_reserve(sources, targets)
            .map_err(|_| InputError::TooLarge { what: "the plan", bytes })?;
        plan.resize_with(sources, targets, |_, _| 0.0);
        self.write_dense(plan.as_mut())?;
        Ok(plan)
    }

    /// Writes P to `plan`, which must have its shape. Row-major order is the fastest.
    pub fn write_dense(&self, plan: MatMut<'_, f64>) -> Result<(), Error> {
        let (sources, targets) = self.costs.shape();
        InputError::check_size("plan", "rows", plan.nrows(), sources)?;
        InputError::check_size("plan", "columns", plan.ncols(), targets)?;
        let (rows, mut outputs) = (self.sources(), Vec::new());
        for (mut output, &share) in plan.row_iter_mut().zip(self.solution.marginals.source_shares())
        {
            if share > 0.0 { outputs.push(output) } else { output.fill(0.0) }
        }
        let items = rows.chunks(self.blocks.rows).zip(outputs.chunks_mut(self.blocks.rows));
        let write = |(rows, outputs): &mut (&[usize], &mut [faer::RowMut<'_, f64>])| {
            self.visit_rows(rows, |at, entries| {
                let weight = self.source_weight(rows[at]);
                let pairs = outputs[at].as_mut().iter_mut().zip(entries);
                pairs.for_each(|(output, entry)| *output = weight * entry);
            })
        };
        self.check_unchanged(self.blocks.fold(items, write, |x, y| x + y).unwrap_or(0.0))
    }

    /// Pv. Fails unless `v` is finite and has a row for each target.
    pub fn apply(&self, v: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        let (sources, targets) = self.costs.shape();
        check_operand("v", v, targets)?;
        if let Structure::Grid(grid) = self.costs.structure() {
            return Ok(grid.apply(self.solution, v, false));
        }
        let (v, rows) = (v.to_owned(), self.sources());
        let multiply = |products: &mut Vec<f64>, row, entries: &[f64]| {
            let weight = self.source_weight(row);
            products.extend((0..v.ncols()).map(|k| weight * dot(entries, v.col_as_slice(k))));
        };
        let (products, row_error) = self.fold_rows(&rows, Vec::new, multiply, joined);
        self.check_unchanged(row_error)?;
        let products = MatRef::from_row_major_slice(&products, rows.len(), v.ncols());
        let mut result = Mat::zeros(sources, v.ncols());
        for (&row, product) in rows.iter().zip(products.row_iter()) {
            result.row_mut(row).copy_from(product);
        }
        Ok(result)
    }

    /// P'u. Fails unless `u` is finite and has a row for each source.
    pub fn apply_transpose(&self, u: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        let (sources, targets) = self.costs.shape();
        check_operand("u", u, sources)?;
        if let Structure::Grid(grid) = self.costs.structure() {
            return Ok(grid.apply(self.solution, u, true));
        }
        let accumulate = |sums: &mut Vec<f64>, row, entries: &[f64]| {
            for (column, factor) in sums.chunks_mut(targets).zip(u.row(row).iter()) {
                add_scaled(column, self.source_weight(row) * factor, entries);
            }
        };
        let begin = || vec![0.0; targets * u.ncols()];
        let (sums, row_error) = self.fold_rows(&self.sources(), begin, accumulate, added);
        self.check_unchanged(row_error)?;
        Ok(MatRef::from_column_major_slice(&sums, targets, u.ncols()).to_owned())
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
        // All the randomness is drawn first, so that threads cannot change a draw.
        let sources = Cumulative::new(self.solution.marginals.source_shares().iter().copied());
        let mut draws = InputError::reserve("the sample", count as u128)?;
        draws.extend((0..count).map(|order| (sources.draw(rng), order, rng.random::<f64>())));
        draws.sort_unstable_by_key(|&(row, ..)| row);
        let mut pairs = InputError::reserve("the sample", count as u128)?;
        pairs.resize(count, (0, 0));

        let rows: Vec<usize> = draws.chunk_by(|x, y| x.0 == y.0).map(|same| same[0].0).collect();
        let finish = |found: &mut Vec<usize>, row, entries: &[f64]| {
            let targets = Cumulative::new(entries.iter().copied());
            let of_row = draws[draws.partition_point(|draw| draw.0 < row)..].iter();
            found.extend(
                of_row.take_while(|draw| draw.0 == row).map(|draw| targets.quantile(draw.2)),
            );
        };
        let (columns, row_error) = self.fold_rows(&rows, Vec::new, finish, joined);
        self.check_unchanged(row_error)?;
        for (&(row, order, _), column) in draws.iter().zip(columns) {
            pairs[order] = (row, column);
        }
        Ok(pairs)
    }
}

fn check_operand(
    argument: &'static str,
    operand: MatRef<'_, f64>,
    rows: usize,
) -> Result<(), InputError> {
    InputError::check_size(argument, "rows", operand.nrows(), rows)?;
    InputError::check_values(argument, Position::of_matrix(operand), "finite", f64::is_finite)
}

/// What rounding takes from x + y (Knuth's two-sum).
fn lost_in_sum(x: f64, y: f64) -> f64 {
    let kept = (x + y) - x;
    (x - ((x + y) - kept)) + (y - kept)
}
