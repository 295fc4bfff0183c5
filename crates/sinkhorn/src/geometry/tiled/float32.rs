//! The costs of clouds in many dimensions, by a matrix product in `f32`.

use sinkbridge_simd::{Float32Vectors, dot};

use crate::costs::{Tiles, VisitPart, Width};
use crate::{Costs, PointClouds, Side, Structure, uses_threads};

/// The squared distances |x − y|², each written as a term in x, a term in y, and −2⟨u, v⟩, where u and v are the
/// offsets of x and y from the centres of their clouds. Only that inner product is rounded to `f32`.
pub(super) struct Float32Clouds {
    /// The offsets u, point by point, divided by the radius of their cloud so that they fit the range of `f32`.
    sources: Vec<f32>,
    /// The term in x of each source.
    source_terms: Vec<f64>,
    /// The offsets v, divided likewise, with their terms in y.
    targets: Float32Vectors,
    /// The factor of the inner product, which is −2 times the product of the two radii.
    scale: f64,
    shape: (usize, usize),
}

impl Float32Clouds {
    /// These `costs` in `f32`, if they are between large clouds in many dimensions. Others would gain nothing.
    pub(super) fn of(costs: &dyn Costs) -> Option<Self> {
        let Structure::Clouds(clouds) = costs.structure() else { return None };
        (!clouds.is_low_dimensional() && uses_threads(clouds.shape())).then(|| Self::new(clouds))
    }

    fn new(clouds: &PointClouds) -> Self {
        let dimension = clouds.dimension();
        let centres = Side::BOTH.map(|side| {
            let (points, mut centre) =
                (clouds.coordinates(side).chunks(dimension), vec![0.0; dimension]);
            let share = (points.len() as f64).recip();
            points.for_each(|point| sinkbridge_simd::add_scaled(&mut centre, share, point));
            centre
        });
        let shift: Vec<f64> = centres[0].iter().zip(&centres[1]).map(|(x, y)| x - y).collect();
        let [x, y]: [Vec<f64>; 2] = Side::BOTH.map(|side| {
            clouds
                .coordinates(side)
                .iter()
                .zip(centres[side].iter().cycle())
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
            source_terms: terms(&x, 2.0, dot(&shift, &shift)),
            targets: Float32Vectors::new(terms(&y, -2.0, 0.0), dimension, |point, axis| {
                (y[point * dimension + axis] / radii[1]) as f32
            }),
            scale: -2.0 * radii[0] * radii[1],
            shape: clouds.shape(),
        }
    }

    /// An estimate of the greatest error that `f32` makes in a cost.
    pub(super) fn rounding(&self) -> f64 {
        -self.scale * f64::from(f32::EPSILON)
    }

    fn visit_in(&self, width: Width, rows: &[usize], visit: VisitPart<'_>) {
        let dimension = self.sources.len() / self.shape.0;
        let fill = |rows: &[usize], targets, tile: &mut [f64]| {
            let terms: Vec<f64> = rows.iter().map(|&row| self.source_terms[row]).collect();
            self.targets.products(
                targets,
                &terms,
                |at, axis| self.sources[rows[at] * dimension + axis],
                self.scale,
                tile,
            );
        };
        Tiles { targets: self.shape.1, stride: self.targets.stride(), width }
            .visit(rows, fill, visit);
    }
}

impl Costs for Float32Clouds {
    fn shape(&self) -> (usize, usize) {
        self.shape
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        self.visit_in(Width::Whole, rows, &mut |at, _, costs| visit(at, costs));
    }

    fn visit_parts(&self, rows: &[usize], visit: VisitPart<'_>) {
        self.visit_in(Width::Parts, rows, visit);
    }
}
