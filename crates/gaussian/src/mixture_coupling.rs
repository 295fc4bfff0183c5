//! Couplings of two mixtures, made of the bridges between their components (G12).

use faer::mat::AsMatRef;
use faer::{Col, Mat, MatRef, Par};
use rand::Rng;
use sinkbridge_dense::{self as dense, scale_columns, scale_rows};
use sinkbridge_kernels::{
    Coupling, Cumulative, Error as InputError, FiniteMeasure, Position, Sample, Transition, memory,
};

use crate::{Bridge, Error, GaussianKernel, Mixture};

/// How far, in L1, the marginals of a given λ may be from the weights. It admits a rounding to `f32`.
const MARGINAL_SLACK: f64 = 1e-6;

/// How far a given cost may be from the entropy of its bridge, relative to 1 plus that entropy. It is far
/// above rounding, so that a cost from another machine fits.
const COST_SLACK: f64 = 1e-6;

/// The bridge P_ij from each component of one mixture to each of another, with its cost C_ij.
#[derive(Clone, Debug)]
pub struct ComponentBridges {
    source: Mixture,
    target: Mixture,
    /// The bridges, source by source.
    bridges: Vec<Bridge>,
    costs: Mat<f64>,
}

/// The coupling P = Σ λ_ij P_ij. It has exactly the two mixtures as its marginals, but is in general
/// not their bridge.
#[derive(Clone, Debug)]
pub struct MixtureCoupling {
    parts: ComponentBridges,
    weights: Mat<f64>,
}

impl ComponentBridges {
    /// The bridges from the components of `source` to those of `target`, for the `reference` θ.
    ///
    /// Fails as [`Bridge::new`] does, or if a component of `target` is singular, since its cost would
    /// be infinite.
    pub fn new(
        source: &Mixture,
        target: &Mixture,
        reference: &GaussianKernel,
        par: Par,
    ) -> Result<Self, Error> {
        let (sources, targets) = (source.components(), target.components());
        let (mut bridges, mut costs) = (Vec::new(), Mat::zeros(sources.len(), targets.len()));
        for (i, from) in sources.iter().enumerate() {
            for (j, to) in targets.iter().enumerate() {
                sinkbridge_kernels::interruption_point();
                to.covariance().require_definite("a covariance of the target", "a finite cost")?;
                let bridge = Bridge::new(from, to, reference, par)?;
                costs[(i, j)] = bridge.entropy()?;
                bridges.push(bridge);
            }
        }
        Ok(Self { source: source.clone(), target: target.clone(), bridges, costs })
    }

    /// The entropic costs C_ij.
    pub fn costs(&self) -> MatRef<'_, f64> {
        self.costs.as_ref()
    }

    /// The coupling with the `weights` λ. Fails unless their row and column sums are the weights of
    /// the two mixtures within 1e-6. What they miss is made up, so that the marginals are exact.
    pub fn couple(self, weights: impl AsMatRef<T = f64>) -> Result<MixtureCoupling, Error> {
        let weights = weights.as_mat_ref().as_dyn();
        self.check_weights(weights)?;
        let (rows, columns) =
            (self.source.weights().probabilities(), self.target.weights().probabilities());

        // The rounding of Altschuler, Weed and Rigollet (2017) scales down what is over, and pairs what is
        // then short independently.
        let caps = |matrix: MatRef<'_, f64>, aims: &[f64]| -> Vec<f64> {
            matrix.row_iter().zip(aims).map(|(row, aim)| (aim / row.sum()).min(1.0)).collect()
        };
        let weights = scale_rows(&caps(weights, &rows), weights);
        let weights = scale_columns(&weights, &caps(weights.transpose(), &columns));
        let (rows, columns) =
            (shortfalls(weights.as_ref(), &rows), shortfalls(weights.transpose(), &columns));
        let short = rows.iter().map(|row| row.max(0.0)).sum::<f64>().max(f64::MIN_POSITIVE);
        let entry =
            |i: usize, j: usize| weights[(i, j)] + rows[i].max(0.0) / short * columns[j].max(0.0);
        Ok(MixtureCoupling { weights: Mat::from_fn(rows.len(), columns.len(), entry), parts: self })
    }

    /// Fails unless the row and column sums of the `weights` λ are the weights of the two mixtures.
    fn check_weights(&self, weights: MatRef<'_, f64>) -> Result<(), Error> {
        dense::check_shape("lambda", weights, self.costs.shape())?;
        InputError::check_weights("lambda", Position::of_matrix(weights))?;
        let rows = shortfalls(weights, &self.source.weights().probabilities());
        let columns = shortfalls(weights.transpose(), &self.target.weights().probabilities());
        let error: f64 = rows.iter().chain(&columns).map(|gap| gap.abs()).sum();
        let (name, is_near) = ("the marginal error of lambda", error <= MARGINAL_SLACK);
        Ok(InputError::check_scalar(name, error, "at most 1e-6", is_near)?)
    }
}

/// How far the sum of each row of `matrix` falls short of its one of `aims`.
fn shortfalls(matrix: MatRef<'_, f64>, aims: &[f64]) -> Vec<f64> {
    matrix.row_iter().zip(aims).map(|(row, aim)| aim - row.sum()).collect()
}

impl MixtureCoupling {
    /// The coupling whose `bridges`, `costs` and `weights` were found earlier. Fails unless the bridges join
    /// the components under one reference, the costs are their entropies, and the weights have the right sums.
    pub fn from_parts(
        [source, target]: [Mixture; 2],
        bridges: Vec<Bridge>,
        costs: Mat<f64>,
        weights: Mat<f64>,
    ) -> Result<Self, Error> {
        let shape = (source.components().len(), target.components().len());
        InputError::check_size("the bridges", "entries", bridges.len(), shape.0 * shape.1)?;
        dense::check_shape("the costs", &costs, shape)?;
        for (index, bridge) in bridges.iter().enumerate() {
            let (i, j) = (index / shape.1, index % shape.1);
            let joins = bridge.source().agrees_with(&source.components()[i])
                && bridge.target().agrees_with(&target.components()[j])
                && bridge.reference().agrees_with(bridges[0].reference(), bridge.source());
            Error::check_part("a bridge", "between its two components, for one reference", joins)?;
            let entropy = bridge.entropy()?;
            let is_entropy = (costs[(i, j)] - entropy).abs() / (1.0 + entropy) <= COST_SLACK;
            Error::check_part("a cost", "the entropy of its bridge", is_entropy)?;
        }
        let parts = ComponentBridges { source, target, bridges, costs };
        parts.check_weights(weights.as_ref())?;
        Ok(Self { parts, weights })
    }

    /// The first marginal.
    pub fn source(&self) -> &Mixture {
        &self.parts.source
    }

    /// The second marginal.
    pub fn target(&self) -> &Mixture {
        &self.parts.target
    }

    /// The reference θ.
    pub fn reference(&self) -> &GaussianKernel {
        self.parts.bridges[0].reference()
    }

    /// The weights λ_ij.
    pub fn weights(&self) -> MatRef<'_, f64> {
        self.weights.as_ref()
    }

    /// The entropic costs C_ij.
    pub fn costs(&self) -> MatRef<'_, f64> {
        self.parts.costs()
    }

    /// Each λ_ij with its bridge P_ij, source by source.
    pub fn components(&self) -> impl Iterator<Item = (f64, &Bridge)> {
        self.weights.row_iter().flat_map(|row| row.iter().copied()).zip(&self.parts.bridges)
    }

    /// Σ λ_ij C_ij, which bounds H(P | μ×K_θ), and so the entropy of the true bridge.
    pub fn entropy_bound(&self) -> f64 {
        Mat::from_fn(self.weights.nrows(), self.weights.ncols(), |i, j| {
            self.weights[(i, j)] * self.parts.costs[(i, j)]
        })
        .sum()
    }

    /// A target for each row of `points`. Fails if a component of the source is singular.
    pub fn step_points<R: Rng + ?Sized>(
        &self,
        points: impl AsMatRef<T = f64>,
        rng: &mut R,
    ) -> Result<Mat<f64>, Error> {
        let points = points.as_mat_ref().as_dyn();
        let logs = self.source().joint_log_densities(points)?;
        let mut targets = Mat::zeros(points.nrows(), self.target().dimension());
        for (i, point) in points.row_iter().enumerate() {
            sinkbridge_kernels::interruption_point();
            let row = FiniteMeasure::from_log_weights(logs.col_as_slice(i))?.sample(rng);
            let target = self.draw_kernel(row, rng).step(&point.transpose().to_owned(), rng)?;
            targets.row_mut(i).copy_from(target.transpose());
        }
        Ok(targets)
    }

    /// The kernel of a target for the source component `row`.
    fn draw_kernel<R: Rng + ?Sized>(&self, row: usize, rng: &mut R) -> &GaussianKernel {
        let column = Cumulative::new(self.weights.row(row).iter().copied()).draw(rng);
        self.parts.bridges[row * self.weights.ncols() + column].kernel()
    }
}

impl Transition for MixtureCoupling {
    type Point = Col<f64>;
    type Error = Error;

    /// Draws Y given X = `state`. Fails if a component of the source is singular.
    fn step<R: Rng + ?Sized>(&self, state: &Col<f64>, rng: &mut R) -> Result<Col<f64>, Error> {
        Ok(self.step_points(state.transpose().as_mat(), rng)?.row(0).transpose().to_owned())
    }
}

impl Coupling for MixtureCoupling {
    type Point = Col<f64>;
    type Error = Error;

    fn sample_pairs<R: Rng + ?Sized>(
        &self,
        count: usize,
        rng: &mut R,
    ) -> Result<Vec<(Col<f64>, Col<f64>)>, Error> {
        let numbers = self.source().dimension() + self.target().dimension();
        memory::check_objects("the sample", count, numbers)?;
        let mut pairs = Vec::with_capacity(count);
        let rows = Cumulative::new(self.source().weights().probabilities());
        for _ in 0..count {
            sinkbridge_kernels::interruption_point();
            let row = rows.draw(rng);
            let start = self.source().components()[row].sample(rng);
            let end = self.draw_kernel(row, rng).step(&start, rng)?;
            pairs.push((start, end));
        }
        Ok(pairs)
    }
}
