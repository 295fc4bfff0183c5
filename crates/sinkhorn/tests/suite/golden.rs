use faer::Mat;
use sinkbridge_golden::{Case, cases, matrix, number, numbers};
use sinkbridge_kernels::{FiniteJoint, FiniteKernel, FiniteMeasure, Measure};
use sinkbridge_sinkhorn::{CostMatrix, Ipf, Marginals, Options, ReferenceKernel, solve};

fn reference(case: &Case) -> (FiniteKernel, FiniteMeasure, FiniteMeasure) {
    let input = &case.input;
    let kernel = match input.get("kernel") {
        Some(kernel) => FiniteKernel::new(matrix(kernel).as_ref()),
        None => FiniteKernel::from_cost(matrix(&input["cost"]).as_ref(), number(&input["t"])),
    };
    let [mu, eta] = ["mu", "eta"].map(|name| FiniteMeasure::new(&numbers(&input[name])).unwrap());
    (kernel.unwrap(), mu, eta)
}

fn joint(matrix: &Mat<f64>) -> FiniteJoint {
    FiniteJoint::new(matrix.as_ref()).unwrap()
}

#[test]
fn the_generic_loop_matches_the_traces() {
    for case in cases("sinkhorn") {
        let bridge = joint(&matrix(&case.output["bridge"]));
        for want in case.output["trace"].as_array().unwrap() {
            let (kernel, mu, eta) = reference(&case);
            let step = Ipf::new(kernel, mu, eta).nth(number(&want["n"]) as usize).unwrap().unwrap();
            case.check_matrix(step.coupling().unwrap().probabilities().as_ref(), &want["coupling"]);
            case.check(&step.marginal.probabilities(), &want["pi"]);
            case.check_logarithm(&[step.target_entropy], &want["entropy_g"]);
            case.check_logarithm(&[step.marginal_entropy], &want["entropy_f"]);
            case.check_logarithm(&[step.bridge_entropy(&bridge).unwrap()], &want["entropy_h"]);
        }
    }
}

#[test]
fn the_fast_solver_matches_the_bridges() {
    for case in &cases("sinkhorn") {
        let (kernel, mu, eta) = reference(case);
        let (costs, want) = (ReferenceKernel(&kernel), &case.output);
        let marginals = Marginals::new(&mu.probabilities(), &eta.probabilities()).unwrap();
        let options = Options { tolerance: case.tolerance / 20.0, ..Options::default() };
        let solution = solve(&costs, &marginals, &options).unwrap();
        let plan = solution.plan(&costs).unwrap().to_dense().unwrap();
        case.check_matrix(plan.as_ref(), &want["bridge"]);
        case.check_logarithm(&[solution.value() - eta.entropy()], &want["entropy"]);
        let information =
            joint(&plan).relative_entropy(&FiniteJoint::independent(&mu, &eta).unwrap());
        case.check_logarithm(&[information.unwrap()], &want["mutual_information"]);

        if let Some(cost) = case.input.get("cost").map(matrix) {
            let (costs, epsilon) =
                (CostMatrix::new(cost.as_ref()).unwrap(), number(&case.input["t"]));
            let solution =
                solve(&costs, &marginals, &Options { epsilon: Some(epsilon), ..options }).unwrap();
            case.check_matrix(
                solution.plan(&costs).unwrap().to_dense().unwrap().as_ref(),
                &want["bridge"],
            );
            case.check(&[solution.transport_cost()], &want["transport_cost"]);
            let information = (solution.value() - number(&want["transport_cost"])) / epsilon;
            case.check_logarithm(&[information], &want["mutual_information"]);
        }
    }
}
