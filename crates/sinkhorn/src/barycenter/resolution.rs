//! The default ε of a barycenter.
//!
//! A barycenter loses the detail that is finer than the blur of its plans, even when it is debiased. So ε must
//! resolve each input, however far apart the inputs lie.

use sinkbridge_simd::l1_distance;

use crate::{Costs, Error, Geometry, Iterate, Structure};

/// The kernel may blur an input by this share of its mass, in L1. Debiasing then leaves about a tenth of that.
const MOST_BLUR: f64 = 0.02;
/// Points whose costs differ by less than ε after so many halvings count as one.
const MOST_HALVINGS: i32 = 30;

/// Ten times what rounding moves an exponent by, relative to a cost over ε.
const ROUNDING: f64 = 1e-14;

/// `epsilon`, halved until the kernel hardly blurs any of the `inputs`. It stops short if rounding would
/// then keep the iteration from its tolerance, over which the costs have this `range`.
pub(super) fn resolving_epsilon(
    costs: &dyn Costs,
    geometry: &mut dyn Geometry,
    inputs: &[Vec<f64>],
    mut epsilon: f64,
    range: f64,
) -> Result<f64, Error> {
    let targets = costs.shape().1;
    let (even, zeros) = (vec![1.0 / targets as f64; targets], vec![0.0; targets]);
    let mut blurred = |input: &[f64], epsilon: f64| {
        let iterate = Iterate { neglect: 1e-4, ..Iterate::new(epsilon, [input, &even], &zeros) };
        Ok::<_, Error>(geometry.pass(iterate)?.columns)
    };
    let least = (epsilon * 0.5f64.powi(MOST_HALVINGS)).max(f64::MIN_POSITIVE);
    // Costs that are too large even for the first ε only bar their pairs.
    let floor = Some(ROUNDING * range).filter(|&floor| floor < epsilon).unwrap_or(0.0).max(least);
    for input in inputs {
        // Without blur, each bin goes to its cheapest target. On a grid that is itself.
        let sharp = match costs.structure() {
            Structure::Grid(_) => input.clone(),
            _ => blurred(input, least)?,
        };
        while epsilon > 2.0 * floor && l1_distance(&blurred(input, epsilon)?, &sharp) > MOST_BLUR {
            epsilon /= 2.0;
        }
    }
    Ok(epsilon)
}
