//! The sweep in float32: a quarter of the operations, and sums that are right to about 1e-7.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::lanes::vectorize;
use crate::sweep::row_factor;

const WIDTH: usize = 16;
/// Rows that share each load of the scalings and of the column sums.
const GROUP: usize = 4;
/// The rows whose sums are added up in float32.
const RUN: usize = 64;
/// Smaller scalings, but for 0, could take a sum out of range.
const LEAST_SCALING: f64 = 1e-15;
/// This lifts the factors of the rows, whose sums are near the top of the range, clear of the subnormals.
const LIFT: f64 = (1u128 << 64) as f64;
/// Sums start from this and not from 0, because arithmetic on subnormal numbers is very slow.
const FLOOR: f32 = 1e-30;

/// As [`scaling_sweep`](crate::scaling_sweep), for rows from [`store_gibbs_row`](crate::store_gibbs_row)
/// and scalings that sum to at most 1. Returns `false`, and does nothing, if they are too uneven.
pub fn float32_sweep(
    kernel: &[f32],
    scalings: &[f64],
    row_weights: &[f64],
    power: f64,
    row_sums: &mut [f64],
    column_sums: &mut [f64],
) -> bool {
    let (stride, length) = (scalings.len(), scalings.len() / WIDTH);
    let is_even = scalings
        .iter()
        .fold(true, |even, &scaling| even & ((scaling == 0.0) | (scaling >= LEAST_SCALING)));
    if !is_even || stride == 0 || !stride.is_multiple_of(WIDTH) {
        return false;
    }
    let rows = (kernel.len() / stride).min(row_weights.len()).min(row_sums.len());
    let scalings: Vec<f32> = scalings.iter().map(|&scaling| scaling as f32).collect();
    let (scalings, mut columns) =
        (&scalings.as_chunks::<WIDTH>().0[..length], vec![[FLOOR; WIDTH]; length]);
    let columns = &mut columns[..length];
    vectorize!(simd => for first in (0..rows).step_by(GROUP) {
        // A short last group repeats its last row, with the factor 0.
        let mut group: [&[[f32; WIDTH]]; GROUP] = [&[]; GROUP];
        for k in 0..GROUP {
            group[k] = &kernel[(first + k).min(rows - 1) * stride..].as_chunks().0[..length];
        }
        let mut sums = [f32x16::splat(simd, FLOOR); GROUP];
        for at in 0..length {
            for k in 0..GROUP {
                sums[k] = f32x16::load_array_ref(simd, &group[k][at]).mul_add(f32x16::load_array_ref(simd, &scalings[at]), sums[k]);
            }
        }
        let mut factors = [0.0; GROUP];
        for k in 0..GROUP.min(rows - first) {
            row_sums[first + k] = f64::from(sums[k].reduce_sum());
            factors[k] = row_factor(LIFT * row_weights[first + k], row_sums[first + k], power) as f32;
        }
        for at in 0..length {
            let mut column = f32x16::load_array_ref(simd, &columns[at]);
            for k in 0..GROUP {
                column = f32x16::load_array_ref(simd, &group[k][at]).mul_add(factors[k], column);
            }
            columns[at] = column.to_array();
        }
        if (first + GROUP).is_multiple_of(RUN) || first + GROUP >= rows {
            for (sum, column) in column_sums.iter_mut().zip(columns.as_flattened_mut()) {
                (*sum, *column) = (*sum + f64::from(*column) / LIFT, FLOOR);
            }
        }
    });
    true
}
