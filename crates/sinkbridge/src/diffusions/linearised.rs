//! The bridge of a diffusion between two clouds, in the linear noise approximation.

use faer::{Mat, MatRef};
use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};

use crate::Error;
use crate::kernels::Coupling;
use crate::sde::{Drift, Paths, Sde};
use crate::sinkhorn::{self, CostMatrix, Marginals, Options, Solution, solve};
use crate::snapshots::population::rows_of;

/// The approximation is checked along so many paths, which tell its error to within a few tenths of itself.
const CHECKED_PATHS: usize = 256;

/// The bridge between two clouds in any dimension, for an [`Sde`] whose drift is nearly linear over the region that the paths from one
/// source explore. It is exact for a linear drift, and holds a cost for each pair.
#[derive(Clone, Debug)]
pub struct LinearisedBridge {
    clouds: [Mat<f64>; 2],
    horizon: f64,
    costs: Mat<f64>,
    solution: Solution,
    error: f64,
}

sinkbridge_stored::stored! {
    LinearisedBridge = |bridge| {
        clouds: [sinkbridge_stored::Matrix; 2] = bridge.clouds.each_ref().map(|cloud| cloud.as_ref().into()),
        horizon: f64 = bridge.horizon,
        costs: sinkbridge_stored::Matrix = bridge.costs.as_ref(),
        solution: Solution = bridge.solution.clone(),
        error: f64 = bridge.error,
    } => {
        check_fit(&clouds.each_ref().map(|cloud| cloud.0.as_ref()), costs.0.as_ref(), &solution)?;
        Self { clouds: clouds.map(|cloud| cloud.0), horizon, costs: costs.0, solution, error }
    };
}

impl LinearisedBridge {
    /// The bridge of the `reference` from the rows of the first of `clouds` at the time 0 to those of the second at the `horizon`.
    ///
    /// Fails as [`Sde::linearised_costs`] and [`solve`] do, if the `options` give an ε or the marginals a penalty, or if the
    /// [error](Sde::linearisation_error) of the approximation is too large.
    pub fn new(
        reference: &Sde<impl Drift>,
        clouds: [MatRef<'_, f64>; 2],
        marginals: &Marginals,
        horizon: f64,
        options: &Options,
    ) -> Result<Self, Error> {
        if options.epsilon.is_some() {
            return Err(Error::TwoReferences);
        }
        let costs = reference.linearised_costs(clouds, horizon)?;
        let solution = solve(
            &CostMatrix::new(&costs)?,
            marginals,
            &Options { epsilon: Some(1.0), ..options.clone() },
        )?;
        Self::from_solution(reference, clouds, horizon, costs, solution)
    }

    /// As [`new`](Self::new), from the `solution` at ε = 1 for the [`costs`](Sde::linearised_costs) of the reference.
    pub fn from_solution(
        reference: &Sde<impl Drift>,
        clouds: [MatRef<'_, f64>; 2],
        horizon: f64,
        costs: Mat<f64>,
        solution: Solution,
    ) -> Result<Self, Error> {
        check_fit(&clouds, costs.as_ref(), &solution)?;
        let bridge = Self {
            clouds: clouds.map(|cloud| cloud.to_owned()),
            horizon,
            costs,
            solution,
            error: 0.0,
        };
        // The seed is fixed, so that the same input is always accepted or always refused.
        let rng = &mut ChaCha8Rng::seed_from_u64(0);
        let error =
            reference.linearisation_error(bridge.sample_ends(CHECKED_PATHS, rng)?, horizon, rng)?;
        Ok(Self { error, ..bridge })
    }

    /// The costs of the [`solution`](Self::solution): −log of the approximate density of each transition.
    pub fn costs(&self) -> MatRef<'_, f64> {
        self.costs.as_ref()
    }

    /// The number of coordinates of a point.
    pub fn dimension(&self) -> usize {
        self.clouds[0].ncols()
    }

    /// The coupling.
    pub fn solution(&self) -> &Solution {
        &self.solution
    }

    /// The [error](Sde::linearisation_error) of the approximation along the paths of this bridge.
    pub fn linearisation_error(&self) -> f64 {
        self.error
    }

    /// The states of `count` independent paths at `times`, for the `reference` that it was made with. Fails as [`Sde::join`] does.
    pub fn sample_paths<R: Rng + ?Sized>(
        &self,
        reference: &Sde<impl Drift>,
        times: &[f64],
        count: usize,
        rng: &mut R,
    ) -> Result<Paths, Error> {
        Ok(reference.join(self.sample_ends(count, rng)?, self.horizon, times, rng)?)
    }

    /// The two ends of `count` pairs that are drawn from the coupling.
    pub fn sample_ends<R: Rng + ?Sized>(
        &self,
        count: usize,
        rng: &mut R,
    ) -> Result<[Mat<f64>; 2], Error> {
        let (sources, targets): (Vec<_>, Vec<_>) = self
            .solution
            .plan(&CostMatrix::new(&self.costs)?)?
            .sample_pairs(count, rng)?
            .into_iter()
            .unzip();
        Ok([rows_of(self.clouds[0].as_ref(), &sources), rows_of(self.clouds[1].as_ref(), &targets)])
    }
}

/// Fails unless the `solution` is a balanced one at ε = 1, and it and the `costs` have the sizes of the `clouds`.
fn check_fit(
    clouds: &[MatRef<'_, f64>; 2],
    costs: MatRef<'_, f64>,
    solution: &Solution,
) -> Result<(), sinkhorn::Error> {
    let shape = (clouds[0].nrows(), clouds[1].nrows());
    let fits = [costs.shape(), solution.given().shape()] == [shape; 2]
        && solution.epsilon() == 1.0
        && solution.penalty() == sinkhorn::Penalty::EXACT;
    if fits {
        Ok(())
    } else {
        Err(sinkhorn::Error::Unsupported(
            "the coupling of a bridge must be balanced, at epsilon 1, and between its clouds",
        ))
    }
}
