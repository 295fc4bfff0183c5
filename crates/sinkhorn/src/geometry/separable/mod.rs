//! The geometry of a grid: each pass is two blurs.

mod blur;
mod coarse;

use blur::Blur;
pub(crate) use coarse::CoarseGrid;
use faer::{Mat, MatRef};
use sinkbridge_simd::exp_in_place;

use crate::problem::default_epsilon::{default_epsilon, typical_cost};
use crate::problem::marginals::log_scalings;
use crate::problem::tilt::tilted;
use crate::{
    Coarse, Costs, Error, ExactPass, Geometry, Grid, Iterate, Marginals, PassSums, Solution, Survey,
};

/// Passes over a [`Grid`], one axis at a time, on the current rayon pool.
pub(crate) struct Separable<'a> {
    grid: &'a Grid,
    blur: Option<Blur>,
}

/// exp(`first` + `second`).
fn exp_of_sum(mut first: Vec<f64>, second: &[f64]) -> Vec<f64> {
    sinkbridge_simd::add_scaled(&mut first, 1.0, second);
    exp_in_place(&mut first);
    first
}

impl<'a> Separable<'a> {
    /// The geometry of `grid`.
    pub(crate) fn new(grid: &'a Grid) -> Self {
        Self { grid, blur: None }
    }

    fn blur(&mut self, epsilon: f64) -> &Blur {
        self.blur.take_if(|blur| blur.epsilon != epsilon);
        self.blur.get_or_insert_with(|| Blur::new(&self.grid.axes, &self.grid.axes, epsilon))
    }

    /// The pass without its cost, and the logarithms of the scalings of the two sides.
    fn sweep(&mut self, iterate: Iterate<'_>) -> Result<(ExactPass, [Vec<f64>; 2]), Error> {
        iterate.check(self.grid.shape())?;
        let Iterate { epsilon, source_weights: a, target_weights: b, target_potential: g, .. } =
            iterate;
        let (blur, targets) = (self.blur(epsilon), log_scalings(b, g, epsilon.recip()));
        let mut potential = blur.apply(&targets);
        potential.iter_mut().for_each(|log_sum| *log_sum *= -epsilon);
        let leaning = (iterate.tilt > 0.0).then(|| tilted(a, &potential, iterate.tilt).0);
        let sources = log_scalings(leaning.as_deref().unwrap_or(a), &potential, epsilon.recip());
        let sums = PassSums {
            columns: exp_of_sum(blur.apply(&sources), &targets),
            ..PassSums::of_rows(0..a.len(), a, potential.clone(), &iterate)
        };
        Ok((
            ExactPass { sums, source_potential: potential, ..ExactPass::default() },
            [sources, targets],
        ))
    }
}

impl Geometry for Separable<'_> {
    fn shape(&self) -> (usize, usize) {
        self.grid.shape()
    }

    fn survey(&mut self, marginals: &Marginals) -> Result<Survey, Error> {
        marginals.check_shape(self.shape())?;
        let greatest_cost = self.grid.greatest_cost();
        Ok(Survey {
            target_potential: vec![0.0; self.grid.cells],
            typical_reduced_cost: greatest_cost / 6.0,
            greatest_reduced_cost: greatest_cost,
            forbids_pairs: false,
        })
    }

    fn default_epsilon(&mut self, marginals: &Marginals) -> Result<f64, Error> {
        marginals.check_shape(self.shape())?;
        Ok(default_epsilon(self.grid, marginals))
    }

    fn typical_cost(&mut self, marginals: &Marginals) -> Result<f64, Error> {
        marginals.check_shape(self.shape())?;
        Ok(typical_cost(self.grid, marginals))
    }

    fn pass(&mut self, iterate: Iterate<'_>) -> Result<PassSums, Error> {
        Ok(self.sweep(iterate)?.0.sums)
    }

    fn exact_pass(&mut self, iterate: Iterate<'_>) -> Result<ExactPass, Error> {
        let (grid, (mut pass, [sources, targets])) = (self.grid, self.sweep(iterate)?);
        let blur = self.blur(iterate.epsilon);
        for costs in blur.costs(&grid.axes, &targets) {
            pass.sums.transport_cost +=
                iterate.epsilon * exp_of_sum(costs, &sources).iter().sum::<f64>();
        }
        // Each axis of each blur rounds logarithms of the size of the potentials and the costs.
        let sizes = pass.sums.source_magnitude
            + pass.sums.transport_cost
            + iterate
                .target_weights
                .iter()
                .zip(iterate.target_potential)
                .map(|(b, g)| b * g.abs())
                .sum::<f64>();
        pass.uncertainty =
            2.0 * grid.axes.len() as f64 * f64::EPSILON * (32.0 + sizes / iterate.epsilon);
        Ok(pass)
    }

    fn soft_column_minima(
        &mut self,
        epsilon: f64,
        source_weights: &[f64],
        source_potential: &[f64],
        targets: &[usize],
    ) -> Result<Vec<f64>, Error> {
        crate::geometry::check_minima([source_weights, source_potential], targets, self.shape())?;
        let logs = self.blur(epsilon).apply(&log_scalings(
            source_weights,
            source_potential,
            epsilon.recip(),
        ));
        Ok(targets.iter().map(|&target| -epsilon * logs[target]).collect())
    }

    fn coarsened(&self, marginals: &Marginals, epsilon: f64) -> Option<Box<dyn Coarse>> {
        marginals.check_shape(self.shape()).ok()?;
        Some(Box::new(CoarseGrid::new(self.grid, marginals, epsilon)?))
    }
}

impl Grid {
    /// P·`operand`, or P'·`operand` if it is `transposed`, for the plan of `solution`.
    pub(crate) fn apply(
        &self,
        solution: &Solution,
        operand: MatRef<'_, f64>,
        transposed: bool,
    ) -> Mat<f64> {
        let (blur, potentials) =
            (Blur::new(&self.axes, &self.axes, solution.epsilon), solution.bridge_potentials());
        let mut logs = [potentials.source, potentials.target]
            .map(|side| Vec::from_iter(side.iter().map(|potential| -potential)));
        logs.rotate_left(usize::from(transposed));
        let mut result = Mat::zeros(self.cells, operand.ncols());
        for (mut sums, values) in result.col_iter_mut().zip(operand.col_iter()) {
            // In units of the largest, so that no sum leaves the range of the exponential.
            let unit = values.norm_max().max(f64::MIN_POSITIVE);
            for sign in
                [1.0, -1.0].into_iter().filter(|sign| values.iter().any(|value| sign * value > 0.0))
            {
                let part = Vec::from_iter(values.iter().map(|value| sign * value / unit));
                let part = exp_of_sum(blur.apply(&log_scalings(&part, &logs[1], 1.0)), &logs[0]);
                sums.as_mut()
                    .iter_mut()
                    .zip(part)
                    .for_each(|(sum, part)| *sum += sign * unit * part);
            }
        }
        result
    }
}
