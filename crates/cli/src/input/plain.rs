//! Reading a long table of points straight from its bytes, on all threads.
//!
//! The general reader takes the first and the last lines, and finds the role of each column. The lines between are
//! read here while they are plainly of the same form. At any other, the general reader takes the whole file.
//!
//! A file is read twice, to count its lines and to parse them: small buffers cost less than fresh pages for all of it.

use anyhow::Result;
use rayon::prelude::*;
use sinkbridge::faer::{Mat, MatMut};

use super::header::{Premise, is_row_name};
use super::names::tidy;
use super::number::{DecimalMark, is_number};
use super::records::{Text, rows_in};
use super::runs::{BYTE_ORDER_MARK, Content, Run, TextFile};
use super::separator::{SAMPLE_LINES, is_full_sample, separator};
use super::table::{self, Values};
use super::{Cloud, Layout, check_room};

/// What the fields of a column must be, for the column to keep its role.
#[derive(Clone, Copy)]
pub(super) enum Role {
    /// At this place among the coordinates, the extras and the weight.
    Number(usize),
    Word,
    RowName,
    Filled,
    Empty,
    Any,
}

#[derive(Clone)]
pub(super) struct Form {
    pub(super) roles: Vec<Role>,
    pub(super) label: Option<usize>,
    pub(super) mark: DecimalMark,
    pub(super) premise: Option<Premise>,
}

pub(super) fn read(text: &Text<'_>, layout: &Layout) -> Result<Cloud> {
    read_plain(&*text.text, layout)
        .map_or_else(|| table::read(&text.rows()?, layout, Values::Points), Ok)
}

/// `None` if the file must be read whole.
pub(super) fn read_file(file: &TextFile, layout: &Layout) -> Option<Cloud> {
    read_plain(file, layout).filter(|_| file.is_unchanged())
}

fn read_plain(content: &(impl Content + ?Sized), layout: &Layout) -> Option<Cloud> {
    let runs = (!layout.keeps_index).then(|| content.runs())??;
    let [first, middle @ .., last] = &runs[..] else { return None };
    let buffer = &mut Vec::new();
    // Twice the sample leaves room for titles and empty lines.
    let beyond = runs.iter().find(|run| run.lines >= 2 * SAMPLE_LINES);
    let head = content.text(0..beyond.map_or(last.bytes.end, |run| run.bytes.start), buffer)?;
    let separator = separator(head, layout.decimal);
    (separator != b' ' && (beyond.is_none() || is_full_sample(head))).then_some(())?;
    let mut ends = Vec::new();
    for run in [first, last] {
        ends.extend(rows_in(content.text(run.bytes.clone(), buffer)?, run.lines, separator)?);
    }
    let mut cloud = table::read(&ends, layout, Values::Points).ok()?;
    let (form, dimension) = (cloud.roles.form.take()?, cloud.points.ncols());
    // A number would run on into the next field.
    (separator != b',' || form.mark == DecimalMark::Point).then_some(())?;
    let others = cloud.extras.len() + usize::from(cloud.weights.is_some());
    let lines = runs[1].lines + 1..last.lines + 1;
    check_room("its numbers", last.lines as u128 * (16 * (dimension + others) as u128 + 64), "")
        .ok()?;

    // Each of these lines is a row, so each run has its place between the rows of the two ends.
    let (at, count) = (cloud.lines.partition_point(|&line| line < lines.start), lines.len());
    // The header is told from the first two points, which must then be neighbours. A total is told from the last.
    (2..cloud.lines.len()).contains(&at).then_some(())?;
    let total = cloud.lines.len() + count;
    // Most of the time here goes to fresh pages, which two threads get faster than one.
    let make_room = || {
        if form.label.is_some() {
            cloud.lines.splice(at..at, lines);
            cloud.labels.splice(at..at, std::iter::repeat_n(String::new(), count));
        } else {
            cloud.lines.clear();
        }
    };
    let (mut numbers, ()) = rayon::join(|| Mat::zeros(total, dimension + others), make_room);
    let (above, below) = cloud.points.split_at_row(at);
    numbers.get_mut(..at, ..dimension).copy_from(above);
    numbers.get_mut(at + count.., ..dimension).copy_from(below);
    let mut labels = if form.label.is_some() { &mut cloud.labels[at..] } else { &mut [] };
    let (mut rest, mut places) = (numbers.subrows_mut(at, count), Vec::new());
    for [Run { lines: start, .. }, Run { lines: end, .. }] in runs[1..].array_windows() {
        let own;
        (own, rest) = rest.split_at_row_mut(end - start);
        places.push((own, labels.split_off_mut(..end - start).unwrap_or_default()));
    }
    let read = |buffer: &mut Vec<u8>, (run, (numbers, labels)): (&Run, _)| {
        form.read(content.text(run.bytes.clone(), buffer)?, separator, numbers, labels)
    };
    middle.par_iter().zip(places).try_for_each_init(Vec::new, read)?;

    for (values, column) in cloud.extras.iter_mut().chain(&mut cloud.weights).zip(dimension..) {
        values.splice(at..at, numbers.col_as_slice(column)[at..at + count].iter().copied());
    }
    numbers.truncate(total, dimension);
    cloud
        .weights
        .iter()
        .flatten()
        .all(|&weight| weight >= 0.0)
        .then_some(Cloud { points: numbers, ..cloud })
}

impl Form {
    /// Fills a row of `numbers`, and one of the `labels` if there are any, from each line of `text`.
    fn read(
        &self,
        text: &str,
        separator: u8,
        mut numbers: MatMut<'_, f64>,
        labels: &mut [String],
    ) -> Option<()> {
        let (bytes, mut at, mut labels) = (text.as_bytes(), 0, labels.iter_mut());
        // The general reader drops this mark if there are quotes.
        (!text.starts_with(BYTE_ORDER_MARK)).then_some(())?;
        let digits = &*self.mark.with_points(text);
        for row in 0..numbers.nrows() {
            for (column, &role) in self.roles.iter().enumerate() {
                if let Role::Number(place) = role {
                    let (value, length) =
                        fast_float2::parse_partial::<f64, _>(&digits[at..]).ok()?;
                    numbers[(row, place)] = value.is_finite().then_some(value)?;
                    self.keeps_header(column, || &text[at..at + length])?;
                    at += length;
                } else {
                    let (field, length) = first_field(&text[at..], separator)?;
                    role.allows(field).then_some(())?;
                    self.keeps_header(column, || field)?;
                    if self.label == Some(column) {
                        *labels.next()? = tidy(field);
                    }
                    at += length;
                }
                at += usize::from(bytes.get(at) == Some(&b'\r'));
                let end = if column + 1 == self.roles.len() { b'\n' } else { separator };
                at += (bytes.get(at) == Some(&end)).then_some(1)?;
            }
        }
        // More is left only if the file has changed.
        (at == text.len()).then_some(())
    }

    fn keeps_header<'a>(&self, column: usize, field: impl FnOnce() -> &'a str) -> Option<()> {
        self.premise.is_none_or(|premise| premise.allows(column, field())).then_some(())
    }
}

impl Role {
    fn allows(self, field: &str) -> bool {
        match self {
            Self::Word => {
                field.is_empty() || field.starts_with(char::is_alphabetic) && !is_number(field)
            }
            Self::RowName => is_row_name(field),
            Self::Filled => !field.is_empty() && !field.contains('\u{fffd}'),
            Self::Empty => field.is_empty(),
            Self::Number(_) | Self::Any => true,
        }
    }
}

/// The field at the start of `text`, and the bytes that it takes.
fn first_field(text: &str, separator: u8) -> Option<(&str, usize)> {
    let (quotes, end) = if text.starts_with('"') { (1, b'"') } else { (0, separator) };
    let length = text.bytes().skip(quotes).position(|byte| byte == end || byte == b'\n')?;
    let is_closed = quotes == 0 || text.as_bytes()[1 + length] == b'"';
    is_closed.then(|| (text[quotes..][..length].trim(), length + 2 * quotes))
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::io::Write;

    use tempfile::NamedTempFile;

    use super::*;

    /// A file with `middle` between two stretches of `row`.
    fn file(head: &str, row: &str, middle: &[u8]) -> (NamedTempFile, TextFile) {
        let (mut file, rows) = (NamedTempFile::new().unwrap(), row.repeat(300));
        file.write_all(&[head.as_bytes(), rows.as_bytes(), middle, rows.as_bytes()].concat())
            .unwrap();
        let opened = TextFile::open(file.path()).unwrap();
        (file, opened)
    }

    #[test]
    fn one_line_in_the_middle_can_leave_a_file_to_the_general_reader() {
        let (usual, some) =
            (Layout::default(), Layout { columns: vec!["x".into()], ..<_>::default() });
        for (head, row, middle, layout) in [
            ("0,1,2\n", ".5,.5,.5\n", &b".5,1,.5\n"[..], &usual),
            ("0\n", "1\n", b"1.5\n", &usual),
            ("x,n\n1,nan\n", "1,\n", b"1,a\n", &some),
            ("\u{feff}x,n\n", "1,a\n", b"1,\xff\n", &usual),
            ("x,n\n", "1,a\n", b"1,a\0\n", &usual),
            ("x,n\r\n", "1,a\r\n", b"1\r,a\r\n", &usual),
        ] {
            let is_taken = |middle| read_file(&file(head, row, middle).1, layout).is_some();
            assert!(is_taken(b"") && !is_taken(middle), "{}", middle.escape_ascii());
        }
    }

    #[test]
    fn a_total_is_seen_above_a_last_run_of_empty_lines() {
        // Each of the first two runs is 24 bytes long.
        let text =
            |last| format!("n,x\n{}a,1\na,1\na,1\na,1\nTotal,9\n{last}\n", "a,1\n".repeat(5));
        assert!(read_plain(&*text("a,1"), &Layout::default()).is_some());
        assert!(read_plain(&*text(""), &Layout::default()).is_none());
    }

    #[test]
    fn a_file_that_changes_is_not_taken() {
        for length in [100, 10_000] {
            let (file, opened) = file("x,y\n", "1,2\n", b"");
            assert_eq!(read_file(&opened, &Layout::default()).unwrap().points.nrows(), 600);
            file.as_file().set_len(length).unwrap();
            assert!(read_file(&opened, &Layout::default()).is_none());
        }
    }
}
