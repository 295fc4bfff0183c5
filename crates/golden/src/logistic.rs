use std::path::Path;

use faer::linalg::matmul::matmul;
use faer::{Accum, Col, ColMut, ColRef, Mat, Par};

/// The posterior of a logistic regression, under a standard normal prior.
#[derive(Debug)]
pub struct Logistic {
    /// Each row times +1 or −1, by its label.
    signed: Mat<f64>,
}

impl Logistic {
    /// For the rows of `features`, which are standardised and given a last entry of 1.
    pub fn new(features: &Mat<f64>, labels: &[bool]) -> Self {
        let (rows, columns) = features.shape();
        let mut signed = Mat::ones(rows, columns + 1);
        for (j, column) in features.col_iter().enumerate() {
            let offsets = column - Col::full(rows, column.sum() / rows as f64);
            signed.col_mut(j).copy_from(&offsets * ((rows as f64).sqrt() / offsets.norm_l2()));
        }
        for (mut row, _) in signed.row_iter_mut().zip(labels).filter(|row| !row.1) {
            row *= -1.0;
        }
        Self { signed }
    }

    /// For `logistic_german_credit.csv` in the folder `data`: a header, and the label last.
    pub fn german_credit(data: &Path) -> std::io::Result<Self> {
        let rows = crate::read_rows(&data.join("logistic_german_credit.csv"))?;
        let last = rows[0].len() - 1;
        let labels: Vec<bool> = rows.iter().map(|row| row[last] == 1.0).collect();
        Ok(Self::new(&Mat::from_fn(rows.len(), last, |i, j| rows[i][j]), &labels))
    }

    /// The number of coefficients.
    pub fn dimension(&self) -> usize {
        self.signed.ncols()
    }

    /// Minus the log-density at `point`, whose gradient is written to `gradient`.
    pub fn potential(&self, point: &[f64], gradient: &mut [f64]) -> f64 {
        gradient.copy_from_slice(point);
        let (point, mut margins) =
            (ColRef::from_slice(point), Col::<f64>::zeros(self.signed.nrows()));
        matmul(&mut margins, Accum::Replace, &self.signed, point, 1.0, Par::Seq);
        let mut value = 0.5 * point.squared_norm_l2();
        for margin in margins.iter_mut() {
            let odds = (-margin.abs()).exp();
            value += odds.ln_1p() - margin.min(0.0);
            *margin = if *margin > 0.0 { odds } else { 1.0 } / (1.0 + odds);
        }
        matmul(
            ColMut::from_slice_mut(gradient),
            Accum::Add,
            self.signed.transpose(),
            &margins,
            -1.0,
            Par::Seq,
        );
        value
    }
}
