//! A solution at points outside its sample.

use faer::mat::AsMatRef;
use faer::{Col, Mat, MatRef};
use rand::Rng;
use rayon::prelude::*;
use sinkbridge_kernels::{Error as InputError, memory};
use sinkbridge_simd::Softmax;

use crate::exact::{self, Vertex};
use crate::geometry::geometry_of;
use crate::geometry::lattice::{Lattice, READING_ACCURACY};
use crate::parallel::uses_threads;
use crate::problem::centring::Centred;
use crate::problem::marginals::{Weights, log_scalings};
use crate::solution::plan::check_operand;
use crate::{
    Costs, Error, Geometry, GeometryOptions, Iterate, LogKernel, Marginals, Metric, MetricClouds,
    Moments, PointClouds, Side, Solution, Start, Structure,
};

/// The queries that one thread takes at a time.
const BLOCK: usize = 64;

/// The law of one member of a pair given the other, which may be any point x. For the target it has the
/// weights b_j exp((g_j − C(x, y_j))/ε). At ε = 0 a point has the row of the plan that the nearest point of the sample has. Where the costs
/// do not tell which that is, as a matrix does not, a new point goes to the target with the least C − g.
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
    /// The potential of the other side at each new point: f for the law of the target.
    pub fn potentials(&self, costs: &dyn Costs) -> Result<Vec<f64>, Error> {
        let Solution { relaxed, marginals, epsilon, .. } = self.solution;
        let other = self.side.other();
        let (damping, offset) = match relaxed {
            Some(relaxed) => {
                (relaxed.given.penalty.dampings(*epsilon)[other], relaxed.offsets[other])
            }
            None => (1.0, -epsilon * marginals.target.total.ln()),
        };
        let minima = self.law(costs)?.soft_minima(costs)?;
        Ok(minima
            .iter()
            .map(|minimum| if minimum.is_nan() { 0.0 } else { damping * minimum + offset })
            .collect())
    }

    /// The mean of `values`, which have a row for each point of this side, given each new point. Fails unless
    /// they are finite.
    pub fn means(
        &self,
        costs: &dyn Costs,
        values: impl AsMatRef<T = f64>,
    ) -> Result<Mat<f64>, Error> {
        let (law, costs) = self.centred(costs)?;
        law.means(&costs, values.as_mat_ref().as_dyn())
    }

    /// As [`means`](Self::means), with the covariances.
    pub fn moments(
        &self,
        costs: &dyn Costs,
        values: impl AsMatRef<T = f64>,
    ) -> Result<Vec<Moments>, Error> {
        let ((law, costs), values) = (self.centred(costs)?, values.as_mat_ref().as_dyn());
        let (extended, width) = (law.extended(&costs)?, values.ncols());
        let mut live = extended.plan(&costs)?.moments(values)?.into_iter();
        let of_point = |&share: &f64| match share > 0.0 {
            true => live.next().filter(|moments| moments.mean.is_all_finite()).ok_or(Error::TooFar),
            false => Ok(Moments {
                mean: Col::full(width, f64::NAN),
                covariance: Mat::full(width, width, f64::NAN),
            }),
        };
        extended.marginals.source_shares().iter().map(of_point).collect()
    }

    /// One point of this side for each new point, drawn from its law. Fails too if one has no allowed partner.
    pub fn sample<R: Rng + ?Sized>(
        &self,
        costs: &dyn Costs,
        rng: &mut R,
    ) -> Result<Vec<usize>, Error> {
        let (law, costs) = self.centred(costs)?;
        law.extended(&costs)?.plan(&costs)?.sample_partners(rng)
    }

    /// The barycentric map: the [`means`](Self::means) of the points of this side. On the globe they are the means of their directions.
    pub fn map(&self, costs: &MetricClouds) -> Result<Mat<f64>, Error> {
        let (law, centred) = self.centred(costs)?;
        law.map(costs, &centred)
    }

    /// The law in the centred solution if there is one, and `costs` centred to match.
    fn centred<C: Costs>(&self, costs: C) -> Result<(Law<'a>, Centred<C>), Error> {
        let (solution, costs) = self.solution.centred_towards(self.side, costs);
        Ok((solution.conditional(self.side).law(&costs)?, costs))
    }

    /// Fails unless the solution has a plan, and `costs` have a column for each point of this side.
    fn law(&self, costs: &dyn Costs) -> Result<Law<'a>, Error> {
        let Solution { marginals, source_potential, target_potential, epsilon, .. } = self.solution;
        let potential = [source_potential, target_potential][self.side];
        self.solution.check_has_plan()?;
        InputError::check_size("the costs", "columns", costs.shape().1, potential.len())?;
        let (shares, accuracy) = (&marginals.side(self.side).shares, self.solution.marginal_error);
        let exact = self.solution.vertex.as_deref().map(|vertex| (*self, vertex));
        Ok(Law { epsilon: *epsilon, shares, potential, accuracy, exact })
    }
}

/// For each row of some costs, the law on their columns that has the weights `shares`·exp((`potential` − C)/ε).
pub(crate) struct Law<'a> {
    epsilon: f64,
    shares: &'a [f64],
    potential: &'a [f64],
    /// A relative error in the weights that is known to be harmless.
    accuracy: f64,
    /// The law and the plan that stand for those weights at ε = 0.
    exact: Option<(Conditional<'a>, &'a Vertex)>,
}

impl<'a> Law<'a> {
    /// The law that each row has in the plan of `iterate`.
    pub(crate) fn of(iterate: Iterate<'a>) -> Self {
        Self {
            epsilon: iterate.epsilon,
            shares: iterate.target_weights,
            potential: iterate.target_potential,
            accuracy: iterate.accuracy,
            exact: None,
        }
    }

    pub(crate) fn means(
        &self,
        costs: &dyn Costs,
        values: MatRef<'_, f64>,
    ) -> Result<Mat<f64>, Error> {
        let (rows, columns) = costs.shape();
        check_operand("values", values, columns)?;
        if let Some(mut geometry) = self.geometry(costs) {
            memory::check_with_copies("the means", &[rows + columns, values.ncols()])?;
            if let Some(means) = geometry.means(self.iterate(&self.marginals(costs)?), values)? {
                return Ok(means);
            }
        }
        let extended = self.extended(costs)?;
        let plan = extended.plan(costs)?;
        let means = plan.means(values)?;
        if plan.sources().iter().all(|&row| means.row(row).is_all_finite()) {
            Ok(means)
        } else {
            Err(Error::TooFar)
        }
    }

    /// The means of the targets of the `given` costs, where the law belongs to those costs once they are `centred`.
    pub(crate) fn map(
        &self,
        given: &MetricClouds,
        centred: &Centred<impl Costs>,
    ) -> Result<Mat<f64>, Error> {
        let points = given.cloud(Side::Target);
        let (Metric::SquaredEuclidean, Structure::Clouds(clouds), true) =
            (given.metric(), centred.structure(), given.device().is_cpu() && self.exact.is_none())
        else {
            return given.mean_targets(|values| self.means(centred, values));
        };
        let means = match self.lattice(clouds) {
            Some((lattice, logs)) => finite(lattice.map(&logs))?,
            None => self.by_softmax(clouds, |softmax, sharpness, queries| {
                let mut means = vec![0.0; queries.len()];
                softmax.means(sharpness, queries, &mut means);
                means
            })?,
        };
        let centre = centred.column_centre();
        Ok(Mat::from_fn(given.shape().0, points.ncols(), |i, k| {
            means[i * points.ncols() + k] + centre.map_or(0.0, |centre| centre[k])
        }))
    }

    /// For each row, −ε log of the sum of its weights.
    fn soft_minima(&self, costs: &dyn Costs) -> Result<Vec<f64>, Error> {
        let epsilon = self.epsilon;
        if self.exact.is_some() {
            return Ok(self.extended(costs)?.source_potential);
        }
        if let (Structure::Clouds(clouds), None) = (costs.structure(), self.geometry(costs)) {
            if let Some((mut lattice, logs)) = self.lattice(clouds) {
                let log_sums = lattice.log_sums(epsilon, Side::Source, &logs);
                return finite(log_sums.iter().map(|log_sum| -epsilon * log_sum).collect());
            }
            return self.by_softmax(clouds, |softmax, sharpness, queries| {
                let mut minima = Vec::new();
                softmax.rows(sharpness, queries, |_, row| minima.push(-epsilon * row.log_sum()));
                minima
            });
        }
        let (marginals, mut geometry) =
            (self.marginals(costs)?, geometry_of(costs, Some(epsilon), 0));
        // The survey refuses bad costs. A point without a partner is no error here.
        match geometry.survey(&marginals) {
            Ok(_) | Err(Error::Infeasible { .. }) => {}
            Err(error) => return Err(error),
        }
        let minima = geometry.exact_pass(self.iterate(&marginals))?.source_potential;
        InputError::check_size(
            "the geometry's potential",
            "entries",
            minima.len(),
            costs.shape().0,
        )?;
        Ok(minima)
    }

    /// The lattice for `clouds` if that is faster than direct sums, and the logarithms of the weights of the columns.
    fn lattice(&self, clouds: &PointClouds) -> Option<(Lattice, Vec<f64>)> {
        let lattice = Lattice::for_reading(clouds, self.epsilon, self.accuracy, 1)?;
        Some((lattice, log_scalings(self.shares, self.potential, self.epsilon.recip())))
    }

    /// The geometry that `costs` bring, if any.
    fn geometry<'c>(&self, costs: &'c dyn Costs) -> Option<Box<dyn Geometry + 'c>> {
        costs.geometry(GeometryOptions::new(Some(self.epsilon), 0)).filter(|_| self.exact.is_none())
    }

    /// Equal weights on the rows, and the shares on the columns.
    fn marginals(&self, costs: &dyn Costs) -> Result<Marginals, Error> {
        let target = Weights::of_shares(self.shares.to_vec(), 1.0);
        Ok(Marginals { target, ..Marginals::uniform(costs.shape().0, 1)? })
    }

    fn iterate<'m>(&'m self, marginals: &'m Marginals) -> Iterate<'m> {
        let weights = [marginals.source_shares(), self.shares];
        let accuracy = READING_ACCURACY.min(self.accuracy);
        Iterate { accuracy, ..Iterate::new(self.epsilon, weights, self.potential) }
    }

    /// A state whose plan has the laws as its rows. It solves nothing: its column sums are arbitrary.
    fn extended(&self, costs: &dyn Costs) -> Result<Solution, Error> {
        let (vertex, source_potential) = match self.exact {
            Some((Conditional { solution, side }, vertex)) => {
                exact::extend(solution, vertex, side, costs)
                    .map(|(vertex, minima)| (Some(vertex.into()), minima))?
            }
            None => (None, self.soft_minima(costs)?),
        };
        let mut marginals = self.marginals(costs)?;
        let stranded =
            marginals.source.shares.iter_mut().zip(&source_potential).filter(|(_, f)| f.is_nan());
        stranded.for_each(|(share, _)| *share = 0.0);
        let start = Start::from_parts(self.potential.to_vec(), self.epsilon);
        let state = Solution::unchecked(&marginals, start, self.epsilon, Vec::new());
        Ok(Solution {
            source_potential,
            vertex,
            row_error: f64::INFINITY,
            marginal_error: self.accuracy,
            ..state
        })
    }

    /// What `read` finds for each block of the new points, which it is given point by point.
    fn by_softmax(
        &self,
        clouds: &PointClouds,
        read: impl Fn(&Softmax, f64, &[f64]) -> Vec<f64> + Sync,
    ) -> Result<Vec<f64>, Error> {
        let sharpness = self.epsilon.recip();
        let log_weights = log_scalings(self.shares, self.potential, sharpness);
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

impl PointClouds {
    /// For each source, the mean of the targets under the weights exp(`log_weights` − C/`epsilon`), each right to a relative 1e-9. It takes
    /// linear time, and is `None` unless the clouds are so large, and have so few dimensions, that this is faster than direct sums.
    pub fn means_by_lattice(&self, log_weights: &[f64], epsilon: f64) -> Option<Mat<f64>> {
        let lattice = Lattice::for_reading(self, epsilon, READING_ACCURACY, 1)
            .filter(|_| log_weights.len() == self.shape().1)?;
        let means = finite(lattice.map(log_weights)).ok()?;
        Some(MatRef::from_row_major_slice(&means, self.shape().0, self.dimension()).to_owned())
    }
}

fn finite(values: Vec<f64>) -> Result<Vec<f64>, Error> {
    if values.iter().all(|value| value.is_finite()) { Ok(values) } else { Err(Error::TooFar) }
}
