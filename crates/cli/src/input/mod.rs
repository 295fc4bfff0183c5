//! Point clouds and models from files.

mod header;
pub(crate) mod model;
mod npy;
mod number;
mod records;
mod table;

use std::fmt;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use sinkbridge::faer::Mat;

/// The flags that settle what a text file leaves open.
#[derive(clap::Args)]
pub(crate) struct Layout {
    /// The columns to use, by their names in the header [default: all that hold numbers]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    columns: Vec<String>,
    /// Whether the first row of a table holds names [default: told from the file]
    #[arg(long, value_name = "yes|no", hide_possible_values = true)]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    header: Option<bool>,
    /// The decimal mark [default: told from the file]
    #[arg(long, value_name = "MARK")]
    decimal: Option<number::DecimalMark>,
}

pub(crate) struct Cloud {
    /// A point in each row.
    pub(crate) points: Mat<f64>,
    /// The names of the columns of `points`. It is empty if the file gives none.
    names: Vec<String>,
    /// The columns of labels or row numbers that were left out.
    ignored: Vec<String>,
}

/// What was read, for the report.
#[derive(Serialize)]
pub(crate) struct Description {
    points: usize,
    dimension: usize,
    columns: Vec<String>,
    ignored_columns: Vec<String>,
}

/// Reads two clouds of one dimension, with the columns of the second in the order of the first.
pub(crate) fn read_pair(source: &Path, target: &Path, layout: &Layout) -> Result<[Cloud; 2]> {
    let (first, mut second) = (read(source, layout)?, read(target, layout)?);
    second.align_with(&first).with_context(|| {
        let (source, target) = (source.display(), target.display());
        format!(
            "the columns of {source} ({}) and {target} ({}) differ",
            first.describe(),
            second.describe()
        )
    })?;
    Ok([first, second])
}

fn read(path: &Path, layout: &Layout) -> Result<Cloud> {
    let read = || {
        let bytes = std::fs::read(path)?;
        let is_npy =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"));
        let cloud = if is_npy {
            ensure!(layout.columns.is_empty(), "--columns needs names, which a .npy file lacks");
            Cloud { points: npy::read(&bytes)?, names: Vec::new(), ignored: Vec::new() }
        } else {
            table::read(&records::read(&bytes, layout.decimal)?, layout)?
        };
        ensure!(cloud.points.nrows() > 0 && cloud.points.ncols() > 0, "it holds no points");
        Ok(cloud)
    };
    read().with_context(|| path.display().to_string())
}

/// The text of a file, with each line ended by a line feed.
fn decode(bytes: &[u8]) -> Result<String> {
    let mut decoded = Vec::new();
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .build(bytes)
        .read_to_end(&mut decoded)?;
    ensure!(
        !decoded.contains(&0),
        "it is not text; save it as UTF-8, or as .npy if it is an array"
    );
    Ok(String::from_utf8_lossy(&decoded).replace("\r\n", "\n").replace('\r', "\n"))
}

fn same_name(first: &str, second: &str) -> bool {
    first.trim().to_lowercase() == second.trim().to_lowercase()
}

impl Cloud {
    pub(crate) fn describe(&self) -> Description {
        let (points, dimension) = self.points.shape();
        Description {
            points,
            dimension,
            columns: self.names.clone(),
            ignored_columns: self.ignored.clone(),
        }
    }

    /// Orders the columns by name, or leaves them by position if the two clouds share no name.
    fn align_with(&mut self, other: &Self) -> Result<()> {
        ensure!(self.points.ncols() == other.points.ncols(), "both need the same number");
        let place = |name: &String| self.names.iter().position(|own| same_name(own, name));
        let places: Vec<Option<usize>> = other.names.iter().map(place).collect();
        let in_place = self.names.iter().zip(&other.names).all(|(own, name)| same_name(own, name));
        if in_place || places.iter().all(Option::is_none) {
            return Ok(());
        }
        let order: Vec<usize> = places.into_iter().flatten().collect();
        if !(0..self.names.len()).all(|column| order.contains(&column)) {
            bail!("some names match and some do not; choose with --columns, or rename them");
        }
        self.points =
            Mat::from_fn(self.points.nrows(), order.len(), |i, j| self.points[(i, order[j])]);
        self.names = order.iter().map(|&column| self.names[column].clone()).collect();
        Ok(())
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 8;

        // Escaped, so that a name cannot drive the terminal.
        let list = |names: &[String]| {
            let shown = names.iter().take(SHOWN).map(|name| name.escape_debug().to_string());
            let rest = (names.len() > SHOWN).then(|| format!("and {} more", names.len() - SHOWN));
            shown.chain(rest).collect::<Vec<_>>().join(", ")
        };
        write!(f, "{} points of dimension {}", self.points, self.dimension)?;
        if !self.columns.is_empty() {
            write!(f, ": {}", list(&self.columns))?;
        }
        if !self.ignored_columns.is_empty() {
            write!(f, "; ignored: {}", list(&self.ignored_columns))?;
        }
        Ok(())
    }
}
