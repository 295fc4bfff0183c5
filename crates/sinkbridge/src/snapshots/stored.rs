//! The stored forms of the legs between snapshots, and of their options.

use sinkbridge_stored::{ExtendedReal, Matrix, stored};

use crate::gaussian::GaussianKernel;
use crate::sde::LinearSde;
use crate::sinkhorn::{Options, Penalty, PointClouds, Side, Solution, Totals};
use crate::store::fitting_parts::check_solution;
use crate::{BridgeOptions, ChosenNoise, CloudCoupling, Estimate, LegCosts, NoiseShape};

stored! {
    // The whitened points are stored too. Whitening again could round otherwise, and the plan would then miss its sums.
    LegCosts = |costs| {
        x: Matrix = costs.cloud(Side::Source),
        y: Matrix = costs.cloud(Side::Target),
        transition: GaussianKernel = costs.transition().clone(),
        whitened: PointClouds = costs.whitened().clone(),
        #[serde(default)]
        flowed: Option<Matrix> = costs.flowed_sources().map(Matrix::from),
    } => {
        let starts = flowed.as_ref().unwrap_or(&x).0.as_ref();
        let costs = Self::new([starts, y.0.as_ref()], &transition)?.with_whitened(whitened)?;
        if flowed.is_some() { costs.flowed_from(x.0.as_ref())? } else { costs }
    };

    CloudCoupling = |coupling| {
        costs: LegCosts = coupling.leg_costs().clone(),
        solution: Solution = coupling.solution().clone(),
    } => {
        check_solution(&solution, costs.whitened(), costs.transition())?;
        if solution.penalty() != Penalty::EXACT {
            return Err("a leg is unbalanced, as only that of a time course may be".into());
        }
        Self::new(costs, solution)?
    };

    BridgeOptions = |options| {
        reference: Option<LinearSde> = options.reference.clone(),
        shape: Option<String> = options.shape.map(|shape| shape.name().to_owned()),
        noise_factor: ExtendedReal = options.noise_factor,
        totals: Totals = options.totals,
        solver: Options = options.solver.clone(),
    } => {
        let shape = shape.as_deref().map(str::parse::<NoiseShape>).transpose()?;
        Self { reference, shape, noise_factor: noise_factor.0, totals, solver, ..Self::default() }
    };

    ChosenNoise = |noise| {
        shape: String = noise.shape.name(),
        factor: f64 = noise.level.factor,
        range: [ExtendedReal; 2] = noise.level.range.map(ExtendedReal),
    } => Self { shape: shape.parse()?, level: Estimate { factor, range: range.map(|end| end.0) } };
}
