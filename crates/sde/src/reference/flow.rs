//! The transition for constant coefficients: a series over a short step, doubled many times (D2). This
//! is the scaling and squaring of a matrix exponential.

use faer::{ColRef, Mat, MatRef, Par, Scale};
use sinkbridge_dense::serial::apply;
use sinkbridge_dense::{
    add_product, add_symmetric_product, add_to_diagonal, add_transpose, set_product,
};

use super::moments::Moments;

/// The moments after `duration` under the constant A = `gain`, b = `offset` and Σ = `noise`.
pub(super) fn over(
    gain: MatRef<'_, f64>,
    offset: ColRef<'_, f64>,
    noise: MatRef<'_, f64>,
    duration: f64,
    par: Par,
) -> Moments {
    let size = gain.nrows();
    // The clamp ends the loop if the product overflows; the result is then not finite either.
    let doublings = (2.0 * gain.norm_l2() * duration).log2().ceil().clamp(0.0, 1023.0) as i32;
    let sums = series(gain, offset, noise, duration / 2f64.powi(doublings), par);

    // β is kept as `change` plus a 1 on the diagonal wherever it is still near 1. Squaring β itself
    // would round away the slow modes of a stiff system.
    let (mut change, mut ones) = (sums.subcols(0, size).to_owned(), vec![1.0; size]);
    let (mut noise, mut offset) =
        (sums.subcols(size, size).to_owned(), sums.col(2 * size).to_owned());
    let (mut gain, mut scratch) = (add_to_diagonal(change.clone(), 1.0), Mat::zeros(size, size));
    for _ in 0..doublings {
        offset += apply(&gain, &offset);
        set_product(scratch.as_mut(), &gain, &noise, par);
        add_symmetric_product(&mut noise, scratch.as_ref(), gain.transpose(), par);

        for j in 0..size {
            let entries = scratch.col_as_slice_mut(j).iter_mut().zip(change.col_as_slice(j));
            entries
                .zip(&ones)
                .for_each(|((doubled, entry), one)| *doubled = (one + ones[j]) * entry);
        }
        add_product(scratch.as_mut(), 1.0, &change, &change, par);
        std::mem::swap(&mut change, &mut scratch);
        gain.copy_from(&change);
        for (i, one) in ones.iter_mut().enumerate() {
            gain[(i, i)] += *one;
            if gain[(i, i)] < 0.5 {
                (change[(i, i)], *one) = (gain[(i, i)], 0.0);
            }
        }
    }
    Moments { offset, gain, noise }
}

/// The block [β − I, τ, α], by its Taylor series, over a `step` for which ‖A‖·step ≤ ½.
fn series(
    gain: MatRef<'_, f64>,
    offset: ColRef<'_, f64>,
    noise: MatRef<'_, f64>,
    step: f64,
    par: Par,
) -> Mat<f64> {
    let size = gain.nrows();
    let mut term = Mat::zeros(size, 2 * size + 1);
    term.subcols_mut(0, size).copy_from(gain);
    term.subcols_mut(size, size).copy_from(noise);
    term.col_mut(2 * size).copy_from(offset);
    term *= Scale(step);
    let (mut sums, mut next) = (term.clone(), term.clone());
    // Twenty terms reach rounding, but noise may take two more for each coordinate that it passes through.
    for order in 2..=20 + 2 * size {
        next.fill(0.0);
        add_product(next.as_mut(), step / order as f64, gain, &term, par);
        add_transpose(next.subcols_mut(size, size));
        sums += &next;
        std::mem::swap(&mut term, &mut next);
        if is_negligible(term.as_ref(), sums.as_ref()) {
            break;
        }
    }
    sums
}

/// Whether `term` adds nothing to the `sums`. Each entry of τ is judged in the units of its own coordinates, since degenerate noise reaches
/// some of them only at a high order.
fn is_negligible(term: MatRef<'_, f64>, sums: MatRef<'_, f64>) -> bool {
    const ROUNDING: f64 = f64::EPSILON / 4.0;
    let size = term.nrows();
    let deviation = |i: usize| sums[(i, size + i)].abs().sqrt();
    let is_small = |first, count| {
        term.subcols(first, count).norm_max() <= ROUNDING * sums.subcols(first, count).norm_max()
    };
    // A coordinate that no noise reaches has no scale but that of each of its entries.
    let is_settled = |i: usize| {
        (0..size).chain([2 * size]).all(|j| term[(i, j)].abs() <= ROUNDING * sums[(i, j)].abs())
    };
    (0..size).all(|j| {
        (j..size).all(|i| term[(i, size + j)].abs() <= ROUNDING * deviation(i) * deviation(j))
    }) && is_small(0, size)
        && is_small(2 * size, 1)
        && (0..size).filter(|&i| deviation(i) == 0.0).all(is_settled)
}
