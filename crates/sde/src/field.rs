//! Functions of points, prepared once for a time and then applied block by block.

use faer::{Mat, MatRef};
use rayon::prelude::*;
use sinkbridge_dense as dense;

use crate::Error;

/// The points that one thread takes at a time. Their temporaries stay in its cache.
pub(crate) const BLOCK: usize = 64;

/// A function that gives a row of values for each row of some points.
pub type Field<'a> = Box<dyn Fn(MatRef<'_, f64>) -> Result<Mat<f64>, Error> + Sync + 'a>;

/// The `width` values of `field` at each row of `points`, on the current pool.
pub(crate) fn evaluate(
    points: MatRef<'_, f64>,
    width: usize,
    field: impl Fn(MatRef<'_, f64>) -> Result<Mat<f64>, Error> + Sync,
) -> Result<Mat<f64>, Error> {
    let mut values = Mat::zeros(points.nrows(), width);
    let (mut rest, mut blocks) = (values.as_mut(), Vec::new());
    while rest.nrows() > 0 {
        let rows = BLOCK.min(rest.nrows());
        let (block, below) = rest.split_at_row_mut(rows);
        blocks.push(block);
        rest = below;
    }
    blocks.into_par_iter().enumerate().try_for_each(|(index, mut block)| {
        sinkbridge_kernels::interruption_point();
        let found = field(points.subrows(index * BLOCK, block.nrows()))?;
        dense::check_shape("the value of a field", &found, block.shape())?;
        block.copy_from(found);
        Ok::<_, Error>(())
    })?;
    Ok(values)
}

pub(crate) fn as_column(values: &[f64]) -> Mat<f64> {
    Mat::from_fn(values.len(), 1, |i, _| values[i])
}
