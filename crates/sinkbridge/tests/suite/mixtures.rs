use proptest::collection::vec;
use proptest::prelude::*;
use sinkbridge::couple_mixtures;
use sinkbridge::faer::{Mat, Par};
use sinkbridge::gaussian::GaussianKernel;
use sinkbridge_golden::models::mixture;
use sinkbridge_golden::{assert_close, seeded};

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
