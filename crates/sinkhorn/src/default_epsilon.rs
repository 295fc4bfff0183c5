//! The default ε: a fraction of a robust spread of the costs.
//!
//! Adding a number to a row or a column of the costs changes no plan, so it changes no default.

use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};

use crate::median::median;
use crate::{Costs, Marginals};

const FRACTION_OF_SPREAD: f64 = 0.05;
/// Scales a median absolute deviation to the standard deviation of a normal law.
const DEVIATION_SCALE: f64 = 1.48;
/// A row or column whose residuals are this many times the usual size is an outlier. It is left
/// out of the means, through which it would reach every residual.
const OUTLIER_RATIO: f64 = 10.0;
/// With forbidden pairs, removing one kind of mean disturbs the other.
const ROUNDS_WITH_GAPS: usize = 20;
/// So with forbidden pairs, a spread below this share of the standard deviation counts as 0.
const UNSETTLED: f64 = 0.02;
/// More residuals than this add time to the medians but little accuracy.
pub(crate) const MEDIAN_SAMPLE: usize = 1 << 14;

/// The median size of a sample of the finite costs. Where that is 0 it is their mean size, and failing that 1.
pub(crate) fn typical_cost(costs: &dyn Costs, marginals: &Marginals) -> f64 {
    typical_size(Table::sample(costs, marginals).thinned(MEDIAN_SAMPLE))
}

pub(crate) fn typical_size(costs: impl Iterator<Item = f64>) -> f64 {
    let mut sizes: Vec<f64> = costs.map(f64::abs).collect();
    let mean = sizes.iter().sum::<f64>() / sizes.len() as f64;
    [median(&mut sizes), mean].into_iter().find(|size| size.is_normal()).unwrap_or(1.0)
}

pub(crate) fn default_epsilon(costs: &dyn Costs, marginals: &Marginals) -> f64 {
    let sample = Table::sample(costs, marginals);
    let all = (sample.greatest_size(), sample.clone().residuals());
    // From the costs again: a huge outlier has rounded away the other residuals.
    let trimmed =
        sample.without_outliers(&all.1).map(|table| (table.greatest_size(), table.residuals()));
    from_residuals(trimmed.as_ref().unwrap_or(&all), &all)
}

/// The default for a sample of `residuals` of costs of this `size`.
pub(crate) fn of_residuals(residuals: Vec<f64>, size: f64) -> f64 {
    let table = (size, Table { width: residuals.len().max(1), entries: residuals });
    from_residuals(&table, &table)
}

/// Each table comes with the size of its costs.
fn from_residuals((size, usual): &(f64, Table), all: &(f64, Table)) -> f64 {
    // Costs that are a sum of offsets leave residuals of rounding, not zeros.
    let usable = |&(size, spread): &(f64, f64)| {
        spread > 16.0 * f64::EPSILON * size && (FRACTION_OF_SPREAD * spread).is_normal()
    };
    let robust = Some(DEVIATION_SCALE * usual.median_absolute_deviation())
        .filter(|&spread| !usual.has_gaps() || spread > UNSETTLED * usual.deviation());
    let plain = [(*size, usual), (all.0, &all.1)]
        .into_iter()
        .map(|(size, table)| (size, table.deviation()));
    let spread = robust.map(|spread| (*size, spread)).into_iter().chain(plain).find(usable);
    FRACTION_OF_SPREAD * spread.map_or(1.0, |(_, spread)| spread)
}

/// A fixed-seed sample of the indices that have weight. Each index draws its own lot, so adding a
/// point to the end of a cloud leaves the rest of the sample as it was.
fn sample_indices(weights: &[f64], seed: u64) -> Vec<usize> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut lots: Vec<_> = (0..weights.len()).map(|index| (rng.next_u64(), index)).collect();
    lots.retain(|&(_, index)| weights[index] > 0.0);
    let size = (lots.len() / 4).clamp(384, 1024);
    if size < lots.len() {
        lots.select_nth_unstable(size);
        lots.truncate(size);
    }
    let mut indices: Vec<usize> = lots.into_iter().map(|(_, index)| index).collect();
    indices.sort_unstable();
    indices
}

/// Sampled costs, row by row. Those that are not finite are gaps.
#[derive(Clone)]
struct Table {
    entries: Vec<f64>,
    width: usize,
}

impl Table {
    fn sample(costs: &dyn Costs, marginals: &Marginals) -> Self {
        let rows = sample_indices(marginals.source_shares(), 0);
        let columns = sample_indices(marginals.target_shares(), 1);
        let mut entries = Vec::with_capacity(rows.len() * columns.len());
        costs.visit_rows(&rows, &mut |_, costs| entries.extend(columns.iter().map(|&j| costs[j])));
        Self { entries, width: columns.len() }
    }

    fn finite(&self) -> impl Iterator<Item = f64> {
        self.entries.iter().copied().filter(|entry| entry.is_finite())
    }

    fn greatest_size(&self) -> f64 {
        self.finite().fold(0.0, |greatest, entry| entry.abs().max(greatest))
    }

    /// About `count` of the finite entries, spread over all rows and columns.
    fn thinned(&self, count: usize) -> impl Iterator<Item = f64> {
        let step = self.finite().count() / count + 1;
        let rows = self.entries.chunks(self.width).enumerate();
        let picked = rows.flat_map(move |(i, row)| row.iter().skip(i % step).step_by(step));
        picked.copied().filter(|entry| entry.is_finite())
    }

    /// The means of `term` over the finite entries of each row, and of each column.
    fn means(&self, term: impl Fn(f64) -> f64) -> [Vec<f64>; 2] {
        let part = |entry: f64| if entry.is_finite() { (term(entry), 1.0) } else { (0.0, 0.0) };
        let add = |sum: (f64, f64), part: (f64, f64)| (sum.0 + part.0, sum.1 + part.1);
        let mean = |(sum, count): (f64, f64)| sum / count.max(1.0);
        let mut columns = vec![(0.0, 0.0); self.width];
        let row_mean = |row: &[f64]| {
            columns.iter_mut().zip(row).for_each(|(sum, &entry)| *sum = add(*sum, part(entry)));
            mean(row.iter().map(|&entry| part(entry)).fold((0.0, 0.0), add))
        };
        let rows = self.entries.chunks(self.width).map(row_mean).collect();
        [rows, columns.into_iter().map(mean).collect()]
    }

    fn subtract(&mut self, row_offsets: &[f64], column_offsets: &[f64]) {
        for (row, row_offset) in self.entries.chunks_mut(self.width).zip(row_offsets) {
            row.iter_mut()
                .zip(column_offsets)
                .for_each(|(entry, offset)| *entry -= row_offset + offset);
        }
    }

    fn has_gaps(&self) -> bool {
        !self.entries.iter().all(|entry| entry.is_finite())
    }

    /// The table less its row and column means.
    fn residuals(mut self) -> Self {
        if !self.has_gaps() {
            let [rows, mut columns] = self.means(|entry| entry);
            let overall = rows.iter().sum::<f64>() / rows.len() as f64;
            columns.iter_mut().for_each(|mean| *mean -= overall);
            self.subtract(&rows, &columns);
            return self;
        }
        self.remove_offsets();
        let zeros = vec![0.0; self.width.max(self.entries.len() / self.width)];
        for _ in 0..ROUNDS_WITH_GAPS {
            self.subtract(&self.means(|entry| entry)[0], &zeros);
            self.subtract(&zeros, &self.means(|entry| entry)[1]);
        }
        self
    }

    /// Subtracts the offsets that zero a spanning forest of the finite entries. What is left is
    /// free of the offsets that were there, which a few rounds of means cannot promise.
    fn remove_offsets(&mut self) {
        let height = self.entries.len() / self.width;
        let (mut rows, mut columns) = (vec![f64::NAN; height], vec![f64::NAN; self.width]);
        for root in 0..height {
            let mut pending = Vec::new();
            if rows[root].is_nan() {
                pending.push((root, 0.0));
            }
            while let Some((i, offset)) = pending.pop() {
                if !rows[i].is_nan() {
                    continue;
                }
                rows[i] = offset;
                for (j, column) in columns.iter_mut().enumerate() {
                    let entry = |i: usize| self.entries[i * self.width + j];
                    if column.is_nan() && entry(i).is_finite() {
                        *column = entry(i) - offset;
                        let linked = (0..height).filter(|&k| entry(k).is_finite());
                        pending.extend(linked.map(|k| (k, entry(k) - *column)));
                    }
                }
            }
        }
        self.subtract(&rows, &columns);
    }

    /// The rows and columns whose `residuals` are of the usual size, if any are not.
    fn without_outliers(&self, residuals: &Self) -> Option<Self> {
        let [rows, columns] = residuals.means(f64::abs).map(|sizes| {
            let limit = OUTLIER_RATIO * median(&mut sizes.clone());
            (0..sizes.len()).filter(|&index| sizes[index] <= limit).collect::<Vec<_>>()
        });
        (1..self.entries.len()).contains(&(rows.len() * columns.len())).then(|| {
            let row = |&i: &usize| columns.iter().map(move |j| self.entries[i * self.width + j]);
            Self { entries: rows.iter().flat_map(row).collect(), width: columns.len() }
        })
    }

    fn median_absolute_deviation(&self) -> f64 {
        let mut sample: Vec<f64> = self.thinned(MEDIAN_SAMPLE).collect();
        let centre = median(&mut sample);
        sample.iter_mut().for_each(|entry| *entry = (*entry - centre).abs());
        median(&mut sample)
    }

    /// The standard deviation of residuals, whose mean is 0.
    fn deviation(&self) -> f64 {
        let entries: Vec<f64> = self.finite().collect();
        faer::ColRef::from_slice(&entries).norm_l2() / (entries.len() as f64).sqrt()
    }
}
