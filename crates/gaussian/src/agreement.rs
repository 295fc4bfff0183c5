//! Whether two laws or kernels are the same but for the errors of computing them. Constructors that
//! take finished parts check by this that the parts belong together.

use faer::{Col, MatRef};
use sinkbridge_dense::row_lengths;
use sinkbridge_dense::serial::{apply, product};

use crate::{Covariance, Gaussian, GaussianKernel};

/// The gap, in standard deviations, that counts as none. It is far above the error of a transition, so
/// a part that another machine or release computed still fits.
const SLACK: f64 = 1e-6;

/// The relative error that a long computation may leave in a sum whose terms cancel: some thousands
/// of roundings.
const CANCELLATION: f64 = 1e-12;

impl Gaussian {
    /// Whether `other` is this law, to 1e-6 of the deviation of each coordinate.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let deviations = self.covariance().deviations();
        let has_mean = |i: usize| {
            let (mean, other) = (self.mean()[i], other.mean()[i]);
            (mean - other).abs() <= SLACK * deviations[i] + 16.0 * f64::EPSILON * mean.abs()
        };
        self.dimension() == other.dimension()
            && (0..self.dimension()).all(has_mean)
            && covariances_agree(self.covariance(), other.covariance(), &deviations, SLACK)
    }
}

impl GaussianKernel {
    /// Whether `other` moves points of the law `source` as this kernel does, to 1e-6 of the deviation of
    /// each coordinate.
    pub fn agrees_with(&self, other: &Self, source: &Gaussian) -> bool {
        self.agrees_within(other, source, SLACK)
    }

    /// As [`agrees_with`](Self::agrees_with), to this `slack` in standard deviations.
    pub(crate) fn agrees_within(&self, other: &Self, source: &Gaussian, slack: f64) -> bool {
        let shape = (self.target_dimension(), source.dimension());
        if self.gain().shape() != shape || other.gain().shape() != shape {
            return false;
        }
        let spread = |gain: MatRef<'_, f64>| row_lengths(product(gain, source.root()));
        let (carried, gain_gap) = (spread(self.gain()), self.gain() - other.gain());
        let spread_gaps = spread(gain_gap.as_ref());
        let mean_gaps = self.offset() - other.offset() + apply(&gain_gap, source.mean());
        let mut deviations = self.noise().deviations();
        let reach = source.covariance().deviations();
        let reach = Col::from_fn(shape.1, |j| source.mean()[j].abs() + reach[j]);
        let terms = |kernel: &Self| {
            let gain = kernel.gain().map(|entry| entry.abs());
            apply(&gain, &reach) + kernel.offset().map(|entry| entry.abs())
        };
        let terms = terms(self) + terms(other);
        let moves_alike = |i: usize| {
            let allowed = slack * (deviations[i] + carried[i]) + CANCELLATION * terms[i];
            spread_gaps[i] + mean_gaps[i].abs() <= allowed
        };
        if !(0..shape.0).all(moves_alike) {
            return false;
        }
        // A noise that is 0 but for rounding has no scale of its own.
        deviations.iter_mut().zip(carried).for_each(|(unit, carried)| *unit += SLACK * carried);
        covariances_agree(self.noise(), other.noise(), &deviations, slack)
    }
}

/// Whether two covariances agree to this `slack`, when each coordinate is measured in its one of `units`.
fn covariances_agree(first: &Covariance, second: &Covariance, units: &[f64], slack: f64) -> bool {
    let (first, second) = (first.matrix(), second.matrix());
    let agrees = |i, j| f64::abs(first[(i, j)] - second[(i, j)]) <= slack * units[i] * units[j];
    (0..units.len()).all(|j| (j..units.len()).all(|i| agrees(i, j)))
}
