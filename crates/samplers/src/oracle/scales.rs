//! Looking for mass at other scales around one centre, as with a spike and a slab. No barrier parts those, yet
//! in many dimensions a chain cannot pass between them.

use faer::Scale;

use super::frame::Frame;
use crate::{Error, Potential};

/// How far from the centre to look, in deviations on each axis, inwards and outwards.
const DISTANCES: [[f64; 6]; 2] =
    [[0.3, 0.1, 1e-2, 1e-3, 1e-4, 1e-5], [2.0, 3.0, 5.0, 10.0, 30.0, 100.0]];
/// Widths within this factor of the fit are left to the ordinary moves, unless there are many dimensions.
const ALIKE: f64 = 2.5;
/// Within this factor, two widths are the same.
const STEADY: f64 = 1.1;
/// The logarithm of the least mass that counts, relative to that of the fit.
const LEAST_LOG_MASS: f64 = -5.0;

/// The Gaussian about the centre of a frame that has the value and the slope of the target at some distance.
struct Shell {
    /// Its deviation, in units of the frame.
    width: f64,
    log_mass: f64,
}

/// A narrower and a wider copy of `frame`, if they hold mass that it misses, each with a typical point.
pub(super) fn other_scales<P: Potential + ?Sized>(
    potential: &P,
    frame: &Frame,
) -> Result<Vec<(Frame, Vec<f64>)>, Error> {
    let Some(own) = shell(potential, frame, 1.0)? else { return Ok(Vec::new()) };
    // The logarithm of the distance from the centre spreads by about 1/√(2d).
    let alike = ALIKE.min((3.0 / (frame.dimension() as f64).sqrt()).exp());
    let mut found = Vec::new();
    for distances in DISTANCES {
        let mut shells = Vec::new();
        for distance in distances {
            shells.extend(shell(potential, frame, distance)?);
        }
        // The width of a heavy tail grows with the distance, and that of a Gaussian part does not.
        let gaussian =
            shells.array_windows().filter(|[near, far]| are_within(STEADY, near.width, far.width));
        let missed = gaussian.map(|[near, _]| near).find(|shell| {
            !are_within(alike, shell.width, 1.0) && shell.log_mass > own.log_mass + LEAST_LOG_MASS
        });
        if let Some(&Shell { width, .. }) = missed {
            let site = frame.site(potential, diagonal(frame, width))?;
            let (axes, whitening) =
                (&frame.axes * Scale(width), &frame.whitening * Scale(width.recip()));
            let scaled = Frame { centre: frame.centre.clone(), axes, whitening };
            found.extend(site.is_inside().then_some((scaled, site.point)));
        }
    }
    Ok(found)
}

/// From two opposite points. `None` if one is outside the support, or the potential is not convex between them.
fn shell<P: Potential + ?Sized>(
    potential: &P,
    frame: &Frame,
    distance: f64,
) -> Result<Option<Shell>, Error> {
    let (mut value, mut rise, size) = (0.0, 0.0, frame.dimension() as f64);
    for distance in [distance, -distance] {
        let site = frame.site(potential, diagonal(frame, distance))?;
        value += site.value / 2.0;
        rise += distance * site.slope.iter().sum::<f64>() / 2.0;
    }
    let width = distance * (size / rise).sqrt();
    let log_mass = rise / 2.0 - value + size * width.ln();
    Ok(log_mass.is_finite().then_some(Shell { width, log_mass }))
}

fn are_within(factor: f64, first: f64, second: f64) -> bool {
    first.max(second) <= factor * first.min(second)
}

fn diagonal(frame: &Frame, distance: f64) -> Vec<f64> {
    vec![distance; frame.dimension()]
}
