//! The search for the parts of a target. Chains that all start in one would agree, and be wrong.

mod part;
mod probes;
mod rays;
mod scouts;

pub(super) use part::Part;
use rand::Rng;

use super::fit::{first_fit, fit_from};
use super::frame::Frame;
use super::squared_length;
use crate::potential::{Counted, Lenient};
use crate::{Error, Potential};

/// The search gives up when it has found more parts than this, since each costs a search of its own.
const MOST_PARTS: usize = 64;
/// A part is left out if the logarithm of its mass is this far below that of the first. The margin is
/// wide, since both masses are rough.
const NEGLIGIBLE: f64 = 12.0;
/// The evaluations that the sightings about one part may spend on fits that show nothing new, for each
/// coordinate. A fit takes about 10.
const MOST_WASTE: u64 = 200;
/// A centre whose slope is above this, in units of its fit, is over a deviation from any mode.
const STEEPEST_MODE: f64 = 1.0;
/// The deviations from one slice of a funnel to the next: near enough for a hop, but beyond an overlap.
const SLICE_DISTANCE: f64 = 2.5;

/// What the search found.
pub(super) struct Survey {
    /// The parts of the starts, and then those that were found, the heaviest first.
    pub(super) parts: Vec<Part>,
    /// A point in each part, from which a chain can start.
    pub(super) points: Vec<Vec<f64>>,
    /// Whether the search went on until it found nothing new.
    pub(super) is_complete: bool,
}

/// Fits the target near each of `starts`, of which there is at least one, and searches around them.
pub(super) fn survey<P: Potential + ?Sized, R: Rng + ?Sized>(
    potential: &P,
    starts: &[Vec<f64>],
    rng: &mut R,
) -> Result<Survey, Error> {
    let (first, lenient) = (first_fit(potential, &starts[0], 1.0, rng)?, Lenient(potential));
    let modes = scouts::other_modes(&lenient, &first, &starts[0], rng)?;
    let mut parts = vec![Part::new(potential, first, rng)?];
    for start in &starts[1..] {
        let part = Part::new(potential, first_fit(potential, start, 1.0, rng)?, rng)?;
        if !parts.iter().any(|known| known.overlaps(&part.frame)) {
            parts.push(part);
        }
    }
    let (given, potential) = (parts.len(), &Counted::new(&lenient));
    for mode in &modes {
        add(potential, first_fit(potential, mode, 1.0, rng)?, &mut parts, rng)?;
    }
    let mut base = 0;
    while base < parts.len() && parts.len() <= given + MOST_PARTS {
        scan_around(potential, base, &mut parts, rng)?;
        follow_slope(potential, base, &mut parts, rng)?;
        probe_around(potential, base, &mut parts, rng)?;
        base += 1;
    }
    let is_complete = base == parts.len() && modes.len() <= MOST_PARTS;
    parts[given..].sort_by(|x, y| y.log_mass().total_cmp(&x.log_mass()));
    let mut points = Vec::from_iter(parts.iter().map(|part| part.typical.clone()));
    if let [part] = &parts[..] {
        // With no narrower part in it, the centre is the safest start.
        points[0].clone_from(&part.frame.centre);
    }
    Ok(Survey { parts, points, is_complete })
}

/// Adds to `parts` those that the rays from the part `base` lead to.
fn scan_around<P: Potential + ?Sized, R: Rng + ?Sized>(
    potential: &Counted<'_, P>,
    base: usize,
    parts: &mut Vec<Part>,
    rng: &mut R,
) -> Result<(), Error> {
    let frame = &parts[base].frame;
    let narrowest = frame.conditional_deviations().into_iter().fold(f64::INFINITY, f64::min);
    let (mut waste, most) = (0, MOST_WASTE * frame.dimension() as u64);
    for sighting in rays::sightings(potential, frame, rng)? {
        if waste < most && !parts.iter().any(|part| part.explains(&sighting.site)) {
            let (before, unit) = (potential.calls(), narrowest * sighting.distance.min(1.0));
            let frame = first_fit(potential, &sighting.site.point, unit, rng)?;
            if !add(potential, frame, parts, rng)? {
                waste += potential.calls() - before;
            }
        }
    }
    Ok(())
}

/// Adds to `parts` the modes in whose basins the probes about the part `base` fall.
fn probe_around<P: Potential + ?Sized, R: Rng + ?Sized>(
    potential: &P,
    base: usize,
    parts: &mut Vec<Part>,
    rng: &mut R,
) -> Result<(), Error> {
    let frame = &parts[base].frame;
    let departures = probes::unexplained(potential, frame, parts, rng)?;
    for mode in scouts::modes_below(potential, frame, departures)? {
        if !parts.iter().any(|part| part.explains(&mode)) {
            add(potential, first_fit(potential, &mode.point, 1.0, rng)?, parts, rng)?;
        }
    }
    Ok(())
}

/// Adds to `parts` the neighbours of the part `base`, if its centre is no mode. It is then a slice of a
/// funnel, and hops among only some slices would make chains agree that miss the others.
fn follow_slope<P: Potential + ?Sized, R: Rng + ?Sized>(
    potential: &P,
    base: usize,
    parts: &mut Vec<Part>,
    rng: &mut R,
) -> Result<(), Error> {
    let frame = parts[base].frame.clone();
    let slope = frame.start(potential, &frame.centre)?.slope;
    let steepness = squared_length(&slope).sqrt();
    if steepness <= STEEPEST_MODE {
        return Ok(());
    }
    for distance in [-SLICE_DISTANCE, SLICE_DISTANCE] {
        let white = slope.iter().map(|entry| distance * entry / steepness).collect();
        let site = frame.site(potential, white)?;
        if site.is_inside() {
            let guess = Frame { centre: site.point, ..frame.clone() };
            add(potential, fit_from(potential, &guess, rng)?, parts, rng)?;
        }
    }
    Ok(())
}

/// Adds the part that has the fit `frame` if it is new and has mass, and tells whether it did.
fn add<P: Potential + ?Sized, R: Rng + ?Sized>(
    potential: &P,
    frame: Frame,
    parts: &mut Vec<Part>,
    rng: &mut R,
) -> Result<bool, Error> {
    if parts.iter().any(|known| known.overlaps(&frame)) {
        return Ok(false);
    }
    let part = Part::new(potential, frame, rng)?;
    let has_mass = part.log_mass() > parts[0].log_mass() - NEGLIGIBLE;
    parts.extend(has_mass.then_some(part));
    Ok(has_mass)
}
