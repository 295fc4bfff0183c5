//! Costs after a centring.

use sinkbridge_simd::greatest_difference;

use super::Centring;
use crate::costs::VisitPart;
use crate::{Costs, Geometry, GeometryOptions, PointClouds, Side, Structure};

/// Some costs after a [`Centring`], or as they are.
#[derive(Clone, Debug)]
pub(crate) struct Centred<C> {
    given: C,
    change: Change,
}

#[derive(Clone, Debug)]
enum Change {
    None,
    /// The clouds about their centres, and those centres: first that of the rows, and then that of the columns.
    Moved(PointClouds, [Vec<f64>; 2]),
    /// Each row loses its least cost, and then each column this offset.
    Reduced(Vec<f64>),
}

impl<C: Costs> Centred<C> {
    /// The `given` costs, whose rows are sources.
    pub(crate) fn new(given: C, centring: Option<&Centring>) -> Self {
        Self::towards(Side::Target, given, centring)
    }

    /// The `given` costs from any points to those on `side`. They stay as they are if the `centring` does not fit
    /// them, as when a plan between clouds is asked for on a matrix of their costs.
    pub(crate) fn towards(side: Side, given: C, centring: Option<&Centring>) -> Self {
        let change = match (centring, given.structure()) {
            (Some(Centring::Centres(centres)), Structure::Clouds(clouds))
                if clouds.dimension() == centres[0].len() =>
            {
                let centres = [side.other(), side].map(|side| &centres[side][..]);
                Change::Moved(clouds.about(centres), centres.map(Vec::from))
            }
            (Some(Centring::Offsets(offsets)), Structure::Rows | Structure::Clouds(_))
                if offsets[side].len() == given.shape().1 =>
            {
                // What the offsets of the sources share is in the least cost of a row already.
                let offsets = &offsets[side];
                let shared = match side {
                    Side::Source => offsets.iter().copied().fold(f64::INFINITY, f64::min),
                    Side::Target => 0.0,
                };
                Change::Reduced(offsets.iter().map(|offset| offset - shared).collect())
            }
            _ => Change::None,
        };
        Self { given, change }
    }

    pub(crate) fn is_changed(&self) -> bool {
        !matches!(self.change, Change::None)
    }

    /// What was taken from the points of the columns, if they were moved.
    pub(crate) fn column_centre(&self) -> Option<&[f64]> {
        let Change::Moved(_, [_, centre]) = &self.change else { return None };
        Some(centre)
    }
}

/// The least of `costs`, or 0 if that is not finite. `zeros` is as long as they are.
pub(super) fn least_cost(costs: &[f64], zeros: &[f64]) -> f64 {
    Some(-greatest_difference(zeros, costs)).filter(|least| least.is_finite()).unwrap_or(0.0)
}

impl<C: Costs> Costs for Centred<C> {
    fn shape(&self) -> (usize, usize) {
        self.given.shape()
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        match &self.change {
            Change::None => self.given.visit_rows(rows, visit),
            Change::Moved(clouds, _) => clouds.visit_rows(rows, visit),
            Change::Reduced(offsets) => {
                let (mut reduced, zeros) = (Vec::new(), vec![0.0; offsets.len()]);
                self.given.visit_rows(rows, &mut |at, costs| {
                    let least = least_cost(costs, &zeros);
                    reduced.clear();
                    reduced.extend(
                        costs.iter().zip(offsets).map(|(cost, offset)| cost - least - offset),
                    );
                    visit(at, &reduced);
                });
            }
        }
    }

    fn visit_parts(&self, rows: &[usize], visit: VisitPart<'_>) {
        match &self.change {
            Change::None => self.given.visit_parts(rows, visit),
            Change::Moved(clouds, _) => clouds.visit_parts(rows, visit),
            Change::Reduced(_) => self.visit_rows(rows, &mut |at, costs| visit(at, 0, costs)),
        }
    }

    fn geometry(&self, options: GeometryOptions<'_>) -> Option<Box<dyn Geometry + '_>> {
        match &self.change {
            Change::None => self.given.geometry(options),
            Change::Moved(_, [rows, columns]) => {
                self.given.geometry(GeometryOptions { centres: Some([rows, columns]), ..options })
            }
            Change::Reduced(_) => None,
        }
    }

    fn operations(&self) -> usize {
        self.given.operations()
    }

    fn to_sample(&self) -> Option<PointClouds> {
        self.given.to_sample()
    }

    fn can_change(&self) -> bool {
        self.given.can_change()
    }

    fn structure(&self) -> Structure<'_> {
        match &self.change {
            Change::None => self.given.structure(),
            Change::Moved(clouds, _) => clouds.structure(),
            Change::Reduced(_) => Structure::Rows,
        }
    }
}
