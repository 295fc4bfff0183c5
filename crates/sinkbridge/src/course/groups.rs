//! Groups of points that lie close together, by the method of Ward (1963).

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use faer::{Mat, MatRef};

use crate::Error;
use crate::sinkhorn::{Costs, PointClouds};
use crate::snapshots::population::Population;

/// Points move to the nearest group this many times. More rounds hardly make the groups purer.
const ROUNDS: usize = 4;

/// Some points of a population.
pub(super) struct Group {
    pub(super) rows: Vec<usize>,
    /// The sum of the shares of its points.
    pub(super) share: f64,
    /// The mean of its points.
    pub(super) centre: Vec<f64>,
}

impl Group {
    /// The group of these `rows` of a `population`. There is at least one, and each has a positive share.
    fn new(Population { points, shares }: Population<'_>, rows: Vec<usize>) -> Self {
        let share: f64 = rows.iter().map(|&row| shares[row]).sum();
        let mean = |axis| rows.iter().map(|&row| shares[row] / share * points[(row, axis)]).sum();
        Self { centre: (0..points.ncols()).map(mean).collect(), share, rows }
    }

    /// The squared distance between the centres of two groups.
    pub(super) fn square_to(&self, other: &Self) -> f64 {
        self.centre.iter().zip(&other.centre).map(|(x, y)| (x - y).powi(2)).sum()
    }

    /// By how much the variance within groups rises if two are joined.
    fn cost_of_joining(&self, other: &Self) -> f64 {
        self.share / (self.share + other.share) * other.share * self.square_to(other)
    }
}

/// At most `count` compact groups that hold all of a `population`, whose shares are positive.
pub(super) fn compact_groups(
    population: Population<'_>,
    count: usize,
) -> Result<Vec<Group>, Error> {
    let all = Vec::from_iter(0..population.shares.len());
    let singles = all.iter().map(|&row| Group::new(population, vec![row])).collect();
    let mut groups = joined(population, singles, count, |_, _| true);
    // Ward's first joins go by single points, which in many dimensions are mostly noise. Centres average that away.
    for _ in 0..ROUNDS {
        let mut members = vec![Vec::new(); groups.len()];
        let costs = PointClouds::new(population.points, centres(&groups).as_ref())?;
        costs.visit_rows(&all, &mut |row, squares| {
            // A point draws the centre of its group towards itself, so it is measured from the centre of the rest.
            let fair = groups.iter().zip(squares).map(|(group, square)| {
                let rest = 1.0 - population.shares[row] / group.share;
                if rest > 0.0 && group.rows.contains(&row) {
                    square / rest.powi(2)
                } else {
                    *square
                }
            });
            members[least(fair)].push(row);
        });
        members.retain(|rows| !rows.is_empty());
        groups = members.into_iter().map(|rows| Group::new(population, rows)).collect();
    }
    Ok(groups)
}

/// Joins `groups` two at a time, the cheapest pair first, until `count` are left or no pair `may_join`.
pub(super) fn joined(
    population: Population<'_>,
    mut groups: Vec<Group>,
    count: usize,
    may_join: impl Fn(&Group, &Group) -> bool,
) -> Vec<Group> {
    // A group that has joined another leaves an empty place, so that the pairs in the queue keep their indices.
    let (mut places, mut queue) = (Vec::<Option<Group>>::new(), BinaryHeap::new());
    let mut left = groups.len();
    while left > count {
        for new in groups.drain(..) {
            for (place, old) in places.iter().enumerate() {
                // Numbers that are not negative have the order of their bits.
                let cost = old.as_ref().map(|old| old.cost_of_joining(&new).to_bits());
                queue.extend(cost.map(|cost| Reverse((cost, place, places.len()))));
            }
            places.push(Some(new));
        }
        let Some(Reverse((_, i, j))) = queue.pop() else { break };
        if let (Some(first), Some(second)) = (&places[i], &places[j])
            && may_join(first, second)
        {
            groups.push(Group::new(population, [&first.rows[..], &second.rows[..]].concat()));
            (places[i], places[j], left) = (None, None, left - 1);
        }
    }
    places.into_iter().flatten().chain(groups).collect()
}

/// For each of `points`, the row of the nearest of the `centres`.
pub(super) fn nearest(
    points: MatRef<'_, f64>,
    centres: MatRef<'_, f64>,
) -> Result<Vec<usize>, Error> {
    let mut nearest = vec![0; points.nrows()];
    let rows = Vec::from_iter(0..points.nrows());
    PointClouds::new(points, centres)?
        .visit_rows(&rows, &mut |row, squares| nearest[row] = least(squares.iter().copied()));
    Ok(nearest)
}

/// The centre of each of some `groups`, in a row. There is at least one.
pub(super) fn centres(groups: &[Group]) -> Mat<f64> {
    Mat::from_fn(groups.len(), groups[0].centre.len(), |group, axis| groups[group].centre[axis])
}

/// The index of the least of `values`.
fn least(values: impl Iterator<Item = f64>) -> usize {
    values.enumerate().min_by(|x, y| x.1.total_cmp(&y.1)).map_or(0, |(index, _)| index)
}
