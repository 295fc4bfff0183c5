//! Files of paths.

use std::io::Write;

use anyhow::Result;
use sinkbridge::sde::Paths;

use crate::output::{Format, as_text, coordinate_names, table_writer, write_array};

/// An array is of paths by times by coordinates. A table has a row for each path and time.
pub(super) fn write(
    file: &mut dyn Write,
    format: Format,
    paths: Paths,
    times: &[f64],
    names: &[String],
) -> Result<()> {
    let shape = paths.shape();
    let Format::Table(separator) = format else {
        return write_array(file, &shape, paths.into_values());
    };
    let mut writer = table_writer(file, separator);
    let names = coordinate_names(names, shape[2]).into_iter().map(|name| as_text(&name));
    writer.write_record(["path".to_owned(), "time".to_owned()].into_iter().chain(names))?;
    for (row, point) in paths.into_values().chunks(shape[2]).enumerate() {
        writer.serialize((row / times.len(), times[row % times.len()], point))?;
    }
    Ok(writer.flush()?)
}
