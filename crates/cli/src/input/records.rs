//! Splitting a text file into rows of fields.

use anyhow::{Result, ensure};
use csv::StringRecord;

use super::number::DecimalMark;

/// In order of precedence, since a comma can be a decimal mark.
const SEPARATORS: [u8; 4] = *b"\t;,|";
/// The separator is told from the first lines, which hold the header after any titles.
const SAMPLE_LINES: usize = 100;

pub(super) struct Row {
    /// Its line in the file, from 1.
    pub(super) line: usize,
    fields: StringRecord,
}

impl Row {
    pub(super) fn width(&self) -> usize {
        self.fields.len()
    }

    /// The field in `column`, which is empty past the end of the row.
    pub(super) fn field(&self, column: usize) -> &str {
        self.fields.get(column).unwrap_or("").trim()
    }

    /// The width without the empty fields at the end.
    pub(super) fn extent(&self) -> usize {
        (0..self.width()).rfind(|&column| !self.field(column).is_empty()).map_or(0, |last| last + 1)
    }

    /// The fields that are not empty.
    pub(super) fn filled(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(str::trim).filter(|field| !field.is_empty())
    }
}

/// The rows that are not empty, and their separator.
pub(super) fn read(bytes: &[u8], mark: Option<DecimalMark>) -> Result<(Vec<Row>, u8)> {
    let text = super::decode(bytes)?;
    let separator = separator(&text, mark);
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut rows = Vec::new();
    for record in reader.records() {
        let mut fields = record?;
        // A record's position is where the search for it began, which is before any blank lines.
        let line = fields.position().map_or(0, |start| {
            let blank =
                text.as_bytes()[start.byte() as usize..].iter().take_while(|&&byte| byte == b'\n');
            start.line() as usize + blank.count()
        });
        if separator == b' ' {
            fields = fields.iter().filter(|field| !field.is_empty()).collect();
        }
        let row = Row { line, fields };
        if row.filled().next().is_some() {
            rows.push(row);
        }
    }
    // A quote that is never closed swallows the rest of the file.
    if let Some(last) = rows.last().filter(|row| row.filled().any(|field| field.contains('\n'))) {
        ensure!(text.matches('"').count() % 2 == 0, "line {}: a quote is never closed", last.line);
    }
    Ok((rows, separator))
}

/// The separator that the most lines have outside quotes. Spaces can follow any other, so they
/// separate only if nothing else does.
fn separator(text: &str, mark: Option<DecimalMark>) -> u8 {
    let filled = text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("# "));
    let lines: Vec<&str> = filled.take(SAMPLE_LINES).map(|line| line.trim_matches(' ')).collect();
    let count = |separator: &u8| {
        let has = |line: &str| {
            line.split('"').step_by(2).any(|part| part.contains(char::from(*separator)))
        };
        lines.iter().filter(|line| has(line)).count()
    };
    let is_one_field =
        |line: &&str| !line.contains(',') || DecimalMark::Comma.parse(line).is_some();
    let bare_commas = mark == Some(DecimalMark::Comma) && lines.iter().all(is_one_field);
    let candidates = SEPARATORS.into_iter().filter(|&separator| separator != b',' || !bare_commas);
    let is_common = |separator: &u8| 2 * count(separator) >= lines.len();
    let likeliest = candidates.rev().max_by_key(count).filter(is_common);
    likeliest.or(Some(b' ').filter(is_common)).unwrap_or(if bare_commas { b';' } else { b',' })
}
