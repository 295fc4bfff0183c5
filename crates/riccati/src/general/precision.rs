//! The kinds of number that a jump is made in.

use std::ops::{Add, Mul, Sub};

use faer::{Mat, MatRef, Par};
use sinkbridge_dense::{self as dense, interruption_point_if_large};

use super::long_float::LongFloat;
use crate::doubling::Coefficients;

/// Long floats take at least so many times as long as `f64`.
const SLOWNESS: usize = 100;

pub(super) trait Precision:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
    /// Rounding errors are about 2 to the power of minus this.
    const BITS: i32;

    /// The pairs of strides after which a jump gives up.
    const MOST_STRIDES: usize;

    fn widen(value: f64) -> Self;

    fn narrow(self) -> f64;

    fn two_to(power: i32) -> Self;

    /// Compares absolute values.
    fn is_no_larger_than(self, other: Self) -> bool;

    fn product(left: MatRef<'_, Self>, right: MatRef<'_, Self>, par: Par) -> Mat<Self>;

    /// `first` followed by `next` (R7). `None` if that breaks down or overflows.
    fn compose(
        first: &Coefficients<Self>,
        next: &Coefficients<Self>,
        par: Par,
    ) -> Option<Coefficients<Self>>;
}

impl Precision for f64 {
    const BITS: i32 = 52;
    // With few observations, many single steps come before a stride is safe. They cost less than long floats.
    const MOST_STRIDES: usize = 1024;

    fn widen(value: f64) -> Self {
        value
    }

    fn narrow(self) -> f64 {
        self
    }

    fn two_to(power: i32) -> Self {
        2f64.powi(power)
    }

    fn is_no_larger_than(self, other: Self) -> bool {
        self.is_finite() && self.abs() <= other.abs()
    }

    fn product(left: MatRef<'_, f64>, right: MatRef<'_, f64>, par: Par) -> Mat<f64> {
        dense::product(left, right, par)
    }

    fn compose(first: &Coefficients, next: &Coefficients, par: Par) -> Option<Coefficients> {
        // A pivot could give a known coordinate a trace of variance, which an unstable mode would
        // magnify in every run alike. That cannot happen if such coordinates come last.
        let mut order = Vec::from_iter(0..first.noise.nrows());
        order.sort_by_key(|&i| first.noise[(i, i)] == 0.0);
        if order.is_sorted() {
            return first.then(next, par);
        }
        let composed = first.reordered(&order).then(&next.reordered(&order), par)?;
        let mut back = Vec::from_iter(0..order.len());
        back.sort_by_key(|&k| order[k]);
        Some(composed.reordered(&back))
    }
}

impl<const N: usize> Precision for LongFloat<N> {
    const BITS: i32 = 64 * N as i32 - 4;
    const MOST_STRIDES: usize = 256;

    fn widen(value: f64) -> Self {
        Self::new(value)
    }

    fn narrow(self) -> f64 {
        self.to_f64()
    }

    fn two_to(power: i32) -> Self {
        Self::new(1.0).times_two_to(power.into())
    }

    fn is_no_larger_than(self, other: Self) -> bool {
        self.is_no_larger_than(other)
    }

    fn product(left: MatRef<'_, Self>, right: MatRef<'_, Self>, _: Par) -> Mat<Self> {
        let left = entrywise(left, |entry| entry);
        let mut result = Mat::from_fn(left.nrows(), right.ncols(), |_, _| Self::ZERO);
        for j in 0..right.ncols() {
            interruption_point_if_large(SLOWNESS * left.nrows(), left.ncols());
            for k in 0..right.nrows() {
                add_multiple(result.col_as_slice_mut(j), right[(k, j)], left.col_as_slice(k));
            }
        }
        result
    }

    fn compose(
        first: &Coefficients<Self>,
        next: &Coefficients<Self>,
        par: Par,
    ) -> Option<Coefficients<Self>> {
        let size = first.noise.nrows();
        let times = |left: MatRef<'_, _>, right: MatRef<'_, _>| Self::product(left, right, par);
        let plus_symmetric = |base: &Mat<Self>, term: Mat<Self>| {
            Mat::from_fn(size, size, |i, j| base[(i, j)] + term[(i.max(j), i.min(j))])
        };
        let coupling = times(next.information.as_ref(), first.noise.as_ref());
        let mut stack = Mat::from_fn(3 * size, size, |row, j| match (row / size, row % size) {
            (0, i) => coupling[(i, j)] + Self::new(f64::from(i == j)),
            (1, i) => first.noise[(i, j)],
            (_, i) => first.transition[(j, i)],
        });
        divide(&mut stack, (0..size).map(|j| first.noise[(j, j)].exponent() / 2).collect())?;
        // WR₁ and WA₁.
        let [filtered, carried] = [1, 2].map(|k| stack.subrows(k * size, size).transpose());
        let seen = times(carried.transpose(), next.information.as_ref());
        let seen = times(seen.as_ref(), first.transition.as_ref());
        let moved = times(next.transition.as_ref(), filtered);
        let moved = times(moved.as_ref(), next.transition.transpose());
        let composed = Coefficients {
            transition: times(next.transition.as_ref(), carried),
            information: plus_symmetric(&first.information, seen),
            noise: plus_symmetric(&next.noise, moved),
        };
        let fits = |part: &Mat<Self>| {
            (0..size).flat_map(|j| part.col_as_slice(j)).all(|entry| entry.is_in_range())
        };
        composed.parts().iter().all(|part| fits(part)).then_some(composed)
    }
}

/// As [`dense::divide_in_place`]. Pivots are chosen in the `units` of their columns, given as
/// exponents, or else the errors of large variances would swamp the small ones.
fn divide<const N: usize>(stack: &mut Mat<LongFloat<N>>, mut units: Vec<i64>) -> Option<()> {
    let size = stack.ncols();
    for k in 0..size {
        interruption_point_if_large(SLOWNESS * size, size);
        let candidates = (k..size).filter(|&j| !stack[(k, j)].is_zero());
        let best = candidates.max_by_key(|&j| stack[(k, j)].exponent() - units[j])?;
        faer::perm::swap_cols_idx(stack.as_mut(), k, best);
        units.swap(k, best);
        let inverse = stack[(k, k)].reciprocal()?;
        let scaled =
            Vec::from_iter(stack.col_as_slice(k)[k..].iter().map(|&entry| entry * inverse));
        for j in (0..size).filter(|&j| j != k) {
            let factor = -stack[(k, j)];
            add_multiple(&mut stack.col_as_slice_mut(j)[k..], factor, &scaled);
        }
        stack.col_as_slice_mut(k)[k..].copy_from_slice(&scaled);
    }
    Some(())
}

fn add_multiple<const N: usize>(
    sum: &mut [LongFloat<N>],
    factor: LongFloat<N>,
    term: &[LongFloat<N>],
) {
    if !factor.is_zero() {
        sum.iter_mut().zip(term).for_each(|(sum, &term)| *sum = *sum + factor * term);
    }
}

pub(super) fn entrywise<T: Copy, U>(matrix: MatRef<'_, T>, change: impl Fn(T) -> U) -> Mat<U> {
    Mat::from_fn(matrix.nrows(), matrix.ncols(), |i, j| change(matrix[(i, j)]))
}

pub(super) fn sum<T: Precision>(left: &Mat<T>, right: &Mat<T>) -> Mat<T> {
    Mat::from_fn(left.nrows(), left.ncols(), |i, j| left[(i, j)] + right[(i, j)])
}

pub(super) fn difference<T: Precision>(left: &Mat<T>, right: &Mat<T>) -> Mat<T> {
    Mat::from_fn(left.nrows(), left.ncols(), |i, j| left[(i, j)] - right[(i, j)])
}

/// `value` times the identity.
pub(super) fn scalar<T: Precision>(size: usize, value: f64) -> Mat<T> {
    Mat::from_fn(size, size, |i, j| T::widen(if i == j { value } else { 0.0 }))
}

impl<T: Copy> Coefficients<T> {
    pub(super) fn parts(&self) -> [&Mat<T>; 3] {
        [&self.transition, &self.information, &self.noise]
    }

    fn reordered(&self, order: &[usize]) -> Self {
        let [transition, information, noise] = self
            .parts()
            .map(|part| Mat::from_fn(order.len(), order.len(), |i, j| part[(order[i], order[j])]));
        Self { transition, information, noise }
    }

    pub(super) fn converted<U>(&self, change: impl Fn(T) -> U) -> Coefficients<U> {
        let [transition, information, noise] =
            self.parts().map(|part| entrywise(part.as_ref(), &change));
        Coefficients { transition, information, noise }
    }
}
