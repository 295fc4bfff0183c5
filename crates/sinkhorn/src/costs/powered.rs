//! A power of the distance between two clouds.

use faer::MatRef;
use sinkbridge_kernels::Error as InputError;

use super::grid::extent;
use crate::{Costs, Error, Line, Metric, MetricClouds};

/// Beyond this power, the costs of near pairs would underflow.
const GREATEST_POWER: f64 = 16.0;
/// The span of the clouds to the power must lie within this many decades of 1, which leaves room for the near pairs.
const MOST_DECADES: f64 = 140.0;
/// A power takes about as long as a distance in so many dimensions.
const POWER_OPERATIONS: usize = 400;
const NO_DISTANCE: Error = Error::Unsupported(
    "the metric must be a distance: euclidean, l1 or great_circle; p gives its power",
);

/// The cost d(x, y)^p of a Wasserstein distance.
#[derive(Clone, Debug)]
pub struct Ground {
    metric: Metric,
    power: f64,
}

impl Ground {
    /// The distance `metric` to this `power`. Fails unless the power is from 1 to 16, or if the metric is a square or the cosine cost.
    pub fn new(metric: Metric, power: f64) -> Result<Self, Error> {
        InputError::check_scalar(
            "p",
            power,
            "from 1 to 16",
            (1.0..=GREATEST_POWER).contains(&power),
        )?;
        if matches!(metric, Metric::SquaredEuclidean | Metric::Cosine) {
            return Err(NO_DISTANCE);
        }
        Ok(Self { metric, power })
    }

    /// As [`new`](Self::new), for the metric with this `name`, between points whose coordinates have the names `columns`, if any.
    pub fn named(name: &str, power: f64, columns: &[String]) -> Result<Self, Error> {
        let metric: Metric = name.parse().map_err(|_| NO_DISTANCE)?;
        metric.check_columns(columns)?;
        Self::new(metric, power)
    }

    /// The power p.
    pub fn power(&self) -> f64 {
        self.power
    }

    /// The costs between the clouds `x` and `y`. Fails as [`MetricClouds::new`] does, or if they would overflow or underflow.
    pub fn costs(&self, x: MatRef<'_, f64>, y: MatRef<'_, f64>) -> Result<Box<dyn Costs>, Error> {
        let (metric, power) = match (&self.metric, self.power) {
            (Metric::Euclidean, 2.0) => (Metric::SquaredEuclidean, 1.0),
            (metric, power) => (metric.clone(), power),
        };
        let distances = MetricClouds::new(x, y, metric)?;
        let spans = x
            .col_iter()
            .zip(y.col_iter())
            .map(|(x, y)| extent(&Vec::from_iter(x.iter().chain(y.iter()).copied())));
        let span = spans.map(|(least, most)| most - least).fold(0.0, f64::max);
        let is_in_range = span == 0.0 || self.power * span.log10().abs() <= MOST_DECADES;
        InputError::check_scalar(
            "the span of the points",
            span,
            "nearer to 1 for this p; use other units",
            is_in_range,
        )?;
        Ok(if power == 1.0 { Box::new(distances) } else { Box::new(Powered { distances, power }) })
    }
}

struct Powered {
    distances: MetricClouds,
    power: f64,
}

impl Costs for Powered {
    fn shape(&self) -> (usize, usize) {
        self.distances.shape()
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        let mut costs = Vec::new();
        self.distances.visit_rows(rows, &mut |at, distances| {
            costs.clear();
            match self.power {
                2.0 => costs.extend(distances.iter().map(|distance| distance * distance)),
                power => costs.extend(distances.iter().map(|distance| distance.powf(power))),
            }
            visit(at, &costs);
        });
    }

    fn operations(&self) -> usize {
        self.distances.operations() + if self.power == 2.0 { 0 } else { POWER_OPERATIONS }
    }

    fn line(&self) -> Option<Line<'_>> {
        Some(Line { power: self.power, ..self.distances.line()? })
    }
}
