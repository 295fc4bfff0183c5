//! Passes that compute the kernel from the true costs in `f64`, in linear memory.

use sinkbridge_simd::{add_scaled, gibbs_row, lower_envelope, surplus_extent};

use crate::blocks::{Blocks, added};
use crate::marginals::{masked, support};
use crate::{Costs, ExactPass, Iterate, PassSums};

/// A row whose exponents all lie this close together has a sum so near 1 that its logarithm,
/// multiplied by a large ε, would lose the digits of the potential.
const FLAT_ROW: f64 = 1e-3;

pub(super) fn pass<C: Costs + ?Sized>(costs: &C, iterate: Iterate<'_>) -> ExactPass {
    let potential = masked(iterate.target_potential, iterate.target_weights);
    let iterate = Iterate { target_potential: &potential, ..iterate };
    let rows: Vec<usize> = (0..iterate.source_weights.len()).collect();
    let blocks = Blocks::new(costs.shape());
    let merge = |mut first: ExactPass, second: ExactPass| {
        first.source_potential.extend(second.source_potential);
        let transport_cost = first.transport_cost + second.transport_cost;
        ExactPass { sums: first.sums + second.sums, transport_cost, ..first }
    };
    blocks
        .fold(rows.chunks(blocks.rows), |rows| pass_rows(costs, rows, iterate), merge)
        .unwrap_or_default()
}

fn pass_rows<C: Costs + ?Sized>(costs: &C, rows: &[usize], iterate: Iterate<'_>) -> ExactPass {
    let Iterate { epsilon, source_weights: a, target_weights: b, target_potential: g } = iterate;
    let mut pass = ExactPass {
        sums: PassSums { columns: vec![0.0; b.len()], ..PassSums::default() },
        source_potential: vec![f64::NAN; rows.len()],
        transport_cost: 0.0,
    };
    let mut entries = vec![0.0; b.len()];
    costs.visit_rows(rows, &mut |position, costs| {
        let extent = surplus_extent(g, costs);
        let best = extent.greatest;
        if best == f64::NEG_INFINITY {
            return;
        }
        let row = gibbs_row(&mut entries, b, g, costs, -best, epsilon.recip());
        let log_mass = if best - extent.least < FLAT_ROW * epsilon && row.mass > 0.5 {
            let shortfall =
                |((b, g), c): ((&f64, &f64), &f64)| b * ((g - c - best) / epsilon).exp_m1();
            b.iter().zip(g).zip(costs).map(shortfall).sum::<f64>().ln_1p()
        } else {
            row.mass.ln()
        };
        let (weight, potential) = (a[rows[position]], -best - epsilon * log_mass);
        pass.source_potential[position] = potential;
        add_scaled(&mut pass.sums.columns, weight / row.mass, &entries);
        pass.sums.source_value += weight * potential;
        pass.sums.source_magnitude += weight * potential.abs();
        pass.transport_cost += weight * (row.cost / row.mass);
    });
    pass
}

/// See [`Geometry::soft_column_minima`](crate::Geometry::soft_column_minima). One pass finds the
/// hard minima, and a second sums relative to them.
pub(super) fn soft_column_minima<C: Costs + ?Sized>(
    costs: &C,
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

/// The entrywise minimum of two vectors.
pub(super) fn lowest(mut left: Vec<f64>, right: Vec<f64>) -> Vec<f64> {
    lower_envelope(&mut left, &right, 0.0);
    left
}
