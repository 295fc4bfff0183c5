//! Results that two runs with different rounding errors agree on.
//!
//! No bound on the error of a jump is both cheap and sharp. So it is made twice, once with added
//! errors. If the two runs differ, both are repeated in double-double, and then the result is refused.

use faer::{Mat, Par, fx128};

use super::GeneralMap;
use super::factors::rounding_of_variance;
use super::jump::{Failure, jump};
use super::precision::{Precision, Run, largest, product};
use super::square_root::{SquareRootMap, squared};
use crate::Error;
use crate::doubling::Coefficients;

/// How far two runs may differ, for each row of the matrices. The added errors are some ten times the
/// true ones, so a small result keeps about 13 digits.
const TOLERANCE: f64 = 5e-13;

/// How far a result may move when rounded coefficients are changed by some ten times their rounding.
/// It then keeps half of its digits.
const ROUNDED_TOLERANCE: f64 = 1e-7;

/// How far the information G of two runs may differ. Rounding can start an unstable mode in both, and
/// then only G, which differs by a whole factor, shows that their common result is wrong.
const HISTORY_TOLERANCE: f64 = 1e-3;

/// Within this relative distance of P∞, the difference P − P∞ would lose two digits.
const NEAR: f64 = 1e-2;

/// Numbers below this have lost digits to underflow, and are judged as if they were this large.
const TINY: f64 = f64::MIN_POSITIVE / f64::EPSILON;

/// What is wanted of the state (Φ, G, P) at the end of a jump.
#[derive(Clone, Copy)]
pub(super) enum Goal<'a> {
    /// The iterate P.
    Iterate,
    /// The product Φ of the closed loops.
    Product,
    /// The whole state, as a map.
    Map,
    /// The deviation P − P∞ in place of P, for this estimate of the fixed point P∞.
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
        let solve = |start: &Coefficients, map: &Coefficients| {
            let (start, map) = (SquareRootMap::new(start), SquareRootMap::new(map));
            let task = Task { start, map, steps, goal, par };
            task.agreed::<f64>().or_else(|_| task.agreed::<fx128>()).map_err(|cause| match cause {
                Failure::Overflow => Error::Overflow { what },
                Failure::Inexact => Error::PrecisionLost { what },
            })
        };
        let end = solve(start, &self.base)?;
        if self.is_rounded {
            let other = solve(&beyond_rounding(start), &beyond_rounding(&self.base))?;
            goal.compare(&end, &other, ROUNDED_TOLERANCE)
                .map_err(|_| Error::PrecisionLost { what })?;
        }
        Ok(end)
    }
}

/// `map`, moved by more than its rounding. Its variances rise by enough to restore any that was lost.
fn beyond_rounding(map: &Coefficients) -> Coefficients {
    let rise = 1.0 + 4.0 * rounding_of_variance(map.noise.nrows());
    let mut moved = map.clone();
    moved.transition = Run::perturbed(Par::Seq).with_errors(moved.transition);
    for matrix in [&mut moved.information, &mut moved.noise] {
        matrix.diagonal_mut().column_vector_mut().iter_mut().for_each(|variance| *variance *= rise);
    }
    moved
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

    /// Fails unless the parts that this goal names are the same in two results, within the `tolerance`.
    fn compare(
        self,
        one: &Coefficients,
        other: &Coefficients,
        tolerance: f64,
    ) -> Result<(), Failure> {
        let transitions = || Units::Largest.compare(&one.transition, &other.transition, tolerance);
        let noises = |units: Units| units.compare(&one.noise, &other.noise, tolerance);
        match self {
            Self::Iterate => noises(Units::Deviations),
            Self::Deviation(_) => noises(Units::Largest),
            Self::Product => transitions(),
            Self::Map => {
                transitions()?;
                Units::Deviations.compare(&one.information, &other.information, tolerance)?;
                noises(Units::Deviations)
            }
        }
    }
}

struct Task<'a> {
    start: SquareRootMap<fx128>,
    map: SquareRootMap<fx128>,
    steps: u128,
    goal: Goal<'a>,
    par: Par,
}

impl Task<'_> {
    /// The result of a plain run in the precision `T`, if a perturbed run agrees with it.
    fn agreed<T: Precision>(&self) -> Result<Coefficients, Failure> {
        let (end, gathered) = self.run::<T>(&mut Run::plain(self.par))?;
        let (other, other_gathered) = self.run::<T>(&mut Run::perturbed(self.par))?;
        if (gathered - other_gathered).abs() > HISTORY_TOLERANCE * (1.0 + gathered) {
            return Err(Failure::Inexact);
        }
        self.goal.compare(&end, &other, TOLERANCE * end.noise.nrows() as f64)?;
        Ok(end)
    }

    /// The result of one `run`, and the size of the root of the information G that it gathered.
    fn run<T: Precision>(&self, run: &mut Run) -> Result<(Coefficients, f64), Failure> {
        let (start, map) = (self.start.loaded::<T>(run), self.map.loaded(run));
        let end = jump(start.clone(), &map, self.steps, run)?;
        let mut noise = squared(&end.noise, self.par);
        if let Goal::Deviation(estimate) = self.goal {
            let estimate = SquareRootMap::new(&Coefficients::constant(estimate.clone()));
            let fixed = jump(estimate.loaded(run), &map, u64::MAX.into(), run)?;
            let limit = squared(&fixed.noise, self.par);
            noise -= &limit;
            if largest(noise.as_ref()) < NEAR * largest(limit.as_ref()) {
                // The form Φ(P₀ − P∞)Eⁿ' of R8 does not cancel.
                let mut product_from = |root: &Mat<T>| {
                    let size = root.ncols();
                    let (transition, information) =
                        (Mat::identity(size, size), Mat::zeros(0, size));
                    let state = SquareRootMap { transition, information, noise: root.clone() };
                    jump(state, &map, self.steps, run).map(|end| end.transition)
                };
                let initial = squared(&start.noise, self.par) - limit;
                let carried =
                    product(product_from(&start.noise)?.as_ref(), initial.as_ref(), self.par);
                noise =
                    product(carried.as_ref(), product_from(&fixed.noise)?.transpose(), self.par);
            }
        }
        let narrowed = |matrix: &Mat<T>| matrix.map(|entry| entry.to_f64());
        let result = Coefficients {
            transition: narrowed(&end.transition),
            information: narrowed(&squared(&end.information, self.par)),
            noise: narrowed(&noise),
        };
        Ok((result, narrowed(&end.information).norm_l2()))
    }
}

/// What the error of an entry is measured against.
enum Units {
    /// The largest entry of its matrix.
    Largest,
    /// The standard deviations of its row and column.
    Deviations,
}

impl Units {
    fn compare(self, first: &Mat<f64>, second: &Mat<f64>, tolerance: f64) -> Result<(), Failure> {
        if !(first.is_all_finite() && second.is_all_finite()) {
            return Err(Failure::Overflow);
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
        if agree { Ok(()) } else { Err(Failure::Inexact) }
    }
}
