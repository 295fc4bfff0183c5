//! Which snapshot a time names. Times are often stored in `f32`, where 9.1 is 9.100000381….

use crate::Error;
use crate::checks::{check_schedule, check_times, check_within};

/// Rounding explains at most this share of the shortest leg, so that large times such as dates are told apart.
const MOST_SHARE_OF_A_LEG: f64 = 1e-3;

/// The place among the rising `snapshots` of the one that is `time`, to within the rounding of `f32`.
pub fn snapshot_at(snapshots: &[f64], time: f64) -> Option<usize> {
    let legs = snapshots.array_windows().map(|[start, end]| end - start);
    let most_gap = MOST_SHARE_OF_A_LEG * legs.fold(f64::INFINITY, f64::min);
    snapshots.iter().position(|snapshot| {
        (snapshot - time).abs() <= most_gap.min(f64::from(f32::EPSILON) * snapshot.abs())
    })
}

/// The `times` of paths through these `snapshots`. One that passes an end of their span only by rounding becomes that end. Fails unless
/// the snapshots are a [schedule](check_schedule), and the times never fall and are within it.
pub fn path_times(snapshots: &[f64], times: &[f64]) -> Result<Vec<f64>, Error> {
    check_schedule(snapshots)?;
    let span @ [start, end] = [snapshots[0], snapshots[snapshots.len() - 1]];
    let rounded = |&time: &f64| {
        let is_just_outside =
            (time < start || time > end) && snapshot_at(snapshots, time).is_some();
        if is_just_outside { time.clamp(start, end) } else { time }
    };
    let times = Vec::from_iter(times.iter().map(rounded));
    check_within(&times, span)?;
    Ok(times)
}

/// As [`path_times`], for paths that may go on past the last snapshot.
pub fn forecast_times(snapshots: &[f64], times: &[f64]) -> Result<Vec<f64>, Error> {
    check_schedule(snapshots)?;
    check_times(times, |earlier, later| earlier <= later)?;
    let is_within = |&time: &f64| {
        time <= snapshots[snapshots.len() - 1] || snapshot_at(snapshots, time).is_some()
    };
    let (within, later) = times.split_at(times.partition_point(is_within));
    Ok(if within.is_empty() {
        later.to_vec()
    } else {
        [&path_times(snapshots, within)?, later].concat()
    })
}
