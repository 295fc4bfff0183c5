//! Dynamic bridges between data sets.

use std::ops::ControlFlow;

use faer::{Mat, MatRef};

use crate::gaussian::GaussianKernel;
use crate::kernels::{DiscreteCoupling, Error as InputError, FiniteMeasure};
use crate::legs::prepare;
use crate::sde::{CloudLeg, DynamicBridge, LinearSde};
use crate::sinkhorn::{Options, PointClouds, Progress, Solution, Totals};
use crate::whitening::Whitening;
use crate::{Error, NoiseShape};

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
    /// The reference diffusion. The default is Brownian motion whose noise has the `shape`, and the geometric
    /// mean ε/(2Δt), for the mean time Δt between snapshots. That ε is the one of `solver`, or else the mean of the
    /// legs' defaults, tripled if the noise is shaped, and then bounded in each direction by the variance of the data.
    pub reference: Option<LinearSde>,
    /// The default is [`NoiseShape::Root`], or isotropic if `solver` gives ε.
    pub shape: Option<NoiseShape>,
    /// Multiplies the noise. The default is 1, and [`choose_noise`](crate::choose_noise) compares others.
    pub noise_factor: f64,
    /// What to do about the totals of the weights.
    pub totals: Totals,
    /// The settings of each solve. It may give ε only if there is no `reference`. A warm start
    /// serves the first leg.
    pub solver: Options,
}

impl Default for BridgeOptions {
    fn default() -> Self {
        Self {
            reference: None,
            shape: None,
            noise_factor: 1.0,
            totals: Totals::EQUAL,
            solver: Options::default(),
        }
    }
}

impl BridgeOptions {
    /// The reference that these give or imply for `snapshots`. Fails on bad input, as [`bridge_snapshots`] does.
    pub fn reference_for(&self, snapshots: &[Snapshot<'_>]) -> Result<LinearSde, Error> {
        Ok(prepare(snapshots, self)?.1)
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
    /// τ. For isotropic Brownian motion they are the plain |x − y|².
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
/// Fails unless there are two or more snapshots at rising times; if τ is singular over a leg; or with
/// [`Error::Leg`] if one has bad input or does not converge.
pub fn bridge_snapshots(
    snapshots: &[Snapshot<'_>],
    options: &BridgeOptions,
) -> Result<CloudBridge, Error> {
    bridge_snapshots_observed(snapshots, options, |_, _| ControlFlow::Continue(()))
}

/// As [`bridge_snapshots`], calling `observer` with the index of the leg after each iteration. It cancels by
/// returning `Break`.
pub fn bridge_snapshots_observed(
    snapshots: &[Snapshot<'_>],
    options: &BridgeOptions,
    mut observer: impl FnMut(usize, &Progress) -> ControlFlow<()>,
) -> Result<CloudBridge, Error> {
    let (legs, reference) = prepare(snapshots, options)?;
    let times: Vec<f64> = snapshots.iter().map(|snapshot| snapshot.time).collect();
    DynamicBridge::new(reference, &times, |index, kernel| {
        let leg = legs[index].pose(index, &kernel, &options.solver)?;
        let solution = leg.solve(|state| observer(index, state))?;
        cloud_leg(legs[index].ends.map(|end| end.points), kernel, (leg.costs, solution))
    })
}

/// The bridge through the `clouds` at `times`, from the [`costs`](CloudCoupling::costs) and the
/// [`solution`](CloudCoupling::solution) of each of its `legs`. It solves nothing, and fails unless they fit.
pub fn bridge_from_solutions(
    reference: LinearSde,
    times: &[f64],
    clouds: &[MatRef<'_, f64>],
    legs: &[(PointClouds, Solution)],
) -> Result<CloudBridge, Error> {
    InputError::check_size("the clouds", "entries", clouds.len(), times.len())?;
    InputError::check_size("the clouds", "entries", clouds.len(), legs.len() + 1)?;
    for (costs, solution) in legs {
        solution.plan(costs)?;
    }
    DynamicBridge::new(reference, times, |index, kernel| {
        cloud_leg([clouds[index], clouds[index + 1]], kernel, legs[index].clone())
    })
}

fn cloud_leg(
    points: [MatRef<'_, f64>; 2],
    kernel: GaussianKernel,
    solved: (PointClouds, Solution),
) -> Result<CloudLeg<CloudCoupling>, Error> {
    Ok(CloudLeg::new(CloudCoupling::new(points, &Whitening::new(&kernel), solved)?, kernel)?)
}

impl CloudCoupling {
    fn new(
        points: [MatRef<'_, f64>; 2],
        whitening: &Whitening,
        (costs, solution): (PointClouds, Solution),
    ) -> Result<Self, Error> {
        let given = solution.given();
        // The solver's kernel lacks the constant of the density, and its plan may have any mass.
        let shift = whitening.log_normalizer() - given.mass().ln();
        let potentials = solution.bridge_potentials();
        let log_scalings = [
            potentials.source.iter().map(|potential| shift - potential).collect(),
            potentials.target.iter().map(|potential| -potential).collect(),
        ];
        let law = |shares| FiniteMeasure::new(shares);
        let marginals = [law(given.source_shares())?, law(given.target_shares())?];
        Ok(Self {
            points: points.map(|points| points.to_owned()),
            marginals,
            log_scalings,
            costs,
            solution,
        })
    }
}
