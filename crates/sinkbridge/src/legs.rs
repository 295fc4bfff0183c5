//! The static problems between each two snapshots, and the reference that they share.

use std::ops::ControlFlow;

use faer::{Col, Mat};

use crate::gaussian::{Covariance, GaussianKernel};
use crate::kernels::Error as InputError;
use crate::noise_shape::Directions;
use crate::sde::{self, LinearSde};
use crate::sinkhorn::{
    self, Costs, Geometry, Marginals, Options, PointClouds, Progress, Solution, Tiled, Totals,
    solve_observed,
};
use crate::whitening::Whitening;
use crate::{BridgeOptions, Error, NoiseShape, Snapshot};

/// One leg, checked.
pub(crate) struct Problem<'a> {
    pub(crate) ends: [Snapshot<'a>; 2],
    pub(crate) marginals: Marginals,
}

/// The legs between `snapshots`, and the reference that `options` give or imply.
pub(crate) fn prepare<'a>(
    snapshots: &[Snapshot<'a>],
    options: &BridgeOptions,
) -> Result<(Vec<Problem<'a>>, LinearSde), Error> {
    let times: Vec<f64> = snapshots.iter().map(|snapshot| snapshot.time).collect();
    sde::check_schedule(&times)?;
    let legs = snapshots.array_windows().map(|pair| Problem::new(pair, options.totals));
    let legs: Vec<Problem<'_>> = legs.collect::<Result<_, _>>()?;
    let BridgeOptions { reference, shape, noise_factor, solver, .. } = options;
    let dimension = snapshots[0].points.ncols();
    if let Some(reference) = reference {
        if solver.epsilon.is_some() || shape.is_some() || *noise_factor != 1.0 {
            return Err(Error::TwoReferences);
        }
        InputError::check_size("the reference", "dimensions", reference.dimension(), dimension)?;
        return Ok((legs, reference.clone()));
    }
    InputError::check_positive("the noise factor", *noise_factor)?;
    InputError::check_positive("epsilon", solver.epsilon.unwrap_or(1.0))?;
    let shape = shape.unwrap_or(if solver.epsilon.is_some() {
        NoiseShape::Isotropic
    } else {
        NoiseShape::Root
    });
    let brownian = |noise| {
        LinearSde::new(dimension, Mat::zeros(dimension, dimension), Col::zeros(dimension), noise)
    };
    let directions = Directions::new(shape, snapshots)?;
    let shaped = |rate: f64| match &directions {
        Some(directions) => directions.scaled(rate),
        None => Ok(Covariance::isotropic("noise", dimension, rate)?),
    };
    // The noise for each unit of ε.
    let rate = noise_factor * legs.len() as f64 / (2.0 * (times[legs.len()] - times[0]));
    if let Some(epsilon) = solver.epsilon {
        return Ok((legs, brownian(shaped(rate * epsilon)?)?));
    }
    let whitening = Whitening::new(&brownian(shaped(1.0)?)?.bridge_kernel(0.0, 1.0)?);
    let default = |leg: &Problem<'_>| {
        Ok::<_, Error>(Tiled::new(&leg.costs(&whitening)?, 0).default_epsilon(&leg.marginals)?)
    };
    let epsilon = legs.iter().map(default).sum::<Result<f64, _>>()? / legs.len() as f64;
    let noise = directions
        .as_ref()
        .map_or_else(|| shaped(rate * epsilon), |shape| shape.chosen(rate, epsilon))?;
    Ok((legs, brownian(noise)?))
}

impl<'a> Problem<'a> {
    fn new(ends: &[Snapshot<'a>; 2], totals: Totals) -> Result<Self, Error> {
        let [from, to] = ends;
        let shape = PointClouds::new(from.points, to.points).map(|costs| costs.shape());
        let marginals =
            shape.and_then(|shape| Marginals::with_totals(shape, from.weights, to.weights, totals));
        Ok(Self { ends: *ends, marginals: marginals.map_err(|cause| failure(ends, None, cause))? })
    }

    fn costs(&self, whitening: &Whitening) -> Result<PointClouds, Error> {
        let (x, y) =
            (whitening.sources(self.ends[0].points)?, whitening.targets(self.ends[1].points)?);
        PointClouds::new(x.as_ref(), y.as_ref()).map_err(|cause| failure(&self.ends, None, cause))
    }

    /// The costs under the transition `kernel`, and their solution. The warm start of `options` serves the leg
    /// with the `index` 0.
    pub(crate) fn solve(
        &self,
        index: usize,
        kernel: &GaussianKernel,
        options: &Options,
        observer: &mut impl FnMut(usize, &Progress) -> ControlFlow<()>,
    ) -> Result<(PointClouds, Solution), Error> {
        let whitening = Whitening::new(kernel);
        let (costs, start) =
            (self.costs(&whitening)?, options.start.clone().filter(|_| index == 0));
        let options = Options { epsilon: Some(whitening.epsilon()), start, ..*options };
        match solve_observed(&costs, &self.marginals, &options, |state| observer(index, state)) {
            Ok(solution) => Ok((costs, solution)),
            Err(cause) => Err(failure(&self.ends, Some(costs), cause)),
        }
    }
}

pub(crate) fn failure(
    [from, to]: &[Snapshot<'_>; 2],
    costs: Option<PointClouds>,
    cause: sinkhorn::Error,
) -> Error {
    Error::Leg { start: from.time, end: to.time, costs: costs.map(Box::new), cause: cause.into() }
}
