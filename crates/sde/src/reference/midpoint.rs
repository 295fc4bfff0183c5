//! One step for coefficients that are smooth and not stiff: Gragg's midpoint rule on D1,
//! extrapolated to a substep of 0. It takes far fewer products than exponential steps do, but
//! calls the coefficients more often.

use faer::Par;
use sinkbridge_dense::serial::apply;
use sinkbridge_dense::{add_transpose, product};

use super::moments::Moments;
use crate::Error;

/// The relative change by the last extrapolation that ends a step.
const TOLERANCE: f64 = 1e-13;
/// With more levels, the extrapolation would magnify rounding errors over a hundredfold.
const MOST_LEVELS: usize = 7;
/// A level that gains less than this factor shows stiffness or roughness.
const LEAST_GAIN: f64 = 8.0;

/// The moments from `start` to `end`. `None` if the extrapolation does not settle.
pub(super) fn step(
    rates: impl Fn(f64) -> Result<Moments, Error>,
    [start, end]: [f64; 2],
    par: Par,
) -> Result<Option<Moments>, Error> {
    let ends = [rates(start)?, rates(end)?];
    let (mut table, mut last_gap) = (Vec::<Moments>::new(), f64::INFINITY);
    for level in 1..=MOST_LEVELS {
        let mut best = by_substeps(&rates, &ends, [start, end], 2 * level, par)?;
        // Neville's scheme, for an error in even powers of the substep.
        for (order, coarser) in (1..).zip(&mut table) {
            let weight = ((level as f64 / (level - order) as f64).powi(2) - 1.0).recip();
            let better = Moments::combination([(1.0 + weight, &best), (-weight, coarser)]);
            *coarser = std::mem::replace(&mut best, better);
        }
        if let Some(second_best) = table.last() {
            let gap = second_best.relative_gap(&best);
            if gap <= TOLERANCE {
                return Ok(Some(best));
            }
            if LEAST_GAIN * gap >= last_gap {
                break;
            }
            last_gap = gap;
        }
        table.push(best);
    }
    Ok(None)
}

/// The midpoint rule with an even `count` of substeps. Its closing average reads the rates at the
/// end too, so that no jump hides there.
fn by_substeps(
    rates: impl Fn(f64) -> Result<Moments, Error>,
    [first, last]: &[Moments; 2],
    [start, end]: [f64; 2],
    count: usize,
    par: Par,
) -> Result<Moments, Error> {
    let length = (end - start) / count as f64;
    let mut before = Moments::identity(first.offset.nrows());
    let mut current = Moments::combination([(1.0, &before), (length, first)]);
    for index in 1..count {
        before.add(2.0 * length, &slope(&rates(start + index as f64 * length)?, &current, par));
        std::mem::swap(&mut before, &mut current);
    }
    let closing = slope(last, &current, par);
    Ok(Moments::combination([(0.5, &before), (0.5, &current), (length / 2.0, &closing)]))
}

/// The derivative (Aα + b, Aβ, Aτ + τA' + Σ) of the `moments`.
fn slope(rates: &Moments, moments: &Moments, par: Par) -> Moments {
    let mut noise = product(rates.gain.as_ref(), moments.noise.as_ref(), par);
    add_transpose(noise.as_mut());
    noise += &rates.noise;
    Moments {
        offset: apply(rates.gain.as_ref(), moments.offset.as_ref()) + &rates.offset,
        gain: product(rates.gain.as_ref(), moments.gain.as_ref(), par),
        noise,
    }
}
