//! The static problems between each two snapshots.

use std::ops::ControlFlow;

use crate::gaussian::GaussianKernel;
use crate::sinkhorn::{
    self, Costs, Marginals, Options, PointClouds, Progress, Solution, Totals, solve_observed,
};
use crate::{BridgeOptions, Error, LegCosts, Snapshot, sde};

/// Two consecutive snapshots and their weights, which have been checked.
pub(crate) struct Problem<'a> {
    pub(crate) ends: [Snapshot<'a>; 2],
    pub(crate) marginals: Marginals,
}

impl<'a> Problem<'a> {
    /// The legs between `snapshots`, of which there is at least one.
    pub(crate) fn between(snapshots: &[Snapshot<'a>], totals: Totals) -> Result<Vec<Self>, Error> {
        sde::check_schedule(&Vec::from_iter(snapshots.iter().map(|snapshot| snapshot.time)))?;
        snapshots.array_windows().map(|pair| Self::new(pair, totals)).collect()
    }

    /// Each snapshot of the `legs` in turn, with its shares.
    pub(crate) fn snapshots(legs: &'a [Self]) -> impl Iterator<Item = (Snapshot<'a>, &'a [f64])> {
        let first = legs.first().map(|leg| (leg.ends[0], leg.marginals.source_shares()));
        first.into_iter().chain(legs.iter().map(|leg| (leg.ends[1], leg.marginals.target_shares())))
    }

    fn new(ends: &[Snapshot<'a>; 2], totals: Totals) -> Result<Self, Error> {
        let [from, to] = ends;
        let shape = PointClouds::new(from.points, to.points).map(|costs| costs.shape());
        let marginals =
            shape.and_then(|shape| Marginals::with_totals(shape, from.weights, to.weights, totals));
        Ok(Self { ends: *ends, marginals: marginals.map_err(|cause| bad_input(ends, cause))? })
    }

    pub(crate) fn costs(&self, transition: &GaussianKernel) -> Result<LegCosts, Error> {
        LegCosts::new(self.ends.map(|end| end.points), transition).map_err(|error| match error {
            Error::Sinkhorn(cause) => bad_input(&self.ends, cause),
            Error::Input(cause) => bad_input(&self.ends, cause.into()),
            error => error,
        })
    }

    /// The transport problem under the transition `kernel`. The warm start of the options serves the leg with the
    /// `index` 0.
    pub(crate) fn pose(
        &self,
        index: usize,
        kernel: &GaussianKernel,
        BridgeOptions { solver: options, device, .. }: &BridgeOptions,
    ) -> Result<LegProblem, Error> {
        let (leg_costs, start) =
            (self.costs(kernel)?.on(device), options.start.clone().filter(|_| index == 0));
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
    /// The times of the two snapshots.
    pub times: [f64; 2],
    /// The [`whitened`](LegCosts::whitened) points of `leg_costs`, which the solver takes.
    pub costs: PointClouds,
    /// The costs with the points in the units of the data.
    pub leg_costs: LegCosts,
    /// The weights, after any growth.
    pub marginals: Marginals,
    /// The settings of the solve, with the ε that the reference implies.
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

/// The error for a leg between two snapshots whose input is bad.
pub(crate) fn bad_input([from, to]: &[Snapshot<'_>; 2], cause: sinkhorn::Error) -> Error {
    Error::Leg { start: from.time, end: to.time, costs: None, cause: cause.into() }
}
