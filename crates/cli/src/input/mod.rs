//! Point clouds, tables and models from files.

mod header;
pub(crate) mod long_form;
pub(crate) mod model;
mod npy;
mod number;
mod records;
mod table;

use std::fmt;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
pub(crate) use number::is_number;
use serde::Serialize;
use sinkbridge::faer::Mat;
use unicode_normalization::UnicodeNormalization;

/// The flags that settle what a text file leaves open.
#[derive(Clone, clap::Args)]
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
    /// The columns that are not coordinates: one of labels, and some of numbers.
    #[arg(skip)]
    pub(crate) label: Option<String>,
    #[arg(skip)]
    pub(crate) extras: Vec<String>,
}

pub(crate) struct Cloud {
    /// A point in each row.
    pub(crate) points: Mat<f64>,
    /// The names of the columns of `points`. It is empty if the file gives none.
    pub(crate) names: Vec<String>,
    /// The line of each point, its label if the layout names a column of them, and its extras.
    pub(crate) lines: Vec<usize>,
    pub(crate) labels: Vec<String>,
    pub(crate) extras: Vec<Vec<f64>>,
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

/// Reads clouds of one dimension, with the columns of each in the order of the first.
pub(crate) fn read_all(paths: &[impl AsRef<Path>], layout: &Layout) -> Result<Vec<Cloud>> {
    let mut clouds: Vec<Cloud> = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        let mut cloud = read(path, layout)?;
        // Against the first that has names, so that a file without any does not hide their order.
        let named = clouds.iter().position(|earlier| !earlier.names.is_empty()).unwrap_or(0);
        if let Some(model) = clouds.get(named) {
            cloud.align_with(model).with_context(|| {
                let (first, second) = (paths[named].as_ref().display(), path.display());
                format!(
                    "the columns of {first} ({}) and {second} ({}) differ",
                    model.describe(),
                    cloud.describe()
                )
            })?;
        }
        clouds.push(cloud);
    }
    Ok(clouds)
}

/// As [`read_all`], for two.
pub(crate) fn read_pair(source: &Path, target: &Path, layout: &Layout) -> Result<[Cloud; 2]> {
    read_all(&[source, target], layout)?.try_into().ok().context("two files were not read")
}

/// Splits one table by its column `name`, into the times that it holds and a cloud for each.
pub(crate) fn read_by_time(
    path: &Path,
    name: &str,
    layout: &Layout,
) -> Result<(Vec<f64>, Vec<Cloud>)> {
    let mut layout = layout.clone();
    layout.extras.push(name.to_owned());
    let mut cloud = read(path, &layout)?;
    // Adding 0 makes one time of −0 and 0.
    let times = Vec::from_iter(cloud.extras.pop().into_iter().flatten().map(|time| time + 0.0));
    let mut order = Vec::from_iter(0..times.len());
    order.sort_by(|&x, &y| times[x].total_cmp(&times[y]));
    let snapshot = |rows: &[usize]| {
        let part = Cloud {
            points: Mat::from_fn(rows.len(), cloud.points.ncols(), |i, j| {
                cloud.points[(rows[i], j)]
            }),
            names: cloud.names.clone(),
            lines: picked(&cloud.lines, rows),
            labels: picked(&cloud.labels, rows),
            extras: cloud.extras.iter().map(|values| picked(values, rows)).collect(),
            ignored: cloud.ignored.clone(),
        };
        (times[rows[0]], part)
    };
    Ok(order.chunk_by(|&x, &y| times[x] == times[y]).map(snapshot).unzip())
}

/// Those at `rows`, if there are any.
fn picked<T: Clone>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().filter_map(|&row| values.get(row).cloned()).collect()
}

fn read(path: &Path, layout: &Layout) -> Result<Cloud> {
    let read = || {
        let bytes = std::fs::read(path)?;
        let cloud = if has_extension(path, "npy") {
            ensure!(layout.columns.is_empty(), "--columns needs names, which a .npy file lacks");
            ensure!(
                layout.label.is_none() && layout.extras.is_empty(),
                "a .npy file has no named columns"
            );
            let (names, lines, labels, extras, ignored) = <_>::default();
            Cloud { points: npy::read(&bytes)?, names, lines, labels, extras, ignored }
        } else {
            table::read(&records::read(&bytes, layout.decimal)?.0, layout)?
        };
        ensure!(cloud.points.nrows() > 0, "it holds no points");
        ensure!(cloud.points.ncols() > 0, "it holds no points, since it has no coordinates");
        Ok(cloud)
    };
    read().with_context(|| path.display().to_string())
}

/// Whether `path` ends in this `extension`, whatever the letter case.
pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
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

pub(crate) fn same_name(first: &str, second: &str) -> bool {
    first.trim().to_lowercase().nfc().eq(second.trim().to_lowercase().nfc())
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
