//! Reading a long table of points straight from its bytes, on all threads.
//!
//! The general reader takes the first and the last lines, and finds the role of each column. The lines between are
//! read here while they are plainly of the same form. At any other, the general reader takes the whole file.

use anyhow::Result;
use rayon::prelude::*;
use sinkbridge::faer::{Mat, MatRef};

use super::number::{DecimalMark, is_number};
use super::records::Text;
use super::table::{self, Values, tidy};
use super::{Cloud, Layout, check_room};

/// What the fields of a column must be, for the column to keep its role.
#[derive(Clone, Copy)]
pub(super) enum Role {
    /// At this place among the coordinates, the extras and the weight.
    Number(usize),
    Word,
    Filled,
    Empty,
    Any,
}

#[derive(Clone)]
pub(super) struct Form {
    pub(super) roles: Vec<Role>,
    pub(super) label: Option<usize>,
    pub(super) mark: DecimalMark,
}

#[derive(Default)]
struct Run {
    /// Row by row.
    numbers: Vec<f64>,
    lines: Vec<usize>,
    labels: Vec<String>,
}

pub(super) fn read(text: &Text<'_>, layout: &Layout) -> Result<Cloud> {
    read_plain(text, layout).map_or_else(|| table::read(&text.rows()?, layout, Values::Points), Ok)
}

fn read_plain(text: &Text<'_>, layout: &Layout) -> Option<Cloud> {
    let runs = text.runs();
    let [first, middle @ .., last] = &runs[..] else { return None };
    if layout.keeps_index || text.separator == b' ' {
        return None;
    }
    let mut ends = text.rows_in(first.0, first.1)?;
    ends.extend(text.rows_in(last.0, last.1)?);
    let mut cloud = table::read(&ends, layout, Values::Points).ok()?;
    let (form, dimension) = (cloud.roles.form.as_ref()?, cloud.points.ncols());
    let width = dimension + cloud.extras.len() + usize::from(cloud.weights.is_some());
    check_room("its numbers", last.0 as u128 * (32 * width as u128 + 128), "").ok()?;
    let read = |&(line, run): &(usize, &str)| form.read(run, line, text.separator, width);
    let mut runs: Vec<Run> = middle.par_iter().map(read).collect::<Option<_>>()?;

    // The rows of the runs go between those of the two ends.
    let at = cloud.lines.partition_point(|&line| line <= middle.first().unwrap_or(last).0);
    let parts = Vec::from_iter(
        runs.iter().map(|run| MatRef::from_row_major_slice(&run.numbers, run.lines.len(), width)),
    );
    for (values, column) in cloud.extras.iter_mut().chain(&mut cloud.weights).zip(dimension..) {
        values.splice(at..at, parts.iter().flat_map(|part| part.col(column).iter().copied()));
    }
    let (above, below) = cloud.points.split_at_row(at);
    let parts = Vec::from_iter([above].into_iter().chain(parts).chain([below]));
    let (mut points, mut row) = (Mat::zeros(parts.iter().map(MatRef::nrows).sum(), dimension), 0);
    for part in parts {
        points.subrows_mut(row, part.nrows()).copy_from(part.subcols(0, dimension));
        row += part.nrows();
    }
    insert(&mut cloud.lines, at, runs.iter_mut().map(|run| &mut run.lines));
    if form.label.is_some() {
        insert(&mut cloud.labels, at, runs.iter_mut().map(|run| &mut run.labels));
    }
    cloud.weights.iter().flatten().all(|&weight| weight >= 0.0).then_some(Cloud { points, ..cloud })
}

fn insert<'a, T: 'a>(values: &mut Vec<T>, at: usize, parts: impl Iterator<Item = &'a mut Vec<T>>) {
    let (mut rest, parts) = (values.split_off(at), Vec::from_iter(parts));
    values.reserve(parts.iter().map(|part| part.len()).sum::<usize>() + rest.len());
    parts.into_iter().chain([&mut rest]).for_each(|part| values.append(part));
}

impl Form {
    /// The rows of `text`, which follows `line` and ends with a line feed. Each has `width` numbers.
    fn read(&self, text: &str, mut line: usize, separator: u8, width: usize) -> Option<Run> {
        let (mut run, bytes, mut at) = (Run::default(), text.as_bytes(), 0);
        while at < bytes.len() {
            line += 1;
            if bytes[at] == b'\n' {
                at += 1;
                continue;
            }
            let row = run.numbers.len();
            run.numbers.resize(row + width, 0.0);
            run.lines.push(line);
            for (column, &role) in self.roles.iter().enumerate() {
                if let Role::Number(place) = role {
                    let (value, length) = self.mark.parse_start(&bytes[at..])?;
                    run.numbers[row + place] = value.is_finite().then_some(value)?;
                    at += length;
                } else {
                    let (field, length) = first_field(&text[at..], separator)?;
                    role.allows(field).then_some(())?;
                    run.labels.extend((self.label == Some(column)).then(|| tidy(field)));
                    at += length;
                }
                let end = if column + 1 == self.roles.len() { b'\n' } else { separator };
                at += (bytes.get(at) == Some(&end)).then_some(1)?;
            }
        }
        Some(run)
    }
}

impl Role {
    fn allows(self, field: &str) -> bool {
        match self {
            Self::Word => {
                field.is_empty() || field.starts_with(char::is_alphabetic) && !is_number(field)
            }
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
