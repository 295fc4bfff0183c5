//! Matching the rows of one file with those of another.

use anyhow::{Result, bail, ensure};
use sinkbridge::sinkhorn::labels::{Mismatch, are_positions, order};

/// The points of a cloud, or the indices along one axis of an array.
#[derive(Clone, Default)]
pub(crate) struct Axis {
    pub(crate) length: usize,
    /// A label for each member, or none.
    pub(crate) labels: Vec<String>,
    /// The numbers that pandas or R gave the members, if those stand beside the labels and do not just count.
    pub(crate) index: Vec<String>,
    /// Whether the file gives the members in no order, as a list of pairs does.
    pub(crate) is_unordered: bool,
}

impl Axis {
    pub(crate) fn unlabelled(length: usize) -> Self {
        Self { length, ..Self::default() }
    }

    /// For each member of `model`, which has the same length, its place in this axis. It is `None` if they match by position.
    pub(super) fn order_for(&self, model: &Self) -> Result<Option<Vec<usize>>> {
        for labels in [&self.labels, &self.index] {
            for other in [&model.labels, &model.index] {
                match order(labels, other) {
                    _ if are_positions(labels) && are_positions(other) => {}
                    Ok(order) => return Ok(Some(order)),
                    Err(Mismatch::Length(..) | Mismatch::Unrelated(..)) => {}
                    Err(mismatch) => bail!("its labels differ from those it goes with: {mismatch}"),
                }
            }
        }
        let (labels, other) = (&self.labels, &model.labels);
        if !are_positions(labels) && !are_positions(other) {
            bail!(
                "its labels, such as {:?}, are none of those it goes with, such as {:?}; \
                 remove them to match by position",
                labels[0],
                other[0]
            );
        }
        ensure!(
            !model.is_unordered || are_positions(other) && are_positions(labels),
            "it needs the labels of the list of pairs, which has no order of its own"
        );
        // pandas writes whole numbers as 1.0 once their column has held a gap.
        let numbers: Option<Vec<f64>> = labels.iter().map(|label| label.parse().ok()).collect();
        ensure!(
            numbers.is_none_or(|numbers| numbers.is_sorted()),
            "its rows are numbered out of order, but those it goes with have no numbers; \
             sort them, or remove the numbers to match by position"
        );
        Ok(None)
    }
}
