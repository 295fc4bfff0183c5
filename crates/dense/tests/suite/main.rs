//! Products, factorisations and solves, against the matrices that they must rebuild.
#![cfg(test)]

use faer::{Mat, Par, Scale, mat};
use proptest::prelude::*;
use sinkbridge_dense::{self as dense, Factor, Fault, Lu};
use sinkbridge_golden::algebra::identity;
use sinkbridge_golden::matrices::*;
use sinkbridge_golden::seeded;

/// Sizes on both sides of each switch from plain loops to blocked routines.
fn size() -> impl Strategy<Value = usize> {
    prop_oneof![1..6usize, 15..40usize]
}

fn factor(matrix: &Matrix) -> Result<Factor, Fault> {
    Factor::new("m", matrix.as_ref(), Par::Seq).map_err(|error| error.fault)
}

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    fn decompositions_rebuild_the_matrix(
        matrix in (size(), size()).prop_flat_map(|(rows, columns)| uniform(rows, columns)),
        unit in scales(1, 250.0),
    ) {
        let gram = dense::gram(matrix.as_ref(), Par::Seq);
        assert_near(&gram, &(&matrix * matrix.transpose()), 1e-14);
        let (matrix, gram) = (matrix * Scale(unit[0]), gram * Scale(unit[0]));
        let rank = matrix.nrows().min(matrix.ncols());

        let (qr, order) = dense::pivoted_qr(matrix.as_ref());
        let ordered = Mat::from_fn(matrix.nrows(), order.len(), |i, k| matrix[(i, order[k])]);
        assert_near(&(&qr.orthonormal * &qr.triangular), &ordered, 1e-13);
        let qr = dense::thin_qr(matrix.as_ref(), Par::Seq);
        assert_near(&(&qr.orthonormal * &qr.triangular), &matrix, 1e-13);
        assert_near(&(qr.orthonormal.transpose() * &qr.orthonormal), &identity(rank), 1e-13);

        for svd in [dense::svd("m", matrix.as_ref(), Par::Seq), dense::graded_svd("m", matrix.as_ref())] {
            let svd = svd.unwrap();
            let (left, right) = (svd.left.subcols(0, rank), svd.right.subcols(0, rank));
            assert_near(&(left * diagonal(&svd.values) * right.transpose()), &matrix, 1e-13);
            assert_near(&(&svd.left * svd.left.transpose()), &identity(matrix.nrows()), 1e-13);
            assert_near(&(&svd.right * svd.right.transpose()), &identity(matrix.ncols()), 1e-13);
            prop_assert!(svd.values.iter().rev().is_sorted());
        }

        let eigen = dense::symmetric_eigen("m", gram.as_ref(), Par::Seq).unwrap();
        assert_near(&(&eigen.vectors * diagonal(&eigen.values) * eigen.vectors.transpose()), &gram, 1e-13);
        prop_assert!(eigen.values.is_sorted());
    }

    #[test]
    fn a_triangular_factor_has_the_products_of_its_matrix(
        (tall, mixing) in (prop_oneof![1..60usize, 500..700usize], size(), size())
            .prop_flat_map(|(rows, rank, columns)| (uniform(rows, rank), uniform(rank, columns))),
    ) {
        let matrix = tall * mixing;
        let factor = dense::triangular_factor(matrix.as_ref());
        assert_near(&(factor.transpose() * &factor), &(matrix.transpose() * &matrix), 1e-11);
    }

    #[test]
    fn solves_invert_products((matrix, want) in size().prop_flat_map(|n| (definite(n, 1.0), uniform(n, 3)))) {
        let lower = dense::cholesky(matrix.as_ref(), Par::Seq).unwrap();
        let half = dense::solve_lower(lower.as_ref(), (&matrix * &want).as_ref(), Par::Seq);
        assert_near(&dense::solve_upper(lower.transpose(), half.as_ref(), Par::Seq), &want, 1e-12);
        let reversed = matrix.reverse_rows().to_owned();
        let right = &reversed * &want;
        assert_near(&Lu::new(reversed, Par::Seq).unwrap().solve(right.as_ref(), Par::Seq), &want, 1e-12);
    }

    #[test]
    fn a_factor_is_accurate_in_every_unit(
        (matrix, units) in size().prop_flat_map(|n| (semi_definite(n), scales(n, 60.0))),
    ) {
        let scaled = diagonal(&units) * &matrix * diagonal(&units);
        let found = factor(&scaled).unwrap();
        let root = Mat::from_fn(units.len(), units.len(), |i, j| found.matrix()[(i, j)] / units[i]);
        assert_near(&(&root * root.transpose()), &matrix, 1e-13);
    }
}

#[test]
fn definiteness_does_not_depend_on_units() {
    assert!(factor(&diagonal(&[1.0, 1e-20])).unwrap().is_definite());
    assert!(!factor(&diagonal(&[1.0, 0.0])).unwrap().is_definite());
    assert!(!factor(&mat![[0.1, 0.3], [0.3, 0.9]]).unwrap().is_definite());
    for bad in
        [diagonal(&[1.0, -1e-13]), mat![[1.0, 2e-6], [2e-6, 1e-12]], mat![[1.0, 1e-6], [1e-6, 0.0]]]
    {
        assert!(matches!(factor(&bad), Err(Fault::IndefiniteEntry { .. })));
    }
    let frustrated = Mat::from_fn(3, 3, |i, j| if i == j { 1.0 } else { -0.9 });
    assert!(
        matches!(factor(&frustrated), Err(Fault::Indefinite { eigenvalue }) if (eigenvalue + 0.8).abs() < 1e-14)
    );
    assert!(matches!(factor(&mat![[1.0, 1e-13], [2e-13, 1e-20]]), Err(Fault::NotSymmetric { .. })));
    assert!(factor(&mat![[1.0, 1e-15], [2e-15, 1.0]]).is_ok());
}

#[test]
fn the_rounding_of_the_largest_entry_counts_as_zero() {
    for noisy in [
        diagonal(&[-1e-17, 1.0]),
        mat![[0.0, 1e-17], [1e-17, 1.0]],
        mat![[1e-33, 2e-16], [1e-16, 1.0]],
        mat![[1.0, 2e-10], [2e-10, 1e-20]],
    ] {
        let found = factor(&noisy).unwrap();
        assert!(!found.is_definite());
        assert_near(&dense::gram(found.matrix(), Par::Seq), &noisy, 1e-15);
    }
    let small = factor(&diagonal(&[1.0, 1e-20, -1e-17])).unwrap();
    assert!((small.matrix().row(1).norm_l2() - 1e-10).abs() < 1e-25);
}

#[test]
fn a_graded_matrix_keeps_its_small_singular_values() {
    let matrix = diagonal(&[1e-20, 1.0]) * mat![[1.0, 2.0], [3.0, 1.0]] * diagonal(&[1.0, 1e20]);
    let values = dense::graded_svd("m", matrix.as_ref()).unwrap().values;
    assert!((values[0] * values[1] - 5.0).abs() < 1e-14);
}

#[test]
fn qr_keeps_the_identity_under_a_huge_block() {
    let size = 20;
    let stack =
        Mat::from_fn(size + 1, size, |i, j| if i == 0 { 1e18 } else { f64::from(i == j + 1) });
    let triangular = dense::thin_qr(stack.as_ref(), Par::Seq).triangular;
    // det(I + c²11') = 1 + nc².
    let determinant: f64 = (0..size).map(|i| triangular[(i, i)].powi(2)).product();
    assert!((determinant / 2e37 - 1.0).abs() < 1e-12);
}

#[test]
fn qr_of_a_large_matrix_of_rank_one_stays_finite() {
    // What is left of each column is rounding error, and shrinks until it underflows.
    let ones = Mat::full(130, 130, 1.0);
    let qr = dense::thin_qr(ones.as_ref(), Par::Seq);
    assert_near(&(&qr.orthonormal * &qr.triangular), &ones, 1e-12);
    assert_near(&(qr.orthonormal.transpose() * &qr.orthonormal), &identity(130), 1e-12);
}
