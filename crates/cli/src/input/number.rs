//! Numbers as people write them.

use anyhow::anyhow;

const MISSING: [&str; 8] = ["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum DecimalMark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

impl DecimalMark {
    /// The number that `field` spells with this mark.
    pub(super) fn parse(self, field: &str) -> Option<f64> {
        let plain = match self {
            Self::Point => fast_float2::parse(field).ok(),
            Self::Comma => {
                with_points(field).and_then(|text| fast_float2::parse(&text[..field.len()]).ok())
            }
        };
        if plain.is_some() || field.starts_with(char::is_alphabetic) {
            plain
        } else {
            self.parse_grouped(field)
        }
    }

    /// As [`parse`](Self::parse), for a number that may have groups of thousands.
    fn parse_grouped(self, field: &str) -> Option<f64> {
        let (mark, grouping) = if self == Self::Point { ('.', ',') } else { (',', '.') };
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

    /// The mark of `field`, if it has one and is a number under that mark alone.
    pub(super) fn of(field: &str) -> Option<Self> {
        match (Self::Point.parse(field), Self::Comma.parse(field)) {
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        }
    }
}

/// `field` with its two marks swapped, for a parser that knows only the point. It is padded to the
/// length of the longest number that programs write, so that it needs no allocation.
fn with_points(field: &str) -> Option<[u8; 32]> {
    let mut text = [0; 32];
    for (swapped, byte) in text.get_mut(..field.len())?.iter_mut().zip(field.bytes()) {
        *swapped = match byte {
            b',' => b'.',
            b'.' => b',',
            _ => byte,
        };
    }
    Some(text)
}

/// Why `field` is not a finite number. The `remedy` is for other text.
pub(super) fn fault(field: &str, remedy: &str) -> anyhow::Error {
    match DecimalMark::Point.parse(field).or(DecimalMark::Comma.parse(field)) {
        _ if is_missing(field) => anyhow!("the value is missing ({field:?})"),
        Some(value) if value.is_finite() => {
            anyhow!("{field:?} has another decimal mark than the rest")
        }
        Some(_) => anyhow!("{field:?} is not finite"),
        None => anyhow!("{field:?} is not a number{remedy}"),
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
