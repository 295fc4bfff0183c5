//! Newton steps on the sparse part of the plan, for when accelerated Sinkhorn steps crawl.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::cholesky::{SymmetricOrdering, factorize_symbolic_cholesky};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};
use faer::{Conj, MatMut, Par, Side};

use sinkbridge_kernels::abandonable;
use sinkbridge_simd::{FEW, add_scaled, solve_few};

use super::Budget;
use super::ascent::Ascent;
use crate::tilt::tilted;
use crate::{Error, Geometry, Iterate, NewtonSystem, PassSums, Selection, SparsePlan};

/// The passes over which the rate is measured.
const WINDOW: usize = 10;
/// About so many Newton steps finish a stage.
const STEPS: f64 = 8.0;
/// So many in a row that do not halve the error end a run of them.
const PATIENCE: usize = 25;
/// The work of the driver for each target in a pass, and that of ordering an entry of the plan.
const TARGET_WORK: f64 = 100.0;
const ENTRY_WORK: f64 = 600.0;
/// The work of the smallest pass.
const LEAST_WORK: f64 = 10_000.0;
/// A factorisation that is allowed less is too short to be worth interrupting.
const LONG_WORK: f64 = 1e8;

/// The most entries of a row that a step takes in, tried in turn until one is affordable. Without a limit it is
/// Newton's step. With one, it leaves out the rows that spread widely, as in the bulk of a cloud, where Sinkhorn steps
/// do well. It is then a preconditioner for the few points that hang on by a few pairs, as in a heavy tail.
const ROW_LENGTHS: [Option<usize>; 3] = [None, Some(16), Some(3)];
/// The error sits on few columns if `share_of_columns_in_error` is below this. That share is 64% for an error that is
/// spread at random, and about half for a slow mode of the bulk.
const FEW_COLUMNS: f64 = 0.25;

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
    /// In a run: the steps since the error was last halved, and that error.
    run: Option<(usize, f64)>,
    /// Whether the last stage ended in a run. The next is harder still.
    proven: bool,
    /// The work of the geometry's own last direction, which each pass is taken to bear.
    inner_work: f64,
    memory: usize,
    /// The place in [`ROW_LENGTHS`] of the present run.
    thinning: usize,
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
            thinning: 0,
        }
    }

    pub(super) fn begin_stage(&mut self) {
        self.errors.clear();
        self.proven = self.run.take().is_some();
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
        let (steps, mark, allowed) = match self.run {
            // A step may cost more than the last, but not without limit.
            Some((_, mark)) if error < mark / 2.0 => (0, error, 4.0 * self.cost),
            Some((steps, mark)) => (steps + 1, mark, 4.0 * self.cost),
            None => {
                self.credit += work;
                let [.., earlier] = self.errors[..self.errors.len().saturating_sub(WINDOW)] else {
                    return Ok(());
                };
                let least = self.errors[self.errors.len() - 1];
                let left = WINDOW as f64 * (least / goal).ln() / (earlier / least).ln() * work;
                // No more than is thought to be left, and no more than twice what has been spent.
                let allowed = (left / STEPS).min(if self.proven {
                    4.0 * self.cost
                } else {
                    2.0 * self.credit / STEPS
                });
                if allowed.is_nan() || allowed < self.cost {
                    return Ok(());
                }
                self.thinning = 0;
                (0, error, allowed)
            }
        };
        self.run = Some((steps, mark));
        if ascent.is_backtracking() && steps <= PATIENCE {
            return Ok(());
        }
        // A run of steps with short rows begins only if the error sits on few columns.
        let may_thin = was_running || ascent.best().share_of_columns_in_error() < FEW_COLUMNS;
        let (row_lengths, mut direction) = (if may_thin { ROW_LENGTHS.len() } else { 1 }, None);
        while direction.is_none() && steps <= PATIENCE && self.thinning < row_lengths {
            direction = self.direction(geometry, iterate, ascent, allowed)?;
            self.thinning += usize::from(direction.is_none());
        }
        match direction {
            Some(direction) => {
                ascent.propose(direction);
                self.credit = 0.0;
            }
            None => (self.run, self.proven, self.cost) = (None, false, 2.0 * allowed),
        }
        Ok(())
    }

    /// `None` if it would take more than the work `allowed`, or fails.
    fn direction(
        &mut self,
        geometry: &mut dyn Geometry,
        iterate: Iterate<'_>,
        ascent: &Ascent<'_>,
        allowed: f64,
    ) -> Result<Option<Vec<f64>>, Error> {
        let best = ascent.best();
        // Links weaker than the error do not hold anything back yet.
        let selection = Selection {
            least_share: (0.01 * best.error).clamp(1e-13, 1e-4),
            per_row: ROW_LENGTHS[self.thinning],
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
        // Where rows were left out, the past moves take care of the slow modes among them.
        let [moved, residuals] = &match selection.per_row {
            Some(_) => ascent.extrapolated(),
            None => [Vec::new(), best.residuals.clone()],
        };
        let radius = ascent.radius();
        let Some((mut direction, work)) =
            solve(&plan, &rows, residuals, radius, allowed, self.memory)
        else {
            return Ok(None);
        };
        direction.iter_mut().for_each(|entry| *entry /= dampings[1]);
        add_scaled(&mut direction, 1.0, moved);
        self.cost = 6.0 * LEAST_WORK + plan.work + ENTRY_WORK * plan.entries.len() as f64 + work;
        Ok(Some(direction))
    }
}

/// The diagonal entry of a column, with a ridge that keeps its move within `radius`.
pub(crate) fn pivot(sum: f64, residual: f64, radius: f64) -> f64 {
    Some(sum * (1.0 + 1e-13) + residual.abs() / radius).filter(|&pivot| pivot > 0.0).unwrap_or(1.0)
}

/// The move of [`solve`], if the pass gave its curvature. It then costs no more than an accelerated step.
pub(super) fn dense_direction(sums: &PassSums, residuals: &[f64], radius: f64) -> Option<Vec<f64>> {
    let mut matrix =
        sums.curvature.clone().filter(|rows| rows.len() == residuals.len() && rows.len() <= FEW)?;
    let mut values = [0.0; FEW];
    for (j, (&sum, &residual)) in sums.columns.iter().zip(residuals).enumerate() {
        (matrix[j][j], values[j]) = (matrix[j][j] - pivot(sum, residual, radius), -residual);
    }
    Some(solve_few(matrix, values)[..residuals.len()].to_vec())
}

/// The move d of the target potential, in units of ε, with [diag(a), P; P', diag(c) + ridge]·(·, d) = (0,
/// `residuals`), and the work of the factorisation.
fn solve(
    plan: &SparsePlan,
    source_weights: &[f64],
    residuals: &[f64],
    radius: f64,
    allowed: f64,
    memory: usize,
) -> Option<(Vec<f64>, f64)> {
    // The upper triangle, with the targets first. The entries of the plan come row by row.
    let targets = residuals.len();
    let pivot = |(&sum, &residual)| pivot(sum, residual, radius);
    let mut values: Vec<f64> = plan.columns.iter().zip(residuals).map(pivot).collect();
    let (mut starts, mut rows) = (Vec::from_iter(0..=targets), Vec::from_iter(0..targets));
    for row in plan.entries.chunk_by(|x, y| x.0 == y.0) {
        let sorted = row.is_sorted_by(|x, y| x.1 < y.1) && row[row.len() - 1].1 < targets;
        rows.extend(row.iter().map(|entry| entry.1).chain([starts.len() - 1]));
        values.extend(
            row.iter()
                .map(|entry| entry.2)
                .chain([*source_weights.get(row[0].0).filter(|_| sorted)?]),
        );
        starts.push(rows.len());
    }
    let residuals = residuals.to_vec();
    let step = move || solve_by_factors(&starts, &rows, &values, residuals, allowed, memory);
    if allowed < LONG_WORK { step() } else { abandonable(1, step) }
}

/// As [`solve`], from the upper triangle of its matrix, by columns.
fn solve_by_factors(
    starts: &[usize],
    rows: &[usize],
    values: &[f64],
    residuals: Vec<f64>,
    allowed: f64,
    memory: usize,
) -> Option<(Vec<f64>, f64)> {
    let (size, targets) = (starts.len() - 1, residuals.len());
    let pattern = SymbolicSparseColMatRef::new_checked(size, size, starts, None, rows);
    let symbolic =
        factorize_symbolic_cholesky(pattern, Side::Upper, SymmetricOrdering::Amd, <_>::default())
            .ok()?;
    // As if the factor were a dense block, or a band.
    let count = symbolic.len_val() as f64;
    let work = 30.0 * count + 0.15 * count.powf(1.5).min(8.0 * count * count / size as f64);
    if work > allowed || symbolic.len_val() > memory / size_of::<f64>() {
        return None;
    }
    let scratch = symbolic.factorize_numeric_llt_scratch::<f64>(Par::Seq, <_>::default());
    let mut buffer =
        MemBuffer::try_new(scratch.or(symbolic.solve_in_place_scratch::<f64>(1, Par::Seq))).ok()?;
    let (stack, mut factor) = (MemStack::new(&mut buffer), vec![0.0; symbolic.len_val()]);
    let matrix = SparseColMatRef::new(pattern, values);
    let factor = symbolic
        .factorize_numeric_llt(
            &mut factor,
            matrix,
            Side::Upper,
            <_>::default(),
            Par::Seq,
            stack,
            <_>::default(),
        )
        .ok()?;
    let mut direction = residuals;
    direction.resize(size, 0.0);
    factor.solve_in_place_with_conj(
        Conj::No,
        MatMut::from_column_major_slice_mut(&mut direction, size, 1),
        Par::Seq,
        stack,
    );
    direction.truncate(targets);
    Some((direction, work))
}
