//! Sums over the pairs that a lattice leaves out, pair by pair.

use faer::MatRef;
use sinkbridge_simd::{dot, gibbs_row, greatest_difference};

use super::boxes::MOST_AXES;
use super::layout::Layout;
use crate::geometry::tiling::{Tiling, View};
use crate::{Iterate, PointClouds, Side};

/// The far pairs that a row skips may add up to this share of the accuracy of the lattice.
const NEGLECT: f64 = 0.01;

/// The sum of some entries of a row, and the means of the cost and of the other point under them.
#[derive(Clone, Copy)]
pub(super) struct DirectSum {
    pub(super) log_sum: f64,
    pub(super) cost: f64,
    pub(super) point: [f64; MOST_AXES],
}

impl DirectSum {
    pub(super) const EMPTY: Self =
        Self { log_sum: f64::NEG_INFINITY, cost: 0.0, point: [0.0; MOST_AXES] };
}

pub(super) struct DirectSums {
    clouds: PointClouds,
    tiling: Tiling,
}

impl DirectSums {
    pub(super) fn new(rows: MatRef<'_, f64>, columns: MatRef<'_, f64>) -> Self {
        let clouds = PointClouds::of_checked(rows, columns);
        Self { tiling: Tiling::new(&clouds), clouds }
    }

    /// The sum of exp(`logs` − C/ε) along each row.
    pub(super) fn along_rows(&self, logs: &[f64], layout: &Layout) -> Vec<DirectSum> {
        let (potential, ones) =
            (Vec::from_iter(logs.iter().map(|log| layout.epsilon * log)), vec![1.0; logs.len()]);
        let neglect = NEGLECT * layout.accuracy / logs.len() as f64;
        let iterate = Iterate { neglect, ..Iterate::new(layout.epsilon, [&[], &ones], &potential) };
        self.tiling.by_row(
            self.tiling
                .fold(View::whole(&self.clouds, iterate), |view, rows| self.of_tile(view, rows)),
        )
    }

    fn of_tile(&self, view: View<'_>, rows: &[usize]) -> Vec<DirectSum> {
        let Iterate { epsilon, target_weights: ones, target_potential: potential, .. } =
            view.iterate;
        let axis = |k| {
            Vec::from_iter(
                (0..ones.len()).map(|at| self.clouds.point(Side::Target, view.column(at))[k]),
            )
        };
        let axes = Vec::from_iter((0..self.clouds.dimension()).map(axis));
        let (mut sums, mut entries) = (vec![DirectSum::EMPTY; rows.len()], vec![0.0; ones.len()]);
        view.costs.visit_rows(rows, &mut |at, costs| {
            let best = greatest_difference(potential, costs);
            if best > f64::NEG_INFINITY {
                let row = gibbs_row(&mut entries, ones, potential, costs, -best, epsilon.recip());
                let mean =
                    |k: usize| axes.get(k).map_or(0.0, |axis| dot(&entries, axis) / row.mass);
                let log_sum = best / epsilon + row.mass.ln();
                sums[at] =
                    DirectSum { log_sum, cost: row.cost / row.mass, point: [0, 1, 2].map(mean) };
            }
        });
        sums
    }
}
