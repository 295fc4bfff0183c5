//! Many problems side by side.

use std::ops::ControlFlow;

use rayon::prelude::*;
use sinkbridge_kernels::memory::MODEST_BYTES;

use crate::{Costs, Error, Marginals, Options, Progress, Solution, solve_observed};

/// One problem of a batch.
#[derive(Clone, Copy, Debug)]
pub struct BatchProblem<'a> {
    /// The costs of the problem.
    pub costs: &'a dyn Costs,
    /// The weights of the problem.
    pub marginals: &'a Marginals,
    /// The settings of its solve. Without an ε it gets its own default.
    pub options: &'a Options,
}

/// Some problems of a batch failed. All of them were tried.
#[derive(Debug)]
pub struct BatchError {
    /// The outcome of each problem.
    pub results: Vec<Result<Solution, Error>>,
}

impl BatchError {
    /// The index and the error of each problem that failed.
    pub fn failures(&self) -> impl Iterator<Item = (usize, &Error)> {
        self.results
            .iter()
            .enumerate()
            .filter_map(|(index, result)| Some((index, result.as_ref().err()?)))
    }
}

impl std::error::Error for BatchError {}

impl std::fmt::Display for BatchError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        const SHOWN: usize = 8;
        let (count, indices) = (
            self.failures().count(),
            Vec::from_iter(self.failures().take(SHOWN).map(|(index, _)| index.to_string())),
        );
        write!(
            f,
            "{count} of {} problems failed ({}{})",
            self.results.len(),
            indices.join(", "),
            if count > SHOWN { ", …" } else { "" }
        )?;
        self.failures()
            .take(1)
            .try_for_each(|(index, error)| write!(f, "; problem {index}: {error}"))
    }
}

/// Solves each of `problems` as [`solve`](crate::solve) does, spread over the current rayon pool. They share any
/// [memory](Options::memory) beyond 1 GiB each. Fails if any of them does, once all have been tried.
pub fn solve_batch(problems: &[BatchProblem<'_>]) -> Result<Vec<Solution>, BatchError> {
    solve_batch_observed(problems, |_, _| ControlFlow::Continue(()))
}

/// As [`solve_batch`], calling `observer` with the index of a problem after each of its iterations. It
/// cancels that problem by returning `Break`.
pub fn solve_batch_observed(
    problems: &[BatchProblem<'_>],
    observer: impl Fn(usize, &Progress) -> ControlFlow<()> + Sync,
) -> Result<Vec<Solution>, BatchError> {
    let solve = |(index, problem): (usize, &BatchProblem<'_>)| {
        // Any of the problems may run at once, and none can see what the others are about to take.
        let memory = problem.options.memory;
        let memory = (memory / problems.len()).max(memory.min(MODEST_BYTES));
        let options = Options { memory, ..problem.options.clone() };
        solve_observed(problem.costs, problem.marginals, &options, |state| observer(index, state))
    };
    let results: Vec<_> = problems.par_iter().enumerate().map(solve).collect();
    if results.iter().all(Result::is_ok) {
        Ok(results.into_iter().flatten().collect())
    } else {
        Err(BatchError { results })
    }
}
