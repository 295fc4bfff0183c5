//! The default ε: a fraction of the spread of the costs that a good plan could use.
//!
//! Adding a number to a row or a column of the costs changes no plan, so the spread is that of the
//! *residuals*: the costs less their row and column means. Each pair counts by its weight a_i·b_j.

mod barred;
mod sample;
mod sparse;
mod table;

use std::borrow::Cow;

use sample::Weighted;
use sparse::{sparse_epsilon, sparse_typical_cost};
use table::Table;

use crate::costs::require_rows;
use crate::problem::centring::{Centred, Centring};
use crate::{Costs, Error, Marginals, Options, Penalty, Structure};

/// At this fraction a plan is sharp enough to read as a matching, and still takes few iterations. OTT-JAX uses it too.
const FRACTION_OF_SPREAD: f64 = 0.05;
/// Scales a median absolute deviation to the standard deviation of a normal law.
const DEVIATION_SCALE: f64 = 1.48;
/// A median sees only the half of the pairs that are most alike, such as ties or a tight core. So where the
/// standard deviation is over this many robust ones, the spread moves smoothly to it. Skewed data stay below that.
const UNEVEN_RATIO: f64 = 20.0;
/// Between points, a spread below this share of a typical cost is too fine for the default tolerance, and
/// comes from copies of a point that differ by their rounding.
const LEAST_SPREAD_OF_POINTS: f64 = 3e-8;

/// The ε that a solve on these `costs` takes if it is given none.
///
/// Fails if the shapes differ, or if the costs are [implicit](Structure::Implicit) and imply no ε.
pub fn default_epsilon(costs: &dyn Costs, marginals: &Marginals) -> Result<f64, Error> {
    marginals.check_shape(costs.shape())?;
    match (costs.natural_epsilon(), costs.structure()) {
        (Some(epsilon), _) => Ok(epsilon),
        (None, Structure::Implicit) => {
            Err(Error::Unsupported("implicit costs have no default epsilon; give one"))
        }
        (None, Structure::Sparse(sparse)) => Ok(sparse_epsilon(sparse, marginals)),
        (None, _) => Ok(sampled_epsilon(costs, marginals)),
    }
}

/// The ε of a solve, and its marginals with the penalties in units of cost. Fails on bad shapes or options.
pub(crate) fn with_defaults<'a>(
    costs: &dyn Costs,
    marginals: &'a Marginals,
    options: &Options,
) -> Result<(f64, Cow<'a, Marginals>), Error> {
    marginals.check_shape(costs.shape())?;
    options.check(marginals.shape().1)?;
    let epsilon = options.epsilon.map_or_else(|| default_epsilon(costs, marginals), Ok)?;
    let mut given = Cow::Borrowed(marginals);
    if marginals.penalty.relative {
        require_rows(costs)?;
        let unit = match costs.structure() {
            Structure::Sparse(sparse) => sparse_typical_cost(sparse, marginals),
            _ => typical_cost(costs, marginals),
        };
        let [source, target] = marginals.penalty.sides().map(|penalty| penalty * unit);
        given.to_mut().penalty = Penalty { source, target, relative: false };
        given.penalty.check()?;
    }
    Ok((epsilon, given))
}

/// The median size of the finite costs. Where that is 0 it is their mean size, and failing that 1.
fn typical_cost(costs: &dyn Costs, marginals: &Marginals) -> f64 {
    Table::sample(costs, marginals).thinned().typical_size()
}

/// The default ε, from a sample of the rows and the columns.
fn sampled_epsilon(costs: &dyn Costs, marginals: &Marginals) -> f64 {
    let centred = Centred::new(costs, Centring::of_far_clouds(costs, marginals).as_ref());
    let table = Table::sample(&centred, marginals);
    let rows = table.some_rows();
    let least_spread = match costs.structure() {
        Structure::Clouds(_) | Structure::Grid(_) => {
            let medians = rows.iter().map(|row| (row.sizes.clone().median(), row.weight));
            LEAST_SPREAD_OF_POINTS * (table.base + Weighted::from_iter(medians).median())
        }
        _ => 0.0,
    };
    let spread_within = |limit| {
        let spread = table.within(limit)?.spread(costs.precision())?;
        let bars = || barred::bars_pairs(&centred, marginals, &table, limit, spread);
        (spread > least_spread && (limit == f64::MAX || bars())).then_some(spread)
    };
    let spread = barred::spread_of_usable(&rows, spread_within);
    epsilon_for(spread, || table.thinned())
}

/// Costs with no `spread` have one plan at any ε. Their size then keeps ε clear of their rounding.
fn epsilon_for(spread: Option<f64>, costs: impl FnOnce() -> Weighted) -> f64 {
    let is_usable = |scale: &f64| (FRACTION_OF_SPREAD * scale).is_normal();
    let size = || Some(costs().sizes().mean()).filter(is_usable);
    FRACTION_OF_SPREAD * spread.filter(is_usable).or_else(size).unwrap_or(1.0)
}

/// The spread of `residuals` with this standard `deviation`, unless it is within their `rounding`.
fn spread_of(residuals: Weighted, deviation: f64, rounding: f64) -> Option<f64> {
    let robust = DEVIATION_SCALE * residuals.median_absolute_deviation();
    let uneven = deviation * (1.0 - (UNEVEN_RATIO * (robust / deviation)).powi(2));
    Some(robust.max(uneven)).filter(|&spread| spread > rounding)
}

/// The residuals that rounding alone leaves in costs of this `size` and `precision`, and in their means.
fn rounding_of(size: f64, precision: f64) -> f64 {
    (16.0 * f64::EPSILON).max(2.0 * precision) * size
}
