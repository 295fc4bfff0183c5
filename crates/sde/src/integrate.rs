use faer::{Mat, MatRef, Scale};
use rand::Rng;
use sinkbridge_gaussian::dense;
use sinkbridge_gaussian::linear::product;
use sinkbridge_kernels::{Error as InputError, Position};

use crate::error::{check_points, check_times, finite};
use crate::noise::Seed;
use crate::{Error, LinearSde, Paths};

/// The drift of a diffusion. A closure will do.
pub trait Drift {
    /// The drift at `time`, at each row of `points`.
    fn drift(&self, time: f64, points: MatRef<'_, f64>) -> Result<Mat<f64>, Error>;
}

impl<F: Fn(f64, MatRef<'_, f64>) -> Result<Mat<f64>, Error>> Drift for F {
    fn drift(&self, time: f64, points: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        self(time, points)
    }
}

impl LinearSde {
    /// Paths with the given `drift` and the noise of this diffusion, by the Euler-Maruyama scheme,
    /// whose error is of the first order in the step.
    ///
    /// The rows of `starts` are the states at the first of `times`. Falling times run a backward
    /// drift. No step is longer than the whole span over `steps`, and the drift is never asked for at
    /// the last time, where that of a cloud blows up.
    ///
    /// Fails unless the times go one way, or if the drift fails or is not finite.
    pub fn integrate<R: Rng + ?Sized>(
        &self,
        drift: &(impl Drift + ?Sized),
        starts: MatRef<'_, f64>,
        times: &[f64],
        steps: usize,
        rng: &mut R,
    ) -> Result<Paths, Error> {
        check_points("starts", starts, self.dimension())?;
        let rising = times.first() <= times.last();
        check_times(times, |earlier, later| earlier == later || (earlier < later) == rising)?;
        InputError::check_values(
            "steps",
            [(Position::Scalar, steps as f64)],
            "at least 1",
            |steps| steps > 0.0,
        )?;

        let (count, dimension) = starts.shape();
        let mut paths = Paths::zeros([count, times.len(), dimension])?;
        let (mut states, mut noise) = (starts.to_owned(), Seed::draw(rng).stream(0));
        paths.set(0, starts);
        for (index, &[from, to]) in times.array_windows().enumerate() {
            let share = (to - from) / (times[times.len() - 1] - times[0]);
            // A little under, so that rounding adds no step.
            let parts = (share * steps as f64 * (1.0 - 1e-12)).ceil() as usize;
            let step = (to - from) / parts as f64;
            for time in (0..parts).map(|part| from + part as f64 * step) {
                let velocity = drift.drift(time, states.as_ref())?;
                dense::check_matrix("its value", velocity.as_ref(), starts.shape()).map_err(
                    |fault| Error::Function { function: "the drift", time, cause: fault.into() },
                )?;
                let root = self.noise(time)?.root().transpose() * Scale(step.abs().sqrt());
                let shocks = MatRef::from_column_major_slice(
                    noise.draw(count * dimension),
                    count,
                    dimension,
                );
                states = finite(
                    "a path",
                    states + velocity * Scale(step.abs()) + product(shocks, root.as_ref()),
                )?;
            }
            paths.set(index + 1, states.as_ref());
        }
        Ok(paths)
    }
}
