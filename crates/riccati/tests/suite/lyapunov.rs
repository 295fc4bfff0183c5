use faer::{Mat, MatRef, Par, Scale, mat};
use proptest::prelude::*;
use sinkbridge_golden::seeded;
use sinkbridge_riccati::Time::{self, Continuous, Discrete};
use sinkbridge_riccati::{Error, solve_continuous_lyapunov, solve_discrete_lyapunov};

use crate::support::*;

fn solve(time: Time, a: &Matrix, q: &Matrix) -> Result<Matrix, Error> {
    match time {
        Discrete => solve_discrete_lyapunov(a.as_ref(), q.as_ref(), Par::Seq),
        Continuous => solve_continuous_lyapunov(a.as_ref(), q.as_ref(), Par::Seq),
    }
}

/// The equation as one linear system in the n² entries.
fn by_kronecker(time: Time, a: &Matrix, q: &Matrix) -> Matrix {
    let size = a.nrows();
    let operator = match time {
        Discrete => identity(size * size) - a.kron(a),
        Continuous => a.kron(identity(size)) + identity(size).kron(a),
    };
    let entries = inverse(&operator) * Mat::from_fn(size * size, 1, |k, _| q[(k % size, k / size)]);
    MatRef::from_column_major_slice(entries.col_as_slice(0), size, size).to_owned()
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn matches_the_kronecker_system_in_any_units(
        (a, q, units) in (1..7usize).prop_flat_map(|n| (uniform(n, n), uniform(n, n), scales(n, 20.0))),
        gain in 0.1..3.0,
        shift in -2.0..0.5,
    ) {
        let a = a * Scale(gain) + identity(units.len()) * Scale(shift);
        let back = diagonal(&units.iter().map(|unit| unit.recip()).collect::<Vec<_>>());
        let units = diagonal(&units);
        for time in [Discrete, Continuous] {
            let found = solve(time, &(&back * &a * &units), &(&back * &q * &back)).unwrap();
            assert_near(&(&units * found * &units), &by_kronecker(time, &a, &q), 1e-9);
            let symmetric = solve(time, &a, &(&q + q.transpose())).unwrap();
            prop_assert!(symmetric == symmetric.transpose());
        }
    }

    #[test]
    fn mirrored_eigenvalues_are_refused(basis in orthogonal(3), q in uniform(3, 3)) {
        let chain = |x: f64| mat![[x, 1.0, 0.0], [0.0, x, 1.0], [0.0, 0.0, x]];
        for (time, a) in [
            (Discrete, diagonal(&[2.0, 0.5, 0.1])),
            (Discrete, diagonal(&[-1.0, 0.5, 0.1])),
            (Discrete, chain(1.0)),
            (Continuous, diagonal(&[2.0, -2.0, 1.0])),
            (Continuous, diagonal(&[0.0, -2.0, -1.0])),
            (Continuous, chain(0.0)),
        ] {
            let refused = matches!(solve(time, &(&basis * a * basis.transpose()), &q), Err(Error::NotUnique { .. }));
            prop_assert!(refused);
        }
    }
}

#[test]
fn solves_for_an_unstable_jordan_block_and_a_cycle() {
    let jordan = Mat::from_fn(5, 5, |i, j| 2.0 * f64::from(i == j) + f64::from(j == i + 1));
    let cycle = Mat::from_fn(5, 5, |i, j| 2.0 * f64::from(j == (i + 1) % 5));
    let q = Mat::from_fn(5, 5, |i, j| (i * i + 3 * j) as f64);
    for (time, a) in
        [(Discrete, &jordan), (Continuous, &jordan), (Discrete, &cycle), (Continuous, &cycle)]
    {
        assert_near(&solve(time, a, &q).unwrap(), &by_kronecker(time, a, &q), 1e-13);
    }
}

#[test]
fn the_error_names_the_eigenvalues() {
    let error = solve(Discrete, &diagonal(&[2.0, 0.5]), &identity(2)).unwrap_err().to_string();
    assert!(
        error.contains("0.5+0i") && error.contains("2+0i") && error.contains("unit circle"),
        "{error}"
    );
}

#[test]
fn solves_with_clustered_unstable_eigenvalues() {
    for size in [40, 130] {
        let hilbert = Mat::from_fn(size, size, |i, j| 1.0 / (i + j + 1) as f64);
        for clustered in [hilbert, Mat::full(size, size, 1.0)] {
            let a = clustered + identity(size) * Scale(0.377);
            let found = solve(Continuous, &a, &identity(size)).unwrap();
            assert_near(&found, &(inverse(&a) * Scale(0.5)), 1e-12);
        }
    }
}

#[test]
fn a_large_eigenvalue_does_not_hide_a_small_one() {
    for (time, a, want) in
        [(Continuous, [-1e8, -1e-8], [-5e-9, -5e7]), (Discrete, [1e10, 0.0], [-1e-20, 1.0])]
    {
        let found = solve(time, &diagonal(&a), &identity(2)).unwrap();
        assert!((0..2).all(|i| (found[(i, i)] / want[i] - 1.0).abs() < 1e-15), "{found:?}");
    }
}

#[test]
fn nearly_parallel_eigenvectors_cost_no_digits() {
    let q = Mat::from_fn(4, 4, |i, j| (i * i + 3 * j) as f64);
    let basis = (&q + identity(4)).qr().compute_Q();
    for gap in (0..16).map(|decade| 0.1f64.powi(decade)) {
        let diagonal = |i: usize| 2.0 + gap * i as f64;
        let chain = Mat::from_fn(4, 4, |i, j| diagonal(i) * f64::from(i == j) + f64::from(j > i));
        let a = &basis * chain * basis.transpose();
        for time in [Discrete, Continuous] {
            assert_near(&solve(time, &a, &q).unwrap(), &by_kronecker(time, &a, &q), 1e-13);
        }
    }
}

#[test]
fn balancing_does_not_spoil_a_long_cycle() {
    let size = 93;
    let a = Mat::from_fn(size, size, |i, j| 2.0 * f64::from(j == (i + 1) % size));
    let want = Mat::from_fn(size, size, |i, j| ((i * i + 3 * j) as f64).sin());
    let q = &want - &a * &want * a.transpose();
    assert_near(&solve(Discrete, &a, &q).unwrap(), &want, 1e-13);
    let q = &a * &want + &want * a.transpose();
    assert_near(&solve(Continuous, &a, &q).unwrap(), &want, 1e-12);
}

#[test]
fn a_faint_way_back_along_a_chain_costs_no_digits_in_any_units() {
    for (size, faint, unit) in
        [(6, 1e-12, 1e4), (6, 1e-12, 100.0), (12, 1e-8, 1e4), (26, 1e-6, 1e-3)]
    {
        for (time, stay, onward) in [(Continuous, -1.0, 1.0), (Discrete, 0.5, 0.4)] {
            let entry =
                |i: usize, j: usize| [onward, stay, faint].get((j + 1).wrapping_sub(i)).copied();
            let a = Mat::from_fn(size, size, |i, j| entry(i, j).unwrap_or(0.0));
            let units = |power: i32| {
                diagonal(&Vec::from_iter(
                    (0..size).map(|i| if i == 1 { f64::powi(unit, power) } else { 1.0 }),
                ))
            };
            let found = solve(time, &(units(1) * &a * units(-1)), &units(2)).unwrap();
            assert_near(
                &(units(-1) * found * units(-1)),
                &by_kronecker(time, &a, &identity(size)),
                1e-12,
            );
        }
    }
}

#[test]
fn an_unstable_flow_is_solved_as_its_symmetric_twin_is() {
    let size = 121;
    let flow = |[up, down]: [f64; 2]| {
        Mat::from_fn(size, size, |i, j| {
            *[down, -1.0, up].get((j + 1).wrapping_sub(i)).unwrap_or(&0.0)
        })
    };
    let q = Mat::from_fn(size, size, |i, j| f64::from(i + j == 0));
    let units = diagonal(&Vec::from_iter((0..size).map(|i| 0.5f64.powi(i as i32))));
    let want = &units * solve(Continuous, &flow([0.6, 0.6]), &q).unwrap() * &units;
    assert_near(&solve(Continuous, &flow([1.2, 0.3]), &q).unwrap(), &want, 1e-10);
}

proptest! {
    #![proptest_config(seeded(2000))]

    /// A constant first state that no noise reaches may have any variance.
    #[test]
    fn a_singular_equation_is_refused_even_if_it_has_solutions(
        time in prop_oneof![Just(Discrete), Just(Continuous)],
        entries in (2..6usize).prop_flat_map(|size| uniform(size, size)),
    ) {
        let mut a = entries.map(|entry| if entry.abs() < 0.4 { 0.0 } else { (20.0 * entry).round() / 10.0 });
        a.row_mut(0).fill(0.0);
        a[(0, 0)] = f64::from(time == Discrete);
        let q = diagonal(&Vec::from_iter((0..a.nrows()).map(|i| (i % 2) as f64)));
        prop_assert!(solve(time, &a, &q).is_err());
    }
}
