//! Keeping the record of a solve, and keeping the caller informed.

use std::ops::ControlFlow;

use crate::{Failure, Progress, Start};

/// What is told of each iteration, with the state to resume from once there is one. It cancels by returning `Break`.
pub(crate) type Observer<'a> = &'a mut dyn FnMut(&Progress, Option<&Start>) -> ControlFlow<()>;

pub(crate) struct Monitor<'a> {
    observer: Observer<'a>,
    /// The ε of the problem.
    epsilon: f64,
    max_iterations: usize,
    /// The most iterations of a solve that is [nested](Self::nested) in this one.
    most_nested: usize,
    pub(crate) history: Vec<Progress>,
    /// The last state that was [noted](Self::note), from which a later solve could go on.
    pub(crate) latest: Option<Start>,
    /// Why the solve must stop at its next check, once there is a reason.
    pub(crate) stop: Option<Failure>,
}

impl<'a> Monitor<'a> {
    pub(crate) fn new(observer: Observer<'a>, epsilon: f64, max_iterations: usize) -> Self {
        Self {
            observer,
            epsilon,
            max_iterations,
            most_nested: usize::MAX,
            history: Vec::with_capacity(16),
            latest: None,
            stop: None,
        }
    }

    /// Notes the `potential` that the iteration has reached at this `stage_epsilon`.
    pub(crate) fn note(&mut self, potential: &[f64], stage_epsilon: f64) {
        let mut kept = self.latest.take().map_or_else(Vec::new, |start| start.potential);
        potential.clone_into(&mut kept);
        self.latest = Some(Start::from_parts(kept, stage_epsilon));
    }

    /// Counts an iteration and reports it. Once the solve is stopping, its last passes no longer count.
    pub(crate) fn count(&mut self, stage_epsilon: f64, marginal_error: f64) {
        if self.stop.is_none() {
            let (iterations, epsilon) = (self.history.len() + 1, self.epsilon);
            self.history.push(Progress { iterations, epsilon, stage_epsilon, marginal_error });
            self.stop = (iterations >= self.max_iterations).then_some(Failure::OutOfIterations);
            let _ = self.report(stage_epsilon, marginal_error);
        }
    }

    /// Calls the observer without counting an iteration, so that it can cancel long work between two of them.
    pub(crate) fn report(&mut self, stage_epsilon: f64, marginal_error: f64) -> ControlFlow<()> {
        let progress = Progress {
            iterations: self.history.len(),
            epsilon: self.epsilon,
            stage_epsilon,
            marginal_error,
        };
        (self.observer)(&progress, self.latest.as_ref())
            .map_break(|()| self.stop = Some(Failure::Cancelled))
    }

    /// Runs `solve`, which works on a coarse problem, under a monitor of its own. The observer sees its iterations and
    /// can cancel, but they do not count here, because they are not passes over the caller's pairs. The limit also binds the solves within it.
    pub(crate) fn nested<T>(
        &mut self,
        max_iterations: usize,
        solve: impl FnOnce(Monitor<'_>) -> T,
    ) -> T {
        let (epsilon, most) = (self.epsilon, max_iterations.min(self.most_nested));
        let mut observer = |progress: &Progress, _: Option<&Start>| {
            self.report(progress.stage_epsilon, progress.marginal_error)
        };
        solve(Monitor { most_nested: most, ..Monitor::new(&mut observer, epsilon, most) })
    }

    /// Goes on counting after an attempt that ended with this `history`. The solve stays stopped only if it was
    /// cancelled, or has used all its iterations.
    pub(crate) fn resume(&mut self, history: Vec<Progress>) {
        self.stop
            .take_if(|stop| *stop != Failure::Cancelled && history.len() < self.max_iterations);
        self.history = history;
    }
}
