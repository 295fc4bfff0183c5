//! Single points in many directions, to meet the basin of a mode that is narrower than a known one.
//!
//! Beside a standard normal mode, the basin of one that has the width w < 1 and lies D away is a ball. It
//! fills a cone of the half-angle arcsin w, and is widest at the distance D/√(1 − w²). Few directions lie
//! in that cone, and a descent or a ray along each would cost too much. But where the known parts predict
//! the potential, one evaluation tells whether a point belongs to another.

use rand::Rng;

use super::Part;
use crate::oracle::frame::Frame;
use crate::oracle::{normal, squared_length};
use crate::{Error, Potential};

/// The least distance, as a multiple of that of a typical draw, √d. Nearer points belong to the known mode.
const NEAREST: f64 = 3.0;
/// The greatest distance, in deviations. It suits modes that are up to about 100 deviations away.
const FURTHEST: f64 = 200.0;
/// The probes for each coordinate. The cone holds a smaller share of the directions in more dimensions, so the probes grow with them.
const PROBES_PER_COORDINATE: usize = 64;
/// The most probes about one mode. They add about an eighth to the evaluations of the cheapest runs.
const MOST_PROBES: usize = 640;
/// The probing ends after so many unexplained points. Each costs a descent, and about a mode that is not
/// Gaussian nearly all are unexplained, so that they tell nothing.
const MOST_UNEXPLAINED: usize = 4;

/// The coordinates in `frame` of some points at which none of `parts` predicts the potential. Each probe
/// has a random direction, and their distances from the centre grow geometrically.
pub(super) fn unexplained<P: Potential + ?Sized, R: Rng + ?Sized>(
    potential: &P,
    frame: &Frame,
    parts: &[Part],
    rng: &mut R,
) -> Result<Vec<Vec<f64>>, Error> {
    let count = MOST_PROBES.min(PROBES_PER_COORDINATE * frame.dimension());
    let nearest = NEAREST * (frame.dimension() as f64).sqrt();
    let mut found = Vec::new();
    for index in 0..count {
        let distance = nearest * (FURTHEST / nearest).powf(index as f64 / count as f64);
        let way: Vec<f64> = frame.centre.iter().map(|_| normal(rng)).collect();
        let scale = distance / squared_length(&way).sqrt();
        let site = frame.site(potential, way.iter().map(|z| scale * z).collect())?;
        if !parts.iter().any(|part| part.explains(&site)) {
            found.push(site.white);
        }
        if found.len() == MOST_UNEXPLAINED {
            break;
        }
    }
    Ok(found)
}
