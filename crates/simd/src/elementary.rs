//! The exponential and the logarithm.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u64x8};

use crate::lanes::{for_each_span, load, store, vectorize};

/// The exponential of anything below this is 0. It leaves room to multiply by a small weight
/// without reaching the subnormals, which are very slow on some CPUs.
pub(crate) const EXP_FLOOR: f64 = -650.0;
const EXP_CEILING: f64 = 709.0;

/// ln 2 in two parts. The first ends in 20 zero bits, so its product with an exponent is exact.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() >> 20 << 20);
const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;

/// Adding this rounds to an integer and leaves it in the low bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
const MANTISSA_BITS: u32 = 52;

/// Terms of the series that give the accuracy of `f64`, and of `f32`.
pub(crate) const DOUBLE_TERMS: usize = 12;
pub(crate) const SINGLE_TERMS: usize = 8;

/// Taylor's series to x¹³, less the multiples of two Chebyshev polynomials on |x| ≤ ½ ln 2 that cancel
/// its last two terms. They are below 1e-17 there.
const SERIES: [f64; DOUBLE_TERMS + 2] = {
    let (mut terms, mut k) = ([1.0; DOUBLE_TERMS + 2], 1);
    while k < terms.len() {
        terms[k] = terms[k - 1] / k as f64;
        k += 1;
    }
    let mut degree = DOUBLE_TERMS;
    while degree < terms.len() {
        let (mut term, mut k) = (terms[degree], 1);
        while 2 * k <= degree {
            let ratio =
                ((degree - 2 * k + 2) * (degree - 2 * k + 1)) as f64 / (k * (degree - k)) as f64;
            term *= -ratio * LN_2 * LN_2 / 16.0;
            terms[degree - 2 * k] -= term;
            k += 1;
        }
        degree += 1;
    }
    terms
};

/// exp(x), or 0 where x is below `floor` or NaN.
#[inline(always)]
pub(crate) fn exp<S: Simd, const TERMS: usize>(x: f64x8<S>, floor: f64) -> f64x8<S> {
    let kept = x.simd_ge(floor);
    let x = x.min(EXP_CEILING);
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let power = rounded - ROUNDER;
    let rest = power.mul_add(-LN_2_LOW, power.mul_add(-LN_2_HIGH, x));
    // Past the second term, the even and the odd ones are summed side by side: one chain of products
    // would wait for itself.
    let square = rest * rest;
    let mut even = f64x8::splat(x.token(), SERIES[TERMS - 2]);
    let mut odd = f64x8::splat(x.token(), SERIES[TERMS - 1]);
    for k in (1..TERMS / 2 - 1).rev() {
        even = even.mul_add(square, SERIES[2 * k]);
        odd = odd.mul_add(square, SERIES[2 * k + 1]);
    }
    let series = odd.mul_add(rest, even).mul_add(square, rest) + 1.0;
    let scaled = series.bitcast::<u64x8<S>>() + (rounded.bitcast::<u64x8<S>>() << MANTISSA_BITS);
    kept.select(scaled.bitcast(), f64x8::splat(x.token(), 0.0))
}

#[inline(always)]
pub(crate) fn log<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    // x = 2^power · mantissa, with the mantissa in [√½, √2).
    let bits: u64x8<S> = x.max(f64::MIN_POSITIVE).min(f64::MAX).bitcast();
    let biased = (bits + (1f64.to_bits() - FRAC_1_SQRT_2.to_bits())) >> MANTISSA_BITS;
    let mantissa: f64x8<S> = (bits + 1f64.to_bits() - (biased << MANTISSA_BITS)).bitcast();
    let power = (biased + ROUNDER.to_bits()).bitcast::<f64x8<S>>() - (ROUNDER + 1023.0);

    // log(1 + t) = 2 atanh(s) = t − s (t − tail), which keeps the leading term t exact.
    let t = mantissa - 1.0;
    let s = t / (mantissa + 1.0);
    let square = s * s;
    let mut tail = f64x8::splat(x.token(), 0.0);
    for k in (1..=10).rev() {
        tail = (tail + 2.0 / f64::from(2 * k + 1)) * square;
    }
    power.mul_add(LN_2_HIGH, t - s.mul_add(t - tail, power * -LN_2_LOW))
}

/// Replaces each value by its exponential, within 2 units in the last place. NaN and values below
/// −650 give 0, and values above 709 give e⁷⁰⁹.
pub fn exp_in_place(values: &mut [f64]) {
    vectorize!(simd => for_each_span(values.len(), #[inline(always)] |span| {
        let x = load(simd, &values[span.clone()], 0.0);
        store(exp::<_, DOUBLE_TERMS>(x, EXP_FLOOR), &mut values[span]);
    }));
}

/// Replaces each value by its logarithm, within 2 units in the last place. Values are first
/// clamped to the positive normal numbers, so the result is finite: 0 gives about −708.
pub fn log_in_place(values: &mut [f64]) {
    vectorize!(simd => for_each_span(values.len(), #[inline(always)] |span| {
        store(log(load(simd, &values[span.clone()], 1.0)), &mut values[span]);
    }));
}
