use faer::{Mat, Par, mat};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use sinkbridge_golden::{assert_refused, seeded};
use sinkbridge_riccati::Time::{Continuous, Discrete};
use sinkbridge_riccati::{
    GeneralMap, RiccatiMap, solve_continuous_lyapunov, solve_discrete_lyapunov,
};

use crate::support::*;

#[test]
fn the_map_names_the_matrix_and_the_cause() {
    let new = |varpi: Matrix| RiccatiMap::new(varpi.as_ref(), Par::Seq);
    assert_refused(new(Mat::zeros(0, 0)), "varpi is empty");
    assert_refused(new(Mat::zeros(2, 3)), "varpi is 2 x 3, but must be 2 x 2");
    assert_refused(new(mat![[1.0, f64::NAN], [0.0, 1.0]]), "varpi has NaN at [0, 1]");
    assert_refused(
        new(mat![[1.0, 0.5], [0.25, 1.0]]),
        "varpi is not symmetric: it has 0.5 at [0, 1], but 0.25",
    );
    assert_refused(new(diagonal(&[1.0, 0.0])), "varpi is singular");

    let map = new(identity(2)).unwrap();
    assert_refused(map.apply(identity(3).as_ref()), "v0 is 3 x 3, but must be 2 x 2");
    assert_refused(
        map.apply(diagonal(&[1.0, -2.0]).as_ref()),
        "v0 is not positive semi-definite: it has -2.0 at [1, 1]",
    );
    assert_refused(map.orbit_from_factor(Mat::zeros(3, 1).as_ref()), "the factor of v0 is 3 x 1");
    assert_refused(map.steps_for(f64::NAN), "tolerance is NaN");
    assert_refused(map.upper_bound(0), "steps is 0.0");
    assert_refused(
        new(mat![[1e-60]]).unwrap().steps_for(1e-6),
        "tolerance is 1e-6, but must be within reach",
    );

    let from = |basis: Matrix, values: &[f64]| {
        RiccatiMap::from_singular_values(basis.as_ref(), values, Par::Seq)
    };
    assert_refused(from(identity(2), &[1.0, -1.0]), "singular_values[1] is -1.0");
    assert_refused(from(identity(1), &[1.0, 1.0]), "basis is 1 x 1, but must be 2 x 2");
    assert_refused(from(diagonal(&[1.0, 2.0]), &[1.0]), "basis is not orthogonal");
}

#[test]
fn the_solvers_name_the_matrix_and_the_cause() {
    let good = || System::new(identity(2), identity(2), identity(2), identity(2));
    let skew = mat![[1.0, 1.0], [0.0, 1.0]];
    for (system, start) in [
        (System { a: Mat::zeros(0, 0), ..good() }, "a is empty"),
        (System { b: Mat::zeros(3, 2), ..good() }, "b is 3 x 2, but must be 2 x 2"),
        (System { q: skew.clone(), ..good() }, "q is not symmetric"),
        (System { r: diagonal(&[1.0, f64::INFINITY]), ..good() }, "r has inf at [1, 1]"),
        (System { s: Mat::zeros(2, 1), ..good() }, "s is 2 x 1"),
        (System { r: diagonal(&[1.0, 0.0]), ..good() }, "r is singular"),
    ] {
        assert_refused(system.solve(Continuous), start);
    }
    assert_refused(
        solve_discrete_lyapunov(skew.as_ref(), identity(3).as_ref(), Par::Seq),
        "q is 3 x 3",
    );
    let general = |s: &Matrix| {
        GeneralMap::new(identity(s.nrows()).as_ref(), s.as_ref(), s.as_ref(), Par::Seq)
    };
    assert_refused(general(&diagonal(&[1.0, -1.0])), "s is not positive semi-definite");
    assert_refused(
        general(&identity(1)).unwrap().then(&general(&identity(2)).unwrap()),
        "the next map is 2 x 2",
    );
}

fn extreme(size: usize) -> impl Strategy<Value = Matrix> {
    let values = [0.0, 0.0, 1.0, -1.0, 0.5, 3.0, 5e-324, 1e-300, -1e-150, 1e150, -1e300, f64::MAX];
    vec(select(values.to_vec()), size * size)
        .prop_map(move |x| Mat::from_fn(size, size, |i, j| x[i * size + j]))
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn extreme_entries_give_a_finite_result_or_an_error(
        [a, b, q, r] in (1..4usize).prop_flat_map(|size| [(); 4].map(|()| extreme(size))),
    ) {
        let mirrored = |m: &Matrix| Mat::from_fn(m.nrows(), m.nrows(), |i, j| m[(i.min(j), i.max(j))]);
        let system = System::new(a, b, mirrored(&q), mirrored(&r));
        let [a, b, q, r] = [&system.a, &system.b, &system.q, &system.r].map(Mat::as_ref);
        let from_gamma = RiccatiMap::from_gamma(a, Par::Seq);
        let general = GeneralMap::new(a, q, r, Par::Seq);
        let results = [
            system.solve(Discrete).map(|found| found.into_matrix()),
            system.solve(Continuous).map(|found| found.into_matrix()),
            solve_discrete_lyapunov(a, b, Par::Seq),
            solve_continuous_lyapunov(a, b, Par::Seq),
            RiccatiMap::new(q, Par::Seq).and_then(|map| map.iterate(r, 3)),
            from_gamma.clone().map(|map| map.fixed_point()),
            from_gamma.clone().and_then(|map| map.orbit_from_factor(b)?.deviation(2)),
            from_gamma.and_then(|map| map.orbit_from_factor(b)?.iterate(2)),
            general.clone().and_then(|map| map.iterate(q, 5)),
            general.and_then(|map| map.floquet_form()?.deviation(q, 5)),
        ];
        prop_assert!(results.iter().flatten().all(|matrix| matrix.is_all_finite()));
    }
}
