//! The weights of one softmax.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::elementary::{DOUBLE_TERMS, exp};
use crate::lanes::{LANES, vectorize};

/// The weights of a softmax, over the largest of them, in runs of eight.
#[derive(Debug)]
pub struct SoftmaxRow<'a> {
    /// Only the live runs hold weights.
    pub(super) weights: &'a mut [[f64; LANES]],
    /// The runs that are not all 0, in order.
    pub(super) live: &'a [usize],
    pub(super) total: f64,
    peak: f64,
}

impl SoftmaxRow<'_> {
    /// The logarithm of the true sum of the weights.
    pub fn log_sum(&self) -> f64 {
        self.peak + self.total.ln()
    }

    pub(super) fn clear_dead_runs(&mut self) {
        let mut next = 0;
        for &run in self.live.iter().chain([&self.weights.len()]) {
            self.weights[next..run].iter_mut().for_each(|weights| *weights = [0.0; LANES]);
            next = run + 1;
        }
    }

    /// Each run that has weight, with the index of its first point.
    pub fn runs(&self) -> impl ExactSizeIterator<Item = (usize, &[f64; LANES])> {
        self.live.iter().map(|&run| (run * LANES, &self.weights[run]))
    }
}

/// Turns a `row` of squared distances into weights. Those below exp(`floor`) of the largest are 0.
pub(super) fn into_weights<'a>(
    row: &'a mut [[f64; LANES]],
    log_weights: &[[f64; LANES]],
    floor: f64,
    live: &'a mut [usize],
) -> SoftmaxRow<'a> {
    let (count, total, peak) = vectorize!(simd => {
        let mut peaks = f64x8::splat(simd, f64::NEG_INFINITY);
        let mut other_peaks = peaks;
        for (run, log_weight) in row.iter_mut().zip(log_weights) {
            let log = f64x8::load_array_ref(simd, log_weight) - f64x8::load_array_ref(simd, run);
            // Two maxima in turn, so that neither waits for itself.
            (peaks, other_peaks, *run) = (other_peaks, peaks.max(log), log.to_array());
        }
        // Listed without a branch, which would be taken at random.
        let (peak, mut count) = (peaks.max(other_peaks).reduce_max(), 0);
        for (run, log) in row.iter().enumerate() {
            live[count] = run;
            count += usize::from(f64x8::load_array_ref(simd, log).simd_ge(peak + floor).any_true());
        }
        let mut sums = f64x8::splat(simd, 0.0);
        for &run in &live[..count] {
            let weight = exp::<_, DOUBLE_TERMS>(f64x8::load_array_ref(simd, &row[run]) - peak, floor);
            (sums, row[run]) = (sums + weight, weight.to_array());
        }
        (count, sums.reduce_sum(), peak)
    });
    SoftmaxRow { weights: row, live: &live[..count], total, peak }
}
