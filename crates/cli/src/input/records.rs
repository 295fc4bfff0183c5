//! Splitting a text file into rows of fields.

use std::io::Read;

use anyhow::{Result, ensure};
use csv::StringRecord;

/// In order of precedence: a comma can be a decimal mark, and a space can follow any of the others.
const SEPARATORS: [u8; 5] = *b"\t;|, ";
/// The separator is told from the end of the file, since titles are at its start.
const SAMPLE_LINES: usize = 50;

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

    /// The fields that are not empty.
    pub(super) fn filled(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(str::trim).filter(|field| !field.is_empty())
    }
}

/// The rows that are not empty.
pub(super) fn read(bytes: &[u8]) -> Result<Vec<Row>> {
    let mut decoded = Vec::new();
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .build(bytes)
        .read_to_end(&mut decoded)?;
    ensure!(!decoded.contains(&0), "it is not text; save it as .csv (UTF-8), .tsv or .npy");
    let text = String::from_utf8_lossy(&decoded).replace("\r\n", "\n").replace('\r', "\n");

    let separator = separator(&text);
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
    Ok(rows)
}

/// The first separator that most lines have outside quotes.
fn separator(text: &str) -> u8 {
    let filled = text
        .lines()
        .rev()
        .map(|line| line.trim_matches(' '))
        .filter(|line| !line.trim().is_empty());
    let lines: Vec<&str> = filled.take(SAMPLE_LINES).collect();
    let has = |line: &str, separator: u8| {
        line.split('"').step_by(2).any(|part| part.contains(char::from(separator)))
    };
    let is_common = |&separator: &u8| {
        2 * lines.iter().filter(|line| has(line, separator)).count() >= lines.len()
    };
    SEPARATORS.into_iter().find(is_common).unwrap_or(b',')
}
