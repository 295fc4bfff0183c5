//! Splitting a text file into rows of fields.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use csv::StringRecord;
use rayon::prelude::*;

use super::number::DecimalMark;
use super::{Source, check_room};

/// In order of precedence, since a comma can be a decimal mark.
const SEPARATORS: [u8; 4] = *b"\t;,|";
/// The separator is told from the first lines, which hold the header after any titles.
const SAMPLE_LINES: usize = 100;

/// A thread splits about so many bytes at a time.
const PART_BYTES: usize = 1 << 18;

pub(super) struct Row {
    /// Its line in the file, from 1.
    pub(super) line: usize,
    /// Its fields are those of `block` at `places`.
    block: Arc<StringRecord>,
    places: Range<usize>,
}

impl Row {
    pub(super) fn width(&self) -> usize {
        self.places.len()
    }

    /// The field in `column`, which is empty past the end of the row.
    pub(super) fn field(&self, column: usize) -> &str {
        self.places.clone().nth(column).map_or("", |place| &self.block[place])
    }

    /// The width without the empty fields at the end.
    pub(super) fn extent(&self) -> usize {
        (0..self.width()).rfind(|&column| !self.field(column).is_empty()).map_or(0, |last| last + 1)
    }

    /// The fields that are not empty.
    pub(super) fn filled(&self) -> impl Iterator<Item = &str> {
        (0..self.width()).map(|column| self.field(column)).filter(|field| !field.is_empty())
    }
}

/// The rows that are not empty, and their separator.
pub(super) fn read(source: &Source, mark: Option<DecimalMark>) -> Result<(Vec<Row>, u8)> {
    let remedy = "save it as .npy, or use a part of it";
    check_room("reading it", 3 * source.bytes.len() as u128, remedy)?;
    let text = source.text()?;
    let separator = separator(&text, mark);
    let [lines, separators] = [b'\n', separator].map(|byte| count(&text, byte) as u128);
    check_room("reading it", 2 * text.len() as u128 + 160 * lines + 32 * separators, remedy)?;

    let parts = parts(&text).into_par_iter().map(|(line, part)| split(part, line, separator));
    let mut parts: Vec<Part> = parts.collect::<Result<_, _>>()?;
    if parts.iter().rev().skip(1).any(|part| part.may_end_in_quotes) {
        parts = vec![split(&text, 0, separator)?];
    }
    let mut rows = Vec::with_capacity(lines as usize + 1);
    parts.iter_mut().for_each(|part| rows.append(&mut part.rows));
    // A quote that is never closed swallows the rest of the file.
    if let Some(last) = rows.last().filter(|row| row.filled().any(|field| field.contains('\n'))) {
        ensure!(
            count(&text, b'"').is_multiple_of(2),
            "line {}: a quote is never closed",
            last.line
        );
    }
    Ok((rows, separator))
}

/// Runs of whole lines, each with the number of lines before it.
fn parts(mut text: &str) -> Vec<(usize, &str)> {
    let (mut parts, mut lines) = (Vec::new(), 0);
    while !text.is_empty() {
        let end = text.as_bytes().get(PART_BYTES..).and_then(|rest| memchr::memchr(b'\n', rest));
        let (part, rest) = text.split_at(end.map_or(text.len(), |end| PART_BYTES + end + 1));
        parts.push((lines, part));
        (text, lines) = (rest, lines + count(part, b'\n'));
    }
    parts
}

fn count(text: &str, byte: u8) -> usize {
    memchr::memchr_iter(byte, text.as_bytes()).count()
}

struct Part {
    rows: Vec<Row>,
    /// If so, the next part did not begin with a row.
    may_end_in_quotes: bool,
}

/// The rows of `text`, which follows so many `lines`.
fn split(text: &str, lines: usize, separator: u8) -> csv::Result<Part> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut block =
        StringRecord::with_capacity(text.len(), count(text, separator) + count(text, b'\n') + 1);
    let (mut record, mut spans, mut may_end_in_quotes) = (StringRecord::new(), Vec::new(), false);
    while reader.read_record(&mut record)? {
        may_end_in_quotes = record.as_slice().ends_with('\n');
        let first = block.len();
        let fields = record.iter().filter(|field| separator != b' ' || !field.is_empty());
        block.extend(fields.map(str::trim));
        if (first..block.len()).any(|place| !block[place].is_empty()) {
            spans.push((lines + line_of(&record, text), first..block.len()));
        }
    }
    let block = Arc::new(block);
    let row = |(line, places)| Row { line, block: block.clone(), places };
    Ok(Part { rows: spans.into_iter().map(row).collect(), may_end_in_quotes })
}

fn line_of(record: &StringRecord, text: &str) -> usize {
    // A record's position is where the search for it began, which is before any blank lines.
    record.position().map_or(0, |start| {
        let rest = text.as_bytes()[start.byte() as usize..].iter();
        start.line() as usize + rest.take_while(|&&byte| byte == b'\n').count()
    })
}

/// The separator that the most lines have outside quotes. Spaces can follow any other, so they
/// separate only if nothing else does.
fn separator(text: &str, mark: Option<DecimalMark>) -> u8 {
    let filled = text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("# "));
    let lines: Vec<&str> = filled.take(SAMPLE_LINES).map(|line| line.trim_matches(' ')).collect();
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
