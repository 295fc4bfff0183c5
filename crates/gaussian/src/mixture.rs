use faer::mat::AsMatRef;
use faer::{Col, Mat, MatRef};
use rand::Rng;
use sinkbridge_dense as dense;
use sinkbridge_kernels::{
    Cumulative, Error as InputError, FiniteMeasure, Sample, log_sum_exp, memory,
};

use crate::{Error, Gaussian};

/// A mixture Σ w_i μ_i of Gaussian laws.
#[derive(Clone, Debug, PartialEq)]
pub struct Mixture {
    pub(crate) weights: FiniteMeasure,
    components: Vec<Gaussian>,
}

impl From<Gaussian> for Mixture {
    fn from(law: Gaussian) -> Self {
        Self { weights: FiniteMeasure::point_mass(), components: vec![law] }
    }
}

impl Mixture {
    /// The mixture with shares in proportion to `weights`. Fails on a bad weight, or unless there is
    /// one for each of the `components`, and these have one dimension.
    pub fn new(weights: &[f64], components: Vec<Gaussian>) -> Result<Self, Error> {
        let weights = FiniteMeasure::from_weights(weights)?;
        InputError::check_size("components", "entries", components.len(), weights.states())?;
        let dimension = components[0].dimension();
        for component in &components {
            Error::check_dimension("a component", component.dimension(), dimension)?;
        }
        Ok(Self { weights, components })
    }

    /// The number of coordinates.
    pub fn dimension(&self) -> usize {
        self.components[0].dimension()
    }

    /// The shares w.
    pub fn weights(&self) -> &FiniteMeasure {
        &self.weights
    }

    /// The laws μ_i.
    pub fn components(&self) -> &[Gaussian] {
        &self.components
    }

    /// `count` draws, one in each row. Fails if they cannot be allocated.
    pub fn sample_points<R: Rng + ?Sized>(
        &self,
        count: usize,
        rng: &mut R,
    ) -> Result<Mat<f64>, Error> {
        memory::check_with_copies("the sample", &[count, self.dimension()])?;
        let mut entries = Vec::<f64>::with_capacity(count * self.dimension());
        let components = Cumulative::new(self.weights.probabilities());
        for _ in 0..count {
            sinkbridge_kernels::interruption_point();
            entries.extend(self.components[components.draw(rng)].sample(rng).iter());
        }
        Ok(MatRef::from_row_major_slice(&entries, count, self.dimension()).to_owned())
    }

    /// log(w_i μ_i(x)), with a row for each component and a column for each row x of `points`. Fails
    /// if a component with weight is singular.
    pub fn joint_log_densities(&self, points: impl AsMatRef<T = f64>) -> Result<Mat<f64>, Error> {
        let points = points.as_mat_ref().as_dyn();
        memory::check_with_copies("the densities", &[self.components.len(), points.nrows()])?;
        let mut logs = Mat::full(self.components.len(), points.nrows(), f64::NEG_INFINITY);
        let parts = self.components.iter().zip(self.weights.log_probabilities());
        for (row, (component, weight)) in
            logs.row_iter_mut().zip(parts).filter(|(_, part)| part.1.is_finite())
        {
            sinkbridge_kernels::interruption_point();
            row.iter_mut()
                .zip(component.log_density(points)?)
                .for_each(|(log, density)| *log = weight + density);
        }
        Ok(logs)
    }

    /// The mean of a vector `field` of each component, under the law of the component given each row
    /// of `points`. Fails as `field` does. With several components, it also fails if one with weight is
    /// singular, or if a point is so far away that its log-density overflows.
    pub fn posterior_mean<E: From<Error>>(
        &self,
        points: impl AsMatRef<T = f64>,
        mut field: impl FnMut(usize) -> Result<Mat<f64>, E>,
    ) -> Result<Mat<f64>, E> {
        let points = points.as_mat_ref().as_dyn();
        if self.components.len() == 1 {
            return field(0);
        }
        let posterior = column_shares(self.joint_log_densities(points)?)?;
        let mut mean = Mat::zeros(points.nrows(), points.ncols());
        for (index, _) in
            self.weights.log_probabilities().iter().enumerate().filter(|(_, log)| log.is_finite())
        {
            let shares = Vec::from_iter(posterior.row(index).iter().copied());
            let values = field(index)?;
            dense::check_shape("the field", &values, points.shape()).map_err(Error::from)?;
            mean += dense::scale_rows(&shares, &values);
        }
        Ok(mean)
    }

    /// The score ∇log p at each row of `points`. Fails if a component with weight is singular, or as
    /// [`posterior_mean`](Self::posterior_mean) does.
    pub fn score(&self, points: impl AsMatRef<T = f64>) -> Result<Mat<f64>, Error> {
        let points = points.as_mat_ref().as_dyn();
        self.posterior_mean(points, |index| self.components[index].score(points))
    }

    /// The logarithm of the density at each row of `points`. Fails if a component with weight is
    /// singular.
    pub fn log_density(&self, points: impl AsMatRef<T = f64>) -> Result<Vec<f64>, Error> {
        let logs = self.joint_log_densities(points)?;
        Ok((0..logs.ncols()).map(|j| log_sum_exp(logs.col_as_slice(j).iter().copied())).collect())
    }
}

/// Each column of exp(`logs`) over its sum. Subtracting the logarithm of the sum would not do: far
/// from the components, its rounding error is greater than 1.
pub(crate) fn column_shares(mut logs: Mat<f64>) -> Result<Mat<f64>, Error> {
    for j in 0..logs.ncols() {
        let column = logs.col_as_slice_mut(j);
        let peak = column.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let peak = Error::finite("the distance to the mixture", peak)?;
        column.iter_mut().for_each(|log| *log = (*log - peak).exp());
        let total: f64 = column.iter().sum();
        column.iter_mut().for_each(|weight| *weight /= total);
    }
    Ok(logs)
}

impl Sample for Mixture {
    type Point = Col<f64>;

    fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> Col<f64> {
        self.components[self.weights.sample(rng)].sample(rng)
    }
}
