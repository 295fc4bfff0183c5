//! Finite problems on fine grids, against the Gaussian theory.

use sinkbridge::faer::{Mat, Par, col, mat};
use sinkbridge::gaussian::{
    Bridge, BridgeFamily, Covariance, CovarianceBounds, Gaussian, GaussianKernel, LogConcave,
};
use sinkbridge::kernels::{FiniteJoint, FiniteKernel, FiniteMeasure, MarkovKernel, Measure};
use sinkbridge::sinkhorn::{Ipf, Marginals, Options, PointClouds, ReferenceKernel, solve};
use sinkbridge_golden::assert_close;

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

/// The example of L2.
#[test]
fn log_concave_marginals_obey_their_bounds() {
    let grid: Vec<f64> = (0..561).map(|i| f64::from(i) / 20.0 - 14.0).collect();
    let law = |potential: fn(f64) -> f64| {
        FiniteMeasure::from_log_weights(&grid.iter().map(|&x| -potential(x)).collect::<Vec<_>>())
            .unwrap()
    };
    let mu = law(|x| x * x / 2.0 + (x - 0.5).cosh().ln());
    let eta = law(|x| 0.75 * x * x + 0.5 * x.cos() + 0.3 * x);
    let cost = Mat::from_fn(561, 561, |i, j| (grid[i] - grid[j]).powi(2) / 2.0);
    let kernel = FiniteKernel::from_cost(cost.as_ref(), 0.5).unwrap();
    let scalar = |variance| Covariance::isotropic("bound", 1, variance).unwrap();
    let bounds = CovarianceBounds { lower: scalar(0.5), upper: scalar(1.0) };
    let theory =
        LogConcave::new(bounds.clone(), bounds, GaussianKernel::brownian(1, 0.5).unwrap()).unwrap();

    let bridge_from = |target: &FiniteMeasure| {
        let marginals = Marginals::new(&mu.probabilities(), &target.probabilities()).unwrap();
        solve(&ReferenceKernel(&kernel), &marginals, &tight(1.0)).unwrap()
    };
    let solution = bridge_from(&eta);
    let plan = solution.plan(&ReferenceKernel(&kernel)).unwrap().to_dense().unwrap();
    let (bridge, first) =
        (FiniteJoint::new(plan.as_ref()).unwrap(), solution.value() - eta.entropy());

    let squares: Vec<f64> = grid.iter().map(|x| x * x).collect();
    for (step, envelope) in
        Ipf::new(kernel.clone(), mu.clone(), eta).zip(theory.envelopes()).take(13)
    {
        let (step, envelope) = (step.unwrap(), envelope.unwrap());
        let [means, moments] =
            [&grid, &squares].map(|values| step.kernel.expectation(values).unwrap());
        let variances =
            (0..561).filter(|&i| grid[i].abs() < 4.0).map(|i| moments[i] - means[i].powi(2));
        let (least, most) =
            variances.fold((f64::MAX, 0.0f64), |(least, most), x| (least.min(x), most.max(x)));
        let [lower, upper] = [envelope.lower, envelope.upper].map(|bound| bound.matrix()[(0, 0)]);
        assert!(lower - 1e-12 <= least && most <= upper + 1e-12, "L2 at step {}", step.step);
        if step.step == 12 {
            assert_close(&[lower, least, most, upper], &[0.250, 0.281, 0.443, 0.500], 1e-3, "L2");
        }
        let bound = first * theory.entropy_rate().unwrap().powi(step.step as i32 / 2);
        assert!(step.bridge_entropy(&bridge).unwrap() <= bound + 1e-9, "L3 at step {}", step.step);
    }

    let nu = law(|x| (x - 1.0).powi(2));
    let pushed = kernel.transport(&nu).unwrap();
    let entropy = bridge_from(&pushed).value() - pushed.entropy();
    assert!(pushed.relative_entropy(&kernel.transport(&mu).unwrap()).unwrap() <= entropy, "L4");
    assert!(
        entropy <= theory.stability_constant().unwrap() * nu.relative_entropy(&mu).unwrap(),
        "L4"
    );
}
