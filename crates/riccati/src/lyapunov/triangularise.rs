//! The complex Schur decomposition. faer keeps its routine for that private, and its public one for
//! pencils stalls on clustered eigenvalues.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::hessenberg::{hessenberg_in_place, hessenberg_in_place_scratch};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_scratch as reflect_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as reflect_all,
};
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::{Conj, Mat, MatRef, Par, Scale, c64};
use sinkbridge_dense::{interruption_point_if_large, power_of_two_below, threads_for};

/// An eigenvalue takes two or three sweeps, and one of a Jordan block a few dozen.
const MOST_SWEEPS_PER_EIGENVALUE: usize = 300;

/// The unitary Z and upper triangular T with `matrix` = ZTZ*. `None` if the iteration stalls.
pub(super) fn triangularise(matrix: MatRef<'_, f64>, par: Par) -> Option<(Mat<c64>, Mat<c64>)> {
    let unit = power_of_two_below(matrix.norm_max());
    let (mut unitary, mut form) = hessenberg(matrix * Scale(unit.recip()), par);
    for last in (1..matrix.nrows()).rev() {
        for sweeps in 0.. {
            interruption_point_if_large(form.nrows(), form.ncols());
            // The largest entry was about 1, so this is a test against rounding.
            let split = (1..=last).rfind(|&k| form[(k, k - 1)].norm() <= f64::EPSILON);
            if let Some(k) = split {
                form[(k, k - 1)] = c64::ZERO;
            }
            match split.unwrap_or(0) {
                first if first == last => break,
                _ if sweeps == MOST_SWEEPS_PER_EIGENVALUE => return None,
                first => {
                    let shift = shift(&form, last, sweeps);
                    sweep(&mut form, &mut unitary, first, last, shift);
                }
            }
        }
    }
    Some((unitary, form * Scale(c64::from(unit))))
}

/// The orthogonal Z and the Hessenberg H with `matrix` = ZHZ', as complex matrices.
fn hessenberg(mut matrix: Mat<f64>, par: Par) -> (Mat<c64>, Mat<c64>) {
    let size = matrix.nrows();
    let (block, par) =
        (recommended_block_size::<f64>(size - 1, size - 1), threads_for(size, size, par));
    let scratch = hessenberg_in_place_scratch::<f64>(size, block, par, <_>::default());
    let mut buffer = MemBuffer::new(scratch.or(reflect_scratch::<f64>(size, block, size)));
    let stack = MemStack::new(&mut buffer);
    let (mut weights, mut basis) = (Mat::zeros(block, size - 1), Mat::identity(size, size));
    hessenberg_in_place(matrix.as_mut(), weights.as_mut(), par, stack, <_>::default());
    let reflectors = matrix.get(1.., ..size - 1);
    reflect_all(reflectors, weights.as_ref(), Conj::No, basis.get_mut(1.., 1..), par, stack);
    let banded = |i, j| if i <= j + 1 { c64::from(matrix[(i, j)]) } else { c64::ZERO };
    (Mat::from_fn(size, size, |i, j| basis[(i, j)].into()), Mat::from_fn(size, size, banded))
}

/// Wilkinson's shift: the eigenvalue of the trailing 2 × 2 block nearer to its last entry. Every
/// tenth one is off that, to break a cycle.
fn shift(form: &Mat<c64>, last: usize, sweeps: usize) -> c64 {
    let (corner, below) = (form[(last, last)], form[(last, last - 1)]);
    if sweeps % 10 == 9 {
        return corner + c64::new(0.75, 0.4) * below.norm();
    }
    let half_gap = (form[(last - 1, last - 1)] - corner) / 2.0;
    let root = (half_gap * half_gap + form[(last - 1, last)] * below).sqrt();
    corner + half_gap + if (half_gap.conj() * root).re > 0.0 { -root } else { root }
}

/// One step of the QR algorithm on the block from `first` to `last`, by Givens rotations.
fn sweep(form: &mut Mat<c64>, unitary: &mut Mat<c64>, first: usize, last: usize, shift: c64) {
    (first..=last).for_each(|k| form[(k, k)] -= shift);
    let mut rotations: Vec<(c64, c64)> = Vec::with_capacity(last - first);
    for j in first..form.ncols() {
        let column = form.col_as_slice_mut(j);
        for (k, &(cosine, sine)) in (first..).zip(&rotations) {
            let (x, y) = (column[k], column[k + 1]);
            (column[k], column[k + 1]) =
                (cosine.conj() * x + sine.conj() * y, cosine * y - sine * x);
        }
        if j < last {
            let length = column[j].norm().hypot(column[j + 1].norm());
            rotations.push((column[j] / length, column[j + 1] / length));
            (column[j], column[j + 1]) = (length.into(), c64::ZERO);
        }
    }
    for (k, &(cosine, sine)) in (first..).zip(&rotations) {
        for (matrix, rows) in [(&mut *form, k + 2), (&mut *unitary, usize::MAX)] {
            let (left, right) = matrix.two_cols_mut(k, k + 1);
            for (x, y) in left.iter_mut().zip(right.iter_mut()).take(rows) {
                (*x, *y) = (cosine * *x + sine * *y, cosine.conj() * *y - sine.conj() * *x);
            }
        }
    }
    (first..=last).for_each(|k| form[(k, k)] += shift);
}
