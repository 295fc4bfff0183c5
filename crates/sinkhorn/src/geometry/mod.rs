//! The seam between the solver and its back ends.
//!
//! A *geometry* is a way of summing over all the pairs of sources and targets. Everything else, from the driver to
//! the divergence and the barycenter, is written once on top of the [`Geometry`] trait.

mod coarse;
pub(crate) mod lattice;
mod log_kernel;
pub(crate) mod minima;
mod newton;
mod pass;
pub mod remote;
mod scalings;
pub(crate) mod separable;
pub(crate) mod sparse;
mod survey;
pub(crate) mod tiled;
pub(crate) mod tiling;

pub use coarse::Coarse;
pub(crate) use coarse::{ACCURATE_SPREAD, LEAST_GAIN, USEFUL_SPREAD};
use faer::{Mat, MatRef};
pub use log_kernel::LogKernel;
pub use newton::{NewtonSteps, NewtonSystem, PassReport, Selection, SparsePlan};
pub use pass::{ExactPass, Iterate, PassSums};
use survey::PartialSurvey;
pub use survey::Survey;
use tiled::Tiled;

use crate::{Costs, Error, Marginals, Side, Solution};

/// What the solver tells [`Costs::geometry`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct GeometryOptions<'a> {
    /// The ε of the problem, if it is known yet. Passes may also come at larger values.
    pub epsilon: Option<f64>,
    /// The most bytes to spend on a stored kernel.
    pub memory: usize,
    /// The points that the geometry must subtract from the sources and from the targets. They are given only to
    /// costs whose structure is [`Clouds`](crate::Structure::Clouds), and only if the clouds lie far apart.
    pub centres: Option<[&'a [f64]; 2]>,
}

impl GeometryOptions<'_> {
    pub(crate) fn new(epsilon: Option<f64>, memory: usize) -> Self {
        Self { epsilon, memory, centres: None }
    }
}

/// The geometry that `costs` choose, or else the tiled one.
pub(crate) fn geometry_of(
    costs: &dyn Costs,
    epsilon: Option<f64>,
    memory: usize,
) -> Box<dyn Geometry + '_> {
    let chosen = costs.geometry(GeometryOptions::new(epsilon, memory));
    chosen.unwrap_or_else(|| Box::new(Tiled::new(costs, memory)))
}

/// A way of making passes over the pairs. Costs offer one through [`Costs::geometry`], and then work in every call
/// of this crate. The example `line_geometry` of the crate `sinkbridge` defines one.
///
/// Only the first two methods are required. The others have defaults that read the rows of the costs, or that do
/// without. A geometry that cannot go on, such as a remote one, returns [`Error::geometry`].
pub trait Geometry: Send {
    /// The costs that this geometry sums over.
    fn costs(&self) -> &dyn Costs;

    /// The pass that checks a result. It must use the true costs, in `f64`.
    fn exact_pass(&mut self, iterate: Iterate<'_>) -> Result<ExactPass, Error>;

    /// The pass of one iteration. It may use a kernel that is rounded to `f32`.
    fn pass(&mut self, iterate: Iterate<'_>) -> Result<PassSums, Error> {
        Ok(self.exact_pass(iterate)?.sums)
    }

    /// The marginal error below which the sums of the last pass were mostly noise, or 0 if they were as good as `f64` allows. The
    /// driver goes on from there with exact passes, which may change no entry.
    fn noise(&self) -> f64 {
        0.0
    }

    /// Checks that the costs are valid and that each point with weight has a partner, and finds their scale.
    fn survey(&mut self, marginals: &Marginals) -> Result<Survey, Error> {
        Survey::of_rows(self.costs(), marginals)
    }

    /// For each target j among `targets`, −ε log Σ_i a_i exp((f_i − C_ij)/ε), or NaN if it has no allowed source.
    /// The driver asks this only for targets that have no weight, to give them their potential.
    fn soft_column_minima(
        &mut self,
        epsilon: f64,
        source_weights: &[f64],
        source_potential: &[f64],
        targets: &[usize],
    ) -> Result<Vec<f64>, Error> {
        minima::of_rows(self.costs(), epsilon, source_weights, source_potential, targets)
    }

    /// The product of `operand` with the plan P of `solution`. It has a row for each point on `side`, so it is
    /// P·`operand` for the sources and P'·`operand` for the targets. With `None`, the caller forms P row by row.
    fn product(
        &mut self,
        _solution: &Solution,
        _side: Side,
        _operand: MatRef<'_, f64>,
    ) -> Result<Option<Mat<f64>>, Error> {
        Ok(None)
    }

    /// The mean of `values`, which have a row for each target, under each row of the plan of `iterate`. With
    /// `None`, the caller gets the means from an exact pass and a [`product`](Self::product).
    fn means(
        &mut self,
        _iterate: Iterate<'_>,
        _values: MatRef<'_, f64>,
    ) -> Result<Option<Mat<f64>>, Error> {
        Ok(None)
    }

    /// For costs between clouds, the gradients of the cost by each source and by each target, summed under the plan of
    /// `solution`. They are taken at these `points`, which have lost no centre. With `None`, the caller forms the plan row by row.
    fn gradients(
        &mut self,
        _solution: &Solution,
        _points: [MatRef<'_, f64>; 2],
    ) -> Result<Option<[Mat<f64>; 2]>, Error> {
        Ok(None)
    }

    /// The row and column sums of the plan of `solution`, over its total mass. Each exponent is (f + g − C)/ε, in
    /// which f + g is exact if `exact_sums` is set, and else rounded to `f64`.
    ///
    /// The driver asks for these sums only if the rounding of the potentials could decide its verdict. With `None`,
    /// a bound on that rounding decides.
    fn plan_marginals(
        &mut self,
        _solution: &Solution,
        _exact_sums: bool,
    ) -> Result<Option<[Vec<f64>; 2]>, Error> {
        Ok(None)
    }

    /// The means to make Newton steps, which speed up a solve at a small ε.
    fn newton(&mut self) -> Option<&mut dyn NewtonSteps> {
        None
    }

    /// A coarse version of the problem at `epsilon`, if there is one that saves work. The driver then makes no
    /// survey, so a geometry may offer it only if all its costs are finite.
    fn coarsened(&self, _marginals: &Marginals, _epsilon: f64) -> Option<Box<dyn Coarse>> {
        None
    }
}
