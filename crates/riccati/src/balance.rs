//! Units for the states in which the entries of a system are of like size.

use faer::{ColRef, Mat, MatRef};
use sinkbridge_dense::{interruption_point_if_large, power_of_two_below, spread};

use crate::{Error, Time};

/// Osborne's iteration is slow only on long chains, where a rough balance is good enough.
const MOST_SWEEPS: usize = 50;

/// A sweep that moves no unit by more than this factor is the last, since units are rounded to powers of two.
const SETTLED: f64 = 1.3;

/// Sizes within this factor of each other cannot hide much of an error.
const HARMLESS_RATIO: f64 = 16.0;
/// A relative residual above this, in the caller's units, shows that balancing did harm: it is far
/// above rounding.
const SOUND_RESIDUAL: f64 = 1e-12;
/// A result is refused if its relative residual in the caller's units is above this.
const ACCEPTED_RESIDUAL: f64 = 1e-9;

/// What decides the units: the `transition` A, and how strongly each state is tied to the input and to the output.
pub(crate) struct Couplings<'a> {
    pub(crate) time: Time,
    pub(crate) transition: MatRef<'a, f64>,
    /// How strongly the input drives each state, b.
    pub(crate) driven: &'a [f64],
    /// How strongly the output shows each state, c.
    pub(crate) observed: &'a [f64],
    /// Whether the solution is the covariance that the input builds up, as in a Lyapunov equation.
    pub(crate) is_covariance: bool,
}

impl Couplings<'_> {
    /// What `solve` finds in balanced units, given its relative `residual` in the caller's.
    ///
    /// A solver is accurate only beside the largest entries. Along a chain or a cycle, balancing can make tiny
    /// those that the caller sees as large. The equation is then solved again with one unit for all the states,
    /// unless that is so uneven that it could hide a mode on the boundary.
    pub(crate) fn solve<T>(
        &self,
        solve: impl Fn(&[f64]) -> Result<T, Error>,
        residual: impl Fn(&T) -> f64,
    ) -> Result<T, Error> {
        let units = self.balanced_units();
        let balanced = solve(&units);
        if spread(&units) <= HARMLESS_RATIO {
            return balanced;
        }
        let judged = |found: T| (residual(&found), found);
        let mut best = balanced.map(judged);
        let least = best.as_ref().map_or(f64::INFINITY, |(residual, _)| *residual);
        if least > SOUND_RESIDUAL
            && let even = vec![self.common_unit(); units.len()]
            && self.size_in(&even) <= HARMLESS_RATIO * self.size_in(&units)
            && let Ok(other) = solve(&even).map(judged)
            && other.0 < least.min(ACCEPTED_RESIDUAL)
        {
            best = Ok(other);
        }
        let (error, found) = best?;
        if error <= ACCEPTED_RESIDUAL { Ok(found) } else { Err(Error::IllConditioned { error }) }
    }

    /// Powers of two d_i that balance D⁻¹AD, D⁻¹b and Dc.
    ///
    /// The balanced system does not depend on the units it came in, but for the rounding of d.
    pub(crate) fn balanced_units(&self) -> Vec<f64> {
        let Self { time, transition, driven, observed, is_covariance } = *self;
        let size = transition.nrows();
        let rate = match time {
            Time::Discrete => 1.0,
            Time::Continuous => typical_rate(transition, driven, observed),
        };
        // The system is a graph with an edge of this weight from j to i. Its last node is the outside world.
        let edges = Mat::from_fn(size + 1, size + 1, |i, j| match (i < size, j < size) {
            _ if i == j => 0.0,
            (true, true) => transition[(i, j)].abs() / rate,
            (true, false) => driven[i] / rate.sqrt(),
            (false, _) => observed[j] / rate.sqrt(),
        });
        // In a covariance, a state is as large as its inflow over its own rate. A larger unit would only even
        // out a faint edge back, and make the solution tiny there.
        let least_inflow = |node: usize| match time {
            _ if node == size || !is_covariance => 0.0,
            Time::Discrete => 1.0,
            Time::Continuous => transition[(node, node)].abs() / rate,
        };
        let unit_for = |node: usize, inflow: f64, outflow: f64| {
            let (even, settled) = (inflow.sqrt() / outflow.sqrt(), inflow / least_inflow(node));
            // Past the factor 2, the rate of the state itself outweighs both of its edges.
            if even > 2.0 * settled { settled } else { even }
        };
        let mut units = first_units(edges.as_ref(), unit_for);
        even_out(&edges, &mut units, unit_for);
        units[..size]
            .iter()
            .map(|unit| power_of_two_below(2f64.sqrt() * unit / units[size]))
            .collect()
    }

    /// The unit that balances the input with the output, if all the states have it.
    fn common_unit(&self) -> f64 {
        let [driven, observed] = [self.driven, self.observed]
            .map(|couplings| [ColRef::from_slice(couplings).norm_max()]);
        let transition = Mat::full(1, 1, self.transition.norm_max());
        Couplings { transition: transition.as_ref(), driven: &driven, observed: &observed, ..*self }
            .balanced_units()[0]
    }

    /// The largest entry of A in these `units`, plus that of bc'.
    fn size_in(&self, units: &[f64]) -> f64 {
        let inverses = reciprocals(units);
        let largest = |couplings: &[f64], by: &[f64]| {
            couplings.iter().zip(by).map(|(tie, by)| tie * by).fold(0.0, f64::max)
        };
        rescale(&inverses, self.transition, units).norm_max()
            + largest(self.driven, &inverses) * largest(self.observed, units)
    }
}

/// The root of each diagonal entry's size, or of the largest in its row and column if that is 0.
pub(crate) fn root_sizes(matrix: MatRef<'_, f64>) -> Vec<f64> {
    let size = |i| match matrix[(i, i)] {
        0.0 => matrix.row(i).norm_max().max(matrix.col(i).norm_max()),
        entry => entry.abs(),
    };
    (0..matrix.nrows()).map(|i| size(i).sqrt()).collect()
}

/// diag(`rows`) · `matrix` · diag(`columns`).
pub(crate) fn rescale(rows: &[f64], matrix: MatRef<'_, f64>, columns: &[f64]) -> Mat<f64> {
    Mat::from_fn(rows.len(), columns.len(), |i, j| rows[i] * matrix[(i, j)] * columns[j])
}

pub(crate) fn reciprocals(values: &[f64]) -> Vec<f64> {
    values.iter().map(|value| value.recip()).collect()
}

/// A speed of a continuous system that no change of units alters.
fn typical_rate(transition: MatRef<'_, f64>, driven: &[f64], observed: &[f64]) -> f64 {
    let root = |i, j| f64::abs(transition[(i, j)]).sqrt();
    let through =
        |i| (0..=i).map(|j| root(i, j) * root(j, i)).fold(driven[i] * observed[i], f64::max);
    power_of_two_below((0..driven.len()).map(through).fold(0.0, f64::max))
}

/// Gives each node in turn the unit that suits its edges to the nodes before it. Evening out alone
/// would stop at a result that depends on where it started, on chains and one-way couplings.
fn first_units(edges: MatRef<'_, f64>, unit_for: impl Fn(usize, f64, f64) -> f64) -> Vec<f64> {
    let count = edges.nrows();
    let (mut units, mut inflow, mut outflow) =
        (vec![1.0; count], vec![0f64; count], vec![0f64; count]);
    let mut waiting: Vec<_> = (0..count).collect();
    while let Some(last) = waiting.len().checked_sub(1) {
        interruption_point_if_large(count, count);
        let linked = waiting.iter().rposition(|&i| inflow[i] > 0.0 || outflow[i] > 0.0);
        let node = waiting.remove(linked.unwrap_or(last));
        let (inward, outward) = (inflow[node], outflow[node]);
        let choices = [unit_for(node, inward, outward), inward, outward.recip()];
        units[node] = choices.into_iter().find(|unit| unit.is_normal()).unwrap_or(1.0);
        for &other in &waiting {
            inflow[other] += edges[(other, node)] * units[node];
            outflow[other] += edges[(node, other)] / units[node];
        }
    }
    units
}

/// Osborne's (1960) iteration: makes the weight into each node equal to the weight out of it, as far as
/// `unit_for` that node and those two weights allows.
fn even_out(edges: &Mat<f64>, units: &mut [f64], unit_for: impl Fn(usize, f64, f64) -> f64) {
    let reversed = edges.transpose().to_owned();
    let mut inverses = reciprocals(units);
    let flow = |edges: &[f64], by: &[f64]| edges.iter().zip(by).map(|(e, b)| e * b).sum::<f64>();
    for _ in 0..MOST_SWEEPS {
        interruption_point_if_large(units.len(), units.len());
        let mut settled = true;
        for node in 0..units.len() {
            let inflow = flow(reversed.col_as_slice(node), units);
            let unit = unit_for(node, inflow, flow(edges.col_as_slice(node), &inverses));
            if unit.is_normal() {
                settled &= (SETTLED.recip()..SETTLED).contains(&(unit / units[node]));
                (units[node], inverses[node]) = (unit, unit.recip());
            }
        }
        if settled {
            break;
        }
    }
}
