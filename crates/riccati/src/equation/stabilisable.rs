//! Evidence that no feedback can stabilise a system.

use faer::{Mat, MatRef, Par};
use sinkbridge_dense::{add_product, completed_basis, eigenvalues, product};

use crate::Time;

/// A direction that stands out of a subspace by this part of the terms that made it lies within it.
/// That is some thousands of roundings, which build up along a Krylov sequence.
const NEGLIGIBLE_REACH: f64 = 1e-12;

/// How far rounding moves an eigenvalue, relative to the terms that made its matrix. The factor
/// allows for a moderate condition number.
const ROUNDING: f64 = 256.0 * f64::EPSILON;

/// Whether `a` has a mode that is not stable outside the states that `b` can reach.
pub(super) fn has_uncontrollable_unstable_mode(
    time: Time,
    a: MatRef<'_, f64>,
    b: MatRef<'_, f64>,
    par: Par,
) -> bool {
    let reached = reachable(a, b);
    let basis = completed_basis(reached.as_ref());
    let rest = basis.get(.., reached.ncols()..);
    let restricted = |a: MatRef<'_, f64>, rest: MatRef<'_, f64>| {
        product(rest.transpose(), product(a, rest, par), par)
    };
    let error_bound =
        ROUNDING * restricted(absolute(a).as_ref(), absolute(rest).as_ref()).norm_l2();
    let modes = eigenvalues("a", restricted(a, rest).as_ref(), par);
    modes.iter().flatten().any(|mode| match time {
        Time::Discrete => mode.norm() >= 1.0 - error_bound,
        Time::Continuous => mode.re >= -error_bound,
    })
}

/// An orthonormal basis of the span of B, AB, A²B, ….
fn reachable(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Mat<f64> {
    let (size, sizes) = (a.nrows(), absolute(a));
    let inputs = b.col_iter().map(|input| (input.as_mat().to_owned(), input.norm_l2()));
    let mut waiting: std::collections::VecDeque<_> = inputs.collect();
    let mut basis = Mat::zeros(size, 0);
    while let Some((mut direction, terms)) = waiting.pop_front() {
        // Gram-Schmidt must be run twice to make the direction orthogonal to working precision.
        for _ in 0..2 {
            let along = product(basis.transpose(), &direction, Par::Seq);
            add_product(direction.as_mut(), -1.0, &basis, &along, Par::Seq);
        }
        let length = direction.norm_l2();
        if length > NEGLIGIBLE_REACH * terms && basis.ncols() < size {
            let unit = direction.map(|entry| entry / length);
            basis.resize_with(size, basis.ncols() + 1, |i, _| unit[(i, 0)]);
            let terms = product(&sizes, absolute(unit.as_ref()), Par::Seq);
            waiting.push_back((product(a, &unit, Par::Seq), terms.norm_l2()));
        }
    }
    basis
}

fn absolute(matrix: MatRef<'_, f64>) -> Mat<f64> {
    matrix.map(|entry| entry.abs())
}
