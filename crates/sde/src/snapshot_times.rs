//! Which snapshot a time names. Times are often stored in `f32`, where 9.1 is 9.100000381….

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
