//! Means and covariances under each row of the plan.

use faer::linalg::matmul::matmul;
use faer::{Accum, Col, Mat, MatRef, Par};
use sinkbridge_kernels::memory;
use sinkbridge_simd::{dot, sqrt_in_place};

use super::products::check_operand;
use super::{Plan, Row};
use crate::parallel::joined;
use crate::{Costs, Error};

/// The mean and the covariance of a vector.
#[derive(Clone, Debug, PartialEq)]
pub struct Moments {
    /// The mean.
    pub mean: Col<f64>,
    /// The covariance.
    pub covariance: Mat<f64>,
}

/// An entry this small beside the sum of its row, which is 1, is lost in rounding.
const NEGLIGIBLE: f64 = 1e-40;

impl<C: Costs + ?Sized> Plan<'_, C> {
    /// The mean of `values`, which have a row for each target, under each row. It is NaN for an empty row.
    pub(crate) fn means(&self, values: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        let width = values.ncols();
        // The rows of an exact plan sum to 1 already, so a single partner keeps all its bits.
        if let Some(vertex) = &self.solution.vertex {
            memory::check_with_copies("the means", &[self.costs.shape().0, width])?;
            return Ok(Mat::from_fn(self.costs.shape().0, width, |i, k| {
                let (targets, shares) = vertex.row(i);
                let terms =
                    targets.iter().zip(shares).map(|(&j, share)| share * values[(j as usize, k)]);
                terms.reduce(|sum, term| sum + term).unwrap_or(f64::NAN)
            }));
        }
        let with_ones =
            Mat::from_fn(
                values.nrows(),
                width + 1,
                |j, k| if k < width { values[(j, k)] } else { 1.0 },
            );
        let sums = self.apply(with_ones.as_ref())?;
        Ok(Mat::from_fn(sums.nrows(), width, |i, k| sums[(i, k)] / sums[(i, width)]))
    }

    /// As [`means`](Self::means), with the covariances, for the rows that have weight.
    pub(crate) fn moments(&self, values: MatRef<'_, f64>) -> Result<Vec<Moments>, Error> {
        let ((sources, targets), width) = (self.costs.shape(), values.ncols());
        check_operand("values", values, targets)?;
        memory::check_objects("the covariances", sources, width.saturating_mul(width + 1))?;
        let values = values.to_owned();
        let visit = |(found, offsets): &mut (Vec<Moments>, Vec<f64>), row: Row<'_>| {
            let total: f64 = row.entries.iter().sum();
            let mean = Col::from_fn(width, |k| row.dot(values.col_as_slice(k)) / total);
            let is_live = |entry: f64| entry > NEGLIGIBLE;
            let count = row.entries.iter().filter(|&&entry| is_live(entry)).count();
            offsets.clear();
            // Picking the live entries pays only if they are few.
            let length = if row.columns.is_some() || 4 * count < targets {
                let live = row.entries.iter().enumerate().filter(|(_, entry)| is_live(**entry));
                let live = Vec::from_iter(live.map(|(at, entry)| (row.column(at), entry.sqrt())));
                for k in 0..width {
                    offsets.extend(live.iter().map(|&(j, root)| root * (values[(j, k)] - mean[k])));
                }
                count
            } else {
                row.entries
                    .iter_mut()
                    .for_each(|entry| *entry = if is_live(*entry) { *entry } else { 0.0 });
                sqrt_in_place(row.entries);
                for (k, &mean) in mean.iter().enumerate() {
                    let terms = row.entries.iter().zip(values.col_as_slice(k));
                    offsets.extend(terms.map(|(root, value)| root * (value - mean)));
                }
                targets
            };
            found.push(Moments { mean, covariance: gram(offsets, length, width, total.recip()) });
        };
        let merge = |first: (_, _), second: (_, _)| (joined(first.0, second.0), Vec::new());
        Ok(self.fold_rows(&self.sources(), <_>::default, visit, merge)?.0)
    }
}

/// `scale` times the inner products of `width` columns of this `length`.
fn gram(columns: &[f64], length: usize, width: usize, scale: f64) -> Mat<f64> {
    let column = |k: usize| &columns[k * length..][..length];
    if width <= 3 {
        return Mat::from_fn(width, width, |i, j| scale * dot(column(i), column(j)));
    }
    let (columns, mut gram) =
        (MatRef::from_column_major_slice(columns, length, width), Mat::zeros(width, width));
    matmul(&mut gram, Accum::Replace, columns.transpose(), columns, scale, Par::Seq);
    gram
}
