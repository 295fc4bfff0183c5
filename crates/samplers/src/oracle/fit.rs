//! Fitting a Gaussian to a target from points and the gradients there.
//!
//! The covariance is the geometric mean of that of the points and the inverse of that of the gradients.
//! It is exact for a Gaussian target wherever the points lie, so it needs far fewer than moments do. It
//! minimises the Fisher divergence, as the mass matrix of nutpie does.

use faer::{Mat, Par};
use rand::Rng;
use sinkbridge_dense::serial::product;
use sinkbridge_dense::{self as dense, add_to_diagonal, gram, scale_columns, scale_rows};

use super::frame::{Frame, Site, times};
use super::{normal, squared_length};
use crate::{Error, Potential};

/// By how much one fit may widen a frame beyond its points. A flat direction would otherwise get an
/// infinite width.
const MOST_GROWTH: f64 = 10.0;
/// The width of the first probes, in a unit that is only a guess. It is small, since a fit recovers faster
/// from too narrow a start.
const FIRST_WIDTH: f64 = 1e-2;
/// The first probes shrink by these factors until they are in the support.
const SHRINKINGS: [f64; 5] = [1.0, 1e-2, 1e-5, 1e-8, 1e-11];
/// The most steps towards a first fit. Each may widen it tenfold, so these cover any ordinary scale.
const MOST_NEWTON_STEPS: usize = 40;

pub(super) struct Fit {
    pub(super) frame: Frame,
    /// The centre of the fit, in the coordinates of the frame before it.
    shift: Vec<f64>,
    /// The spread of the points along each new axis.
    pub(super) spreads: Vec<f64>,
}

/// The fit to `sites`, which are expressed in `frame`. The `ridge` shrinks it towards that frame. If the
/// support is `bounded`, gradients miss its walls, and only narrow the fit. `None` if it overflows.
pub(super) fn fit(frame: &Frame, sites: &[Site], ridge: f64, bounded: bool) -> Option<Fit> {
    // Points far out in a heavy tail, or deep in a narrow part, would decide a covariance alone.
    let (near, gentle) =
        (outlier_weights(sites, |site| &site.white)?, outlier_weights(sites, |site| &site.slope)?);
    let weights: Vec<f64> =
        near.iter().zip(gentle).map(|(near, gentle)| near.min(gentle)).collect();
    let total: f64 = weights.iter().sum();
    let shares: Vec<f64> = weights.iter().map(|weight| weight / total).collect();
    let moments = |part: fn(&Site) -> &[f64]| {
        let values = Mat::from_fn(frame.dimension(), sites.len(), |k, i| part(&sites[i])[k]);
        let mean = times(values.as_ref(), &shares);
        let roots = Vec::from_iter(shares.iter().map(|share| share.sqrt()));
        let offsets = Mat::from_fn(values.nrows(), values.ncols(), |k, i| {
            (values[(k, i)] - mean[k]) * roots[i]
        });
        (mean, add_to_diagonal(gram(&offsets, Par::Seq), ridge))
    };
    let ((mean, covariance), (mean_slope, information)) =
        (moments(|site| &site.white), moments(|site| &site.slope));

    let root = dense::cholesky(covariance.as_ref(), Par::Seq)?;
    let relative = product(root.transpose(), product(&information, &root));
    dense::check_finite("the fit", &relative).ok()?;
    let eigen = dense::symmetric_eigen("the fit", relative.as_ref(), Par::Seq).ok()?;
    // Eigenvalues far below the largest are lost in its rounding.
    let least =
        (1e-14 * eigen.values.last()?).max(if bounded { 1.0 } else { MOST_GROWTH.powi(-4) });
    let spreads: Vec<f64> = eigen.values.iter().map(|value| value.max(least).powf(0.25)).collect();
    let widths: Vec<f64> = spreads.iter().map(|spread| spread.recip()).collect();
    let axes = scale_columns(product(&root, &eigen.vectors), &widths);
    let inverse = dense::solve_upper(root.transpose(), eigen.vectors.as_ref(), Par::Seq);
    let whitening = scale_rows(&spreads, inverse.transpose());

    let newton = times(axes.as_ref(), &times(axes.transpose(), &mean_slope));
    let stepped = mean.iter().zip(newton).map(|(mean, step)| mean - step);
    let shift = if bounded { mean } else { stepped.collect() };
    let frame = Frame {
        centre: frame.point(&shift),
        axes: product(&frame.axes, &axes),
        whitening: product(&whitening, &frame.whitening),
    };
    let finite = frame.centre.iter().all(|x| x.is_finite())
        && frame.axes.is_all_finite()
        && frame.whitening.is_all_finite();
    finite.then_some(Fit { frame, shift, spreads })
}

/// Weights of at most 1, under which no `vector` of a site counts for over 30 times the median square.
fn outlier_weights(sites: &[Site], vector: fn(&Site) -> &[f64]) -> Option<Vec<f64>> {
    let squares: Vec<f64> = sites.iter().map(|site| squared_length(vector(site))).collect();
    let middle = sites.len().checked_sub(1)? / 2;
    let median = *squares.clone().select_nth_unstable_by(middle, f64::total_cmp).1;
    // Slopes are 0 on a plateau, and then none is an outlier.
    let most = if median > 0.0 { 30.0 * median } else { f64::INFINITY };
    Some(squares.iter().map(|square| (most / square).min(1.0)).collect())
}

/// The least distance from `point` that is not lost in its rounding.
fn resolution(point: &[f64]) -> f64 {
    1e-14 * point.iter().fold(0.0, |most: f64, x| most.max(x.abs()))
}

/// The [fit from](fit_from) `start`, whose first probes are a small share of `unit` away.
pub(super) fn first_fit<P: Potential + ?Sized, R: Rng + ?Sized>(
    potential: &P,
    start: &[f64],
    unit: f64,
    rng: &mut R,
) -> Result<Frame, Error> {
    let guess = Frame::isotropic(start.to_vec(), resolution(start).max(FIRST_WIDTH * unit));
    fit_from(potential, &guess, rng)
}

/// Laplace's approximation near `guess`, by Newton steps. The Hessian is taken across the width of the
/// fit, so that it stops where the mass is, and not in a spike. Its centre is in the support.
pub(super) fn fit_from<P: Potential + ?Sized, R: Rng + ?Sized>(
    potential: &P,
    guess: &Frame,
    rng: &mut R,
) -> Result<Frame, Error> {
    let size = guess.dimension();
    let rotation =
        dense::thin_qr(Mat::from_fn(size, size, |_, _| normal(rng)).as_ref(), Par::Seq).orthonormal;
    // These sigma points have the mean and covariance of the frame. `None` unless all are in the support.
    let probe = |frame: &Frame| -> Result<Option<Vec<Site>>, Error> {
        let mut sites = Vec::new();
        for (direction, sign) in
            rotation.col_iter().flat_map(|column| [(column, 1.0), (column, -1.0)])
        {
            let white = direction.iter().map(|entry| sign * (size as f64).sqrt() * entry);
            let site = frame.site(potential, white.collect())?;
            if !site.is_inside() {
                return Ok(None);
            }
            sites.push(site);
        }
        Ok(Some(sites))
    };

    let (mut frame, mut probes) = (guess.clone(), None);
    let mut value = frame.start(potential, &guess.centre)?.value;
    let least = resolution(&guess.centre) / guess.axes.norm_max();
    for shrunk in SHRINKINGS.into_iter().map(|factor| guess.scaled(factor.max(least))) {
        if let Some(sites) = probe(&shrunk)? {
            (frame, probes) = (shrunk, Some(sites));
            break;
        }
    }
    // This is far below the spread of the potential over the mass, which is √(d/2) for a Gaussian.
    let settled = 0.05 * (size as f64).sqrt();
    for _ in 0..MOST_NEWTON_STEPS {
        let Some(Fit { frame: mut next, shift, spreads }) =
            probes.and_then(|sites| fit(&frame, &sites, 0.0, false))
        else {
            break;
        };
        let (mut moved, mut lowered) = (shift, 0.0);
        next.centre.clone_from(&frame.centre);
        // This is a backtracking line search, down to 1e-12 of the step.
        for _ in 0..20 {
            let site = frame.site(potential, moved.clone())?;
            if site.value < value {
                (next.centre, lowered, value) = (site.point, value - site.value, site.value);
                break;
            }
            moved.iter_mut().for_each(|entry| *entry /= 4.0);
        }
        if lowered < settled && spreads.iter().all(|spread| (0.7..1.4).contains(spread)) {
            return Ok(next);
        }
        probes = probe(&next)?;
        if probes.is_some() {
            frame = next;
        }
    }
    Ok(frame)
}
