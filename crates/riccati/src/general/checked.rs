//! Results that runs with different rounding errors agree on.
//!
//! No bound on the error of a jump is both cheap and sharp. So it is made twice, once with added
//! errors, and again with more digits for as long as the two differ.

use faer::{Mat, Par};

use super::jump::{Run, Stop, is_safe, state_at};
use super::long_float::LongFloat;
use super::precision::{Precision, difference, entrywise, scalar};
use super::{GeneralMap, check_semi_definite};
use crate::Error;
use crate::doubling::Coefficients;

/// How far two runs may differ, for each row of the matrices.
const TOLERANCE: f64 = 5e-13;

/// How far a disturbance of rounded coefficients, which is some ten times their rounding, may move a result.
const ROUNDED_TOLERANCE: f64 = 1e-7;

/// The relative distance from P∞ within which a deviation is found as a product.
const NEAR: f64 = 1e-2;

/// Numbers below this have lost digits to underflow, and are judged as if they were this large.
const TINY: f64 = f64::MIN_POSITIVE / f64::EPSILON;

/// What is wanted of the state (Φ, G, P) at the end of a jump.
#[derive(Clone, Copy)]
pub(super) enum Goal<'a> {
    /// P.
    Iterate,
    /// Φ.
    Product,
    /// All three.
    Map,
    /// P − P∞ in place of P, for this estimate of P∞.
    Deviation(&'a Mat<f64>),
}

impl GeneralMap {
    /// `start` followed by `steps` of this map. Only the parts that `goal` names are accurate.
    pub(super) fn jump(
        &self,
        start: &Coefficients,
        steps: u64,
        goal: Goal<'_>,
    ) -> Result<Coefficients, Error> {
        let (what, par) = (goal.name(), self.par);
        let steps = u128::from(self.count) * u128::from(steps);
        if steps == 0 && !matches!(goal, Goal::Deviation(_)) {
            return Ok(start.clone());
        }
        let task = Task { start, map: &self.root, steps, goal, par };
        let mut end = task.solve()?;
        if self.is_rounded {
            let mut run = Run::disturbed(0, par);
            let (start, map) = (&run.load::<f64>(start), &run.load::<f64>(&self.root));
            let other = Task { start, map, ..task }.solve()?;
            goal.compare(&end, &other, ROUNDED_TOLERANCE)
                .map_err(|_| Error::PrecisionLost { what })?;
        }
        if matches!(goal, Goal::Iterate | Goal::Map) {
            end.noise = semi_definite(what, end.noise, par)?;
        }
        if matches!(goal, Goal::Map) {
            end.information = semi_definite(what, end.information, par)?;
        }
        Ok(end)
    }
}

/// A singular input can be indefinite by its rounding, and so can the exact result for it. A slight
/// rise of the variances mends that. If it does not, that rounding decides the result.
fn semi_definite(what: &'static str, matrix: Mat<f64>, par: Par) -> Result<Mat<f64>, Error> {
    let size = matrix.nrows();
    let raised = |rise: f64| {
        Mat::from_fn(size, size, |i, j| matrix[(i, j)] * if i == j { 1.0 + rise } else { 1.0 })
    };
    [0.0, 1e-9, 1e-8, 1e-7, 1e-6]
        .into_iter()
        .find_map(|rise| check_semi_definite("p", raised(rise).as_ref(), size, par).ok())
        .ok_or(Error::PrecisionLost { what })
}

impl Goal<'_> {
    fn name(self) -> &'static str {
        match self {
            Self::Iterate => "the iterate",
            Self::Product => "the product of closed loops",
            Self::Map => "the composed map",
            Self::Deviation(_) => "the deviation",
        }
    }

    /// Fails unless the parts that it names are the same in two results, within the `tolerance`.
    fn compare(
        self,
        first: &Coefficients,
        second: &Coefficients,
        tolerance: f64,
    ) -> Result<(), Stop> {
        let transitions =
            || Units::Largest.compare(&first.transition, &second.transition, tolerance);
        let noises = |units: Units| units.compare(&first.noise, &second.noise, tolerance);
        match self {
            Self::Iterate => noises(Units::Deviations),
            Self::Deviation(_) => noises(Units::Largest),
            Self::Product => transitions(),
            Self::Map => {
                transitions()?;
                Units::Deviations.compare(&first.information, &second.information, tolerance)?;
                noises(Units::Deviations)
            }
        }
    }
}

struct Task<'a> {
    start: &'a Coefficients,
    map: &'a Coefficients,
    steps: u128,
    goal: Goal<'a>,
    par: Par,
}

impl Task<'_> {
    /// The result in the first precision that is enough.
    fn solve(&self) -> Result<Coefficients, Error> {
        let (what, size) = (self.goal.name(), self.map.noise.nrows());
        // The longest numbers are too slow for large matrices, above all if the result really overflows.
        let is_worth_more =
            |stop: &Stop| size <= if matches!(stop, Stop::Inexact) { 200 } else { 30 };
        self.agreed::<f64>()
            .or_else(|_| self.agreed::<LongFloat<2>>())
            .or_else(
                |stop| if is_worth_more(&stop) { self.agreed::<LongFloat<6>>() } else { Err(stop) },
            )
            .or_else(|stop| if size <= 30 { self.agreed::<LongFloat<20>>() } else { Err(stop) })
            .map_err(|stop| match stop {
                Stop::Overflow => Error::Overflow { what },
                Stop::Inexact => Error::PrecisionLost { what },
            })
    }

    /// The result of a plain run, if disturbed ones are close to it.
    fn agreed<T: Precision>(&self) -> Result<Coefficients, Stop> {
        let end = self.run::<T>(Run::plain(self.par))?;
        // A step that cancels has few possible outcomes, so two runs can agree on one by chance.
        let cancels = !is_safe(self.map, &self.start.noise, &scalar(end.noise.nrows(), 0.0));
        for seed in 0..if cancels { 3 } else { 1 } {
            self.compare(&end, &self.run(Run::disturbed(seed, self.par))?)?;
        }
        Ok(end.converted(T::narrow))
    }

    fn compare<T: Precision>(
        &self,
        end: &Coefficients<T>,
        other: &Coefficients<T>,
    ) -> Result<(), Stop> {
        if !same_history(&end.information, &other.information) {
            return Err(Stop::Inexact);
        }
        let [result, rival] = [end, other].map(|end| end.converted(T::narrow));
        let tolerance = TOLERANCE * result.noise.nrows() as f64;
        self.goal.compare(&result, &rival, tolerance)?;
        // Any two products agree if both underflow, so then their next factors must too.
        if matches!(self.goal, Goal::Product) && result.transition.norm_max() < TINY {
            Units::Largest.compare(&self.next_loop(end)?, &self.next_loop(other)?, tolerance)?;
        }
        Ok(())
    }

    /// The closed loop at the iterate of `end`.
    fn next_loop<T: Precision>(&self, end: &Coefficients<T>) -> Result<Mat<f64>, Stop> {
        let (start, map) = (state_at(1.0, end.noise.clone()), self.map.converted(T::widen));
        Ok(Run::plain(self.par).jump(start, &map, 1)?.converted(T::narrow).transition)
    }

    fn run<T: Precision>(&self, mut run: Run) -> Result<Coefficients<T>, Stop> {
        let (start, map) = (run.load::<T>(self.start), run.load(self.map));
        let mut end = run.jump(start.clone(), &map, self.steps)?;
        if let Goal::Deviation(estimate) = self.goal {
            let estimate = run.load(&state_at(0.0, estimate.clone()));
            let fixed = run.jump(estimate, &map, u64::MAX.into())?.noise;
            end.noise = difference(&end.noise, &fixed);
            // Near P∞ that difference cancels, and the product of R8 does not.
            let largest = |matrix: &Mat<T>| entrywise(matrix.as_ref(), T::narrow).norm_max();
            if largest(&end.noise) < NEAR * largest(&fixed) {
                let initial = difference(&start.noise, &fixed);
                let power = run.jump(state_at(1.0, fixed), &map, self.steps)?.transition;
                let carried = T::product(end.transition.as_ref(), initial.as_ref(), self.par);
                end.noise = T::product(carried.as_ref(), power.transpose(), self.par);
            }
        }
        Ok(end)
    }
}

/// Whether two runs gathered roughly the same information G. Rounding can start an unstable mode, or
/// make a product underflow, in both runs alike. Their results then agree, but G remembers.
fn same_history<T: Precision>(first: &Mat<T>, second: &Mat<T>) -> bool {
    (0..first.nrows()).all(|i| {
        let gap = first[(i, i)] - second[(i, i)];
        gap.is_no_larger_than(T::two_to(-20) * first[(i, i)]) || gap.narrow().abs() < TINY
    })
}

/// What the error of an entry is measured against.
enum Units {
    /// The largest entry.
    Largest,
    /// The standard deviations of its row and column.
    Deviations,
}

impl Units {
    fn compare(self, first: &Mat<f64>, second: &Mat<f64>, tolerance: f64) -> Result<(), Stop> {
        if !(first.is_all_finite() && second.is_all_finite()) {
            return Err(Stop::Overflow);
        }
        let (size, largest) = (first.nrows(), first.norm_max());
        let square = |i: usize| match self {
            Self::Largest => largest,
            Self::Deviations => first[(i, i)].abs(),
        };
        let units = Vec::from_iter((0..size).map(|i| square(i).max(TINY).sqrt()));
        let is_close =
            |i, j| (first[(i, j)] - second[(i, j)]).abs() <= tolerance * units[i] * units[j];
        let agree = (0..size).all(|j| (0..size).all(|i| is_close(i, j)));
        if agree { Ok(()) } else { Err(Stop::Inexact) }
    }
}
