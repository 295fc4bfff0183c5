//! Tells the death of a part of a snapshot from deaths that are scattered among the living.
//!
//! A point stands for the members of the population around it. If it dies and its neighbours live, then those members only
//! grow less. To count its own lineage as dead would pick ancestors by the luck of single points.

use super::direct::Step;
use super::flow::{LEAST_GROWTH, MOST_POINTS};
use crate::Error;
use crate::sinkhorn::{Costs, PointClouds};
use crate::snapshots::population::{neighbours, normalized, rows_of, thinned};

/// A point shares its survival with this many of the nearest, itself among them. So many seldom all die by chance.
const NEIGHBOURS: usize = 8;
/// A neighbour counts only within this many times the squared distance to the furthest of its own. So a type with fewer
/// points finds none across a gap, and can still die out.
const REACH: f64 = 3.0;

/// The mass that the `earlier` step brings to each source of the `later`, once the mass of scattered deaths has gone to the
/// living around them.
pub(super) fn shared_arrivals(earlier: &Step<'_>, later: &Step<'_>) -> Result<Vec<f64>, Error> {
    let (points, arrived) = (later.sources, &earlier.arrived);
    // The part of the mass at a point for which its descendants can stand.
    let survival = |row: usize| (later.sent[row] / LEAST_GROWTH / arrived[row]).min(1.0);
    let rows = Vec::from_iter((0..arrived.len()).filter(|&row| arrived[row] > 0.0));
    if rows.iter().all(|&row| survival(row) == 1.0) {
        return Ok(arrived.clone());
    }
    let (sample, weights) = thinned(points, arrived, MOST_POINTS);
    let sampled = rows_of(points, &sample);
    let furthest = neighbours(sampled.as_ref(), NEIGHBOURS - 1)?;
    let mut shared = vec![0.0; arrived.len()];
    PointClouds::new(points, sampled.as_ref())?.visit_rows(&rows, &mut |at, squares| {
        let mut near = Vec::from_iter(0..sample.len());
        let last = NEIGHBOURS.min(near.len()) - 1;
        near.select_nth_unstable_by(last, |&i, &j| squares[i].total_cmp(&squares[j]));
        near.truncate(NEIGHBOURS);
        near.retain(|&i| squares[i] <= REACH * furthest[i].square);

        let (row, total) = (rows[at], near.iter().map(|&i| weights[i]).sum::<f64>());
        let living: f64 = near.iter().map(|&i| weights[i] * survival(sample[i])).sum();
        let around = if near.is_empty() { survival(row) } else { living / total };
        // The living make up for the dead around them, as far as they can stand for those. The rest dies here.
        let dead = (1.0 - around / LEAST_GROWTH).max(0.0);
        shared[row] = arrived[row] * (survival(row) / around.max(LEAST_GROWTH) + dead);
    });
    Ok(normalized(shared))
}
