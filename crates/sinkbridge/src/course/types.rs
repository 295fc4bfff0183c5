//! The types of a snapshot: the parts of it that gaps set apart.
//!
//! A sample is cut into small pieces, and these are joined again unless there is a gap between them. In many dimensions a
//! gap hardly shows in the distances between points, but it does on the line through two centres.

use super::flow::MOST_POINTS;
use super::groups::{Group, centres, compact_groups, joined, nearest};
use crate::Error;
use crate::snapshots::population::{Population, rows_of, thinned};

/// Points are counted in stretches of this share of the line between two centres.
const STRETCH: f64 = 1.0 / 3.0;
/// A gap is sought at these places on that line, since it lies off the middle if one type is the wider.
const GAP_PLACES: [f64; 3] = [1.0 / 3.0, 0.5, 2.0 / 3.0];
/// A gap has fewer points than either centre, by this many standard errors. The bar is low, because a type that is cut in
/// two only gets the sampling error of its parts, and two that are joined lose their growth.
const STANDARD_ERRORS: f64 = 2.0;
/// Groups whose centres are this many of their radii apart have a gap, even if they have too few points to count.
const FAR_RADII: f64 = 5.0;

/// The type of each point of a `population`, as a number from 0.
pub(super) fn types(Population { points, shares }: Population<'_>) -> Result<Vec<usize>, Error> {
    let (rows, weights) = thinned(points, shares, MOST_POINTS);
    // A heavy point can be drawn many times, and is still only one observation.
    let drawn = Vec::from_iter(rows.into_iter().zip(weights));
    let (rows, weights): (Vec<_>, Vec<_>) = drawn
        .chunk_by(|x, y| x.0 == y.0)
        .map(|draws| (draws[0].0, draws[0].1 * draws.len() as f64))
        .unzip();
    let sampled = rows_of(points, &rows);
    let sample = Population { points: sampled.as_ref(), shares: &weights };

    let pieces = compact_groups(sample, rows.len().isqrt())?;
    let piece_of_point = nearest(points, centres(&pieces).as_ref())?;
    let first_rows = Vec::from_iter(pieces.iter().map(|piece| piece.rows[0]));
    let types = joined(sample, pieces, 1, |first, second| !have_gap(sample, [first, second]));
    let type_of = |row| types.iter().position(|group| group.rows.contains(row)).unwrap_or(0);
    let type_of_piece = Vec::from_iter(first_rows.iter().map(type_of));
    Ok(piece_of_point.into_iter().map(|piece| type_of_piece[piece]).collect())
}

/// Whether the points of two `groups` of a `sample` thin out between their centres.
fn have_gap(sample: Population<'_>, [first, second]: [&Group; 2]) -> bool {
    let [near, far] =
        [(first, second), (second, first)].map(|(own, other)| Projection::new(sample, own, other));
    let square = first.square_to(second);
    if square > FAR_RADII.powi(2) * near.squared_radius.max(far.squared_radius) {
        return true;
    }
    // Places on the line run from the mean of the first group, at 0, to that of the second, at 1.
    let length = square - near.mean - far.mean;
    if length <= 0.0 {
        return false;
    }
    let from_first = near.points.iter().map(|(place, share)| ((place - near.mean) / length, share));
    let from_second =
        far.points.iter().map(|(place, share)| (1.0 - (place - far.mean) / length, share));
    // The mass in the stretch about a place, and the variance that sampling gives it.
    let count = |centre: f64| {
        let all = from_first.clone().chain(from_second.clone());
        all.filter(|(place, _)| (place - centre).abs() < STRETCH / 2.0)
            .fold((0.0, 0.0), |(mass, variance), (_, share)| {
                (mass + share, variance + share * share)
            })
    };
    let is_below = |(low, low_variance): (f64, f64), (high, high_variance): (f64, f64)| {
        high - low > STANDARD_ERRORS * (low_variance + high_variance).sqrt()
    };
    let ends = [count(0.0), count(1.0)];
    GAP_PLACES.iter().any(|&place| ends.iter().all(|&end| is_below(count(place), end)))
}

/// The points of a group, on the line from its centre to that of another.
struct Projection {
    /// The place and the share of each point. Places run from 0 at its own centre to the squared distance at the other.
    points: Vec<(f64, f64)>,
    /// The mean of those places.
    mean: f64,
    /// The mean squared distance of the points from their centre.
    squared_radius: f64,
}

impl Projection {
    fn new(sample: Population<'_>, own: &Group, other: &Group) -> Self {
        let mut projection = Self { points: Vec::new(), mean: 0.0, squared_radius: 0.0 };
        for &row in &own.rows {
            let (mut place, mut square) = (0.0, 0.0);
            for ((x, from), to) in sample.points.row(row).iter().zip(&own.centre).zip(&other.centre)
            {
                place += (x - from) * (to - from);
                square += (x - from).powi(2);
            }
            // A point tilts the line so as to lie far from the other group, which in many dimensions would make a gap by
            // itself. So its place is on the line that the rest of its group would give.
            let share = sample.shares[row];
            if share < own.share {
                place += square * share / (own.share - share);
            }
            projection.points.push((place, share));
            projection.mean += share / own.share * place;
            projection.squared_radius += share / own.share * square;
        }
        projection
    }
}
