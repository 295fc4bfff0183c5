//! The geometry of a grid: each pass is two blurs.

mod blur;
mod coarse;

pub(super) use blur::Blur;
pub(crate) use coarse::CoarseGrid;
use faer::{Mat, MatRef};
use sinkbridge_kernels::Error as InputError;

use super::log_kernel::exp_of_sum;
use super::minima;
use crate::{
    Coarse, Costs, Error, ExactPass, Geometry, Grid, Iterate, LogKernel, Marginals, PassSums, Side,
    Solution, Survey,
};

/// Passes over a [`Grid`], one axis at a time, on the current rayon pool.
pub(crate) struct Separable<'a> {
    grid: &'a Grid,
    /// The kernel at the ε of the last pass.
    blur: Option<Blur>,
}

impl<'a> Separable<'a> {
    pub(crate) fn new(grid: &'a Grid) -> Self {
        Self { grid, blur: None }
    }

    fn blur(&mut self, epsilon: f64) -> &Blur {
        self.blur.take_if(|blur| blur.epsilon != epsilon);
        self.blur.get_or_insert_with(|| Blur::new(&self.grid.axes, &self.grid.axes, epsilon))
    }
}

impl LogKernel for Separable<'_> {
    fn log_sums(&mut self, epsilon: f64, _: Side, logs: &[f64]) -> Vec<f64> {
        self.blur(epsilon).apply(logs)
    }
}

impl Geometry for Separable<'_> {
    fn costs(&self) -> &dyn Costs {
        self.grid
    }

    fn survey(&mut self, marginals: &Marginals) -> Result<Survey, Error> {
        marginals.check_shape(self.grid.shape())?;
        Ok(Survey::of_range(vec![0.0; self.grid.cells], self.grid.greatest_cost()))
    }

    fn pass(&mut self, iterate: Iterate<'_>) -> Result<PassSums, Error> {
        iterate.check(self.grid.shape())?;
        Ok(self.sweep(iterate).0.sums)
    }

    fn exact_pass(&mut self, iterate: Iterate<'_>) -> Result<ExactPass, Error> {
        iterate.check(self.grid.shape())?;
        let (grid, epsilon) = (self.grid, iterate.epsilon);
        let (mut pass, [sources, targets]) = self.sweep(iterate);
        for costs in self.blur(epsilon).costs(&grid.axes, &targets) {
            pass.sums.transport_cost += epsilon * exp_of_sum(costs, &sources).iter().sum::<f64>();
        }
        // Each axis of each blur rounds logarithms of the size of the potentials and the costs.
        let targets = iterate.target_weights.iter().zip(iterate.target_potential);
        let sizes = pass.sums.source_magnitude
            + pass.sums.transport_cost
            + targets.map(|(b, g)| b * g.abs()).sum::<f64>();
        pass.uncertainty = 2.0 * grid.axes.len() as f64 * f64::EPSILON * (32.0 + sizes / epsilon);
        Ok(pass)
    }

    fn soft_column_minima(
        &mut self,
        epsilon: f64,
        a: &[f64],
        f: &[f64],
        targets: &[usize],
    ) -> Result<Vec<f64>, Error> {
        minima::check(self.grid.shape(), a, f, targets)?;
        Ok(self.column_minima(epsilon, a, f, targets))
    }

    fn product(
        &mut self,
        solution: &Solution,
        side: Side,
        operand: MatRef<'_, f64>,
    ) -> Result<Option<Mat<f64>>, Error> {
        solution.marginals.check_shape(self.grid.shape())?;
        InputError::check_size("the operand", "rows", operand.nrows(), self.grid.cells)?;
        Ok(Some(self.apply_plan(solution, side, operand)))
    }

    fn coarsened(&self, marginals: &Marginals, epsilon: f64) -> Option<Box<dyn Coarse>> {
        marginals.check_shape(self.grid.shape()).ok()?;
        Some(Box::new(CoarseGrid::new(self.grid, marginals, epsilon)?))
    }
}
