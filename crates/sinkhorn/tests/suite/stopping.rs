//! Warm starts, the observer, and the ways in which a solve can end.

use std::ops::ControlFlow;

use sinkbridge_sinkhorn::{
    Error, ExactPass, Failure, Geometry, Iterate, Marginals, Options, PassSums, Start, Survey,
    Tiled, drive, solve_observed,
};

use crate::problems::{Problem, at, failure};

fn from(start: Start, epsilon: f64) -> Options {
    Options { start: Some(start), ..at(epsilon) }
}

#[test]
fn a_warm_start_saves_iterations_and_a_wild_one_does_no_harm() {
    let problem = Problem::random(1, (60, 50), 1.0);
    let cold = problem.solve(&at(1e-3)).unwrap();
    let potential = Start::from_target_potential(cold.target_potential().to_vec());
    for start in [Start::from(&cold), potential] {
        assert_eq!(problem.solve(&from(start, 1e-3)).unwrap().iterations(), 1);
    }
    let nearby = problem.solve(&from(Start::from(&cold), 1.1e-3)).unwrap();
    assert!(nearby.iterations() < problem.solve(&at(1.1e-3)).unwrap().iterations());

    for scale in [0.0, 0.01, 1e6, 1e300] {
        let wild = Start::from_target_potential((0..50).map(|j| scale * f64::from(j)).collect());
        assert!(problem.solve(&from(wild, 1e-3)).unwrap().iterations() < 4 * cold.iterations());
    }
}

#[test]
fn the_observer_sees_every_iteration_and_can_cancel() {
    let problem = Problem::random(2, (30, 30), 1.0);
    let mut seen = Vec::new();
    let result = solve_observed(&problem.costs(), &problem.marginals(), &at(1e-3), |progress| {
        seen.push(progress.iterations);
        if seen.len() < 5 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    let (reason, last) = failure(result);
    assert_eq!((reason, seen), (Failure::Cancelled, vec![1, 2, 3, 4, 5]));
    problem.solve(&from(Start::from(&last), 1e-3)).unwrap();
}

#[test]
fn a_tolerance_below_rounding_ends_at_the_precision_limit() {
    let problem = Problem::random(3, (30, 40), 1.0);
    let (reason, last) = failure(problem.solve(&Options { tolerance: 1e-20, ..at(0.05) }));
    assert_eq!(reason, Failure::PrecisionLimit);
    assert!(problem.marginal_error(&last) < 1e-13 && last.iterations() < 300);
}

/// Gives each half of the rows to a worker of its own, as a cluster would, and fails when told to.
struct TwoWorkers<G> {
    workers: [G; 2],
    passes_left: usize,
    /// Whether an exact pass comes back without its column sums.
    loses_columns: bool,
}

impl<G: Geometry> Geometry for TwoWorkers<G> {
    fn pass(&mut self, iterate: Iterate<'_>) -> Result<PassSums, Error> {
        self.passes_left = self.passes_left.checked_sub(1).ok_or(Error::Geometry("lost".into()))?;
        let mut half = |parity: usize| {
            let weights = iterate.source_weights.iter().enumerate();
            let own: Vec<f64> =
                weights.map(|(i, &a)| if i % 2 == parity { a } else { 0.0 }).collect();
            self.workers[parity].pass(Iterate { source_weights: &own, ..iterate })
        };
        Ok(half(0)? + half(1)?)
    }

    fn shape(&self) -> (usize, usize) {
        self.workers[0].shape()
    }

    fn survey(&mut self, marginals: &Marginals) -> Result<Survey, Error> {
        self.workers[0].survey(marginals)
    }

    fn default_epsilon(&mut self, marginals: &Marginals) -> Result<f64, Error> {
        self.workers[0].default_epsilon(marginals)
    }

    fn typical_cost(&mut self, marginals: &Marginals) -> Result<f64, Error> {
        self.workers[0].typical_cost(marginals)
    }

    fn exact_pass(&mut self, iterate: Iterate<'_>) -> Result<ExactPass, Error> {
        let mut pass = self.workers[0].exact_pass(iterate)?;
        if self.loses_columns {
            pass.sums.columns.clear();
        }
        Ok(pass)
    }

    fn soft_column_minima(
        &mut self,
        epsilon: f64,
        a: &[f64],
        f: &[f64],
        targets: &[usize],
    ) -> Result<Vec<f64>, Error> {
        self.workers[0].soft_column_minima(epsilon, a, f, targets)
    }
}

#[test]
fn the_sums_of_blocks_of_rows_add_and_a_pass_may_fail() {
    let problem = Problem::random(4, (41, 33), 1.0);
    let costs = problem.costs();
    let run = |passes_left| {
        let workers = [Tiled::new(&costs, usize::MAX), Tiled::new(&costs, 0)];
        let mut geometry = TwoWorkers { workers, passes_left, loses_columns: false };
        drive(&mut geometry, &problem.marginals(), &at(0.01), &mut |_| ControlFlow::Continue(()))
    };
    assert!(problem.marginal_error(&run(1000).unwrap()) <= 1e-6);
    assert!(matches!(run(2), Err(Error::Geometry(_))));
}

#[test]
fn a_check_without_column_sums_is_no_success() {
    let problem = Problem::random(4, (41, 33), 1.0);
    let costs = problem.costs();
    let workers = [Tiled::new(&costs, 0), Tiled::new(&costs, 0)];
    let mut geometry = TwoWorkers { workers, passes_left: 1, loses_columns: true };
    let result =
        drive(&mut geometry, &problem.marginals(), &at(0.01), &mut |_| ControlFlow::Break(()));
    assert!(
        matches!(result, Err(Error::Input(_))),
        "{:?}",
        result.map(|found| found.marginal_error())
    );
}
