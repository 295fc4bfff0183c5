//! Bridges that are fitted to samples, with a Gaussian mixture as the potential of the target (F1).
//!
//! `search` chooses among fits, each of which begins at a `start` and is a descent of the `objective`.

mod component;
mod mismatch;
mod objective;
mod search;
mod start;
mod terms;

use std::collections::HashMap;

use faer::{Col, ColRef, Mat, MatRef};

use self::objective::{factored, losses};
use self::search::{Fit, best_fit};
use self::terms::Sample;
use crate::dense::{self, serial::apply};
use crate::gaussian::{Covariance, GaussianKernel, MixturePotential, Quadratic};
use crate::kernels::{Error as InputError, FiniteMeasure, memory};
use crate::sde::{DynamicBridge, FitReport, FittedLeg};
use crate::snapshots::legs::Problem;
use crate::snapshots::noise;
use crate::snapshots::population::{Population, rows_of};
use crate::{BridgeOptions, Error, Snapshot};

/// Each component holds square matrices, whose algebra would take minutes beyond this dimension.
const MOST_DIMENSIONS: usize = 1024;
/// The sum of many components costs as much as a finite solve.
const MOST_COMPONENTS: usize = 1000;
/// The exponents of a fit grow with the square of the distances in units of the noise. Beyond this one, rounding would move a weight by 1e-3.
const FURTHEST: f64 = 2e6;

/// The bridge through some snapshots, with a fitted potential for each leg.
pub type FittedBridge = DynamicBridge<FittedLeg>;

/// The settings of [`fit_snapshots`] and [`fit_leg`].
#[derive(Clone, Copy, Debug)]
pub struct FitOptions {
    /// The number of components. By default it is chosen on held-out points, as their shape always is.
    pub components: Option<usize>,
    /// The greatest [`FitReport::mismatch`] that counts as a success. The default is 0.02.
    pub max_mismatch: f64,
}

impl Default for FitOptions {
    fn default() -> Self {
        Self { components: None, max_mismatch: 0.02 }
    }
}

/// The most likely evolution through the laws that the `snapshots` are samples of. Unlike those of
/// [`bridge_snapshots`](crate::bridge_snapshots), its paths end on new points. The same input always gives the same fit.
///
/// Of the `options`, only those that set the reference and the totals count. Fails on bad input as `bridge_snapshots` does, or as [`fit_leg`] does.
///
/// ```
/// use sinkbridge::faer::{col, mat};
/// use sinkbridge::gaussian::Gaussian;
/// use sinkbridge::rand::{SeedableRng, rngs::ChaCha8Rng};
/// use sinkbridge::sde::LinearSde;
/// use sinkbridge::{BridgeOptions, FitOptions, Snapshot, fit_snapshots};
///
/// let (normal, mut rng) = (Gaussian::new(col![0.0], mat![[1.0]])?, ChaCha8Rng::seed_from_u64(0));
/// let (x, y) = (normal.sample_points(5000, &mut rng)?, normal.sample_points(5000, &mut rng)?);
/// let options = BridgeOptions { reference: Some(LinearSde::brownian(1, 1.0)?), ..BridgeOptions::default() };
/// let bridge = fit_snapshots(&[Snapshot::new(0.0, &x), Snapshot::new(1.0, &y)], &options, FitOptions::default())?;
/// assert!((bridge.legs()[0].kernel().means(mat![[1.0]])?[(0, 0)] - 0.618).abs() < 0.05);
/// # Ok::<(), sinkbridge::Error>(())
/// ```
pub fn fit_snapshots(
    snapshots: &[Snapshot<'_>],
    options: &BridgeOptions,
    fit: FitOptions,
) -> Result<FittedBridge, Error> {
    let legs = Problem::between(snapshots, options.totals)?;
    check(fit, snapshots[0].points.ncols())?;
    let (reference, _) = noise::reference(&legs, None, options)?;
    let times = Vec::from_iter(snapshots.iter().map(|snapshot| snapshot.time));
    DynamicBridge::new(reference, &times, |index, kernel| {
        let Problem { ends: [from, to], marginals } = &legs[index];
        let weights = [marginals.source_shares(), marginals.target_shares()];
        fit_leg([from.points, to.points], weights.map(Some), &kernel, fit).map_err(|error| {
            match error {
                Error::PoorFit { found, allowed, .. } if legs.len() > 1 => {
                    Error::PoorFit { times: Some([from.time, to.time]), found, allowed }
                }
                error => error,
            }
        })
    })
}

/// The bridge for a `reference` kernel between the laws that two `clouds` are samples of. Their `weights` may have any totals.
///
/// Fails on bad input; with [`Error::NoFit`] if the noise is too small for the rounding; and with [`Error::PoorFit`] if the image is far from the target.
pub fn fit_leg(
    clouds: [MatRef<'_, f64>; 2],
    weights: [Option<&[f64]>; 2],
    reference: &GaussianKernel,
    options: FitOptions,
) -> Result<FittedLeg, Error> {
    let ([x, y], noise) = (clouds, reference.noise());
    check(options, reference.target_dimension())?;
    noise.require_definite("tau", "a bridge")?;
    dense::check_matrix("x", x, (x.nrows(), reference.source_dimension()))?;
    dense::check_matrix("y", y, (y.nrows(), reference.target_dimension()))?;
    memory::check_with_copies("the samples", &[2, x.nrows() + y.nrows(), y.ncols() + 1])?;
    let marginals = crate::Marginals::with_totals(
        (x.nrows(), y.nrows()),
        weights[0],
        weights[1],
        crate::sinkhorn::Totals::Normalize,
    )?;
    let (starts, ends) =
        (distinct(x, marginals.source_shares()), distinct(y, marginals.target_shares()));
    let [sources, targets] =
        [&starts, &ends].map(|(points, shares)| Population { points: points.as_ref(), shares });

    let means = reference.means(sources.points)?;
    let (from, source) = white(Population { points: means.as_ref(), ..sources }, noise)?;
    let (to, target) = white(targets, noise)?;
    let gap = noise.whiten((&to - from).as_mat())?.col(0).to_owned();
    let samples = [source, target];
    if samples.iter().any(|sample| sample.points().norm_max().max(gap.norm_max()) > FURTHEST) {
        return Err(Error::NoFit);
    }
    let fit = best_fit(&samples, options.components)?.ok_or(Error::NoFit)?;
    let potential = potential(&fit, noise, to, &gap)?;

    // Only rounding can leave a fitted potential without a normaliser.
    let kernel = potential.tilt(reference).map_err(|_| Error::NoFit)?;
    let mismatch = mismatch::mismatch(&kernel, [sources, targets])?;
    if mismatch > options.max_mismatch {
        return Err(Error::PoorFit { times: None, found: mismatch, allowed: options.max_mismatch });
    }
    let losses = losses(&fit.terms, fit.components.as_ref(), &samples).ok_or(Error::NoFit)?;
    // The loss leaves out the terms of the cost ½|u − v − gap|² that belong to one side.
    let side = |(sample, losses): (&Sample, &Vec<f64>)| {
        let terms = sample.points().row_iter().zip(losses);
        sample
            .mean(&Vec::from_iter(terms.map(|(point, loss)| 0.5 * point.squared_norm_l2() - loss)))
    };
    let entropy = 0.5 * gap.squared_norm_l2() + samples.iter().zip(&losses).map(side).sum::<f64>();
    let report = FitReport { shape: fit.shape, mismatch, entropy: entropy.max(0.0) };
    Ok(FittedLeg::new(
        x,
        FiniteMeasure::new(marginals.source_shares())?,
        reference,
        potential,
        report,
    )?)
}

fn check(
    FitOptions { components, max_mismatch }: FitOptions,
    dimension: usize,
) -> Result<(), Error> {
    let count = components.unwrap_or(1);
    InputError::check_scalar(
        "components",
        count as f64,
        "from 1 to 1,000",
        (1..=MOST_COMPONENTS).contains(&count),
    )?;
    InputError::check_scalar("max_mismatch", max_mismatch, "positive", max_mismatch > 0.0)?;
    let requirement = "at most 1,024 for a fit; take the leading principal components";
    Ok(InputError::check_scalar(
        "the dimension",
        dimension as f64,
        requirement,
        dimension <= MOST_DIMENSIONS,
    )?)
}

/// The distinct `points` with weight, and their `shares`. A copy that is held out would reward a fit for having seen the other.
fn distinct(points: MatRef<'_, f64>, shares: &[f64]) -> (Mat<f64>, Vec<f64>) {
    let (mut places, mut rows, mut weights) = (HashMap::new(), Vec::new(), Vec::new());
    for (row, &share) in shares.iter().enumerate().filter(|point| *point.1 > 0.0) {
        let bits = Vec::from_iter(points.row(row).iter().map(|x| (x + 0.0).to_bits()));
        let place = *places.entry(bits).or_insert(rows.len());
        if place == rows.len() {
            rows.push(row);
            weights.push(0.0);
        }
        weights[place] += share;
    }
    (rows_of(points, &rows), weights)
}

/// The mean of a `population`, and its points, measured from there in units of the `noise`.
fn white(
    Population { points, shares }: Population<'_>,
    noise: &Covariance,
) -> Result<(Col<f64>, Sample), Error> {
    let (mean, mut offsets) =
        (apply(points.transpose(), ColRef::from_slice(shares)), points.to_owned());
    offsets
        .col_iter_mut()
        .zip(mean.iter())
        .for_each(|(axis, mean)| axis.iter_mut().for_each(|x| *x -= mean));
    Ok((mean, Sample::new(noise.divide_transposed(offsets)?.as_ref(), shares.to_vec())))
}

/// The potential of a `fit` in the units of the data. The targets were measured from the `centre`, which in white units is the `gap` beyond
/// that of the sources.
///
/// The weight of a target v has taken in the factor exp(−|v|²/2 − gap·v) of the reference, which the potential gives back.
fn potential(
    fit: &Fit,
    noise: &Covariance,
    centre: Col<f64>,
    gap: &Col<f64>,
) -> Result<MixturePotential, Error> {
    let weights = factored(&fit.terms, fit.components.as_ref()).ok_or(Error::NoFit)?.1;
    let term = |column| {
        let weight = fit.terms.function(column);
        let white: Mat<f64> = dense::add_to_diagonal(-weight.square, -1.0);
        let mut hessian = noise.divide(noise.divide(white)?.transpose())?;
        dense::symmetrise(hessian.as_mut());
        let gradient = noise
            .divide((-(weight.linear + gap)).transpose().as_mat())?
            .row(0)
            .transpose()
            .to_owned();
        Ok(Quadratic { centre: centre.clone(), hessian, gradient, constant: -weight.constant })
    };
    Ok(MixturePotential::new(weights.col_iter().map(term).collect::<Result<_, Error>>()?)?)
}
