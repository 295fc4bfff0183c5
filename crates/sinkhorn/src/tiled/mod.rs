//! The geometry of this machine: passes over any [`Costs`], in blocks of rows.

mod exact;
mod stored;
mod survey;

use stored::StoredKernel;

use crate::default_epsilon::default_epsilon;
use crate::{Costs, Error, ExactPass, Geometry, Iterate, Marginals, PassSums, Solution, Survey};

/// Passes over `costs` on the current rayon pool. The kernel is stored if it fits a memory budget,
/// and otherwise computed tile by tile in each pass.
pub struct Tiled<'a, C: ?Sized> {
    costs: &'a C,
    stored: Option<StoredKernel>,
}

impl<'a, C: Costs + ?Sized> Tiled<'a, C> {
    /// A geometry that spends at most `memory` bytes on a stored kernel.
    pub fn new(costs: &'a C, memory: usize) -> Self {
        Self { costs, stored: StoredKernel::within(costs.shape(), memory) }
    }

    fn check(&self, iterate: Iterate<'_>) -> Result<(), sinkbridge_kernels::Error> {
        let (sources, targets) = self.costs.shape();
        let check = |argument, values: &[f64], count| {
            sinkbridge_kernels::Error::check_size(argument, "entries", values.len(), count)
        };
        check("a", iterate.source_weights, sources)?;
        check("b", iterate.target_weights, targets)?;
        check("g", iterate.target_potential, targets)
    }
}

impl<C: Costs + ?Sized> Geometry for Tiled<'_, C> {
    fn shape(&self) -> (usize, usize) {
        self.costs.shape()
    }

    fn survey(&mut self, marginals: &Marginals) -> Result<Survey, Error> {
        marginals.check_shape(self.shape())?;
        survey::survey(self.costs, marginals)
    }

    fn default_epsilon(&mut self, marginals: &Marginals) -> Result<f64, Error> {
        marginals.check_shape(self.shape())?;
        Ok(self.costs.natural_epsilon().unwrap_or_else(|| default_epsilon(self.costs, marginals)))
    }

    fn pass(&mut self, iterate: Iterate<'_>) -> Result<PassSums, Error> {
        self.check(iterate)?;
        Ok(match &mut self.stored {
            Some(stored) => stored.pass(self.costs, iterate),
            None => exact::pass(self.costs, iterate).sums,
        })
    }

    fn exact_pass(&mut self, iterate: Iterate<'_>) -> Result<ExactPass, Error> {
        self.check(iterate)?;
        Ok(exact::pass(self.costs, iterate))
    }

    fn soft_column_minima(
        &mut self,
        epsilon: f64,
        source_weights: &[f64],
        source_potential: &[f64],
    ) -> Result<Vec<f64>, Error> {
        for (argument, values) in [("a", source_weights), ("f", source_potential)] {
            sinkbridge_kernels::Error::check_size(
                argument,
                "entries",
                values.len(),
                self.shape().0,
            )?;
        }
        Ok(exact::soft_column_minima(self.costs, epsilon, source_weights, source_potential))
    }

    fn plan_marginals(
        &mut self,
        solution: &Solution,
        exact_sums: bool,
    ) -> Result<[Vec<f64>; 2], Error> {
        Ok(solution.plan(self.costs)?.marginal_shares(exact_sums))
    }
}
