//! Long calls of faer, which have no interruption points, as steps that can be abandoned.
//!
//! The `work` of a step is three numbers, whose product is about that of a matrix product that takes as long.

use faer::traits::ComplexField;
use faer::{Mat, MatMut, MatRef, Par};
#[cfg(feature = "interruptible")]
use sinkbridge_kernels::{abandonable, has_interruption_hook, interruption_point};
#[cfg(not(feature = "interruptible"))]
use without_hooks::{abandonable, has_interruption_hook, interruption_point};

/// Less work takes a fraction of a second, and is simply waited for.
const LONG_WORK: u64 = 1 << 32;
/// Copies cannot be interrupted either, so a step is worth them only with more work for each entry.
const WORK_PER_COPY: u64 = 256;

#[cfg(not(feature = "interruptible"))]
mod without_hooks {
    pub(super) fn abandonable<T>(_: usize, step: impl FnOnce() -> T) -> T {
        step()
    }

    pub(super) fn has_interruption_hook() -> bool {
        false
    }

    pub(super) fn interruption_point() {}
}

/// Whether a matrix of `rows` × `columns` is large. If so, this is an interruption point.
#[inline]
pub fn pause_if_large(rows: usize, columns: usize) -> bool {
    let is_large = rows.saturating_mul(columns) >= 160 * 160;
    if is_large {
        interruption_point();
    }
    is_large
}

#[inline]
fn total(work: [usize; 3]) -> u64 {
    work.into_iter().fold(1, |total, factor| total.saturating_mul(factor as u64))
}

/// Runs a `step` on `par` that owns its matrices.
pub fn owned_step<R: Send + 'static>(
    work: [usize; 3],
    par: Par,
    step: impl FnOnce() -> R + Send + 'static,
) -> R {
    if total(work) < LONG_WORK { step() } else { abandonable(par.degree(), step) }
}

/// Runs a `step` on `par` that changes `output` and reads `inputs`, and takes about as long as a product
/// with the three sizes in `work`.
///
/// If that is long and this thread has an interruption hook, the step is given copies, so that it can be
/// abandoned.
#[inline]
pub fn borrowed_step<T: ComplexField + 'static, R: Send + 'static, const N: usize>(
    work: [usize; 3],
    par: Par,
    mut output: MatMut<'_, T>,
    inputs: [MatRef<'_, T>; N],
    step: impl FnOnce(MatMut<'_, T>, [MatRef<'_, T>; N]) -> R + Send + 'static,
) -> R {
    if total(work) < LONG_WORK || !is_worth_copies(total(work), output.as_ref(), &inputs) {
        return step(output, inputs);
    }
    let (mut changed, inputs) = (Copied::of(output.as_ref()), inputs.map(Copied::of));
    let (result, changed) = abandonable(par.degree(), move || {
        (step(changed.as_mut(), inputs.each_ref().map(Copied::as_ref)), changed)
    });
    output.copy_from(changed.as_ref());
    interruption_point();
    result
}

fn is_worth_copies<T>(work: u64, output: MatRef<'_, T>, inputs: &[MatRef<'_, T>]) -> bool {
    let entries: usize =
        inputs.iter().chain([&output]).map(|matrix| matrix.nrows() * matrix.ncols()).sum();
    has_interruption_hook()
        && work / WORK_PER_COPY >= entries as u64
        && Vec::<T>::new().try_reserve_exact(entries).is_ok()
}

/// A copy that is stored in the order of its original, on which faer's rounding depends.
struct Copied<T> {
    stored: Mat<T>,
    by_rows: bool,
}

impl<T: ComplexField> Copied<T> {
    fn of(matrix: MatRef<'_, T>) -> Self {
        interruption_point();
        let by_rows = matrix.col_stride().abs() < matrix.row_stride().abs();
        Self { stored: if by_rows { matrix.transpose() } else { matrix }.to_owned(), by_rows }
    }

    fn as_ref(&self) -> MatRef<'_, T> {
        if self.by_rows { self.stored.transpose() } else { self.stored.as_ref() }
    }

    fn as_mut(&mut self) -> MatMut<'_, T> {
        if self.by_rows { self.stored.transpose_mut() } else { self.stored.as_mut() }
    }
}
