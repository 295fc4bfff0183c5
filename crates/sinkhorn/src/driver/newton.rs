//! Newton steps on the sparse part of the plan, for when accelerated Sinkhorn steps crawl.

use sinkbridge_simd::{add_scaled, difference_extent};

use super::Budget;
use super::ascent::{Ascent, Point};
use super::hessian::Factor;
use crate::problem::tilt::tilted;
use crate::{Error, Geometry, Iterate, NewtonSystem, Selection};

/// The passes over which the rate is measured.
const WINDOW: usize = 10;
/// About so many Newton steps finish a stage.
const STEPS: f64 = 8.0;
/// A run of Newton steps ends after so many in a row that do not halve the error.
const PATIENCE: usize = 25;
/// A trial ends after so many such steps, so that it delays a better factor little.
const TRIAL_PATIENCE: usize = 6;
/// A trial takes about as long as this many passes, so it is made only if more are left.
const TRIAL_PASSES: f64 = 30.0;
/// With fewer targets, the full factor is cheap enough to go first.
const LEAST_TRIAL_TARGETS: usize = 1000;
/// An error of fewer times the rounding is rough from column to column, though no few of them lag.
const LEAST_TRIAL_ERROR: f64 = 1000.0;
/// The work of the driver for each target in a pass, and that of ordering an entry of the plan.
const TARGET_WORK: f64 = 100.0;
const ENTRY_WORK: f64 = 600.0;
/// The work of the smallest pass.
const LEAST_WORK: f64 = 10_000.0;

/// The most entries of a row that a step takes in, tried in turn until one is affordable. Without a limit it is
/// Newton's step. With one, it leaves out the rows that spread widely, as in the bulk of a cloud, where Sinkhorn steps
/// do well. It is then a preconditioner for the few points that hang on by a few pairs, as in a heavy tail.
const ROW_LENGTHS: [Option<usize>; 3] = [None, Some(16), Some(3)];
/// The error sits on few columns if `share_of_columns_in_error` is below this. That share is 64% for an error that is
/// spread at random, and about half for a slow mode of the bulk.
const FEW_COLUMNS: f64 = 0.25;
/// A factor with short rows serves at most so many steps, which then cost about as much as it did.
const MOST_REUSES: usize = 8;

/// A geometry's own directions are used below this error, and solved until this share of it is left.
const NEAR: f64 = 0.3;
const FORCING: f64 = 0.25;
/// A long solve for all the columns throws others off, so a few that lag are mended by short ones.
const COLUMN_FORCING: f64 = 0.7;
/// Among many points, some would overshoot a longer move. It grows slowly, for the sake of long drifts.
const INNER_RADIUS: f64 = 4.0;

/// Decides when Newton steps pay. All is counted in work, never in time, so that a result is the same in
/// every run.
pub(super) struct Newton {
    /// The work of a step, as last seen.
    cost: f64,
    /// The work of the passes since the last run of steps.
    credit: f64,
    /// The least error after each pass of this stage.
    errors: Vec<f64>,
    run: Option<Run>,
    /// Whether this stage has yet to make its trial.
    may_try: bool,
    /// Whether the last stage ended in a run. The next is harder still.
    proven: bool,
    /// The work of the geometry's own last direction, which each pass is taken to bear.
    inner_work: f64,
    memory: usize,
    kept: Option<Preconditioner>,
}

/// Newton steps in a row.
#[derive(Clone, Copy)]
struct Run {
    /// The steps since the error was last halved, and that error.
    idle_steps: usize,
    error: f64,
    /// Its place in [`ROW_LENGTHS`].
    thinning: usize,
    /// Whether it is a trial of the shortest rows, before any others. In many dimensions those are all that can be
    /// factored, and even finding that out for longer ones takes long.
    is_trial: bool,
}

impl Run {
    fn after_step(self, error: f64) -> Self {
        match error < self.error / 2.0 {
            true => Self { idle_steps: 0, error, ..self },
            false => Self { idle_steps: self.idle_steps + 1, ..self },
        }
    }
}

/// A factor with short rows. It is inexact in any case, so it serves several steps.
struct Preconditioner {
    factor: Factor,
    /// The potential and the error at which it was made.
    potential: Vec<f64>,
    error: f64,
    steps: usize,
}

impl Preconditioner {
    /// Whether it still resembles the system at `point`. Its ridge is too stiff for an error that is much smaller.
    fn serves(&self, point: &Point<'_>, epsilon: f64) -> bool {
        let drift = difference_extent(&self.potential, &point.potential);
        drift.greatest - drift.least <= INNER_RADIUS * epsilon
            && 10.0 * point.error >= self.error
            && self.steps < MOST_REUSES
    }
}

impl Newton {
    pub(super) fn new((sources, targets): (usize, usize), memory: usize) -> Self {
        let cost = 6.0 * LEAST_WORK + 10.0 * ENTRY_WORK * (sources + targets) as f64;
        Self {
            cost,
            credit: 0.0,
            errors: Vec::new(),
            run: None,
            proven: false,
            inner_work: 0.0,
            memory,
            may_try: true,
            kept: None,
        }
    }

    pub(super) fn begin_stage(&mut self) {
        self.errors.clear();
        (self.kept, self.may_try) = (None, true);
        self.proven = self.run.take().is_some_and(|run| !run.is_trial);
    }

    /// After a pass, gives `ascent` a Newton direction if that is the faster way to `goal`.
    pub(super) fn steer(
        &mut self,
        geometry: &mut dyn Geometry,
        iterate: Iterate<'_>,
        ascent: &mut Ascent<'_>,
        goal: f64,
        waits_for_a_column: bool,
        budget: &mut Budget<'_>,
    ) -> Result<(), Error> {
        self.steer_by_factors(geometry, iterate, ascent, goal)?;
        let best = ascent.best();
        if self.run.is_some() || ascent.is_backtracking() || best.error > NEAR {
            return Ok(());
        }
        let target_weights = &ascent.aim.weights(&best.potential).0;
        let forcing = if waits_for_a_column { COLUMN_FORCING } else { FORCING };
        let system = NewtonSystem {
            columns: &best.sums.columns,
            residuals: &best.residuals,
            radius: ascent.radius().min(INNER_RADIUS.max(self.errors.len() as f64 / 8.0)),
            dampings: [1.0 - iterate.epsilon * iterate.tilt, ascent.aim.damping],
            goal: (forcing * best.error).max(goal / 2.0),
        };
        let iterate = Iterate { target_weights, target_potential: &best.potential, ..iterate };
        if let Some((direction, work)) = geometry
            .newton_direction(iterate, system, &mut || budget.report(iterate.epsilon, best.error))?
        {
            self.inner_work = work;
            // Once the marginals are met, more sweeps are no sign that the problem is infeasible.
            if !waits_for_a_column {
                // Three sweeps inside a step take about as long as a pass.
                let passes = work / (3.0 * ascent.best().sums.work);
                budget.patience = budget.patience.saturating_sub(passes as usize);
            }
            ascent.propose(direction);
            ascent.stop_extrapolating();
        }
        Ok(())
    }

    fn steer_by_factors(
        &mut self,
        geometry: &mut dyn Geometry,
        iterate: Iterate<'_>,
        ascent: &mut Ascent<'_>,
        goal: f64,
    ) -> Result<(), Error> {
        let (error, work) = (
            ascent.best().error,
            ascent.best().sums.work
                + TARGET_WORK * iterate.target_weights.len() as f64
                + self.inner_work
                + LEAST_WORK,
        );
        if ascent.best().sums.curvature.is_some() {
            return Ok(());
        }
        self.errors.push(self.errors.last().map_or(error, |last| last.min(error)));
        let was_running = self.run.is_some();
        let (mut run, allowed) = match self.run {
            // A step may cost more than the last, but not without limit.
            Some(run) => (run.after_step(error), 4.0 * self.cost),
            None => {
                self.credit += work;
                let Some(start) = self.start_run(ascent.best(), goal, work) else { return Ok(()) };
                start
            }
        };
        let is_patient = run.idle_steps <= if run.is_trial { TRIAL_PATIENCE } else { PATIENCE };
        self.run = Some(run);
        if ascent.is_backtracking() && is_patient {
            return Ok(());
        }
        // A run of steps with short rows begins only if the error sits on few columns.
        let may_thin = was_running || ascent.best().share_of_columns_in_error() < FEW_COLUMNS;
        let (row_lengths, mut direction) = (if may_thin { ROW_LENGTHS.len() } else { 1 }, None);
        while direction.is_none() && is_patient && run.thinning < row_lengths {
            direction =
                self.direction(geometry, iterate, ascent, ROW_LENGTHS[run.thinning], allowed)?;
            run.thinning += usize::from(direction.is_none());
        }
        self.run = direction.is_some().then_some(run);
        match direction {
            Some(direction) => {
                ascent.propose(direction);
                self.credit = if run.is_trial { self.credit } else { 0.0 };
            }
            None if run.is_trial => {}
            None => (self.proven, self.cost) = (false, 2.0 * allowed),
        }
        Ok(())
    }

    /// A run that is likely to reach `goal` from `point` sooner than passes of this `work`, and the work allowed for its
    /// first step.
    fn start_run(&mut self, point: &Point<'_>, goal: f64, work: f64) -> Option<(Run, f64)> {
        let (&least, &earlier) = (self.errors.last()?, self.errors.iter().rev().nth(WINDOW)?);
        let left = WINDOW as f64 * (least / goal).ln() / (earlier / least).ln() * work;
        // No more than is thought to be left, and no more than twice what has been spent.
        let spent = if self.proven { 4.0 * self.cost } else { 2.0 * self.credit / STEPS };
        let allowed = (left / STEPS).min(spent);
        let is_trial = self.may_try
            && !self.proven
            && left >= TRIAL_PASSES * work
            && point.aim.len() >= LEAST_TRIAL_TARGETS
            && point.error >= LEAST_TRIAL_ERROR * point.rounding
            && point.share_of_columns_in_error() < FEW_COLUMNS;
        // A trial reuses its factor, so it can begin sooner and afford a dearer one.
        let (is_due, allowed) = match is_trial {
            true => (self.cost / 4.0 <= allowed, 2.0 * MOST_REUSES as f64 * allowed),
            false => (self.cost <= allowed, allowed),
        };
        is_due.then(|| {
            (self.kept, self.may_try) = (None, self.may_try && !is_trial);
            let thinning = if is_trial { ROW_LENGTHS.len() - 1 } else { 0 };
            (Run { idle_steps: 0, error: point.error, thinning, is_trial }, allowed)
        })
    }

    /// The step with at most `per_row` entries of each row. It is `None` if it would take more than the work `allowed`, or fails.
    fn direction(
        &mut self,
        geometry: &mut dyn Geometry,
        iterate: Iterate<'_>,
        ascent: &Ascent<'_>,
        per_row: Option<usize>,
        allowed: f64,
    ) -> Result<Option<Vec<f64>>, Error> {
        let best = ascent.best();
        // Where rows were left out, the past moves take care of the slow modes among them.
        let [moved, residuals] = &match per_row {
            Some(_) => ascent.extrapolated(),
            None => [Vec::new(), best.residuals.clone()],
        };
        let is_fresh = |kept: &Preconditioner| kept.serves(best, iterate.epsilon);
        let mut kept = match self.kept.take().filter(is_fresh) {
            Some(kept) => kept,
            None => match self.factor(geometry, iterate, ascent, residuals, per_row, allowed)? {
                Some(factor) => Preconditioner {
                    factor,
                    potential: best.potential.clone(),
                    error: best.error,
                    steps: 0,
                },
                None => return Ok(None),
            },
        };
        kept.steps += 1;
        let mut direction = kept.factor.solve(residuals);
        direction.iter_mut().for_each(|entry| *entry /= ascent.aim.damping);
        add_scaled(&mut direction, 1.0, moved);
        self.kept = per_row.map(|_| kept);
        Ok(Some(direction))
    }

    /// The factor of the large entries of the plan, with a ridge for these `residuals`. It is `None` if it would take
    /// more than the work `allowed`, or fails.
    fn factor(
        &mut self,
        geometry: &mut dyn Geometry,
        iterate: Iterate<'_>,
        ascent: &Ascent<'_>,
        residuals: &[f64],
        per_row: Option<usize>,
        allowed: f64,
    ) -> Result<Option<Factor>, Error> {
        let best = ascent.best();
        // Links weaker than the error do not hold anything back yet.
        let selection = Selection {
            least_share: (0.01 * best.error).clamp(1e-13, 1e-4),
            per_row,
            most: ((allowed / ENTRY_WORK) as usize).min(self.memory / 64),
            most_work: allowed,
        };
        let target_weights = &ascent.aim.weights(&best.potential).0;
        let iterate = Iterate { target_weights, target_potential: &best.potential, ..iterate };
        let mut rows = iterate.source_weights.to_vec();
        if iterate.tilt > 0.0 {
            let sums = geometry.pass(Iterate { lists_potential: true, ..iterate })?;
            rows = tilted(&rows, &sums.listed_potential(rows.len()), iterate.tilt).0;
        }
        let level = Iterate { source_weights: &rows, tilt: 0.0, ..iterate };
        let Some(mut plan) = geometry.sparse_plan(level, selection)? else {
            return Ok(None);
        };
        // A penalty stiffens the diagonal of its side. The system is then that of the damped potential.
        let dampings = [1.0 - iterate.epsilon * iterate.tilt, ascent.aim.damping];
        rows.iter_mut().for_each(|weight| *weight /= dampings[0]);
        add_scaled(&mut plan.columns, dampings[1].recip() - 1.0, target_weights);
        let factor = Factor::new(&plan, &rows, residuals, ascent.radius(), allowed, self.memory);
        if let Some(Factor { work, .. }) = factor {
            self.cost =
                6.0 * LEAST_WORK + plan.work + ENTRY_WORK * plan.entries.len() as f64 + work;
        }
        Ok(factor)
    }
}
