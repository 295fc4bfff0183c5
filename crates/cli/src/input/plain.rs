//! Reading a long table of points straight from its bytes, on all threads.
//!
//! The general reader takes the first and the last lines, and finds the role of each column. The lines between are
//! read here while they are plainly of the same form. At any other, the general reader takes the whole file.

use anyhow::Result;
use rayon::prelude::*;
use sinkbridge::faer::{Mat, MatMut};

use super::header::is_row_name;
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
    let (form, dimension) = (cloud.roles.form.take()?, cloud.points.ncols());
    // A number would run on into the next field.
    (text.separator != b',' || form.mark == DecimalMark::Point).then_some(())?;
    let others = cloud.extras.len() + usize::from(cloud.weights.is_some());
    let lines = runs[1].0 + 1..last.0 + 1;
    check_room("its numbers", last.0 as u128 * (16 * (dimension + others) as u128 + 64), "")
        .ok()?;

    // Each of these lines is a row, so each run has its place between the rows of the two ends.
    let (at, count) = (cloud.lines.partition_point(|&line| line < lines.start), lines.len());
    // The header is told from the first two points, which must then be neighbours.
    (at >= 2).then_some(())?;
    let total = cloud.lines.len() + count;
    // Most of the time here goes to fresh pages, which two threads get faster than one.
    let make_room = || {
        cloud.lines.splice(at..at, lines);
        if form.label.is_some() {
            cloud.labels.splice(at..at, std::iter::repeat_n(String::new(), count));
        }
    };
    let (mut numbers, ()) = rayon::join(|| Mat::zeros(total, dimension + others), make_room);
    let (above, below) = cloud.points.split_at_row(at);
    numbers.get_mut(..at, ..dimension).copy_from(above);
    numbers.get_mut(at + count.., ..dimension).copy_from(below);
    let mut labels = if form.label.is_some() { &mut cloud.labels[at..] } else { &mut [] };
    let (mut rest, mut places) = (numbers.subrows_mut(at, count), Vec::new());
    for [(start, _), (end, _)] in runs[1..].array_windows() {
        let own;
        (own, rest) = rest.split_at_row_mut(end - start);
        places.push((own, labels.split_off_mut(..end - start).unwrap_or_default()));
    }
    let read = |(run, (numbers, labels)): (&(usize, &str), _)| {
        form.read(run.1, text.separator, numbers, labels)
    };
    middle.par_iter().zip(places).try_for_each(read)?;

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
        let digits = &*self.mark.with_points(text);
        for row in 0..numbers.nrows() {
            for (column, &role) in self.roles.iter().enumerate() {
                if let Role::Number(place) = role {
                    let (value, length) =
                        fast_float2::parse_partial::<f64, _>(&digits[at..]).ok()?;
                    numbers[(row, place)] = value.is_finite().then_some(value)?;
                    at += length;
                } else {
                    let (field, length) = first_field(&text[at..], separator)?;
                    role.allows(field).then_some(())?;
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
        Some(())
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
