//! Each function against scalar code, on every instruction set that this CPU has.

use std::cell::Cell;

use fearless_simd::Level;
use proptest::collection::vec;
use proptest::prelude::*;
use sinkbridge_golden::{assert_close, seeded};

use crate::elementary::EXP_FLOOR;
use crate::*;

thread_local! {
    pub(crate) static FORCED_LEVEL: Cell<Option<Level>> = const { Cell::new(None) };
}

fn on_every_level(test: impl Fn()) {
    let best = Level::new();
    let levels = [
        Some(best),
        Some(Level::baseline()),
        #[cfg(target_arch = "x86_64")]
        best.as_avx2().map(Level::Avx2),
        #[cfg(target_arch = "x86_64")]
        best.as_sse4_2().map(Level::Sse4_2),
    ];
    for level in levels.into_iter().flatten() {
        FORCED_LEVEL.set(Some(level));
        test();
    }
}

#[track_caller]
fn assert_within_two_ulps(inputs: &[f64], vector: fn(&mut [f64]), scalar: fn(f64) -> f64) {
    on_every_level(|| {
        let mut values = inputs.to_vec();
        vector(&mut values);
        for (&input, got) in inputs.iter().zip(values) {
            let ulps = got.to_bits().abs_diff(scalar(input).to_bits());
            assert!(ulps <= 2, "{ulps} units in the last place at {input:e}");
        }
    });
}

fn cost() -> impl Strategy<Value = f64> {
    prop_oneof![9 => -3.0..3.0, 1 => Just(f64::INFINITY)]
}

/// Weights, potentials and costs of one length.
fn row() -> impl Strategy<Value = (Vec<f64>, Vec<f64>, Vec<f64>)> {
    let potential = cost().prop_map(|x| -x).boxed();
    (0..40usize)
        .prop_flat_map(move |n| (vec(0.0..1.0, n), vec(potential.clone(), n), vec(cost(), n)))
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn exp_is_accurate(
        inputs in vec(prop_oneof![EXP_FLOOR..709.0, -1.0..1.0, -1e-9..1e-9], 0..500),
    ) {
        assert_within_two_ulps(&inputs, exp_in_place, f64::exp);
    }

    #[test]
    fn log_is_accurate(logs in vec(prop_oneof![-708.0..709.0, -1.0..1.0, -1e-9..1e-9], 0..500)) {
        let inputs: Vec<f64> = logs.into_iter().map(f64::exp).collect();
        assert_within_two_ulps(&inputs, log_in_place, f64::ln);
    }

    #[test]
    fn vector_sums_match(pairs in vec((-1.0..1.0, -1.0..1.0), 0..40)) {
        let (left, right): (Vec<f64>, Vec<f64>) = pairs.iter().copied().unzip();
        let each = |f: fn(f64, f64) -> f64| pairs.iter().map(move |&(x, y)| f(x, y));
        on_every_level(|| {
            let want = [each(|x, y| x * y).sum(), each(|x, y| (x - y).abs()).sum()];
            assert_close(&[dot(&left, &right), l1_distance(&left, &right)], &want, 1e-13, "sums");
            let mut sums = left.clone();
            add_scaled(&mut sums, 3.0, &right);
            assert_close(&sums, &each(|x, y| x + 3.0 * y).collect::<Vec<_>>(), 1e-15, "scaled");
        });
    }

    #[test]
    fn cost_rows_match((weights, potential, costs) in row(), inverse_epsilon in 0.1f64..30.0) {
        let difference: Vec<f64> = potential.iter().zip(&costs).map(|(g, c)| g - c).collect();
        let finite = || difference.iter().copied().filter(|x| x.is_finite());
        let least = finite().fold(f64::INFINITY, f64::min);
        let greatest = finite().fold(f64::NEG_INFINITY, f64::max);
        let shift = -greatest.max(-10.0);
        let kernel: Vec<f64> = difference.iter().map(|x| ((x + shift) * inverse_epsilon).exp()).collect();
        let entries: Vec<f64> = kernel.iter().zip(&weights).map(|(k, w)| k * w).collect();
        let cost = entries.iter().zip(&costs).filter(|x| *x.0 > 0.0).map(|(p, c)| p * c).sum();
        let lowered: Vec<f64> = weights.iter().zip(&costs).map(|(w, c)| w.min(c - 0.5)).collect();

        on_every_level(|| {
            let forbids_pairs = costs.contains(&f64::INFINITY);
            let extent = Extent { least, greatest, forbids_pairs, valid: true };
            assert_eq!(difference_extent(&potential, &costs), extent);

            let mut row = weights.clone();
            lower_envelope(&mut row, &costs, 0.5);
            assert_eq!(row, lowered);

            let sums = gibbs_row(&mut row, &weights, &potential, &costs, shift, inverse_epsilon);
            assert_close(&row, &entries, 1e-15, "entry");
            assert_close(&[sums.mass, sums.cost], &[entries.iter().sum(), cost], 1e-13, "sums");

            let mut stored = vec![1.0; costs.len()];
            store_gibbs_row(&mut stored, &potential, &costs, shift, inverse_epsilon);
            for (got, want) in stored.into_iter().zip(&kernel) {
                let want = want * STORED_PEAK.exp();
                assert!(got == 0.0 || got.is_normal());
                assert_close(&[got.into()], &[want], 7e-8 * want + (-STORED_PEAK).exp(), "stored");
            }
        });
    }

    #[test]
    fn the_sweep_matches(
        rows in 1..14usize, vectors in 1..5usize,
        kernel in vec(0.01f32..1.0, 14 * 32), scalings in vec(0.01..1.0, 32), weights in vec(0.0..1.0, 14),
    ) {
        let stride = padded(8 * vectors - 3);
        let (kernel, scalings) = (&kernel[..rows * stride], &scalings[..stride]);
        let entry = |i: usize, j: usize| f64::from(kernel[i * stride + j]);
        let sums: Vec<f64> = (0..rows).map(|i| (0..stride).map(|j| entry(i, j) * scalings[j]).sum()).collect();
        let column = |j| 1.0 + (0..rows).map(|i| entry(i, j) * weights[i] / sums[i]).sum::<f64>();
        on_every_level(|| {
            let (mut row_sums, mut column_sums) = (vec![0.0; rows], vec![1.0; stride]);
            scaling_sweep(kernel, scalings, &weights, 0.0, &mut row_sums, &mut column_sums);
            assert_close(&row_sums, &sums, 1e-13, "row");
            assert_close(&column_sums, &(0..stride).map(column).collect::<Vec<_>>(), 1e-13, "column");
        });
    }

    #[test]
    fn the_softmax_and_its_means_match(
        rows in 0..20usize, count in 1..600usize, dimension in 1..20usize, sparse: bool,
        x in vec(-3.0..3.0, 400), y in vec(-3.0..3.0, 12_000), log_weights in vec(-900f64..-895.0, 600),
    ) {
        let queries = &x[..rows * dimension];
        let lowered = |(j, log): (usize, &f64)| if sparse && j % 61 != 0 { log - 300.0 } else { *log };
        let log_weights: Vec<f64> = log_weights.iter().enumerate().map(lowered).collect();
        let softmax = Softmax::new(&log_weights[..count], dimension, |j, k| y[j * dimension + k]);
        let weight = |query: &[f64], j: usize| -> f64 {
            let distance: f64 = query.iter().zip(&y[j * dimension..]).map(|(x, y)| (x - y).powi(2)).sum();
            (log_weights[j] + 900.0 - 0.7 * distance).exp()
        };
        let (mut want_logs, mut want_means) = (Vec::new(), Vec::new());
        for query in queries.chunks(dimension) {
            let total: f64 = (0..count).map(|j| weight(query, j)).sum();
            want_logs.push(total.ln() - 900.0);
            let mean = |k| (0..count).map(|j| weight(query, j) * y[j * dimension + k]).sum::<f64>();
            want_means.extend((0..dimension).map(|k| mean(k) / total));
        }
        on_every_level(|| {
            let (mut logs, mut means) = (vec![0.0; rows], vec![f64::NAN; queries.len()]);
            softmax.rows(0.7, queries, |index, row| logs[index] = row.log_sum());
            softmax.means(0.7, queries, &mut means);
            assert_close(&logs, &want_logs, 1e-12, "log of the sum");
            assert_close(&means, &want_means, 1e-12, "mean");
        });
    }

    /// Queries lie between two points, however far these are from the rest, so float32 misjudges which
    /// of them is nearer.
    #[test]
    fn screened_means_lose_no_point_that_matters(
        dimension in 8..20usize, decades in 0..11i32, outlier: bool,
        y in vec(-1.0..1.0, 2000), log_weights in vec(-3f64..0.0, 200),
    ) {
        let (scale, mut log_weights) = (10f64.powi(decades), log_weights);
        let mut points: Vec<Vec<f64>> = (0..200)
            .map(|j| (0..dimension).map(|k| scale * y[j / 2 * dimension + k] + (j % 2) as f64).collect())
            .collect();
        if outlier {
            (points[199][0], log_weights[199]) = (1e100, f64::NEG_INFINITY);
        }
        let queries: Vec<f64> = points.iter().step_by(2).take(40).flatten().map(|y| y + 0.3).collect();
        let mut want = Vec::new();
        for query in queries.chunks(dimension) {
            let square = |point: &[f64]| query.iter().zip(point).map(|(x, y)| (x - y).powi(2)).sum::<f64>();
            let weights: Vec<f64> = points.iter().zip(&log_weights).map(|(y, log)| (log - square(y)).exp()).collect();
            let sum = |k: usize| points.iter().zip(&weights).map(|(y, weight)| weight * y[k]).sum::<f64>();
            want.extend((0..dimension).map(|k| sum(k) / weights.iter().sum::<f64>()));
        }
        let softmax = Softmax::new(&log_weights, dimension, |j, k| points[j][k]);
        on_every_level(|| {
            let mut means = vec![f64::NAN; queries.len()];
            softmax.means(1.0, &queries, &mut means);
            assert_close(&means, &want, 1e-14 * scale, "mean");
        });
    }

    #[test]
    fn normals_are_the_box_muller_transform(bits: [u64; NORMAL_RUN]) {
        let unit = |bits: u64| (bits >> 12) as f64 / (1u64 << 52) as f64;
        let mut want = [0.0; NORMAL_RUN];
        for (k, (radial, angular)) in bits[..8].iter().zip(&bits[8..]).enumerate() {
            let radius = (-2.0 * (1.0 - unit(*radial)).ln()).sqrt() * [1.0, -1.0][(radial & 1) as usize];
            let (sine, cosine) = ((unit(*angular) - 0.5) * std::f64::consts::FRAC_PI_2).sin_cos();
            let [first, second] = if angular & 1 == 0 { [sine, cosine] } else { [cosine, sine] };
            (want[k], want[k + 8]) = (radius * first, radius * second);
        }
        on_every_level(|| {
            let mut got = [[0.0; NORMAL_RUN]];
            normals_from_bits(&[bits], &mut got);
            assert_close(&got[0], &want, 4e-15, "normal");
        });
    }

    #[test]
    fn distances_match_far_from_the_origin(
        rows in 0..10usize, count in 1..40usize, dimension in 1..6usize,
        x in vec(1e8..1e8 + 1.0, 50), y in vec(1e8..1e8 + 1.0, 200),
    ) {
        let packed = PackedPoints::new(count, dimension, |j, k| y[j * dimension + k]);
        let term = |i: usize, j: usize, k: usize| f64::powi(x[i * dimension + k] - y[j * dimension + k], 2);
        on_every_level(|| {
            let mut distances = vec![f64::NAN; rows * packed.stride()];
            packed.squared_distances(&x[..rows * dimension], &mut distances);
            for (i, row) in distances.chunks(packed.stride()).enumerate() {
                let want: Vec<f64> = (0..count).map(|j| (0..dimension).map(|k| term(i, j, k)).sum()).collect();
                assert_close(&row[..count], &want, 1e-15, "distance");
            }
        });
    }
}

#[test]
fn pairs_of_runs_are_multiplied() {
    on_every_level(|| {
        let factors: [[f64; 11]; 2] =
            [std::array::from_fn(|k| k as f64), std::array::from_fn(|k| 0.5 - k as f64)];
        let mut products = [[0.0; 11]; 2];
        multiply_pairs(&mut products, &factors, &[[0, 1], [1, 1]]);
        assert!(
            (0..11)
                .all(|k| products.map(|run| run[k]) == factors.map(|run| run[k] * factors[1][k]))
        );
    });
}

#[test]
fn values_out_of_range_saturate() {
    on_every_level(|| {
        let mut values = [f64::NEG_INFINITY, -1e300, EXP_FLOOR - 1.0, f64::NAN, 0.0, f64::INFINITY];
        exp_in_place(&mut values);
        assert_eq!(values[..5], [0.0, 0.0, 0.0, 0.0, 1.0]);
        assert_close(&[values[5].ln()], &[709.0], 1e-12, "ceiling");

        let mut values = [0.0, 1.0, f64::INFINITY];
        log_in_place(&mut values);
        assert_close(&values, &[f64::MIN_POSITIVE.ln(), 0.0, f64::MAX.ln()], 1e-12, "log");
    });
}

#[test]
fn a_bad_cost_is_seen_in_every_lane() {
    on_every_level(|| {
        for (at, bad) in (0..11).flat_map(|at| [(at, f64::NAN), (at, f64::NEG_INFINITY)]) {
            let mut costs = [1.0; 11];
            costs[at] = bad;
            assert!(!difference_extent(&[f64::NEG_INFINITY; 11], &costs).valid);
        }
    });
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn the_float32_sweep_is_near_the_exact_one(rows in 1..150usize, logs in vec(-170.0..0.0f64, 150 * 32), powers in vec(-14.0..-2.0f64, 32)) {
        let peak = |at: usize| if at % 32 == at / 32 % 32 { 0.0 } else { logs[at] };
        let kernel: Vec<f32> = (0..rows * 32).map(|at| (peak(at) + STORED_PEAK).exp() as f32).collect();
        let (mut scalings, weights) = (Vec::from_iter(powers.iter().map(|power| 10f64.powf(*power))), vec![1.0 / 150.0; rows]);
        on_every_level(|| {
            let [mut want, mut got] = [(); 2].map(|()| (vec![0.0; rows], vec![0.0; 32]));
            scaling_sweep(&kernel, &scalings, &weights, 0.3, &mut want.0, &mut want.1);
            assert!(float32_sweep(&kernel, &scalings, &weights, 0.3, &mut got.0, &mut got.1));
            assert!(got.0.iter().zip(&want.0).all(|(got, want)| (got / want - 1.0).abs() < 1e-6));
            let masses = |sums: &[f64]| Vec::from_iter(sums.iter().zip(&scalings).map(|(sum, scaling)| sum * scaling));
            let total: f64 = want.0.iter().map(|sum| (sum / STORED_PEAK.exp()).powf(0.3) / 150.0).sum();
            assert_close(&[masses(&want.1).iter().sum()], &[total], 1e-13 * total, "mass");
            assert!(l1_distance(&masses(&got.1), &masses(&want.1)) < 1e-6 * total);
        });
        scalings[3] = 1e-20;
        prop_assert!(!float32_sweep(&kernel, &scalings, &weights, 0.0, &mut vec![0.0; rows], &mut [0.0; 32]));
    }

    #[test]
    fn a_few_vectors_are_multiplied_combined_and_solved_for(count in 1..=FEW, entries in vec(-1.0..1.0, FEW * 32), factors in vec(-1.0..1.0, FEW)) {
        let rows = &entries[..count * 32];
        on_every_level(|| {
            let mut sum = vec![0.0; 32];
            add_combination(&mut sum, &factors, rows);
            let gram: Vec<_> = rows.chunks(32).map(|row| few_dots(rows, row)).collect();
            assert_close(&[gram[0][count - 1]], &[dot(&rows[..32], &rows[(count - 1) * 32..])], 1e-13, "product");
            assert_close(&solve_few(gram, few_dots(rows, &sum))[..count], &factors[..count], 1e-10, "factor");
        });
    }

    #[test]
    fn marks_and_float32_products_match(count in 1..150usize, rows in 1..7usize, values in vec(-1.0..1.0f64, 450), least in -1.0..1.0) {
        let (potential, costs, x) = (&values[..count], &values[150..][..count], |point: usize, axis: usize| values[3 * point + axis] as f32);
        let vectors = Float32Vectors::new(potential.to_vec(), 3, x);
        on_every_level(|| {
            let mut marks = Marks::new(count);
            marks.add_above(potential, costs, least);
            assert_eq!(marks.take(), Vec::from_iter((0..count).filter(|&j| potential[j] - costs[j] > least)));
            assert_eq!(greatest_difference(potential, costs), difference_extent(potential, costs).greatest);
            let mut products = vec![0.0; rows * vectors.stride()];
            vectors.products(0..vectors.stride(), &values[..rows], x, -2.0, &mut products);
            for (i, row) in products.chunks(vectors.stride()).enumerate() {
                let want = |j| values[i] + potential[j] - 2.0 * (0..3).map(|axis| f64::from(x(i, axis) * x(j, axis))).sum::<f64>();
                assert_close(&row[..count], &Vec::from_iter((0..count).map(want)), 1e-5, "product");
            }
        });
    }
}

#[test]
fn the_mean_of_no_points_is_nan() {
    for dimension in [1, 4, 9] {
        let (queries, mut means) = (vec![0.0; dimension], vec![0.0; dimension]);
        Softmax::new(&[], dimension, |_, _| 0.0).means(1.0, &queries, &mut means);
        assert!(means.iter().all(|mean| mean.is_nan()), "{means:?}");
    }
}
