//! Costs between points to try, and their matrices.

use std::sync::Arc;

use faer::Mat;
use sinkbridge_sinkhorn::{Costs, Metric, PairCost};

/// Σ (x_k − 2y_k)⁴, which is not symmetric.
struct Lopsided;

impl PairCost for Lopsided {
    fn cost(&self, x: &[f64], y: &[f64]) -> f64 {
        x.iter().zip(y).map(|(x, y)| (x - 2.0 * y).powi(4)).sum()
    }

    fn add_gradients(&self, [x, y]: [&[f64]; 2], mass: f64, sums: [&mut [f64]; 2]) -> Option<()> {
        for k in 0..x.len() {
            let slope = mass * 4.0 * (x[k] - 2.0 * y[k]).powi(3);
            sums[0][k] += slope;
            sums[1][k] -= 2.0 * slope;
        }
        Some(())
    }
}

pub(crate) fn metrics() -> [Metric; 5] {
    let custom = Metric::Custom(Arc::new(Lopsided));
    [Metric::SquaredEuclidean, Metric::Euclidean, Metric::Manhattan, Metric::Cosine, custom]
}

pub(crate) fn dense(costs: &dyn Costs) -> Mat<f64> {
    let (mut matrix, rows) = (Mat::zeros(costs.shape().0, costs.shape().1), 0..costs.shape().0);
    costs.visit_rows(&Vec::from_iter(rows), &mut |i, row| {
        (0..row.len()).for_each(|j| matrix[(i, j)] = row[j])
    });
    matrix
}
