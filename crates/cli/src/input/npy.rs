//! NumPy's `.npy` files.

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, NpyFile, Order, TypeChar};

use super::{Array, check_room};

/// NumPy's own limit on a header.
const LONGEST_HEADER: usize = 10_000;

/// Reads an array of real numbers.
pub(super) fn read(bytes: &[u8]) -> Result<Array> {
    check_header(bytes)?;
    let file = NpyFile::new(bytes).context("its header is damaged")?;
    let DType::Plain(element) = file.dtype() else { bail!("it holds records, not numbers") };
    let count = file.shape().iter().fold(1u128, |count, &side| count.saturating_mul(side.into()));
    ensure!(count > 0, "it holds no numbers");
    ensure!(
        count.saturating_mul(element.size_field().max(1).into()) < bytes.len() as u128,
        "it is cut short: its header promises the shape {:?}, which cannot fit its {} bytes; save it again",
        file.shape(),
        bytes.len()
    );
    check_room("reading it", 16 * count as usize, "use a part of it")?;

    let shape = Vec::from_iter(file.shape().iter().map(|&side| side as usize));
    let (order, mut values) = (file.order(), Vec::with_capacity(count as usize));
    macro_rules! read_as {
        ($type:ty) => {
            read_as!($type, |value| value as f64)
        };
        ($type:ty, $convert:expr) => {
            (file.data::<$type>()?)
                .try_for_each(|value| value.map($convert).map(|x| values.push(x)))
        };
    }
    match (element.type_char(), element.size_field()) {
        (TypeChar::Float, 8) => read_as!(f64, f64::from),
        (TypeChar::Float, 4) => read_as!(f32),
        (TypeChar::Float, 2) => read_as!(npyz::half::f16, f64::from),
        (TypeChar::Int, 8) => read_as!(i64),
        (TypeChar::Int, 4) => read_as!(i32),
        (TypeChar::Int, 2) => read_as!(i16),
        (TypeChar::Int, 1) => read_as!(i8),
        (TypeChar::Uint, 8) => read_as!(u64),
        (TypeChar::Uint, 4) => read_as!(u32),
        (TypeChar::Uint, 2) => read_as!(u16),
        (TypeChar::Uint, 1) => read_as!(u8),
        (TypeChar::Bool, 1) => read_as!(bool, f64::from),
        // The file does not say which of several layouts a long double has.
        _ => bail!(
            "its type is {element}, but must be real and of at most 64 bits; save it as float64"
        ),
    }
    .context("it is cut short or damaged")?;

    if order == Order::Fortran {
        let place = |cell: usize| {
            let step = |(place, rest), side: &usize| (place * side + rest % side, rest / side);
            shape.iter().rev().fold((0, cell), step).0
        };
        values = (0..values.len()).map(|cell| values[place(cell)]).collect();
    }
    Ok(Array::unlabelled(shape, values))
}

/// The parser allocates whatever length a header claims, and recurses into each bracket.
fn check_header(bytes: &[u8]) -> Result<()> {
    let (length, rest) = match bytes.get(6..).unwrap_or_default() {
        [1, _, a, b, rest @ ..] => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        [_, _, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => bail!("it is cut short"),
    };
    ensure!(
        length as usize <= LONGEST_HEADER,
        "its header claims {length} bytes, and the limit is {LONGEST_HEADER}; save it again as a plain array"
    );
    let header = rest.get(..length as usize).context("it is cut short")?;
    // A plain array has one for the dictionary and one for the shape.
    let brackets = header.iter().filter(|byte| b"{[(".contains(byte)).count();
    ensure!(brackets <= 2, "it holds records, not numbers; save it as a plain array");
    Ok(())
}
