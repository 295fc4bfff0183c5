use proptest::collection::vec;
use proptest::prelude::*;
use sinkbridge::couple_mixtures;
use sinkbridge::faer::{Mat, Par, col, mat};
use sinkbridge::gaussian::{Gaussian, GaussianKernel, Mixture};
use sinkbridge::kernels::{FiniteKernel, FiniteMeasure};
use sinkbridge::sinkhorn::{Marginals, Options, ReferenceKernel, solve};
use sinkbridge_golden::{assert_close, seeded};

/// From (weight, mean, variance) of each component.
fn mixture(parts: &[(f64, f64, f64)]) -> Mixture {
    let law = |&(_, mean, variance): &(f64, f64, f64)| {
        Gaussian::new(col![mean].as_ref(), mat![[variance]].as_ref()).unwrap()
    };
    Mixture::new(
        &parts.iter().map(|part| part.0).collect::<Vec<_>>(),
        parts.iter().map(law).collect(),
    )
    .unwrap()
}

fn brownian() -> GaussianKernel {
    GaussianKernel::brownian(1, 0.5).unwrap()
}

proptest! {
    #![proptest_config(seeded(64))]

    /// With equal variances on a line, the best weights pair the components in order.
    #[test]
    fn the_weights_are_exact_and_optimal(
        sides in [vec((0..4u8, 0.1..3.0), 1..12), vec((0..4u8, 0.1..3.0), 1..12)],
    ) {
        let [source, target] = sides.map(|side| {
            let mut mean = 0.0;
            let parts = side.iter().enumerate().map(|(index, &(weight, gap))| {
                mean += gap;
                (f64::from(weight.max(u8::from(index == 0))), mean, 0.3)
            });
            mixture(&parts.collect::<Vec<_>>())
        });
        let coupling = couple_mixtures(&source, &target, &brownian(), Par::Seq).unwrap();
        let (a, b) = (source.weights().probabilities(), target.weights().probabilities());
        let rows: Vec<f64> = coupling.weights().row_iter().map(|row| row.sum()).collect();
        let columns: Vec<f64> = coupling.weights().col_iter().map(|column| column.sum()).collect();
        assert_close(&[rows, columns].concat(), &[&a[..], &b].concat(), 1e-15, "marginal");

        let below = |weights: &[f64], index: usize| weights[..index].iter().sum::<f64>();
        let overlap = |i, j| (below(&a, i + 1).min(below(&b, j + 1)) - below(&a, i).max(below(&b, j))).max(0.0);
        let best = Mat::from_fn(a.len(), b.len(), |i, j| overlap(i, j) * coupling.costs()[(i, j)]).sum();
        assert_close(&[coupling.entropy_bound()], &[best], 1e-6 * coupling.costs().norm_max(), "bound");
    }
}

#[test]
fn the_bound_lies_above_the_true_bridge_and_is_sharp_for_far_components() {
    let excess = |distance: f64| {
        let source = mixture(&[(0.3, -distance, 0.2), (0.7, distance, 0.4)]);
        let target = mixture(&[(0.3, 1.0 - distance, 0.5), (0.7, distance, 0.1)]);
        let grid = Mat::from_fn(500, 1, |i, _| i as f64 * 0.06 - 15.0);
        let [mu, eta] = [&source, &target].map(|law| {
            FiniteMeasure::from_log_weights(&law.log_density(grid.as_ref()).unwrap()).unwrap()
        });
        let cost = Mat::from_fn(500, 500, |i, j| (grid[(i, 0)] - grid[(j, 0)]).powi(2) / 2.0);
        let kernel = FiniteKernel::from_cost(cost.as_ref(), 0.5).unwrap();
        let marginals = Marginals::new(&mu.probabilities(), &eta.probabilities()).unwrap();
        let entropy =
            solve(&ReferenceKernel(&kernel), &marginals, &Options::default()).unwrap().value()
                - eta.entropy();
        couple_mixtures(&source, &target, &brownian(), Par::Seq).unwrap().entropy_bound() - entropy
    };
    assert!(excess(0.5) > 0.01);
    assert_close(&[excess(6.0)], &[0.0], 1e-5, "excess");
}
