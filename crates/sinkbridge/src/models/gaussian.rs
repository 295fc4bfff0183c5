//! Linear-Gaussian models as people write them, with a number in place of a vector or a matrix.

use faer::{Col, Mat};

use crate::dense::{add_to_diagonal, check_shape};
use crate::gaussian::{Covariance, Error, Gaussian, GaussianKernel};
use crate::kernels::Error as InputError;

/// A vector or matrix in full, or a number: a constant vector, or that multiple of the identity.
#[derive(Clone, Debug, PartialEq)]
pub enum Shorthand<T> {
    /// The number.
    Scalar(f64),
    /// The vector or matrix.
    Full(T),
}

impl<T> Shorthand<T> {
    fn full(&self) -> Option<&T> {
        match self {
            Self::Scalar(_) => None,
            Self::Full(full) => Some(full),
        }
    }
}

impl Shorthand<Col<f64>> {
    /// The length, if it is given in full.
    pub fn rows(&self) -> Option<usize> {
        self.full().map(Col::nrows)
    }

    /// The vector, with `size` entries if it is a number.
    pub fn expand(self, size: usize) -> Col<f64> {
        match self {
            Self::Scalar(value) => Col::full(size, value),
            Self::Full(vector) => vector,
        }
    }

    /// The law with this mean and `covariance`, which errors call by `names`. Two numbers make a law of the
    /// dimension `size`. Fails if one is bad, or if they do not fit.
    pub fn into_law(
        self,
        covariance: Shorthand<Mat<f64>>,
        names: [&'static str; 2],
        size: usize,
    ) -> Result<Gaussian, Error> {
        let size = self.rows().or(covariance.rows()).unwrap_or(size);
        Gaussian::with_covariance(
            names[0],
            self.expand(size),
            covariance.into_covariance(names[1], size)?,
        )
    }
}

impl Shorthand<Mat<f64>> {
    /// The number of rows, if it is given in full.
    pub fn rows(&self) -> Option<usize> {
        self.full().map(Mat::nrows)
    }

    /// The number of columns, if it is given in full.
    pub fn columns(&self) -> Option<usize> {
        self.full().map(Mat::ncols)
    }

    /// The matrix, with `size` rows and columns if it is a number.
    pub fn expand(self, size: usize) -> Mat<f64> {
        match self {
            Self::Scalar(value) => add_to_diagonal(Mat::zeros(size, size), value),
            Self::Full(matrix) => matrix,
        }
    }

    /// The covariance of the dimension `size`. Fails, calling it `name`, if it is not one.
    pub fn into_covariance(self, name: &'static str, size: usize) -> Result<Covariance, Error> {
        match self {
            Self::Scalar(variance) => Covariance::isotropic(name, size, variance),
            Self::Full(matrix) => {
                check_shape(name, matrix.as_ref(), (size, size))?;
                Covariance::new(name, matrix.as_ref())
            }
        }
    }
}

/// θ = (α, β, τ). The default is (0, I, I).
#[derive(Clone, Debug, PartialEq)]
pub struct KernelModel {
    /// The offset α.
    pub alpha: Shorthand<Col<f64>>,
    /// The gain β.
    pub beta: Shorthand<Mat<f64>>,
    /// The noise τ.
    pub tau: Shorthand<Mat<f64>>,
}

impl Default for KernelModel {
    fn default() -> Self {
        Self {
            alpha: Shorthand::Scalar(0.0),
            beta: Shorthand::Scalar(1.0),
            tau: Shorthand::Scalar(1.0),
        }
    }
}

impl KernelModel {
    /// The kernel between the dimensions of `source` and `target`, where they are known. What
    /// nothing settles has the dimension 1. Fails, naming the matrix, if one is bad or does not fit.
    pub fn build(
        self,
        source: Option<usize>,
        target: Option<usize>,
    ) -> Result<GaussianKernel, Error> {
        let target = target
            .or(self.beta.rows())
            .or(source)
            .or(self.alpha.rows())
            .or(self.tau.rows())
            .unwrap_or(1);
        let source = source.or(self.beta.columns()).unwrap_or(target);
        if self.beta.full().is_none() {
            // A number keeps the dimension, and is not at fault if the two differ.
            InputError::check_size("the target", "dimensions", target, source)?;
        }
        let noise = self.tau.into_covariance("tau", target)?;
        let gain = self.beta.expand(target);
        check_shape("beta", gain.as_ref(), (target, source))?;
        GaussianKernel::with_noise(self.alpha.expand(target), gain, noise)
    }
}

/// A Gaussian bridge problem, under the names of G5.
#[derive(Clone, Debug, PartialEq)]
pub struct GaussianModel {
    /// The mean m of the source.
    pub m: Shorthand<Col<f64>>,
    /// The covariance σ of the source.
    pub sigma: Shorthand<Mat<f64>>,
    /// The mean m̄ of the target.
    pub m_bar: Shorthand<Col<f64>>,
    /// The covariance σ̄ of the target.
    pub sigma_bar: Shorthand<Mat<f64>>,
    /// The reference θ.
    pub reference: KernelModel,
}

impl GaussianModel {
    /// The source, the target and the reference. Fails, naming the matrix, if one is bad or does
    /// not fit.
    pub fn build(self) -> Result<(Gaussian, Gaussian, GaussianKernel), Error> {
        let known =
            (self.m.rows().or(self.sigma.rows()), self.m_bar.rows().or(self.sigma_bar.rows()));
        for (argument, size) in [("m", known.0), ("m_bar", known.1)] {
            if size == Some(0) {
                return Err(InputError::Empty { argument }.into());
            }
        }
        for (name, covariance, size) in
            [("sigma", &self.sigma, known.0), ("sigma_bar", &self.sigma_bar, known.1)]
        {
            if let (Some(matrix), Some(size)) = (covariance.full(), size) {
                check_shape(name, matrix.as_ref(), (size, size))?;
            }
        }
        let reference = self.reference.build(known.0, known.1)?;
        let source = self.m.into_law(self.sigma, ["m", "sigma"], reference.source_dimension())?;
        let target = self.m_bar.into_law(
            self.sigma_bar,
            ["m_bar", "sigma_bar"],
            reference.target_dimension(),
        )?;
        Ok((source, target, reference))
    }
}
