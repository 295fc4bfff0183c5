//! The first look at the costs: whether they are valid, a safe start, and their scale.

use serde::{Deserialize, Serialize};
use sinkbridge_kernels::{Error as InputError, Position};
use sinkbridge_simd::{difference_extent, greatest_difference, lower_envelope};

use crate::parallel::{Blocks, joined, lowest};
use crate::problem::marginals::{masked, support};
use crate::problem::median::median;
use crate::{Costs, Error, Marginals, Survey};

/// The typical cost only picks the first ε, so a few rows and columns are enough.
const SAMPLE_ROWS: usize = 16;
const SAMPLE_COLUMNS: usize = 32;

/// What some rows show.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Seen {
    pub(crate) column_minima: Vec<f64>,
    greatest_reduced_cost: f64,
    forbids_pairs: bool,
    stranded_rows: Vec<usize>,
}

impl Seen {
    /// That of all the rows of `costs`, which are numbered from `first`.
    pub(crate) fn of(
        costs: &dyn Costs,
        first: usize,
        [a, b]: [&[f64]; 2],
    ) -> Result<Self, InputError> {
        let present = masked(&vec![0.0; b.len()], b);
        let rows: Vec<usize> = (0..a.len()).collect();
        let blocks = Blocks::new(costs.shape());
        let look = |rows: &mut &[usize]| Self::in_rows(costs, first, rows, a, &present);
        blocks
            .fold(rows.chunks(blocks.rows), look, |earlier, later| Ok(earlier?.merge(later?)))
            .unwrap_or(Err(InputError::Empty { argument: "cost" }))
    }

    fn in_rows(
        costs: &dyn Costs,
        first: usize,
        rows: &[usize],
        a: &[f64],
        present: &[f64],
    ) -> Result<Self, InputError> {
        let mut seen = Self {
            column_minima: vec![f64::INFINITY; present.len()],
            greatest_reduced_cost: 0.0,
            forbids_pairs: false,
            stranded_rows: Vec::new(),
        };
        let mut bad_cost = None;
        costs.visit_rows(rows, &mut |position, costs| {
            let (row, weight) = (first + rows[position], a[rows[position]]);
            let extent = difference_extent(present, costs);
            if !extent.valid {
                let entries = costs.iter().enumerate().map(|(j, &c)| (Position::Entry(row, j), c));
                bad_cost = bad_cost.take().or(InputError::check_costs("cost", entries).err());
            } else if weight > 0.0 && extent.greatest == f64::NEG_INFINITY {
                seen.stranded_rows.push(row);
            } else if weight > 0.0 {
                lower_envelope(&mut seen.column_minima, costs, -extent.greatest);
                seen.greatest_reduced_cost =
                    seen.greatest_reduced_cost.max(extent.greatest - extent.least);
                seen.forbids_pairs |= extent.forbids_pairs;
            }
        });
        bad_cost.map_or(Ok(seen), Err)
    }

    pub(crate) fn merge(self, later: Self) -> Self {
        Self {
            column_minima: lowest(self.column_minima, later.column_minima),
            greatest_reduced_cost: self.greatest_reduced_cost.max(later.greatest_reduced_cost),
            forbids_pairs: self.forbids_pairs || later.forbids_pairs,
            stranded_rows: joined(self.stranded_rows, later.stranded_rows),
        }
    }

    /// Once all the rows of `costs` have been seen.
    pub(crate) fn into_survey(
        self,
        costs: &dyn Costs,
        marginals: &Marginals,
    ) -> Result<Survey, Error> {
        let (a, b) = (marginals.source_shares(), marginals.target_shares());
        let target_potential = Survey::start(self.stranded_rows, self.column_minima, marginals)?;
        Ok(Survey {
            typical_reduced_cost: typical_reduced_cost(
                costs,
                &support(a),
                &masked(&target_potential, b),
            ),
            target_potential,
            greatest_reduced_cost: self.greatest_reduced_cost,
            forbids_pairs: self.forbids_pairs,
        })
    }
}

/// The median of a sample of the finite reduced costs.
fn typical_reduced_cost(costs: &dyn Costs, rows: &[usize], potential: &[f64]) -> f64 {
    let rows: Vec<usize> = rows.iter().copied().step_by(rows.len().div_ceil(SAMPLE_ROWS)).collect();
    let mut sample = Vec::new();
    costs.visit_rows(&rows, &mut |_, costs| {
        let best = greatest_difference(potential, costs);
        let reduced =
            || costs.iter().zip(potential).map(|(c, g)| c - g + best).filter(|c| c.is_finite());
        sample.extend(reduced().step_by(reduced().count() / SAMPLE_COLUMNS + 1));
    });
    median(&mut sample)
}
