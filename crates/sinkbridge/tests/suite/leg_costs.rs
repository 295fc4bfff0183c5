//! Couplings between snapshots answer in the units of the data, under any reference.

use sinkbridge::faer::linalg::solvers::DenseSolveCore;
use sinkbridge::faer::{Mat, MatRef, Scale, col, mat};
use sinkbridge::gaussian::{Covariance, GaussianKernel};
use sinkbridge::sde::LinearSde;
use sinkbridge::sinkhorn::{Options, Side};
use sinkbridge::{BridgeOptions, Error, TimeCourse, bridge_snapshots};
use sinkbridge_golden::{assert_close, assert_matrices_close};

use crate::courses::{at, cloud};

fn under(gain: Mat<f64>, noise: Mat<f64>) -> BridgeOptions {
    let noise = Covariance::new("noise", noise.as_ref()).unwrap();
    let reference = Some(LinearSde::new(2, gain, col![0.5, -1.0], noise).unwrap());
    BridgeOptions {
        reference,
        solver: Options { tolerance: 1e-12, ..<_>::default() },
        ..<_>::default()
    }
}

/// Shaped noise that is chosen, an Ornstein-Uhlenbeck reference and a kinetic one.
fn references() -> [BridgeOptions; 3] {
    let pulled = under(mat![[-1.0, 0.3], [0.0, -0.2]], mat![[4.0, 0.9], [0.9, 0.5]]);
    let kinetic = under(mat![[0.0, 1.0], [0.0, -0.5]], mat![[0.0, 0.0], [0.0, 9.0]]);
    [BridgeOptions { reference: None, ..pulled.clone() }, pulled, kinetic]
}

/// The costs v·(α + βx − y)' τ⁻¹ (α + βx − y) in two dimensions, by that formula.
fn formula(kernel: &GaussianKernel, x: MatRef<'_, f64>, y: MatRef<'_, f64>) -> Mat<f64> {
    let tau = kernel.noise().matrix();
    let metric = tau.partial_piv_lu().inverse() * Scale(tau.determinant().sqrt());
    Mat::from_fn(x.nrows(), y.nrows(), |i, j| {
        let gap = kernel.offset() + kernel.gain() * x.row(i).transpose() - y.row(j).transpose();
        gap.transpose() * &metric * &gap
    })
}

#[test]
fn maps_covariances_and_gradients_follow_from_the_formula_of_the_costs() {
    let clouds = [7, 9].map(|count| cloud(count as u64, count, &[5.0, 1.0]));
    let new = cloud(1, 3, &[5.0, 1.0]);
    for options in references() {
        let bridge = bridge_snapshots(&at(&[0.0, 1.5], &clouds), &options).unwrap();
        let coupling = bridge.legs()[0].coupling();
        let (costs, solution) = (coupling.leg_costs(), coupling.solution());
        let (kernel, epsilon) = (costs.transition(), solution.epsilon());
        let [x, y] = clouds.each_ref().map(Mat::as_ref);
        assert_eq!(costs.name(), "whitened");

        let plan = solution.plan(costs).unwrap().to_dense().unwrap();
        let cost_of_plan = |x: MatRef<'_, f64>, y: MatRef<'_, f64>| {
            (plan.transpose() * formula(kernel, x, y)).diagonal().column_vector().sum()
        };
        assert_close(&[solution.transport_cost()], &[cost_of_plan(x, y)], 1e-9, "cost");
        let map = costs.map(solution, None, Side::Target).unwrap();
        assert_matrices_close(map.as_ref(), (&plan * y * Scale(7.0)).as_ref(), 1e-9);

        for (side, partners, potential, new_costs) in [
            (Side::Target, y, solution.target_potential(), formula(kernel, new.as_ref(), y)),
            (
                Side::Source,
                x,
                solution.source_potential(),
                formula(kernel, x, new.as_ref()).transpose().to_owned(),
            ),
        ] {
            let map = costs.map(solution, Some(new.as_ref()), side).unwrap();
            let moments = costs.moments(solution, Some(new.as_ref()), side).unwrap();
            for (point, moments) in moments.iter().enumerate() {
                let law = Mat::from_fn(1, partners.nrows(), |_, j| {
                    ((potential[j] - new_costs[(point, j)]) / epsilon).exp()
                });
                let law = &law * Scale(law.sum().recip());
                let mean = &law * partners;
                let squares =
                    partners.transpose() * law.row(0).transpose().as_diagonal() * partners;
                let covariance = squares - mean.transpose() * &mean;
                assert_matrices_close(map.subrows(point, 1), mean.as_ref(), 1e-9);
                assert!((&moments.covariance - covariance).norm_max() < 1e-9);
            }
        }

        // The gradient of the value is that of the costs under the fixed plan, for which a central difference is exact.
        for (side, gradient) in costs.gradients(solution).unwrap().iter().enumerate() {
            let moved = |i, k, step: f64| {
                let mut clouds = clouds.clone();
                clouds[side][(i, k)] += step;
                cost_of_plan(clouds[0].as_ref(), clouds[1].as_ref())
            };
            let slopes =
                Mat::from_fn(gradient.nrows(), 2, |i, k| moved(i, k, 0.5) - moved(i, k, -0.5));
            assert_matrices_close(gradient.as_ref(), slopes.as_ref(), 1e-9);
        }
    }
}

fn rebuilt(course: &TimeCourse) -> TimeCourse {
    let (times, shares) = (course.times().to_vec(), course.shares().to_vec());
    TimeCourse::from_solutions(course.reference().clone(), times, shares, course.legs().to_vec())
        .unwrap()
}

#[test]
fn a_course_finds_its_points_from_their_whitened_form() {
    let (times, clouds) =
        ([0.0, 1.0, 3.0], [7, 9, 8].map(|count| cloud(count as u64, count, &[5.0, 1.0])));
    for options in references() {
        let course = TimeCourse::new(&at(&times, &clouds), None, &options).unwrap();
        for (course, tolerance) in [(rebuilt(&course), 1e-13), (course, 0.0)] {
            for (&time, [x, y]) in times.iter().zip(clouds.array_windows()) {
                let costs = course.leg_costs(time).unwrap();
                assert_matrices_close(costs.cloud(Side::Source), x.as_ref(), tolerance);
                assert_matrices_close(costs.cloud(Side::Target), y.as_ref(), tolerance);
            }
        }
    }
}

#[test]
fn points_that_the_reference_forgets_are_not_made_up() {
    let clouds = [7, 9, 8].map(|count| cloud(count as u64, count, &[1.0, 1.0]));
    let options = under(mat![[-35.0, 0.0], [0.0, -1.0]], Mat::identity(2, 2));
    let course = rebuilt(&TimeCourse::new(&at(&[0.0, 1.0, 2.0], &clouds), None, &options).unwrap());
    assert!(matches!(course.leg_costs(0.0), Err(Error::PointsLost)));
    let later = course.leg_costs(1.0).unwrap().cloud(Side::Source);
    assert_matrices_close(later, clouds[1].as_ref(), 1e-13);
}
