//! Exact draws stay exact under each oracle, and are moved by it.

use faer::{col, mat};
use rand::RngExt;
use sinkbridge_gaussian::{Covariance, Gaussian, Mixture};
use sinkbridge_golden::{assert_law, rng};
use sinkbridge_samplers::{
    ChainOptions, ConjugateOracle, Curvature, MetropolisOracle, Oracle, RejectionOracle, run_chains,
};
use statrs::distribution::{ContinuousCDF, Gamma, Normal, StudentsT, Uniform};
use statrs::stats_tests::chisquare::chisquare;

use crate::{scalar_bounds, separable};

const POINTS: usize = 20_000;
const LOOPS: usize = 8;

/// `point` carries two uniform numbers to the target, and `uniforms` back. Tunes `oracle`, runs some
/// loops from each of many exact draws, and tests each coordinate and the pair.
fn assert_invariant(
    mut oracle: impl Oracle + Send,
    point: impl Fn([f64; 2]) -> [f64; 2],
    uniforms: impl Fn([f64; 2]) -> [f64; 2],
) {
    let ([x, y], mut rng) = (point([0.5; 2]), rng());
    let options = ChainOptions { draws: 1, check: false, ..ChainOptions::default() };
    run_chains(&mut oracle, mat![[x, y]].as_ref(), options, &mut rng).unwrap();
    let (mut ends, mut cells, mut crossed) = ([Vec::new(), Vec::new()], [0; 25], 0);
    for _ in 0..POINTS {
        let first: [f64; 2] = rng.random();
        let mut state = oracle.start(&point(first)).unwrap();
        for _ in 0..LOOPS {
            oracle.advance(&mut state, &mut rng).unwrap();
        }
        let last = uniforms(state.as_ref().try_into().unwrap());
        ends.iter_mut().zip(last).for_each(|(ends, end)| ends.push(end));
        let [row, column] = last.map(|end| ((5.0 * end) as usize).min(4));
        cells[5 * row + column] += 1;
        crossed += usize::from((first[0] < 0.5) != (last[0] < 0.5));
    }
    assert!(crossed > POINTS / 3, "only {crossed} points crossed the median");
    ends.into_iter().for_each(|ends| assert_law(ends, &Uniform::standard(), "a coordinate"));
    assert!(chisquare(&cells, None, None).unwrap().1 > 1e-3, "the pair: {cells:?}");
}

fn logit(uniform: f64) -> f64 {
    (uniform / (1.0 - uniform)).ln()
}

fn sigmoid(x: f64) -> f64 {
    (1.0 + (-x).exp()).recip()
}

/// The logistic law, whose curvature is between 0 and ½.
fn logistic(x: f64) -> (f64, f64) {
    (x.abs() + 2.0 * (-x.abs()).exp().ln_1p(), (x / 2.0).tanh())
}

#[test]
fn the_conjugate_oracle_keeps_a_mixture() {
    let part = |mean, variance| {
        Gaussian::new(col![mean, 0.0].as_ref(), mat![[variance, 0.0], [0.0, 1.0]].as_ref()).unwrap()
    };
    let target = Mixture::new(&[0.3, 0.7], vec![part(-3.0, 0.25), part(2.0, 4.0)]).unwrap();
    let normal = Normal::standard();
    let cdf = |x: f64| 0.3 * normal.cdf((x + 3.0) / 0.5) + 0.7 * normal.cdf((x - 2.0) / 2.0);
    let quantile =
        |u: f64| (0..50).fold(0.0, |x, k| x + (u - cdf(x)).signum() * 16.0 / 2f64.powi(k));
    let narrow = ConjugateOracle::with_noise(&target, Covariance::isotropic("t", 2, 4.0).unwrap());
    for oracle in [narrow, ConjugateOracle::new(&target)] {
        assert_invariant(
            oracle.unwrap(),
            |[u, v]| [quantile(u), normal.inverse_cdf(v)],
            |[x, y]| [cdf(x), normal.cdf(y)],
        );
    }
}

#[test]
fn the_rejection_oracle_is_exact_with_scalar_bounds() {
    let potential = separable(logistic);
    let oracle = RejectionOracle::new(&potential, &scalar_bounds(2, 0.0, 0.5)).unwrap();
    assert_invariant(oracle, |uniforms| uniforms.map(logit), |point| point.map(sigmoid));
}

/// x + 3y is logistic, and y/10 is normal.
#[test]
fn the_rejection_oracle_is_exact_with_matrix_bounds() {
    let potential = |point: &[f64], gradient: &mut [f64]| {
        let (value, slope) = logistic(point[0] + 3.0 * point[1]);
        gradient.copy_from_slice(&[slope, 3.0 * slope + point[1] / 100.0]);
        value + point[1].powi(2) / 200.0
    };
    let bounds = [mat![[0.0, 0.0], [0.0, 0.01]], mat![[0.5, 1.5], [1.5, 4.51]]];
    let [lower, upper] = bounds.map(|bound| Covariance::new("bound", bound.as_ref()).unwrap());
    let normal = Normal::new(0.0, 10.0).unwrap();
    assert_invariant(
        RejectionOracle::new(&potential, &Curvature { lower, upper }).unwrap(),
        |[u, v]| [logit(u) - 3.0 * normal.inverse_cdf(v), normal.inverse_cdf(v)],
        |[x, y]| [sigmoid(x + 3.0 * y), normal.cdf(y)],
    );
}

#[test]
fn the_rejection_oracle_is_exact_on_a_half_line() {
    let potential = separable(|x| (if x > 0.0 { x } else { f64::INFINITY }, 1.0));
    let oracle = RejectionOracle::new(&potential, &scalar_bounds(2, 0.0, 1.0)).unwrap();
    assert_invariant(
        oracle,
        |uniforms| uniforms.map(|u| -(-u).ln_1p()),
        |point| point.map(|x| -(-x).exp_m1()),
    );
}

#[test]
fn the_metropolis_oracle_keeps_skew_heavy_tails_and_edges() {
    fn check(term: fn(f64) -> (f64, f64), quantile: impl Fn(f64) -> f64, cdf: impl Fn(f64) -> f64) {
        let potential = separable(term);
        let (oracle, _) =
            MetropolisOracle::near(&potential, mat![[1.0, 1.0]].as_ref(), &mut rng()).unwrap();
        assert_invariant(oracle, |uniforms| uniforms.map(&quantile), |point| point.map(&cdf));
    }
    check(|x| (x.exp() - x, x.exp_m1()), |u| (-(-u).ln_1p()).ln(), |x| -(-x.exp()).exp_m1());
    let student = StudentsT::new(0.0, 1.0, 2.0).unwrap();
    check(
        |x| (1.5 * (x * x / 2.0).ln_1p(), 3.0 * x / (2.0 + x * x)),
        |u| student.inverse_cdf(u),
        |x| student.cdf(x),
    );
    let gamma = Gamma::new(2.0, 1.0).unwrap();
    check(
        |x| (if x > 0.0 { x - x.ln() } else { f64::INFINITY }, 1.0 - 1.0 / x),
        |u| gamma.inverse_cdf(u),
        |x| gamma.cdf(x),
    );
}
