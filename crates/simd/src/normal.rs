//! Standard normal numbers from random bits.

use std::f64::consts::FRAC_PI_2;

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u64x8};

use crate::elementary::log;
use crate::lanes::{LANES, vectorize};

/// The length of the runs in which [`normals_from_bits`] works.
pub const NORMAL_RUN: usize = 2 * LANES;

/// Turns each run of uniform `bits` into a run of independent standard normal numbers, by the
/// Box-Muller transform. None exceeds 8.5 in size.
pub fn normals_from_bits(bits: &[[u64; NORMAL_RUN]], normals: &mut [[f64; NORMAL_RUN]]) {
    vectorize!(simd => {
        for (bits, normals) in bits.iter().zip(normals) {
            let (radial, angular) = (u64x8::from_slice(simd, &bits[..LANES]), u64x8::from_slice(simd, &bits[LANES..]));
            let radius = (log(-one_to_two(radial) + 2.0) * -2.0).sqrt();
            let (sine, cosine) = sine_and_cosine((one_to_two(angular) - 1.5) * FRAC_PI_2);
            // Two spare bits carry the quarter circle to the whole: one swaps, one negates.
            let swapped = (angular & 1).simd_eq(0);
            let radius: f64x8<_> = (radius.bitcast::<u64x8<_>>() ^ (radial << 63)).bitcast();
            (radius * swapped.select(sine, cosine)).store_slice(&mut normals[..LANES]);
            (radius * swapped.select(cosine, sine)).store_slice(&mut normals[LANES..]);
        }
    });
}

/// A uniform number in [1, 2), from the top 52 bits.
#[inline(always)]
fn one_to_two<S: Simd>(bits: u64x8<S>) -> f64x8<S> {
    ((bits >> 12) | 1f64.to_bits()).bitcast()
}

/// The series holds for angles up to π/4 in size.
#[inline(always)]
fn sine_and_cosine<S: Simd>(angle: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
    let (square, one) = (angle * angle, f64x8::splat(angle.token(), 1.0));
    let (mut sine, mut cosine) = (one, one);
    for k in (1..=8).rev() {
        sine = (square * (-1.0 / f64::from(2 * k * (2 * k + 1)))).mul_add(sine, one);
        cosine = (square * (-1.0 / f64::from(2 * k * (2 * k - 1)))).mul_add(cosine, one);
    }
    (sine * angle, cosine)
}
