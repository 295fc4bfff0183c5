//! A part of the target that has a fit of its own: a mode, or a spike or a slab about one.

use faer::Par;
use rand::Rng;
use sinkbridge_dense::serial::product;

use crate::oracle::frame::{Frame, Site};
use crate::oracle::{normal, squared_length};
use crate::{Error, Potential};

/// The draws from a fit that are tried for its typical point. With four, one is nearly sure to be in the support.
const TRIALS: usize = 4;
/// Fits within this symmetric Kullback-Leibler divergence overlap, so that a chain needs only one of them.
const OVERLAP: f64 = 4.0;

#[derive(Clone, Debug)]
pub(in crate::oracle) struct Part {
    pub(in crate::oracle) frame: Frame,
    /// The logarithm of the determinant of the axes.
    pub(in crate::oracle) log_volume: f64,
    /// A point of the support that belongs to this part. The centre may lie in a narrower one.
    pub(in crate::oracle) typical: Vec<f64>,
    /// The potential at the centre of the Gaussian that agrees with the target at the typical point.
    floor: f64,
}

impl Part {
    /// The part that has the fit `frame`, whose centre is in the support.
    pub(super) fn new<P: Potential + ?Sized, R: Rng + ?Sized>(
        potential: &P,
        frame: Frame,
        rng: &mut R,
    ) -> Result<Self, Error> {
        let floor = |site: &Site| site.value - squared_length(&site.white) / 2.0;
        let mut sites = Vec::new();
        for _ in 0..TRIALS {
            let white = frame.centre.iter().map(|_| normal(rng)).collect();
            sites.push(frame.site(potential, white)?);
        }
        let inside = sites.into_iter().filter(Site::is_inside);
        let site = inside.min_by(|x, y| floor(x).total_cmp(&floor(y)));
        let site = site.map_or_else(|| frame.start(potential, &frame.centre), Ok)?;
        let triangular = sinkbridge_dense::thin_qr(frame.axes.as_ref(), Par::Seq).triangular;
        let pivots = triangular.diagonal().column_vector().iter();
        let log_volume = pivots.map(|pivot| pivot.abs().ln()).sum();
        Ok(Self { frame, log_volume, floor: floor(&site), typical: site.point })
    }

    /// The logarithm of the mass, by Laplace's approximation and up to a constant.
    pub(super) fn log_mass(&self) -> f64 {
        self.log_volume - self.floor
    }

    /// Whether the fit predicts the potential at `site`, to within 1 and a twentieth of its rise.
    pub(super) fn explains(&self, site: &Site) -> bool {
        let rise = squared_length(&self.frame.white(&site.point)) / 2.0;
        (site.value - self.floor - rise).abs() <= 1.0 + rise / 20.0
    }

    pub(super) fn overlaps(&self, other: &Frame) -> bool {
        let half = |from: &Frame, to: &Frame| {
            let relative = product(&to.whitening, &from.axes);
            let spread = relative.squared_norm_l2() - from.dimension() as f64;
            spread.midpoint(squared_length(&to.white(&from.centre)))
        };
        half(&self.frame, other) + half(other, &self.frame) <= OVERLAP
    }
}
