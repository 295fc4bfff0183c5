//! A seed and its margins, checked.

use super::Error;
use super::projection::{Projection, places, total};
use super::target::{Axis, Target, describe};

const SEED: &str = "the seed";

/// What a table must sum to over all axes but some.
#[derive(Clone, Debug, PartialEq)]
pub struct Margin {
    /// The axes that are kept, in any order.
    pub axes: Vec<usize>,
    /// The sums, as a row-major table over `axes` in that order.
    pub totals: Vec<f64>,
}

/// A seed and the margins to fit it to.
#[derive(Clone, Debug)]
pub struct Problem {
    pub(super) cells: Vec<f64>,
    pub(super) axes: Vec<Axis>,
    pub(super) targets: Vec<Target>,
    /// The lengths of the axes, if the cells are a row-major table.
    pub(super) shape: Option<Vec<usize>>,
}

impl Problem {
    /// A row-major table of this `shape`. Fails without a margin; if a margin repeats an axis or keeps one that
    /// is not there; or unless the seed and the totals fit their shapes, and are finite and not negative.
    pub fn dense(shape: &[usize], seed: Vec<f64>, margins: &[Margin]) -> Result<Self, Error> {
        check_count(SEED, seed.len(), shape)?;
        let axes = Axis::numbered(shape.len());
        check_values(SEED, &seed, |cell| {
            let index = |axis: usize| cell / shape[axis + 1..].iter().product::<usize>();
            describe(&axes, (0..shape.len()).map(|axis| (axis, index(axis) % shape[axis])))
        })?;
        let project = |margin: &Margin| Projection::of_dense(shape, &margin.axes);
        Self::new(seed, axes, targets(shape, margins, project)?, Some(shape.to_vec()))
    }

    /// Records with starting `weights`, in memory proportional to their number. For each axis, `categories`
    /// has the category of each record, which is less than the length in `shape`. Fails otherwise, or as
    /// [`dense`](Self::dense) does.
    pub fn records(
        shape: &[usize],
        categories: &[Vec<usize>],
        weights: Vec<f64>,
        margins: &[Margin],
    ) -> Result<Self, Error> {
        check_values(SEED, &weights, |record| format!("record {record}"))?;
        if categories.len() != shape.len() {
            let fault = format!("it has {} columns for {} axes", categories.len(), shape.len());
            return Err(Error::malformed(SEED, fault));
        }
        for (axis, (column, &length)) in categories.iter().zip(shape).enumerate() {
            check_count(&format!("axis {axis} of the records"), column.len(), &[weights.len()])?;
            if let Some(record) = column.iter().position(|&category| category >= length) {
                let fault = format!(
                    "record {record} has the category {} on axis {axis}, which has only {length}",
                    column[record]
                );
                return Err(Error::malformed(SEED, fault));
            }
        }
        let project = |Margin { axes, totals }: &Margin| {
            let entry = |record: usize| {
                axes.iter().fold(0, |entry, &axis| entry * shape[axis] + categories[axis][record])
            };
            Projection::of_records((0..weights.len()).map(entry).collect(), totals.len())
        };
        let targets = targets(shape, margins, project)?;
        Self::new(weights, Axis::numbered(shape.len()), targets, None)
    }

    pub(super) fn new(
        cells: Vec<f64>,
        axes: Vec<Axis>,
        targets: Vec<Target>,
        shape: Option<Vec<usize>>,
    ) -> Result<Self, Error> {
        if targets.is_empty() {
            return Err(Error::malformed("the margins", "there must be at least one"));
        }
        for target in &targets {
            check_values(&target.name, &target.totals, |entry| target.describe(&axes, entry))?;
            if total(&target.totals).is_subnormal() {
                return Err(Error::malformed(&target.name, "its sum underflows"));
            }
        }
        Ok(Self { cells, axes, targets, shape })
    }
}

fn targets(
    shape: &[usize],
    margins: &[Margin],
    project: impl Fn(&Margin) -> Projection,
) -> Result<Vec<Target>, Error> {
    let target = |(index, margin): (usize, &Margin)| {
        let (name, Margin { axes, totals }) = (format!("margins[{index}]"), margin.clone());
        for (at, axis) in axes.iter().enumerate() {
            if *axis >= shape.len() {
                let fault = format!("it keeps axis {axis}, but the seed has {}", shape.len());
                return Err(Error::malformed(&name, fault));
            }
            if axes[..at].contains(axis) {
                return Err(Error::malformed(&name, format!("it keeps axis {axis} twice")));
            }
        }
        let lengths: Vec<usize> = axes.iter().map(|&axis| shape[axis]).collect();
        check_count(&name, totals.len(), &lengths)?;
        let categories = axes.iter().map(|&axis| places(shape, &axes, &[axis])).collect();
        Ok(Target { name, axes, categories, totals, projection: project(margin) })
    };
    margins.iter().enumerate().map(target).collect()
}

fn check_count(table: &str, count: usize, shape: &[usize]) -> Result<(), Error> {
    let cells = shape.iter().try_fold(1usize, |cells, &length| cells.checked_mul(length));
    if count == 0 {
        Err(Error::malformed(table, "it is empty"))
    } else if cells != Some(count) {
        Err(Error::malformed(table, format!("it has {count} values, but its shape is {shape:?}")))
    } else {
        Ok(())
    }
}

/// Fails unless there are `values`, and they and their sum are finite and not negative.
pub(super) fn check_values(
    table: &str,
    values: &[f64],
    place: impl Fn(usize) -> String,
) -> Result<(), Error> {
    let fault = match values.iter().position(|value| !(0.0..f64::INFINITY).contains(value)) {
        Some(at) => format!("{} is {}, but must be finite and not negative", place(at), values[at]),
        None if values.is_empty() => "it is empty".to_owned(),
        None if total(values).is_infinite() => "its sum overflows".to_owned(),
        None => return Ok(()),
    };
    Err(Error::malformed(table, fault))
}
