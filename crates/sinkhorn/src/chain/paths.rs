//! Exact paths of the bridge of a chain.

use std::collections::HashMap;

use rand::Rng;
use sinkbridge_kernels::{Cumulative, Error as InputError, memory};

use super::segment::{Clock, Segment, poisson_mixture};
use super::{ChainBridge, Links};
use crate::{Error, Side};

/// In continuous time, paths are drawn over stretches that have about so many steps. A vector is kept for each step of a stretch.
const STRETCH_STEPS: f64 = 64.0;

impl ChainBridge {
    /// The states of `count` independent paths at these `times`, path by path. Fails too if the times fall, or if the paths cannot be allocated.
    pub fn sample_paths<R: Rng + ?Sized>(
        &self,
        times: &[f64],
        count: usize,
        rng: &mut R,
    ) -> Result<Vec<usize>, Error> {
        times.iter().try_for_each(|&time| self.chain.segment_at(time).map(drop))?;
        let (Some(&first), Some(&last), true) = (times.first(), times.last(), times.is_sorted())
        else {
            return Err(Error::Unsupported(
                "paths need at least one time, and their times may not fall",
            ));
        };
        memory::check_with_copies("the paths", &[count, times.len()])?;
        let law = Cumulative::new(self.marginal(first)?);
        let (mut states, mut paths) =
            (Vec::from_iter((0..count).map(|_| law.draw(rng))), vec![0; count * times.len()]);
        let mut record = |now: f64, states: &[usize]| {
            for index in times.partition_point(|&time| time < now)
                ..times.partition_point(|&time| time <= now)
            {
                paths
                    .iter_mut()
                    .skip(index)
                    .step_by(times.len())
                    .zip(states)
                    .for_each(|(slot, &state)| *slot = state);
            }
        };
        let mut now = first;
        record(now, &states);
        while now < last {
            let (segment, [_, at_end]) = self.at(now)?;
            let stops = segment.stops(now, times);
            memory::check("the paths", (stops.len() * size_of_val(&at_end[..])) as u128)?;
            // This is log h at each stop, from the last to the first.
            let mut backward = vec![at_end.clone()];
            for (later, &[start, end]) in stops.array_windows().rev().enumerate() {
                backward.push(segment.carry(Side::Source, end - start, &backward[later]));
            }
            for (&stop, h) in stops.iter().zip(backward.iter().rev()) {
                segment.advance(&mut states, stop - now, h, rng)?;
                now = stop;
                record(now, &states);
            }
        }
        Ok(paths)
    }
}

impl Segment {
    /// The ends of the stretches from `now` to the end of this segment, which include those of `times`.
    fn stops(&self, now: f64, times: &[f64]) -> Vec<f64> {
        let end = self.span[1];
        let Clock::Poisson { rate, .. } = self.clock else { return vec![end] };
        let stretches = (rate * (end - now) / STRETCH_STEPS).ceil();
        let even =
            (1..stretches as usize).map(|stretch| now + (end - now) * stretch as f64 / stretches);
        let mut stops = Vec::from_iter(
            even.chain(times.iter().copied()).filter(|&time| now < time && time < end).chain([end]),
        );
        stops.sort_by(f64::total_cmp);
        stops.dedup();
        stops
    }

    /// Moves the `states` on by this `duration`, after which the logarithm of h is `h`.
    fn advance<R: Rng + ?Sized>(
        &self,
        states: &mut [usize],
        duration: f64,
        h: &[f64],
        rng: &mut R,
    ) -> Result<(), InputError> {
        let matrix = &self.matrices[Side::Source];
        let Clock::Poisson { rate, .. } = self.clock else {
            step(matrix, states.iter_mut(), h, rng);
            return Ok(());
        };
        // Each path first draws how many steps it makes. It then takes them as in discrete time, with the h of the steps that are left.
        let (mut powers, mut room) = (Vec::new(), Ok(()));
        poisson_mixture(matrix, rate * duration, h, |log_weight, power| {
            if room.is_ok() && powers.len().is_power_of_two() {
                room = memory::check("the paths", (powers.len() * size_of_val(power)) as u128);
            }
            powers.extend(room.is_ok().then(|| (log_weight, power.to_vec())));
        });
        room?;
        let mut laws = HashMap::new();
        let mut steps_from = |state: usize| {
            laws.entry(state)
                .or_insert_with(|| {
                    law_of(powers.iter().map(|(log_weight, power)| log_weight + power[state]))
                })
                .draw(rng)
        };
        let steps = Vec::from_iter(states.iter().map(|&state| steps_from(state)));
        for left in (0..steps.iter().copied().max().unwrap_or(0)).rev() {
            let moving = states
                .iter_mut()
                .zip(&steps)
                .filter(|(_, steps)| **steps > left)
                .map(|(state, _)| state);
            step(matrix, moving, &powers[left].1, rng);
        }
        Ok(())
    }
}

/// Moves each of `states` along its row of `matrix`, with the chances weighted by exp(`h`).
fn step<'a, R: Rng + ?Sized>(
    matrix: &Links,
    states: impl Iterator<Item = &'a mut usize>,
    h: &[f64],
    rng: &mut R,
) {
    sinkbridge_kernels::interruption_point();
    let mut laws = HashMap::new();
    for state in states {
        let drawn = laws
            .entry(*state)
            .or_insert_with(|| law_of(matrix.log_terms(*state, h).map(|term| term.1)))
            .draw(rng);
        *state = matrix.column(*state, drawn).unwrap_or(*state);
    }
}

/// The law whose weights have these `logs`, of any size.
fn law_of(logs: impl Iterator<Item = f64> + Clone) -> Cumulative {
    let top = logs.clone().fold(f64::MIN, f64::max);
    Cumulative::new(logs.map(|log| (log - top).exp()))
}
