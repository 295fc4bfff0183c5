use std::sync::OnceLock;

use faer::{Mat, MatRef};
use sinkbridge_simd::Softmax;

/// Points are ordered down to groups of this size: one vector of the softmax.
const GROUP: usize = 8;

/// Weighted points in an order that keeps neighbours together, so that a softmax over them can skip
/// whole groups.
#[derive(Clone, Debug)]
pub(crate) struct Cloud {
    pub(crate) points: Mat<f64>,
    pub(crate) log_weights: Vec<f64>,
    /// The row that each point had when it was given.
    order: Vec<usize>,
    softmax: OnceLock<Softmax>,
}

impl Cloud {
    /// The cloud of `points`. There is a log-weight for each row of `points`.
    pub(crate) fn new(points: MatRef<'_, f64>, log_weights: &[f64]) -> Self {
        let mut order: Vec<usize> = (0..points.nrows()).collect();
        sort_spatially(points, &mut order);
        Self {
            points: Mat::from_fn(order.len(), points.ncols(), |i, j| points[(order[i], j)]),
            log_weights: order.iter().map(|&row| log_weights[row]).collect(),
            order,
            softmax: OnceLock::new(),
        }
    }

    pub(crate) fn softmax(&self) -> &Softmax {
        self.softmax.get_or_init(|| softmax(self.points.as_ref(), &self.log_weights))
    }

    /// A value for each point as it was given, in the order of this cloud.
    pub(crate) fn reordered(&self, values: &[f64]) -> Vec<f64> {
        self.order.iter().map(|&row| values[row]).collect()
    }
}

/// The softmax over the rows of `points`.
pub(crate) fn softmax(points: MatRef<'_, f64>, log_weights: &[f64]) -> Softmax {
    Softmax::new(log_weights, points.ncols(), |point, axis| points[(point, axis)])
}

/// Halves `rows` along their widest axis, again and again, as a k-d tree does. A sample of 32 tells the widths.
fn sort_spatially(points: MatRef<'_, f64>, rows: &mut [usize]) {
    if rows.len() <= GROUP {
        return;
    }
    let width = |axis: usize| {
        let sample = rows.iter().step_by(rows.len().div_ceil(32)).map(|&row| points[(row, axis)]);
        sample.clone().fold(f64::MIN, f64::max) - sample.fold(f64::MAX, f64::min)
    };
    let widest =
        (0..points.ncols()).map(|axis| (width(axis), axis)).max_by(|x, y| x.0.total_cmp(&y.0));
    let (axis, middle) =
        (widest.map_or(0, |widest| widest.1), (rows.len() / 2).next_multiple_of(GROUP));
    rows.select_nth_unstable_by(middle, |&i, &j| points[(i, axis)].total_cmp(&points[(j, axis)]));
    let (low, high) = rows.split_at_mut(middle);
    sort_spatially(points, low);
    sort_spatially(points, high);
}
