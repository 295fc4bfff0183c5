use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_unit_lower_triangular_in_place,
    solve_upper_triangular_in_place,
};
use faer::perm::swap_cols_idx;
use faer::{Mat, MatMut, MatRef, Par};

use crate::{scale_rows, threads_for};

/// Below this size, plain loops eliminate faster than faer's blocked routines.
const LEAST_BLOCKED_SIZE: usize = 24;

/// L⁻¹ · `right`, where L is the lower triangle of `lower`.
pub fn solve_lower(lower: MatRef<'_, f64>, right: MatRef<'_, f64>, par: Par) -> Mat<f64> {
    let mut solution = right.to_owned();
    let par = threads_for(right.nrows(), right.ncols(), par);
    solve_lower_triangular_in_place(lower, solution.as_mut(), par);
    solution
}

/// U⁻¹ · `right`, where U is the upper triangle of `upper`.
pub fn solve_upper(upper: MatRef<'_, f64>, right: MatRef<'_, f64>, par: Par) -> Mat<f64> {
    let mut solution = right.to_owned();
    let par = threads_for(right.nrows(), right.ncols(), par);
    solve_upper_triangular_in_place(upper, solution.as_mut(), par);
    solution
}

/// The lower triangular L with LL' = `matrix`, of which only the lower triangle is read.
///
/// `None` unless the matrix is positive definite: each pivot must stand clear of the rounding
/// error of its own diagonal entry.
pub fn cholesky(matrix: MatRef<'_, f64>, par: Par) -> Option<Mat<f64>> {
    let size = matrix.nrows();
    let par = threads_for(size, size, par);
    let mut lower = matrix.to_owned();
    let mut buffer = MemBuffer::new(cholesky_in_place_scratch::<f64>(size, par, <_>::default()));
    let stack = MemStack::new(&mut buffer);
    cholesky_in_place(lower.as_mut(), <_>::default(), par, stack, <_>::default()).ok()?;
    for j in 0..size {
        lower.col_as_slice_mut(j)[..j].fill(0.0);
    }
    let noise = (4.0 * size as f64 * f64::EPSILON).sqrt();
    (0..size).all(|i| lower[(i, i)] > noise * matrix[(i, i)].sqrt()).then_some(lower)
}

/// About the least singular value of the lower triangular `lower`, once its rows, of these `lengths`, are scaled to 1. It is 0
/// if a pivot is.
///
/// The pivots alone can hide it: a row that large ones nearly explain keeps their rounding as its own. One step of
/// inverse iteration finds a value that stands far below the others, and errs on the high side.
pub fn least_scaled_singular_value(lower: MatRef<'_, f64>, lengths: &[f64]) -> f64 {
    // Steps of the golden ratio follow no pattern that a null vector could.
    let start = |i: usize| (0.618_033_988_75 * (i + 1) as f64).fract() - 0.5;
    let mut vector = Mat::from_fn(lengths.len(), 1, |i, _| lengths[i] * start(i));
    solve_lower_triangular_in_place(lower, vector.as_mut(), Par::Seq);
    let before = vector.norm_l2();
    solve_upper_triangular_in_place(lower.transpose(), vector.as_mut(), Par::Seq);
    let after = scale_rows(lengths, &vector).norm_l2();
    let pivots = lengths.iter().enumerate().map(|(i, length)| lower[(i, i)].abs() / length);
    // `max` turns the NaN of a zero pivot into 0.
    pivots.fold((before / after).max(0.0), f64::min)
}

/// The LU factorisation of a square matrix M, with partial pivoting.
#[derive(Clone, Debug)]
pub struct Lu {
    factors: Mat<f64>,
    row_order: Vec<usize>,
}

impl Lu {
    /// Factors `matrix` in its own storage. `None` if a pivot is zero, subnormal or not finite.
    pub fn new(mut matrix: Mat<f64>, par: Par) -> Option<Self> {
        let row_order = eliminate(matrix.as_mut(), par)?;
        Some(Self { factors: matrix, row_order })
    }

    /// M⁻¹ · `right`.
    pub fn solve(&self, right: MatRef<'_, f64>, par: Par) -> Mat<f64> {
        let (rows, columns) = right.shape();
        let par = threads_for(rows, columns, par);
        let mut solution = Mat::from_fn(rows, columns, |i, j| right[(self.row_order[i], j)]);
        solve_unit_lower_triangular_in_place(self.factors.as_ref(), solution.as_mut(), par);
        solve_upper_triangular_in_place(self.factors.as_ref(), solution.as_mut(), par);
        solution
    }

    /// M⁻¹.
    pub fn inverse(&self, par: Par) -> Mat<f64> {
        let size = self.row_order.len();
        self.solve(Mat::identity(size, size).as_ref(), par)
    }
}

/// For a `stack` [M; Z] with a square M on top, replaces Z by ZM⁻¹ and spoils M. Small sizes
/// allocate nothing. `None` as for [`Lu::new`].
pub fn divide_in_place(stack: &mut Mat<f64>, par: Par) -> Option<()> {
    let size = stack.ncols();
    if size >= LEAST_BLOCKED_SIZE {
        eliminate(stack.as_mut().transpose_mut(), par)?;
        let (upper, right) = stack.as_mut().transpose_mut().split_at_col_mut(size);
        solve_upper_triangular_in_place(upper.as_ref(), right, threads_for(size, size, par));
        return Some(());
    }
    // Gauss-Jordan elimination by columns, whose forward error is that of an LU solve.
    for k in 0..size {
        let best = (k..size).max_by_key(|&j| stack[(k, j)].abs().to_bits())?;
        swap_cols_idx(stack.as_mut(), k, best);
        let inverse = Some(stack[(k, k)]).filter(|pivot| pivot.is_normal())?.recip();
        stack.col_as_slice_mut(k)[k..].iter_mut().for_each(|entry| *entry *= inverse);
        for j in (0..size).filter(|&j| j != k) {
            let (pivots, column) = stack.two_cols_mut(k, j);
            let pivots = &pivots.try_as_col_major_mut()?.as_slice_mut()[k..];
            let column = &mut column.try_as_col_major_mut()?.as_slice_mut()[k..];
            let factor = column[0];
            column.iter_mut().zip(pivots).for_each(|(entry, pivot)| *entry -= factor * pivot);
        }
    }
    Some(())
}

/// Factors the square left part of `matrix`, applies L⁻¹ to any further columns, and gives the
/// order of the rows.
fn eliminate(mut matrix: MatMut<'_, f64>, par: Par) -> Option<Vec<usize>> {
    let (size, columns) = matrix.shape();
    let par = threads_for(size, size, par);
    let (mut row_order, mut inverse_order) = (vec![0; size], vec![0; size]);
    let scratch = lu_in_place_scratch::<usize, f64>(size, columns, par, <_>::default());
    let mut buffer = MemBuffer::new(scratch);
    let stack = MemStack::new(&mut buffer);
    lu_in_place(matrix.as_mut(), &mut row_order, &mut inverse_order, par, stack, <_>::default());
    (0..size).all(|i| matrix[(i, i)].is_normal()).then_some(row_order)
}
