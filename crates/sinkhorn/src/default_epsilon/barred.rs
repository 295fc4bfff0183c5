//! Huge costs that only bar their pairs, as +∞ would.

use super::sample::Weighted;

/// A cost bars its pair if it is this many times the usual cost below it. No pair of normal points is so far
/// apart, while two clusters are from a distance of about 25 deviations.
const BARRING_RATIO: f64 = 150.0;
/// The search settles in a few steps, but ties can make it swing between two limits.
const MOST_STEPS: usize = 32;

/// The sizes of the finite costs in one row, and the weight of that row.
pub(super) struct Row {
    pub(super) sizes: Weighted,
    pub(super) weight: f64,
}

/// The spread of the costs that are not barred, judged from some `rows`. `spread_within` gives the spread of
/// the costs up to a limit on their size, if they have one.
///
/// It works down from the top, so a gap counts only if the costs above it would set the spread. Twin points
/// make a gap at the bottom, which every plan must cross.
pub(super) fn spread_of_usable(
    rows: &[Row],
    spread_within: impl Fn(f64) -> Option<f64>,
) -> Option<f64> {
    let (mut limit, mut spread) = (f64::MAX, spread_within(f64::MAX)?);
    // Barred costs make a spread that is below their own size, but not always by much.
    while let Some(lower) = nearest_limit(rows, spread / 4.0).filter(|&lower| lower < limit) {
        let Some(narrower) = spread_within(lower).filter(|&narrower| narrower != spread) else {
            break;
        };
        (limit, spread) = (lower, narrower);
    }
    Some(spread)
}

/// The limit nearest to `start` that is [`BARRING_RATIO`] times the usual cost below it.
fn nearest_limit(rows: &[Row], start: f64) -> Option<f64> {
    let mut limit = start;
    for _ in 0..MOST_STEPS {
        let next = BARRING_RATIO * usual_size(rows, limit)?;
        if std::mem::replace(&mut limit, next) == next {
            break;
        }
    }
    Some(limit)
}

/// The mean over `rows` of the median of their positive sizes up to `limit`. By a mean, the rows of a wide
/// cloud count beside those of its tight core.
fn usual_size(rows: &[Row], limit: f64) -> Option<f64> {
    let medians = Weighted::from_iter(rows.iter().filter_map(|row| {
        let below = row.sizes.kept(|size| size > 0.0 && size <= limit);
        (!below.is_empty()).then(|| (below.median(), row.weight))
    }));
    (!medians.is_empty()).then(|| medians.mean())
}
