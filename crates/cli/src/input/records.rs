//! Splitting a text file into rows of fields.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use csv::StringRecord;
use rayon::prelude::*;

use super::number::DecimalMark;
use super::runs::{Content, Run};
use super::separator::separator;
use super::{Source, check_room};

const REMEDY: &str = "save it as .npy, or use a part of it";

#[derive(Clone)]
pub(super) struct Row {
    /// Its line in the file, from 1.
    pub(super) line: usize,
    /// Its fields are those of `block` at `places`.
    block: Arc<Block>,
    places: Range<usize>,
}

/// The fields of many rows, in one allocation.
#[derive(Default)]
struct Block {
    text: String,
    fields: Vec<Range<usize>>,
    /// The line of each row that is not empty, and its places in `fields`.
    rows: Vec<(usize, Range<usize>)>,
    /// Whether its last row holds a line break, which a quote that is still open would give it.
    may_end_in_quotes: bool,
}

impl Row {
    pub(super) fn width(&self) -> usize {
        self.places.len()
    }

    /// The field in `column`, which is empty past the end of the row.
    pub(super) fn field(&self, column: usize) -> &str {
        self.places
            .clone()
            .nth(column)
            .map_or("", |place| &self.block.text[self.block.fields[place].clone()])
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

/// The text of a file, before it is split into rows.
pub(super) struct Text<'a> {
    pub(super) text: Cow<'a, str>,
    pub(super) separator: u8,
}

impl<'a> Text<'a> {
    pub(super) fn of(source: &'a Source, mark: Option<DecimalMark>) -> Result<Self> {
        check_room("reading it", 3 * source.bytes.len() as u128, REMEDY)?;
        let text = source.text()?;
        let separator = separator(&text, mark);
        Ok(Self { text, separator })
    }

    /// The rows that are not empty.
    pub(super) fn rows(&self) -> Result<Vec<Row>> {
        let Self { ref text, separator } = *self;
        let [lines, separators] = [b'\n', separator].map(|byte| count(text, byte) as u128);
        check_room("reading it", 2 * text.len() as u128 + 192 * lines + 48 * separators, REMEDY)?;
        let split = |run: Run| rows_in(&text[run.bytes], run.lines, separator);
        let in_runs = |runs: Vec<Run>| runs.into_par_iter().map(split).collect::<Option<Vec<_>>>();
        if let Some(runs) = text.runs().and_then(in_runs) {
            return Ok(runs.into_iter().flatten().collect());
        }
        let rows = Block::new(text, 0, separator)?.into_rows();
        // A quote that is never closed swallows the rest of the file.
        if let Some(last) = rows.last().filter(|row| row.filled().any(|field| field.contains('\n')))
        {
            ensure!(
                count(text, b'"').is_multiple_of(2),
                "line {}: a quote is never closed",
                last.line
            );
        }
        Ok(rows)
    }
}

/// The rows of a `run` that follows so many `lines`, unless it may end within quotes.
pub(super) fn rows_in(run: &str, lines: usize, separator: u8) -> Option<Vec<Row>> {
    let block = Block::new(run, lines, separator).ok()?;
    (!block.may_end_in_quotes).then(|| block.into_rows())
}

fn count(text: &str, byte: u8) -> usize {
    memchr::memchr_iter(byte, text.as_bytes()).count()
}

impl Block {
    /// The rows of `text`, which follows so many `lines`.
    fn new(text: &str, lines: usize, separator: u8) -> csv::Result<Self> {
        let text =
            &if text.contains('\r') { text.replace('\r', "").into() } else { Cow::from(text) };
        let (mut block, mut first) = (Self::default(), 0);
        // Without quotes, the fields can stay where they are.
        if count(text, b'"') == 0 {
            block.text = format!("{text}\n");
            let (mut line, mut start) = (lines + 1, 0);
            for end in memchr::memchr2_iter(separator, b'\n', text.as_bytes()).chain([text.len()]) {
                block.add_field(start..end, separator);
                start = end + 1;
                if block.text.as_bytes()[end] == b'\n' {
                    (first, line) = (block.end_row(line, first), line + 1);
                }
            }
            return Ok(block);
        }
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let mut record = StringRecord::new();
        while reader.read_record(&mut record)? {
            let start = block.text.len();
            block.text.push_str(record.as_slice());
            for field in (0..record.len()).filter_map(|field| record.range(field)) {
                block.add_field(start + field.start..start + field.end, separator);
            }
            first = block.end_row(lines + line_of(&record, text), first);
            block.may_end_in_quotes = record.as_slice().contains('\n');
        }
        Ok(block)
    }

    fn into_rows(mut self) -> Vec<Row> {
        let (rows, block) = (std::mem::take(&mut self.rows), Arc::new(self));
        rows.into_iter().map(|(line, places)| Row { line, block: block.clone(), places }).collect()
    }

    /// Adds the field in this `span` of the text, without the spaces around it.
    fn add_field(&mut self, span: Range<usize>, separator: u8) {
        let bytes = &self.text.as_bytes()[span.clone()];
        if bytes
            .first()
            .zip(bytes.last())
            .is_some_and(|(x, y)| x.is_ascii_graphic() && y.is_ascii_graphic())
        {
            self.fields.push(span);
        } else if separator != b' ' || !span.is_empty() {
            let field = self.text[span.clone()].trim_start();
            let start = span.end - field.len();
            self.fields.push(start..start + field.trim_end().len());
        }
    }

    /// Ends the row whose fields begin at `first`, and gives where the next begins.
    fn end_row(&mut self, line: usize, first: usize) -> usize {
        if !self.fields[first..].iter().all(Range::is_empty) {
            self.rows.push((line, first..self.fields.len()));
        }
        self.fields.len()
    }
}

fn line_of(record: &StringRecord, text: &str) -> usize {
    // A record's position is where the search for it began, which is before any blank lines.
    record.position().map_or(0, |start| {
        let rest = text.as_bytes()[start.byte() as usize..].iter();
        start.line() as usize + rest.take_while(|&&byte| byte == b'\n').count()
    })
}
