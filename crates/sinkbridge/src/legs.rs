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
use crate::{BridgeOptions, Error, LegCosts, NoiseShape, Snapshot};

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
    let transition = brownian(shaped(1.0)?)?.bridge_kernel(0.0, 1.0)?;
    let default = |leg: &Problem<'_>| {
        Ok::<_, Error>(Tiled::new(&leg.costs(&transition)?, 0).default_epsilon(&leg.marginals)?)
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
        Ok(Self { ends: *ends, marginals: marginals.map_err(|cause| bad_input(ends, cause))? })
    }

    fn costs(&self, transition: &GaussianKernel) -> Result<LegCosts, Error> {
        LegCosts::new(self.ends.map(|end| end.points), transition).map_err(|error| match error {
            Error::Sinkhorn(cause) => bad_input(&self.ends, cause),
            error => error,
        })
    }

    /// The transport problem under the transition `kernel`. The warm start of `options` serves the leg with the
    /// `index` 0.
    pub(crate) fn pose(
        &self,
        index: usize,
        kernel: &GaussianKernel,
        options: &Options,
    ) -> Result<LegProblem, Error> {
        let (leg_costs, start) =
            (self.costs(kernel)?, options.start.clone().filter(|_| index == 0));
        Ok(LegProblem {
            times: self.ends.map(|end| end.time),
            costs: leg_costs.whitened().clone(),
            marginals: self.marginals.clone(),
            options: Options { epsilon: Some(leg_costs.epsilon()), start, ..*options },
            leg_costs,
        })
    }
}

/// The transport problem between two consecutive snapshots.
#[derive(Clone, Debug)]
pub struct LegProblem {
    /// Those of the snapshots.
    pub times: [f64; 2],
    /// The [`whitened`](LegCosts::whitened) points of `leg_costs`, which the solver takes.
    pub costs: PointClouds,
    /// The costs with the points in the units of the data.
    pub leg_costs: LegCosts,
    /// The weights, after any growth.
    pub marginals: Marginals,
    /// With the ε that the reference implies.
    pub options: Options,
}

impl LegProblem {
    pub(crate) fn solve(
        &self,
        observer: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Solution, Error> {
        solve_observed(&self.costs, &self.marginals, &self.options, observer)
            .map_err(|cause| self.failure(cause))
    }

    /// The [`Error::Leg`] for a solve that failed for this `cause`.
    pub fn failure(&self, cause: sinkhorn::Error) -> Error {
        let [start, end] = self.times;
        Error::Leg { start, end, costs: Some(self.leg_costs.clone().into()), cause: cause.into() }
    }
}

pub(crate) fn bad_input([from, to]: &[Snapshot<'_>; 2], cause: sinkhorn::Error) -> Error {
    Error::Leg { start: from.time, end: to.time, costs: None, cause: cause.into() }
}
