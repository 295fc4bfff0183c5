//! Looking for other modes by descents from far points. They find wide basins in any dimension.

use rand::Rng;

use super::MOST_PARTS;
use crate::oracle::frame::{Frame, Site};
use crate::oracle::{normal, squared_length};
use crate::{Error, Potential};

/// How far from the start the scouts set out, in deviations on each axis. Each way is tried both ways.
const DISTANCES: [f64; 4] = [4.0, 10.0, 30.0, 100.0];
/// The most steps of a descent. It need only reach the bulk of a mode, and the fit does the rest.
const MOST_STEPS: usize = 30;
/// Two points are in different modes if the potential between them rises by this much, so that the density
/// falls twentyfold.
const BARRIER: f64 = 3.0;

/// Points in modes other than the centre of `frame`, which was reached from `start`.
pub(super) fn other_modes<P: Potential + ?Sized, R: Rng + ?Sized>(
    potential: &P,
    frame: &Frame,
    start: &[f64],
    rng: &mut R,
) -> Result<Vec<Vec<f64>>, Error> {
    let (start, size) = (frame.start(potential, start)?.white, frame.dimension());
    let mut modes = vec![frame.site(potential, vec![0.0; size])?];
    // A start between two modes has the second one behind it.
    explore(potential, frame, start.iter().map(|z| 2.0 * z).collect(), &mut modes)?;
    let mut bases = 0;
    // The scouts set out again from each mode that they find.
    while bases < modes.len() && modes.len() <= 1 + MOST_PARTS {
        let base = if bases == 0 { start.clone() } else { modes[bases].white.clone() };
        // Where there are several modes there may be more, so the search is closer.
        let mut rounds = 0;
        while rounds < if modes.len() > 1 { 3 } else { 1 } {
            for distance in DISTANCES {
                let way: Vec<f64> = base.iter().map(|_| distance * normal(rng)).collect();
                for sign in [1.0, -1.0] {
                    let departure = base.iter().zip(&way).map(|(z, way)| z + sign * way).collect();
                    explore(potential, frame, departure, &mut modes)?;
                }
            }
            rounds += 1;
        }
        bases += 1;
    }
    Ok(modes.into_iter().skip(1).map(|mode| mode.point).collect())
}

/// Points in the modes, other than the centre of `frame`, to which descents from `departures` lead.
pub(super) fn modes_below<P: Potential + ?Sized>(
    potential: &P,
    frame: &Frame,
    departures: Vec<Vec<f64>>,
) -> Result<Vec<Site>, Error> {
    let mut modes = vec![frame.site(potential, vec![0.0; frame.dimension()])?];
    for departure in departures {
        explore(potential, frame, departure, &mut modes)?;
    }
    Ok(modes.split_off(1))
}

/// Descends from `departure`, and adds the end to `modes` if a barrier parts it from each of them.
fn explore<P: Potential + ?Sized>(
    potential: &P,
    frame: &Frame,
    departure: Vec<f64>,
    modes: &mut Vec<Site>,
) -> Result<(), Error> {
    let end = descend(potential, frame, frame.site(potential, departure)?)?;
    // An end far above the first mode has no mass to speak of.
    let mut is_new = end.value < modes[0].value + 10.0 + frame.dimension() as f64;
    for mode in modes.iter() {
        let middle = || end.white.iter().zip(&mode.white).map(|(x, y)| x.midpoint(*y)).collect();
        is_new =
            is_new && frame.site(potential, middle())?.value > end.value.max(mode.value) + BARRIER;
    }
    modes.extend(is_new.then_some(end));
    Ok(())
}

/// Gradient steps in `frame`, until the slope is that of a typical point.
fn descend<P: Potential + ?Sized>(
    potential: &P,
    frame: &Frame,
    mut site: Site,
) -> Result<Site, Error> {
    let mut rate: f64 = 1.0;
    for _ in 0..MOST_STEPS {
        let steepness = squared_length(&site.slope);
        if steepness <= 1.0 {
            break;
        }
        // A step is no longer than the way back to the centre, however steep the slope is.
        rate = rate.min(((1.0 + squared_length(&site.white)) / steepness).sqrt());
        let white = site.white.iter().zip(&site.slope).map(|(z, slope)| z - rate * slope);
        let next = frame.site(potential, white.collect())?;
        if next.value < site.value {
            (site, rate) = (next, 2.0 * rate);
        } else {
            rate /= 4.0;
        }
    }
    Ok(site)
}
