//! Results, on standard output and in files.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::input::{has_extension, is_number};

/// Prints `report` as one JSON object if `json` is set, and else the `summary` of it, as aligned
/// lines of a label and a text.
pub(crate) fn print<R: Serialize>(
    report: &R,
    json: bool,
    summary: impl FnOnce(&R) -> Vec<(&'static str, String)>,
) -> Result<()> {
    let text = if json {
        serde_json::to_string(report)? + "\n"
    } else {
        let lines = summary(report);
        let width = lines.iter().map(|(label, _)| label.len()).max().unwrap_or(0) + 2;
        let indent = format!("\n{:width$}", "");
        lines
            .iter()
            .map(|(label, text)| format!("{label:<width$}{}\n", text.replace('\n', &indent)))
            .collect()
    };
    std::io::stdout().write_all(text.as_bytes()).context("cannot write the result")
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

/// The separator of a table in this file, if it is a .csv or a .tsv.
pub(crate) fn separator_of(path: &Path) -> Option<u8> {
    let kinds = [("csv", b','), ("tsv", b'\t')];
    kinds.into_iter().find(|(extension, _)| has_extension(path, extension)).map(|kind| kind.1)
}

/// `field` so that a spreadsheet does not run it as a formula.
pub(crate) fn as_text(field: &str) -> String {
    let is_negative = field.starts_with('-') && field.ends_with(|last: char| last.is_numeric());
    let is_formula = field.starts_with(['=', '+', '-', '@']) && !(is_negative && is_number(field));
    if is_formula { format!("'{field}") } else { field.to_owned() }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Fails if one of `outputs` has no folder, or would replace one of `inputs` or another output.
pub(crate) fn check_destinations<'a>(
    inputs: impl Iterator<Item = &'a PathBuf>,
    outputs: impl Iterator<Item = &'a PathBuf>,
) -> Result<()> {
    let mut taken: Vec<PathBuf> = inputs.filter_map(|input| input.canonicalize().ok()).collect();
    for output in outputs {
        let folder =
            folder_of(output).canonicalize().with_context(|| output.display().to_string())?;
        let place = output
            .canonicalize()
            .unwrap_or_else(|_| folder.join(output.file_name().unwrap_or_default()));
        ensure!(!taken.contains(&place), "{} is already an input or an output", output.display());
        taken.push(place);
    }
    Ok(())
}

/// Writes `path` whole or not at all.
pub(crate) fn write_file(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let attempt = || {
        // Made as any file is, so that it gets the user's usual permissions.
        let mut file = tempfile::Builder::new()
            .make_in(folder_of(path), |path| std::fs::File::create_new(path))?;
        if let Ok(old) = path.metadata() {
            file.as_file().set_permissions(old.permissions())?;
        }
        let mut buffered = BufWriter::new(file.as_file_mut());
        write(&mut buffered)?;
        buffered.into_inner().map_err(std::io::IntoInnerError::into_error)?.sync_all()?;
        file.persist(path)?;
        anyhow::Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
