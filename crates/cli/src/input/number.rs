//! Numbers as people write them.

use std::borrow::Cow;

use anyhow::{Result, bail};

const MISSING: [&str; 8] = ["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum DecimalMark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

impl DecimalMark {
    /// The decimal mark and the mark that groups thousands.
    fn characters(self) -> (char, char) {
        match self {
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
        }
    }

    /// The number that `field` spells with this mark.
    pub(super) fn parse(self, field: &str) -> Option<f64> {
        let plain = fast_float2::parse(self.with_points(field)).ok();
        if plain.is_some() || field.starts_with(char::is_alphabetic) {
            plain
        } else {
            self.parse_grouped(field)
        }
    }

    /// The bytes of `text` for a parser that knows only the point: with a decimal comma, the two marks are swapped.
    pub(super) fn with_points(self, text: &str) -> Cow<'_, [u8]> {
        let swap = |byte| if byte == b',' || byte == b'.' { byte ^ b',' ^ b'.' } else { byte };
        match self {
            Self::Point => text.as_bytes().into(),
            Self::Comma => text.as_bytes().iter().copied().map(swap).collect(),
        }
    }

    fn parse_grouped(self, field: &str) -> Option<f64> {
        let (mark, grouping) = self.characters();
        let field = field
            .replace('−', "-")
            .replace([' ', '\u{a0}', '\u{202f}', '\''], grouping.encode_utf8(&mut [0]));
        let (whole, fraction) = field.split_once(mark).unwrap_or((&field, ""));
        if let Some((first, rest)) = whole.trim_start_matches(['-', '+']).split_once(grouping) {
            let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
            if !leads || rest.split(grouping).any(|group| group.len() != 3) {
                return None;
            }
        }
        let point = if field.contains(mark) { "." } else { "" };
        format!("{}{point}{fraction}", whole.replace(grouping, "")).parse().ok()
    }

    /// As [`parse`](Self::parse), for a value that must be finite. The `remedy` is for other text.
    pub(super) fn finite(self, field: &str, remedy: &str) -> Result<f64> {
        match self.parse(field) {
            Some(value) if value.is_finite() => Ok(value),
            _ if is_missing(field) => bail!("the value is missing ({field:?})"),
            Some(_) => bail!("{field:?} is not finite"),
            None if is_number(field) => bail!("{field:?} has another decimal mark than the rest"),
            None => bail!("{field:?} is not a number{remedy}"),
        }
    }

    /// As [`of`](Self::of), but 1.234 is refused too, since counts are often written so.
    pub(super) fn of_counts<'a>(
        fields: impl Iterator<Item = (usize, &'a str)> + Clone,
    ) -> Result<Self> {
        let mark = Self::of(fields.clone())?;
        let mut dotted = fields.filter(|(_, field)| field.contains('.')).peekable();
        if let (Self::Point, Some(&(line, field))) = (mark, dotted.peek())
            && dotted.all(|(_, field)| Self::Comma.parse(field).is_some())
        {
            bail!(
                "line {line}: the point in {field:?} could mark decimals or thousands; \
                 pass --decimal point or --decimal comma"
            );
        }
        Ok(mark)
    }

    /// The mark that the first telling field of `fields` uses. Each comes with its line. Without
    /// one, 1.234 has a decimal point, but 1,234 is refused.
    pub(super) fn of<'a>(fields: impl Iterator<Item = (usize, &'a str)>) -> Result<Self> {
        let mut doubtful = None;
        for (line, field) in
            fields.filter(|(_, field)| field.bytes().any(|byte| b".,".contains(&byte)))
        {
            match (Self::Point.parse(field), Self::Comma.parse(field)) {
                (Some(_), None) => return Ok(Self::Point),
                (None, Some(_)) => return Ok(Self::Comma),
                (Some(_), Some(_)) if field.contains(',') => {
                    doubtful = doubtful.or(Some((line, field)))
                }
                _ => {}
            }
        }
        match doubtful {
            Some((line, field)) => bail!(
                "line {line}: the comma in {field:?} could mark decimals or thousands; \
                 pass --decimal comma or --decimal point"
            ),
            None => Ok(Self::Point),
        }
    }
}

/// Whether `field` is a number under either mark.
pub(crate) fn is_number(field: &str) -> bool {
    // The only words that are numbers begin as inf and nan do.
    let begins = |word: &str| field.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(word));
    let is_word = field.starts_with(char::is_alphabetic) && !begins("inf") && !begins("nan");
    !is_word
        && DecimalMark::Point.parse(field).or_else(|| DecimalMark::Comma.parse(field)).is_some()
}

/// Whether `field` is one of the usual ways to say that there is no value.
pub(super) fn is_missing(field: &str) -> bool {
    MISSING.iter().any(|word| word.eq_ignore_ascii_case(field))
}
