//! The Wasserstein barycenter of Gaussian laws, by the fixed-point iteration of Álvarez-Esteban, del Barrio,
//! Cuesta-Albertos and Matrán (2016).

use faer::{Col, Mat, Par, Scale};
use sinkbridge_dense::gram;
use sinkbridge_kernels::{Error as InputError, FiniteMeasure};

use crate::alignment::{self, Alignment};
use crate::wasserstein::aligned;
use crate::{Covariance, Error, Gaussian};

/// Well-conditioned laws take tens of iterations, and nearly singular ones can take thousands.
const MOST_ITERATIONS: usize = 10_000;
/// This many iterations without a smaller change mean that rounding has taken over.
const IDLE_ITERATIONS: usize = 10;
/// This many first iterations go on with cheap Newton rotations of the factors, which save about two thirds
/// of the time. Those have no proof of convergence, so they only supply a start.
const ACCELERATED_ITERATIONS: usize = 8;
/// A relative change above this is too large to be put down to rounding.
const SMALL_CHANGE: f64 = 1e-10;

/// A covariance and its positive share.
type Member<'a> = (&'a Covariance, f64);

/// The law that minimises the weighted sum of W₂² to `laws`. The weights default to equal.
///
/// Fails if there are no laws, if their dimensions differ, or on a bad weight. More than two laws
/// need a fixed-point iteration, and fail if it has not settled to rounding after 10,000 steps.
pub fn barycenter(laws: &[Gaussian], weights: Option<&[f64]>) -> Result<Gaussian, Error> {
    let dimension = laws.first().ok_or(InputError::Empty { argument: "laws" })?.dimension();
    let shares = FiniteMeasure::for_points(laws.len(), weights)?.probabilities();
    let (mut mean, mut members) = (Col::zeros(dimension), Vec::new());
    for (law, &share) in laws.iter().zip(&shares) {
        Error::check_dimension("a law", law.dimension(), dimension)?;
        mean += law.mean() * Scale(share);
        members.extend((share > 0.0).then_some((law.covariance(), share)));
    }
    let mut covariance = along_geodesics(&members)?;
    if members.len() > 2 {
        covariance = iterate(&members, covariance)?;
    }
    Gaussian::derived(mean, covariance.factor().to_owned())
}

/// Moves towards each member in turn by its share of the weight so far. For two, that is exact.
fn along_geodesics(members: &[Member<'_>]) -> Result<Covariance, Error> {
    let (&(first, mut total), rest) =
        members.split_first().ok_or(InputError::Empty { argument: "laws" })?;
    rest.iter().try_fold(first.clone(), |current, &(next, share)| {
        let [from, to] = aligned(&current, next)?;
        let factor = from * Scale(total / (total + share)) + to * Scale(share / (total + share));
        total += share;
        Covariance::from_factor(factor)
    })
}

fn iterate(members: &[Member<'_>], start: Covariance) -> Result<Covariance, Error> {
    let dimension = start.dimension();
    let mut average = Mat::zeros(dimension, dimension);
    for &(member, share) in members {
        average += gram(member.root(), Par::Seq) * Scale(share);
    }
    let average = Covariance::new("the mean covariance", &average)?;
    let deviations = average.deviations();
    // A step never raises the rank, and the mean has all the rank that the barycenter can have.
    let mut current = if start.is_definite() { start } else { average };
    let (mut change, mut least_change, mut idle) = (0.0, f64::INFINITY, 0);
    // The rounding of one step grows with the length of its sums.
    let rounding = 4.0 * f64::EPSILON * (dimension as f64).sqrt();
    for iteration in 0..MOST_ITERATIONS {
        let align = |&(member, share): &Member<'_>| Alignment::new(&current, member, share);
        let alignments = members.iter().map(align).collect::<Result<Vec<_>, _>>()?;
        let next = Covariance::from_factor(alignment::mean(&alignments, dimension))?;
        // Each coordinate is judged in its own units, so that a small variance converges too.
        let moved = next.matrix() - current.matrix();
        let relative = |i: usize, j: usize| moved[(i, j)].abs() / (deviations[i] * deviations[j]);
        change =
            (0..dimension).flat_map(|i| (0..=i).map(move |j| relative(i, j))).fold(0.0, f64::max);
        idle = if change < least_change { 0 } else { idle + 1 };
        least_change = least_change.min(change);
        current = next;
        if change <= rounding || idle >= IDLE_ITERATIONS && change <= SMALL_CHANGE {
            return Ok(current);
        }
        if iteration < ACCELERATED_ITERATIONS && change > SMALL_CHANGE {
            let settled = alignment::settle(alignments, current.factor().to_owned());
            current = Covariance::from_factor(settled)?;
        }
    }
    Err(Error::NotConverged { change, iterations: MOST_ITERATIONS })
}
