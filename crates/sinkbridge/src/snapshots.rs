//! Dynamic bridges between data sets.

use std::ops::ControlFlow;

use faer::{Mat, MatRef};

use crate::Error;
use crate::gaussian::GaussianKernel;
use crate::kernels::{DiscreteCoupling, Error as InputError, FiniteMeasure};
use crate::sde::{self, CloudLeg, DynamicBridge, LinearSde};
use crate::sinkhorn::{
    self, Costs, Geometry, Marginals, Options, PointClouds, Progress, Solution, Tiled, Totals,
    solve_observed,
};
use crate::whitening::Whitening;

/// A population that was measured at one time.
#[derive(Clone, Copy, Debug)]
pub struct Snapshot<'a> {
    /// When.
    pub time: f64,
    /// A point in each row.
    pub points: MatRef<'a, f64>,
    /// A weight for each point. The default is uniform, with total 1.
    pub weights: Option<&'a [f64]>,
}

/// The settings of [`bridge_snapshots`].
#[derive(Clone, Debug)]
pub struct BridgeOptions {
    /// The reference diffusion. The default is Brownian motion with the noise ε/(2Δt), for the mean
    /// time Δt between snapshots, and the ε of `solver` or else the mean of the legs' defaults.
    pub reference: Option<LinearSde>,
    /// What to do about the totals of the weights.
    pub totals: Totals,
    /// The settings of each solve. It may give ε only if there is no `reference`. A warm start
    /// serves the first leg.
    pub solver: Options,
}

impl Default for BridgeOptions {
    fn default() -> Self {
        Self { reference: None, totals: Totals::EQUAL, solver: Options::default() }
    }
}

/// The bridge through some snapshots.
pub type CloudBridge = DynamicBridge<CloudLeg<CloudCoupling>>;

/// The static bridge between two snapshots.
#[derive(Clone, Debug)]
pub struct CloudCoupling {
    points: [Mat<f64>; 2],
    marginals: [FiniteMeasure; 2],
    log_scalings: [Vec<f64>; 2],
    costs: PointClouds,
    solution: Solution,
}

impl CloudCoupling {
    /// The costs v·|α + βx − y|² in the norm of τ⁻¹, where v is the geometric mean of the variances of
    /// τ. For Brownian motion they are the plain |x − y|².
    pub fn costs(&self) -> &PointClouds {
        &self.costs
    }

    /// The solution for those costs, at ε = 2v.
    pub fn solution(&self) -> &Solution {
        &self.solution
    }
}

impl DiscreteCoupling for CloudCoupling {
    fn points(&self) -> [MatRef<'_, f64>; 2] {
        self.points.each_ref().map(Mat::as_ref)
    }

    fn marginals(&self) -> [&FiniteMeasure; 2] {
        self.marginals.each_ref()
    }

    fn log_scalings(&self) -> [&[f64]; 2] {
        self.log_scalings.each_ref().map(Vec::as_slice)
    }
}

/// The most likely evolution through `snapshots` under one reference diffusion.
///
/// `observer` is called with the index of the leg after each iteration, and can cancel. Fails unless
/// there are two or more snapshots at rising times; if τ is singular over a leg; or with
/// [`Error::Leg`] if one has bad input or does not converge.
pub fn bridge_snapshots(
    snapshots: &[Snapshot<'_>],
    options: &BridgeOptions,
    mut observer: impl FnMut(usize, &Progress) -> ControlFlow<()>,
) -> Result<CloudBridge, Error> {
    let times: Vec<f64> = snapshots.iter().map(|snapshot| snapshot.time).collect();
    sde::check_schedule(&times)?;
    let legs = snapshots.array_windows().map(|pair| Problem::new(pair, options.totals));
    let legs: Vec<Problem<'_>> = legs.collect::<Result<_, _>>()?;

    let dimension = snapshots[0].points.ncols();
    let reference = match (&options.reference, options.solver.epsilon) {
        (Some(_), Some(_)) => return Err(Error::TwoReferences),
        (Some(reference), None) => reference.clone(),
        (None, epsilon) => {
            let epsilons = legs.iter().map(|leg| epsilon.map_or_else(|| leg.default_epsilon(), Ok));
            let total: f64 = epsilons.sum::<Result<_, _>>()?;
            InputError::check_positive("epsilon", epsilon.unwrap_or(total))?;
            LinearSde::brownian(dimension, total / (2.0 * (times[legs.len()] - times[0])))?
        }
    };
    InputError::check_size("the reference", "dimensions", reference.dimension(), dimension)?;
    DynamicBridge::new(reference, &times, |index, kernel| {
        let start = options.solver.start.clone().filter(|_| index == 0);
        let solver = Options { start, ..options.solver.clone() };
        let coupling = legs[index].solve(&kernel, solver, |progress| observer(index, progress))?;
        Ok(CloudLeg::new(coupling, kernel)?)
    })
}

/// One leg, checked.
struct Problem<'a> {
    ends: [Snapshot<'a>; 2],
    marginals: Marginals,
}

fn failure(
    [from, to]: &[Snapshot<'_>; 2],
    costs: Option<PointClouds>,
    cause: sinkhorn::Error,
) -> Error {
    Error::Leg { start: from.time, end: to.time, costs: costs.map(Box::new), cause: cause.into() }
}

impl<'a> Problem<'a> {
    fn new(ends: &[Snapshot<'a>; 2], totals: Totals) -> Result<Self, Error> {
        let [from, to] = ends;
        let shape = PointClouds::new(from.points, to.points).map(|costs| costs.shape());
        let marginals =
            shape.and_then(|shape| Marginals::with_totals(shape, from.weights, to.weights, totals));
        Ok(Self { ends: *ends, marginals: marginals.map_err(|cause| failure(ends, None, cause))? })
    }

    fn default_epsilon(&self) -> Result<f64, Error> {
        let costs = PointClouds::new(self.ends[0].points, self.ends[1].points)?;
        Ok(Tiled::new(&costs, 0).default_epsilon(&self.marginals)?)
    }

    fn solve(
        &self,
        kernel: &GaussianKernel,
        options: Options,
        observer: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<CloudCoupling, Error> {
        let (points, whitening) =
            (self.ends.map(|end| end.points.to_owned()), Whitening::new(kernel));
        let (x, y) =
            (whitening.sources(points[0].as_ref())?, whitening.targets(points[1].as_ref())?);
        let costs = PointClouds::new(x.as_ref(), y.as_ref())
            .map_err(|cause| failure(&self.ends, None, cause))?;
        let options = Options { epsilon: Some(whitening.epsilon()), ..options };
        let solution = match solve_observed(&costs, &self.marginals, &options, observer) {
            Ok(solution) => solution,
            Err(cause) => return Err(failure(&self.ends, Some(costs), cause)),
        };

        // The solver's kernel lacks the constant of the density, and its plan may have any mass.
        let shift = whitening.log_normaliser() - self.marginals.mass().ln();
        let potentials = solution.bridge_potentials();
        let log_scalings = [
            potentials.source.iter().map(|potential| shift - potential).collect(),
            potentials.target.iter().map(|potential| -potential).collect(),
        ];
        let law = |shares| FiniteMeasure::new(shares);
        let marginals =
            [law(self.marginals.source_shares())?, law(self.marginals.target_shares())?];
        Ok(CloudCoupling { points, marginals, log_scalings, costs, solution })
    }
}
