//! The linear system of a Newton step, and its factorisation.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::cholesky::{
    LltRef, SymbolicCholesky, SymmetricOrdering, factorize_symbolic_cholesky,
};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};
use faer::{Conj, MatMut, Par, Side};

use sinkbridge_simd::{FEW, solve_few};

use crate::SparsePlan;

/// The diagonal entry of the Hessian for a column with this `sum`. It has a ridge that keeps the move of the column
/// within `radius`, and a trace more, because a constant added to g would otherwise make the matrix singular.
pub(crate) fn pivot(sum: f64, residual: f64, radius: f64) -> f64 {
    Some(sum * (1.0 + 1e-13) + residual.abs() / radius).filter(|&pivot| pivot > 0.0).unwrap_or(1.0)
}

/// The Newton step of a problem with a few `columns`, from the `curvature` that a pass reported.
pub(super) fn dense_direction(
    curvature: &[f64],
    columns: &[f64],
    residuals: &[f64],
    radius: f64,
) -> Option<Vec<f64>> {
    let size = residuals.len();
    if size > FEW || curvature.len() != size * size {
        return None;
    }
    let (mut matrix, mut values) = (vec![[0.0; FEW]; size], [0.0; FEW]);
    for (j, row) in curvature.chunks(size).enumerate() {
        matrix[j][..size].copy_from_slice(row);
        matrix[j][j] -= pivot(columns[j], residuals[j], radius);
        values[j] = -residuals[j];
    }
    Some(solve_few(matrix, values)[..size].to_vec())
}

/// The sparse Cholesky factor of [diag(c) + ridge, P'; P, diag(a)], for a plan P with the row sums a and the
/// column sums c. That is the Hessian of the dual in g and f together, which is sparse where that in g alone is not.
pub(super) struct Factor {
    pattern: SymbolicCholesky<usize>,
    values: Vec<f64>,
    /// The work that the factorisation took.
    pub(super) work: f64,
}

impl Factor {
    /// The factor whose ridge keeps the move for these `residuals` within `radius`. It is `None` if it would take more than
    /// the work `allowed` or the `memory`, or if the matrix is not definite.
    pub(super) fn new(
        plan: &SparsePlan,
        source_weights: &[f64],
        residuals: &[f64],
        radius: f64,
        allowed: f64,
        memory: usize,
    ) -> Option<Self> {
        // The upper triangle is listed by columns. The targets come first, and then one column for each row of the plan.
        let targets = residuals.len();
        let pivot = |(&sum, &residual)| pivot(sum, residual, radius);
        let mut values: Vec<f64> = plan.columns.iter().zip(residuals).map(pivot).collect();
        let (mut starts, mut rows) = (Vec::from_iter(0..=targets), Vec::from_iter(0..targets));
        for row in plan.entries.chunk_by(|x, y| x.0 == y.0) {
            let sorted = row.is_sorted_by(|x, y| x.1 < y.1) && row[row.len() - 1].1 < targets;
            let weight = *source_weights.get(row[0].0).filter(|_| sorted)?;
            rows.extend(row.iter().map(|entry| entry.1).chain([starts.len() - 1]));
            values.extend(row.iter().map(|entry| entry.2).chain([weight]));
            starts.push(rows.len());
        }
        Self::of_triangle(&starts, &rows, &values, allowed, memory)
    }

    /// As [`new`](Self::new), from the upper triangle of the matrix, by columns.
    fn of_triangle(
        starts: &[usize],
        rows: &[usize],
        entries: &[f64],
        allowed: f64,
        memory: usize,
    ) -> Option<Self> {
        let size = starts.len() - 1;
        let triangle = SymbolicSparseColMatRef::new_checked(size, size, starts, None, rows);
        let ordering = SymmetricOrdering::Amd;
        let pattern =
            factorize_symbolic_cholesky(triangle, Side::Upper, ordering, <_>::default()).ok()?;
        // Each entry of the factor has a fixed overhead of about 30 units of work. The arithmetic is that of a dense
        // block, count^1.5, or of a band, 8·count²/size, whichever is less. It runs in cache, at 0.15 units an operation.
        let count = pattern.len_val() as f64;
        let work = 30.0 * count + 0.15 * count.powf(1.5).min(8.0 * count * count / size as f64);
        if work > allowed || pattern.len_val() > memory / size_of::<f64>() {
            return None;
        }
        let scratch = pattern.factorize_numeric_llt_scratch::<f64>(Par::Seq, <_>::default());
        let (mut buffer, mut values) =
            (MemBuffer::try_new(scratch).ok()?, vec![0.0; pattern.len_val()]);
        pattern
            .factorize_numeric_llt(
                &mut values,
                SparseColMatRef::new(triangle, entries),
                Side::Upper,
                <_>::default(),
                Par::Seq,
                MemStack::new(&mut buffer),
                <_>::default(),
            )
            .ok()?;
        Some(Self { pattern, values, work })
    }

    /// The move of the target potential, in units of ε, that brings the columns these `residuals` and keeps the rows.
    pub(super) fn solve(&self, residuals: &[f64]) -> Vec<f64> {
        let (size, mut direction) = (self.pattern.nrows(), residuals.to_vec());
        direction.resize(size, 0.0);
        let mut buffer = MemBuffer::new(self.pattern.solve_in_place_scratch::<f64>(1, Par::Seq));
        LltRef::new(&self.pattern, &self.values).solve_in_place_with_conj(
            Conj::No,
            MatMut::from_column_major_slice_mut(&mut direction, size, 1),
            Par::Seq,
            MemStack::new(&mut buffer),
        );
        direction.truncate(residuals.len());
        direction
    }
}
