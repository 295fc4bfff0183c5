//! Targets whose scale changes from place to place: infinite densities, heavy tails and funnels.

use faer::{Mat, mat};
use sinkbridge_golden::{assert_close, assert_refused_for};
use sinkbridge_samplers::{Chains, Potential};
use statrs::distribution::{Beta, Cauchy, ContinuousCDF, LogNormal, Normal};
use statrs::function::gamma::gamma_lr;

use crate::{assert_quantiles, run, run_seeded, separable};

fn gamma(shape: f64) -> impl Potential {
    separable(move |x| {
        let value = if x > 0.0 { x - (shape - 1.0) * x.ln() } else { f64::INFINITY };
        (value, 1.0 - (shape - 1.0) / x)
    })
}

/// Asserts that the `ranks` of the draws in their law have the right share in each tail, within four
/// standard errors of 800 independent draws.
fn assert_tails(chains: &Chains, rank: impl Fn(&[f64]) -> f64) {
    let ranks = Vec::from_iter(
        chains.pooled().row_iter().map(|x| rank(&Vec::from_iter(x.iter().copied()))),
    );
    for level in [0.045, 0.5, 0.955] {
        let share = ranks.iter().filter(|&&rank| rank < level).count() as f64 / ranks.len() as f64;
        assert_close(&[share], &[level], 4.0 * (level * (1.0 - level) / 800.0).sqrt(), "share");
    }
}

#[test]
fn the_mass_at_an_infinite_density_is_drawn() {
    for (shape, seed) in [(0.3, 0), (0.3, 1), (0.5, 2), (0.8, 3)] {
        let chains = run_seeded(&gamma(shape), &mat![[1.0]], seed).unwrap();
        assert_tails(&chains, |x| gamma_lr(shape, x[0]));
    }
    let beta = separable(|x| {
        let value = if x > 0.0 && x < 1.0 { 0.7 * (x * (1.0 - x)).ln() } else { f64::INFINITY };
        (value, 0.7 / x - 0.7 / (1.0 - x))
    });
    assert_tails(&run(&beta, &mat![[0.5]]).unwrap(), |x| Beta::new(0.3, 0.3).unwrap().cdf(x[0]));
}

/// The lowest 5% of this law lie below 1e-26.
#[test]
fn too_many_scales_are_a_failure_that_names_the_cure() {
    assert_refused_for(run(&gamma(0.05), &mat![[1.0]]), "the logarithm of a scale");
}

#[test]
fn very_heavy_tails_are_drawn() {
    let cauchy = separable(|x| ((x * x).ln_1p(), 2.0 * x / (1.0 + x * x)));
    assert_quantiles(&run(&cauchy, &Mat::zeros(1, 2)).unwrap(), |_, x| {
        Cauchy::new(0.0, 1.0).unwrap().cdf(x)
    });
    let log_normal = separable(|x| {
        let value = if x > 0.0 { x.ln() + x.ln().powi(2) / 8.0 } else { f64::INFINITY };
        (value, (1.0 + x.ln() / 4.0) / x)
    });
    let law = LogNormal::new(0.0, 2.0).unwrap();
    assert_tails(&run(&log_normal, &mat![[1.0]]).unwrap(), |x| law.cdf(x[0]));
}

/// Neal's funnel: v has the deviation 3, and nine more coordinates have the variance exp(v). In a mirror
/// that is oblique to the axes, no coordinate leads into the neck.
#[test]
fn the_neck_of_a_funnel_is_drawn_in_any_orientation() {
    for mirror in [0.0, 0.2] {
        let reflect = |point: &[f64]| {
            let shift = mirror * point.iter().sum::<f64>();
            Vec::from_iter(point.iter().map(|x| x - shift))
        };
        let potential = |point: &[f64], gradient: &mut [f64]| {
            let point = reflect(point);
            let (v, precision) = (point[0], (-point[0]).exp());
            let energy = precision * point[1..].iter().map(|x| x * x / 2.0).sum::<f64>();
            if precision > 1e200 {
                return f64::INFINITY;
            }
            let mut slopes = Vec::from_iter(point.iter().map(|x| x * precision));
            slopes[0] = v / 9.0 + 4.5 - energy;
            gradient.copy_from_slice(&reflect(&slopes));
            v * v / 18.0 + 4.5 * v + energy
        };
        let chains = run(&potential, &Mat::full(1, 10, 0.1)).unwrap();
        assert_tails(&chains, |x| Normal::standard().cdf(reflect(x)[0] / 3.0));
    }
}

/// The effects of coaching in eight schools, and their standard errors.
const EFFECTS: [f64; 8] = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
const ERRORS: [f64; 8] = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];

/// The posterior density of log τ, up to a constant, with the Gaussian μ and θ integrated out.
fn density_of_log_tau(log_tau: f64) -> f64 {
    let tau = log_tau.exp();
    let (mut precision, mut pull, mut misfit) = (1.0 / 25.0, 0.0, 0.0);
    for (effect, error) in EFFECTS.into_iter().zip(ERRORS) {
        let variance = error * error + tau * tau;
        precision += 1.0 / variance;
        pull += effect / variance;
        misfit += effect * effect / variance + variance.ln();
    }
    let likelihood = ((pull * pull / precision - misfit - f64::ln(precision)) / 2.0).exp();
    likelihood * tau / (25.0 + tau * tau)
}

/// The coordinates are log τ, μ and θ, where τ is half-Cauchy of scale 5, μ is N(0, 5²) and θ is N(μ, τ²).
#[test]
fn the_centred_eight_schools_have_their_small_spreads() {
    let potential = |point: &[f64], gradient: &mut [f64]| {
        let (log_tau, mu, variance) = (point[0], point[1], (2.0 * point[0]).exp());
        if log_tau.abs() > 100.0 {
            return f64::INFINITY;
        }
        let mut value = 7.0 * log_tau + (25.0 + variance).ln() + mu * mu / 50.0;
        (gradient[0], gradient[1]) = (7.0 + 2.0 * variance / (25.0 + variance), mu / 25.0);
        for (school, theta) in point[2..].iter().enumerate() {
            let (offset, residual) = (theta - mu, (theta - EFFECTS[school]) / ERRORS[school]);
            value += (offset * offset / variance).midpoint(residual * residual);
            gradient[0] -= offset * offset / variance;
            gradient[1] -= offset / variance;
            gradient[2 + school] = offset / variance + residual / ERRORS[school];
        }
        value
    };
    let mass_below = |log_tau: f64| {
        (0..600).map(|k| density_of_log_tau(log_tau - 0.05 * (f64::from(k) + 0.5))).sum::<f64>()
    };
    let total = mass_below(10.0);
    assert_tails(&run(&potential, &Mat::full(1, 10, 1.0)).unwrap(), |x| mass_below(x[0]) / total);
}

#[test]
fn no_move_goes_so_far_that_an_exponential_overflows() {
    let potential = separable(|x| {
        assert!(x.exp().is_finite(), "{x}");
        (x.exp() - x, x.exp() - 1.0)
    });
    for seed in 0..8 {
        let chains = run_seeded(&potential, &Mat::zeros(1, 10), seed).unwrap();
        assert_quantiles(&chains, |_, x| -(-x.exp()).exp_m1());
    }
}
