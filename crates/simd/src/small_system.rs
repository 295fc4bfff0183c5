//! The algebra of a few vectors, where a call of a general routine would cost more than the work.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::lanes::{LANES, lane_sums, vectorize, widen};

/// The most vectors, and the most unknowns.
pub const FEW: usize = 2 * LANES;

/// The product of `vector` with each of the first [`FEW`] of `rows`, which are as long. Only whole vectors
/// of eight are read. Entries past the last row mean nothing.
pub fn few_dots(rows: &[f64], vector: &[f64]) -> [f64; FEW] {
    let (rows, vector) = (rows.as_chunks::<LANES>().0, vector.as_chunks::<LANES>().0);
    let (length, mut dots) = (vector.len(), [[0.0; LANES]; 2]);
    let count = rows.len().checked_div(length).unwrap_or(0).min(FEW);
    vectorize!(simd => for (first, dots) in (0..count).step_by(LANES).zip(&mut dots) {
        // A short group repeats its last row.
        let (mut group, mut sums): ([&[[f64; LANES]]; LANES], _) = ([&[]; LANES], [f64x8::splat(simd, 0.0); LANES]);
        for k in 0..LANES {
            group[k] = &rows[(first + k).min(count - 1) * length..][..length];
        }
        for (at, entries) in vector.iter().enumerate() {
            for k in 0..LANES {
                sums[k] = f64x8::load_array_ref(simd, &group[k][at]).mul_add(f64x8::load_array_ref(simd, entries), sums[k]);
            }
        }
        *dots = lane_sums(sums).to_array();
    });
    std::array::from_fn(|k| dots[k / LANES][k % LANES])
}

/// Adds each of `rows`, which are as long as `sums`, times its entry of `factors`. Only whole vectors of
/// eight are read.
pub fn add_combination(sums: &mut [f64], factors: &[f64], rows: &[f64]) {
    let (sums, rows) = (sums.as_chunks_mut::<LANES>().0, rows.as_chunks::<LANES>().0);
    let length = sums.len();
    let factors = &factors[..factors.len().min(rows.len().checked_div(length).unwrap_or(0))];
    vectorize!(simd => for (at, sum) in sums.iter_mut().enumerate() {
        let mut total = f64x8::load_array_ref(simd, sum);
        for (row, &factor) in factors.iter().enumerate() {
            total = f64x8::load_array_ref(simd, &rows[row * length + at]).mul_add(factor, total);
        }
        *sum = total.to_array();
    });
}

/// The leading `size` × `size` block of Σ w_i v_i v_i', row by row. Each v_i is a row of `kernel` times `scalings`,
/// divided by its entry of `sums`.
pub fn few_products(
    kernel: &[[f32; FEW]],
    scalings: &[f64; FEW],
    [weights, sums]: [&[f64]; 2],
    size: usize,
) -> Vec<f64> {
    let size = size.min(FEW);
    let mut products = vec![[0.0; FEW]; size];
    vectorize!(simd => for ((row, weight), sum) in kernel.iter().zip(weights).zip(sums) {
        let (row, scalings, inverse) = (row.as_chunks().0, scalings.as_chunks().0, sum.recip());
        let low = widen(simd, &row[0]) * inverse * f64x8::load_array_ref(simd, &scalings[0]);
        let high = widen(simd, &row[1]) * inverse * f64x8::load_array_ref(simd, &scalings[1]);
        for (line, &share) in products.iter_mut().zip([(low * *weight).to_array(), (high * *weight).to_array()].as_flattened()) {
            add_multiple(line, share, [low, high]);
        }
    });
    let mut products = products.into_flattened();
    (1..size).for_each(|row| products.copy_within(row * FEW..row * FEW + size, row * size));
    products.truncate(size * size);
    products
}

#[inline(always)]
fn add_multiple<S: Simd>(row: &mut [f64; FEW], factor: f64, halves: [f64x8<S>; 2]) {
    for (sum, half) in row.as_chunks_mut::<LANES>().0.iter_mut().zip(halves) {
        *sum = half.mul_add(factor, f64x8::load_array_ref(half.token(), sum)).to_array();
    }
}

/// Solves the rows of `matrix` for as many unknowns, by elimination without pivoting. A small pivot
/// gives a poor result, or NaN.
pub fn solve_few(mut matrix: Vec<[f64; FEW]>, mut values: [f64; FEW]) -> [f64; FEW] {
    let (size, mut inverses) = (matrix.len().min(FEW), [0.0; FEW]);
    vectorize!(simd => for pivot in 0..size {
        let (low, high) = (f64x8::from_slice(simd, &matrix[pivot][..LANES]), f64x8::from_slice(simd, &matrix[pivot][LANES..]));
        inverses[pivot] = matrix[pivot][pivot].recip();
        for row in pivot + 1..size {
            let factor = -matrix[row][pivot] * inverses[pivot];
            add_multiple(&mut matrix[row], factor, [low, high]);
            values[row] += factor * values[pivot];
        }
    });
    for pivot in (0..size).rev() {
        values[pivot] *= inverses[pivot];
        for row in 0..pivot {
            values[row] -= matrix[row][pivot] * values[pivot];
        }
    }
    values
}
