//! Passes that compute the kernel from the true costs in `f64`, in linear memory.

use std::sync::atomic::{AtomicUsize, Ordering};

use sinkbridge_simd::{
    Marks, add_scaled, difference_extent, gibbs_row, greatest_difference, lower_envelope,
};

use super::tiling::{Tiling, View};
use crate::parallel::{Blocks, COMPUTED_WORK, added, joined, lowest};
use crate::problem::marginals::{masked, support};
use crate::problem::tilt::Leaning;
use crate::{Costs, ExactPass, Iterate, PassSums, Selection, SparsePlan};

/// A row whose exponents all lie this close together has a sum so near 1 that its logarithm,
/// multiplied by a large ε, would lose the digits of the potential.
const FLAT_ROW: f64 = 1e-3;

/// The part of a pass that some rows make.
#[derive(Default)]
struct Part {
    sums: PassSums,
    neglects_pairs: bool,
    /// The potential of each row, in the order of the tiles.
    potential: Vec<f64>,
    entries: Vec<(usize, usize, f64)>,
}

/// Which entries of the plan to list, and how many have been.
struct Listing {
    selection: Selection,
    count: AtomicUsize,
}

impl Selection {
    /// The columns to list of a row with this `weight`, whose `entries` sum to `total`. The targets have the
    /// weights `b`.
    fn columns(&self, entries: &[f64], total: f64, weight: f64, b: &[f64]) -> Vec<usize> {
        let per_row = self.per_row.unwrap_or(usize::MAX);
        let even_share = total / per_row as f64;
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

pub(super) fn pass(costs: &dyn Costs, tiling: &Tiling, iterate: Iterate<'_>) -> ExactPass {
    let Part { sums, neglects_pairs, potential, .. } = all_parts(costs, tiling, iterate, None);
    let mut source_potential = vec![0.0; potential.len()];
    tiling.tiles().flatten().zip(potential).for_each(|(&row, value)| source_potential[row] = value);
    // The rows miss that share, and the columns miss it and have it spread over them.
    let uncertainty = if neglects_pairs { 3.0 * iterate.neglect } else { 0.0 };
    ExactPass { sums, source_potential, uncertainty }
}

/// See [`Geometry::sparse_plan`](crate::Geometry::sparse_plan).
pub(super) fn sparse_plan(
    costs: &dyn Costs,
    tiling: &Tiling,
    iterate: Iterate<'_>,
    selection: Selection,
) -> Option<SparsePlan> {
    let listing = Listing { selection, count: AtomicUsize::new(0) };
    let Part { sums, entries, .. } = all_parts(costs, tiling, iterate, Some(&listing));
    (listing.count.into_inner() <= selection.most).then_some(SparsePlan {
        entries,
        columns: sums.columns,
        work: sums.work,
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
    let work = |rows: &mut &[usize]| {
        if listing
            .is_some_and(|listing| listing.count.load(Ordering::Relaxed) > listing.selection.most)
        {
            return Part::default();
        }
        tiling.view(costs, rows, iterate, |view| {
            let mut part = pass_rows(&view, rows, listing);
            if let Some(columns) = view.columns {
                let narrow = std::mem::replace(&mut part.sums.columns, vec![0.0; potential.len()]);
                columns
                    .iter()
                    .zip(narrow)
                    .for_each(|(&column, sum)| part.sums.columns[column] = sum);
                part.entries.iter_mut().for_each(|entry| entry.1 = columns[entry.1]);
                part.neglects_pairs = true;
            }
            part
        })
    };
    let merge = |first: Part, second: Part| Part {
        sums: first.sums + second.sums,
        neglects_pairs: first.neglects_pairs || second.neglects_pairs,
        potential: joined(first.potential, second.potential),
        entries: joined(first.entries, second.entries),
    };
    tiling.blocks.fold(tiling.tiles(), work, merge).unwrap_or_default()
}

fn pass_rows(view: &View<'_>, rows: &[usize], listing: Option<&Listing>) -> Part {
    let Iterate { epsilon, source_weights: a, target_weights: b, target_potential: g, .. } =
        view.iterate;
    let work = COMPUTED_WORK * (rows.len() * b.len()) as f64;
    let mut pass = Part {
        sums: PassSums { columns: vec![0.0; b.len()], work, ..PassSums::default() },
        potential: vec![f64::NAN; rows.len()],
        ..Part::default()
    };
    let mut leaning = Leaning::new(view.iterate.tilt);
    let mut entries = vec![0.0; b.len()];
    view.costs.visit_rows(rows, &mut |position, costs| {
        let best = greatest_difference(g, costs);
        if best == f64::NEG_INFINITY {
            return;
        }
        let row = gibbs_row(&mut entries, b, g, costs, -best, epsilon.recip());
        let is_flat = row.mass > 1.0 - FLAT_ROW
            && best - difference_extent(g, costs).least < FLAT_ROW * epsilon;
        let log_mass = if is_flat && view.columns.is_none() {
            let shortfall =
                |((b, g), c): ((&f64, &f64), &f64)| b * ((g - c - best) / epsilon).exp_m1();
            b.iter().zip(g).zip(costs).map(shortfall).sum::<f64>().ln_1p()
        } else {
            row.mass.ln()
        };
        let (weight, potential) = (a[rows[position]], -best - epsilon * log_mass);
        let weight = leaning.weigh(weight, potential, &mut pass.sums);
        pass.potential[position] = potential;
        add_scaled(&mut pass.sums.columns, weight / row.mass, &entries);
        pass.sums.transport_cost += weight * (row.cost / row.mass);
        if let Some(listing) = listing.filter(|_| weight > 0.0) {
            let columns = listing.selection.columns(&entries, row.mass, weight, b);
            let entry =
                |column: usize| (rows[position], column, weight / row.mass * entries[column]);
            pass.entries.extend(columns.into_iter().map(entry));
        }
    });
    if let Some(listing) = listing {
        listing.count.fetch_add(pass.entries.len(), Ordering::Relaxed);
    }
    pass.sums = leaning.finish(pass.sums, rows, &pass.potential, &view.iterate);
    pass
}

/// See [`Geometry::soft_column_minima`](crate::Geometry::soft_column_minima). One pass finds the
/// hard minima, and a second sums relative to them.
pub(super) fn soft_column_minima(
    costs: &dyn Costs,
    epsilon: f64,
    a: &[f64],
    f: &[f64],
) -> Vec<f64> {
    let (rows, targets) = (support(a), costs.shape().1);
    let blocks = Blocks::new(costs.shape());
    let minima = |rows: &mut &[usize]| {
        let mut minima = vec![f64::INFINITY; targets];
        costs.visit_rows(rows, &mut |at, costs| lower_envelope(&mut minima, costs, f[rows[at]]));
        minima
    };
    let minima = blocks.fold(rows.chunks(blocks.rows), minima, lowest).unwrap_or_default();

    let ones = vec![1.0; targets];
    let sums = |rows: &mut &[usize]| {
        let (mut sums, mut entries) = (vec![0.0; targets], vec![0.0; targets]);
        costs.visit_rows(rows, &mut |at, costs| {
            gibbs_row(&mut entries, &ones, &minima, costs, f[rows[at]], epsilon.recip());
            add_scaled(&mut sums, a[rows[at]], &entries);
        });
        sums
    };
    let sums = blocks.fold(rows.chunks(blocks.rows), sums, added).unwrap_or_default();
    let soften = |(minimum, sum): (&f64, f64)| {
        if minimum.is_finite() {
            minimum - epsilon * sum.clamp(f64::MIN_POSITIVE, 1.0).ln()
        } else {
            f64::NAN
        }
    };
    minima.iter().zip(sums).map(soften).collect()
}
