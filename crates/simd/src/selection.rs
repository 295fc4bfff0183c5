//! Finding the columns that can matter to some rows of a plan.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::elementary::{EXP_FLOOR, SINGLE_TERMS, exp};
use crate::lanes::{LANES, for_each_span, load, store, vectorize};

/// A set of columns, as one bit for each.
#[derive(Clone, Debug)]
pub struct Marks(Vec<u8>);

impl Marks {
    /// None of so many `columns`.
    pub fn new(columns: usize) -> Self {
        Self(vec![0; columns.div_ceil(64) * 8])
    }

    /// Adds the columns at which `potential − costs` is above `least`.
    pub fn add_above(&mut self, potential: &[f64], costs: &[f64], least: f64) {
        let length = potential.len().min(costs.len()).min(LANES * self.0.len());
        let (potential, costs) = (&potential[..length], &costs[..length]);
        vectorize!(simd => for_each_span(length, #[inline(always)] |span| {
            let difference = load(simd, &potential[span.clone()], f64::NEG_INFINITY) - load(simd, &costs[span.clone()], 0.0);
            self.0[span.start / LANES] |= difference.simd_gt(least).to_bitmask() as u8;
        }));
    }

    /// The columns in order. The set is left empty.
    pub fn take(&mut self) -> Vec<usize> {
        let words = self.0.as_chunks_mut::<8>().0;
        let mut columns = Vec::with_capacity(
            words.iter().map(|word| u64::from_le_bytes(*word).count_ones() as usize).sum(),
        );
        for (index, word) in words.iter_mut().enumerate() {
            let mut bits = u64::from_le_bytes(std::mem::take(word));
            while bits != 0 {
                columns.push(64 * index + bits.trailing_zeros() as usize);
                bits &= bits - 1;
            }
        }
        columns
    }
}

/// For costs that are each uncertain by `slope`·√`squares`: lowers them to their least values, and
/// returns Σ `weights`·exp((`potential` − cost + `shift`)/ε) at their greatest, to the accuracy of `f32`.
pub fn widen_costs(
    costs: &mut [f64],
    squares: &[f64],
    slope: f64,
    [weights, potential]: [&[f64]; 2],
    shift: f64,
    inverse_epsilon: f64,
) -> f64 {
    let length = costs.len().min(squares.len()).min(weights.len()).min(potential.len());
    let (costs, squares, weights, potential) =
        (&mut costs[..length], &squares[..length], &weights[..length], &potential[..length]);
    vectorize!(simd => {
        let mut sum = f64x8::splat(simd, 0.0);
        for_each_span(length, #[inline(always)] |span| {
            let (cost, spread) = (load(simd, &costs[span.clone()], 0.0), load(simd, &squares[span.clone()], 0.0).sqrt() * slope);
            let exponent = (load(simd, &potential[span.clone()], 0.0) - cost - spread + shift) * inverse_epsilon;
            sum = exp::<_, SINGLE_TERMS>(exponent, EXP_FLOOR).mul_add(load(simd, &weights[span.clone()], 0.0), sum);
            store(cost - spread, &mut costs[span]);
        });
        sum.reduce_sum()
    })
}
