//! The stored forms of what a solve is given.

use sinkbridge_kernels::{Error as InputError, Position};
use sinkbridge_stored::{ExtendedReal, Matrix, Vector, stored};

use crate::problem::marginals::Weights;
use crate::{Marginals, Options, Penalty, PointClouds, Side, Start, Totals};

/// How far from 1 stored shares may sum. Rounding moves their total far less, however many they are.
const SHARES_SLACK: f64 = 1e-6;

stored! {
    PointClouds = |clouds| {
        x: Matrix = clouds.cloud(Side::Source),
        y: Matrix = clouds.cloud(Side::Target),
    } => Self::new(x.0.as_ref(), y.0.as_ref())?;

    Weights = |weights| {
        shares: Vector = &weights.shares,
        total: f64 = weights.total,
        normalized_from: Option<f64> = weights.normalized_from,
    } => {
        InputError::check_weights("shares", Position::of_vector(&shares.0))?;
        let sum: f64 = shares.0.iter().sum();
        InputError::check_scalar("the sum of the shares", sum, "1", (sum - 1.0).abs() <= SHARES_SLACK)?;
        InputError::check_positive("total", total)?;
        InputError::check_positive("normalized_from", normalized_from.unwrap_or(total))?;
        Self { shares: shares.0, total, normalized_from }
    };

    Penalty = |penalty| {
        source: ExtendedReal = penalty.source,
        target: ExtendedReal = penalty.target,
        relative: bool = penalty.relative,
    } => Self { source: source.0, target: target.0, relative };

    Marginals = |marginals| {
        source: Weights = marginals.source.clone(),
        target: Weights = marginals.target.clone(),
        penalty: Penalty = marginals.penalty,
        symmetric: bool = marginals.mirrored,
    } => {
        penalty.check()?;
        Self { mirrored: symmetric && source == target, source, target, penalty }
    };

    Totals = |totals| {
        within: Option<ExtendedReal> = match *totals {
            Totals::Within(gap) => Some(ExtendedReal(gap)),
            Totals::Normalize => None,
        },
    } => within.map_or(Self::Normalize, |gap| Self::Within(gap.0));

    Start = |start| {
        stage_epsilon: Option<f64> = start.epsilon,
        potential: Vector = &start.potential,
    } => {
        stage_epsilon.map(|epsilon| InputError::check_positive("stage_epsilon", epsilon)).transpose()?;
        InputError::check_values("potential", Position::of_vector(&potential.0), "finite", f64::is_finite)?;
        Self { potential: potential.0, epsilon: stage_epsilon }
    };

    Options = |options| {
        epsilon: Option<ExtendedReal> = options.epsilon.map(ExtendedReal),
        tolerance: ExtendedReal = options.tolerance,
        max_iterations: usize = options.max_iterations,
        memory: usize = options.memory,
        start: Option<Start> = options.start.clone(),
    } => {
        let epsilon = epsilon.map(|epsilon| epsilon.0);
        let options = Self { epsilon, tolerance: tolerance.0, max_iterations, memory, start };
        options.check(options.start.as_ref().map_or(0, |start| start.potential.len()))?;
        options
    };
}
