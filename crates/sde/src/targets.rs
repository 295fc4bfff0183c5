//! What bridge matching regresses on: a state of the pinned process (D4), and its drift there.

use faer::mat::AsMatRef;
use faer::{ColRef, Mat, MatRef};
use rand::Rng;
use rayon::prelude::*;
use sinkbridge_dense as dense;
use sinkbridge_dense::serial::{apply, product};
use sinkbridge_kernels::{Error as InputError, Position};

use crate::checks::{check_points, check_times, finite};
use crate::noise::Seed;
use crate::reference::Direction::Forward;
use crate::{Error, LinearSde, Pinned};

/// A state for each pair of ends, at its own time, and the drift of the pinned process there. Each is a row.
#[derive(Clone, Debug, PartialEq)]
pub struct PinnedTargets {
    /// The states of the pinned process.
    pub states: Mat<f64>,
    /// The drifts at those states. Their mean given the time and the state is the Markov drift of the bridge (D6).
    pub drifts: Mat<f64>,
}

fn check(
    starts: MatRef<'_, f64>,
    ends: MatRef<'_, f64>,
    span: [f64; 2],
    times: &[f64],
) -> Result<(), Error> {
    check_points("starts", starts, starts.ncols())?;
    dense::check_matrix("ends", ends, starts.shape())?;
    check_times(&span, |start, end| start < end)?;
    InputError::check_size("t", "entries", times.len(), starts.nrows())?;
    let (requirement, is_inside) =
        ("in the span, and before its end", |time| (span[0]..span[1]).contains(&time));
    Ok(InputError::check_values("t", Position::of_vector(times), requirement, is_inside)?)
}

/// As [`LinearSde::pinned_targets`], for Brownian motion of this `noise`, in time proportional to the coordinates.
/// With no noise they are those of flow matching: straight lines, and their velocities.
pub fn brownian_targets<R: Rng + ?Sized>(
    noise: f64,
    ends: [impl AsMatRef<T = f64>; 2],
    [start, end]: [f64; 2],
    times: &[f64],
    rng: &mut R,
) -> Result<PinnedTargets, Error> {
    let [starts, ends] = ends.each_ref().map(|points| points.as_mat_ref().as_dyn());
    check(starts, ends, [start, end], times)?;
    InputError::check_weights("noise", [(Position::Scalar, noise)])?;
    let (x, y, length, mut stream) = (starts, ends, end - start, Seed::draw(rng).stream(0));
    let normals =
        MatRef::from_column_major_slice(stream.draw(x.nrows() * x.ncols()), x.nrows(), x.ncols());
    let shares = Vec::from_iter(times.iter().map(|time| (time - start) / length));
    let spreads = Vec::from_iter(
        times.iter().zip(&shares).map(|(time, share)| (noise * share * (end - time)).sqrt()),
    );
    let states = Mat::from_fn(x.nrows(), x.ncols(), |i, k| {
        x[(i, k)] + shares[i] * (y[(i, k)] - x[(i, k)]) + spreads[i] * normals[(i, k)]
    });
    // This is (y − z)/(end − t), without the cancellation near the end.
    let drifts = Mat::from_fn(x.nrows(), x.ncols(), |i, k| {
        (y[(i, k)] - x[(i, k)]) / length - spreads[i] / (end - times[i]) * normals[(i, k)]
    });
    Ok(PinnedTargets { states: finite("a state", states)?, drifts: finite("the drift", drifts)? })
}

impl LinearSde {
    /// For each row of the two `ends` of the `span`, a draw of the pinned process at its entry of
    /// `times`, and the drift there. Each takes two transitions.
    ///
    /// Fails unless the points are finite and fit and the times are in the span, before its end; or as
    /// [`bridge_kernel`](Self::bridge_kernel) does.
    pub fn pinned_targets<R: Rng + ?Sized>(
        &self,
        ends: [impl AsMatRef<T = f64>; 2],
        span: [f64; 2],
        times: &[f64],
        rng: &mut R,
    ) -> Result<PinnedTargets, Error> {
        let [starts, ends] = ends.each_ref().map(|points| points.as_mat_ref().as_dyn());
        check(starts, ends, span, times)?;
        check_points("starts", starts, self.dimension())?;
        self.bridge_kernel(span[0], span[1])?;
        let (size, mut stream) = (self.dimension(), Seed::draw(rng).stream(0));
        let draw = |(pair, (&time, normals)): (usize, (&f64, &[f64]))| {
            let after = self.definite_transition(time, span[1], "drift")?;
            let Pinned { offset, start_gain, end_gain, noise } =
                Pinned::new(&self.transition(span[0], time)?, &after)?;
            let (x, y) = (starts.row(pair).transpose(), ends.row(pair).transpose());
            let state = offset
                + apply(&start_gain, x)
                + apply(&end_gain, y)
                + apply(noise.root(), ColRef::from_slice(normals));
            let state = state.as_mat().transpose();
            let miss = y.as_mat() - after.means(state)?.transpose();
            let control = product(after.noise().inverse_times(&miss)?.transpose(), after.gain());
            Ok([state.to_owned(), self.steering(time, Forward)?.drift(state, control.as_ref())?])
        };
        let normals = stream.draw(times.len() * size).par_chunks(size);
        let rows: Vec<_> =
            times.par_iter().zip(normals).enumerate().map(draw).collect::<Result<_, Error>>()?;
        let [states, drifts] =
            [0, 1].map(|part| Mat::from_fn(times.len(), size, |i, k| rows[i][part][(0, k)]));
        Ok(PinnedTargets { states, drifts })
    }
}
