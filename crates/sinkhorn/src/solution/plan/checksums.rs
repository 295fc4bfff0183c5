//! Checksums of the costs, by which a plan sees that they have changed since the solve.
//!
//! The sums of a plan cannot show that: exchanging the two columns of a 2 × 2 matrix can keep them all.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Costs, Error, Geometry, GeometryOptions, Solution, Structure, VisitPart};

/// A checksum for each row of the costs that were solved, so that a plan checks just the rows that it reads.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Checksums {
    /// Whether the rows listed only their allowed pairs.
    pub(crate) is_sparse: bool,
    pub(crate) rows: Vec<u64>,
}

impl Checksums {
    /// The checksums of the rows, if they can be compared with `costs`. The same costs in another form have other bits.
    pub(super) fn rows_for(&self, costs: &(impl Costs + ?Sized)) -> Option<&[u64]> {
        let is_sparse = matches!(costs.structure(), Structure::Sparse(_));
        (costs.can_change() && self.is_sparse == is_sparse).then_some(&self.rows)
    }
}

/// The checksum of a row with these `costs`, and with these `columns` if it is sparse. It has the 53 bits that
/// the `f64` of a record can hold.
pub(super) fn checksum(columns: Option<&[u32]>, costs: &[f64]) -> u64 {
    // A polynomial in the columns, at a large odd number, tells them and their order.
    let add = |sum: u64, &column: &u32| {
        sum.wrapping_add(column.into()).wrapping_mul(0x2545_f491_4f6c_dd1d)
    };
    let pattern = columns.unwrap_or_default().iter().fold(0, add);
    sinkbridge_simd::checksum(pattern, costs) >> (u64::BITS - f64::MANTISSA_DIGITS)
}

/// The checksum of each of `rows` of `costs`.
pub(super) fn checksums_of(costs: &(impl Costs + ?Sized), rows: &[usize]) -> Vec<u64> {
    if let Structure::Sparse(sparse) = costs.structure() {
        let rows = rows.iter().map(|&row| sparse.row(row));
        return rows.map(|(columns, costs)| checksum(Some(columns), costs)).collect();
    }
    let mut found = Vec::with_capacity(rows.len());
    costs.visit_rows(rows, &mut |_, costs| found.push(checksum(None, costs)));
    found
}

/// Runs `solve` on `costs`, and gives its solution or its last state their checksums if they can change.
pub(crate) fn with_checksums(
    costs: &dyn Costs,
    solve: impl FnOnce(&dyn Costs) -> Result<Solution, Error>,
) -> Result<Solution, Error> {
    if !costs.can_change() {
        return solve(costs);
    }
    let recorder =
        Recorder { costs, rows: (0..costs.shape().0).map(|_| AtomicU64::new(UNSEEN)).collect() };
    let mut result = solve(&recorder);
    match &mut result {
        Ok(solution) => solution.checksums = Some(recorder.finish()),
        Err(Error::NotConverged { last, .. }) => last.checksums = Some(recorder.finish()),
        Err(_) => {}
    }
    result
}

/// Costs that take the checksum of a row when it is first visited. It is then in cache, so no pass is added.
struct Recorder<'a> {
    costs: &'a dyn Costs,
    /// The checksum of each row, or [`UNSEEN`]. A `OnceLock` would cost more than the checksum of a short row.
    rows: Vec<AtomicU64>,
}

/// No checksum has so many bits.
const UNSEEN: u64 = u64::MAX;

impl Recorder<'_> {
    /// The survey of a solve visits every dense row. Sparse rows are read without a visit, and so are read again here.
    fn finish(&self) -> Checksums {
        let is_sparse = matches!(self.costs.structure(), Structure::Sparse(_));
        let mut rows = Vec::from_iter(self.rows.iter().map(|row| row.load(Ordering::Relaxed)));
        if is_sparse || rows.contains(&UNSEEN) {
            rows = checksums_of(self.costs, &Vec::from_iter(0..rows.len()));
        }
        Checksums { is_sparse, rows }
    }
}

impl Costs for Recorder<'_> {
    fn shape(&self) -> (usize, usize) {
        self.costs.shape()
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        self.costs.visit_rows(rows, &mut |at, costs| {
            let row = &self.rows[rows[at]];
            if row.load(Ordering::Relaxed) == UNSEEN {
                row.store(checksum(None, costs), Ordering::Relaxed);
            }
            visit(at, costs);
        });
    }

    fn visit_parts(&self, rows: &[usize], visit: VisitPart<'_>) {
        self.costs.visit_parts(rows, visit);
    }

    fn geometry(&self, options: GeometryOptions<'_>) -> Option<Box<dyn Geometry + '_>> {
        self.costs.geometry(options)
    }

    fn structure(&self) -> Structure<'_> {
        self.costs.structure()
    }
}
