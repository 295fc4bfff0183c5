//! A leg from a cloud, whose target has a mixture as its potential (F1).

use std::fmt;

use faer::mat::AsMatRef;
use faer::{ColRef, Mat};
use rand::Rng;
use sinkbridge_gaussian::{GaussianKernel, MixtureKernel, MixturePotential};
use sinkbridge_kernels::{Error as InputError, FiniteMeasure};

use super::sources::Sources;
use super::{Leg, Split};
use crate::field::{as_column, evaluate};
use crate::{Endpoints, Error, Field};

/// The covariances that the components of a fit may have, in the units in which the noise of the reference is round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ComponentShape {
    /// Multiples of the identity.
    Round,
    /// Diagonal matrices.
    Diagonal,
    /// Any matrices.
    Full,
}

impl fmt::Display for ComponentShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// What a fit learnt from its sample of the target, which it does not keep.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct FitReport {
    /// The shape of its components.
    pub shape: ComponentShape,
    /// The energy distance between its image and the target, over twice their mean distance, with each coordinate in units of
    /// its deviation. It runs from 0 for equal laws to 1.
    pub mismatch: f64,
    /// The entropy relative to the reference: minus the mean of V over the targets, and that of log h over the sources.
    pub entropy: f64,
}

/// The exact bridge from a weighted cloud to its image under a [`MixtureKernel`]. Its paths end on new points.
#[derive(Clone, Debug)]
pub struct FittedLeg {
    potential: MixturePotential,
    kernel: MixtureKernel,
    sources: Sources,
    pub(super) source_law: FiniteMeasure,
    report: FitReport,
}

impl FittedLeg {
    /// The leg from the rows of `points`, which have this `law`, under the `reference` and the `potential` of the target. Fails
    /// unless they all fit each other, or as [`MixturePotential::tilt`] does.
    pub fn new(
        points: impl AsMatRef<T = f64>,
        law: FiniteMeasure,
        reference: &GaussianKernel,
        potential: MixturePotential,
        report: FitReport,
    ) -> Result<Self, Error> {
        let (points, kernel) = (points.as_mat_ref().as_dyn(), potential.tilt(reference)?);
        InputError::check_size("x", "rows", points.nrows(), law.states())?;
        let logs = evaluate(points, 1, |points| Ok(as_column(&kernel.log_normalizers(points)?)))?;
        let scalings = ColRef::from_slice(law.log_probabilities()) - logs.col(0);
        let sources = Sources::new(points, &law, &Vec::from_iter(scalings.iter().copied()));
        Ok(Self { potential, kernel, sources, source_law: law, report })
    }

    /// The potential V of the target.
    pub fn potential(&self) -> &MixturePotential {
        &self.potential
    }

    /// The law of the end, given any start.
    pub fn kernel(&self) -> &MixtureKernel {
        &self.kernel
    }

    /// What the fit found.
    pub fn report(&self) -> FitReport {
        self.report
    }

    pub(super) fn source_points(&self) -> Mat<f64> {
        self.sources.points.to_matrix()
    }
}

impl Leg for FittedLeg {
    fn reference(&self) -> &GaussianKernel {
        self.kernel.reference()
    }

    fn ends_on_new_points(&self) -> bool {
        true
    }

    fn sample_starts(&self, count: usize, rng: &mut dyn Rng) -> Result<Endpoints, Error> {
        self.sources.sample(count, rng)
    }

    fn sample_ends(&self, starts: &Endpoints, rng: &mut dyn Rng) -> Result<Endpoints, Error> {
        Ok(self.kernel.step_points(starts.to_matrix(), rng)?.into())
    }

    fn sample_ends_after(
        &self,
        split: &Split,
        points: &Endpoints,
        rng: &mut dyn Rng,
    ) -> Result<Endpoints, Error> {
        Ok(self.potential.tilt(&split.after)?.step_points(points.to_matrix(), rng)?.into())
    }

    fn forward_control<'a>(&'a self, split: &'a Split) -> Result<Field<'a>, Error> {
        let rest = self.potential.tilt(&split.after)?;
        Ok(Box::new(move |points| Ok(rest.controls(points)?)))
    }

    fn backward_control<'a>(&'a self, split: &'a Split) -> Result<Field<'a>, Error> {
        let forward_factor = self.sources.forward_factor(split, "drift back to a cloud")?;
        Ok(Box::new(move |points| forward_factor.scores(points)))
    }

    fn log_density<'a>(&'a self, split: &'a Split) -> Result<Field<'a>, Error> {
        let forward_factor = self.sources.forward_factor(split, "density")?;
        let rest = self.potential.tilt(&split.after)?;
        Ok(Box::new(move |points| {
            Ok(forward_factor.log_values(points)? + as_column(&rest.log_normalizers(points)?))
        }))
    }

    fn entropy(&self) -> Result<f64, Error> {
        Ok(self.report.entropy)
    }
}
