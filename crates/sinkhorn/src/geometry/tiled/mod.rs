//! The geometry of this machine: passes over any [`Costs`], in blocks of rows.

mod clusters;
mod coarse;
mod exact;
mod near;
mod rough;
mod stored;
mod streamed;
mod survey;
mod tiling;
mod truncated;
mod whole;

use std::sync::OnceLock;

use coarse::CoarseClouds;
use rough::RoughClouds;
use stored::StoredKernel;
pub(crate) use survey::Seen;
use tiling::Tiling;

use crate::geometry::check_minima;
use crate::problem::default_epsilon::{default_epsilon, typical_cost};
use crate::{
    Coarse, Costs, Error, ExactPass, Geometry, Iterate, Marginals, PassSums, Selection, Solution,
    SparsePlan, Structure, Survey,
};

/// Passes may use costs whose errors are up to this share of ε.
const ROUGHNESS: f64 = 1e-3;

/// The work of one coordinate of a squared distance in `f64`. In thousands of dimensions it dwarfs all other work.
const COORDINATE_WORK: f64 = 1.0 / 6.0;

/// Passes over `costs` on the current rayon pool. The kernel, or the part of it that matters, is stored
/// if it fits a memory budget, and otherwise computed tile by tile in each pass.
pub struct Tiled<C> {
    costs: C,
    memory: usize,
    /// These two are made when they are first wanted.
    tiling: OnceLock<Tiling>,
    rough: OnceLock<Option<RoughClouds>>,
    stored: StoredKernel,
}

impl<C: Costs> Tiled<C> {
    /// A geometry that spends at most `memory` bytes on a stored kernel.
    pub fn new(costs: C, memory: usize) -> Self {
        Self {
            costs,
            memory,
            tiling: OnceLock::new(),
            rough: OnceLock::new(),
            stored: StoredKernel::new(memory),
        }
    }

    pub(crate) fn costs(&self) -> &C {
        &self.costs
    }

    fn tiling(&self) -> &Tiling {
        self.tiling.get_or_init(|| Tiling::new(&self.costs))
    }
}

impl<C: Costs> Geometry for Tiled<C> {
    fn shape(&self) -> (usize, usize) {
        self.costs.shape()
    }

    fn survey(&mut self, marginals: &Marginals) -> Result<Survey, Error> {
        marginals.check_shape(self.shape())?;
        let weights = [marginals.source_shares(), marginals.target_shares()];
        Seen::of(&self.costs, 0, weights)?.into_survey(&self.costs, marginals)
    }

    fn default_epsilon(&mut self, marginals: &Marginals) -> Result<f64, Error> {
        marginals.check_shape(self.shape())?;
        Ok(self.costs.natural_epsilon().unwrap_or_else(|| default_epsilon(&self.costs, marginals)))
    }

    fn typical_cost(&mut self, marginals: &Marginals) -> Result<f64, Error> {
        marginals.check_shape(self.shape())?;
        Ok(typical_cost(&self.costs, marginals))
    }

    fn pass(&mut self, iterate: Iterate<'_>) -> Result<PassSums, Error> {
        iterate.check(self.shape())?;
        let rough = self.rough.get_or_init(|| match self.costs.structure() {
            Structure::Clouds(clouds)
                if !clouds.is_low_dimensional() && crate::uses_threads(clouds.shape()) =>
            {
                Some(RoughClouds::new(clouds))
            }
            _ => None,
        });
        let costs = rough
            .as_ref()
            .filter(|rough| rough.rounding() <= ROUGHNESS * iterate.epsilon)
            .map_or(&self.costs as &dyn Costs, |rough| rough);
        let tiling = self.tiling.get_or_init(|| Tiling::new(&self.costs));
        Ok(self
            .stored
            .pass(costs, tiling, iterate)
            .unwrap_or_else(|| exact::pass(costs, tiling, iterate).sums))
    }

    fn exact_pass(&mut self, iterate: Iterate<'_>) -> Result<ExactPass, Error> {
        iterate.check(self.shape())?;
        Ok(exact::pass(&self.costs, self.tiling(), iterate))
    }

    fn sparse_plan(
        &mut self,
        iterate: Iterate<'_>,
        selection: Selection,
    ) -> Result<Option<SparsePlan>, Error> {
        iterate.check(self.shape())?;
        if let Structure::Clouds(clouds) = self.costs.structure() {
            let (sources, targets) = clouds.shape();
            let terms = sources as f64 * targets as f64 * clouds.dimension() as f64;
            if !clouds.is_low_dimensional() && COORDINATE_WORK * terms > selection.most_work {
                return Ok(None);
            }
        }
        Ok(exact::sparse_plan(&self.costs, self.tiling(), iterate, selection))
    }

    fn coarsened(&self, marginals: &Marginals, epsilon: f64) -> Option<Box<dyn Coarse>> {
        marginals.check_shape(self.shape()).ok()?;
        let Structure::Clouds(clouds) = self.costs.structure() else { return None };
        Some(Box::new(CoarseClouds::new(clouds, marginals, epsilon, self.memory)?))
    }

    fn soft_column_minima(
        &mut self,
        epsilon: f64,
        source_weights: &[f64],
        source_potential: &[f64],
        targets: &[usize],
    ) -> Result<Vec<f64>, Error> {
        check_minima([source_weights, source_potential], targets, self.shape())?;
        let minima = |costs: &dyn Costs| {
            exact::soft_column_minima(costs, epsilon, source_weights, source_potential)
        };
        Ok(match self.costs.structure() {
            Structure::Clouds(clouds) if !targets.is_empty() => minima(&clouds.towards(targets)),
            _ => tiling::gathered(&minima(&self.costs), targets),
        })
    }

    fn plan_marginals(
        &mut self,
        solution: &Solution,
        exact_sums: bool,
    ) -> Result<Option<[Vec<f64>; 2]>, Error> {
        Ok(Some(solution.plan(&self.costs)?.marginal_shares(exact_sums)))
    }
}
