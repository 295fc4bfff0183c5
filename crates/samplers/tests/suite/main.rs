//! The tests of the samplers, in one binary.
#![cfg(test)]

mod bad_input;
mod chains;
mod gibbs;
mod invariance;
mod mixing;

use sinkbridge_gaussian::Covariance;
use sinkbridge_samplers::Curvature;

/// The potential that is the sum of `term` over the coordinates. It gives a value and its derivative.
fn separable(term: impl Fn(f64) -> (f64, f64) + Sync) -> impl Fn(&[f64], &mut [f64]) -> f64 + Sync {
    move |point, gradient| {
        let mut total = 0.0;
        for (x, slope) in point.iter().zip(gradient) {
            let value;
            (value, *slope) = term(*x);
            total += value;
        }
        total
    }
}

fn scalar_bounds(dimension: usize, lower: f64, upper: f64) -> Curvature {
    let bound = |value| Covariance::isotropic("bound", dimension, value).unwrap();
    Curvature { lower: bound(lower), upper: bound(upper) }
}
