//! Finite problems on fine grids, against the Gaussian theory.

use sinkbridge::faer::{Mat, Par, col, mat};
use sinkbridge::gaussian::{Bridge, BridgeFamily, Gaussian, GaussianKernel};
use sinkbridge::kernels::FiniteMeasure;
use sinkbridge::sinkhorn::{Marginals, Options, PointClouds, solve};

fn tight(epsilon: f64) -> Options {
    Options { epsilon: Some(epsilon), tolerance: 1e-11, ..Options::default() }
}

#[test]
fn the_finite_solver_converges_to_the_closed_form() {
    const NOISE: f64 = 0.6;
    let mu =
        Gaussian::new(col![0.3, -0.2].as_ref(), mat![[1.0, 0.4], [0.4, 0.8]].as_ref()).unwrap();
    let eta =
        Gaussian::new(col![-0.1, 0.4].as_ref(), mat![[0.7, -0.3], [-0.3, 1.1]].as_ref()).unwrap();
    let brownian = |variance| GaussianKernel::brownian(2, variance).unwrap();
    let cross =
        Bridge::new(&mu, &eta, &brownian(NOISE), Par::Seq).unwrap().cross_covariance().unwrap();
    let cost = BridgeFamily::new(&mu, &eta, &brownian(1.0), Par::Seq)
        .unwrap()
        .regularised_cost(NOISE)
        .unwrap();

    let errors = [10, 14, 18, 26].map(|side: usize| {
        let coordinate = |index: usize| 15.0 * (index as f64 / (side - 1) as f64 - 0.5);
        let grid = Mat::from_fn(side * side, 2, |i, axis| coordinate([i / side, i % side][axis]));
        let [a, b] = [&mu, &eta].map(|law| {
            FiniteMeasure::from_log_weights(&law.log_density(grid.as_ref()).unwrap()).unwrap()
        });
        let costs = PointClouds::new(grid.as_ref(), grid.as_ref()).unwrap();
        let marginals = Marginals::new(&a.probabilities(), &b.probabilities()).unwrap();
        // The cost |x − y|² is twice that of G7.
        let solution = solve(&costs, &marginals, &tight(2.0 * NOISE)).unwrap();
        let moment =
            solution.plan(&costs).unwrap().apply(grid.as_ref()).unwrap().transpose() * &grid;
        let got = moment - eta.mean() * mu.mean().transpose();
        (got - &cross).norm_max().max((solution.value() / 2.0 - cost).abs())
    });
    assert!(errors.is_sorted_by(|coarse, fine| fine < coarse) && errors[3] < 1e-9, "{errors:?}");
}
