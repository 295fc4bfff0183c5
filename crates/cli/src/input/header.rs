//! Telling the titles and the header of a text file from its data.

use anyhow::{Context, Result, bail, ensure};

use super::number::{is_missing, is_number};
use super::records::Row;
use super::same_name;

/// What held of all the rows below a first row of numbers, and decided whether that is a header.
#[derive(Clone, Copy)]
pub(super) struct Premise {
    first_column: usize,
    are_whole: bool,
}

impl Premise {
    pub(super) fn allows(self, column: usize, field: &str) -> bool {
        column < self.first_column || is_whole(field) == self.are_whole
    }
}

/// A name for each column, or none; the rows of data, of which there is at least one; and the premise, if any.
pub(super) fn split(
    rows: &[Row],
    has_header: Option<bool>,
    is_matrix: bool,
) -> Result<(Vec<&str>, &[Row], Option<Premise>)> {
    let has_values = |row: &Row| row.filled().any(|field| is_number(field) || is_missing(field));
    let first = rows.iter().position(|row| has_values(row) && !is_comment(row));
    let (above, rest) = rows.split_at(first.context("it holds no numbers")?);

    let mut premise = None;
    let (header, data) = match (header_above(above, &rest[0], has_header)?, has_header) {
        (Some(header), _) => (Some(header), rest),
        (None, Some(true)) => (rest.first(), &rest[1..]),
        // The columns of a matrix often have numbers for names.
        (None, None) if is_matrix && rest.len() > 1 && !is_number(rest[0].field(0)) => {
            ensure!(
                rest[0].field(0).is_empty(),
                "line {} could be a header or a row; pass --header yes or --header no",
                rest[0].line
            );
            (rest.first(), &rest[1..])
        }
        (None, None) => {
            let is_header;
            (is_header, premise) = is_header_of_numbers(rest)?;
            if is_header { (rest.first(), &rest[1..]) } else { (None, rest) }
        }
        (None, Some(false)) => (None, rest),
    };
    ensure!(!data.is_empty(), "it holds no points");
    Ok((header.map_or(Ok(Vec::new()), |header| names(header, data))?, data, premise))
}

fn is_comment(row: &Row) -> bool {
    row.field(0).split(' ').next() == Some("#")
}

fn is_whole(field: &str) -> bool {
    field.parse::<i64>().is_ok()
}

pub(super) fn is_row_name(field: &str) -> bool {
    is_whole(field) || !is_number(field)
}

/// The header among the rows of text `above` the `first` row with numbers.
fn header_above<'a>(
    above: &'a [Row],
    first: &Row,
    has_header: Option<bool>,
) -> Result<Option<&'a Row>> {
    let Some((last, earlier)) = above.split_last() else { return Ok(None) };
    let touches = |upper: &Row, lower: &Row| upper.line + 1 == lower.line && !is_comment(upper);
    // A title fills the first cell alone. Over a single column, it passes for the name.
    if first.width() > 1 && last.filled().count() == 1 && !last.field(0).is_empty() {
        // Below a header, it is a label that has lost its values.
        let is_header = |row: &&Row| row.extent() >= first.extent().max(2) && !is_comment(row);
        if let Some(header) = earlier.iter().rfind(is_header).filter(|_| !is_comment(last)) {
            bail!(
                "line {} has a label below the header on line {}, but its values are missing",
                last.line,
                header.line
            );
        }
        let one_column = last.width() == 1 && first.width() == 2 && is_whole(first.field(0));
        ensure!(
            !(one_column && touches(last, first) && has_header.is_none()),
            "line {} has one name, but line {} has two values; pass --decimal comma if they are one \
             number, or --header no if the name is a title",
            last.line,
            first.line
        );
        return Ok(None);
    }
    // A row of units may leave the cells under some names empty.
    let is_twin = |row: &&Row| {
        let (upper, lower) = (row.filled().count(), last.filled().count());
        touches(row, last) && (upper == lower || upper > lower && row.width() == last.width())
    };
    if let Some(twin) = earlier.last().filter(is_twin) {
        bail!(
            "lines {} and {} both hold text in place of numbers; keep one as the header",
            twin.line,
            last.line
        );
    }
    Ok(Some(last))
}

/// Whether the first of `rows`, which holds numbers, is a header all the same.
fn is_header_of_numbers(rows: &[Row]) -> Result<(bool, Option<Premise>)> {
    let [first, second, ..] = rows else { return Ok((false, None)) };
    let start = usize::from(!is_number(first.field(0)));
    let numbers: Option<Vec<i64>> =
        (start..first.width()).map(|j| first.field(j).parse().ok()).collect();
    let numbers = numbers.unwrap_or_default();
    // pandas names columns 0, 1, 2 and so on, and its index nothing.
    let counts = !numbers.is_empty() && numbers.iter().copied().eq(0..numbers.len() as i64);
    let rises = numbers.len() > 1 && numbers.is_sorted_by(|low, high| low < high);
    let below = || rows[1..].iter().flat_map(|row| (start..row.width()).map(|j| row.field(j)));
    let fractions_below = !below().any(is_whole);
    let premise = |are_whole| Premise { first_column: start, are_whole };
    if (counts || rises) && first.field(0).is_empty() {
        return Ok((true, None));
    }
    if counts && numbers.len() > 2 && fractions_below {
        return Ok((true, Some(premise(false))));
    }

    let is_name = |field: &str| !is_number(field) && !is_missing(field);
    let name_over_number =
        (0..first.width()).any(|j| is_name(first.field(j)) && is_number(second.field(j)));
    // A column of whole numbers that starts at 0 is too common to question.
    let like_names = counts && (rises || !below().all(is_whole)) || rises && fractions_below;
    ensure!(
        !(name_over_number || like_names),
        "line {} could be a header or a point; pass --header yes or --header no",
        first.line
    );
    Ok((false, counts.then(|| premise(true))))
}

/// A name for each field of the first row of `data`, or none if `header` is a mere comment.
fn names<'a>(header: &'a Row, data: &[Row]) -> Result<Vec<&'a str>> {
    let first = &data[0];
    let used = first.extent();
    let mut names: Vec<&str> = (0..header.width()).map(|column| header.field(column)).collect();
    // NumPy writes a header as a comment.
    let commented = names[0].starts_with('#');
    names[0] = names[0].trim_start_matches('#').trim_start();
    if commented && names[0].is_empty() && names.len() > used {
        names.remove(0);
    }
    let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    if commented && named != used {
        return Ok(Vec::new());
    }
    // R's write.table gives its row names no field in the header.
    if names.len() + 1 == used && data.iter().all(|row| is_row_name(row.field(0))) {
        names.insert(0, "");
    }
    ensure!(
        names.len() >= used && named <= first.width(),
        "line {} has {named} names, but line {} has {used} values",
        header.line,
        first.line
    );
    names.resize(first.width(), "");
    Ok(names)
}

/// The place of the header among `rows` that may hold nothing but text: the first that is as wide
/// as most. There is a row of data below it.
pub(super) fn place_above_labels(rows: &[Row]) -> Result<usize> {
    let mut extents: Vec<usize> = rows.iter().map(Row::extent).collect();
    extents.sort_unstable();
    let usual = *extents.get(extents.len() / 2).context("it is empty")?;
    let is_full = |row: &Row| row.extent() >= usual && !is_comment(row);
    let mut at = rows.iter().position(is_full).context("it holds only comments")?;
    // NumPy writes the header as a comment, and R leaves it one short.
    if let Some(above) = at.checked_sub(1).map(|above| &rows[above])
        && rows[at].filled().any(is_number)
        && above.extent() >= (usual - 1).max(2)
    {
        at -= 1;
    }
    ensure!(at + 1 < rows.len(), "it needs a header, and rows below it");
    Ok(at)
}

/// The names in such a `header`, without the empty columns at the end.
pub(super) fn names_above_labels(header: &Row, data: &[Row]) -> Vec<String> {
    let name = |column| header.field(column).trim_start_matches("# ").to_owned();
    let mut names: Vec<String> = (0..header.width()).map(name).collect();
    let used = data.iter().map(Row::extent).max().unwrap_or(0);
    // R's write.table numbers the rows, and gives that column no field in the header.
    let is_numbered = |(row, number): (&Row, usize)| row.field(0).parse() == Ok(number);
    if used == names.len() + 1 && data.iter().zip(1..).all(is_numbered) {
        names.insert(0, String::new());
    }
    names.truncate(header.extent().max(used));
    names
}

/// pandas and R leave the index unnamed, and pandas names it so when it reads it back.
pub(super) fn is_unnamed(name: &str) -> bool {
    name.is_empty() || name.starts_with("Unnamed: ")
}

pub(super) fn column_named(names: &[impl AsRef<str>], name: &str) -> Result<usize> {
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    let mut found = (0..names.len()).filter(|&column| same_name(names[column], name));
    match (found.next(), found.next()) {
        (Some(column), None) => Ok(column),
        (Some(_), Some(_)) => bail!("it has two columns named {name:?}"),
        (None, _) => bail!("it has no column named {name:?}; its names are {names:?}"),
    }
}
