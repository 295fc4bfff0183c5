//! The eigenvalues of a Lyapunov equation, by which a diagonal or triangular form is divided.

use faer::c64;

use crate::Time;

/// The eigenvalue of the equation that belongs to two eigenvalues of A.
pub(super) fn pivot(time: Time, first: c64, second: c64) -> c64 {
    match time {
        Time::Discrete => 1.0 - first * second.conj(),
        Time::Continuous => first + second.conj(),
    }
}

/// How far the pivot of two eigenvalues can move, if each of the `values` moves by its doubt.
pub(super) fn doubt_of_pivot(time: Time, values: [c64; 2], doubts: [f64; 2]) -> f64 {
    match time {
        Time::Discrete => doubts[0] * values[1].norm() + doubts[1] * values[0].norm(),
        Time::Continuous => doubts[0] + doubts[1],
    }
}

/// A plain complex division squares the pivot, which can overflow.
pub(super) fn divide(entry: c64, pivot: c64) -> c64 {
    let length = pivot.norm();
    entry * (pivot.conj() / length) / length
}
