//! Products of a small window with some rows of a larger array, for Gaussian gridding.
//!
//! The rows start `stride` apart. A window along a row must be a whole number of vectors long, and any rest of it is ignored.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::lanes::{LANES, vectorize};

/// Adds `factor`·`down`_i·`along`_k to the entry k of each row i.
///
/// # Panics
///
/// If `rows` is too short for the window, as indexing does.
pub fn add_window(rows: &mut [f64], stride: usize, factor: f64, [down, along]: [&[f64]; 2]) {
    vectorize!(simd => for (part, along) in along.as_chunks::<LANES>().0.iter().enumerate() {
        let along = f64x8::from_slice(simd, along) * factor;
        for (row, &down) in down.iter().enumerate() {
            let entries = &mut rows[row * stride + part * LANES..][..LANES];
            let sums = along.mul_add(down, f64x8::from_slice(simd, entries));
            entries.copy_from_slice(&sums.to_array());
        }
    });
}

/// Adds `factor`·`down`_i times the start of each row i to `sums`.
///
/// # Panics
///
/// If `rows` is too short for the window, as indexing does.
pub fn add_rows(sums: &mut [f64], rows: &[f64], stride: usize, factor: f64, down: &[f64]) {
    vectorize!(simd => for (part, sums) in sums.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        // The even and the odd rows have a sum each, so that no addition waits for the one before.
        let (mut sum, mut other) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
        for (row, &down) in down.iter().enumerate() {
            let entries = f64x8::from_slice(simd, &rows[row * stride + part * LANES..][..LANES]);
            (sum, other) = (other, entries.mul_add(down, sum));
        }
        *sums = (sum + other).mul_add(factor, f64x8::from_slice(simd, sums)).to_array();
    });
}
