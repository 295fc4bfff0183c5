//! The reference diffusion, from flags or from a file.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use sinkbridge::faer::Col;
use sinkbridge::sde::LinearSde;
use sinkbridge::{
    BridgeOptions, CourseProblem, Drifts, Growth, LearntSde, NoiseShape, Options, SdeModel,
    Snapshot, TimeCourse, learn_reference,
};

use crate::input::Source;
use crate::input::model::Model;
use crate::solver;

#[derive(clap::Args)]
#[group(id = "diffusion")]
pub(crate) struct Flags {
    /// The variance that the reference adds in unit time [default: chosen, and shaped by the data]
    #[arg(long, value_name = "S", conflicts_with = "epsilon")]
    noise: Option<f64>,
    /// How to share the noise between directions: bounded, isotropic, root or covariance [default: bounded, or isotropic with --epsilon]
    #[arg(long, value_name = "SHAPE", conflicts_with_all = ["noise", "reference"])]
    shape: Option<NoiseShape>,
    /// Multiply the noise by this, as `sinkbridge choose-noise` may advise
    #[arg(long, value_name = "F", conflicts_with_all = ["noise", "reference"])]
    noise_factor: Option<f64>,
    /// Pull the reference towards 0 at this rate
    #[arg(long, value_name = "RATE", requires = "noise")]
    ornstein_uhlenbeck: Option<f64>,
    /// Take the second half of the columns as velocities, with this friction and all the noise
    #[arg(long, value_name = "FRICTION", requires = "noise")]
    #[arg(conflicts_with = "ornstein_uhlenbeck")]
    kinetic: Option<f64>,
    /// A TOML file with a, b and noise, for dX = (a X + b) dt + noise^½ dW; or "learn", to learn the drift and the noise
    #[arg(long = "reference", id = "reference", value_name = "FILE")]
    #[arg(conflicts_with_all = ["noise", "epsilon", "ornstein_uhlenbeck", "kinetic"])]
    given: Option<PathBuf>,
}

impl Flags {
    /// The file of the reference, if there is one.
    pub(crate) fn file(&self) -> Option<&PathBuf> {
        self.given.as_ref().filter(|_| !self.is_learnt())
    }

    pub(crate) fn is_learnt(&self) -> bool {
        self.given.as_ref().is_some_and(|given| given.as_os_str() == "learn")
    }

    /// The course through the `snapshots`, under a reference that is first learnt if the flags ask for that.
    pub(crate) fn course(
        &self,
        snapshots: &[Snapshot<'_>],
        growth: Option<&Growth<'_>>,
        solver: &solver::Flags,
    ) -> Result<TimeCourse> {
        let options = self.options(snapshots[0].points.ncols(), solver)?;
        let problem = if self.is_learnt() {
            let learnt = learn_reference(snapshots, growth, &Drifts::Any)?;
            CourseProblem::with_learnt(snapshots, growth, &learnt, &options)?
        } else {
            CourseProblem::new(snapshots, growth, &options)?
        };
        Ok(problem.solve_observed(solver::bar(snapshots.len() - 1, solver.tol)?)?)
    }

    pub(crate) fn options(
        &self,
        dimension: usize,
        solver: &solver::Flags,
    ) -> Result<BridgeOptions> {
        if self.noise == Some(0.0) && self.ornstein_uhlenbeck.or(self.kinetic).is_none() {
            let solver_options = Options { epsilon: Some(0.0), ..solver.options() };
            return Ok(BridgeOptions { solver: solver_options, ..solver.bridge_options() });
        }
        Ok(BridgeOptions {
            reference: self.build(dimension)?,
            shape: self.shape,
            noise_factor: self.noise_factor.unwrap_or(1.0),
            ..solver.bridge_options()
        })
    }

    /// The reference, unless it is left to the default.
    fn build(&self, dimension: usize) -> Result<Option<LinearSde>> {
        if let Some(path) = self.file() {
            let source = Source::open(path)?;
            return read(&source, dimension).map(Some).context(source.name);
        }
        let origin = Col::zeros(dimension);
        let named = |noise| match (self.ornstein_uhlenbeck, self.kinetic) {
            (Some(rate), _) => LinearSde::ornstein_uhlenbeck(origin.as_ref(), rate, noise),
            (None, Some(friction)) => LinearSde::kinetic(dimension, friction, noise),
            (None, None) => LinearSde::brownian(dimension, noise),
        };
        Ok(self.noise.map(named).transpose()?)
    }
}

/// What a JSON report says of a `learnt` reference.
pub(crate) fn report(learnt: &LearntSde) -> Value {
    let learning = learnt.learning();
    let scores = learning.scores.iter().map(|(family, score)| (family.to_string(), *score));
    json!({ "family": learning.family, "scores": Value::from_iter(scores), "identified": learning.open_directions == 0 })
}

fn read(source: &Source, dimension: usize) -> Result<LinearSde> {
    let model = Model::read(source, &["a", "b", "noise"])?;
    let (a, b) = (model.matrix("a", Some(0.0))?.into(), model.vector("b", Some(0.0))?.into());
    Ok(SdeModel { a, b, noise: model.matrix("noise", None)?.into() }.build(dimension)?)
}
