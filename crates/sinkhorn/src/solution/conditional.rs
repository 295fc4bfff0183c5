//! A solution at points outside its sample.

use faer::{Col, Mat, MatRef};
use rayon::prelude::*;
use sinkbridge_kernels::Error as InputError;
use sinkbridge_simd::Softmax;

use crate::parallel::uses_threads;
use crate::problem::centring::Centred;
use crate::problem::marginals::{Weights, log_scalings};
use crate::{
    Costs, Error, Iterate, Marginals, Metric, MetricClouds, Moments, PointClouds, Side, Solution,
    Structure, geometry_of,
};

/// The queries that one thread takes at a time.
const BLOCK: usize = 64;

/// The law of one member of a pair given the other, which may be any point x. For the target it has the
/// weights b_j exp((g_j − C(x, y_j))/ε).
///
/// Its methods take `costs` with a row for each new point and a column for each point of its side, such as
/// [`MetricClouds::for_new_points`]. They fail if these have another number of columns, if one is NaN, if the
/// solution has no plan, or with [`Error::TooFar`]. A point with no allowed partner has the potential 0, and
/// moments that are NaN.
#[derive(Clone, Copy, Debug)]
pub struct Conditional<'a> {
    solution: &'a Solution,
    side: Side,
}

impl Solution {
    /// The law of the member on `side`.
    pub fn conditional(&self, side: Side) -> Conditional<'_> {
        Conditional { solution: self, side }
    }
}

impl<'a> Conditional<'a> {
    /// The law of the centred solution if there is one, and `costs` centred to match.
    pub(crate) fn centred<'c>(
        &self,
        costs: &'c dyn Costs,
    ) -> (Conditional<'a>, Centred<&'c dyn Costs>) {
        let (solution, costs) = self.solution.centred_towards(self.side, costs);
        (solution.conditional(self.side), costs)
    }

    /// The potential of the other side at each new point: f for the law of the target.
    pub fn potentials(&self, costs: &dyn Costs) -> Result<Vec<f64>, Error> {
        let Solution { relaxed, marginals, epsilon, .. } = self.solution;
        let other = self.side.other() as usize;
        let (damping, offset) = match relaxed {
            Some(relaxed) => {
                (relaxed.given.penalty.dampings(*epsilon)[other], relaxed.offsets[other])
            }
            None => (1.0, -epsilon * marginals.target.total.ln()),
        };
        Ok(self
            .soft_minima(costs)?
            .iter()
            .map(|minimum| if minimum.is_nan() { 0.0 } else { damping * minimum + offset })
            .collect())
    }

    /// The mean of `values`, which have a row for each point of this side, given each new point. Fails unless
    /// they are finite.
    pub fn means(&self, costs: &dyn Costs, values: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        let (law, costs) = &self.centred(costs);
        let extended = law.extended(costs)?;
        let (live, means) =
            extended.plan(costs).and_then(|plan| Ok((plan.sources(), plan.means(values)?)))?;
        if live.iter().all(|&row| means.row(row).is_all_finite()) {
            Ok(means)
        } else {
            Err(Error::TooFar)
        }
    }

    /// As [`means`](Self::means), with the covariances.
    pub fn moments(
        &self,
        costs: &dyn Costs,
        values: MatRef<'_, f64>,
    ) -> Result<Vec<Moments>, Error> {
        let (law, costs) = &self.centred(costs);
        let (extended, width) = (law.extended(costs)?, values.ncols());
        let mut live = extended.plan(costs)?.moments(values)?.into_iter();
        let own = |&share: &f64| match share > 0.0 {
            true => live.next().filter(|moments| moments.mean.is_all_finite()).ok_or(Error::TooFar),
            false => Ok(Moments {
                mean: Col::full(width, f64::NAN),
                covariance: Mat::full(width, width, f64::NAN),
            }),
        };
        extended.marginals.source_shares().iter().map(own).collect()
    }

    /// The barycentric map: the [`means`](Self::means) of the points of this side.
    pub fn map(&self, costs: &MetricClouds) -> Result<Mat<f64>, Error> {
        let points = costs.cloud(Side::Target);
        let (law, centred) = self.centred(costs);
        let (Metric::SquaredEuclidean, Structure::Clouds(clouds)) =
            (costs.metric(), centred.structure())
        else {
            return self.means(costs, points);
        };
        let means = law.by_softmax(clouds, |softmax, sharpness, queries| {
            let mut means = vec![0.0; queries.len()];
            softmax.means(sharpness, queries, &mut means);
            means
        })?;
        let centre = centred.column_centre();
        Ok(Mat::from_fn(costs.shape().0, points.ncols(), |i, k| {
            means[i * points.ncols() + k] + centre.map_or(0.0, |centre| centre[k])
        }))
    }

    /// The shares of this side, and the potential that goes with them.
    fn own(&self, costs: &dyn Costs) -> Result<[&[f64]; 2], Error> {
        let Solution { marginals, source_potential, target_potential, .. } = self.solution;
        let potential = [source_potential, target_potential][self.side as usize];
        self.solution.check_has_plan()?;
        InputError::check_size("the costs", "columns", costs.shape().1, potential.len())?;
        Ok([&marginals.side(self.side).shares, potential])
    }

    /// −ε log Σ of the weights of the law, for each new point.
    pub(crate) fn soft_minima(&self, costs: &dyn Costs) -> Result<Vec<f64>, Error> {
        let epsilon = self.solution.epsilon;
        if let Structure::Clouds(clouds) = costs.structure() {
            return self.by_softmax(clouds, |softmax, sharpness, queries| {
                let mut minima = Vec::new();
                softmax.rows(sharpness, queries, |_, row| minima.push(-epsilon * row.log_sum()));
                minima
            });
        }
        let ([shares, potential], marginals) = (self.own(costs)?, self.marginals(costs)?);
        let mut geometry = geometry_of(costs, Some(epsilon), 0);
        match geometry.survey(&marginals) {
            Ok(_) | Err(Error::Infeasible { .. }) => {}
            Err(error) => return Err(error),
        }
        let iterate = Iterate::new(epsilon, [marginals.source_shares(), shares], potential);
        Ok(geometry.exact_pass(iterate)?.source_potential)
    }

    /// Equal weights on the new points, and the shares of this side.
    fn marginals(&self, costs: &dyn Costs) -> Result<Marginals, Error> {
        let target = Weights::of_shares(self.own(costs)?[0].to_vec(), 1.0);
        Ok(Marginals { target, ..Marginals::uniform(costs.shape().0, 1)? })
    }

    /// A state whose plan has the laws as its rows. It solves nothing: its columns are arbitrary.
    fn extended(&self, costs: &dyn Costs) -> Result<Solution, Error> {
        let (mut marginals, source_potential) = (self.marginals(costs)?, self.soft_minima(costs)?);
        let stranded =
            marginals.source.shares.iter_mut().zip(&source_potential).filter(|(_, f)| f.is_nan());
        stranded.for_each(|(share, _)| *share = 0.0);
        Ok(Solution {
            marginals,
            source_potential,
            target_potential: self.own(costs)?[1].to_vec(),
            relaxed: None,
            centred: None,
            row_error: f64::INFINITY,
            history: Vec::new(),
            checksums: None,
            ..*self.solution
        })
    }

    /// What `read` finds for each block of the new points, given point by point.
    fn by_softmax(
        &self,
        clouds: &PointClouds,
        read: impl Fn(&Softmax, f64, &[f64]) -> Vec<f64> + Sync,
    ) -> Result<Vec<f64>, Error> {
        let ([shares, potential], sharpness) = (self.own(clouds)?, self.solution.epsilon.recip());
        let log_weights = log_scalings(shares, potential, sharpness);
        let (queries, points) = (clouds.coordinates(Side::Source), clouds.cloud(Side::Target));
        let softmax =
            Softmax::new(&log_weights, points.ncols(), |point, axis| points[(point, axis)]);
        let block = |queries| {
            sinkbridge_kernels::interruption_point();
            read(&softmax, sharpness, queries)
        };
        let size = BLOCK * points.ncols();
        finite(if uses_threads(clouds.shape()) {
            queries.par_chunks(size).flat_map_iter(block).collect()
        } else {
            queries.chunks(size).flat_map(block).collect()
        })
    }
}

fn finite(values: Vec<f64>) -> Result<Vec<f64>, Error> {
    if values.iter().all(|value| value.is_finite()) { Ok(values) } else { Err(Error::TooFar) }
}
