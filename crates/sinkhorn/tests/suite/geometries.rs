//! Geometries from outside the crate, and the solver that is kept, against the dense formulas.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};

use faer::{Mat, MatRef};
use sinkbridge_golden::{assert_close, entries};
use sinkbridge_sinkhorn::{
    BarycenterOptions, CostMatrix, Costs, Error, ExactPass, Geometry, GeometryOptions, Iterate,
    LogKernel, Marginals, Options, PassSums, Penalty, PointClouds, Side, Solution, Solver, Start,
    Structure, Survey, Tiled, barycenter, divergence, solve, solve_observed,
};

use crate::costs::dense;
use crate::problems::{Problem, at, clouds};

/// Costs that show no rows. Their geometry sums over a matrix that only it can see.
#[derive(Clone, Copy)]
struct Hidden<'a>(&'a Mat<f64>);

impl Costs for Hidden<'_> {
    fn shape(&self) -> (usize, usize) {
        self.0.shape()
    }

    fn visit_rows(&self, _: &[usize], _: &mut dyn FnMut(usize, &[f64])) {
        panic!("the rows of implicit costs were read");
    }

    fn structure(&self) -> Structure<'_> {
        Structure::Implicit
    }

    fn geometry(&self, _: GeometryOptions<'_>) -> Option<Box<dyn Geometry + '_>> {
        Some(Box::new(*self))
    }
}

impl LogKernel for Hidden<'_> {
    fn log_sums(&mut self, epsilon: f64, side: Side, logs: &[f64]) -> Vec<f64> {
        let rows = [self.0.as_ref(), self.0.transpose()][side].row_iter();
        let log_sum = |costs: faer::RowRef<'_, f64>| {
            let terms =
                Vec::from_iter(costs.iter().zip(logs).map(|(cost, log)| log - cost / epsilon));
            let peak = terms.iter().copied().fold(f64::MIN, f64::max);
            peak + terms.iter().map(|term| (term - peak).exp()).sum::<f64>().ln()
        };
        rows.map(log_sum).collect()
    }
}

impl Geometry for Hidden<'_> {
    fn costs(&self) -> &dyn Costs {
        self
    }

    fn survey(&mut self, marginals: &Marginals) -> Result<Survey, Error> {
        Ok(Survey::of_range(vec![0.0; marginals.shape().1], self.0.norm_max()))
    }

    fn exact_pass(&mut self, iterate: Iterate<'_>) -> Result<ExactPass, Error> {
        let (mut pass, [u, v]) = self.sweep(iterate);
        let cost = |i, j| self.0[(i, j)] * (u[i] + v[j] - self.0[(i, j)] / iterate.epsilon).exp();
        pass.sums.transport_cost = Mat::from_fn(u.len(), v.len(), cost).sum();
        Ok(pass)
    }

    fn soft_column_minima(
        &mut self,
        epsilon: f64,
        a: &[f64],
        f: &[f64],
        targets: &[usize],
    ) -> Result<Vec<f64>, Error> {
        Ok(self.column_minima(epsilon, a, f, targets))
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

fn assert_same(found: Mat<f64>, expected: Mat<f64>, what: &str) {
    assert_close(&entries(found.as_ref()), &entries(expected.as_ref()), 1e-9, what);
}

#[test]
fn costs_without_rows_get_solves_products_and_maps() {
    let mut problem = Problem::random(1, (30, 20), 1.0);
    problem.empty_the_first(2, 1.0);
    let (costs, [u, v]) = (Hidden(&problem.cost), clouds(2, (30, 20), 3));
    for penalty in [Penalty::EXACT, Penalty::both(0.5)] {
        let (marginals, options) =
            (problem.penalised(penalty), Options { tolerance: 1e-11, ..at(0.02) });
        let found = solve(&costs, &marginals, &options).unwrap();
        problem.assert_optimal(&found, 1e-10);
        let (plan, dense) = (found.plan(&costs).unwrap(), problem.plan(&found));
        assert_same(plan.apply(&v).unwrap(), &dense * &v, "Pv");
        assert_same(plan.apply_transpose(&u).unwrap(), dense.transpose() * &u, "P'u");
        let law = found.conditional(Side::Target);
        assert_same(
            law.means(&costs, &v).unwrap(),
            law.means(&problem.costs(), &v).unwrap(),
            "means",
        );
    }
}

#[test]
fn costs_without_rows_get_divergences_and_barycenters() {
    let [x, _] = clouds(1, (25, 1), 2);
    let matrix = dense(&PointClouds::new(&x, &x).unwrap());
    let (hidden, shown) = (Hidden(&matrix), CostMatrix::new(&matrix).unwrap());
    let problem = Problem::random(2, (25, 25), 1.0);
    let [found, expected] = [&hidden as &dyn Costs, &shown].map(|costs| {
        let value = divergence([costs; 3], &problem.marginals(), &at(0.05)).unwrap().value();
        let options = BarycenterOptions {
            epsilon: Some(0.05),
            debias: Some(true),
            tolerance: Some(1e-8),
            ..<_>::default()
        };
        [vec![value], barycenter(costs, &[&problem.a, &problem.b], &options).unwrap().histogram]
            .concat()
    });
    assert_close(&found, &expected, 1e-5, "a divergence and a barycenter");
}

#[test]
fn what_needs_rows_fails_clearly_without_them() {
    let problem = Problem::random(1, (6, 5), 1.0);
    let (costs, marginals) = (Hidden(&problem.cost), problem.marginals());
    let found = solve(&costs, &marginals, &at(0.1)).unwrap();
    let (plan, relative) =
        (found.plan(&costs).unwrap(), Penalty { relative: true, ..Penalty::both(1.0) });
    let errors = [
        plan.to_dense().err(),
        plan.largest(1).err(),
        plan.rounded().err(),
        found.conditional(Side::Target).moments(&costs, Mat::zeros(5, 1)).err(),
        solve(&costs, &marginals, &Options::default()).err(),
        solve(&costs, &problem.penalised(relative), &at(0.1)).err(),
    ];
    for error in errors {
        assert!(
            matches!(error, Some(Error::Unsupported(text)) if text.contains("implicit")),
            "{error:?}"
        );
    }
}

/// Costs whose geometry gives each half of the rows to a worker of its own, and fails when told to.
#[derive(Clone, Copy)]
struct Halved<'a> {
    costs: CostMatrix<'a>,
    passes: usize,
    /// Whether an exact pass comes back without its column sums.
    loses_columns: bool,
}

impl Costs for Halved<'_> {
    fn shape(&self) -> (usize, usize) {
        self.costs.shape()
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        self.costs.visit_rows(rows, visit);
    }

    fn geometry(&self, _: GeometryOptions<'_>) -> Option<Box<dyn Geometry + '_>> {
        Some(Box::new(TwoWorkers(
            *self,
            [usize::MAX, 0].map(|memory| Tiled::new(self.costs, memory)),
        )))
    }
}

struct TwoWorkers<'a>(Halved<'a>, [Tiled<CostMatrix<'a>>; 2]);

impl Geometry for TwoWorkers<'_> {
    fn costs(&self) -> &dyn Costs {
        &self.0
    }

    fn pass(&mut self, iterate: Iterate<'_>) -> Result<PassSums, Error> {
        self.0.passes = self.0.passes.checked_sub(1).ok_or(Error::geometry("lost"))?;
        let mut half = |parity: usize| {
            let weights = iterate.source_weights.iter().enumerate();
            let half = Vec::from_iter(weights.map(|(i, &a)| if i % 2 == parity { a } else { 0.0 }));
            self.1[parity].pass(Iterate { source_weights: &half, ..iterate })
        };
        Ok(half(0)? + half(1)?)
    }

    fn exact_pass(&mut self, iterate: Iterate<'_>) -> Result<ExactPass, Error> {
        let mut pass = self.1[0].exact_pass(iterate)?;
        if self.0.loses_columns {
            pass.sums.columns.clear();
        }
        Ok(pass)
    }
}

#[test]
fn the_sums_of_blocks_of_rows_add_and_a_pass_may_fail() {
    let problem = Problem::random(4, (41, 33), 1.0);
    let run = |passes| {
        solve(
            &Halved { costs: problem.costs(), passes, loses_columns: false },
            &problem.marginals(),
            &at(0.01),
        )
    };
    assert!(problem.marginal_error(&run(1000).unwrap()) <= 1e-6);
    assert!(
        matches!(run(2), Err(Error::Geometry { last: Some(last), .. }) if last.iterations() == 2)
    );
}

#[test]
fn a_check_without_column_sums_is_no_success() {
    let problem = Problem::random(4, (41, 33), 1.0);
    let costs = Halved { costs: problem.costs(), passes: 1, loses_columns: true };
    let result =
        solve_observed(&costs, &problem.marginals(), &at(0.01), |_| ControlFlow::Break(()));
    assert!(
        matches!(result, Err(Error::Input(_))),
        "{:?}",
        result.map(|found| found.marginal_error())
    );
}

#[test]
fn a_kept_solver_follows_moving_clouds_in_fewer_iterations() {
    for (shape, dimension) in [((60, 50), 2), ((700, 600), 12)] {
        let ([x, y], weights) = (clouds(1, shape, dimension), Problem::random(2, shape, 1.0));
        let (mut solver, mut epsilon) = (Solver::new(Options::default()), None);
        // The last move is a jump, after which the kept start is useless.
        for (step, scale) in [1.0, 1.001, 1.002, -3.0].into_iter().enumerate() {
            let costs = PointClouds::new(scale * &x, &y).unwrap();
            let problem =
                Problem { cost: dense(&costs), a: weights.a.clone(), b: weights.b.clone() };
            let found = solver.solve(&costs, &problem.marginals()).unwrap();
            assert_eq!(*epsilon.get_or_insert(found.epsilon()), found.epsilon());
            problem.assert_optimal(&found, 1e-6);
            let cold = solve(&costs, &problem.marginals(), &at(found.epsilon())).unwrap();
            assert_close(&[found.transport_cost()], &[cold.transport_cost()], 1e-4, "the cost");
            assert!(!(1..3).contains(&step) || found.iterations() < cold.iterations());
        }
    }
}

/// Clouds that count the rows that are read.
struct Counted(PointClouds, AtomicUsize);

impl Costs for Counted {
    fn shape(&self) -> (usize, usize) {
        self.0.shape()
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        self.1.fetch_add(rows.len(), Ordering::Relaxed);
        self.0.visit_rows(rows, visit);
    }

    fn structure(&self) -> Structure<'_> {
        self.0.structure()
    }
}

#[test]
fn a_rerun_on_clouds_reads_them_only_to_store_the_kernel_and_to_check() {
    let [x, y] = clouds(1, (100, 90), 3);
    let costs = Counted(PointClouds::new(&x, &y).unwrap(), AtomicUsize::new(0));
    let (marginals, mut solver) =
        (Marginals::uniform(100, 90).unwrap(), Solver::new(Options::default()));
    solver.solve(&costs, &marginals).unwrap();
    costs.1.store(0, Ordering::Relaxed);
    solver.solve(&costs, &marginals).unwrap();
    assert_eq!(costs.1.into_inner(), 2 * 100);
}

#[test]
fn a_kept_solver_takes_other_shapes_and_outlives_a_failure() {
    let mut solver = Solver::new(at(0.02));
    for (seed, shape) in [(1, (20, 30)), (2, (25, 30)), (3, (20, 10)), (4, (20, 10))] {
        let problem = Problem::random(seed, shape, 1.0);
        let mut bad = problem.cost.clone();
        bad[(3, 4)] = f64::NAN;
        assert!(matches!(
            solver.solve(&CostMatrix::new(&bad).unwrap(), &problem.marginals()),
            Err(Error::Input(_))
        ));
        let mut seen: Option<Start> = None;
        let found = solver.solve_observed(&problem.costs(), &problem.marginals(), |_, start| {
            seen = start.cloned();
            ControlFlow::Continue(())
        });
        problem.assert_optimal(&found.unwrap(), 1e-6);
        assert!(seen.is_some() && seen.as_ref() == solver.start());
    }
}
