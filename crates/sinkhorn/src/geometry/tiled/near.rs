//! Finding the targets to which a tile of neighbouring sources can send more than a negligible mass.

use std::ops::Range;

use sinkbridge_simd::{Marks, greatest_difference, widen_costs};

use super::groups::Weighted;
use crate::costs::Width;
use crate::{Costs, Iterate, PointClouds, Side};

impl PointClouds {
    /// An order of the sources, and ranges of that order. Each range has at most `most` sources, which lie close
    /// together.
    pub(crate) fn neighbourhoods(&self, most: usize) -> (Vec<usize>, Vec<Range<usize>>) {
        let (weights, mut order) = (vec![1.0; self.shape().0], Vec::from_iter(0..self.shape().0));
        let cloud = Weighted {
            coordinates: self.coordinates(Side::Source),
            dimension: self.dimension(),
            weights: &weights,
        };
        let whole = [cloud.group(&order, 0..order.len())];
        let groups =
            cloud.split(&mut order, &whole, usize::MAX, |group| group.members.len() <= most);
        (order, groups.into_iter().flatten().map(|group| group.members).collect())
    }

    /// The targets that the sources `rows` need. The pairs with all other targets are ones that `iterate` may neglect.
    /// The potential of `iterate` must be −∞ for absent targets.
    ///
    /// Let c be the centre of the rows, and z the target that c prefers. Up to a term in x alone, which changes no
    /// plan, |x − y|² is |c − y|² − 2⟨x − c, y − z⟩. So one row of costs, from c, bounds those of every source of the
    /// tile to within ±2·radius·|y − z|. The upper bounds give the least that a row can sum to, and the lower bounds
    /// give the most that each entry can be.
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
        // The threshold is halved, and lowered by a few roundings of the potential, because the bounds are rounded too.
        let least = best + iterate.epsilon * (0.5 * iterate.neglect * least_sum).ln()
            - 1e-13 * (best.abs() + potential[favourite].abs());
        let mut marks = Marks::new(potential.len());
        marks.add_above(potential, &costs, least);
        marks.take()
    }

    /// The costs from all the sources to the targets with the indices `columns`.
    pub(crate) fn towards<'a>(&'a self, columns: &[usize]) -> impl Costs + 'a {
        let targets =
            sinkbridge_simd::PackedPoints::new(columns.len(), self.dimension(), |at, axis| {
                self.point(Side::Target, columns[at])[axis]
            });
        Narrowed { clouds: self, targets, count: columns.len() }
    }
}

/// The costs from the sources of some clouds to `count` of their targets.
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
        self.clouds.visit_rows_to(
            &self.targets,
            self.count,
            Width::Whole,
            rows,
            &mut |at, _, costs| visit(at, costs),
        );
    }
}
