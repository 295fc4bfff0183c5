//! Whole runs with the default settings.

use std::ops::ControlFlow;

use faer::{Mat, mat};
use sinkbridge_golden::{on_threads, rng};
use sinkbridge_samplers::{ChainOptions, ChainProgress, Error, proximal};
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::{assert_quantiles, run, run_seeded, separable};

/// The differences of neighbours have deviations from 1e-4 to 1e3, and the start is far off.
#[test]
fn a_badly_scaled_gaussian_takes_few_evaluations() {
    let deviation = |k: usize| 10f64.powi(k as i32 - 4);
    let potential = |point: &[f64], gradient: &mut [f64]| {
        gradient.fill(0.0);
        let mut value = 0.0;
        for k in 0..point.len() {
            let white = (point[k] - if k > 0 { point[k - 1] } else { 50.0 }) / deviation(k);
            gradient[k] += white / deviation(k);
            gradient[k.saturating_sub(1)] -= if k > 0 { white / deviation(k) } else { 0.0 };
            value += white * white / 2.0;
        }
        value
    };
    let chains = run(&potential, &Mat::zeros(1, 8)).unwrap();
    let spread = |axis: usize| (0..=axis).map(|k| deviation(k).powi(2)).sum::<f64>().sqrt();
    assert_quantiles(&chains, |axis, x| Normal::new(50.0, spread(axis)).unwrap().cdf(x));
    assert!(chains.mixing().least_effective_size() > 0.3 * chains.evaluations() as f64);
}

#[test]
fn heavy_tails_skew_and_edges_do_not_hold_the_chains() {
    let student = separable(|x| (2.0 * (x * x / 3.0).ln_1p(), 4.0 * x / (3.0 + x * x)));
    let law = StudentsT::new(0.0, 1.0, 3.0).unwrap();
    assert_quantiles(&run(&student, &Mat::full(1, 10, 100.0)).unwrap(), |_, x| law.cdf(x));
    let skewed = separable(|x| (x.exp() - x, x.exp_m1()));
    assert_quantiles(&run(&skewed, &Mat::full(1, 10, 5.0)).unwrap(), |_, x| -(-x.exp()).exp_m1());
    let cube = separable(|x| (if (0.0..1.0).contains(&x) { 0.0 } else { f64::INFINITY }, 0.0));
    assert_quantiles(&run(&cube, &Mat::full(1, 3, 0.01)).unwrap(), |_, x| x);
}

#[test]
fn a_short_run_fails_unless_it_is_unchecked() {
    let potential = separable(|x| (x * x / 2.0, x));
    let short = |draws, check| {
        let options = ChainOptions { draws, check, ..ChainOptions::default() };
        proximal(&potential, mat![[0.0]].as_ref(), None, options, &mut rng())
    };
    for draws in [1, 10] {
        assert!(matches!(short(draws, true), Err(Error::NotMixed(_))));
        assert_eq!(short(draws, false).unwrap().shape(), [4, draws, 1]);
    }
}

#[test]
fn threads_change_no_bit_and_chains_differ() {
    let potential = separable(|x| (x.exp() - x, x.exp_m1()));
    let on = |threads: usize| {
        let options = ChainOptions { threaded: threads > 1, ..ChainOptions::default() };
        on_threads(threads, || {
            proximal(&potential, mat![[0.0, 0.0]].as_ref(), None, options, &mut rng())
        })
        .unwrap()
    };
    let chains = on(1);
    assert_eq!(chains, on(3));
    assert_ne!(chains.pooled().row(999), chains.pooled().row(1999));
}

#[test]
fn an_observer_sees_the_draws_rise_and_can_cancel() {
    let (potential, mut seen) = (separable(|x| (x * x / 2.0, x)), Vec::new());
    let mut observer = |state: &ChainProgress| {
        seen.push(state.draws);
        if state.draws < 500 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let options = ChainOptions { observer: Some(&mut observer), ..ChainOptions::default() };
    let result = proximal(&potential, mat![[0.0]].as_ref(), None, options, &mut rng());
    assert!(matches!(result, Err(Error::Cancelled)));
    assert!(seen[0] == 0 && seen.is_sorted() && (500..1000).contains(seen.last().unwrap()));
}

#[test]
fn ordinary_targets_pass_on_every_seed_and_stay_cheap() {
    let within = |inside: bool, value: f64| if inside { value } else { f64::INFINITY };
    let check = |term: &(dyn Fn(f64) -> (f64, f64) + Sync), size: usize, least_rate: f64| {
        let (mut effective, mut evaluations) = (0.0, 0.0);
        for seed in 0..12 {
            let chains = run_seeded(&separable(term), &Mat::full(1, size, 0.5), seed).unwrap();
            effective += chains.mixing().least_effective_size();
            evaluations += chains.evaluations() as f64;
        }
        assert!(effective > least_rate * evaluations, "{}", effective / evaluations);
    };
    check(&|x| (x * x / 2.0, x), 5, 0.5);
    check(&|x| (x.exp() - x, x.exp_m1()), 10, 0.05);
    check(&|x| (within(x > 0.0, x), 1.0), 1, 0.05);
    check(&|x| (within((0.0..1.0).contains(&x), 0.0), 0.0), 1, 0.05);
}
