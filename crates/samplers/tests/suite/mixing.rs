use faer::Mat;
use sinkbridge_golden::assert_close;
use sinkbridge_samplers::Mixing;

/// Four autoregressive chains of 201 draws, the last one shifted, and rounded if `tied`.
fn chains(correlation: f64, shift: f64, tied: bool) -> Mat<f64> {
    let (mut state, mut x) = (1u64, 0.0);
    Mat::from_fn(804, 1, |i, _| {
        state = state * 48_271 % 2_147_483_647;
        x = correlation * x + state as f64 / 2_147_483_647.0 - 0.5;
        let draw = if i >= 603 { x + shift } else { x };
        if tied { (8.0 * draw).floor() } else { draw }
    })
}

/// The values are those of `rhat` and `ess` in ArviZ 0.23.4.
#[test]
fn the_diagnostics_are_those_of_arviz() {
    for (draws, r_hat, size) in [
        (chains(0.0, 0.0, false), 1.000_595_869_443_905, 775.026_590_895_716),
        (chains(0.9, 0.0, false), 1.034_705_313_217_631, 47.213_979_930_603),
        (chains(0.6, 0.5, true), 1.205_695_947_819_82, 15.099_308_300_437),
        (chains(-0.5, 0.0, false), 1.003_247_042_785_217, 2_322.471_989_593_555),
    ] {
        let mixing = Mixing::of(draws.as_ref(), 4);
        assert_close(
            &[mixing.r_hat[0], mixing.effective_size[0] / size],
            &[r_hat, 1.0],
            1e-9,
            "diagnostic",
        );
    }
}

#[test]
fn chains_that_never_move_have_not_mixed() {
    for draws in
        [Mat::zeros(4000, 1), Mat::from_fn(4000, 1, |i, _| (i / 1000) as f64), Mat::zeros(0, 1)]
    {
        assert!(!Mixing::of(draws.as_ref(), 4).is_mixed());
    }
}

#[test]
fn chains_with_a_draw_that_is_not_finite_have_not_mixed() {
    let mut draws = chains(0.0, 0.0, false);
    assert!(Mixing::of(draws.as_ref(), 4).is_mixed());
    for value in [f64::NAN, f64::INFINITY] {
        draws[(7, 0)] = value;
        assert!(!Mixing::of(draws.as_ref(), 4).is_mixed());
    }
}
