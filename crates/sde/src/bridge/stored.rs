//! The stored forms of dynamic bridges and their legs.

use sinkbridge_gaussian::{Bridge, GaussianKernel, MixtureCoupling};
use sinkbridge_kernels::{DiscreteCoupling, Error as InputError};
use sinkbridge_stored::stored;

use super::{CloudLeg, DynamicBridge, GaussianLeg, Leg, MixtureLeg};
use crate::{Error, LinearSde};

impl<L: Leg + Clone> DynamicBridge<L> {
    /// The bridge with these [`legs`](Self::legs), which were found earlier. Fails as [`new`](Self::new) does, or
    /// unless there is one leg between each two `times`.
    pub fn from_legs(reference: LinearSde, times: &[f64], legs: &[L]) -> Result<Self, Error> {
        InputError::check_size("the times", "entries", times.len(), legs.len() + 1)?;
        Self::new(reference, times, |index, _| Ok(legs[index].clone()))
    }
}

stored! {
    DynamicBridge<L: Leg> = |bridge| {
        reference: LinearSde = bridge.reference().clone(),
        times: Vec<f64> = bridge.times(),
        legs: Vec<L> = bridge.legs(),
    } => Self::from_legs(reference, &times, &legs)?;

    GaussianLeg = |leg| { coupling: Bridge = leg.0.clone(), } => Self(coupling);

    MixtureLeg = |leg| { coupling: MixtureCoupling = leg.0.clone(), } => Self(coupling);

    CloudLeg<C: DiscreteCoupling> = |leg| {
        coupling: C = leg.coupling().clone(),
        reference: GaussianKernel = leg.reference.clone(),
    } => Self::new(coupling, reference)?;
}
