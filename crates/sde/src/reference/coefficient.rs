use std::fmt;
use std::sync::Arc;

use faer::{Col, Mat};
use sinkbridge_dense::{MatrixError, check_matrix, check_shape};
use sinkbridge_gaussian::Covariance;

use crate::{CallbackError, Error};

/// A coefficient of a diffusion: a constant, or a function of time.
#[derive(Clone)]
pub enum Coefficient<T> {
    /// A value that is the same at all times.
    Constant(T),
    /// A function of time. It may jump, but must be finite on each closed span that is asked for.
    Function(Arc<dyn Fn(f64) -> Result<T, CallbackError> + Send + Sync>),
}

impl<T> Coefficient<T> {
    /// The coefficient that `function` gives at each time.
    pub fn varying(
        function: impl Fn(f64) -> Result<T, CallbackError> + Send + Sync + 'static,
    ) -> Self {
        Self::Function(Arc::new(function))
    }

    /// The coefficient with `convert` applied to its values. Fails if that does on a constant.
    pub fn try_map<U>(
        self,
        convert: impl Fn(T) -> Result<U, Error> + Send + Sync + 'static,
    ) -> Result<Coefficient<U>, Error>
    where
        T: 'static,
    {
        Ok(match self {
            Self::Constant(value) => Coefficient::Constant(convert(value)?),
            Self::Function(function) => {
                Coefficient::varying(move |time| Ok(convert(function(time)?)?))
            }
        })
    }

    /// What `read` makes of the value at `time`. Fails, calling it `name`, if the function does.
    pub fn read<U>(
        &self,
        name: &'static str,
        time: f64,
        read: impl FnOnce(&T) -> U,
    ) -> Result<U, Error> {
        match self {
            Self::Constant(value) => Ok(read(value)),
            Self::Function(function) => match function(time) {
                Ok(value) => Ok(read(&value)),
                Err(cause) => Err(Error::Function { function: name, time, cause }),
            },
        }
    }

    pub(super) fn constant(&self) -> Option<&T> {
        match self {
            Self::Constant(value) => Some(value),
            Self::Function(_) => None,
        }
    }

    pub(super) fn check(&self, name: &'static str, dimension: usize) -> Result<(), MatrixError>
    where
        T: Fits,
    {
        self.constant().map_or(Ok(()), |value| value.check(name, dimension))
    }

    pub(super) fn at(&self, name: &'static str, time: f64, dimension: usize) -> Result<T, Error>
    where
        T: Fits + Clone,
    {
        match self {
            Self::Constant(value) => Ok(value.clone()),
            Self::Function(function) => function(time)
                .and_then(|value| Ok(value.check(name, dimension).map(|()| value)?))
                .map_err(|cause| Error::Function { function: name, time, cause }),
        }
    }
}

impl<T> From<T> for Coefficient<T> {
    fn from(value: T) -> Self {
        Self::Constant(value)
    }
}

impl<T: fmt::Debug> fmt::Debug for Coefficient<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(value) => value.fmt(f),
            Self::Function(_) => f.write_str("a function of time"),
        }
    }
}

/// A value that must be finite and have the dimension of the state.
pub(super) trait Fits {
    fn check(&self, name: &'static str, dimension: usize) -> Result<(), MatrixError>;
}

impl Fits for Mat<f64> {
    fn check(&self, name: &'static str, dimension: usize) -> Result<(), MatrixError> {
        check_matrix(name, self, (dimension, dimension))
    }
}

impl Fits for Col<f64> {
    fn check(&self, name: &'static str, dimension: usize) -> Result<(), MatrixError> {
        check_matrix(name, self.as_mat(), (dimension, 1))
    }
}

impl Fits for Covariance {
    fn check(&self, name: &'static str, dimension: usize) -> Result<(), MatrixError> {
        check_shape(name, self.matrix(), (dimension, dimension))
    }
}
