//! The costs between two snapshots, and what their coupling gives in the units of the data.

use faer::mat::AsMatRef;
use faer::{Mat, MatRef};

use crate::Error;
use crate::gaussian::GaussianKernel;
use crate::kernels::Error as InputError;
use crate::sinkhorn::{
    Costs, Device, Geometry, GeometryOptions, MetricClouds, Moments, PointClouds, Side, Solution,
    Structure, VisitPart,
};
use crate::snapshots::whitening::Whitening;
use crate::store::fitting_parts::check_whitened;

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
        Ok(Self { points, whitened, whitening })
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
        if self.whitening.changes_nothing() { "sqeuclidean" } else { "whitened" }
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
            Side::Target => self.whitening.sources(points)?,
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
        Ok(if side == Side::Target || self.whitening.changes_nothing() {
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
