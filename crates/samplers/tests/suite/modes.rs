//! Targets of several parts: separate modes, and spikes in slabs.

use faer::{Mat, mat};
use rand::RngExt;
use rand_distr::StandardNormal;
use sinkbridge_golden::{assert_close, rng};
use sinkbridge_kernels::log_sum_exp;
use sinkbridge_samplers::{ChainOptions, Error, Potential, proximal};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::{assert_quantiles, run, run_seeded, separable};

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
        let chains = run_seeded(&wells, &mat![[2.0, 2.0]], seed).unwrap();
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
            let total = log_sum_exp(logs.into_iter());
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

/// Runs from the origin on a mixture of the standard normal law and, with this `share`, a normal law that
/// has a mean and a deviation for each coordinate. Asserts the quantiles of every coordinate.
fn assert_mixture_is_drawn(share: f64, other: &[(f64, f64)], seed: u64) {
    let potential = |point: &[f64], gradient: &mut [f64]| {
        let term = |(x, (mean, width)): (&f64, &(f64, f64))| {
            ((x - mean) / width).powi(2) / 2.0 + width.ln()
        };
        let first = (1.0 - share).ln() - point.iter().map(|x| x * x / 2.0).sum::<f64>();
        let second = share.ln() - point.iter().zip(other).map(term).sum::<f64>();
        let total = log_sum_exp([first, second].into_iter());
        for ((slope, x), (mean, width)) in gradient.iter_mut().zip(point).zip(other) {
            *slope =
                (first - total).exp() * x + (second - total).exp() * (x - mean) / width.powi(2);
        }
        -total
    };
    let chains = run_seeded(&potential, &Mat::zeros(1, other.len()), seed).unwrap();
    let normal = Normal::standard();
    assert_quantiles(&chains, |axis, x| {
        let (mean, width) = other[axis];
        (1.0 - share) * normal.cdf(x) + share * normal.cdf((x - mean) / width)
    });
}

#[test]
fn a_narrower_mode_is_found_from_the_wider_one() {
    for seed in 0..5 {
        assert_mixture_is_drawn(0.5, &[(10.0, 0.5)], seed);
    }
    assert_mixture_is_drawn(0.5, &[(-6.0, 0.1)], 0);
    assert_mixture_is_drawn(0.1, &[(100.0, 0.3)], 1);
    assert_mixture_is_drawn(0.5, &[(8.0, 0.5), (-5.0, 0.5)], 2);
    assert_mixture_is_drawn(0.3, &[(10.0, 0.5); 10], 3);
    assert_mixture_is_drawn(0.5, &[(0.0, 0.5), (0.0, 0.5), (-12.0, 0.5)], 4);
}

/// Both modes lie about 12 deviations away, off the axes and the diagonal.
#[test]
fn a_slightly_narrower_mode_is_found_in_ten_dimensions() {
    let mut rng = rng();
    for seed in 0..6 {
        let way: [f64; 10] = std::array::from_fn(|_| rng.sample(StandardNormal));
        let length = way.iter().map(|z| z * z).sum::<f64>().sqrt();
        assert_mixture_is_drawn(0.5, &way.map(|z| (12.0 * z / length, 0.9)), seed);
        assert_mixture_is_drawn(0.5, &[(4.0, 0.8), (-4.0, 0.8)].repeat(5), seed);
    }
}

#[test]
fn a_wider_mode_is_found_behind_a_low_barrier() {
    assert_mixture_is_drawn(0.9, &[(15.0, 5.0); 5], 0);
}

#[test]
fn a_spike_is_drawn_off_the_centre_or_in_one_coordinate() {
    assert_mixture_is_drawn(0.3, &[(0.7, 0.01)], 0);
    for width in [1e-2, 1e-5] {
        assert_mixture_is_drawn(0.5, &[(0.0, 1.0), (0.0, width), (0.0, 1.0)], 0);
    }
}

#[test]
fn a_support_in_two_pieces_is_drawn_whole() {
    let is_inside = |x: f64| (0.0..1.0).contains(&x) || (9.0..10.0).contains(&x);
    let pieces = separable(|x| (if is_inside(x) { 0.0 } else { f64::INFINITY }, 0.0));
    let chains = run(&pieces, &mat![[0.5]]).unwrap();
    assert_quantiles(&chains, |_, x| if x < 1.0 { x / 2.0 } else { (x - 8.0) / 2.0 });
}

/// Seven double wells have 128 modes, which are more than the search keeps.
#[test]
fn too_many_modes_are_a_failure() {
    let wells = separable(|x| (4.0 * (x * x - 4.0).powi(2), 16.0 * x * (x * x - 4.0)));
    let error = run(&wells, &Mat::full(1, 7, 2.0)).unwrap_err();
    assert!(matches!(error, Error::NotMixed(_)), "{error}");
    assert!(error.to_string().contains("modes"), "{error}");
}
