//! The moments of a transition, or their rates of change, as the integrators hold them.

use faer::{Col, Mat, Par, unzip, zip};
use sinkbridge_dense::serial::apply;
use sinkbridge_dense::{add_symmetric_product, product};

/// A gain below this, about the square of the rounding, has no effect that needs its digits.
const FORGOTTEN: f64 = 1e-30;

/// The offset α, gain β and noise τ as plain matrices. Within an integrator's step, τ need not be semi-definite.
#[derive(Clone, Debug)]
pub(super) struct Moments {
    pub(super) offset: Col<f64>,
    pub(super) gain: Mat<f64>,
    pub(super) noise: Mat<f64>,
}

impl Moments {
    pub(super) fn identity(size: usize) -> Self {
        Self {
            offset: Col::zeros(size),
            gain: Mat::identity(size, size),
            noise: Mat::zeros(size, size),
        }
    }

    pub(super) fn is_finite(&self) -> bool {
        self.offset.is_all_finite() && self.gain.is_all_finite() && self.noise.is_all_finite()
    }

    /// These moments followed by `next` (G1).
    pub(super) fn then(&self, next: &Self, par: Par) -> Self {
        let (mut noise, moved) = (next.noise.clone(), product(&next.gain, &self.noise, par));
        add_symmetric_product(&mut noise, moved.as_ref(), next.gain.transpose(), par);
        Self {
            offset: &next.offset + apply(&next.gain, &self.offset),
            gain: product(&next.gain, &self.gain, par),
            noise,
        }
    }

    /// The sum of the `terms`, each with its weight.
    pub(super) fn combination<const N: usize>(terms: [(f64, &Self); N]) -> Self {
        let size = terms[0].1.offset.nrows();
        let zeros = || Mat::zeros(size, size);
        let mut sum = Self { offset: Col::zeros(size), gain: zeros(), noise: zeros() };
        for (weight, term) in terms {
            zip!(&mut sum.offset, &term.offset).for_each(|unzip!(sum, x)| *sum += weight * x);
            zip!(&mut sum.gain, &term.gain).for_each(|unzip!(sum, x)| *sum += weight * x);
            zip!(&mut sum.noise, &term.noise).for_each(|unzip!(sum, x)| *sum += weight * x);
        }
        sum
    }

    /// The error of these moments, judged by `fine` ones, with each coordinate in its own units.
    pub(super) fn relative_gap(&self, fine: &Self) -> f64 {
        let gap = Self::combination([(1.0, self), (-1.0, fine)]);
        if !gap.is_finite() {
            return f64::INFINITY;
        }
        let size = gap.offset.nrows();
        let deviations = Vec::from_iter((0..size).map(|i| fine.noise[(i, i)].abs().sqrt()));
        let noise = (0..size).flat_map(|j| (j..size).map(move |i| (i, j)));
        let noise = noise.map(|(i, j)| gap.noise[(i, j)].abs() / (deviations[i] * deviations[j]));
        let offset =
            (0..size).map(|i| gap.offset[i].abs() / (fine.offset[i].abs() + deviations[i]));
        // The gain is judged by what it does to a state. The noise gives that state its units, and the
        // given units serve the coordinates that no noise reaches.
        let gain = [&deviations, &vec![1.0; size]].map(|state| {
            let (gaps, sizes) = (reach(&gap.gain, state), reach(&fine.gain, state));
            (0..size).map(|i| gaps[i] / sizes[i].max(FORGOTTEN * state[i])).fold(0.0, f64::max)
        });
        // 0/0 is no error, and `max` passes over NaN.
        noise.chain(offset).chain(gain).fold(0.0, f64::max)
    }
}

/// The sum of the sizes of the terms in each entry of `gain` · `state`, for a state that is not negative.
fn reach(gain: &Mat<f64>, state: &[f64]) -> Vec<f64> {
    let mut sums = vec![0.0; state.len()];
    for (j, size) in state.iter().enumerate() {
        sums.iter_mut()
            .zip(gain.col_as_slice(j))
            .for_each(|(sum, entry)| *sum += entry.abs() * size);
    }
    sums
}
