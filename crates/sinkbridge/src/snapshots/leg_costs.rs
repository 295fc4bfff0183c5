//! The costs between two snapshots, and what their coupling gives in the units of the data.

use faer::mat::AsMatRef;
use faer::{Mat, MatRef};

use crate::gaussian::{Covariance, GaussianKernel};
use crate::kernels::Error as InputError;
use crate::sinkhorn::{
    Costs, Device, Geometry, GeometryOptions, MetricClouds, Moments, PointClouds, Side, Solution,
    Structure, VisitPart,
};
use crate::snapshots::population::bulk_moments;
use crate::snapshots::whitening::Whitening;
use crate::store::fitting_parts::check_whitened;
use crate::{Error, dense};

/// A regression takes this share of the noise as a prior that nothing moves, which serves the directions in which the sources do not vary.
const RIDGE: f64 = 0.01;

/// The costs v·(α + βx − y)' τ⁻¹ (α + βx − y) between two snapshots, for the transition (α, β, τ) of a reference.
/// Here v is the geometric mean of the variances of τ, and the bridge is the solution at ε = 2v.
///
/// Points, maps, covariances and gradients are in the units of the data. The potentials and the figures of a
/// solution are in the units of these costs. The methods that take a [`Solution`] fail as those of a
/// [`Conditional`](crate::sinkhorn::Conditional) do.
#[derive(Clone, Debug)]
pub struct LegCosts {
    points: PointClouds,
    whitened: PointClouds,
    whitening: Whitening,
    /// The sources after the flow of a non-linear drift. The transition then starts from these.
    flowed: Option<PointClouds>,
}

impl LegCosts {
    /// The costs from the rows of `x` to those of `y`. Fails as [`PointClouds::new`] does, if the points lack the
    /// dimension of the `transition`, or if its τ is singular.
    pub fn new(
        [x, y]: [impl AsMatRef<T = f64, Rows = usize, Cols = usize>; 2],
        transition: &GaussianKernel,
    ) -> Result<Self, Error> {
        let (x, y) = (x.as_mat_ref(), y.as_mat_ref());
        transition.noise().require_definite("tau", "a bridge")?;
        let (points, whitening) = (PointClouds::new(x, y)?, Whitening::new(transition));
        let whitened = if whitening.changes_nothing() {
            points.clone()
        } else {
            PointClouds::new(whitening.sources(x)?.as_ref(), whitening.targets(y)?.as_ref())?
        };
        Ok(Self { points, whitened, whitening, flowed: None })
    }

    /// These costs, whose sources are where a flow has taken the `origins`. Fails unless those have their shape.
    pub(crate) fn flowed_from(self, origins: MatRef<'_, f64>) -> Result<Self, Error> {
        dense::check_shape("the sources", origins, self.cloud(Side::Source).shape())?;
        let points = PointClouds::new(origins, self.cloud(Side::Target))?;
        Ok(Self {
            flowed: Some(self.points),
            points,
            whitened: self.whitened,
            whitening: self.whitening,
        })
    }

    /// Where the flow of a non-linear drift takes the sources over the leg, if the reference has one. The [`transition`](Self::transition)
    /// starts from there, and these costs then refuse new sources and gradients.
    pub fn flowed_sources(&self) -> Option<MatRef<'_, f64>> {
        self.flowed.as_ref().map(|clouds| clouds.cloud(Side::Source))
    }

    /// The costs from the [`flowed_sources`](Self::flowed_sources), as if those had been given.
    pub(crate) fn after_flow(&self) -> Self {
        Self {
            points: self.flowed.clone().unwrap_or_else(|| self.points.clone()),
            flowed: None,
            ..self.clone()
        }
    }

    /// The linear kernel that is nearest to the reference on the sources, which have these `shares`.
    pub(crate) fn linear_transition(&self, shares: &[f64]) -> Result<GaussianKernel, Error> {
        let Some(flowed) = self.flowed_sources() else { return Ok(self.transition().clone()) };
        let (sources, noise) = (self.cloud(Side::Source), self.transition().noise());
        let (mean, covariance) = bulk_moments(faer::concat![[sources, flowed]].as_ref(), shares);
        let (size, ridge) = (sources.ncols(), noise.matrix() * RIDGE);
        let spread = Covariance::from_computed(covariance.get(..size, ..size) + &ridge)?;
        let gain =
            spread.inverse_times(covariance.get(..size, size..) + &ridge)?.transpose().to_owned();
        let offset = mean.subrows(size, size) - dense::serial::apply(&gain, mean.subrows(0, size));
        Ok(GaussianKernel::with_noise(offset, gain, noise.clone())?)
    }

    /// Whether these are the plain squared distances between the points.
    fn is_plain(&self) -> bool {
        self.whitening.changes_nothing() && self.flowed.is_none()
    }

    fn require_no_flow(&self) -> Result<(), Error> {
        if self.flowed.is_some() { Err(Error::FlowedSources) } else { Ok(()) }
    }

    /// These costs with the very `whitened` points that a stored solution was found for. Fails with
    /// [`Error::PartsDiffer`] unless they are its own [`whitened`](Self::whitened) points up to rounding.
    pub fn with_whitened(self, whitened: PointClouds) -> Result<Self, Error> {
        check_whitened(&self.whitened, &whitened)?;
        Ok(Self { whitened, ..self })
    }

    /// As [`PointClouds::on`].
    pub fn on(self, device: &Device) -> Self {
        Self { whitened: self.whitened.on(device), ..self }
    }

    /// The points of one `side`, one in each row, as they were given.
    pub fn cloud(&self, side: Side) -> MatRef<'_, f64> {
        self.points.cloud(side)
    }

    /// The points between which these costs are plain squared distances. Only the solver has a use for them.
    pub fn whitened(&self) -> &PointClouds {
        &self.whitened
    }

    /// The transition (α, β, τ) of the reference from the first snapshot to the second.
    pub fn transition(&self) -> &GaussianKernel {
        self.whitening.reference()
    }

    /// The ε = 2v at which the solution is the bridge.
    pub fn epsilon(&self) -> f64 {
        self.whitening.epsilon()
    }

    /// `"sqeuclidean"` if the costs are the plain |x − y|², as for isotropic Brownian motion, and else `"whitened"`.
    pub fn name(&self) -> &'static str {
        if self.is_plain() { "sqeuclidean" } else { "whitened" }
    }

    /// The costs between new `points`, as rows, and the cloud on `side`, for the potentials and the means of a
    /// [`Conditional`](crate::sinkhorn::Conditional). The points default to the cloud on the other side. Fails as
    /// [`MetricClouds::for_new_points`] does.
    pub fn for_new_points(
        &self,
        points: Option<MatRef<'_, f64>>,
        side: Side,
    ) -> Result<MetricClouds, Error> {
        let clouds = MetricClouds::from(self.whitened.clone());
        let Some(points) = points else {
            return Ok(clouds.for_new_points(self.whitened.cloud(side.other()), side)?);
        };
        InputError::check_size("points", "columns", points.ncols(), self.cloud(side).ncols())?;
        let whitened = match side {
            Side::Source => self.whitening.targets(points)?,
            Side::Target => {
                self.require_no_flow()?;
                self.whitening.sources(points)?
            }
        };
        Ok(clouds.for_new_points(whitened.as_ref(), side)?)
    }

    /// The barycentric map of `solution`: the mean partner on `side` of each of `points`, which default to the cloud
    /// on the other side.
    pub fn map(
        &self,
        solution: &Solution,
        points: Option<MatRef<'_, f64>>,
        side: Side,
    ) -> Result<Mat<f64>, Error> {
        let (law, costs) = (solution.conditional(side), self.for_new_points(points, side)?);
        // A map of the whitened points is the faster, but β can lose the digits of the sources.
        Ok(if side == Side::Target || self.is_plain() {
            self.whitening.restore_targets(law.map(&costs)?.as_ref())?
        } else {
            law.means(&costs, self.cloud(side))?
        })
    }

    /// As [`map`](Self::map), with the covariance of each partner.
    pub fn moments(
        &self,
        solution: &Solution,
        points: Option<MatRef<'_, f64>>,
        side: Side,
    ) -> Result<Vec<Moments>, Error> {
        let costs = self.for_new_points(points, side)?;
        Ok(solution.conditional(side).moments(&costs, self.cloud(side))?)
    }

    /// The gradients of the value of `solution` by the sources and by the targets, for a fixed transition.
    pub fn gradients(&self, solution: &Solution) -> Result<[Mat<f64>; 2], Error> {
        self.require_no_flow()?;
        let whitened = MetricClouds::from(self.whitened.clone()).gradients(solution)?;
        Ok(self.whitening.restore_gradients(whitened)?)
    }
}

impl Costs for LegCosts {
    fn shape(&self) -> (usize, usize) {
        self.whitened.shape()
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        self.whitened.visit_rows(rows, visit);
    }

    fn visit_parts(&self, rows: &[usize], visit: VisitPart<'_>) {
        self.whitened.visit_parts(rows, visit);
    }

    fn structure(&self) -> Structure<'_> {
        self.whitened.structure()
    }

    fn geometry(&self, options: GeometryOptions<'_>) -> Option<Box<dyn Geometry + '_>> {
        self.whitened.geometry(options)
    }

    fn visit_definition(&self, visit: &mut dyn FnMut(&[f64])) {
        self.whitened.visit_definition(visit);
    }
}
