//! The targets that some neighbouring sources can reach.

use std::ops::Range;

use sinkbridge_simd::{Marks, greatest_difference, widen_costs};

use super::clusters::Weighted;
use crate::costs::WHOLE;
use crate::{Costs, Iterate, PointClouds, Side};

impl PointClouds {
    /// All the sources, and ranges of at most `most` of them that lie close together.
    pub(crate) fn neighbourhoods(&self, most: usize) -> (Vec<usize>, Vec<Range<usize>>) {
        let (weights, mut order) = (vec![1.0; self.shape().0], Vec::from_iter(0..self.shape().0));
        let cloud = Weighted {
            coordinates: self.coordinates(Side::Source),
            dimension: self.dimension(),
            weights: &weights,
        };
        let whole = [cloud.cluster(&order, 0..order.len())];
        let clusters =
            cloud.split(&mut order, &whole, usize::MAX, |cluster| cluster.members.len() <= most);
        (order, clusters.into_iter().flatten().map(|cluster| cluster.members).collect())
    }

    /// The targets that `rows` need, of which `iterate` may neglect the rest. Its potential is −∞ for
    /// absent targets.
    ///
    /// Up to a term in x alone, the cost from x to y is that from the centre of the rows, less twice
    /// ⟨x − centre, y − z⟩ for any z. That bounds it both ways, most tightly near z.
    pub(crate) fn reach(&self, rows: &[usize], iterate: Iterate<'_>) -> Vec<usize> {
        let (potential, stride, source) =
            (iterate.target_potential, self.targets.stride(), |&row| self.point(Side::Source, row));
        let middle = |axis: usize| {
            let coordinates = rows.iter().map(source).map(|point| point[axis]);
            coordinates
                .clone()
                .fold(f64::MAX, f64::min)
                .midpoint(coordinates.fold(f64::MIN, f64::max))
        };
        let centre: Vec<f64> = (0..self.dimension()).map(middle).collect();
        let square =
            |point: &[f64]| point.iter().zip(&centre).map(|(x, centre)| (x - centre).powi(2)).sum();
        let radius = rows.iter().map(source).map(square).fold(0.0, f64::max).sqrt();

        let (mut costs, mut squares) = (vec![0.0; stride], vec![0.0; stride]);
        self.targets.squared_distances(&centre, &mut costs);
        let best = greatest_difference(potential, &costs);
        let favourite =
            potential.iter().zip(&costs).position(|(g, cost)| g - cost == best).unwrap_or(0);
        self.targets.squared_distances(self.point(Side::Target, favourite), &mut squares);
        let least_sum = widen_costs(
            &mut costs,
            &squares,
            2.0 * radius,
            [iterate.target_weights, potential],
            -best,
            iterate.epsilon.recip(),
        );
        // Half, and a little less, for the rounding of these bounds.
        let least = best + iterate.epsilon * (0.5 * iterate.neglect * least_sum).ln()
            - 1e-13 * (best.abs() + potential[favourite].abs());
        let mut marks = Marks::new(potential.len());
        marks.add_above(potential, &costs, least);
        marks.take()
    }

    /// These sources and the targets `columns`, as costs.
    pub(crate) fn towards<'a>(&'a self, columns: &[usize]) -> impl Costs + 'a {
        let targets =
            sinkbridge_simd::PackedPoints::new(columns.len(), self.dimension(), |at, axis| {
                self.point(Side::Target, columns[at])[axis]
            });
        Narrowed { clouds: self, targets, count: columns.len() }
    }
}

struct Narrowed<'a> {
    clouds: &'a PointClouds,
    targets: sinkbridge_simd::PackedPoints,
    count: usize,
}

impl Costs for Narrowed<'_> {
    fn shape(&self) -> (usize, usize) {
        (self.clouds.shape().0, self.count)
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        self.clouds.visit_rows_to(&self.targets, [self.count, WHOLE], rows, &mut |at, _, costs| {
            visit(at, costs)
        });
    }
}
