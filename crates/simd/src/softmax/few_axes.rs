//! The mean under a softmax in so few dimensions that its sums fit in registers.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::Softmax;
use crate::distances::PANEL;
use crate::elementary::{DOUBLE_TERMS, exp};
use crate::lanes::{LANES, vectorize};

impl Softmax {
    /// As [`means`](Self::means), if the dimension is `AXES`.
    pub(super) fn means_in<const AXES: usize>(
        &self,
        sharpness: f64,
        queries: &[f64],
        means: &mut [f64],
    ) {
        let (panels, log_weights) =
            (self.points.panels.as_chunks::<AXES>().0, self.log_weights.as_chunks::<PANEL>().0);
        let mut logs = vec![[0.0; PANEL]; panels.len()];
        vectorize!(simd => for (query, mean) in queries.as_chunks::<AXES>().0.iter().zip(means.as_chunks_mut::<AXES>().0) {
            let zero = f64x8::splat(simd, 0.0);
            let mut peaks = [f64x8::splat(simd, f64::NEG_INFINITY); 2];
            for ((panel, log_weights), logs) in panels.iter().zip(log_weights).zip(&mut logs) {
                for (half, peak) in peaks.iter_mut().enumerate() {
                    let mut square = zero;
                    for axis in 0..AXES {
                        let difference = f64x8::from_slice(simd, &panel[axis][half * LANES..][..LANES]) - query[axis];
                        square = difference.mul_add(difference, square);
                    }
                    let log = square.mul_add(-sharpness, f64x8::from_slice(simd, &log_weights[half * LANES..][..LANES]));
                    log.store_slice(&mut logs[half * LANES..][..LANES]);
                    *peak = peak.max(log);
                }
            }
            let (peak, mut total, mut sums) = (peaks[0].max(peaks[1]).reduce_max(), zero, [zero; AXES]);
            for (panel, logs) in panels.iter().zip(&logs) {
                let halves = [f64x8::from_slice(simd, &logs[..LANES]), f64x8::from_slice(simd, &logs[LANES..])];
                if halves[0].max(halves[1]).simd_ge(peak + self.floor).any_true() {
                    for (half, log) in halves.into_iter().enumerate() {
                        let weight = exp::<_, DOUBLE_TERMS>(log - peak, self.floor);
                        total += weight;
                        for axis in 0..AXES {
                            sums[axis] = weight.mul_add(f64x8::from_slice(simd, &panel[axis][half * LANES..][..LANES]), sums[axis]);
                        }
                    }
                }
            }
            for axis in 0..AXES {
                mean[axis] = sums[axis].reduce_sum() / total.reduce_sum();
            }
        });
    }
}
