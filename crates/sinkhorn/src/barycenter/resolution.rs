//! The default ε of a barycenter.
//!
//! A barycenter loses the detail that is finer than the blur of its plans, even when it is debiased. So ε must
//! resolve each input, however far apart the inputs lie.

use sinkbridge_simd::l1_distance;

use crate::{Costs, Error, Geometry, Iterate, Structure};

/// The kernel may change an input by this share of its mass, in L1.
const MOST_BLUR: f64 = 0.02;
/// A debiased barycenter undoes the blur to first order. What is left of it may be this share.
const MOST_DEBIASED_BLUR: f64 = 0.003;
/// Points whose costs differ by less than ε after so many halvings count as one.
const MOST_HALVINGS: i32 = 30;
/// Ten times what rounding moves an exponent by, relative to a cost over ε.
const ROUNDING: f64 = 1e-14;

/// The ε at which rounding keeps an iteration from its `tolerance`, on costs of this `range`.
pub(super) fn precision_limit(range: f64, tolerance: f64) -> f64 {
    ROUNDING * range / tolerance
}

/// `epsilon`, lowered until the kernel hardly blurs any of the `inputs`, or down to the `precision_limit`.
pub(super) fn resolving_epsilon(
    costs: &dyn Costs,
    geometry: &mut dyn Geometry,
    inputs: &[Vec<f64>],
    debiased: bool,
    mut epsilon: f64,
    precision_limit: f64,
) -> Result<f64, Error> {
    let targets = costs.shape().1;
    let (even, zeros) = (vec![1.0 / targets as f64; targets], vec![0.0; targets]);
    let mut blurred = |input: &[f64], epsilon: f64| {
        let iterate = Iterate { neglect: 1e-5, ..Iterate::new(epsilon, [input, &even], &zeros) };
        Ok::<_, Error>(geometry.pass(iterate)?.columns)
    };
    let least = (epsilon * 0.5f64.powi(MOST_HALVINGS)).max(f64::MIN_POSITIVE);
    // Costs that are too large even for the first ε only bar their pairs.
    let floor = if precision_limit < epsilon { precision_limit.max(least) } else { least };
    for input in inputs {
        // Without blur, each bin goes to its cheapest target. On a grid that is itself.
        let sharp = match costs.structure() {
            Structure::Grid(_) => input.clone(),
            _ => blurred(input, least)?,
        };
        while epsilon > 2.0 * floor {
            let mut seen = blurred(input, epsilon)?;
            if debiased {
                let twice = blurred(&seen, epsilon)?;
                seen.iter_mut().zip(twice).for_each(|(once, twice)| *once += *once - twice);
            }
            let excess =
                l1_distance(&seen, &sharp) / if debiased { MOST_DEBIASED_BLUR } else { MOST_BLUR };
            if excess <= 1.0 {
                break;
            }
            // The last steps are short, since an ε below what is needed leaves ripples on a grid.
            epsilon /= excess.sqrt().clamp(1.2, 2.0);
        }
    }
    Ok(epsilon)
}
