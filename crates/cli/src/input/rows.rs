//! Splitting text into rows of fields, with the `csv` crate.

use anyhow::{Result, ensure};
use csv::StringRecord;

use super::text::{Part, count};

#[derive(Clone, Default)]
pub(crate) struct Row {
    /// The line of the row in the file, counted from 1.
    pub(super) line: usize,
    /// Whether it begins with a quote, as the names that R writes do.
    pub(super) is_quoted: bool,
    fields: StringRecord,
}

impl Row {
    pub(super) fn width(&self) -> usize {
        self.fields.len()
    }

    /// The field in `column` without the spaces around it. It is empty past the end of the row.
    pub(crate) fn field(&self, column: usize) -> &str {
        let field = self.fields.get(column).unwrap_or_default();
        // Trimming decodes characters, which most fields have no need of.
        match field.as_bytes() {
            [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => field,
            _ => field.trim(),
        }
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

impl Part {
    /// Shows each row to `look`, until that returns something. Blank lines are no rows.
    pub(super) fn find<T>(
        &self,
        separator: u8,
        mut look: impl FnMut(&Row) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let bytes = self.text.as_bytes();
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true);
        let (mut reader, mut row) = (builder.from_reader(bytes), Row::default());
        loop {
            // The reader stands before any blank lines that precede the next row.
            let rest = &bytes[reader.position().byte() as usize..];
            let blank = rest.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
            let breaks = rest[..blank].iter().filter(|&&byte| byte == b'\n').count();
            row.line = self.first_line + reader.position().line() as usize - 1 + breaks;
            row.is_quoted = rest.get(blank) == Some(&b'"');
            if !reader.read_record(&mut row.fields)? {
                return Ok(None);
            }
            // A quote that is never closed swallows the rest of the text.
            let is_last = reader.position().byte() as usize == bytes.len();
            let is_open = is_last
                && row.fields.as_slice().contains('\n')
                && !count(bytes, b'"').is_multiple_of(2);
            ensure!(!is_open, "line {}: a quote is never closed", row.line);

            let is_blank = match separator {
                b' ' if row.fields.iter().any(str::is_empty) => {
                    row.fields = row.fields.iter().filter(|field| !field.is_empty()).collect();
                    row.width() == 0
                }
                _ => row.width() == 1 && !row.fields[0].is_empty() && row.extent() == 0,
            };
            if !is_blank && let Some(found) = look(&row)? {
                return Ok(Some(found));
            }
        }
    }

    /// The first rows, up to this `many`.
    pub(super) fn head(&self, separator: u8, many: usize) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.find(separator, |row| {
            rows.push(row.clone());
            Ok((rows.len() == many).then_some(()))
        })?;
        Ok(rows)
    }
}
