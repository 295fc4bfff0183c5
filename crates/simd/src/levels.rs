//! Sums of exponentials down the columns of a matrix, each column at its own level.
//!
//! A matrix is stored row by row, in runs of eight columns.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::elementary::{DOUBLE_TERMS, exp, log};
use crate::lanes::{LANES, vectorize};

/// Raises each of `levels` to the greatest of `logs` + `tilts` in its column. There is a tilt for each
/// row, and a level for each column.
pub fn raise_levels(levels: &mut [f64], logs: &[f64], tilts: &[f64]) {
    let levels = levels.as_chunks_mut::<LANES>().0;
    vectorize!(simd => for (row, &tilt) in logs.as_chunks().0.chunks(levels.len().max(1)).zip(tilts) {
        for (level, log) in levels.iter_mut().zip(row) {
            *level = f64x8::load_array_ref(simd, level).max(f64x8::load_array_ref(simd, log) + tilt).to_array();
        }
    });
}

/// Writes exp(`logs` + `tilts` − `levels`) to `values`, or 0 where the exponent is below `floor`.
pub fn exp_below_levels(
    values: &mut [f64],
    logs: &[f64],
    tilts: &[f64],
    levels: &[f64],
    floor: f64,
) {
    let levels = levels.as_chunks::<LANES>().0;
    let rows = values
        .as_chunks_mut()
        .0
        .chunks_mut(levels.len().max(1))
        .zip(logs.as_chunks().0.chunks(levels.len().max(1)));
    vectorize!(simd => for ((values, logs), &tilt) in rows.zip(tilts) {
        for ((value, log), level) in values.iter_mut().zip(logs).zip(levels) {
            let exponent = f64x8::load_array_ref(simd, log) + tilt - f64x8::load_array_ref(simd, level);
            *value = exp::<_, DOUBLE_TERMS>(exponent, floor).to_array();
        }
    });
}

/// The level of an entry is that of its column plus the tilt of its row. Writes to `tops` the greater of
/// it and what is there, and returns the most by which a level exceeds what was there.
pub fn raise_tops(tops: &mut [f64], levels: &[f64], tilts: &[f64]) -> f64 {
    let levels = levels.as_chunks::<LANES>().0;
    vectorize!(simd => {
        let mut excess = f64x8::splat(simd, f64::NEG_INFINITY);
        for (row, &tilt) in tops.as_chunks_mut().0.chunks_mut(levels.len().max(1)).zip(tilts) {
            for (top, level) in row.iter_mut().zip(levels) {
                let (old, level) = (f64x8::load_array_ref(simd, top), f64x8::load_array_ref(simd, level) + tilt);
                excess = level.simd_gt(f64::NEG_INFINITY).select(excess.max(level - old), excess);
                *top = old.max(level).to_array();
            }
        }
        excess.reduce_max()
    })
}

/// Adds `values`·exp(level − `tops`) to `sums`, with levels as in [`raise_tops`]. It adds 0 where the
/// exponent is below `floor`.
pub fn add_below_tops(
    sums: &mut [f64],
    values: &[f64],
    [levels, tilts]: [&[f64]; 2],
    tops: &[f64],
    floor: f64,
) {
    let (levels, width) = (levels.as_chunks::<LANES>().0, (levels.len() / LANES).max(1));
    let rows = sums
        .as_chunks_mut()
        .0
        .chunks_mut(width)
        .zip(values.as_chunks().0.chunks(width))
        .zip(tops.as_chunks().0.chunks(width));
    vectorize!(simd => for (((sums, values), tops), &tilt) in rows.zip(tilts) {
        for (((sum, value), top), level) in sums.iter_mut().zip(values).zip(tops).zip(levels) {
            let share = exp::<_, DOUBLE_TERMS>(f64x8::load_array_ref(simd, level) + tilt - f64x8::load_array_ref(simd, top), floor);
            *sum = f64x8::load_array_ref(simd, value).mul_add(share, f64x8::load_array_ref(simd, sum)).to_array();
        }
    });
}

/// Adds the logarithm of each of `sums` to `tops`. A sum of 0 gives −∞.
pub fn add_logs(tops: &mut [f64], sums: &[f64]) {
    vectorize!(simd => for (top, sum) in tops.as_chunks_mut::<LANES>().0.iter_mut().zip(sums.as_chunks().0) {
        let sum = f64x8::load_array_ref(simd, sum);
        *top = sum.simd_gt(0.0).select(f64x8::load_array_ref(simd, top) + log(sum), f64x8::splat(simd, f64::NEG_INFINITY)).to_array();
    });
}
