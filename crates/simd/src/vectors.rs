//! Sums over plain vectors, in an order that depends on their length alone.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::lanes::{for_each_span, load, store, vectorize};

/// Σ left·right.
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    let length = left.len().min(right.len());
    let (left, right) = (&left[..length], &right[..length]);
    vectorize!(simd => {
        let mut sum = f64x8::splat(simd, 0.0);
        for_each_span(length, #[inline(always)] |span| {
            sum += load(simd, &left[span.clone()], 0.0) * load(simd, &right[span], 0.0);
        });
        sum.reduce_sum()
    })
}

/// Σ |left − right|.
pub fn l1_distance(left: &[f64], right: &[f64]) -> f64 {
    let length = left.len().min(right.len());
    let (left, right) = (&left[..length], &right[..length]);
    vectorize!(simd => {
        let mut sum = f64x8::splat(simd, 0.0);
        for_each_span(length, #[inline(always)] |span| {
            sum += (load(simd, &left[span.clone()], 0.0) - load(simd, &right[span], 0.0)).abs();
        });
        sum.reduce_sum()
    })
}

/// Adds `factor` times `values` to `sums`.
pub fn add_scaled(sums: &mut [f64], factor: f64, values: &[f64]) {
    let length = sums.len().min(values.len());
    let (sums, values) = (&mut sums[..length], &values[..length]);
    vectorize!(simd => for_each_span(length, #[inline(always)] |span| {
        let sum = load(simd, &sums[span.clone()], 0.0);
        store(load(simd, &values[span.clone()], 0.0).mul_add(factor, sum), &mut sums[span]);
    }));
}

/// Replaces each value by its square root.
pub fn sqrt_in_place(values: &mut [f64]) {
    vectorize!(simd => for_each_span(values.len(), #[inline(always)] |span| {
        store(load(simd, &values[span.clone()], 0.0).sqrt(), &mut values[span]);
    }));
}

/// Adds each of `weights` times the sign of `values` − `origin` to `sums`, and returns the total added.
/// The sign of 0 is 0.
pub fn add_signed(sums: &mut [f64], weights: &[f64], values: &[f64], origin: f64) -> f64 {
    let length = sums.len().min(weights.len()).min(values.len());
    let (sums, weights, values) = (&mut sums[..length], &weights[..length], &values[..length]);
    vectorize!(simd => {
        let (zero, mut total) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
        for_each_span(length, #[inline(always)] |span| {
            let (weight, value) = (load(simd, &weights[span.clone()], 0.0), load(simd, &values[span.clone()], 0.0));
            let signed = value.simd_gt(origin).select(weight, value.simd_lt(origin).select(-weight, zero));
            total += signed;
            store(load(simd, &sums[span.clone()], 0.0) + signed, &mut sums[span]);
        });
        total.reduce_sum()
    })
}

/// Σ (left − right)².
pub(crate) fn squared_distance(left: &[f64], right: &[f64]) -> f64 {
    let length = left.len().min(right.len());
    let (left, right) = (&left[..length], &right[..length]);
    vectorize!(simd => {
        let mut sum = f64x8::splat(simd, 0.0);
        for_each_span(length, #[inline(always)] |span| {
            let difference = load(simd, &left[span.clone()], 0.0) - load(simd, &right[span], 0.0);
            sum = difference.mul_add(difference, sum);
        });
        sum.reduce_sum()
    })
}

/// Writes to each of `products` the entrywise product of one of the `pairs` of `factors`, which must exist.
pub fn multiply_pairs<const N: usize>(
    products: &mut [[f64; N]],
    factors: &[[f64; N]],
    pairs: &[[usize; 2]],
) {
    vectorize!(simd => for (product, &[left, right]) in products.iter_mut().zip(pairs) {
        let (left, right) = (&factors[left], &factors[right]);
        for_each_span(N, #[inline(always)] |span| {
            store(load(simd, &left[span.clone()], 0.0) * load(simd, &right[span.clone()], 0.0), &mut product[span]);
        });
    });
}
