//! A geometry from outside the library: the cost |x − y| between the rising points of a line.
//!
//! Its kernel exp(−|x − y|/ε) is applied in linear time, by one scan from each end. That one operation gives a solve,
//! a map, a divergence, a barycenter and a checkpoint. Each is compared with the result for the matrix of the costs.

use faer::{Mat, MatRef};
use sinkbridge::sinkhorn::{
    BarycenterOptions, CostMatrix, Costs, Error, ExactPass, Geometry, GeometryOptions, Iterate,
    LogKernel, Marginals, Options, Side, Solution, Survey, barycenter, divergence,
};
use sinkbridge::{Checkpoint, solve};

#[derive(Clone, Copy)]
struct Line<'a>(&'a [f64]);

impl Costs for Line<'_> {
    fn shape(&self) -> (usize, usize) {
        (self.0.len(), self.0.len())
    }

    /// The default ε samples a few rows. Costs that have none would say so with `Structure::Implicit`.
    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        for (position, &row) in rows.iter().enumerate() {
            visit(position, &Vec::from_iter(self.0.iter().map(|y| (self.0[row] - y).abs())));
        }
    }

    fn geometry(&self, _: GeometryOptions<'_>) -> Option<Box<dyn Geometry + '_>> {
        Some(Box::new(*self))
    }
}

/// log(exp(x) + exp(y)).
fn log_add(x: f64, y: f64) -> f64 {
    if x == f64::NEG_INFINITY { y } else { x.max(y) + (-(x - y).abs()).exp().ln_1p() }
}

impl Line<'_> {
    /// For each point, the logarithms of Σ exp(logs − C/ε) and of Σ C·exp(logs − C/ε).
    fn scan(&self, epsilon: f64, logs: &[f64]) -> Vec<(f64, f64)> {
        let mut found = Vec::from_iter(logs.iter().map(|&log| (log, f64::NEG_INFINITY)));
        let rising = Vec::from_iter(0..logs.len());
        for order in [rising.clone(), rising.into_iter().rev().collect()] {
            // These are the two sums over the points that the scan has passed.
            let (mut mass, mut cost) = (f64::NEG_INFINITY, f64::NEG_INFINITY);
            for (&last, &next) in order.iter().zip(&order[1..]) {
                let gap = (self.0[next] - self.0[last]).abs();
                mass = log_add(mass, logs[last]) - gap / epsilon;
                cost = log_add(cost - gap / epsilon, mass + gap.ln());
                found[next] = (log_add(found[next].0, mass), log_add(found[next].1, cost));
            }
        }
        found
    }
}

impl LogKernel for Line<'_> {
    fn log_sums(&mut self, epsilon: f64, _: Side, logs: &[f64]) -> Vec<f64> {
        self.scan(epsilon, logs).into_iter().map(|(mass, _)| mass).collect()
    }
}

impl Geometry for Line<'_> {
    fn costs(&self) -> &dyn Costs {
        self
    }

    fn exact_pass(&mut self, iterate: Iterate<'_>) -> Result<ExactPass, Error> {
        let (mut pass, [sources, targets]) = self.sweep(iterate);
        let rows = self.scan(iterate.epsilon, &targets).into_iter().zip(sources);
        pass.sums.transport_cost = rows.map(|((_, cost), log)| (cost + log).exp()).sum();
        Ok(pass)
    }

    // The defaults of the next two would be right too, but they read every row.
    fn survey(&mut self, _: &Marginals) -> Result<Survey, Error> {
        Ok(Survey::of_range(vec![0.0; self.0.len()], self.0[self.0.len() - 1] - self.0[0]))
    }

    fn product(
        &mut self,
        solution: &Solution,
        side: Side,
        operand: MatRef<'_, f64>,
    ) -> Result<Option<Mat<f64>>, Error> {
        Ok(Some(self.apply_plan(solution, side, operand)))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let x = Vec::from_iter((0..300).map(|i| (f64::from(i) / 300.0).powi(2)));
    let bump = |centre: f64| Vec::from_iter(x.iter().map(|x| (-30.0 * (x - centre).powi(2)).exp()));
    let [a, b] = [bump(0.2), bump(0.7)]
        .map(|bump| Vec::from_iter(bump.iter().map(|w| w / bump.iter().sum::<f64>())));
    let (marginals, options) = (Marginals::new(&a, &b)?, Options::default());
    let (points, folder) = (MatRef::from_column_major_slice(&x, x.len(), 1), tempfile::tempdir()?);

    let results = |costs: &dyn Costs, name: &str| -> Result<Vec<f64>, sinkbridge::Error> {
        let solution = solve(costs, &marginals, &options)?;
        let map = solution.conditional(Side::Target).means(costs, points)?;
        let distance = divergence([costs; 3], &marginals, &options)?.value();
        let blurred =
            BarycenterOptions { debias: Some(false), epsilon: Some(0.05), ..<_>::default() };
        let mean = barycenter(costs, &[&a, &b], &blurred)?.histogram;
        let checkpoint =
            Checkpoint { path: folder.path().join(name), interval: Checkpoint::INTERVAL };
        checkpoint.solve(costs, &marginals, &options)?;
        let resumed = checkpoint.solve(costs, &marginals, &options)?;
        assert!(2 * resumed.iterations() < solution.iterations());
        Ok([&[solution.transport_cost(), distance], map.col_as_slice(0), &mean].concat())
    };
    let matrix = Mat::from_fn(x.len(), x.len(), |i, j| (x[i] - x[j]).abs());
    let (found, expected) =
        (results(&Line(&x), "line")?, results(&CostMatrix::new(&matrix)?, "matrix")?);
    assert!(
        found
            .iter()
            .zip(expected)
            .all(|(found, expected)| (found - expected).abs() <= 1e-3 * expected)
    );
    Ok(())
}
