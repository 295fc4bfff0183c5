//! Files of paths.

use std::io::Write;
use std::path::Path;

use anyhow::{Result, bail};
use npyz::WriterBuilder;
use sinkbridge::sde::Paths;

use crate::input::has_extension;
use crate::output::{as_text, separator_of};

#[derive(Clone, Copy)]
pub(super) enum Format {
    /// An array of paths by times by coordinates.
    Npy,
    /// A row for each path and time, with this separator.
    Table(u8),
}

impl Format {
    pub(super) fn of(path: &Path) -> Result<Self> {
        match separator_of(path) {
            Some(separator) => Ok(Self::Table(separator)),
            None if has_extension(path, "npy") => Ok(Self::Npy),
            None => bail!("{}: the output must end in .csv, .tsv or .npy", path.display()),
        }
    }

    /// The coordinates have these `names`, if there are any.
    pub(super) fn write(
        self,
        file: &mut dyn Write,
        paths: Paths,
        times: &[f64],
        names: &[String],
    ) -> Result<()> {
        let shape = paths.shape();
        let Self::Table(separator) = self else {
            let options =
                npyz::WriteOptions::new().default_dtype().shape(&shape.map(|side| side as u64));
            let mut writer = options.writer(file).begin_nd()?;
            writer.extend(paths.into_values())?;
            return Ok(writer.finish()?);
        };
        let mut writer =
            csv::WriterBuilder::new().delimiter(separator).has_headers(false).from_writer(file);
        let name =
            |axis: usize| names.get(axis).map_or(format!("x{}", axis + 1), |name| as_text(name));
        writer.write_record(
            ["path".to_owned(), "time".to_owned()].into_iter().chain((0..shape[2]).map(name)),
        )?;
        for (row, point) in paths.into_values().chunks(shape[2]).enumerate() {
            writer.serialize((row / times.len(), times[row % times.len()], point))?;
        }
        Ok(writer.flush()?)
    }
}
