//! The contradictions that can be named before any fitting.

use std::collections::BTreeMap;

use super::fit::Run;
use super::projection::total;
use super::target::{Target, describe};
use super::{Error, Problem};
use crate::Totals;

/// A relative gap between two sums that their rounding can explain.
const ROUNDING: f64 = 1e-13;

impl Problem {
    /// Gives every margin one grand total, and returns it.
    pub(super) fn equalise_totals(&mut self, rule: Totals) -> Result<f64, Error> {
        let (name, first) = (self.targets[0].name.clone(), total(&self.targets[0].totals));
        let mass = if rule == Totals::Normalize { 1.0 } else { first };
        for target in &mut self.targets {
            let grand_total = total(&target.totals);
            if grand_total != first && !rule.admits([first, grand_total]) {
                let margins = [name, target.name.clone()];
                return Err(Error::TotalsDiffer { margins, totals: [first, grand_total] });
            }
            if grand_total == 0.0 && mass > 0.0 {
                return Err(Error::malformed(&target.name, "its sum is 0, so it cannot be scaled"));
            }
            if grand_total != mass {
                target.totals.iter_mut().for_each(|entry| *entry = *entry / grand_total * mass);
            }
        }
        Ok(mass)
    }

    /// Fails if two margins differ so much on their shared axes that no table is a success of the `run`.
    pub(super) fn check_overlaps(&self, run: &Run<'_>) -> Result<(), Error> {
        let pairs = (0..self.targets.len()).flat_map(|j| (0..j).map(move |i| [i, j]));
        for pair in pairs.map(|pair| pair.map(|margin| &self.targets[margin])) {
            let shared = pair[0].shared_axes(pair[1]);
            if shared.is_empty() {
                continue;
            }
            let sums = sums_over(&shared, pair);
            let gap = |[first, second]: &[f64; 2]| (first - second).abs();
            let are_apart =
                sums.values().map(gap).sum::<f64>() / run.mass > run.tolerance.max(ROUNDING);
            // A fit can meet the two half way, so each may be off by what a success allows.
            let wrong = sums
                .into_iter()
                .filter(|(_, [first, second])| are_apart || run.excess(*first, *second) > 2.0);
            if let Some((key, totals)) = wrong.min_by(|x, y| gap(&y.1).total_cmp(&gap(&x.1))) {
                return Err(Error::MarginsDisagree {
                    margins: pair.map(|target| target.name.clone()),
                    place: describe(&self.axes, shared.into_iter().zip(key)),
                    totals,
                });
            }
        }
        Ok(())
    }

    /// Clears the cells under a total of 0, and fails if that leaves a positive total no cell.
    pub(super) fn clear_empty_entries(&mut self) -> Result<(), Error> {
        let mut table = self.table();
        for (margin, Target { totals, .. }) in table.targets.iter().enumerate() {
            if totals.contains(&0.0) {
                table.scale(
                    margin,
                    &Vec::from_iter(totals.iter().map(|&total| f64::from(total > 0.0))),
                );
            }
        }
        for (margin, sums) in table.all_sums().iter().enumerate() {
            let totals = &self.targets[margin].totals;
            let empty: Vec<usize> =
                (0..totals.len()).filter(|&at| totals[at] > 0.0 && sums[at] == 0.0).collect();
            if !empty.is_empty() {
                let mass = empty.iter().map(|&at| totals[at]).sum();
                let entries = self.entries(margin, empty);
                return Err(Error::Infeasible { entries, partners: None, mass, capacity: 0.0 });
            }
        }
        Ok(())
    }
}

/// The sums of two margins for each combination of categories on the axes `shared`.
fn sums_over(shared: &[usize], pair: [&Target; 2]) -> BTreeMap<Vec<usize>, [f64; 2]> {
    let (mut sums, mut key) = (BTreeMap::<_, [f64; 2]>::new(), Vec::new());
    for (side, target) in pair.into_iter().enumerate() {
        let columns: Vec<_> =
            shared.iter().filter_map(|&axis| target.categories_on(axis)).collect();
        for (entry, value) in target.totals.iter().enumerate() {
            key.clear();
            key.extend(columns.iter().map(|column| column[entry]));
            match sums.get_mut(&key) {
                Some(both) => both[side] += value,
                None => sums.entry(key.clone()).or_default()[side] += value,
            }
        }
    }
    sums
}
