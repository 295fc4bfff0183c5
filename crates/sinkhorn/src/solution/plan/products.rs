//! Products of the plan with vectors and matrices.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use sinkbridge_kernels::{Error as InputError, Position, memory};

use super::{Plan, Row};
use crate::parallel::{added, joined};
use crate::{Costs, Error, Structure};

/// With more columns than this, rows are gathered into tiles for a matrix product.
const FEW_COLUMNS: usize = 4;
const TILE_ROWS: usize = 32;

impl<C: Costs + ?Sized> Plan<'_, C> {
    /// Pv. Fails unless `v` is finite and has a row for each target.
    pub fn apply(&self, v: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        let (sources, targets) = self.costs.shape();
        check_operand("v", v, targets)?;
        memory::check_with_copies("the product", &[sources + targets, v.ncols()])?;
        if let Structure::Grid(grid) = self.costs.structure() {
            self.check_costs()?;
            return Ok(grid.apply(self.solution, v, false));
        }
        let [product, _] = self.products(v, Mat::zeros(sources, 0).as_ref(), |_| {})?;
        Ok(product)
    }

    /// P'u. Fails unless `u` is finite and has a row for each source.
    pub fn apply_transpose(&self, u: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        let (sources, targets) = self.costs.shape();
        check_operand("u", u, sources)?;
        memory::check_with_copies("the product", &[sources + targets, u.ncols()])?;
        if let Structure::Grid(grid) = self.costs.structure() {
            self.check_costs()?;
            return Ok(grid.apply(self.solution, u, true));
        }
        let [_, product] = self.products(Mat::zeros(targets, 0).as_ref(), u, |_| {})?;
        Ok(product)
    }

    /// Qv and Q'u in one pass, where Q is the plan after `reweigh` has changed each row.
    pub(crate) fn products(
        &self,
        v: MatRef<'_, f64>,
        u: MatRef<'_, f64>,
        reweigh: impl Fn(&mut Row<'_>) + Sync,
    ) -> Result<[Mat<f64>; 2], Error> {
        let ((sources, targets), rows, v) = (self.costs.shape(), self.sources(), v.to_owned());
        let u = Mat::from_fn(sources, u.ncols(), |i, k| self.source_weight(i) * u[(i, k)]);
        let in_tiles = v.ncols().max(u.ncols()) > FEW_COLUMNS
            && !matches!(self.costs.structure(), Structure::Sparse(_));
        let work = |rows: &mut &[usize]| {
            let (mut forward, mut backward) = (Vec::new(), vec![0.0; targets * u.ncols()]);
            let mut tile = Vec::new();
            let error = self.visit_rows(rows, |at, mut row| {
                reweigh(&mut row);
                if !in_tiles {
                    forward.extend((0..v.ncols()).map(|k| row.dot(v.col_as_slice(k))));
                    let columns = backward.chunks_mut(targets).zip(u.row(row.index).iter());
                    return columns.for_each(|(sums, &factor)| row.add_to(sums, factor));
                }
                // Products that underflow are very slow.
                tile.extend(
                    row.entries.iter().map(|&entry| if entry < 1e-250 { 0.0 } else { entry }),
                );
                if (at + 1) % TILE_ROWS == 0 || at + 1 == rows.len() {
                    let (first, height) = (at - at % TILE_ROWS, at % TILE_ROWS + 1);
                    let entries = MatRef::from_row_major_slice(&tile, height, targets);
                    forward.resize((at + 1) * v.ncols(), 0.0);
                    let own = &mut forward[first * v.ncols()..];
                    let own = MatMut::from_row_major_slice_mut(own, height, v.ncols());
                    matmul(own, Accum::Replace, entries, &v, 1.0, Par::Seq);
                    let factors = Mat::from_fn(height, u.ncols(), |i, k| u[(rows[first + i], k)]);
                    let sums =
                        MatMut::from_column_major_slice_mut(&mut backward, targets, u.ncols());
                    matmul(sums, Accum::Add, entries.transpose(), &factors, 1.0, Par::Seq);
                    tile.clear();
                }
            });
            (forward, backward, error)
        };
        let merged = self.blocks.fold(rows.chunks(self.blocks.rows), work, |first, second| {
            (joined(first.0, second.0), added(first.1, second.1), first.2 + second.2)
        });
        let (forward, backward, error) =
            merged.unwrap_or_else(|| (Vec::new(), vec![0.0; targets * u.ncols()], 0.0));
        self.check_unchanged(error)?;
        let mut product = Mat::zeros(sources, v.ncols());
        for (&row, sums) in rows.iter().zip(forward.chunks(v.ncols().max(1))) {
            let weight = self.source_weight(row);
            sums.iter().enumerate().for_each(|(k, sum)| product[(row, k)] = weight * sum);
        }
        Ok([product, MatRef::from_column_major_slice(&backward, targets, u.ncols()).to_owned()])
    }
}

pub(crate) fn check_operand(
    argument: &'static str,
    operand: MatRef<'_, f64>,
    rows: usize,
) -> Result<(), InputError> {
    InputError::check_size(argument, "rows", operand.nrows(), rows)?;
    InputError::check_values(argument, Position::of_matrix(operand), "finite", f64::is_finite)
}
