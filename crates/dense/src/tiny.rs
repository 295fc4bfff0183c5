//! Matrices whose entries are all tiny, as the high powers of a stable matrix are.
//!
//! Their products pass through subnormal numbers, which slow some CPUs many times over. Scaling by
//! a power of two first avoids that, and changes no digit.

use faer::traits::ComplexField;
use faer::traits::math_utils::{abs1, mul_real};
use faer::{Mat, MatRef};

use crate::power_of_two_below;

/// The product of two numbers above this is far from subnormal.
const TINY: f64 = 1e-120;

/// A lifted matrix stays this factor below 1, so that no product with it overflows.
const HEADROOM: f64 = 1e20;

/// Its first entry usually settles this.
#[inline]
pub(crate) fn is_tiny<T: ComplexField<Real = f64>>(matrix: MatRef<'_, T>) -> bool {
    (0..matrix.ncols()).all(|j| (0..matrix.nrows()).all(|i| abs1(&matrix[(i, j)]) < TINY))
}

/// `matrix` in a much smaller unit, and that unit. `None` unless it is tiny and not zero.
pub fn lifted<T: ComplexField<Real = f64>>(matrix: MatRef<'_, T>) -> Option<(Mat<T>, f64)> {
    let largest = is_tiny(matrix).then(|| matrix.norm_max()).filter(|&largest| largest > 0.0)?;
    let unit = power_of_two_below(largest * HEADROOM);
    Some((matrix.map(|entry| mul_real(entry, &unit.recip())), unit))
}
