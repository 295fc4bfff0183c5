//! The oracle that proposes from the conjugate kernel of a fitted law, and corrects by Metropolis.

use std::f64::consts::FRAC_PI_2;
use std::fmt;

use faer::Mat;
use faer::mat::AsMatRef;
use rand::{Rng, RngExt};
use rand_distr::ChiSquared;
use sinkbridge_dense as dense;
use sinkbridge_kernels::Error as InputError;
use statrs::statistics::Statistics;

use super::fit::fit;
use super::frame::{Frame, Site};
use super::hops::Hops;
use super::search::{Survey, survey};
use super::sweeps::Sweeps;
use super::{Effort, Oracle, normal, squared_length, student_potential};
use crate::potential::Counted;
use crate::{Error, Potential};

/// The step t, in units of the fit, unless the edge of the support asks for less. A noise of 20 deviations
/// all but forgets the present point.
const LONGEST_STEP: f64 = 400.0;
/// The mean probability of acceptance that the leapfrog step is tuned to, as is usual in Hamiltonian Monte Carlo.
const ACCEPTANCE: f64 = 0.75;
/// The share of proposals that may leave the support. Fewer would take steps too short to cross it.
const OUTSIDE: f64 = 0.4;
/// The most leapfrog steps of a trajectory, which bounds the cost of a loop.
const MOST_LEAPFROG_STEPS: usize = 256;
/// The least share of jumps, and of loops with shorter leapfrog steps. It costs an easy target little.
const RARE: f64 = 0.05;
/// The share of loops that hop between parts of the target, if several are known.
const HOPS: f64 = 0.5;
/// A trajectory whose energy varies by this much has diverged, and is rejected. The value is that of Stan.
const DIVERGENCE: f64 = 1000.0;

/// The oracle for any potential. It needs no bounds, and fits itself to the target in the warm-up.
///
/// The fit is a Student law, which is a Gaussian of random scale. A loop draws that scale and y, and
/// proposes from the Gaussian's conjugate kernel. Where the fit is poor, the proposal is reached by split
/// Hamiltonian Monte Carlo (Shahbaba, Lan, Johnson and Neal, 2014), whose leapfrog steps solve the Gaussian
/// part exactly, as a rotation. A few loops take shorter steps, or jump from a Cauchy law, so that no narrow
/// part or far tail holds a chain.
/// Where several parts of the target are known, half of the loops propose from a mixture of their fits.
/// Where the fit does not suit the point, a loop also moves each coordinate at its local scale.
pub struct MetropolisOracle<'a, P: ?Sized> {
    potential: &'a P,
    frame: Frame,
    hops: Option<Hops>,
    sweeps: Sweeps,
    search_is_complete: bool,
    /// The degrees of freedom ν of the fit.
    freedom: f64,
    /// The scale of jumps along each axis of the frame.
    jump_scales: Vec<f64>,
    /// The step t.
    step: f64,
    /// The mean angle of the rotation over a whole trajectory.
    angle: f64,
    /// The angle of one leapfrog step.
    step_angle: f64,
    /// What the loops since the last fit took.
    since_fit: Effort,
    first_evaluations: u64,
}

/// The noisy point y of a [`MetropolisOracle`], and the way back from it.
#[derive(Debug)]
pub struct Move {
    /// The degrees of freedom of the Student law that stands in for the target.
    freedom: f64,
    /// The scale of that law along each axis of the frame.
    scales: Vec<f64>,
    /// The mean of the conjugate kernel at y, in units of the scales.
    centre: Vec<f64>,
    /// The deviation of the conjugate kernel, in units of the scales.
    deviation: f64,
    leapfrog_steps: usize,
    step_angle: f64,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// A trajectory with the tuned leapfrog step.
    Usual,
    /// A trajectory with a step that is up to 30 times shorter.
    Cautious,
    /// A draw from a Cauchy law, which does not use the gradient.
    Jump,
}

impl<P: ?Sized> fmt::Debug for MetropolisOracle<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MetropolisOracle").field("step", &self.step).finish_non_exhaustive()
    }
}

impl<'a, P: Potential + ?Sized> MetropolisOracle<'a, P> {
    /// The oracle for Laplace's approximation near the first row of `starts`, and points to start chains
    /// from: one in each part of the target that a row leads to, and in each that a short search finds.
    /// Fails if a start is outside the support, or as the potential does.
    pub fn near<R: Rng + ?Sized>(
        potential: &'a P,
        starts: impl AsMatRef<T = f64>,
        rng: &mut R,
    ) -> Result<(Self, Mat<f64>), Error> {
        let starts = starts.as_mat_ref().as_dyn();
        dense::check_finite("start", starts)?;
        let size = starts.ncols();
        InputError::reserve::<f64>("the fitted covariance", 16 * (size as u128).pow(2))?;
        if size == 0 || starts.nrows() == 0 {
            return Err(InputError::Empty { argument: "start" }.into());
        }
        let starts = Vec::from_iter(starts.row_iter().map(|row| row.iter().copied().collect()));
        let counted = Counted::new(potential);
        let Survey { parts, points, is_complete } = survey(&counted, &starts, rng)?;
        let oracle = Self {
            potential,
            frame: parts[0].frame.clone(),
            sweeps: Sweeps::new(&parts[0].frame),
            // Hops among only some of the modes would make chains agree that miss the others.
            hops: Hops::new(parts).filter(|_| is_complete),
            search_is_complete: is_complete,
            freedom: 4.0 + size as f64,
            jump_scales: vec![1.0; size],
            step: LONGEST_STEP,
            angle: FRAC_PI_2,
            step_angle: 1.0,
            since_fit: Effort::default(),
            first_evaluations: counted.calls(),
        };
        Ok((oracle, Mat::from_fn(points.len(), size, |i, k| points[i][k])))
    }

    /// Whether the search went on until it found no new mode. It gives up after 64, and then chains pass
    /// between modes only where the barriers are low.
    pub fn search_is_complete(&self) -> bool {
        self.search_is_complete
    }
}

impl Move {
    /// The potential less that of the Student law, and its gradient in units of the scales.
    fn excess(&self, site: &Site) -> (f64, Vec<f64>) {
        let mut force: Vec<f64> =
            site.white.iter().zip(&self.scales).map(|(z, scale)| z / scale).collect();
        let square = squared_length(&force);
        let pull = (self.freedom + force.len() as f64) / (self.freedom + square);
        for ((force, slope), scale) in force.iter_mut().zip(&site.slope).zip(&self.scales) {
            *force = slope * scale - pull * *force;
        }
        (site.value - student_potential(self.freedom, force.len(), square), force)
    }

    /// Half of the change in momentum of one leapfrog step. A change far beyond the usual speed is left out: it
    /// would reject every trajectory that ends in a narrow part, and hide that part from the diagnostics.
    fn update_momentum(&self, momentum: &mut [f64], force: &[f64]) {
        let weight = 0.5 * self.step_angle * self.deviation;
        let is_moderate = weight * weight * squared_length(force) <= 9.0 + force.len() as f64;
        if self.kind != Kind::Jump && is_moderate {
            momentum.iter_mut().zip(force).for_each(|(entry, force)| *entry -= weight * force);
        }
    }
}

impl<P: Potential + ?Sized> Oracle for MetropolisOracle<'_, P> {
    type State = Site;
    type Blurred = Move;

    fn start(&self, point: &[f64]) -> Result<Site, Error> {
        self.frame.start(self.potential, point)
    }

    fn blur(&self, state: &Site, rng: &mut dyn Rng) -> Result<Move, Error> {
        let size = state.white.len();
        // A jump costs one evaluation, so there are more of them where a rotation costs many.
        let share = RARE * (self.angle / self.step_angle).max(1.0);
        let is_jump = rng.random::<f64>() < (share / (1.0 + share)).min(0.9);
        let (kind, freedom, scales, step) = if is_jump {
            (Kind::Jump, 1.0, self.jump_scales.clone(), LONGEST_STEP)
        } else {
            let kind =
                if rng.random::<f64>() < share.min(0.25) { Kind::Cautious } else { Kind::Usual };
            (kind, self.freedom, vec![1.0; size], self.step)
        };
        let mut centre: Vec<f64> =
            state.white.iter().zip(&scales).map(|(z, scale)| z / scale).collect();
        let chi_squared = ChiSquared::new(freedom + size as f64).map_or(1.0, |law| rng.sample(law));
        let scale = ((freedom + squared_length(&centre)) / chi_squared).sqrt();
        let noise = scale * step.sqrt();
        centre.iter_mut().for_each(|z| *z = (*z + noise * normal(rng)) / (1.0 + step));

        // One coordinate far out in a tail widens the Gaussian, but the others need steps as short as ever.
        let longest = self.step_angle / scale.max(1.0);
        // A random length keeps the trajectory out of step with any period of the target.
        let angle = self.angle * rng.random_range(0.8..1.2);
        let leapfrog_steps = ((angle / longest).ceil() as usize).clamp(1, MOST_LEAPFROG_STEPS);
        let step_angle = (angle / leapfrog_steps as f64).min(longest);
        let (leapfrog_steps, step_angle) = match kind {
            Kind::Usual => (leapfrog_steps, step_angle),
            Kind::Cautious => (leapfrog_steps, step_angle * 0.03f64.powf(rng.random())),
            Kind::Jump => (1, FRAC_PI_2),
        };
        let deviation = noise / (1.0 + step).sqrt();
        Ok(Move { freedom, scales, centre, deviation, leapfrog_steps, step_angle, kind })
    }

    fn restore(
        &self,
        proposal: Move,
        state: &mut Site,
        rng: &mut dyn Rng,
    ) -> Result<Effort, Error> {
        let parts = || proposal.scales.iter().zip(&proposal.centre);
        // Under the conjugate kernel, the position and the momentum are standard normal, and a rotation
        // keeps that.
        let standard =
            |(z, (scale, centre)): (&f64, (&f64, &f64))| (z / scale - centre) / proposal.deviation;
        let mut position: Vec<f64> = state.white.iter().zip(parts()).map(standard).collect();
        let mut momentum: Vec<f64> = position.iter().map(|_| normal(rng)).collect();
        let energy = |excess: f64, position: &[f64], momentum: &[f64]| {
            excess + squared_length(position).midpoint(squared_length(momentum))
        };

        let (excess, mut force) = proposal.excess(state);
        let first = energy(excess, &position, &momentum);
        let (mut lowest, mut highest, mut end) = (first, first, None);
        let (sine, cosine) = proposal.step_angle.sin_cos();
        let trials = u64::from(proposal.kind == Kind::Usual);
        let mut effort = Effort { proposals: 1, trials, ..Effort::default() };
        for index in 1..=proposal.leapfrog_steps {
            proposal.update_momentum(&mut momentum, &force);
            for (x, v) in position.iter_mut().zip(&mut momentum) {
                (*x, *v) = (cosine * *x + sine * *v, cosine * *v - sine * *x);
            }
            let white = position
                .iter()
                .zip(parts())
                .map(|(x, (scale, centre))| scale * (centre + proposal.deviation * x));
            let site = self.frame.site(self.potential, white.collect())?;
            effort.evaluations += 1;
            if !site.is_inside() {
                effort.outside = effort.trials;
                break;
            }
            let excess;
            (excess, force) = proposal.excess(&site);
            proposal.update_momentum(&mut momentum, &force);
            let last = energy(excess, &position, &momentum);
            // The range of the energy is the same run backwards, so stopping on it keeps detailed balance.
            (lowest, highest) = (lowest.min(last), highest.max(last));
            if index == proposal.leapfrog_steps && last.is_finite() {
                end = Some((site, (first - last).exp().min(1.0)));
            } else if !last.is_finite() || highest - lowest > DIVERGENCE {
                break;
            }
        }
        if let Some((site, probability)) =
            end.filter(|_| proposal.leapfrog_steps == 1 || highest - lowest <= DIVERGENCE)
        {
            effort.acceptance = effort.trials as f64 * probability;
            if rng.random::<f64>() < probability {
                (*state, effort.accepted) = (site, 1);
            }
        }
        Ok(effort)
    }

    fn advance(&self, state: &mut Site, rng: &mut dyn Rng) -> Result<Effort, Error> {
        let mut effort = match self.hops.as_ref().filter(|_| rng.random_bool(HOPS)) {
            Some(hops) => hops.hop(self.potential, &self.frame, state, rng)?,
            None => self.restore(self.blur(state, rng)?, state, rng)?,
        };
        effort += self.sweeps.advance(self.potential, &self.frame, state, rng)?;
        Ok(effort)
    }

    fn strain(&self, state: &Site) -> Option<f64> {
        Some(self.sweeps.strain(state))
    }

    fn first_evaluations(&self) -> u64 {
        self.first_evaluations
    }

    fn tune(&mut self, effort: Effort, gain: f64) {
        let Effort { trials, outside, acceptance, .. } = effort;
        self.since_fit += effort;
        // Both steps follow a Robbins-Monro rule in their logarithms.
        if trials > outside {
            let change = 2.0 * gain * (acceptance / (trials - outside) as f64 - ACCEPTANCE);
            self.step_angle = (self.step_angle * change.exp()).clamp(1e-6, 2.0 * FRAC_PI_2);
        }
        if trials > 0 {
            let change = 6.0 * gain * (OUTSIDE - outside as f64 / trials as f64);
            self.step = (self.step * change.exp()).clamp(1e-12, LONGEST_STEP);
        }
    }

    fn refit(&mut self, visited: &[Site], current: &mut [Site]) -> Result<(), Error> {
        let Effort { trials, outside, .. } = std::mem::take(&mut self.since_fit);
        let size = self.frame.dimension();
        let crowding = size as f64 / visited.len() as f64;
        // A support counts as bounded if over 2% of the trials have left it.
        let Some(fit) = fit(&self.frame, visited, 0.1 * crowding, outside * 50 > trials) else {
            return Ok(());
        };
        (self.sweeps, self.frame) = (Sweeps::new(&fit.frame), fit.frame);
        current.iter_mut().for_each(|site| self.frame.adopt(site));

        // Only a spread beyond what chance gives shows that the target is wider than the fit.
        let chance = 1.0 + 2.0 * crowding.sqrt();
        self.jump_scales = fit.spreads.iter().map(|spread| (spread / chance).max(1.0)).collect();
        self.angle = FRAC_PI_2 * self.jump_scales.iter().copied().fold(1.0, f64::max).min(4.0);

        let radial = |site: &Site| {
            let mut site = site.clone();
            self.frame.adopt(&mut site);
            (site.value, squared_length(&site.white))
        };
        let sites: Vec<(f64, f64)> = visited.iter().map(radial).collect();
        let misfit = |freedom: f64| {
            let excesses = sites
                .iter()
                .map(|&(value, square)| value - student_potential(freedom, size, square));
            excesses.collect::<Vec<f64>>().std_dev()
        };
        // The fit is never quite Gaussian, since the warm-up may have missed a heavy tail.
        let choices = (0..)
            .map(|power| 2f64.powi(power))
            .take_while(|&freedom| freedom <= 64.0 + 16.0 * size as f64);
        let best =
            choices.map(|freedom| (misfit(freedom), freedom)).min_by(|x, y| x.0.total_cmp(&y.0));
        self.freedom = best.map_or(self.freedom, |best| best.1);
        Ok(())
    }
}
