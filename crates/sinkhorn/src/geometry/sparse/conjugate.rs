//! Newton directions by conjugate gradients. A product costs a fraction of an iteration of the driver, and
//! the diagonal takes care of the many points that hang on by one pair.

use std::ops::{ControlFlow, Range};

use super::kernel::Kernel;
use crate::NewtonSystem;
use crate::driver::hessian::pivot;
use crate::geometry::scalings::Scalings;
use crate::problem::tilt::tilted;

/// The entries of each vector that one thread updates at a time.
const PIECE: usize = 1 << 14;
const MOST_PRODUCTS: usize = 1000;
/// An entry of the plan is negligible if, as a share of its row and of its column, it is below this times the error. The
/// ridge is stiffer than that, so such entries hardly change the direction.
const NEGLIGIBLE: f64 = 0.03;

/// The direction, and the products that it took. `stiffness` comes as Kv. If it `truncates` the kernel, which takes
/// as long as a few products, each product is faster.
///
/// With P = diag(u)·K·diag(v), the unknown is v times the direction, and its matrix diag(pivot/v²) − K'·diag(u²/a)·K.
pub(super) fn solve(
    kernel: &Kernel,
    scalings: &Scalings<'_>,
    system: NewtonSystem<'_>,
    mut stiffness: Vec<f64>,
    truncates: bool,
    observer: &mut dyn FnMut() -> ControlFlow<()>,
) -> (Vec<f64>, usize) {
    let (iterate, factors, plain) = (scalings.iterate, &scalings.factors[..], |entry| entry);
    let [source_damping, target_damping] = system.dampings;
    let tilted_weights = (iterate.tilt > 0.0).then(|| {
        let potential = stiffness
            .iter()
            .zip(&kernel.peaks)
            .map(|(sum, peak)| -peak - iterate.epsilon * sum.ln());
        tilted(iterate.source_weights, &Vec::from_iter(potential), iterate.tilt).0
    });
    let weights = tilted_weights.as_deref().unwrap_or(iterate.source_weights);
    let truncated =
        truncates.then(|| large_entries(kernel, [&stiffness, weights], factors, system));
    let kernel = truncated.as_ref().unwrap_or(kernel);
    for (sum, &weight) in stiffness.iter_mut().zip(weights) {
        *sum = if weight > 0.0 { source_damping * weight / (*sum * *sum) } else { 0.0 };
    }
    let over = |value: f64, divisor: f64| if divisor > 0.0 { value / divisor } else { 0.0 };
    let pivots = Vec::from_iter((0..factors.len()).map(|j| {
        let sum = system.columns[j] + (target_damping.recip() - 1.0) * iterate.target_weights[j];
        over(pivot(sum, system.residuals[j], system.radius), factors[j].powi(2))
    }));
    let [mut scales, mut image] = std::array::from_fn(|_| vec![0.0; factors.len()]);
    let mut rows = vec![0.0; stiffness.len()];
    kernel.product::<1>(
        &stiffness,
        &mut scales,
        |entry| entry * entry,
        |columns, sums| {
            columns.zip(sums).for_each(|(j, sum)| *sum = over(1.0, pivots[j] - *sum));
            0.0
        },
    );

    let mut residual =
        Vec::from_iter(system.residuals.iter().zip(factors).map(|(r, v)| over(*r, *v)));
    let (mut unknown, mut search) = (vec![0.0; factors.len()], vec![0.0; factors.len()]);
    let (mut length, mut energy, mut products) = (0.0, f64::INFINITY, 0);
    loop {
        let pieces = unknown.chunks_mut(PIECE).zip(residual.chunks_mut(PIECE)).enumerate();
        let step = |(index, (unknown, residual)): &mut (usize, (&mut [f64], &mut [f64]))| {
            let piece = *index * PIECE..*index * PIECE + unknown.len();
            sinkbridge_simd::add_scaled(unknown, length, &search[piece.clone()]);
            sinkbridge_simd::add_scaled(residual, -length, &image[piece.clone()]);
            let terms = residual.iter().zip(&scales[piece.clone()]).zip(&factors[piece]);
            terms.fold([0.0; 2], |sums, ((r, scale), v)| {
                [sums[0] + r * scale * r, sums[1] + (r * v).abs()]
            })
        };
        let [next, error] =
            kernel.blocks.fold(pieces, step, |x, y| [x[0] + y[0], x[1] + y[1]]).unwrap_or_default();
        if error <= system.goal
            || products == MOST_PRODUCTS
            || !next.is_normal()
            || products % 8 == 7 && observer().is_break()
        {
            break;
        }
        let kept = next / std::mem::replace(&mut energy, next);
        let turn = |(index, search): &mut (usize, &mut [f64])| {
            let terms = residual[*index * PIECE..].iter().zip(&scales[*index * PIECE..]);
            search
                .iter_mut()
                .zip(terms)
                .for_each(|(entry, (r, scale))| *entry = r * scale + kept * *entry);
        };
        kernel.blocks.fold(search.chunks_mut(PIECE).enumerate(), turn, |(), ()| ());
        kernel.product::<0>(&search, &mut rows, plain, |piece, sums| {
            sums.iter_mut().zip(&stiffness[piece]).for_each(|(sum, stiffness)| *sum *= stiffness);
            0.0
        });
        let curvature =
            kernel.product::<1>(&rows, &mut image, plain, |piece: Range<usize>, sums| {
                let terms = search[piece.clone()].iter().zip(&pivots[piece.clone()]);
                sums.iter_mut()
                    .zip(terms)
                    .for_each(|(sum, (entry, pivot))| *sum = pivot * entry - *sum);
                sinkbridge_simd::dot(sums, &search[piece])
            });
        (length, products) = (over(energy, curvature), products + 1);
        if length == 0.0 {
            break;
        }
    }
    unknown
        .iter_mut()
        .zip(factors)
        .for_each(|(entry, v)| *entry = over(*entry, target_damping * v));
    (unknown, products)
}

/// The `kernel` without its negligible entries. Its rows have these `sums` and `weights`, and its columns these `factors`.
fn large_entries(
    kernel: &Kernel,
    [sums, weights]: [&[f64]; 2],
    factors: &[f64],
    system: NewtonSystem<'_>,
) -> Kernel {
    let error: f64 = system.residuals.iter().map(|residual| residual.abs()).sum();
    let least_share = (NEGLIGIBLE * error).min(1e-3);
    let rows = Vec::from_iter(sums.iter().zip(weights).map(|(sum, a)| [a / sum, least_share * a]));
    let columns =
        Vec::from_iter(factors.iter().zip(system.columns).map(|(&v, b)| [v, least_share * b]));
    kernel.filtered(|row, column, entry| {
        let ([u, least_of_row], [v, least_of_column]) = (rows[row], columns[column]);
        u * entry * v > least_of_row.min(least_of_column)
    })
}
