//! Splitting rows over threads so that no result depends on how many there are.
//!
//! The blocks depend on the shape alone, and their results are merged along a fixed tree.

/// Below this many pairs, waking another thread costs more than it saves.
const THREADED_PAIRS: usize = 1 << 18;
/// A block has about this many rows, so that merging its column sums costs little.
const LEAST_ROWS: usize = 64;
/// A block has at least about so many pairs, so that handing it to a thread costs little beside its work.
const LEAST_PAIRS: usize = 1 << 17;

/// The work of a pair whose cost and exponential are computed afresh. One pair of a stored kernel is 1.
pub(crate) const COMPUTED_WORK: f64 = 8.0;
/// The work of fetching the factor of a column and adding to its sum, out of order.
pub(crate) const GATHER_WORK: f64 = 12.0;

/// Whether work on a problem of this shape uses the current rayon pool. If not, it stays on the
/// calling thread and starts no pool.
pub fn uses_threads((sources, targets): (usize, usize)) -> bool {
    sources.saturating_mul(targets) >= THREADED_PAIRS
}

/// How the rows of one problem are split.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Blocks {
    /// The rows in each block but the last.
    pub(crate) rows: usize,
    threaded: bool,
}

impl Blocks {
    pub(crate) fn new(shape: (usize, usize)) -> Self {
        let rows = (LEAST_PAIRS / shape.1.max(1)).max(LEAST_ROWS);
        // An even number of equal blocks, if there are threads to share them.
        let count =
            shape.0.div_ceil(rows).max(1).next_multiple_of(if uses_threads(shape) { 2 } else { 1 });
        let rows = shape.0.div_ceil(count).max(1).next_multiple_of(4);
        Self { rows, threaded: uses_threads(shape) }
    }

    /// The blocks for items of work whose sizes the caller has chosen.
    pub(crate) fn threaded_if(threaded: bool) -> Self {
        Self { rows: LEAST_ROWS, threaded }
    }

    /// These blocks, made larger if need be, so that so many `rows` make at most `count` of them.
    pub(crate) fn at_most(self, count: usize, rows: usize) -> Self {
        Self { rows: self.rows.max(rows.div_ceil(count)), ..self }
    }

    /// Merges the results of `work` on each of `items`, in their order. `None` if there are none.
    pub(crate) fn fold<I: Send, T: Send>(
        self,
        items: impl IntoIterator<Item = I>,
        work: impl Fn(&mut I) -> T + Sync,
        merge: impl Fn(T, T) -> T + Sync,
    ) -> Option<T> {
        let mut items: Vec<I> = items.into_iter().collect();
        (!items.is_empty()).then(|| self.fold_tree(&mut items, &work, &merge))
    }

    fn fold_tree<I: Send, T: Send>(
        self,
        items: &mut [I],
        work: &(impl Fn(&mut I) -> T + Sync),
        merge: &(impl Fn(T, T) -> T + Sync),
    ) -> T {
        sinkbridge_kernels::interruption_point();
        if let [item] = items {
            return work(item);
        }
        let (left, right) = items.split_at_mut(items.len() / 2);
        let mut left = || self.fold_tree(left, work, merge);
        let mut right = || self.fold_tree(right, work, merge);
        let (left, right) =
            if self.threaded { rayon::join(left, right) } else { (left(), right()) };
        merge(left, right)
    }
}

/// The entrywise sum of two vectors.
pub(crate) fn added(mut left: Vec<f64>, right: Vec<f64>) -> Vec<f64> {
    sinkbridge_simd::add_scaled(&mut left, 1.0, &right);
    left
}

/// The entrywise minimum of two vectors.
pub(crate) fn lowest(mut left: Vec<f64>, right: Vec<f64>) -> Vec<f64> {
    sinkbridge_simd::lower_envelope(&mut left, &right, 0.0);
    left
}

pub(crate) fn joined<T>(mut first: Vec<T>, second: Vec<T>) -> Vec<T> {
    first.extend(second);
    first
}
