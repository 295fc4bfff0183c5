//! The reference diffusion, from flags or from a file.

use std::path::PathBuf;

use anyhow::{Context, Result};
use sinkbridge::faer::Col;
use sinkbridge::sde::LinearSde;
use sinkbridge::{BridgeOptions, NoiseShape, Options, SdeModel};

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
    /// A TOML file with a, b and noise, for dX = (a X + b) dt + noise^½ dW
    #[arg(long = "reference", id = "reference", value_name = "FILE")]
    #[arg(conflicts_with_all = ["noise", "epsilon", "ornstein_uhlenbeck", "kinetic"])]
    pub(crate) file: Option<PathBuf>,
}

impl Flags {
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
        if let Some(path) = &self.file {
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

fn read(source: &Source, dimension: usize) -> Result<LinearSde> {
    let model = Model::read(source, &["a", "b", "noise"])?;
    let (a, b) = (model.matrix("a", Some(0.0))?.into(), model.vector("b", Some(0.0))?.into());
    Ok(SdeModel { a, b, noise: model.matrix("noise", None)?.into() }.build(dimension)?)
}
