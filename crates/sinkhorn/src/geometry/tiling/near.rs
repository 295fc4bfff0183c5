//! Finding the targets to which neighbouring sources can send more than a negligible mass.

use sinkbridge_simd::{Marks, PackedPoints, greatest_difference, widen_costs};

use super::View;
use crate::costs::Width;
use crate::{Costs, PointClouds, Side};

/// The positions of the targets of the `view` that the sources `rows` need. The pairs with all others are ones that its iterate may neglect.
///
/// Let c be the centre of the rows, and z the target that c prefers. Up to a term in x alone, which changes no
/// plan, |x − y|² is |c − y|² − 2⟨x − c, y − z⟩. So one row of costs, from c, bounds those of every source of the
/// tile to within ±2·radius·|y − z|. The upper bounds give the least that a row can sum to, and the lower bounds
/// give the most that each entry can be.
pub(super) fn reach(clouds: &PointClouds, rows: &[usize], view: View<'_>) -> Vec<usize> {
    let (iterate, targets) =
        (view.iterate, view.narrowed.map_or(&*clouds.targets, |targets| &targets.points));
    let (potential, stride, source) =
        (iterate.target_potential, targets.stride(), |&row| clouds.point(Side::Source, row));
    let middle = |axis: usize| {
        let coordinates = rows.iter().map(source).map(|point| point[axis]);
        coordinates.clone().fold(f64::MAX, f64::min).midpoint(coordinates.fold(f64::MIN, f64::max))
    };
    let centre: Vec<f64> = (0..clouds.dimension()).map(middle).collect();
    let square =
        |point: &[f64]| point.iter().zip(&centre).map(|(x, centre)| (x - centre).powi(2)).sum();
    let radius = rows.iter().map(source).map(square).fold(0.0, f64::max).sqrt();

    let (mut costs, mut squares) = (vec![0.0; stride], vec![0.0; stride]);
    targets.squared_distances(&centre, &mut costs);
    let best = greatest_difference(potential, &costs);
    let favourite =
        potential.iter().zip(&costs).position(|(g, cost)| g - cost == best).unwrap_or(0);
    targets.squared_distances(clouds.point(Side::Target, view.column(favourite)), &mut squares);
    let least_sum = widen_costs(
        &mut costs,
        &squares,
        2.0 * radius,
        [iterate.target_weights, potential],
        -best,
        iterate.epsilon.recip(),
    );
    // The threshold is halved, and lowered by a few roundings of the potential, because the bounds are rounded too.
    let least = best + iterate.epsilon * (0.5 * iterate.neglect * least_sum).ln()
        - 1e-13 * (best.abs() + potential[favourite].abs());
    let mut marks = Marks::new(potential.len());
    marks.add_above(potential, &costs, least);
    marks.take()
}

/// The costs from all the sources of some clouds to some of their targets.
pub(crate) struct Targets<'a> {
    clouds: &'a PointClouds,
    /// The indices of these targets in the clouds.
    pub(super) columns: Vec<usize>,
    points: PackedPoints,
}

impl<'a> Targets<'a> {
    pub(crate) fn new(clouds: &'a PointClouds, columns: Vec<usize>) -> Self {
        let coordinate = |at: usize, axis| clouds.point(Side::Target, columns[at])[axis];
        Self {
            clouds,
            points: PackedPoints::new(columns.len(), clouds.dimension(), coordinate),
            columns,
        }
    }
}

impl Costs for Targets<'_> {
    fn shape(&self) -> (usize, usize) {
        (self.clouds.shape().0, self.columns.len())
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        let visit = &mut |at, _, costs: &[f64]| visit(at, costs);
        self.clouds.visit_rows_to(&self.points, self.columns.len(), Width::Whole, rows, visit);
    }
}
