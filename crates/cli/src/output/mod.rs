//! Results, on standard output and in files.

mod files;
mod sink;

use std::io::{BufWriter, Stdout, Write};

use anyhow::{Context, Result};
pub(crate) use files::{NUMBERS, PLOT, TABLE, check_destinations, check_extension, write_file};
use serde::Serialize;
pub(crate) use sink::{Sink, as_text, coordinate_names};

/// A title and its text, which may have several lines.
pub(crate) type Line = (&'static str, String);

/// Prints `report` as one JSON object if `json` is set, and else the `summary`, with its texts aligned. A line
/// with no text is left out.
pub(crate) fn print(json: bool, report: &impl Serialize, summary: &[Line]) -> Result<()> {
    let write = |mut out: BufWriter<Stdout>| {
        if json {
            serde_json::to_writer(&mut out, report)?;
            writeln!(out)?;
            return out.flush();
        }
        let lines = summary.iter().filter(|(_, text)| !text.is_empty());
        let width = lines.clone().map(|(title, _)| title.len()).max().unwrap_or(0) + 2;
        for (title, text) in lines {
            writeln!(out, "{title:<width$}{}", text.replace('\n', &format!("\n{:width$}", "")))?;
        }
        out.flush()
    };
    write(BufWriter::new(std::io::stdout())).context("cannot write the result")
}

/// One text with a line for each of `items`.
pub(crate) fn lines(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join("\n")
}

/// `value` to seven significant digits.
pub(crate) fn figure(value: f64) -> String {
    if (1e-4..1e7).contains(&value.abs()) {
        let decimals = (6.0 - value.abs().log10().floor()) as usize;
        format!("{value:.decimals$}")
    } else if value == 0.0 {
        "0".to_owned()
    } else {
        format!("{value:.6e}")
    }
}

pub(crate) fn error_beside(error: f64, tolerance: f64) -> String {
    format!("{error:.1e} (tolerance {tolerance:e})")
}

pub(crate) fn rows(matrix: sinkbridge::faer::MatRef<'_, f64>) -> Vec<Vec<f64>> {
    matrix.row_iter().map(|row| row.iter().copied().collect()).collect()
}

/// The top left corner of a matrix, given by its `rows`, in aligned columns.
pub(crate) fn table(rows: &[Vec<f64>]) -> String {
    /// Six columns of figures fit a terminal.
    const SHOWN: usize = 6;

    let line = |row: &Vec<f64>| {
        let cells: String =
            row.iter().take(SHOWN).map(|&value| format!("{:>14}", figure(value))).collect();
        cells + if row.len() > SHOWN { "  …" } else { "" }
    };
    let rest = (rows.len() > SHOWN)
        .then(|| format!("… and {} more rows; --json prints all", rows.len() - SHOWN));
    lines(rows.iter().take(SHOWN).map(line).chain(rest))
}
