//! Newton steps, for when accelerated Sinkhorn steps crawl, as they do at a small ε.
//!
//! The plan is then nearly sparse, so the driver can factor the Hessian of its large entries (Tang and others, 2024).
//! A geometry may also offer directions of its own, as that of sparse costs does by conjugate gradients.
//!
//! A Newton step costs many passes, so most of this file decides when one pays. It measures the rate of the passes,
//! predicts how much work they still need, and begins a *run* of steps if that is likely to need less.

use sinkbridge_simd::{add_scaled, difference_extent};

use super::Monitor;
use super::ascent::{Ascent, Point};
use super::hessian::Factor;
use crate::problem::tilt::tilted;
use crate::{Error, Geometry, Iterate, NewtonSystem, Selection};

/// The rate of the passes is measured over so many of them, which evens out the leaps of the acceleration.
const WINDOW: usize = 10;
/// About so many Newton steps finish a stage.
const STEPS: f64 = 8.0;
/// A run ends after so many steps in a row that do not halve the error. Steps within a trust radius can need that many.
const PATIENCE: usize = 25;
/// A [probe](Run::is_probe) ends after so many such steps, so that it does not hold up a better factor for long.
const PROBE_PATIENCE: usize = 6;
/// A probe takes about as long as this many passes, so it is made only if more are left.
const PROBE_PASSES: f64 = 30.0;
/// With fewer targets the full factor is cheap, so there is no probe.
const LEAST_PROBE_TARGETS: usize = 1000;
/// A probe needs an error of this many times the rounding. A smaller one can seem to sit on few columns by noise alone.
const LEAST_PROBE_ERROR: f64 = 1000.0;
/// The work that the driver itself does for each target in an iteration.
const TARGET_WORK: f64 = 100.0;
/// The work of listing one entry of the plan and ordering it for the factorisation.
const ENTRY_WORK: f64 = 600.0;
/// The work of an iteration on the smallest problem. A Newton step on it takes six times as much.
const LEAST_WORK: f64 = 10_000.0;

/// The most entries of a row that a factor takes in. These limits are tried in turn until one is affordable. Without
/// a limit the step is Newton's. With one, the factor is *thin*: it leaves out the rows that spread widely, as in the
/// bulk of a cloud, where Sinkhorn steps do well. It then only mends the few points that have few partners, as in a
/// heavy tail.
const ROW_LENGTHS: [Option<usize>; 3] = [None, Some(16), Some(3)];
/// The error sits on few columns if `share_of_columns_in_error` is below this. That share is 64% for an error that is
/// spread at random, and about half for a slow mode of the bulk.
const FEW_COLUMNS: f64 = 0.25;
/// A thin factor serves at most so many steps, which then cost about as much as it did.
const MOST_REUSES: usize = 8;

/// A geometry's own directions are used only below this error. Further off, Sinkhorn steps gain as much for less.
const NEAR: f64 = 0.3;
/// The geometry solves its Newton system only until this share of the error is left (an inexact Newton method).
const FORCING: f64 = 0.25;
/// If only a few columns lag, a long solve would disturb the others, so it stops at this share instead.
const COLUMN_FORCING: f64 = 0.7;
/// The trust radius of the geometry's directions. Among many points, some would overshoot a longer move. In a long
/// stage some mass has far to go, so the radius then grows by 1 for every [`PASSES_PER_RADIUS`] passes.
const INNER_RADIUS: f64 = 4.0;
const PASSES_PER_RADIUS: f64 = 8.0;
/// A kept factor no longer resembles the Hessian once the potential has drifted by this many ε.
const MOST_DRIFT: f64 = 4.0;

/// Decides when Newton steps pay. All is counted in [work](crate::NewtonSteps), never in time, so that a result is the
/// same in every run.
pub(super) struct Newton {
    /// The work that the last factor took, or an estimate of what the next will take.
    cost: f64,
    /// The work of the passes since the last run. It bounds what may be risked on a factor that might not help.
    credit: f64,
    /// For each pass of this stage, the least error up to that pass.
    errors: Vec<f64>,
    run: Option<Run>,
    /// Whether this stage has yet to make its one probe.
    may_probe: bool,
    /// Whether the last stage ended in a run. This stage is harder still, so it may begin one without credit.
    proven: bool,
    /// The work of the geometry's own last direction, which counts as a part of each iteration.
    inner_work: f64,
    memory: usize,
    kept: Option<Preconditioner>,
}

/// Newton steps in a row.
#[derive(Clone, Copy)]
struct Run {
    /// The number of steps since the error was last halved.
    idle_steps: usize,
    /// The error after that halving.
    error: f64,
    /// The index in [`ROW_LENGTHS`] of the limit that its factors have.
    thinning: usize,
    /// Whether this is a *probe*: an early run that goes straight to the thinnest factor. In many dimensions no other
    /// can be afforded, and even finding that out takes long.
    is_probe: bool,
}

impl Run {
    fn after_step(self, error: f64) -> Self {
        match error < self.error / 2.0 {
            true => Self { idle_steps: 0, error, ..self },
            false => Self { idle_steps: self.idle_steps + 1, ..self },
        }
    }
}

/// What one Newton step may use.
#[derive(Clone, Copy)]
struct Limits {
    /// The most entries of each row of the plan, if the factor is thin.
    per_row: Option<usize>,
    work: f64,
    single_precision: bool,
}

/// A thin factor that is kept. It is inexact in any case, so it can serve several steps.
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
        drift.greatest - drift.least <= MOST_DRIFT * epsilon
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
            may_probe: true,
            kept: None,
        }
    }

    pub(super) fn begin_stage(&mut self) {
        self.errors.clear();
        (self.kept, self.may_probe) = (None, true);
        self.proven = self.run.take().is_some_and(|run| !run.is_probe);
    }

    /// Gives `ascent` the geometry's own direction, if it has one and no run is under way. The error need only reach
    /// `goal`. Returns the number of passes that would have taken as long.
    pub(super) fn step_by_geometry(
        &mut self,
        geometry: &mut dyn Geometry,
        ascent: &mut Ascent<'_>,
        goal: f64,
        one_column_lags: bool,
        monitor: &mut Monitor<'_>,
    ) -> Result<usize, Error> {
        let (best, stage) = (ascent.best(), &ascent.stage);
        let is_wanted =
            self.run.is_none() && !ascent.accelerator.is_backtracking() && best.error <= NEAR;
        let Some(newton) = geometry.newton().filter(|_| is_wanted) else { return Ok(0) };
        let forcing = if one_column_lags { COLUMN_FORCING } else { FORCING };
        let system = NewtonSystem {
            columns: &best.columns,
            residuals: &best.residuals,
            radius: ascent
                .accelerator
                .radius()
                .min(INNER_RADIUS.max(self.errors.len() as f64 / PASSES_PER_RADIUS)),
            dampings: stage.dampings(),
            goal: (forcing * best.error).max(goal / 2.0),
        };
        let observer = &mut || monitor.report(stage.epsilon, best.error);
        let found = stage
            .with_iterate(&best.potential, |iterate| newton.direction(iterate, system, observer))?;
        let Some((direction, work)) = found else { return Ok(0) };
        // A product inside a Newton step takes about a third as long as a whole iteration.
        let passes = work / (3.0 * best.report.work);
        self.inner_work = work;
        ascent.accelerator.propose(direction);
        ascent.accelerator.stop_extrapolating();
        Ok(passes as usize)
    }

    /// Gives `ascent` the direction from a sparse factor, if that is the faster way to an error of `goal`. Any pass that
    /// this needs may sum in `f32` if `single_precision` is set.
    pub(super) fn step_by_factor(
        &mut self,
        geometry: &mut dyn Geometry,
        ascent: &mut Ascent<'_>,
        goal: f64,
        single_precision: bool,
    ) -> Result<(), Error> {
        let Point { error, report, columns, .. } = ascent.best();
        // With the curvature, every step is a Newton step already.
        if report.curvature.is_some() {
            return Ok(());
        }
        let (error, work) = (
            *error,
            report.work + TARGET_WORK * columns.len() as f64 + self.inner_work + LEAST_WORK,
        );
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
        let is_patient = run.idle_steps <= if run.is_probe { PROBE_PATIENCE } else { PATIENCE };
        self.run = Some(run);
        if ascent.accelerator.is_backtracking() && is_patient {
            return Ok(());
        }
        // A run of thin factors begins only if the error sits on few columns.
        let may_thin = was_running || ascent.best().share_of_columns_in_error() < FEW_COLUMNS;
        let (row_lengths, mut direction) = (if may_thin { ROW_LENGTHS.len() } else { 1 }, None);
        while direction.is_none() && is_patient && run.thinning < row_lengths {
            let limits =
                Limits { per_row: ROW_LENGTHS[run.thinning], work: allowed, single_precision };
            direction = self.direction(geometry, ascent, limits)?;
            run.thinning += usize::from(direction.is_none());
        }
        self.run = direction.is_some().then_some(run);
        match direction {
            Some(direction) => {
                ascent.accelerator.propose(direction);
                self.credit = if run.is_probe { self.credit } else { 0.0 };
            }
            None if run.is_probe => {}
            // The next try waits until twice as much work can be afforded.
            None => (self.proven, self.cost) = (false, 2.0 * allowed),
        }
        Ok(())
    }

    /// A run that is likely to reach `goal` from `point` sooner than passes of this `work`, and the work allowed for its
    /// first step.
    fn start_run(&mut self, point: &Point<'_>, goal: f64, work: f64) -> Option<(Run, f64)> {
        let (&least, &earlier) = (self.errors.last()?, self.errors.iter().rev().nth(WINDOW)?);
        // This is the work that the passes would still need at their present rate.
        let left = WINDOW as f64 * (least / goal).ln() / (earlier / least).ln() * work;
        // The first step gets an equal share of that work. Unless the last stage has proven Newton steps, it also gets
        // no more than its share of twice the credit.
        let affordable = if self.proven { 4.0 * self.cost } else { 2.0 * self.credit / STEPS };
        let allowed = (left / STEPS).min(affordable);
        let is_probe = self.may_probe
            && !self.proven
            && left >= PROBE_PASSES * work
            && point.wanted.len() >= LEAST_PROBE_TARGETS
            && point.error >= LEAST_PROBE_ERROR * point.rounding
            && point.share_of_columns_in_error() < FEW_COLUMNS;
        // A probe reuses its factor, so it can begin sooner and afford a dearer one.
        let (is_due, allowed) = match is_probe {
            true => (self.cost / 4.0 <= allowed, 2.0 * MOST_REUSES as f64 * allowed),
            false => (self.cost <= allowed, allowed),
        };
        is_due.then(|| {
            (self.kept, self.may_probe) = (None, self.may_probe && !is_probe);
            let thinning = if is_probe { ROW_LENGTHS.len() - 1 } else { 0 };
            (Run { idle_steps: 0, error: point.error, thinning, is_probe }, allowed)
        })
    }

    /// The Newton direction, or `None` if it fails or would exceed the `limits`.
    fn direction(
        &mut self,
        geometry: &mut dyn Geometry,
        ascent: &Ascent<'_>,
        limits: Limits,
    ) -> Result<Option<Vec<f64>>, Error> {
        let best = ascent.best();
        // A thin factor leaves out the bulk, so Anderson's method moves that, and the factor mends only what remains.
        let [moved, residuals] = &match limits.per_row {
            Some(_) => ascent.extrapolated(),
            None => [Vec::new(), best.residuals.clone()],
        };
        let is_fresh = |kept: &Preconditioner| kept.serves(best, ascent.stage.epsilon);
        let mut kept = match self.kept.take().filter(is_fresh) {
            Some(kept) => kept,
            None => match ascent.stage.with_iterate(&best.potential, |iterate| {
                self.factor(geometry, iterate, ascent, residuals, limits)
            })? {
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
        direction.iter_mut().for_each(|entry| *entry /= ascent.stage.damping);
        add_scaled(&mut direction, 1.0, moved);
        self.kept = limits.per_row.map(|_| kept);
        Ok(Some(direction))
    }

    /// The factor of the large entries of the plan at `iterate`, with a ridge for these `residuals`. It is `None` if it
    /// fails or would exceed the `limits`.
    fn factor(
        &mut self,
        geometry: &mut dyn Geometry,
        iterate: Iterate<'_>,
        ascent: &Ascent<'_>,
        residuals: &[f64],
        Limits { per_row, work: allowed, single_precision }: Limits,
    ) -> Result<Option<Factor>, Error> {
        let selection = Selection {
            // An entry far below the error could not carry that error anywhere, so the step can do without it.
            least_share: (0.01 * ascent.best().error).clamp(1e-13, 1e-4),
            per_row,
            // An entry takes about 64 bytes by the time that it is factored.
            most: ((allowed / ENTRY_WORK) as usize).min(self.memory / 64),
            most_work: allowed,
        };
        // A sparse plan cannot be tilted, so the rows get their tilted weights beforehand.
        let mut rows = iterate.source_weights.to_vec();
        if iterate.tilt > 0.0 {
            let sums =
                geometry.pass(Iterate { lists_potential: true, single_precision, ..iterate })?;
            rows = tilted(&rows, &sums.listed_potential(rows.len()), iterate.tilt).0;
        }
        let untilted = Iterate { source_weights: &rows, tilt: 0.0, ..iterate };
        let plan = geometry.newton().map(|newton| newton.sparse_plan(untilted, selection));
        let Some(mut plan) = plan.transpose()?.flatten() else { return Ok(None) };
        // A penalty divides the diagonal of its side by its damping. The unknown is then the damped potential.
        let [source_damping, target_damping] = ascent.stage.dampings();
        rows.iter_mut().for_each(|weight| *weight /= source_damping);
        add_scaled(&mut plan.columns, target_damping.recip() - 1.0, iterate.target_weights);
        let factor =
            Factor::new(&plan, &rows, residuals, ascent.accelerator.radius(), allowed, self.memory);
        if let Some(Factor { work, .. }) = factor {
            self.cost =
                6.0 * LEAST_WORK + plan.work + ENTRY_WORK * plan.entries.len() as f64 + work;
        }
        Ok(factor)
    }
}
