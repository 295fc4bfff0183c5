//! Whether snapshots can tell a drift from its neighbours.

use faer::{Mat, Par};

use super::frame::Frame;
use super::stage::Observed;
use crate::Error;
use crate::dense;
use crate::gaussian::Covariance;

/// A direction is open if its standard error would turn the population by this many radians over the course. Sampling alone leaves it over 1.
const MOST_TURN: f64 = 0.5;

/// The number of independent changes of a linear drift that the means and covariances of the `snapshots` cannot show, in a `frame`.
///
/// A change δA moves the next mean by δA·m, and the next covariance by δA·σ + σ·δA'. The offset and the noise can make up for whatever of that
/// is the same on each leg, so only the differences between the snapshots count.
pub(super) fn open_directions(snapshots: &[Observed<'_>], frame: &Frame) -> Result<usize, Error> {
    let (size, legs) = (frame.dimension(), snapshots.len() - 1);
    let laws = snapshots[..legs].iter().map(|snapshot| snapshot.law(frame, snapshot.cloud.shares));
    let laws = laws.collect::<Result<Vec<_>, _>>()?;
    let centre =
        laws.iter().fold(faer::Col::<f64>::zeros(size), |sum, law| sum + law.mean() / legs as f64);
    let pooled = laws.iter().fold(Mat::<f64>::zeros(size, size), |sum, law| {
        sum + law.covariance().matrix() / legs as f64
    });
    let (unit, horizon) =
        (Covariance::from_computed(&pooled)?, snapshots[legs].time - snapshots[0].time);

    let mut information = Mat::zeros(size * size, size * size);
    for (law, [from, to]) in laws.iter().zip(snapshots.array_windows()) {
        let mean = unit.whiten((law.mean() - &centre).as_mat())?;
        let spread = unit.whiten(unit.whiten(law.covariance().matrix() - &pooled)?.transpose())?;
        // A row is an entry (a, b) of δA. The columns are the coordinates of the mean, and then the entries (i, j) of the covariance.
        let effects = Mat::from_fn(size * size, size * (size + 1), |entry, moment| {
            let ((a, b), (i, j)) = ((entry / size, entry % size), (moment % size, moment / size));
            match j.checked_sub(1) {
                None => f64::from(i == a) * mean[(b, 0)],
                Some(j) => {
                    (f64::from(i == a) * spread[(b, j)] + f64::from(j == a) * spread[(i, b)])
                        / 2f64.sqrt()
                }
            }
        });
        let weight = from.effective_size().min(to.effective_size()) / 2.0
            * ((to.time - from.time) / horizon).powi(2);
        information += dense::gram(effects, Par::Seq) * weight;
    }
    // Chance differences between the snapshots give this much to each direction, and more in more dimensions.
    let chance = (size + 2) as f64 / legs as f64;
    let values = dense::symmetric_eigen("the information", information.as_ref(), Par::Seq)?.values;
    Ok(values.iter().filter(|&&value| value < MOST_TURN.powi(-2) + 2.0 * chance).count())
}
