//! Scanning rays from a centre m for signs of mass that its fit does not know.
//!
//! The virial (x − m)·∇U has the mean d in each part of a target about m, and it grows along every ray
//! for one part, even if that has heavy tails. Where it falls, the ray passes from one part to another:
//! from a spike to its slab, or into the basin of another mode.

use rand::{Rng, RngExt};

use crate::oracle::frame::{Frame, Site, times};
use crate::oracle::{normal, squared_length};
use crate::{Error, Potential};

/// The start of the scan, in deviations. The potential barely changes over a shorter distance.
const NEAREST: f64 = 1e-7;
/// The end of the scan, in deviations. Much further out, ordinary potentials overflow.
const FURTHEST: f64 = 300.0;
/// A ray ends where the potential has risen by this much, before the potential can overflow.
const HIGHEST_RISE: f64 = 1e8;
/// The points on the rays along the axes, along the diagonal and in random directions. Together they add
/// about a tenth to the cheapest runs.
const AXIS_POINTS: usize = 300;
const DIAGONAL_POINTS: usize = 100;
const RANDOM_POINTS: usize = 300;
/// The most coordinates that get rays of their own, so that each ray has enough points.
const MOST_AXES: usize = 32;
/// With so many random directions, the points lie about as close across the rays as along them.
const RANDOM_DIRECTIONS: usize = 20;
/// Beyond so many dimensions, a random ray has no chance to meet a narrow basin.
const MOST_RANDOM_DIMENSIONS: usize = 6;

/// The points m + distance · direction, at distances that grow geometrically up to the furthest.
struct Ray {
    direction: Vec<f64>,
    nearest: f64,
    /// The logarithm of the ratio of two successive distances.
    spacing: f64,
}

impl Ray {
    /// The points of the ray from `centre` outwards, until the potential is finite and above `ceiling`.
    fn scan<P: Potential + ?Sized, R: Rng + ?Sized>(
        &self,
        potential: &P,
        centre: &[f64],
        ceiling: f64,
        rng: &mut R,
    ) -> Result<Vec<Sighting>, Error> {
        let mut distance = self.nearest * (self.spacing * rng.random::<f64>()).exp();
        let mut points = Vec::new();
        while distance <= FURTHEST {
            let point = centre.iter().zip(&self.direction).map(|(m, v)| m + distance * v);
            let site = Site::at(potential, point.collect())?;
            if site.is_inside() && site.value > ceiling {
                break;
            }
            let slope: f64 = site.gradient.iter().zip(&self.direction).map(|(g, v)| g * v).sum();
            points.push(Sighting { site, distance, virial: distance * slope });
            distance *= self.spacing.exp();
        }
        Ok(points)
    }
}

/// A point of a ray.
#[derive(Clone)]
pub(super) struct Sighting {
    pub(super) site: Site,
    /// The distance of the point from the centre of the ray, in deviations of the fit.
    pub(super) distance: f64,
    virial: f64,
}

impl Sighting {
    /// Whether the virial falls clearly from here to `later`, in a way that no convex potential allows.
    fn falls_to(&self, later: &Self) -> bool {
        // The potential gives the means over the way, which show a fall between the two points too.
        let rise = later.site.value - self.site.value;
        let least_virial = later.virial.min(rise / (later.distance / self.distance).ln());
        let least_slope =
            (later.virial / later.distance).min(rise / (later.distance - self.distance));
        // The margins pass over rounding, and over the shoulder of a heavy tail.
        let slope = self.virial / self.distance;
        least_virial < self.virial - 0.1 * self.virial.abs() - 0.3
            && least_slope < slope - 0.01 * slope.abs()
    }
}

/// The points that show other parts of the target, on the rays from the centre of `frame`.
pub(super) fn sightings<P: Potential + ?Sized, R: Rng + ?Sized>(
    potential: &P,
    frame: &Frame,
    rng: &mut R,
) -> Result<Vec<Sighting>, Error> {
    let ceiling = frame.start(potential, &frame.centre)?.value + HIGHEST_RISE;
    let mut found = Vec::new();
    for ray in rays(frame, rng) {
        let points = ray.scan(potential, &frame.centre, ceiling, rng)?;
        let stretches = points.split(|point| !point.site.is_inside());
        for (index, stretch) in stretches.enumerate() {
            // A ray that comes back into the support is in another part.
            found.extend(stretch.get(stretch.len() / 2).filter(|_| index > 0).cloned());
            found.extend(around_falls(stretch).into_iter().cloned());
        }
    }
    Ok(found)
}

/// For each fall of the virial along `points`, its two ends, and a point well inside the part on either
/// side. A fit that starts on the border of two parts can slip into the wrong one.
fn around_falls(points: &[Sighting]) -> Vec<&Sighting> {
    let (mut found, mut peak) = (Vec::new(), 0);
    for (index, point) in points.iter().enumerate() {
        let top = &points[peak];
        if top.falls_to(point) {
            let inner = points[..peak].iter().rfind(|inner| inner.virial < top.virial / 4.0);
            let outer = points[index..].iter().find(|outer| outer.virial > top.virial);
            found.extend(inner.into_iter().chain(outer).chain([top, point]));
            peak = index;
        } else if point.virial >= top.virial {
            peak = index;
        }
    }
    found
}

/// One ray over all scales, and rays both ways along the diagonal, the axes and some random directions.
fn rays<R: Rng + ?Sized>(frame: &Frame, rng: &mut R) -> Vec<Ray> {
    let (size, deviations) = (frame.dimension(), frame.deviations());
    let mut random = || {
        let white: Vec<f64> = deviations.iter().map(|_| normal(rng)).collect();
        let length = (squared_length(&white) / size as f64).sqrt();
        times(frame.axes.as_ref(), &Vec::from_iter(white.iter().map(|z| z / length)))
    };
    // The logarithm of the distance of a draw spreads by 1/√(2d), so close widths can be apart.
    let spacing = (3.0 / (size as f64).sqrt()).min(0.35);
    let mut rays = vec![Ray { direction: random(), nearest: NEAREST, spacing }];

    let axis = |axis: usize| {
        Vec::from_iter((0..size).map(|k| if k == axis { deviations[k] } else { 0.0 }))
    };
    let mut both_ways = |directions: Vec<Vec<f64>>, points: usize, nearest: f64| {
        let spacing = (FURTHEST / nearest).ln() * (2 * directions.len()) as f64 / points as f64;
        for (direction, sign) in directions.iter().flat_map(|way| [(way, 1.0), (way, -1.0)]) {
            let direction = direction.iter().map(|entry| sign * entry).collect();
            rays.push(Ray { direction, nearest, spacing });
        }
    };
    // The chains themselves cover the first two deviations.
    both_ways((0..size.min(MOST_AXES)).map(axis).collect(), AXIS_POINTS, 2.0);
    if size > 1 {
        both_ways(vec![deviations.clone()], DIAGONAL_POINTS, 1.0);
    }
    if (2..=MOST_RANDOM_DIMENSIONS).contains(&size) {
        both_ways((0..RANDOM_DIRECTIONS).map(|_| random()).collect(), RANDOM_POINTS, 2.0);
    }
    rays
}
