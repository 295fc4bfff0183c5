//! Results on standard output.

use std::io::Write;

use anyhow::{Context, Result};
use serde::Serialize;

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
        summary(report).iter().map(|(label, text)| format!("{label:<16}{text}\n")).collect()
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
