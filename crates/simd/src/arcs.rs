//! Distances along a sphere.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::lanes::{for_each_span, load, store, vectorize};

/// The series of the arcsine has reached the rounding of `f64` after so many terms, for a sine of up to ½.
const TERMS: usize = 24;

/// The coefficients of asin(s)/s in powers of s².
const SERIES: [f64; TERMS] = {
    let (mut series, mut k) = ([1.0; TERMS], 1);
    while k < TERMS {
        let odd = (2 * k - 1) as f64;
        series[k] = series[k - 1] * odd * odd / ((odd + 1.0) * (odd + 2.0));
        k += 1;
    }
    series
};

/// Replaces each squared distance between two unit vectors by their angle times `radius`.
pub fn arcs_of_squared_chords(values: &mut [f64], radius: f64) {
    vectorize!(simd => for_each_span(values.len(), #[inline(always)] |span| {
        // Half the chord is the sine s of half the angle. Beyond ½, asin s is π/2 − 2 asin √((1 − s)/2).
        let sine = (load(simd, &values[span.clone()], 0.0).sqrt() * 0.5).min(1.0);
        let is_wide = sine.simd_gt(0.5);
        let small = is_wide.select(sine.mul_add(-0.5, 0.5).sqrt(), sine);
        let (square, mut sum) = (small * small, f64x8::splat(simd, 0.0));
        for coefficient in SERIES.into_iter().rev() {
            sum = sum.mul_add(square, coefficient);
        }
        let half_angle = is_wide.select((small * sum).mul_add(-2.0, std::f64::consts::FRAC_PI_2), small * sum);
        store(half_angle * (2.0 * radius), &mut values[span]);
    }));
}
