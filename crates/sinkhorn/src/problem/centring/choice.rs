//! Whether some costs need a centring, and which. Costs that need none are told by a glance.

use std::ops::Range;

use sinkbridge_simd::{difference_extent, lower_envelope};

use super::Centring;
use super::costs::least_cost;
use crate::{Costs, GeometryOptions, Marginals, PointClouds, Side, Structure};

/// Clouds are moved together if the square of their distance is this many times those of their radii. Nearer ones
/// lose too few digits to matter.
const FAR_CLOUDS: f64 = 1e4;
/// Outliers get offsets if they bring the mean square of a cloud to this many times that of its radius. Below, the
/// solver copes and is faster without. Above, their costs are too rounded to tell their partners apart.
const FAR_OUTLIERS: Range<f64> = 1e7..1e20;
/// Other costs get offsets if a row of them is this many times its own range.
const HIGH_ROW: f64 = 500.0;
/// So many points stand for a cloud. They seldom miss one of two clusters.
const STAND_INS: usize = 16;

impl Centring {
    /// The centring that `costs` need, if any. An unbalanced plan depends on the common part, and so gets none.
    pub(crate) fn of(costs: &dyn Costs, marginals: &Marginals) -> Option<Self> {
        if !marginals.penalty.is_exact() {
            return None;
        }
        let needs_offsets = match costs.structure() {
            Structure::Rows => has_high_row(costs, marginals),
            Structure::Clouds(clouds) => {
                let bulks = Side::BOTH.map(|side| Bulk::of(clouds, side, marginals));
                if let Some(centres) = far_centres(&bulks) {
                    return Some(centres);
                }
                let [x, y] = bulks;
                FAR_OUTLIERS.contains(
                    &((x.mean_square() + y.mean_square()) / (x.squared_radius + y.squared_radius)),
                )
            }
            _ => false,
        };
        // Only the tiled geometry can subtract offsets, and costs that bring another must not lose it.
        (needs_offsets && costs.geometry(GeometryOptions::new(None, 0)).is_none())
            .then(|| least_costs(costs, marginals))
    }

    /// The centring of squared distances between clouds that lie far apart, or `None` for other costs. It makes no pass.
    pub(crate) fn of_far_clouds(costs: &dyn Costs, marginals: &Marginals) -> Option<Self> {
        let Structure::Clouds(clouds) = costs.structure() else { return None };
        far_centres(&Side::BOTH.map(|side| Bulk::of(clouds, side, marginals)))
    }
}

fn far_centres([x, y]: &[Bulk<'_>; 2]) -> Option<Centring> {
    (squared_distance(x.centre, y.centre) > FAR_CLOUDS * (x.squared_radius + y.squared_radius))
        .then(|| Centring::Centres([x.centre.to_vec(), y.centre.to_vec()]))
}

/// Whether the first row with weight is far from 0 beside its range.
fn has_high_row(costs: &dyn Costs, marginals: &Marginals) -> bool {
    let (first, mut is_high) =
        (marginals.source_shares().iter().position(|&share| share > 0.0), false);
    costs.visit_rows(first.as_slice(), &mut |_, costs| {
        let extent = difference_extent(&vec![0.0; costs.len()], costs);
        let range = extent.greatest - extent.least;
        is_high = range > 0.0 && extent.greatest.abs() > HIGH_ROW * range;
    });
    is_high
}

/// The least cost of each row, and the least that is then left in each column.
fn least_costs(costs: &dyn Costs, marginals: &Marginals) -> Centring {
    let (sources, targets) = costs.shape();
    let (mut rows, mut columns) = (Vec::with_capacity(sources), vec![f64::INFINITY; targets]);
    let zeros = vec![0.0; targets];
    costs.visit_rows(&Vec::from_iter(0..sources), &mut |row, costs| {
        rows.push(least_cost(costs, &zeros));
        if marginals.source_shares()[row] > 0.0 {
            lower_envelope(&mut columns, costs, rows[row]);
        }
    });
    columns.iter_mut().filter(|least| !least.is_finite()).for_each(|least| *least = 0.0);
    Centring::Offsets([rows, columns])
}

fn squared_distance(x: &[f64], y: &[f64]) -> f64 {
    // Four sums do not wait for each other.
    let mut sums = [0.0; 4];
    for (x, y) in x.chunks(4).zip(y.chunks(4)) {
        sums.iter_mut().zip(x.iter().zip(y)).for_each(|(sum, (x, y))| *sum += (x - y) * (x - y));
    }
    sums.iter().sum()
}

/// Where most of a cloud lies. One outlier moves neither its centre nor its radius.
struct Bulk<'a> {
    coordinates: &'a [f64],
    shares: &'a [f64],
    /// A point of the cloud.
    centre: &'a [f64],
    squared_radius: f64,
}

impl<'a> Bulk<'a> {
    fn of(clouds: &'a PointClouds, side: Side, marginals: &'a Marginals) -> Self {
        let (coordinates, shares) = (clouds.coordinates(side), &marginals.side(side).shares);
        // The stand-ins lie at even steps through the weight.
        let (mut points, mut passed) = (Vec::with_capacity(STAND_INS), 0.5);
        for (point, share) in coordinates.chunks(clouds.dimension()).zip(shares) {
            passed += share * STAND_INS as f64;
            points.resize(passed as usize, point);
        }
        let radius_from = |centre: &'a [f64]| {
            let squares = points.iter().map(|point| squared_distance(centre, point));
            let two_greatest = |[first, second]: [f64; 2], square: f64| {
                [first.max(square), second.max(square.min(first))]
            };
            (centre, squares.fold([0.0; 2], two_greatest)[1])
        };
        // Of three points, at most one is the outlier.
        let candidates = points.iter().step_by(STAND_INS / 2 - 1).copied();
        let (centre, squared_radius) =
            candidates.map(radius_from).min_by(|x, y| x.1.total_cmp(&y.1)).unwrap_or_default();
        Self { coordinates, shares, centre, squared_radius }
    }

    /// The mean squared distance of the whole cloud from the centre.
    fn mean_square(&self) -> f64 {
        let points = self.coordinates.chunks(self.coordinates.len() / self.shares.len());
        points
            .zip(self.shares)
            .map(|(point, share)| share * squared_distance(point, self.centre))
            .sum()
    }
}
