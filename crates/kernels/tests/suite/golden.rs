use sinkbridge_golden::{cases, matrix, numbers};
use sinkbridge_kernels::{Conjugate, FiniteKernel, FiniteMeasure, MarkovKernel, Measure, Product};

#[test]
fn matches_high_precision_values() {
    for case in cases("kernels") {
        let measure = |name| FiniteMeasure::new(&numbers(&case.input[name])).unwrap();
        let kernel = |name| FiniteKernel::new(matrix(&case.input[name]).as_ref()).unwrap();
        let (mu, nu) = (measure("mu"), measure("nu"));
        let (kernel, other) = (kernel("kernel"), kernel("other"));
        let want = &case.output;

        let pushed = kernel.transport(&mu).unwrap();
        let product = kernel.product(&mu).unwrap();
        case.check(&pushed.probabilities(), &want["push"]);
        case.check_matrix(product.probabilities().as_ref(), &want["product"]);
        let conjugate = kernel.conjugate(&mu).unwrap();
        case.check_matrix(conjugate.probabilities().as_ref(), &want["conjugate"]);

        for (name, entropy) in [
            ("entropy_nu_mu", nu.relative_entropy(&mu)),
            ("entropy_pushed", kernel.transport(&nu).unwrap().relative_entropy(&pushed)),
            ("entropy_products", other.product(&nu).unwrap().relative_entropy(&product)),
        ] {
            case.check_logarithm(&[entropy.unwrap()], &want[name]);
        }
    }
}
