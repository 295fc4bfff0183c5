//! One Sinkhorn iteration on a stored kernel, in one reading of it.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::STORED_PEAK;
use crate::lanes::{LANES, vectorize, widen};

/// Rows that share each load of the scalings and of the column sums.
const GROUP: usize = 4;

type Rows<'a> = [&'a [[f32; LANES]]; GROUP];

/// For each row K_i of `kernel`, writes s_i = ⟨K_i, `scalings`⟩ to `row_sums` and adds
/// K_i · `row_weights`_i / s_i to `column_sums`. With a `power`, each weight is first multiplied by that
/// power of s_i / exp([`STORED_PEAK`]).
///
/// The kernel is stored row by row, and `scalings` and `column_sums` are as long as a row, which
/// is [`padded`](crate::padded) to whole vectors. Otherwise nothing is done. Sums are formed in
/// `f64`, so the result is a smooth function of the scalings, which acceleration relies on.
pub fn scaling_sweep(
    kernel: &[f32],
    scalings: &[f64],
    row_weights: &[f64],
    power: f64,
    row_sums: &mut [f64],
    column_sums: &mut [f64],
) {
    let stride = scalings.len();
    if stride == 0 || !stride.is_multiple_of(LANES) || column_sums.len() != stride {
        return;
    }
    let rows = (kernel.len() / stride).min(row_weights.len()).min(row_sums.len());
    if rows == 0 {
        return;
    }
    // A short last group repeats its last row, with the factor 0.
    let group = |first: usize| -> Rows<'_> {
        std::array::from_fn(|k| {
            kernel[(first + k).min(rows - 1) * stride..][..stride].as_chunks().0
        })
    };
    let (scalings, column_sums) = (scalings.as_chunks().0, column_sums.as_chunks_mut().0);
    vectorize!(simd => {
        let mut summed = group(0);
        let mut sums = step::<_, false, true>(simd, summed, [0.0; GROUP], summed, scalings, column_sums);
        for first in (0..rows).step_by(GROUP) {
            let mut factors = [0.0; GROUP];
            for k in 0..GROUP.min(rows - first) {
                row_sums[first + k] = sums[k];
                factors[k] = row_factor(row_weights[first + k], sums[k], power);
            }
            let next = group(first + GROUP);
            sums = if first + GROUP < rows {
                step::<_, true, true>(simd, summed, factors, next, scalings, column_sums)
            } else {
                step::<_, true, false>(simd, summed, factors, next, scalings, column_sums)
            };
            summed = next;
        }
    });
}

#[inline(always)]
pub(crate) fn row_factor(weight: f64, sum: f64, power: f64) -> f64 {
    if power == 0.0 {
        weight / sum
    } else {
        weight * (power * (sum.ln() - STORED_PEAK)).exp() / sum
    }
}

/// Adds the rows `summed`, which are in cache, to the columns while the rows `next` stream in from
/// memory, and returns the sums of `next`.
#[inline(always)]
fn step<S: Simd, const ADD: bool, const SUM: bool>(
    simd: S,
    summed: Rows<'_>,
    factors: [f64; GROUP],
    next: Rows<'_>,
    scalings: &[[f64; LANES]],
    column_sums: &mut [[f64; LANES]],
) -> [f64; GROUP] {
    let length = scalings.len();
    let (mut summed, mut next, column_sums) = (summed, next, &mut column_sums[..length]);
    // Equal lengths that the compiler can see, so that the loop has no bounds checks.
    for k in 0..GROUP {
        (summed[k], next[k]) = (&summed[k][..length], &next[k][..length]);
    }
    let mut sums = [f64x8::splat(simd, 0.0); GROUP];
    for at in 0..length {
        if SUM {
            let scaling = f64x8::load_array(simd, scalings[at]);
            for k in 0..GROUP {
                sums[k] = widen(simd, &next[k][at]).mul_add(scaling, sums[k]);
            }
        }
        if ADD {
            let mut column = f64x8::load_array(simd, column_sums[at]);
            for k in 0..GROUP {
                column = widen(simd, &summed[k][at]).mul_add(factors[k], column);
            }
            column_sums[at] = column.to_array();
        }
    }
    let mut totals = [0.0; GROUP];
    for k in 0..GROUP {
        totals[k] = sums[k].reduce_sum();
    }
    totals
}
