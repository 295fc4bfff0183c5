//! Fits one family of drifts to some snapshots.

use faer::{Mat, Par};

use super::features::Features;
use super::frame::Frame;
use super::objective::{Leg, Loss, STEPS};
use super::reference::Field;
use super::stage::Observed;
use crate::Error;
use crate::dense::{self, serial::product};
use crate::descent::{Accuracy, descend};
use crate::gaussian::Covariance;

/// A descent first takes a few steps under priors that are this many times as strong. That keeps its paths from the detours that also
/// meet the snapshots. Each list is a start of its own, and the one with the least loss is kept.
const SCHEDULES: [&[f64]; 2] = [&[30.0], &[300.0, 10.0]];
/// The accuracy under such a prior. Losses are in nats.
const ROUGH: Accuracy = Accuracy { promised: 0.0, stalled: 0.3, most_steps: 15 };
/// The accuracy of a fit that leaves out a snapshot.
const MIDDLING: Accuracy = Accuracy { promised: 0.0, stalled: 0.3, most_steps: 40 };
/// The accuracy of the fit that is kept.
const FINE: Accuracy = Accuracy { promised: 0.0, stalled: 0.08, most_steps: 150 };
/// The root of the noise starts at this share of the spread of the snapshots. It regains a part of that for each descent, since 0 is a saddle.
const FIRST_NOISE: f64 = 0.3;
/// Sampling moves a covariance by √(2/n) of itself. Over the whole course, the noise is no less than this many times that, since less
/// cannot be told from none, and would give fates more certainty than the snapshots do.
const LEAST_NOISE: f64 = 3.0;

pub(super) struct Training<'a> {
    snapshots: &'a [Observed<'a>],
    frame: Frame,
    features: Features,
    legs: Vec<Leg>,
    /// The time of the mean leg.
    unit: f64,
    /// The mean covariance within the snapshots, in the frame.
    within: Mat<f64>,
}

impl<'a> Training<'a> {
    pub(super) fn new(
        snapshots: &'a [Observed<'a>],
        frame: Frame,
        features: Features,
    ) -> Result<Self, Error> {
        let (count, size) = (snapshots.len(), frame.dimension());
        let unit = (snapshots[count - 1].time - snapshots[0].time) / (count - 1) as f64;
        let legs = snapshots
            .array_windows()
            .map(|[from, to]| Leg::new([from, to], &frame, unit))
            .collect::<Result<_, _>>()?;
        let mut within = Mat::zeros(size, size);
        for snapshot in snapshots {
            within +=
                snapshot.law(&frame, snapshot.cloud.shares)?.covariance().matrix() / count as f64;
        }
        Ok(Self { snapshots, frame, features, legs, unit, within })
    }

    /// The parameters that fit all the legs, from no drift.
    pub(super) fn fit(&self) -> Result<Mat<f64>, Error> {
        let (legs, size) = (Vec::from_iter(&self.legs), self.frame.dimension());
        let start = Mat::zeros(self.features.count() + size, size);
        let mut best = (start.clone(), f64::INFINITY);
        for schedule in SCHEDULES {
            let mut parameters = self.with_more_noise(start.clone(), 1.0);
            for &strength in schedule {
                parameters = self.descend(&legs, parameters, strength, ROUGH)?.0;
            }
            let found = self.descend(&legs, parameters, 1.0, FINE)?;
            best = if found.1 < best.1 { found } else { best };
        }
        Ok(best.0)
    }

    /// The parameters that fit the course without the inner snapshot `left_out`. They start from those that fit it `whole`, to keep
    /// the number of turns between two snapshots, and a strong prior then makes them forget the rest.
    pub(super) fn fit_without(&self, left_out: usize, whole: &Mat<f64>) -> Result<Mat<f64>, Error> {
        let across = Leg::new(
            [&self.snapshots[left_out - 1], &self.snapshots[left_out + 1]],
            &self.frame,
            self.unit,
        )?;
        let legs = Vec::from_iter(
            self.legs[..left_out - 1].iter().chain([&across]).chain(&self.legs[left_out + 1..]),
        );
        let parameters = self.descend(&legs, whole.clone(), SCHEDULES[0][0], ROUGH)?.0;
        Ok(self.descend(&legs, parameters, 1.0, MIDDLING)?.0)
    }

    fn descend(
        &self,
        legs: &[&Leg],
        parameters: Mat<f64>,
        strength: f64,
        accuracy: Accuracy,
    ) -> Result<(Mat<f64>, f64), Error> {
        let loss = Loss { features: &self.features, legs, prior: self.features.prior() * strength };
        let start = self.with_more_noise(parameters, 0.2);
        Ok(descend(&loss, start.clone(), accuracy)?.unwrap_or((start, f64::INFINITY)))
    }

    fn with_more_noise(&self, mut parameters: Mat<f64>, share: f64) -> Mat<f64> {
        for k in 0..self.frame.dimension() {
            let entry = &mut parameters[(self.features.count() + k, k)];
            *entry += (share * FIRST_NOISE * self.within[(k, k)].sqrt()).copysign(*entry);
        }
        parameters
    }

    /// The drift with these `parameters`, and a factor of its noise, in the units of the data.
    pub(super) fn diffusion(&self, parameters: &Mat<f64>) -> Result<(Field, Mat<f64>), Error> {
        let (coefficients, root) = parameters.split_at_row(self.features.count());
        let sizes = self.snapshots.iter().map(Observed::effective_size).sum::<f64>()
            / self.snapshots.len() as f64;
        let share = (LEAST_NOISE * (2.0 / sizes).sqrt()).min(1.0) / self.legs.len() as f64;
        let least = Covariance::from_computed(&self.within * share)?;
        let ratio = dense::gram(least.whiten(root.transpose())?, Par::Seq);
        let eigen = dense::symmetric_eigen("the noise", ratio.as_ref(), Par::Seq)?;
        let lengths =
            Vec::from_iter(eigen.values.iter().map(|value| (value.max(1.0) / self.unit).sqrt()));
        let factor = product(least.root(), dense::scale_columns(&eigen.vectors, &lengths));
        let field = Field {
            frame: self.frame.clone(),
            features: self.features.clone(),
            coefficients: coefficients / self.unit,
            step: self.unit / STEPS as f64,
        };
        Ok((field, product(self.frame.outward().transpose(), factor)))
    }
}
