//! The plane on which a cloud in many dimensions is best drawn.

use faer::{Mat, MatRef, Par, Row};

use crate::kernels::Error as InputError;
use crate::{Error, dense};

/// The first two principal components of some points.
#[derive(Clone, Debug)]
pub struct PrincipalPlane {
    /// The two axes, as columns of length 1. One along which no point varies may be 0.
    pub axes: Mat<f64>,
    /// The share of the variance along each axis.
    pub shares: [f64; 2],
}

impl PrincipalPlane {
    /// The plane of `points`, one in each row. Fails if they are empty or not finite, or if their sum overflows.
    pub fn new(points: MatRef<'_, f64>, par: Par) -> Result<Self, Error> {
        let (count, dimension) = points.shape();
        if count == 0 || dimension == 0 {
            return Err(InputError::Empty { argument: "points" }.into());
        }
        dense::check_finite("points", points)?;
        let centre = Row::from_fn(dimension, |axis| points.col(axis).sum() / count as f64);
        let offsets = Mat::from_fn(count, dimension, |i, j| points[(i, j)] - centre[j]);
        let offsets = &offsets / offsets.norm_max().max(f64::MIN_POSITIVE);

        // With fewer points than coordinates, their products with each other make the smaller matrix.
        let is_wide = count < dimension;
        let products =
            dense::gram(if is_wide { offsets.as_ref() } else { offsets.transpose() }, par);
        let eigen = dense::symmetric_eigen("the covariance", products.as_ref(), par)?;
        let total = eigen.values.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let mut plane = Self { axes: Mat::zeros(dimension, 2), shares: [0.0; 2] };
        let leading = eigen.values.iter().zip(eigen.vectors.col_iter()).rev().take(2);
        for (index, (value, vector)) in leading.enumerate().filter(|(_, mode)| *mode.0 > 0.0) {
            let axis = if is_wide {
                dense::serial::apply(offsets.transpose(), vector)
            } else {
                vector.to_owned()
            };
            plane.axes.col_mut(index).copy_from(&axis / axis.norm_l2().max(f64::MIN_POSITIVE));
            plane.shares[index] = value / total;
        }
        Ok(plane)
    }

    /// What to write along each axis.
    pub fn labels(&self) -> [String; 2] {
        [0, 1].map(|axis| {
            let percentage = 100.0 * self.shares[axis];
            format!("principal component {} ({percentage:.0}% of the variance)", axis + 1)
        })
    }
}
