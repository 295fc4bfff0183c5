//! Rounding each cell up or down so that two margins hold exactly.
//!
//! Once every cell is rounded down, each entry of each margin lacks a whole number. The cells to
//! raise are a matching between the two margins: each row raises its largest remainders, with a
//! lean towards the columns that have fallen behind, and alternating paths mend what that leaves.

use std::cmp::Reverse;
use std::collections::VecDeque;

use super::{Error, Problem};

/// Beyond this grand total, a fit in `f64` cannot be trusted to within one unit.
const LARGEST_TOTAL: f64 = 1e14;

/// What a column that is one unit behind adds to the log odds of raising a cell. Without it, the last
/// rows would find their columns full. A cell that is all but whole still stays where it is.
const LEAN: f64 = 4.0;

/// A cell that is not whole.
struct Link {
    cell: usize,
    remainder: f64,
    /// The two entries that the link joins. The entries of the second margin are numbered after those of the first.
    ends: [usize; 2],
    is_raised: bool,
}

impl Problem {
    pub(super) fn check_whole_margins(&self, mass: f64) -> Result<(), Error> {
        if self.targets.len() != 2 {
            let count = self.targets.len();
            return Err(Error::Rounding(format!("it takes exactly two margins, not {count}")));
        }
        if mass > LARGEST_TOTAL {
            return Err(Error::Rounding(format!("the total {mass:e} is over {LARGEST_TOTAL:e}")));
        }
        for (margin, target) in self.targets.iter().enumerate() {
            if let Some(entry) = target.totals.iter().position(|total| total.fract() != 0.0) {
                return Err(Error::Rounding(format!(
                    "both margins must be whole numbers with the same sum, but with the sums made \
                     equal, {} is {}",
                    self.entries(margin, vec![entry]),
                    target.totals[entry]
                )));
            }
        }
        Ok(())
    }

    pub(super) fn round(&mut self) -> Result<(), Error> {
        let [rows, columns] = [&self.targets[0], &self.targets[1]];
        let mut lacks = [&rows.totals[..], &columns.totals[..]].concat();
        let mut links = Vec::new();
        let places = rows.projection.cell_entries().zip(columns.projection.cell_entries());
        for (cell, ((row, column), value)) in places.zip(&mut self.cells).enumerate() {
            let (ends, remainder) = ([row, rows.totals.len() + column], value.fract());
            *value -= remainder;
            ends.iter().for_each(|&end| lacks[end] -= *value);
            if remainder > 0.0 {
                links.push(Link { cell, remainder, ends, is_raised: false });
            }
        }

        let mut matching = Matching::greedy(links, lacks, rows.totals.len());
        for row in 0..matching.rows {
            while matching.lacks[row] > 0.0 && matching.extend_from(row) {
                sinkbridge_kernels::interruption_point();
            }
        }
        if matching.lacks.iter().any(|&lack| lack != 0.0) {
            return Err(Error::Rounding("no rounding of the fit has these margins".to_owned()));
        }
        let raised = matching.links.iter().filter(|link| link.is_raised);
        raised.for_each(|link| self.cells[link.cell] += 1.0);
        Ok(())
    }
}

struct Matching {
    links: Vec<Link>,
    /// The links of each entry, in the order to try them.
    links_at: Vec<Vec<usize>>,
    lacks: Vec<f64>,
    /// The number of entries of the first margin.
    rows: usize,
    /// The link by which a search came to each entry.
    arrivals: Vec<Option<usize>>,
}

impl Matching {
    /// Gives each row what it lacks, as far as the columns have room.
    fn greedy(mut links: Vec<Link>, mut lacks: Vec<f64>, rows: usize) -> Self {
        let mut links_at = vec![Vec::new(); lacks.len()];
        for (index, link) in links.iter().enumerate() {
            link.ends.iter().for_each(|&end| links_at[end].push(index));
        }
        let mut arrears = vec![0.0; lacks.len()];
        for indices in &links_at[..rows] {
            let claim = |&index: &usize| {
                let Link { remainder, ends: [_, column], .. } = links[index];
                ((remainder / (1.0 - remainder)).ln() + LEAN * arrears[column], index)
            };
            let mut claims: Vec<_> = indices.iter().map(claim).collect();
            claims.sort_by(|x, y| y.0.total_cmp(&x.0));
            for (_, index) in claims {
                let link = &mut links[index];
                link.is_raised = link.ends.iter().all(|&end| lacks[end] > 0.0);
                link.ends.iter().for_each(|&end| lacks[end] -= f64::from(link.is_raised));
                arrears[link.ends[1]] += link.remainder - f64::from(link.is_raised);
            }
        }
        for indices in &mut links_at {
            indices.sort_by_cached_key(|&index| Reverse(links[index].remainder.to_bits()));
        }
        // A path lowers a cell as it leaves a column, which is best done to a small remainder.
        links_at[rows..].iter_mut().for_each(|links| links.reverse());
        Self { arrivals: vec![None; lacks.len()], links, links_at, lacks, rows }
    }

    /// Raises and lowers cells in turn, from the row `start` to a column that lacks something.
    /// Returns whether there is such a path.
    fn extend_from(&mut self, start: usize) -> bool {
        let (mut queue, mut seen, mut goal) = (VecDeque::from([start]), Vec::new(), None);
        while let (None, Some(entry)) = (goal, queue.pop_front()) {
            let is_row = entry < self.rows;
            for &index in &self.links_at[entry] {
                let link = &self.links[index];
                let next = link.ends[usize::from(is_row)];
                if link.is_raised != is_row && next != start && self.arrivals[next].is_none() {
                    self.arrivals[next] = Some(index);
                    seen.push(next);
                    // Only a row can end the search, so it does not wait behind the columns.
                    if is_row {
                        queue.push_back(next)
                    } else {
                        queue.push_front(next)
                    }
                    if is_row && self.lacks[next] > 0.0 {
                        goal = Some(next);
                        break;
                    }
                }
            }
        }
        if let Some(mut entry) = goal {
            self.lacks[start] -= 1.0;
            self.lacks[entry] -= 1.0;
            while let Some(index) = self.arrivals[entry] {
                self.links[index].is_raised ^= true;
                entry = self.links[index].ends[usize::from(entry < self.rows)];
            }
        }
        seen.into_iter().for_each(|entry| self.arrivals[entry] = None);
        goal.is_some()
    }
}
