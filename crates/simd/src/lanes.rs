//! Walking slices one vector at a time, and choosing the instruction set.
//!
//! Everything that runs under [`vectorize`] is `#[inline(always)]`, closures too: a call that is
//! not inlined is compiled for the baseline CPU.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, f64x8};

pub(crate) const LANES: usize = 8;

/// `length` rounded up to a whole number of vectors, of `f32` too.
pub fn padded(length: usize) -> usize {
    length.div_ceil(2 * LANES).saturating_mul(2 * LANES)
}

/// Runs the body with `$simd` bound to the best instruction set of this CPU.
macro_rules! vectorize {
    ($simd:ident => $body:expr) => {
        fearless_simd::dispatch!($crate::lanes::level(), $simd => $body)
    };
}
pub(crate) use vectorize;

pub(crate) fn level() -> Level {
    #[cfg(test)]
    if let Some(level) = crate::tests::FORCED_LEVEL.get() {
        return level;
    }
    Level::new()
}

/// Calls `body` on each whole vector of `0..length`, then on the remainder.
#[inline(always)]
pub(crate) fn for_each_span(length: usize, mut body: impl FnMut(Range<usize>)) {
    let whole = length / LANES;
    for index in 0..whole {
        body(index * LANES..index * LANES + LANES);
    }
    if whole * LANES < length {
        body(whole * LANES..length);
    }
}

/// The vector of `values`, with `fill` in the lanes past their end.
#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &[f64], fill: f64) -> f64x8<S> {
    if values.len() == LANES {
        f64x8::from_slice(simd, values)
    } else {
        f64x8::from_fn(
            simd,
            #[inline(always)]
            |lane| values.get(lane).copied().unwrap_or(fill),
        )
    }
}

/// Writes the first lanes of `vector` to `values`.
#[inline(always)]
pub(crate) fn store<S: Simd>(vector: f64x8<S>, values: &mut [f64]) {
    for (value, lane) in values.iter_mut().zip(vector.to_array()) {
        *value = lane;
    }
}

#[inline(always)]
pub(crate) fn widen<S: Simd>(simd: S, values: &[f32; LANES]) -> f64x8<S> {
    let (low, high) = fearless_simd::f32x8::load_array_ref(simd, values).widen();
    low.combine(high)
}

/// The sum of the lanes of each of `vectors`, in a third of the operations of eight reductions.
#[inline(always)]
pub(crate) fn lane_sums<S: Simd>(mut vectors: [f64x8<S>; LANES]) -> f64x8<S> {
    for count in [4, 2, 1] {
        for k in 0..count {
            let (first, second) = (vectors[2 * k], vectors[2 * k + 1]);
            vectors[k] = first.unzip_low(second) + first.unzip_high(second);
        }
    }
    vectors[0]
}
