//! Point clouds, arrays, tables, pictures and models from files.

mod array;
mod axis;
mod cloud;
#[cfg(test)]
mod fuzz;
mod header;
pub(crate) mod long_form;
pub(crate) mod model;
mod names;
mod npy;
mod number;
pub(crate) mod picture;
mod plain;
mod records;
mod runs;
mod separator;
mod source;
mod table;

pub(crate) use array::Array;
pub(crate) use axis::Axis;
pub(crate) use cloud::{Cloud, Description, column_names, read_all, read_by_time, read_pair};
pub(crate) use names::{check_legible, same_name};
pub(crate) use number::is_number;
pub(crate) use source::{Kind, Source, check_room, has_extension, is_standard_input, name_of};

/// The flags that settle how a text file is written.
#[derive(Clone, Default, clap::Args)]
pub(crate) struct Layout {
    /// The columns to use, by their names in the header [default: all that hold numbers]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    columns: Vec<String>,
    /// The column that holds the weight of each point [default: equal weights]
    #[arg(long, value_name = "NAME")]
    weights: Option<String>,
    /// The column that holds the label of each row [default: the first one of text]
    #[arg(long, value_name = "NAME")]
    pub(crate) label: Option<String>,
    /// Whether the first row of a table holds names [default: told from the file]
    #[arg(long, value_name = "yes|no", hide_possible_values = true)]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    header: Option<bool>,
    /// The decimal mark [default: told from the file]
    #[arg(long, value_name = "MARK")]
    decimal: Option<number::DecimalMark>,
    /// More columns of numbers that are not coordinates.
    #[arg(skip)]
    pub(crate) extras: Vec<String>,
    /// Whether another file is to be matched with the rows of this one.
    #[arg(skip)]
    pub(crate) keeps_index: bool,
}

/// Fails if any of these `columns` is asked of a file that names none.
fn check_has_names<'a>(
    source: &Source,
    mut columns: impl Iterator<Item = &'a String>,
) -> anyhow::Result<()> {
    match columns.next().filter(|_| source.kind != Kind::Text) {
        Some(name) => {
            anyhow::bail!("it is no text table, so it has no named columns, such as {name:?}")
        }
        None => Ok(()),
    }
}
