use faer::Mat;
use sinkbridge_dense::{Factor, Lu, add_to_diagonal, cholesky, product, svd};

use super::problem::Problem;
use super::stabilisable::has_uncontrollable_unstable_mode;
use crate::{Error, Time};

impl Problem {
    /// Why no solution was found, though (A, B) seems stabilisable. With unit weights one exists, so
    /// a failure there too is not the fault of the cost.
    pub(super) fn diagnose(&self) -> Error {
        let (states, inputs) = self.b.shape();
        let mut plain = self.clone();
        (plain.q, plain.r) = (Mat::identity(states, states), Mat::identity(inputs, inputs));
        plain.s.fill(0.0);
        if self.must_have_solution() || plain.search().is_none() {
            Error::Unresolved
        } else if self.time == Time::Discrete && self.has_singular_weight() {
            Error::SingularWeight
        } else {
            Error::Marginal { time: self.time }
        }
    }

    /// Whether the cost is of the classical kind, and sees every mode that is not stable.
    fn must_have_solution(&self) -> bool {
        self.s.norm_max() == 0.0
            && cholesky(self.r.as_ref(), self.par).is_some()
            && Factor::new("q", self.q.as_ref(), self.par).is_ok_and(|root| {
                !has_uncontrollable_unstable_mode(
                    self.time,
                    self.a.transpose(),
                    root.matrix(),
                    self.par,
                )
            })
    }

    /// Whether R + B'XB is singular at every solution. It is congruent to the Popov function
    /// R + S'T(z) + T(1/z)'S + T(1/z)'QT(z), with T(z) = (zI − A)⁻¹B, so one generic z tells.
    fn has_singular_weight(&self) -> bool {
        // Any z serves that is not an eigenvalue or a zero of the system, so it is no round number.
        const POINT: f64 = 0.836_271;
        let par = self.par;
        let response =
            |z: f64| Some(Lu::new(add_to_diagonal(-&self.a, z), par)?.solve(self.b.as_ref(), par));
        let (Some(right), Some(left)) = (response(POINT), response(POINT.recip())) else {
            return false;
        };
        let weighted = product(&self.q, &right, par) + &self.s;
        let popov = product(left.transpose(), &weighted, par)
            + product(self.s.transpose(), &right, par)
            + &self.r;
        let noise = 1e-13 * (self.r.norm_l2() + left.norm_l2() * weighted.norm_l2());
        svd("the Popov function", popov.as_ref(), par)
            .is_ok_and(|svd| svd.values.iter().any(|&value| value <= noise))
    }
}
