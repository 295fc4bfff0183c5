use sinkbridge_kernels::FiniteKernel;

use super::Costs;
use super::matrix::visit_converted;

/// A reference Markov kernel K, as the costs −log K at ε = 1.
///
/// The plan is then the bridge that is nearest in entropy to μ×K, and H(P* | μ×K) is the
/// solution's value less the Shannon entropy of η (S8). Another ε takes K to the power 1/ε.
#[derive(Clone, Copy, Debug)]
pub struct ReferenceKernel<'a>(pub &'a FiniteKernel);

impl Costs for ReferenceKernel<'_> {
    fn shape(&self) -> (usize, usize) {
        (self.0.sources(), self.0.targets())
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        visit_converted(self.0.log_probabilities(), rows, |log| -log, visit);
    }

    fn natural_epsilon(&self) -> Option<f64> {
        Some(1.0)
    }
}
