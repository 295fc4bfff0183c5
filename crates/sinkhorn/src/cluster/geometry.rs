//! The cluster as the driver sees it.

use sinkbridge_kernels::Error as InputError;

use super::reply::{Answer, mismatch};
use super::request::{Held, Step, Task};
use super::{Cluster, Workers};
use crate::{
    Coarse, Error, ExactPass, Geometry, Iterate, Marginals, MetricClouds, PassSums, Solution,
    SparsePlan, Survey, Tiled,
};

pub(super) struct Remote<'a, 'c, W> {
    cluster: &'a mut Cluster<'c, W>,
    /// For what takes no pass.
    local: Tiled<&'c MetricClouds>,
}

impl<'a, 'c, W: Workers> Remote<'a, 'c, W> {
    pub(super) fn new(cluster: &'a mut Cluster<'c, W>, memory: usize) -> Self {
        Self { local: Tiled::new(cluster.costs, memory), cluster }
    }

    fn pass_for(
        &mut self,
        iterate: Iterate<'_>,
        task: fn(Step) -> Task,
    ) -> Result<ExactPass, Error> {
        let (held, step) = Step::split(iterate);
        let Answer::Pass(pass) = self.cluster.ask(held, task(step))? else {
            return Err(mismatch());
        };
        Ok(pass)
    }
}

impl<W: Workers> Geometry for Remote<'_, '_, W> {
    fn shape(&self) -> (usize, usize) {
        self.local.shape()
    }

    fn default_epsilon(&mut self, marginals: &Marginals) -> Result<f64, Error> {
        self.local.default_epsilon(marginals)
    }

    fn typical_cost(&mut self, marginals: &Marginals) -> Result<f64, Error> {
        self.local.typical_cost(marginals)
    }

    fn coarsened(&self, marginals: &Marginals, epsilon: f64) -> Option<Box<dyn Coarse>> {
        self.local.coarsened(marginals, epsilon)
    }

    fn survey(&mut self, marginals: &Marginals) -> Result<Survey, Error> {
        let weights = [marginals.source_shares(), marginals.target_shares()].map(Vec::from);
        let Answer::Seen(seen) = self.cluster.ask(Held::Weights(weights), Task::Survey)? else {
            return Err(mismatch());
        };
        InputError::check_size("the reply", "columns", seen.column_minima.len(), self.shape().1)?;
        seen.into_survey(self.cluster.costs, marginals)
    }

    fn pass(&mut self, iterate: Iterate<'_>) -> Result<PassSums, Error> {
        Ok(self.pass_for(iterate, Task::Pass)?.sums)
    }

    fn exact_pass(&mut self, iterate: Iterate<'_>) -> Result<ExactPass, Error> {
        self.pass_for(iterate, Task::ExactPass)
    }

    fn sparse_plan(
        &mut self,
        iterate: Iterate<'_>,
        least_share: f64,
        most: usize,
    ) -> Result<Option<SparsePlan>, Error> {
        let (held, step) = Step::split(iterate);
        match self.cluster.ask(held, Task::SparsePlan { step, least_share, most })? {
            Answer::Plan(plan, _) => Ok(plan),
            _ => Err(mismatch()),
        }
    }

    fn soft_column_minima(
        &mut self,
        epsilon: f64,
        source_weights: &[f64],
        source_potential: &[f64],
        targets: &[usize],
    ) -> Result<Vec<f64>, Error> {
        let held = Held::Weights([source_weights.into(), Vec::new()]);
        let (source_potential, targets) = (source_potential.into(), targets.into());
        match self.cluster.ask(held, Task::ColumnMinima { epsilon, source_potential, targets })? {
            Answer::Soft(Some(soft)) => Ok(soft.minima),
            _ => Err(mismatch()),
        }
    }

    fn plan_marginals(
        &mut self,
        solution: &Solution,
        exact_sums: bool,
    ) -> Result<Option<[Vec<f64>; 2]>, Error> {
        self.cluster.vectors(solution, Task::Marginals { exact_sums }).map(Some)
    }
}
