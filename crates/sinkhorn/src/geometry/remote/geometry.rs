//! The cluster as the driver sees it.

use sinkbridge_kernels::Error as InputError;

use super::reply::{Answer, mismatch};
use super::request::{Held, Step, Task};
use super::{Cluster, Workers};
use crate::problem::centring::{Centred, Centring};
use crate::{
    Coarse, Error, ExactPass, Geometry, Iterate, Marginals, MetricClouds, PassSums, Selection,
    Solution, SparsePlan, Survey, Tiled,
};

pub(super) struct Remote<'a, 'c, W> {
    cluster: &'a mut Cluster<'c, W>,
    /// For what takes no pass.
    local: Tiled<Centred<&'c MetricClouds>>,
    centring: Option<&'a Centring>,
}

impl<'a, 'c, W: Workers> Remote<'a, 'c, W> {
    pub(super) fn new(
        cluster: &'a mut Cluster<'c, W>,
        centring: Option<&'a Centring>,
        memory: usize,
    ) -> Self {
        Self { local: Tiled::new(Centred::new(cluster.costs, centring), memory), cluster, centring }
    }

    fn ask(&mut self, weights: [Vec<f64>; 2], task: Task) -> Result<Answer, Error> {
        self.cluster.ask(Held::Weights(weights, self.centring.cloned()), task)
    }

    fn pass_for(
        &mut self,
        iterate: Iterate<'_>,
        task: fn(Step) -> Task,
    ) -> Result<ExactPass, Error> {
        let (weights, step) = Step::split(iterate);
        let Answer::Pass(pass) = self.ask(weights, task(step))? else {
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
        let Answer::Seen(seen) = self.ask(weights, Task::Survey)? else {
            return Err(mismatch());
        };
        InputError::check_size("the reply", "columns", seen.column_minima.len(), self.shape().1)?;
        seen.into_survey(self.local.costs(), marginals)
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
        selection: Selection,
    ) -> Result<Option<SparsePlan>, Error> {
        let (weights, step) = Step::split(iterate);
        match self.ask(weights, Task::SparsePlan { step, selection })? {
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
        let weights = [source_weights.into(), Vec::new()];
        let (source_potential, targets) = (source_potential.into(), targets.into());
        match self.ask(weights, Task::ColumnMinima { epsilon, source_potential, targets })? {
            Answer::Soft(Some(soft)) => Ok(soft.minima),
            _ => Err(mismatch()),
        }
    }

    fn plan_marginals(
        &mut self,
        solution: &Solution,
        exact_sums: bool,
    ) -> Result<Option<[Vec<f64>; 2]>, Error> {
        // The blocks learn of the centring from a solution that holds it.
        let held =
            self.centring.map(|centring| centring.holding(solution.clone(), solution.clone()));
        self.cluster
            .vectors(held.as_ref().unwrap_or(solution), Task::Marginals { exact_sums })
            .map(Some)
    }
}
