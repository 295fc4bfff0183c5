use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_scratch as reflect_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as reflect_all,
};
use faer::linalg::qr::no_pivoting::factor::{
    qr_in_place, qr_in_place_scratch, recommended_block_size,
};
use faer::perm::{swap_cols_idx, swap_rows_idx};
use faer::{ColRef, Conj, Mat, MatMut, MatRef, Par, concat};

use crate::{interruption_point_if_large, threads_for};

/// Below this number of columns, blocking costs more than it saves.
const LEAST_BLOCKED_SIZE: usize = 16;
/// A column of up to this many rows gathers little rounding, so halving it would only cost time.
const LEAST_HALVED_ROWS: usize = 256;

/// The factors of M = QR, for M of m × n and k = min(m, n).
#[derive(Clone, Debug)]
pub struct ThinQr {
    /// Q, of m × k, with orthonormal columns.
    pub orthonormal: Mat<f64>,
    /// R, of k × n and upper triangular. Its diagonal may have either sign.
    pub triangular: Mat<f64>,
}

/// The thin QR factorisation of `matrix` by Householder reflections, with no pivoting and no
/// decision about its rank.
pub fn thin_qr(matrix: MatRef<'_, f64>, par: Par) -> ThinQr {
    let large = matrix.nrows().min(matrix.ncols()) >= LEAST_BLOCKED_SIZE;
    large
        .then(|| blocked(matrix, par))
        .flatten()
        .unwrap_or_else(|| column_by_column(matrix, false).0)
}

/// An upper triangular R with R'R = M'M, for a `matrix` M that may be very tall. Its halves are reduced apart, so
/// that rounding does not build up along a column. A column that depends on those before it, to rounding, adds no row.
pub fn triangular_factor(matrix: MatRef<'_, f64>) -> Mat<f64> {
    let (rows, columns) = matrix.shape();
    interruption_point_if_large(rows, columns);
    if rows <= LEAST_HALVED_ROWS.max(4 * columns) {
        let mut packed = matrix.to_owned();
        reduce(packed.as_mut(), Par::Seq);
        return upper_part(packed.as_ref());
    }
    let (top, bottom) = matrix.split_at_row(rows / 2);
    triangular_factor(concat![[triangular_factor(top)], [triangular_factor(bottom)]].as_ref())
}

/// The thin QR factorisation of the columns of `matrix` in the order returned, with pivoting of both
/// rows and columns. It is slower than [`thin_qr`], but its errors are small beside each row as well
/// as each column, and the diagonal of R falls in size.
pub fn pivoted_qr(matrix: MatRef<'_, f64>) -> (ThinQr, Vec<usize>) {
    column_by_column(matrix, true)
}

/// The rows of `matrix` in this `order`, such as that of [`pivoted_qr`].
pub fn rows_in_order<T: Copy>(matrix: MatRef<'_, T>, order: &[usize]) -> Mat<T> {
    Mat::from_fn(order.len(), matrix.ncols(), |k, j| matrix[(order[k], j)])
}

/// The order that undoes `order`.
pub fn inverse_order(order: &[usize]) -> Vec<usize> {
    let mut places = Vec::from_iter(0..order.len());
    places.sort_by_key(|&k| order[k]);
    places
}

/// An orthogonal matrix whose first columns span those of `matrix`, the longest first.
pub fn completed_basis(matrix: MatRef<'_, f64>) -> Mat<f64> {
    pivoted_qr(widened(matrix).as_ref()).0.orthonormal
}

/// `matrix` with enough columns of zeros to make its Q square.
pub(crate) fn widened(matrix: MatRef<'_, f64>) -> Mat<f64> {
    let mut wide = matrix.to_owned();
    wide.resize_with(matrix.nrows(), matrix.nrows().max(matrix.ncols()), |_, _| 0.0);
    wide
}

/// The factorisation by faer. `None` if faer drops a column as dependent, which would lose the I of a stack [M; I] with a
/// huge M.
fn blocked(matrix: MatRef<'_, f64>, par: Par) -> Option<ThinQr> {
    let (rows, columns) = matrix.shape();
    let (size, par) = (rows.min(columns), threads_for(rows, columns, par));
    let mut packed = matrix.to_owned();
    // A wide matrix can reach full rank after dropping a column, so its square part goes alone.
    let (weights, rank) = reduce(packed.as_mut().subcols_mut(0, size), par);
    if rank < size {
        return None;
    }
    let mut buffer = MemBuffer::new(reflect_scratch::<f64>(rows, weights.nrows(), size));
    let (stack, mut orthonormal) = (MemStack::new(&mut buffer), Mat::identity(rows, size));
    let reflectors = packed.subcols(0, size);
    reflect_all(reflectors, weights.as_ref(), Conj::No, orthonormal.as_mut(), par, stack);
    let mut triangular = upper_part(packed.as_ref());
    let rest = crate::product(orthonormal.transpose(), matrix.get(.., size..), par);
    triangular.get_mut(.., size..).copy_from(rest);
    Some(ThinQr { orthonormal, triangular })
}

/// Overwrites `matrix` with R and the reflections. Gives their weights, and the rank that faer found.
fn reduce(matrix: MatMut<'_, f64>, par: Par) -> (Mat<f64>, usize) {
    let (rows, columns) = matrix.shape();
    let block = recommended_block_size::<f64>(rows, columns);
    let mut buffer =
        MemBuffer::new(qr_in_place_scratch::<f64>(rows, columns, block, par, <_>::default()));
    let (stack, mut weights) = (MemStack::new(&mut buffer), Mat::zeros(block, rows.min(columns)));
    let rank = qr_in_place(matrix, weights.as_mut(), par, stack, <_>::default()).rank;
    (weights, rank)
}

/// The factorisation by plain loops, and the order of its columns if it is `pivoting`.
fn column_by_column(matrix: MatRef<'_, f64>, pivoting: bool) -> (ThinQr, Vec<usize>) {
    let (rows, columns) = matrix.shape();
    let size = rows.min(columns);
    let (mut reduced, mut normals) = (matrix.to_owned(), Mat::zeros(rows, size));
    let (mut order, mut row_swaps) =
        (Vec::from_iter(0..if pivoting { columns } else { 0 }), Vec::new());
    for k in 0..size {
        interruption_point_if_large(rows, columns);
        if pivoting {
            let column = first_largest(k..columns, |j| reduced.get(k.., j).norm_l2());
            let row = first_largest(k..rows, |i| reduced[(i, column)].abs());
            swap_cols_idx(reduced.as_mut(), k, column);
            swap_rows_idx(reduced.get_mut(.., k..), k, row);
            swap_rows_idx(normals.as_mut(), k, row);
            order.swap(k, column);
            row_swaps.push(row);
        }
        let (column, normal) =
            (&reduced.col_as_slice(k)[k..], &mut normals.col_as_slice_mut(k)[k..]);
        let length = ColRef::from_slice(column).norm_l2().copysign(column[0]);
        if length.abs() < f64::MIN_POSITIVE || column[1..].iter().all(|&entry| entry == 0.0) {
            continue;
        }
        let head = (1.0 + column[0] / length).sqrt();
        normal.iter_mut().zip(column).for_each(|(to, from)| *to = from / length / head);
        normal[0] = head;
        reduced[(k, k)] = -length;
        (k + 1..columns).for_each(|j| reflect(normal, &mut reduced.col_as_slice_mut(j)[k..]));
    }
    let mut orthonormal = Mat::identity(rows, size);
    for k in (0..size).rev() {
        interruption_point_if_large(rows, columns);
        let normal = &normals.col_as_slice(k)[k..];
        (k..size).for_each(|j| reflect(normal, &mut orthonormal.col_as_slice_mut(j)[k..]));
    }
    for (k, &row) in row_swaps.iter().enumerate().rev() {
        swap_rows_idx(orthonormal.as_mut(), k, row);
    }
    (ThinQr { orthonormal, triangular: upper_part(reduced.as_ref()) }, order)
}

fn first_largest(indices: std::ops::Range<usize>, size: impl Fn(usize) -> f64) -> usize {
    // Numbers that are not negative have the order of their bits.
    indices.rev().max_by_key(|&index| size(index).to_bits()).unwrap_or(0)
}

/// Multiplies `vector` by I − nn', for a `normal` n of length √2 or 0.
fn reflect(normal: &[f64], vector: &mut [f64]) {
    let along: f64 = normal.iter().zip(&*vector).map(|(n, v)| n * v).sum();
    vector.iter_mut().zip(normal).for_each(|(v, n)| *v -= along * n);
}

fn upper_part(matrix: MatRef<'_, f64>) -> Mat<f64> {
    let (rows, columns) = matrix.shape();
    Mat::from_fn(rows.min(columns), columns, |i, j| if i <= j { matrix[(i, j)] } else { 0.0 })
}
