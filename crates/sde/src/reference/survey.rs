//! Looks for pulses in the coefficients that are functions.
//!
//! Error control sees only what its samples show, so a long step can pass over a whole pulse. Each
//! function is therefore sampled first. One that is not smooth is sampled far more densely, and more densely
//! still while some pulse holds only a sample or two: others like it may then lie between the samples.

use faer::Mat;

use super::LinearSde;
use crate::Error;

/// The first samples of a function. This many miss all of a train of pulses that fills 1/24 of the time
/// once in 50,000 spans.
const FIRST_SAMPLES: usize = 256;
/// A function that looks constant may well be 0 between its pulses, so it gets this many times the first
/// samples. That is enough for a train that fills 1/288 of the time, which is five minutes a day.
const FLAT_FACTOR: usize = 16;
/// A function that is not smooth gets at least this many times the first samples, since one jump makes
/// pulses likely.
const DENSE_FACTOR: usize = 32;
/// The fewest samples between two named jumps. It takes six in a row to show a pulse.
const LEAST_SAMPLES: usize = 8;
/// The most samples of a function. They resolve an hour in 1,300 days, and the steps for more pulses than
/// that would run out.
const MOST_SAMPLES: usize = 1 << 17;
/// The samples move apart steadily, from 1 − this to 1 + this of their mean distance, so that they
/// keep in step with no period.
const CHIRP: f64 = 0.31;
/// A bend below this share of an entry is passed over, since a function in `f32` rounds about as much.
const FAINT: f64 = 1e-6;
/// A bend below this share of the other entries is passed over too, since those may have cancelled to give
/// this one.
const CANCELLED: f64 = 64.0 * f64::EPSILON;

/// How hard to look for pulses.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Search {
    /// Sample densely only if the first samples give cause.
    Quick,
    /// Sample densely whatever the first samples show.
    Dense,
}

/// What a row of samples shows of a function.
#[derive(Clone, Copy, PartialEq)]
enum Texture {
    Flat,
    Smooth,
    /// The function has a jump, a kink or a steep stretch.
    Broken,
    /// One or two samples stand out from those on both sides.
    Unresolved,
}

impl LinearSde {
    /// The distance at which samples meet every pulse of the coefficients in `piece`, which is this
    /// `share` of the whole span. It is infinite if they are smooth.
    pub(crate) fn pulse_spacing(
        &self,
        piece: [f64; 2],
        share: f64,
        search: Search,
    ) -> Result<f64, Error> {
        let (size, length) = (self.dimension, (piece[1] - piece[0]).abs());
        // Over so short a piece, the rounding of the time itself would look like jumps.
        if FAINT * length <= 8.0 * f64::EPSILON * piece[0].abs().max(piece[1].abs()) {
            return Ok(f64::INFINITY);
        }
        let first = LEAST_SAMPLES.max((share * FIRST_SAMPLES as f64).ceil() as usize);
        let mut spacing = f64::INFINITY;
        if self.gain.constant().is_none() {
            let sample = |time| self.gain.at("a", time, size);
            let others = |sizes: &Mat<f64>| Mat::full(size, size, sizes.norm_max());
            spacing = spacing.min(resolve(sample, others, piece, first, search)?);
        }
        if self.offset.constant().is_none() {
            let sample = |time| Ok(self.offset.at("b", time, size)?.as_mat().to_owned());
            // An offset of this size would move a coordinate as far as its noise does.
            let deviations = self.noise(piece[0].midpoint(piece[1]))?.deviations();
            let others = |_: &Mat<f64>| Mat::from_fn(size, 1, |i, _| deviations[i] / length.sqrt());
            spacing = spacing.min(resolve(sample, others, piece, first, search)?);
        }
        if self.noise.constant().is_none() {
            let sample = |time| Ok(self.noise.at("noise", time, size)?.matrix().to_owned());
            let others = |sizes: &Mat<f64>| {
                Mat::from_fn(size, size, |i, j| sizes[(i, i)].sqrt() * sizes[(j, j)].sqrt())
            };
            spacing = spacing.min(resolve(sample, others, piece, first, search)?);
        }
        Ok(spacing)
    }
}

/// The distance at which samples meet every pulse of a function, or ∞ if it is smooth. From the
/// sizes of its entries, `others` gives the size of the terms that may have cancelled in each.
fn resolve(
    sample: impl Fn(f64) -> Result<Mat<f64>, Error>,
    others: impl Fn(&Mat<f64>) -> Mat<f64>,
    [start, end]: [f64; 2],
    first_count: usize,
    search: Search,
) -> Result<f64, Error> {
    // Twice the count keeps all the times, so a pulse that was met is never lost. The value at an end may
    // belong to the next piece, so the times stay just within.
    let time = |index: usize, count: usize| {
        let share = FAINT + (1.0 - 2.0 * FAINT) * (index as f64 / count as f64);
        start + (end - start) * share * (1.0 + CHIRP * (share - 1.0))
    };
    let spacing = |count| (time(1, count) - time(0, count)).abs();
    // The sample at each end is taken `repeats` more times, so that a pulse beside it has neighbours.
    let texture = |count: usize, repeats: usize| -> Result<Texture, Error> {
        let mut trace = Trace::new(sample(time(0, count))?);
        for index in 1..=count + 2 * repeats {
            sinkbridge_kernels::interruption_point();
            trace.push(sample(time(index.saturating_sub(repeats).min(count), count))?);
        }
        Ok(trace.texture(&others))
    };

    let mut first = texture(first_count, 0)?;
    if first == Texture::Flat {
        first = texture(FLAT_FACTOR * first_count, 0)?;
    }
    let is_smooth = matches!(first, Texture::Flat | Texture::Smooth);
    if is_smooth && search == Search::Quick {
        return Ok(f64::INFINITY);
    }
    let mut resolving = if is_smooth { f64::INFINITY } else { spacing(first_count) };
    let mut count = first_count;
    while count <= MOST_SAMPLES {
        if texture(count, 2)? == Texture::Unresolved {
            // A pulse that holds three of the next samples holds one of these.
            resolving = spacing(count);
        } else if count >= DENSE_FACTOR * first_count {
            return Ok(resolving);
        }
        count *= 2;
    }
    Err(Error::TooRough { time: start, steps: count / 2 })
}

/// What the samples so far show of each entry of a function.
struct Trace {
    /// The last six samples, or as many as there are.
    window: Vec<Mat<f64>>,
    /// The largest absolute value of each entry.
    sizes: Mat<f64>,
    /// Whether any sample differs from the one before it.
    varies: bool,
    /// The largest bend, or second difference, that the bends beside it do not foretell.
    breaks: Mat<f64>,
    /// The largest bend, at one sample or two, that is undone on both sides.
    spikes: Mat<f64>,
}

impl Trace {
    fn new(first: Mat<f64>) -> Self {
        let zeros = Mat::zeros(first.nrows(), first.ncols());
        Self {
            window: vec![first],
            sizes: zeros.clone(),
            varies: false,
            breaks: zeros.clone(),
            spikes: zeros,
        }
    }

    fn push(&mut self, sample: Mat<f64>) {
        self.varies |= self.window.last() != Some(&sample);
        self.window.push(sample);
        let Some(window) = self.window.first_chunk::<6>() else { return };
        for j in 0..self.sizes.ncols() {
            let sizes = self.sizes.col_as_slice_mut(j);
            let rows = sizes.len();
            let columns = window.each_ref().map(|sample| &sample.col_as_slice(j)[..rows]);
            let breaks = &mut self.breaks.col_as_slice_mut(j)[..rows];
            let spikes = &mut self.spikes.col_as_slice_mut(j)[..rows];
            for i in 0..rows {
                let bend = |k: usize| columns[k - 1][i] - 2.0 * columns[k][i] + columns[k + 1][i];
                let [before, middle, after, beyond] = [1, 2, 3, 4].map(bend);
                let surprise = |[a, b, c]: [f64; 3]| {
                    let surprise = (a - 2.0 * b + c).abs();
                    if 2.0 * surprise > a.abs() + b.abs() + c.abs() { surprise } else { 0.0 }
                };
                // One stray sample bends the line by −½, 1 and −½ of the same amount, and two by −1, 1, 1 and −1.
                let spike = |[a, b, c]: [f64; 3]| {
                    let is_undone = |beside: f64| -3.0 * b.signum() * beside > b.abs();
                    if is_undone(a) & is_undone(c) { b.abs() } else { 0.0 }
                };
                let (early, late) = ([before, middle, after], [middle, after, beyond]);
                let pair = if middle * after > 0.0 {
                    spike([before, middle.midpoint(after), beyond])
                } else {
                    0.0
                };
                sizes[i] = sizes[i].max(columns[2][i].abs());
                breaks[i] = breaks[i].max(surprise(early)).max(surprise(late));
                spikes[i] = spikes[i].max(spike(early)).max(spike(late)).max(pair);
            }
        }
        self.window.remove(0);
    }

    fn texture(&self, others: impl Fn(&Mat<f64>) -> Mat<f64>) -> Texture {
        let floors = &self.sizes * FAINT + others(&self.sizes) * CANCELLED;
        let shows = |bends: &Mat<f64>| {
            (0..floors.ncols()).any(|j| (0..floors.nrows()).any(|i| bends[(i, j)] > floors[(i, j)]))
        };
        if shows(&self.spikes) {
            Texture::Unresolved
        } else if shows(&self.breaks) {
            Texture::Broken
        } else if self.varies {
            Texture::Smooth
        } else {
            Texture::Flat
        }
    }
}
