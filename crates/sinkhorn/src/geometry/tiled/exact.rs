//! Passes that compute the kernel from the true costs in `f64`, in linear memory.

use std::sync::atomic::{AtomicUsize, Ordering};

use sinkbridge_simd::{Marks, add_scaled, difference_extent, gibbs_row, greatest_difference};

use crate::geometry::tiling::{Findings, Tiling, View};
use crate::parallel::{COMPUTED_WORK, joined};
use crate::problem::marginals::masked;
use crate::problem::tilt::RunningTilt;
use crate::{Costs, ExactPass, Iterate, PassReport, PassSums, Selection, SparsePlan};

/// A row is flat if its exponents all lie this close together. Its sum is then so near 1 that the logarithm,
/// multiplied by a large ε, would lose the digits of the potential, so its distance from 1 is summed instead.
const FLAT_ROW: f64 = 1e-3;

/// The part of a pass that some tiles make.
#[derive(Default)]
struct Part {
    sums: PassSums,
    work: f64,
    /// Whether any of the tiles skipped targets that were too far to matter.
    neglects_pairs: bool,
    /// The potential of each row, in the order of the tiles.
    potential: Vec<f64>,
    /// The entries of the plan that a [`Listing`] asked for.
    entries: Vec<(usize, usize, f64)>,
}

impl Findings for Part {
    fn merge(self, later: Self) -> Self {
        Self {
            sums: self.sums + later.sums,
            work: self.work + later.work,
            neglects_pairs: self.neglects_pairs || later.neglects_pairs,
            potential: joined(self.potential, later.potential),
            entries: joined(self.entries, later.entries),
        }
    }

    fn widen(&mut self, positions: &[usize], columns: usize) {
        let narrow = std::mem::replace(&mut self.sums.columns, vec![0.0; columns]);
        positions.iter().zip(narrow).for_each(|(&at, sum)| self.sums.columns[at] = sum);
        self.neglects_pairs = true;
    }
}

/// An order to list entries of the plan during a pass.
struct Listing {
    selection: Selection,
    /// The number of entries that all threads have listed so far, so that they stop once these are too many.
    count: AtomicUsize,
}

impl Selection {
    /// The columns that this selection takes from one row. The `entries` of the row sum to `total`, and stand for a
    /// mass of `weight`. The targets have the weights `b`.
    fn columns(&self, entries: &[f64], total: f64, weight: f64, b: &[f64]) -> Vec<usize> {
        let per_row = self.per_row.unwrap_or(usize::MAX);
        let even_share = total / per_row as f64;
        // Within a chunk there is no branch, so the search vectorises.
        if !entries
            .chunks(64)
            .any(|part| part.iter().fold(false, |any, &entry| any | (entry >= even_share)))
        {
            return Vec::new();
        }
        let unit = self.least_share * total / weight;
        let mut marks = Marks::new(b.len());
        marks.add_above(entries, &Vec::from_iter(b.iter().map(|b| b.min(weight) * unit)), 0.0);
        let mut columns = marks.take();
        if columns.len() > per_row {
            columns.select_nth_unstable_by(per_row, |&i, &j| entries[j].total_cmp(&entries[i]));
            columns.truncate(per_row);
            columns.sort_unstable();
        }
        columns
    }
}

pub(super) fn pass(
    costs: &dyn Costs,
    tiling: &Tiling,
    iterate: Iterate<'_>,
) -> (ExactPass, PassReport) {
    let Part { sums, work, neglects_pairs, potential, .. } =
        all_parts(costs, tiling, iterate, None);
    let source_potential = tiling.by_row(potential);
    // The neglected mass counts three times in the error. The rows lack it, the columns lack it, and making the
    // rows exact puts it on other columns.
    let uncertainty = if neglects_pairs { 3.0 * iterate.neglect } else { 0.0 };
    (
        ExactPass { sums, source_potential, uncertainty, figure_uncertainty: 0.0 },
        PassReport { work, curvature: None },
    )
}

/// The answer to [`NewtonSteps::sparse_plan`](crate::NewtonSteps::sparse_plan).
pub(super) fn sparse_plan(
    costs: &dyn Costs,
    tiling: &Tiling,
    iterate: Iterate<'_>,
    selection: Selection,
) -> Option<SparsePlan> {
    let listing = Listing { selection, count: AtomicUsize::new(0) };
    let Part { sums, work, entries, .. } = all_parts(costs, tiling, iterate, Some(&listing));
    (listing.count.into_inner() <= selection.most).then_some(SparsePlan {
        entries,
        columns: sums.columns,
        work,
    })
}

fn all_parts(
    costs: &dyn Costs,
    tiling: &Tiling,
    iterate: Iterate<'_>,
    listing: Option<&Listing>,
) -> Part {
    let potential = masked(iterate.target_potential, iterate.target_weights);
    let iterate = Iterate { target_potential: &potential, ..iterate };
    tiling.fold(View::whole(costs, iterate), |view, rows| {
        let is_full =
            |listing: &Listing| listing.count.load(Ordering::Relaxed) > listing.selection.most;
        if listing.is_some_and(is_full) { Part::default() } else { pass_rows(view, rows, listing) }
    })
}

/// The part of the pass that one tile makes. Each row is a log-sum-exp about its greatest exponent.
fn pass_rows(view: View<'_>, rows: &[usize], listing: Option<&Listing>) -> Part {
    let Iterate { epsilon, source_weights: a, target_weights: b, target_potential: g, .. } =
        view.iterate;
    let work = COMPUTED_WORK * (rows.len() * b.len()) as f64;
    let mut pass = Part {
        sums: PassSums { columns: vec![0.0; b.len()], ..PassSums::default() },
        work,
        potential: vec![f64::NAN; rows.len()],
        ..Part::default()
    };
    let mut tilt = RunningTilt::new(view.iterate.tilt);
    let mut entries = vec![0.0; b.len()];
    view.costs.visit_rows(rows, &mut |position, costs| {
        let best = greatest_difference(g, costs);
        if best == f64::NEG_INFINITY {
            return;
        }
        let row = gibbs_row(&mut entries, b, g, costs, -best, epsilon.recip());
        let is_flat = row.mass > 1.0 - FLAT_ROW
            && best - difference_extent(g, costs).least < FLAT_ROW * epsilon;
        let log_mass = if is_flat && view.columns().is_none() {
            let shortfall =
                |((b, g), c): ((&f64, &f64), &f64)| b * ((g - c - best) / epsilon).exp_m1();
            b.iter().zip(g).zip(costs).map(shortfall).sum::<f64>().ln_1p()
        } else {
            row.mass.ln()
        };
        let (weight, potential) = (a[rows[position]], -best - epsilon * log_mass);
        let weight = tilt.weigh(weight, potential, &mut pass.sums);
        pass.potential[position] = potential;
        add_scaled(&mut pass.sums.columns, weight / row.mass, &entries);
        // The costs of a row without weight may be so large that their sum overflows.
        pass.sums.transport_cost += if weight > 0.0 { weight * (row.cost / row.mass) } else { 0.0 };
        if let Some(listing) = listing.filter(|_| weight > 0.0) {
            let columns = listing.selection.columns(&entries, row.mass, weight, b);
            let entry = |column: usize| {
                (rows[position], view.column(column), weight / row.mass * entries[column])
            };
            pass.entries.extend(columns.into_iter().map(entry));
        }
    });
    if let Some(listing) = listing {
        listing.count.fetch_add(pass.entries.len(), Ordering::Relaxed);
    }
    pass.sums = tilt.finish(pass.sums, rows, &pass.potential, &view.iterate);
    pass
}
