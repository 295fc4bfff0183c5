//! Results, on standard output and in files.

mod files;
mod formats;

use std::io::{BufWriter, Stdout, Write};

use anyhow::{Context, Result};
pub(crate) use files::{check_destinations, check_extension, write_file};
pub(crate) use formats::{Format, as_text, coordinate_names, table_writer, write_array};
use serde::Serialize;

/// Prints `report` as one JSON object if `json` is set, and else the `summary` of it, as aligned
/// lines of a label and a text.
pub(crate) fn print<R: Serialize>(
    report: &R,
    json: bool,
    summary: impl FnOnce(&R) -> Vec<(&'static str, String)>,
) -> Result<()> {
    let write = |mut out: BufWriter<Stdout>| {
        if json {
            serde_json::to_writer(&mut out, report)?;
            writeln!(out)?;
            return out.flush();
        }
        let lines = summary(report);
        let width = lines.iter().map(|(label, _)| label.len()).max().unwrap_or(0) + 2;
        for (label, text) in lines {
            writeln!(out, "{label:<width$}{}", text.replace('\n', &format!("\n{:width$}", "")))?;
        }
        out.flush()
    };
    write(BufWriter::new(std::io::stdout())).context("cannot write the result")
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
    const SHOWN: usize = 6;

    let line = |row: &Vec<f64>| {
        let cells: String =
            row.iter().take(SHOWN).map(|&value| format!("{:>14}", figure(value))).collect();
        cells + if row.len() > SHOWN { "  …" } else { "" }
    };
    let rest = (rows.len() > SHOWN)
        .then(|| format!("… and {} more rows; --json prints all", rows.len() - SHOWN));
    rows.iter().take(SHOWN).map(line).chain(rest).collect::<Vec<_>>().join("\n")
}
