//! The product of two matrices of chances that are held as logarithms.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use sinkbridge_simd::{exp_in_place, gibbs_row, greatest_difference, log_in_place};

use crate::{Error, interruption_point, memory};

/// Every chance is multiplied by e to this power, so that the product of two has twice the room below it, and no sum overflows.
const LIFT: f64 = 340.0;
/// A chance below e to minus this counts as that in the plain product. No term is then subnormal, and none vanishes unless it is truly 0.
const DEPTH: f64 = 690.0;
/// A sum is right to rounding if it is above e to minus this. Any smaller one is made again in logarithms.
const TRUSTED_DEPTH: f64 = 630.0;

/// The logarithms of exp(`left`)·exp(`right`), which have this `inner` size. All are stored row by row.
pub(super) fn log_product(left: &[f64], right: &[f64], inner: usize) -> Result<Vec<f64>, Error> {
    let (rows, columns) = (left.len() / inner, right.len() / inner);
    memory::check(
        "the kernel",
        (rows as u128 * columns as u128 + (left.len() + 2 * right.len()) as u128)
            * size_of::<f64>() as u128,
    )?;
    let [first, second] = [left, right].map(|logs| {
        let mut lifted = Vec::from_iter(
            logs.iter().map(|&log| if log == f64::NEG_INFINITY { log } else { log.max(-DEPTH) }),
        );
        exp_in_place(&mut lifted);
        lifted.iter_mut().for_each(|chance| *chance *= LIFT.exp());
        lifted
    });
    let mut sums = vec![0.0; rows * columns];
    let [first, second] = [
        MatRef::from_row_major_slice(&first, rows, inner),
        MatRef::from_row_major_slice(&second, inner, columns),
    ];
    matmul(
        MatMut::from_row_major_slice_mut(&mut sums, rows, columns),
        Accum::Replace,
        first,
        second,
        1.0,
        Par::Seq,
    );
    // A sum loses its lift before its logarithm is taken, which would else round at the size of the lift.
    sums.iter_mut().for_each(|sum| {
        *sum = if *sum > 0.0 { (*sum * (-2.0 * LIFT).exp()).max(f64::MIN_POSITIVE) } else { 0.0 }
    });
    log_in_place(&mut sums);

    let is_tiny = |sum: f64| sum < -TRUSTED_DEPTH && sum > f64::NEG_INFINITY;
    if sums.iter().any(|&sum| is_tiny(sum)) {
        let costs =
            Vec::from_iter((0..right.len()).map(|at| -right[at % inner * columns + at / inner]));
        let (ones, mut terms) = (vec![1.0; inner], vec![0.0; inner]);
        for (sums, logs) in sums.chunks_mut(columns).zip(left.chunks(inner)) {
            interruption_point();
            for (sum, costs) in
                sums.iter_mut().zip(costs.chunks(inner)).filter(|(sum, _)| is_tiny(**sum))
            {
                let top = greatest_difference(logs, costs);
                *sum = top + gibbs_row(&mut terms, &ones, logs, costs, -top, 1.0).mass.ln();
            }
        }
    }
    Ok(sums)
}
