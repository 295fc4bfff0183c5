//! The costs of clouds in many dimensions, by a matrix product in `f32`.

use sinkbridge_simd::{RoughVectors, dot};

use crate::costs::{PART, VisitPart, WHOLE, visit_tiles};
use crate::{Costs, PointClouds, Side};

/// |x − y|² as a term in x, a term in y, and the product of the two about the centres of their clouds.
/// Only that product is rounded.
pub(crate) struct RoughClouds {
    /// Point by point, about their centre and over their radius.
    sources: Vec<f32>,
    own: Vec<f64>,
    targets: RoughVectors,
    /// −2 times the two radii.
    scale: f64,
    shape: (usize, usize),
}

impl RoughClouds {
    pub(crate) fn new(clouds: &PointClouds) -> Self {
        let dimension = clouds.dimension();
        let centres = [Side::Source, Side::Target].map(|side| {
            let (points, mut centre) =
                (clouds.coordinates(side).chunks(dimension), vec![0.0; dimension]);
            let share = (points.len() as f64).recip();
            points.for_each(|point| sinkbridge_simd::add_scaled(&mut centre, share, point));
            centre
        });
        let shift: Vec<f64> = centres[0].iter().zip(&centres[1]).map(|(x, y)| x - y).collect();
        let [x, y]: [Vec<f64>; 2] = [Side::Source, Side::Target].map(|side| {
            clouds
                .coordinates(side)
                .iter()
                .zip(centres[side as usize].iter().cycle())
                .map(|(x, centre)| x - centre)
                .collect()
        });
        let radius = |offsets: &[f64]| {
            offsets
                .chunks(dimension)
                .map(|offset| dot(offset, offset))
                .fold(f64::MIN_POSITIVE, f64::max)
                .sqrt()
        };
        let terms = |offsets: &[f64], sign: f64, constant: f64| {
            Vec::from_iter(
                offsets
                    .chunks(dimension)
                    .map(|offset| dot(offset, offset) + sign * dot(offset, &shift) + constant),
            )
        };
        let radii = [radius(&x), radius(&y)];
        Self {
            sources: x.iter().map(|x| (x / radii[0]) as f32).collect(),
            own: terms(&x, 2.0, dot(&shift, &shift)),
            targets: RoughVectors::new(terms(&y, -2.0, 0.0), dimension, |point, axis| {
                (y[point * dimension + axis] / radii[1]) as f32
            }),
            scale: -2.0 * radii[0] * radii[1],
            shape: clouds.shape(),
        }
    }

    /// About the greatest error of a cost.
    pub(crate) fn rounding(&self) -> f64 {
        -self.scale * f64::from(f32::EPSILON)
    }

    fn visit_in(&self, width: usize, rows: &[usize], visit: VisitPart<'_>) {
        let dimension = self.sources.len() / self.shape.0;
        let fill = |rows: &[usize], targets, tile: &mut [f64]| {
            let own: Vec<f64> = rows.iter().map(|&row| self.own[row]).collect();
            self.targets.products(
                targets,
                &own,
                |at, axis| self.sources[rows[at] * dimension + axis],
                self.scale,
                tile,
            );
        };
        visit_tiles(rows, [self.shape.1, self.targets.stride(), width], fill, visit);
    }
}

impl Costs for RoughClouds {
    fn shape(&self) -> (usize, usize) {
        self.shape
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        self.visit_in(WHOLE, rows, &mut |at, _, costs| visit(at, costs));
    }

    fn visit_parts(&self, rows: &[usize], visit: VisitPart<'_>) {
        self.visit_in(PART, rows, visit);
    }
}
