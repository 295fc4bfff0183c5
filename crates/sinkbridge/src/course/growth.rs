//! Growth and death.

use super::TimeCourse;
use crate::kernels::{Error as InputError, Position};
use crate::sinkhorn::{Marginals, Penalty, Side, Solution, Totals};
use crate::snapshots::legs::{Problem, bad_input};
use crate::snapshots::noise::{choose_penalty, on_sources};
use crate::snapshots::population::weights_of_logs;
use crate::{Error, Estimate, Snapshot};

/// A factor of growth that is this close to 1 is only rounding.
pub(super) const NO_GROWTH: f64 = 1e-9;

/// Growth and death, which change the weights of the sources of each leg.
#[derive(Clone, Debug)]
pub struct Growth<'a> {
    /// For each snapshot in turn, the birth rate less the death rate of each point, for unit time. Without
    /// any they are 0. Only their differences matter, since each snapshot is a sample.
    pub rates: Vec<Option<&'a [f64]>>,
    /// How far a coupling may depart from the grown weights. By default it may not, so the rates hold as given.
    pub penalty: Penalty,
    /// Whether a penalty on the sources finds one rate for each type, where types are the parts of a snapshot that gaps set
    /// apart. The penalty then only decides where each type goes, and the legs meet the grown weights exactly. Without that,
    /// the front of a moving type seems to grow and its back to die. It is off by default, and
    /// [`choose_penalty`](Self::choose_penalty) turns it on.
    pub smoothed: bool,
}

impl Default for Growth<'_> {
    fn default() -> Self {
        Self { rates: Vec::new(), penalty: Penalty::EXACT, smoothed: false }
    }
}

impl Growth<'_> {
    /// Lets the couplings find the growth by themselves, or correct the rates. The growth is [`smoothed`](Self::smoothed).
    /// The penalty is on the sources, and is the median cost unless held-out snapshots speak against that. They judge it
    /// under the default noise.
    ///
    /// Fails on the snapshots and the rates that [`TimeCourse::new`] refuses.
    pub fn choose_penalty(&mut self, snapshots: &[Snapshot<'_>]) -> Result<Estimate, Error> {
        let legs = Problem::between(snapshots, Totals::Normalize)?;
        self.check(&legs)?;
        let estimate = choose_penalty(&legs, self)?;
        self.penalty = on_sources(estimate.factor);
        self.smoothed = true;
        Ok(estimate)
    }

    pub(crate) fn rates_at(&self, snapshot: usize) -> Option<&[f64]> {
        self.rates.get(snapshot).copied().flatten()
    }

    /// Fails unless each list of rates has a finite one for each source of its leg.
    pub(crate) fn check(&self, legs: &[Problem<'_>]) -> Result<(), Error> {
        if self.rates.len() > legs.len() + 1 {
            InputError::check_size("the growth", "snapshots", self.rates.len(), legs.len() + 1)?;
        }
        for (leg, rates) in legs.iter().zip(&self.rates) {
            let (Some(rates), name) = (rates, "the growth rates") else { continue };
            let is_finite = || {
                InputError::check_values(name, Position::of_vector(rates), "finite", f64::is_finite)
            };
            InputError::check_size(name, "entries", rates.len(), leg.marginals.shape().0)
                .and_then(|()| is_finite())
                .map_err(|cause| bad_input(&leg.ends, cause.into()))?;
        }
        Ok(())
    }

    /// The marginals of `leg`, which has this `index`, after growth.
    pub(super) fn marginals(&self, leg: &Problem<'_>, index: usize) -> Result<Marginals, Error> {
        let (given, duration) = (&leg.marginals, leg.ends[1].time - leg.ends[0].time);
        let sources = grown(given.source_shares(), self.rates_at(index), duration);
        let (sources, targets) = (Some(&sources[..]), Some(given.target_shares()));
        Marginals::unbalanced(given.shape(), sources, targets, Totals::Normalize, self.penalty)
            .map_err(|cause| bad_input(&leg.ends, cause))
    }
}

/// `shares` after growing at these `rates`, up to a factor.
pub(crate) fn grown(shares: &[f64], rates: Option<&[f64]>, duration: f64) -> Vec<f64> {
    let Some(rates) = rates else { return shares.to_vec() };
    weights_of_logs(
        shares.iter().zip(rates).map(|(share, rate)| share.ln() + rate * duration).collect(),
    )
}

impl TimeCourse {
    /// The course whose populations have these known `sizes`, one for each snapshot. Its growth rates are then absolute,
    /// and the weights of its paths count members. Fails unless each is positive and finite.
    pub fn with_sizes(self, sizes: Vec<f64>) -> Result<Self, Error> {
        InputError::check_size("the sizes", "entries", sizes.len(), self.times.len())?;
        let is_size = |size: f64| size > 0.0 && size.is_finite();
        let listed = Position::of_vector(&sizes);
        InputError::check_values("the sizes", listed, "positive and finite", is_size)?;
        Ok(Self { sizes, ..self })
    }

    /// The size of the population at each snapshot, which is 1 unless it was given.
    pub fn sizes(&self) -> &[f64] {
        &self.sizes
    }

    /// The rate at which the coupling has each point at `time` grow until the next snapshot. It is relative to the whole
    /// unless the [sizes](Self::with_sizes) are known, and NaN for a point with no weight. Fails with
    /// [`Error::LastSnapshot`] at the last snapshot.
    pub fn growth_rates(&self, time: f64) -> Result<Vec<f64>, Error> {
        let index = self.index(time)?;
        let &later = self.times.get(index + 1).ok_or(Error::LastSnapshot)?;
        let whole = self.sizes[index + 1].ln() - self.sizes[index].ln();
        let rate = |(sent, share): (f64, &f64)| {
            ((sent / share).ln() + whole) / (later - self.times[index])
        };
        Ok(self.moved(index, Side::Source).into_iter().zip(&self.shares[index]).map(rate).collect())
    }

    /// The share of its mass that the leg with this `index` takes from each source, or brings to each target.
    pub(super) fn moved(&self, index: usize, side: Side) -> Vec<f64> {
        let (_, solution) = &self.legs[index];
        moved(solution, side)
    }
}

/// The share of its mass that a `solution` takes from each source, or brings to each target.
pub(super) fn moved(solution: &Solution, side: Side) -> Vec<f64> {
    solution.marginal(side).iter().map(|mass| mass / solution.mass()).collect()
}
