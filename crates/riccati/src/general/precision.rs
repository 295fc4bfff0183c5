//! The two kinds of number that the general map is computed in, and the added rounding errors that
//! show whether a kind is precise enough.

use faer::linalg::matmul::matmul;
use faer::traits::RealField;
use faer::traits::math_utils::from_f64;
use faer::{Accum, Mat, MatMut, MatRef, Par, fx128};
use sinkbridge_dense::{add_product, interruption_point_if_large};

/// The most units of rounding by which a perturbed run moves a number. With only a few, the moves
/// would often cancel exactly.
const PERTURBATION: f64 = 16.0;

/// `f64`, or faer's double-double `fx128`, which has twice the digits and the same range.
pub(super) trait Precision: RealField + Copy {
    /// The relative size of a rounding error.
    const ROUNDING: f64;

    /// The most by which a mode may grow in one stride. The stride loses that factor of accuracy, so
    /// this leaves a result about 13 digits.
    const MOST_GROWTH: f64 = 1e-13 / Self::ROUNDING;

    fn from_double_double(value: fx128) -> Self;

    fn to_f64(self) -> f64;

    /// Adds `weight` · `left` · `right` to `sum`, which is stored by columns.
    fn add_product(
        sum: MatMut<'_, Self>,
        weight: f64,
        left: MatRef<'_, Self>,
        right: MatRef<'_, Self>,
        par: Par,
    );
}

impl Precision for f64 {
    const ROUNDING: f64 = f64::EPSILON;

    fn from_double_double(value: fx128) -> Self {
        value.to_f64()
    }

    fn to_f64(self) -> f64 {
        self
    }

    fn add_product(
        sum: MatMut<'_, f64>,
        weight: f64,
        left: MatRef<'_, f64>,
        right: MatRef<'_, f64>,
        par: Par,
    ) {
        add_product(sum, weight, left, right, par);
    }
}

impl Precision for fx128 {
    const ROUNDING: f64 = f64::EPSILON * f64::EPSILON;

    fn from_double_double(value: fx128) -> Self {
        value
    }

    fn to_f64(self) -> f64 {
        self.0 + self.1
    }

    /// faer 0.24 panics in a product of two matrices of these numbers, so this goes column by column.
    fn add_product(
        sum: MatMut<'_, Self>,
        weight: f64,
        left: MatRef<'_, Self>,
        right: MatRef<'_, Self>,
        _: Par,
    ) {
        let left = left.to_owned();
        for (sum, right) in sum.col_iter_mut().zip(right.col_iter()) {
            // These numbers are some 30 times slower than `f64`, so smaller matrices count as large.
            interruption_point_if_large(30 * left.nrows(), left.ncols());
            matmul(sum, Accum::Add, &left, right, weight.into(), Par::Seq);
        }
    }
}

/// The product `left` · `right`, in either precision.
pub(super) fn product<T: Precision>(left: MatRef<'_, T>, right: MatRef<'_, T>, par: Par) -> Mat<T> {
    let mut result = Mat::zeros(left.nrows(), right.ncols());
    T::add_product(result.as_mut(), 1.0, left, right, par);
    result
}

/// The largest absolute value in `matrix`. Unlike a sum of squares, it cannot underflow.
pub(super) fn largest<T: Precision>(matrix: MatRef<'_, T>) -> f64 {
    let entries = matrix.col_iter().flat_map(|column| column.iter());
    entries.map(|entry| entry.to_f64().abs()).fold(0.0, f64::max)
}

/// One run of a computation: a plain one, or one that adds random errors a little above rounding.
pub(super) struct Run {
    /// The state of the generator of the errors, if the run is perturbed.
    random: Option<u64>,
    pub(super) par: Par,
}

impl Run {
    pub(super) fn plain(par: Par) -> Self {
        Self { random: None, par }
    }

    pub(super) fn perturbed(par: Par) -> Self {
        Self { random: Some(0), par }
    }

    /// `matrix` with the errors of this run. Zeros stay exact.
    pub(super) fn with_errors<T: Precision>(&mut self, mut matrix: Mat<T>) -> Mat<T> {
        let Some(random) = &mut self.random else { return matrix };
        for entry in matrix.col_iter_mut().flat_map(|column| column.iter_mut()) {
            // This is Knuth's linear congruential generator.
            *random = random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let share = *random as i64 as f64 / i64::MAX as f64;
            *entry = *entry + *entry * from_f64::<T>(share * PERTURBATION * T::ROUNDING);
        }
        matrix
    }
}
