//! The error of each layer converts to the one of the front door.

use sinkbridge::faer::{col, mat};
use sinkbridge::gaussian::{Gaussian, GaussianKernel};
use sinkbridge::sde::LinearSde;
use sinkbridge::sinkhorn::Ipf;
use sinkbridge::{Error, Marginals, Snapshot, TimeCourse};

fn converted<T, E: Into<Error>>(result: Result<T, E>) -> Error {
    result.err().unwrap().into()
}

#[test]
fn a_bad_argument_is_one_variant_whichever_layer_finds_it() {
    let points = mat![[0.0], [1.0]];
    let snapshots = [Snapshot::new(0.0, &points), Snapshot::new(1.0, &points)];
    let course = TimeCourse::new(&snapshots, None, &<_>::default()).unwrap();
    for error in [
        converted(Marginals::new(&[-1.0], &[1.0])),
        converted(GaussianKernel::brownian(1, -1.0)),
        converted(LinearSde::brownian(1, -1.0)),
        converted(course.push(&-&points, [0.0, 1.0])),
    ] {
        assert!(matches!(error, Error::Input(_)), "{error:?}");
    }
    let error = converted(course.expected(&mat![[1.0]], [0.0, 1.0]));
    assert!(matches!(error, Error::Matrix(_)), "{error:?}");
}

#[test]
fn other_failures_name_their_layer() {
    assert!(matches!(converted(Marginals::new(&[2.0], &[1.0])), Error::Sinkhorn(_)));
    let law = |mean: f64| Gaussian::new(col![mean].as_ref(), mat![[1.0]].as_ref()).unwrap();
    let mut ipf = Ipf::new(GaussianKernel::brownian(1, 1.0).unwrap(), law(0.0), law(3.0));
    assert!(matches!(converted(ipf.converge(1e-12, 2)), Error::Ipf(_)));
}
