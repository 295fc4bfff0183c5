use faer::{Mat, Scale, mat};
use proptest::prelude::*;
use sinkbridge_golden::{assert_close, seeded};
use sinkbridge_riccati::Error;
use sinkbridge_riccati::Time::{self, Continuous, Discrete};

use crate::support::*;

fn solution(system: &System, time: Time) -> Matrix {
    system.solve(time).unwrap().into_matrix()
}

fn any_time() -> impl Strategy<Value = Time> {
    prop_oneof![Just(Discrete), Just(Continuous)]
}

/// An equation built backwards from its solution X and gain K, which it returns too. X and Q are
/// indefinite, and in discrete time R has any rank.
fn built_backwards(
    time: Time,
    states: usize,
    inputs: usize,
) -> impl Strategy<Value = (System, Matrix, Matrix)> {
    let parts = (uniform(states, states), uniform(states, inputs), uniform(inputs, states));
    (parts, uniform(states, states), semi_definite(inputs)).prop_map(move |((e, b, k), x, r)| {
        let x = &x + x.transpose();
        let e = &e * Scale(0.9 / spectral_norm(&e));
        let (e, r) = match time {
            Discrete => (e, r),
            Continuous => (e - identity(states), r + identity(inputs)),
        };
        let a = e + &b * &k;
        let (weight, pull, motion) = match time {
            Discrete => (
                &r + b.transpose() * &x * &b,
                b.transpose() * &x * &a,
                a.transpose() * &x * &a - &x,
            ),
            Continuous => (r.clone(), b.transpose() * &x, a.transpose() * &x + &x * &a),
        };
        let s = (&weight * &k - pull).transpose().to_owned();
        let q = k.transpose() * weight * &k - motion;
        (System { a, b, q, r, s }, x, k)
    })
}

fn known_solution() -> impl Strategy<Value = (Time, (System, Matrix, Matrix))> {
    (any_time(), prop_oneof![9 => 2..7usize, 1 => Just(33)], 1..3usize)
        .prop_flat_map(|(time, states, inputs)| (Just(time), built_backwards(time, states, inputs)))
}

/// A chain of `length` states on the boundary, then stable ones, with a cost on the stable ones.
fn on_the_boundary(time: Time, length: usize, b: Matrix) -> System {
    let edge = if time == Discrete { 1.0 } else { 0.0 };
    let size = b.nrows();
    let a = Mat::from_fn(size, size, |i, j| match (i < length, i == j) {
        (true, true) => edge,
        (false, true) => edge - 0.5,
        _ => f64::from(j == i + 1 && j < length),
    });
    let q = Mat::from_fn(size, size, |i, j| f64::from(i == j && i >= length));
    let r = identity(b.ncols());
    System::new(a, b, q, r)
}

/// `system` as it is, in an orthogonal `basis`, and then in other `units` too.
fn disguises(system: System, basis: &Matrix, units: &[f64]) -> [System; 3] {
    let turned = system.transformed(basis, &basis.transpose().to_owned());
    let back = diagonal(&Vec::from_iter(units.iter().map(|unit| unit.recip())));
    [system, turned.transformed(&diagonal(units), &back), turned]
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn finds_the_solution_that_an_equation_was_built_from((time, (system, x, k)) in known_solution()) {
        let found = system.solve(time).unwrap();
        assert_near(&found.matrix().to_owned(), &x, 1e-8);
        assert_near(&found.gain().to_owned(), &k, 1e-6);
        prop_assert!(found.residual() < 1e-11);
        let eigenvalues = (&system.a - &system.b * found.gain()).eigenvalues().unwrap();
        let rates = eigenvalues.iter().map(|z| if time == Discrete { z.norm() } else { z.re });
        assert_close(&[found.closed_loop_rate().unwrap()], &[rates.fold(f64::MIN, f64::max)], 1e-9, "rate");
    }

    #[test]
    fn the_units_of_the_state_do_not_matter((time, (system, x, _)) in known_solution(), units in scales(33, 30.0)) {
        let units = &units[..x.nrows()];
        let back = diagonal(&units.iter().map(|unit| unit.recip()).collect::<Vec<_>>());
        let found = solution(&system.transformed(&diagonal(units), &back), time);
        assert_near(&(&back * found * &back), &x, 1e-8);
    }

    #[test]
    fn an_unseen_mode_on_the_boundary_is_refused(
        time in any_time(), length in 1..4usize, b in uniform(4, 2), basis in orthogonal(4), units in scales(4, 9.0),
    ) {
        for system in disguises(on_the_boundary(time, length, b), &basis, &units) {
            prop_assert_eq!(system.solve(time).unwrap_err(), Error::Marginal { time });
        }
    }

    #[test]
    fn a_mode_that_no_input_moves_is_refused(
        time in any_time(), mode in prop_oneof![Just(0.0), 0.01..2.0], mut b in uniform(3, 2), basis in orthogonal(3),
        units in scales(3, 9.0),
    ) {
        b.row_mut(0).fill(0.0);
        let mut system = System { q: identity(3), ..on_the_boundary(time, 1, b) };
        system.a[(0, 0)] += mode;
        for system in disguises(system, &basis, &units) {
            prop_assert_eq!(system.solve(time).unwrap_err(), Error::NotStabilisable);
        }
    }
}

#[test]
fn solves_a_badly_scaled_equation() {
    let system =
        System::new(mat![[0.0, 1e5], [0.0, 0.0]], mat![[0.0], [1.0]], identity(2), identity(1));
    let x = solution(&system, Discrete);
    assert_close(&[x[(0, 0)], x[(0, 1)], x[(1, 1)] / (1.0 + 1e10)], &[1.0, 0.0, 1.0], 1e-15, "x");
}

#[test]
fn solves_with_a_singular_input_weight() {
    assert_near(&solution(&System::scalar(0.5, 1.0, 1.0, 0.0), Discrete), &identity(1), 1e-15);
}

#[test]
fn picks_the_stabilising_root_when_the_cost_sees_nothing() {
    for (time, a, want) in [
        (Discrete, 2.0, 3.0),
        (Discrete, 0.5, 0.0),
        (Continuous, 2.0, 4.0),
        (Continuous, -1.0, 0.0),
    ] {
        assert_near(&solution(&System::scalar(a, 1.0, 0.0, 1.0), time), &diagonal(&[want]), 1e-14);
    }
}

#[test]
fn resolves_a_closed_loop_close_to_the_boundary() {
    let q = 1e-20f64;
    let want = diagonal(&[q / 2.0 + (q + q * q / 4.0).sqrt()]);
    assert_near(&solution(&System::scalar(1.0, 1.0, q, 1.0), Discrete), &want, 1e-11);
    assert_near(
        &solution(&System::scalar(0.0, 1.0, q, 1.0), Continuous),
        &diagonal(&[1e-10]),
        1e-11,
    );
}

#[test]
fn keeps_its_digits_when_the_solution_is_ill_conditioned() {
    // With no cost on the state, X is the inverse of the Hilbert matrix 1/(i + j + 1), whose
    // condition number is 1.5e10 and whose entries are known integers.
    let size = 8;
    let a = Mat::from_fn(size, size, |i, j| if i == j { i as f64 + 0.5 } else { 0.0 });
    let system = System::new(a, Mat::full(size, 1, 1.0), Mat::zeros(size, size), identity(1));
    let choose = |n: usize, k: usize| (0..k).fold(1.0, |c, i| c * (n - i) as f64 / (i + 1) as f64);
    let part = |i: usize| {
        (-1f64).powi(i as i32) * (i + 1) as f64 * choose(size + i, i) * choose(size, i + 1)
    };
    let want = Mat::from_fn(size, size, |i, j| part(i) * part(j) / (i + j + 1) as f64);
    assert_near(&solution(&system, Continuous), &want, 1e-11);
}

#[test]
fn solves_with_no_inputs() {
    let system = System::new(mat![[0.5]], Mat::zeros(1, 0), mat![[3.0]], Mat::zeros(0, 0));
    assert_near(&solution(&system, Discrete), &mat![[4.0]], 1e-15);
}

#[test]
fn says_why_there_is_no_solution() {
    let twins = System::new(mat![[0.5]], mat![[1.0, 1.0]], identity(1), Mat::zeros(2, 2));
    assert_eq!(twins.solve(Discrete).unwrap_err(), Error::SingularWeight);
    assert_eq!(
        System::scalar(0.5, 1.0, 0.0, 0.0).solve(Discrete).unwrap_err(),
        Error::SingularWeight
    );
    for time in [Discrete, Continuous] {
        // Both roots are complex.
        assert_eq!(
            System::scalar(0.5, 1.0, -1.0, 1.0).solve(time).unwrap_err(),
            Error::Marginal { time }
        );
    }
}

#[test]
fn a_stiff_system_is_solved() {
    let b = Mat::from_fn(2, 1, |i, _| f64::from(i == 0));
    let stiff = System::new(diagonal(&[-1e7, -1e-7]), b, identity(2), identity(1));
    let found = stiff.solve(Continuous).unwrap().into_matrix();
    assert!(
        (found[(0, 0)] / 5e-8 - 1.0).abs() < 1e-13 && (found[(1, 1)] / 5e6 - 1.0).abs() < 1e-13
    );
}

/// A flow along a line of cells, or around a ring of them, which balancing would give far different units.
fn flow(size: usize, [onward, back, stay]: [f64; 3], is_ring: bool) -> Matrix {
    let next = Mat::from_fn(size, size, |i, j| {
        f64::from(j == if is_ring { (i + 1) % size } else { i + 1 })
    });
    &next * onward + next.transpose() * back + identity(size) * stay
}

#[test]
fn balancing_does_not_spoil_a_flow() {
    for (time, size, rates, is_ring, inputs, seen) in [
        (Continuous, 20, [30.0, 1.0, -31.5], false, 1, 1.0),
        (Continuous, 61, [30.0, 1.0, -31.5], false, 1, 1.0),
        (Continuous, 61, [30.0, 1.0, -31.5], true, 1, 1.0),
        (Continuous, 61, [0.01, 0.0, -0.003], true, 61, 0.0),
        (Discrete, 61, [30.0, 1.0, -31.5], true, 61, 0.0),
        (Discrete, 61, [1.2, 0.3, -1.0], false, 61, 1.0),
    ] {
        let (a, b) = (flow(size, rates, is_ring), Mat::identity(size, inputs));
        let q = Mat::from_fn(size, size, |i, j| seen * f64::from(i == j && i == size / 2));
        let x = solution(&System::new(a.clone(), b.clone(), q.clone(), identity(inputs)), time);
        let pull = b.transpose() * &x;
        let closed_loop = match time {
            Discrete => &a - &b * inverse(&(identity(inputs) + &pull * &b)) * &pull * &a,
            Continuous => &a - &b * pull,
        };
        let (left, right) = match time {
            Discrete => (a.transpose() * &x * &closed_loop + q, x),
            Continuous => (a.transpose() * &x + q, -x * &closed_loop),
        };
        assert_near(&left, &right, 1e-10);
        let is_stable = |z: &faer::c64| if time == Discrete { z.norm() < 1.0 } else { z.re < 0.0 };
        assert!(closed_loop.eigenvalues().unwrap().iter().all(is_stable));
    }
}

#[test]
fn a_solution_out_of_reach_is_not_denied() {
    let size = 50;
    let a = Mat::from_fn(size, size, |i, j| f64::from(j == i + 1));
    let b = Mat::from_fn(size, 1, |i, _| f64::from(i + 1 == size));
    let chain = System::new(a, b, identity(size), identity(1));
    assert_eq!(chain.solve(Continuous).unwrap_err(), Error::Unresolved);
    assert_eq!(
        System::scalar(1.0, 1.0, 1e-26, 1.0).solve(Discrete).unwrap_err(),
        Error::Unresolved
    );
}

#[cfg(feature = "rayon")]
#[test]
fn threads_agree_with_one_thread() {
    let a = Mat::from_fn(170, 170, |i, j| ((i * i + 7 * j * j + i * j) as f64).sin() / 9.0);
    let (a, unit) = (a.as_ref(), identity(170));
    let equation = sinkbridge_riccati::RiccatiEquation {
        a,
        b: a,
        q: unit.as_ref(),
        r: unit.as_ref(),
        s: None,
    };
    let solve = |par| equation.solve_discrete(par).unwrap().into_matrix();
    assert_near(&solve(faer::Par::rayon(2)), &solve(faer::Par::Seq), 1e-12);
}

/// Two integrators, of which the cost weighs only the output x₁ + 2x₂, with inputs of the cost `price`.
fn cheap_control(time: Time, price: f64) -> System {
    let still = f64::from(time == Discrete);
    let q = mat![[1.0, 2.0], [2.0, 4.0]];
    System::new(mat![[still, 1e-3], [0.0, still]], identity(2), q, identity(2) * price)
}

#[test]
fn cheap_control_of_one_output_is_solved() {
    // The first columns of X and K, by doubling with 90 digits.
    for (time, price, x, k) in [
        (
            Discrete,
            1e-4,
            [1.00002000337745, 2.0000400173142925],
            [0.20003377449902, 0.39997310915013],
        ),
        (
            Discrete,
            1e-8,
            [1.0000000020003779, 2.0000000040018113],
            [0.20003777713968, 0.39998111042976],
        ),
        (
            Discrete,
            1e-14,
            [1.000000000000002, 2.000000000000004],
            [0.20003777754000, 0.39998111123000],
        ),
        (
            Continuous,
            1e-8,
            [4.4721359127704565e-5, 8.94427193111372e-5],
            [4472.1359127705, 8944.2719311137],
        ),
        (
            Continuous,
            1e-14,
            [4.47213595495735e-8, 8.94427191002027e-8],
            [4472135.9549574, 8944271.9100203],
        ),
    ] {
        let found = cheap_control(time, price).solve(time).unwrap();
        for (got, want) in [(found.matrix(), x), (found.gain(), k)] {
            assert_close(&[got[(0, 0)], got[(1, 0)]], &want, 1e-13 * want[0], "a first column");
        }
    }
    // With free inputs, the one that leaves the output alone has no best gain.
    assert_eq!(cheap_control(Discrete, 0.0).solve(Discrete).unwrap_err(), Error::SingularWeight);
}

#[test]
fn a_cost_that_its_rounding_makes_indefinite_is_solved_as_the_singular_one() {
    for (time, price) in [Discrete, Continuous].into_iter().flat_map(|t| [(t, 1e-9), (t, 1e-14)]) {
        let exact = cheap_control(time, price);
        let mut rounded = exact.clone();
        rounded.q[(1, 1)] *= 1.0 - f64::EPSILON;
        let units = [diagonal(&[1e-7, 3e5]), diagonal(&[1e7, 1.0 / 3e5])];
        let found = rounded.transformed(&units[0], &units[1]).solve(time).unwrap();
        assert_near(&(&units[1] * found.matrix() * &units[1]), &solution(&exact, time), 1e-13);
        let gain = exact.solve(time).unwrap().gain().to_owned();
        assert_near(&(found.gain() * &units[1]), &gain, 1e-12);
    }
}

#[test]
fn cheap_inputs_that_do_the_same_share_the_work() {
    let twins = System::new(mat![[2.0]], mat![[1.0, 3.0]], identity(1), identity(2) * 1e-14);
    assert_near(&twins.solve(Discrete).unwrap().gain().to_owned(), &mat![[0.2], [0.6]], 1e-13);
}
