//! Whole runs with the default settings.

use std::ops::ControlFlow;

use faer::{Mat, mat};
use sinkbridge_golden::{assert_close, on_threads, rng};
use sinkbridge_samplers::{ChainOptions, ChainProgress, Chains, Error, Potential, proximal};
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::separable;

fn run(potential: &impl Potential, start: &Mat<f64>) -> Result<Chains, Error> {
    proximal(potential, start.as_ref(), None, ChainOptions::default(), &mut rng())
}

/// Asserts that each coordinate has the right share below some quantiles, within four standard errors.
fn assert_quantiles(chains: &Chains, cdf: impl Fn(usize, f64) -> f64) {
    let size = chains.mixing().least_effective_size();
    assert!(size > 400.0, "{size}");
    for (axis, column) in chains.pooled().col_iter().enumerate() {
        for level in [0.05, 0.5, 0.95] {
            let share = column.iter().filter(|&&x| cdf(axis, x) < level).count() as f64
                / column.nrows() as f64;
            assert_close(&[share], &[level], 4.0 * (level * (1.0 - level) / size).sqrt(), "share");
        }
    }
}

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

/// A standard normal law of the share 3/4 at −`place` on every axis, and one of this `width` at `place`.
fn two_modes(place: f64, width: f64) -> impl Potential {
    move |point: &[f64], gradient: &mut [f64]| {
        let log = |mode: f64, width: f64| {
            -point.iter().map(|x| ((x - mode) / width).powi(2) / 2.0 + width.ln()).sum::<f64>()
        };
        let (upper, lower) = (log(place, width), log(-place, 1.0) + 3f64.ln());
        let total = upper.max(lower) + (-(upper - lower).abs()).exp().ln_1p();
        let share = (upper - total).exp();
        gradient.iter_mut().zip(point).for_each(|(slope, x)| {
            *slope = share * (x - place) / width.powi(2) + (1.0 - share) * (x + place)
        });
        -total
    }
}

#[test]
fn a_second_mode_is_found_or_kept_and_weighed() {
    let both = |size, place: f64| Mat::from_fn(2, size, |i, _| [-place, place][i]);
    for (place, width, starts) in [
        (6.0, 1.0, Mat::zeros(1, 1)),
        (6.0, 1.0, Mat::full(1, 3, 6.0)),
        (2.0, 1.0, both(10, 2.0)),
        (3.0, 0.3, both(5, 3.0)),
        (1e6, 1e-3, both(1, 1e6)),
    ] {
        let (chains, normal) =
            (run(&two_modes(place, width), &starts).unwrap(), Normal::standard());
        assert_quantiles(&chains, |_, x| {
            0.25 * normal.cdf((x - place) / width) + 0.75 * normal.cdf(x + place)
        });
    }
}

#[test]
fn modes_that_are_far_from_the_start_are_found_from_their_neighbours() {
    let wells = separable(|x| ((x * x - 4.0).powi(2), 4.0 * x * (x * x - 4.0)));
    for seed in 0..6 {
        let rng = &mut <rand::rngs::ChaCha8Rng as rand::SeedableRng>::seed_from_u64(seed);
        let options = ChainOptions::default();
        let chains = proximal(&wells, mat![[2.0, 2.0]].as_ref(), None, options, rng).unwrap();
        for quadrant in [(true, true), (true, false), (false, true), (false, false)] {
            let inside =
                chains.pooled().row_iter().filter(|x| (x[0] > 0.0, x[1] > 0.0) == quadrant);
            assert!(inside.count().abs_diff(1000) < 250, "seed {seed}, {quadrant:?}");
        }
    }
}

/// The bounds are right near each mode, where the rejection oracle stays.
#[test]
fn chains_that_stay_apart_are_a_failure_with_their_draws() {
    let (starts, bounds) = (mat![[1e6], [-1e6]], crate::scalar_bounds(1, 0.0, 2.0));
    let result = proximal(
        &two_modes(1e6, 1.0),
        starts.as_ref(),
        Some(&bounds),
        ChainOptions::default(),
        &mut rng(),
    );
    let Err(Error::NotMixed(chains)) = result else { panic!("{result:?}") };
    assert_eq!(chains.shape(), [4, 1000, 1]);
    assert!(chains.mixing().greatest_r_hat() > 1.5);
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
fn a_spike_and_a_slab_about_one_centre_are_both_drawn() {
    for (size, narrow, start) in [
        (5, 0.1, 0.0),
        (5, 0.1, 1.0),
        (10, 0.1, 0.0),
        (10, 0.1, 1.0),
        (30, 0.25, 0.0),
        (10, 1e-3, 1.0),
        (10, 1e-4, 0.0),
        (100, 0.5, 0.0),
    ] {
        let potential = |point: &[f64], gradient: &mut [f64]| {
            let square: f64 = point.iter().map(|x| x * x).sum();
            let logs = [1.0, narrow]
                .map(|width: f64| -square / 2.0 / width.powi(2) - size as f64 * width.ln());
            let total = sinkbridge_kernels::log_sum_exp(logs.into_iter());
            let precision = (logs[0] - total).exp() + (logs[1] - total).exp() / narrow.powi(2);
            gradient.iter_mut().zip(point).for_each(|(slope, x)| *slope = precision * x);
            -total
        };
        let chains = run(&potential, &Mat::full(1, size, start)).unwrap();
        let variance = chains.pooled().squared_norm_l2() / (size * chains.pooled().nrows()) as f64;
        assert_close(
            &[variance],
            &[0.5 + narrow * narrow / 2.0],
            0.1,
            &format!("{size} {narrow} {start}"),
        );
    }
}
