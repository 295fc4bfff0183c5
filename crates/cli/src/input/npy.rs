//! NumPy's `.npy` files.

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, NpyFile, Order, TypeChar};
use sinkbridge::faer::{Mat, MatRef};

/// Reads a matrix of real numbers. A vector is a column: points of dimension 1.
pub(super) fn read(bytes: &[u8]) -> Result<Mat<f64>> {
    let file = NpyFile::new(bytes).context("it is not a .npy file")?;
    let (rows, columns) = match *file.shape() {
        [rows] => (rows, 1),
        [rows, columns] => (rows, columns),
        ref shape => bail!("its shape is {shape:?}, but must be (points, dimension)"),
    };
    ensure!(rows > 0 && columns > 0, "it holds no points");
    let DType::Plain(element) = file.dtype() else { bail!("it holds records, not numbers") };
    let needed = u128::from(rows) * u128::from(columns);
    ensure!(
        needed.saturating_mul(element.size_field().max(1).into()) < bytes.len() as u128,
        "it is cut short: its header promises {rows} × {columns} numbers"
    );

    let order = file.order();
    macro_rules! read_as {
        ($type:ty) => {
            file.into_vec::<$type>().map(|values| values.into_iter().map(|x| x as f64).collect())
        };
    }
    let values: Vec<f64> = match (element.type_char(), element.size_field()) {
        (TypeChar::Float, 8) => file.into_vec(),
        (TypeChar::Float, 4) => read_as!(f32),
        (TypeChar::Int, 8) => read_as!(i64),
        (TypeChar::Int, 4) => read_as!(i32),
        (TypeChar::Int, 2) => read_as!(i16),
        (TypeChar::Int, 1) => read_as!(i8),
        (TypeChar::Uint, 8) => read_as!(u64),
        (TypeChar::Uint, 4) => read_as!(u32),
        (TypeChar::Uint, 2) => read_as!(u16),
        (TypeChar::Uint, 1) => read_as!(u8),
        _ => bail!("its type is {element}, but must be float32, float64 or an integer type"),
    }
    .context("it is cut short")?;

    let (rows, columns) = (rows as usize, columns as usize);
    let points = match order {
        Order::C => MatRef::from_row_major_slice(&values, rows, columns),
        Order::Fortran => MatRef::from_column_major_slice(&values, rows, columns),
    };
    let entries = sinkbridge::kernels::Position::of_matrix(points);
    sinkbridge::kernels::Error::check_values("the entry ", entries, "finite", f64::is_finite)?;
    Ok(points.to_owned())
}
