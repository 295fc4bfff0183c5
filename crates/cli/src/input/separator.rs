//! Telling what separates the fields of a text file.

use super::number::DecimalMark;

/// The separators in order of precedence. The comma is late, since it can be a decimal mark.
const SEPARATORS: [u8; 4] = *b"\t;,|";
/// The form of a table is told from this many of its first rows, which hold the header after any titles.
pub(super) const SAMPLE_ROWS: usize = 100;

/// The separator that the most lines have outside quotes. Spaces can follow any other, so they
/// separate only if nothing else does.
pub(super) fn separator(text: &str, mark: Option<DecimalMark>) -> u8 {
    let filled = text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("# "));
    let lines = Vec::from_iter(filled.take(SAMPLE_ROWS).map(|line| line.trim_matches(' ')));
    let lines_with = |separator: &u8| {
        let has = |line: &str| {
            line.split('"').step_by(2).any(|part| part.contains(char::from(*separator)))
        };
        lines.iter().filter(|line| has(line)).count()
    };
    let is_one_field =
        |line: &&str| !line.contains(',') || DecimalMark::Comma.parse(line).is_some();
    let bare_commas = mark == Some(DecimalMark::Comma) && lines.iter().all(is_one_field);
    let candidates = SEPARATORS.into_iter().filter(|&separator| separator != b',' || !bare_commas);
    let is_common = |separator: &u8| 2 * lines_with(separator) >= lines.len();
    let likeliest = candidates.rev().max_by_key(lines_with).filter(is_common);
    likeliest.or(Some(b' ').filter(is_common)).unwrap_or(if bare_commas { b';' } else { b',' })
}
