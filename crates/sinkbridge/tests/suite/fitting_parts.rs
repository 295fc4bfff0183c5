//! Constructors refuse stored parts that do not belong together.

use serde_json::json;
use sinkbridge::faer::{Col, Mat, mat};
use sinkbridge::gaussian::Covariance;
use sinkbridge::sde::LinearSde;
use sinkbridge::sinkhorn::{Marginals, Options, Penalty, PointClouds, Solution, Totals, solve};
use sinkbridge::{BridgeOptions, CloudBridge, CourseProblem, Growth, TimeCourse};

use crate::courses::at;

const HALVES: [f64; 2] = [0.5; 2];

fn brownian(drift: f64, noise: f64) -> LinearSde {
    let noise = Covariance::isotropic("noise", 1, noise).unwrap();
    LinearSde::new(1, Mat::zeros(1, 1), Col::full(1, drift), noise).unwrap()
}

fn clouds() -> [Mat<f64>; 3] {
    [mat![[0.0], [1.0]], mat![[0.0], [3.0]], mat![[1.0], [2.0]]]
}

/// The leg from the cloud with the index `from` to that with the index `to`, for the noise 0.5 over unit time.
fn leg([from, to]: [usize; 2], a: [f64; 2], penalty: Penalty) -> (PointClouds, Solution) {
    let costs = PointClouds::new(clouds()[from].as_ref(), clouds()[to].as_ref()).unwrap();
    let marginals = Marginals::unbalanced((2, 2), Some(&a), None, Totals::EQUAL, penalty).unwrap();
    let options = Options { epsilon: Some(1.0), ..Options::default() };
    let solution = solve(&costs, &marginals, &options).unwrap();
    (costs, solution)
}

#[derive(Clone)]
struct Parts {
    reference: LinearSde,
    times: [f64; 3],
    clouds: [Mat<f64>; 3],
    shares: [[f64; 2]; 3],
    legs: [(PointClouds, Solution); 2],
}

impl Parts {
    fn fitting() -> Self {
        Self {
            reference: brownian(0.0, 0.5),
            times: [0.0, 1.0, 2.0],
            clouds: clouds(),
            shares: [HALVES; 3],
            legs: [[0, 1], [1, 2]].map(|ends| leg(ends, HALVES, Penalty::EXACT)),
        }
    }

    fn changed(change: fn(&mut Self)) -> Self {
        let mut parts = Self::fitting();
        change(&mut parts);
        parts
    }

    fn make_bridge(&self) -> bool {
        let rows = |index: usize| Vec::from_iter(self.clouds[index].col(0).iter().map(|x| [x]));
        let legs = [0, 1].map(|index| {
            let kernel = self.reference.transition(self.times[index], self.times[index + 1]).unwrap();
            let (whitened, solution) = &self.legs[index];
            let costs = json!({"x": rows(index), "y": rows(index + 1), "transition": kernel, "whitened": whitened});
            json!({"coupling": {"costs": costs, "solution": solution}, "reference": kernel})
        });
        let stored = json!({"reference": self.reference, "times": self.times, "legs": legs});
        serde_json::from_value::<CloudBridge>(stored).is_ok()
    }

    fn make_course(self) -> bool {
        let shares = self.shares.map(Vec::from).into();
        TimeCourse::from_solutions(self.reference, self.times.into(), shares, self.legs.into())
            .is_ok()
    }
}

#[test]
fn legs_must_be_solutions_under_the_reference_and_meet() {
    assert!(Parts::fitting().make_bridge() && Parts::fitting().make_course());
    let changes: [fn(&mut Parts); 6] = [
        |parts| parts.reference = brownian(0.0, 5.0),
        |parts| parts.reference = brownian(1.0, 0.5),
        |parts| parts.times[2] = 5.0,
        |parts| parts.legs.reverse(),
        |parts| parts.legs[1] = leg([0, 2], HALVES, Penalty::EXACT),
        |parts| parts.legs[0].1 = parts.legs[1].1.clone(),
    ];
    for (index, parts) in changes.map(Parts::changed).into_iter().enumerate() {
        assert!(!parts.make_bridge() && !parts.make_course(), "change {index}");
    }
}

#[test]
fn a_bridge_needs_balanced_legs_between_its_clouds() {
    let changes: [fn(&mut Parts); 3] = [
        |parts| parts.clouds[0][(1, 0)] = 1.01,
        |parts| parts.legs[1] = leg([1, 2], [0.4, 0.6], Penalty::EXACT),
        |parts| parts.legs[0] = leg([0, 1], HALVES, Penalty::both(1.0)),
    ];
    assert_eq!(changes.map(|change| Parts::changed(change).make_bridge()), [false; 3]);
}

#[test]
fn a_course_needs_the_shares_of_its_legs() {
    let changes: [fn(&mut Parts); 4] = [
        |parts| parts.shares[0][0] = f64::NAN,
        |parts| parts.shares[0] = [1.0, 1.0],
        |parts| parts.shares[0] = [0.0, 1.0],
        |parts| parts.shares[1] = [0.4, 0.6],
    ];
    assert_eq!(changes.map(|change| Parts::changed(change).make_course()), [false; 4]);
}

#[test]
fn a_problem_takes_only_the_solutions_of_its_own_legs() {
    let Parts { reference, times, clouds, legs: [first, second], .. } = Parts::fitting();
    let (snapshots, options) =
        (at(&times, &clouds), BridgeOptions { reference: Some(reference), ..<_>::default() });
    let problem = CourseProblem::new(&snapshots, None, &options).unwrap();
    let takes =
        |later: &(_, Solution)| problem.solved(vec![first.1.clone(), later.1.clone()]).is_ok();
    assert!(takes(&second));
    assert!(!takes(&first));
    assert!(!takes(&leg([1, 2], [0.4, 0.6], Penalty::EXACT)));
    assert!(!takes(&leg([1, 2], HALVES, Penalty::both(1.0))));

    let too_many = Growth { rates: vec![None; 4], ..Growth::default() };
    assert!(CourseProblem::new(&snapshots, Some(&too_many), &options).is_err());
}
