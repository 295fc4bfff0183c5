//! Many steps of a map at once, by binary powering.
//!
//! The state of a jump is itself a map (Φ, G, P). Composing it with Ψ takes P to Ψ(P) and Φ to
//! E(P)Φ, so one routine gives iterates, products of closed loops, and powers.
//!
//! Usually one power Ψⁿ makes the whole jump. But the powers grow without bound if the noise misses an
//! unstable mode. The jump then takes strides of a lower power, until the start is forgotten.

use faer::Mat;
use faer::traits::math_utils::from_f64;

use super::precision::{Precision, Run, largest};
use super::square_root::SquareRootMap;

/// The most strides of one power. In double-double, that is enough to forget a mode that decays some
/// 500 times more slowly than another grows.
const MOST_STRIDES: usize = 4096;

/// An iterate has settled once it keeps less than this share of an earlier error. That is below the
/// rounding of a double-double.
const FORGOTTEN: f64 = 1e-33;

/// Why a jump gave no result.
pub(super) enum Failure {
    Overflow,
    Inexact,
}

/// `state` followed by `steps` of `map`. If the state has no Φ, only the P of the result has a meaning.
pub(super) fn jump<T: Precision>(
    mut state: SquareRootMap<T>,
    map: &SquareRootMap<T>,
    mut steps: u128,
    run: &mut Run,
) -> Result<SquareRootMap<T>, Failure> {
    let wants_product = state.transition.ncols() > 0;
    while steps > 0 {
        let (power, length) = highest_safe_power(map, steps, run);
        for stride in 0..steps / length {
            if stride == MOST_STRIDES as u128 {
                return Err(Failure::Inexact);
            }
            if stride == 1 && state.transition.ncols() == 0 {
                follow_an_error(&mut state, map);
            }
            let Some(next) = state.then(&power, run) else {
                // If the iterate is still in range, what overflowed is the error that Φ follows.
                let is_in_range = largest(state.noise.as_ref()) < f64::MAX.sqrt();
                let follows_error = !wants_product && state.transition.ncols() > 0;
                return Err(if follows_error && is_in_range {
                    Failure::Inexact
                } else {
                    Failure::Overflow
                });
            };
            state = next;
            if has_forgotten(&state, if wants_product { 0.0 } else { FORGOTTEN }) {
                state.transition.fill(from_f64(0.0));
                return Ok(state);
            }
        }
        steps %= length;
    }
    Ok(state)
}

/// The power of `map` for as many leading binary digits of `steps` as keep its growth safe, and the
/// number of its steps.
fn highest_safe_power<T: Precision>(
    map: &SquareRootMap<T>,
    steps: u128,
    run: &mut Run,
) -> (SquareRootMap<T>, u128) {
    // The trace shows exponential growth in any units, and not the harmless growth of integrators.
    let is_safe = |power: &SquareRootMap<T>| {
        let trace = power.transition.diagonal().column_vector().sum().to_f64();
        trace.abs() <= T::MOST_GROWTH + power.transition.nrows() as f64
    };
    let mut power = map.clone();
    for digit in (0..steps.ilog2()).rev() {
        if largest(power.transition.as_ref()) == 0.0 {
            // This power forgets its argument, so all higher ones are the same.
            break;
        }
        let mut higher = power.then(&power, run);
        if steps >> digit & 1 == 1 {
            higher = higher.and_then(|square| square.then(map, run));
        }
        match higher.filter(is_safe) {
            Some(higher) => power = higher,
            None => return (power, steps >> (digit + 1)),
        }
    }
    (power, steps)
}

/// Gives `state` a Φ that stands for an error of one deviation in each coordinate that has a variance,
/// or that the noise of `map` is about to give one.
fn follow_an_error<T: Precision>(state: &mut SquareRootMap<T>, map: &SquareRootMap<T>) {
    let (present, added) = (state.deviations(), map.deviations());
    let error = |i: usize, j: usize| from_f64(if i == j { present[i] + added[i] } else { 0.0 });
    state.transition = Mat::from_fn(present.len(), present.len(), error);
    state.information = Mat::zeros(0, present.len());
}

/// Whether `state` has a Φ, and each row of it has underflowed or is below this `share` of the deviation
/// of its coordinate.
fn has_forgotten<T: Precision>(state: &SquareRootMap<T>, share: f64) -> bool {
    let mut rows = state.transition.row_iter().zip(state.deviations());
    state.transition.ncols() > 0
        && rows.all(|(row, size)| largest(row.as_mat()) < share * size + f64::MIN_POSITIVE)
}
