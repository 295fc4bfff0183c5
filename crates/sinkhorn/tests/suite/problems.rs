//! Problems to solve, and a scalar judge that shares no code with the solver.

use faer::{Mat, MatRef};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use sinkbridge_kernels::{FiniteKernel, FiniteMeasure};
use sinkbridge_sinkhorn::{CostMatrix, Error, Failure, Marginals, Options, Solution, solve};

pub(crate) const HALVES: [f64; 2] = [0.5, 0.5];
pub(crate) const INF: f64 = f64::INFINITY;

pub(crate) fn at(epsilon: f64) -> Options {
    Options { epsilon: Some(epsilon), ..Options::default() }
}

pub(crate) fn tight(epsilon: f64) -> Options {
    Options { tolerance: 1e-12, ..at(epsilon) }
}

/// The reason and the last state of a solve that must not have converged.
#[track_caller]
pub(crate) fn failure(result: Result<Solution, Error>) -> (Failure, Solution) {
    match result {
        Err(Error::NotConverged { reason, last, .. }) => (reason, *last),
        other => panic!("expected no convergence, got {other:?}"),
    }
}

/// Two clouds in the unit cube.
pub(crate) fn clouds(
    seed: u64,
    (sources, targets): (usize, usize),
    dimension: usize,
) -> [Mat<f64>; 2] {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    [sources, targets].map(|count| Mat::from_fn(count, dimension, |_, _| rng.random()))
}

pub(crate) fn squared_distances(x: MatRef<'_, f64>, y: MatRef<'_, f64>) -> Mat<f64> {
    Mat::from_fn(x.nrows(), y.nrows(), |i, j| {
        (0..x.ncols()).map(|k| (x[(i, k)] - y[(j, k)]).powi(2)).sum()
    })
}

#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub(crate) cost: Mat<f64>,
    pub(crate) a: Vec<f64>,
    pub(crate) b: Vec<f64>,
}

impl Problem {
    pub(crate) fn new(cost: Mat<f64>, a: &[f64], b: &[f64]) -> Self {
        Self { cost, a: a.to_vec(), b: b.to_vec() }
    }

    /// Squared distances in the unit square, with weights that span `decades` powers of ten.
    pub(crate) fn random(seed: u64, shape: (usize, usize), decades: f64) -> Self {
        let [x, y] = clouds(seed, shape, 2);
        let [a, b] = clouds(!seed, shape, 1).map(|draws| {
            let weights = draws.map(|draw| 10f64.powf(-decades * draw));
            weights.col(0).iter().map(|weight| weight / weights.sum()).collect()
        });
        Self { cost: squared_distances(x.as_ref(), y.as_ref()), a, b }
    }

    /// Takes the weight from one source and one target, and forbids some pairs. There is still a
    /// plan that is positive on all the rest: the marginals are those of such a plan.
    pub(crate) fn with_gaps(mut self) -> Self {
        let (sources, targets) = self.cost.shape();
        let allowed = |i: usize, j: usize| (i + 2 * j) % 5 != 4;
        let mass =
            |i, j| if allowed(i, j) && i != 1 && j != 1 { self.a[i] * self.b[j] } else { 0.0 };
        let plan = Mat::from_fn(sources, targets, mass);
        self.a = plan.row_iter().map(|row| row.sum() / plan.sum()).collect();
        self.b = plan.col_iter().map(|column| column.sum() / plan.sum()).collect();
        self.cost =
            Mat::from_fn(
                sources,
                targets,
                |i, j| if allowed(i, j) { self.cost[(i, j)] } else { INF },
            );
        self
    }

    pub(crate) fn costs(&self) -> CostMatrix<'_> {
        CostMatrix::new(self.cost.as_ref()).unwrap()
    }

    pub(crate) fn marginals(&self) -> Marginals {
        Marginals::new(&self.a, &self.b).unwrap()
    }

    /// The kernel and marginals of the same problem as a bridge.
    pub(crate) fn reference(&self, epsilon: f64) -> (FiniteKernel, FiniteMeasure, FiniteMeasure) {
        let [mu, eta] = [&self.a, &self.b].map(|weights| FiniteMeasure::new(weights).unwrap());
        (FiniteKernel::from_cost(self.cost.as_ref(), epsilon).unwrap(), mu, eta)
    }

    /// Solves, and checks that a success is one.
    #[track_caller]
    pub(crate) fn solve(&self, options: &Options) -> Result<Solution, Error> {
        let solution = solve(
            &CostMatrix::new(self.cost.as_ref())?,
            &Marginals::new(&self.a, &self.b)?,
            options,
        )?;
        self.assert_solved(&solution, options.tolerance);
        Ok(solution)
    }

    #[track_caller]
    pub(crate) fn assert_solved(&self, solution: &Solution, tolerance: f64) {
        let error = self.marginal_error(solution);
        assert!(error <= tolerance, "a false success: the error is {error:e}");
        assert!(solution.marginal_error() >= error - 1e-15, "the error {error:e} is understated");
        let potentials = [solution.source_potential(), solution.target_potential()].concat();
        assert!(potentials.iter().all(|value| value.is_finite()));
    }

    pub(crate) fn plan(&self, solution: &Solution) -> Mat<f64> {
        let (f, g) = (solution.source_potential(), solution.target_potential());
        Mat::from_fn(f.len(), g.len(), |i, j| {
            let exponent = (f[i] + g[j] - self.cost[(i, j)]) / solution.epsilon();
            if self.a[i] > 0.0 && self.b[j] > 0.0 {
                self.a[i] * (self.b[j] * exponent.exp())
            } else {
                0.0
            }
        })
    }

    pub(crate) fn marginal_error(&self, solution: &Solution) -> f64 {
        let plan = self.plan(solution);
        let (mass, other) = (self.a.iter().sum::<f64>(), self.b.iter().sum::<f64>());
        let rows = plan.row_iter().zip(&self.a).map(|(row, a)| (row.sum() - a).abs());
        let columns = plan
            .col_iter()
            .zip(&self.b)
            .map(|(column, b)| (column.sum() - b * (mass / other)).abs());
        rows.chain(columns).sum::<f64>() / mass
    }
}
