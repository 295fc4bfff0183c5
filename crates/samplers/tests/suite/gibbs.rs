use faer::{Mat, mat};
use sinkbridge_golden::{assert_close, assert_frequencies, rng};
use sinkbridge_kernels::{FiniteKernel, FiniteMeasure, Transition};
use sinkbridge_samplers::GibbsLoop;

#[test]
fn a_finite_loop_steps_by_its_kernel_and_has_its_eigenvalue() {
    let kernel: Mat<f64> = mat![[0.7, 0.2, 0.1], [0.1, 0.1, 0.8], [0.3, 0.7, 0.0]];
    // With a state of no mass, the loop lives on two states, and its trace gives the eigenvalue.
    let law = FiniteMeasure::new(&[0.25, 0.75, 0.0]).unwrap();
    let (gibbs, mut rng) =
        (GibbsLoop::new(FiniteKernel::new(kernel.as_ref()).unwrap(), law).unwrap(), rng());
    let whole = gibbs.kernel().unwrap().probabilities();
    assert_close(
        &[gibbs.second_eigenvalue().unwrap()],
        &[whole[(0, 0)] + whole[(1, 1)] - 1.0],
        1e-14,
        "eigenvalue",
    );
    assert_frequencies(
        (0..20_000).map(|_| gibbs.step(&0, &mut rng).unwrap()),
        &Vec::from_iter(whole.row(0).iter().copied()),
    );
}
