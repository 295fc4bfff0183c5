use faer::{Mat, MatRef, mat};
use sinkbridge_gaussian::Mixture;
use sinkbridge_golden::{assert_close, assert_frequencies, assert_matrices_close, rng};
use sinkbridge_sde::{EmpiricalScore, LinearSde, MixtureScore, ReverseDrift, Score};

use crate::models::{law, references};

#[test]
fn the_empirical_score_is_the_gradient_of_the_log_density_and_finds_the_points() {
    let (points, weights) = (mat![[-2.0, 0.0], [0.0, 1.0], [2.0, 0.0]], [0.2, 0.3, 0.5]);
    let atoms = points.row_iter().map(|point| law(&[point[0], point[1]], Mat::zeros(2, 2)));
    let atoms = Mixture::new(&weights, atoms.collect()).unwrap();
    let at = |reference: &LinearSde, time| {
        let components =
            atoms.components().iter().map(|atom| reference.marginal(atom, time).unwrap());
        Mixture::new(&weights, components.collect()).unwrap()
    };
    for reference in references() {
        let logs = at(&reference, 0.6)
            .log_density(
                mat![[0.30001, 0.2], [0.29999, 0.2], [0.3, 0.20001], [0.3, 0.19999]].as_ref(),
            )
            .unwrap();
        let want = mat![[(logs[0] - logs[1]) / 2e-5, (logs[2] - logs[3]) / 2e-5]];
        let scores: [&dyn Score; 2] = [
            &EmpiricalScore::new(reference.clone(), points.as_ref(), Some(&weights)).unwrap(),
            &MixtureScore::new(reference, atoms.clone()).unwrap(),
        ];
        for score in scores {
            assert_matrices_close(
                score.score(0.6, mat![[0.3, 0.2]].as_ref()).unwrap().as_ref(),
                want.as_ref(),
                1e-7,
            );
        }
    }

    let reference = LinearSde::variance_preserving(2, 0.1, 10.0).unwrap();
    let ends = at(&reference, 1.0).sample_points(3000, &mut rng()).unwrap();
    let reversal = ReverseDrift {
        score: EmpiricalScore::new(reference.clone(), points.as_ref(), Some(&weights)).unwrap(),
        reference,
    };
    let paths = reversal
        .reference
        .integrate(&reversal, ends.as_ref(), &[1.0, 0.0], 300, &mut rng())
        .unwrap();
    let found = paths
        .at(1)
        .unwrap()
        .row_iter()
        .map(|end| points.row_iter().position(|point| (point - end).norm_l2() < 0.15).unwrap());
    assert_frequencies(found, &weights);
}

#[test]
fn the_integrator_has_order_two() {
    let reference = LinearSde::brownian(1, 0.0).unwrap();
    let drift = |_, points: MatRef<'_, f64>| Ok(points * -2.0);
    let errors = [100, 200, 400].map(|steps| {
        let paths =
            reference.integrate(&drift, mat![[1.0]].as_ref(), &[0.0, 1.0], steps, &mut rng());
        paths.unwrap().into_values()[1] - (-2f64).exp()
    });
    for [coarse, fine] in errors.array_windows() {
        assert_close(&[(coarse / fine).log2()], &[2.0], 0.2, "order");
    }
}
