//! Many steps of a map at once.
//!
//! The state of a jump is itself a map (Φ, G, P). Composing it with Ψ takes P to Ψ(P) and Φ to
//! E(P)Φ, so one routine gives iterates, products of closed loops, and powers.
//!
//! The coefficients of Ψⁿ describe the orbit of 0. Far from that orbit they cancel when applied, so
//! strides about 0 take turns with strides about the current iterate.

use faer::{Mat, Par};

use super::precision::{Precision, difference, scalar, sum};
use crate::doubling::Coefficients;

/// The most units of rounding by which a disturbed run moves a number. With only a few, the moves
/// would often cancel exactly.
const DISTURBANCE: f64 = 16.0;

/// Why a jump stopped short.
pub(super) enum Stop {
    Overflow,
    Inexact,
}

/// One run of a computation, with its own rounding errors.
pub(super) struct Run {
    /// The state of the generator of errors, if the run is disturbed.
    random: Option<u64>,
    par: Par,
}

impl Run {
    pub(super) fn plain(par: Par) -> Self {
        Self { random: None, par }
    }

    /// A run that adds errors larger than rounding to its input and to every composition.
    pub(super) fn disturbed(seed: u64, par: Par) -> Self {
        Self { random: Some(seed), par }
    }

    /// `map` in the numbers of this run.
    pub(super) fn load<T: Precision>(&mut self, map: &Coefficients) -> Coefficients<T> {
        self.disturb(map.converted(T::widen))
    }

    /// `state` followed by `map`, `steps` times.
    pub(super) fn jump<T: Precision>(
        &mut self,
        mut state: Coefficients<T>,
        map: &Coefficients<T>,
        mut steps: u128,
    ) -> Result<Coefficients<T>, Stop> {
        let size = map.noise.nrows();
        for _ in 0..T::MOST_STRIDES {
            if steps > 1 {
                self.stride(&mut state, map.clone(), &scalar(size, 0.0), &mut steps);
            }
            if steps > 1 {
                // The map Y ↦ Ψ(P + Y) − P.
                let centre = state.noise.clone();
                let shift = state_at(1.0, centre.clone());
                let mut about = self.compose(&shift, map).ok_or(Stop::Overflow)?;
                about.noise = difference(&about.noise, &centre);
                self.stride(&mut state, about, &centre, &mut steps);
            }
            if steps == 0 {
                return Ok(state);
            }
            (state, steps) = (self.compose(&state, map).ok_or(Stop::Overflow)?, steps - 1);
        }
        Err(Stop::Inexact)
    }

    /// Takes as many `steps` as is safe, by squaring the `power` that is written about `centre`.
    fn stride<T: Precision>(
        &mut self,
        state: &mut Coefficients<T>,
        mut power: Coefficients<T>,
        centre: &Mat<T>,
        steps: &mut u128,
    ) {
        let mut offset = Coefficients { noise: difference(&state.noise, centre), ..state.clone() };
        let (before, mut length) = (*steps, 1);
        if !is_safe(&power, &offset.noise, centre) {
            return;
        }
        while *steps > 0 {
            let is_settled = forgets(&power, &offset, centre);
            let square = (*steps >= 2 * length && !is_settled)
                .then(|| self.compose(&power, &power))
                .flatten()
                .filter(|square| is_safe(square, &offset.noise, centre));
            if *steps & length != 0 || square.is_none() {
                let Some(further) = self.compose(&offset, &power) else { break };
                (offset, *steps) = (further, if is_settled { 0 } else { *steps - length });
            }
            let Some(square) = square else { break };
            (power, length) = (square, 2 * length);
        }
        if *steps < before {
            *state = Coefficients { noise: sum(&offset.noise, centre), ..offset };
        }
    }

    fn compose<T: Precision>(
        &mut self,
        first: &Coefficients<T>,
        next: &Coefficients<T>,
    ) -> Option<Coefficients<T>> {
        T::compose(first, next, self.par).map(|map| self.disturb(map))
    }

    fn disturb<T: Precision>(&mut self, mut map: Coefficients<T>) -> Coefficients<T> {
        let Some(random) = &mut self.random else { return map };
        let unit = T::widen(DISTURBANCE) * T::two_to(-T::BITS);
        let mut moved = |value: T| {
            // Knuth's linear congruential generator.
            *random = random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let share = *random as i64 as f64 / i64::MAX as f64;
            value + value * (T::widen(share) * unit)
        };
        for j in 0..map.noise.ncols() {
            map.transition.col_as_slice_mut(j).iter_mut().for_each(|entry| *entry = moved(*entry));
            for symmetric in [&mut map.information, &mut map.noise] {
                for i in j..symmetric.nrows() {
                    let entry = moved(symmetric[(i, j)]);
                    (symmetric[(i, j)], symmetric[(j, i)]) = (entry, entry);
                }
            }
        }
        map
    }
}

/// The state of a jump from the `covariance` P₀, with Φ = `weight` · I. The weight is 0 if the
/// product is not wanted, which lets a jump end once P has settled.
pub(super) fn state_at<T: Precision>(weight: f64, covariance: Mat<T>) -> Coefficients<T> {
    let [transition, information] = [weight, 0.0].map(|value| scalar(covariance.nrows(), value));
    Coefficients { transition, information, noise: covariance }
}

/// Whether applying `power` to `offset`, or to its own noise, keeps enough digits of the I in
/// I + PS, and of the sum with `centre`. Once that I is lost, runs can agree on a wrong answer.
pub(super) fn is_safe<T: Precision>(
    power: &Coefficients<T>,
    offset: &Mat<T>,
    centre: &Mat<T>,
) -> bool {
    // Half of the bits beyond the 36 that a result needs.
    let most_loss = T::two_to((T::BITS - 36) / 2);
    // A stride repeats the rounding at its centre in every step, so it must end soon after a fall.
    let most_fall = T::two_to((T::BITS - 48) / 2);
    (0..centre.nrows()).all(|i| {
        let [offset, centre, information, noise] =
            [offset, centre, &power.information, &power.noise].map(|matrix| matrix[(i, i)]);
        (offset * information).is_no_larger_than(most_loss)
            && (noise * information).is_no_larger_than(most_loss)
            && centre.is_no_larger_than(most_fall * (centre + noise))
    })
}

/// Whether `power` takes `offset` and all that follows to its own noise, within rounding.
fn forgets<T: Precision>(
    power: &Coefficients<T>,
    offset: &Coefficients<T>,
    centre: &Mat<T>,
) -> bool {
    let (indices, negligible) = (0..centre.nrows(), T::two_to(-2 * T::BITS));
    let end = |i: usize| centre[(i, i)] + power.noise[(i, i)];
    indices.clone().all(|j| {
        let reach = [offset.noise[(j, j)], centre[(j, j)], end(j)];
        indices.clone().all(|i| {
            let gain = power.transition[(i, j)];
            let is_lost =
                |&variance: &T| (gain * variance * gain).is_no_larger_than(negligible * end(i));
            offset.transition[(i, j)].is_no_larger_than(T::widen(0.0)) && reach.iter().all(is_lost)
        })
    })
}
