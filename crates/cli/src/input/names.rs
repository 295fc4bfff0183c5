//! Matching the names of columns, and the labels of rows, between files.

use std::collections::HashMap;

use anyhow::{Result, bail};
use unicode_normalization::UnicodeNormalization;

/// `label` with single spaces, and with each accent in one Unicode form.
pub(super) fn tidy(label: &str) -> String {
    if label.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && !label.contains("  ") {
        return label.to_owned();
    }
    Vec::from_iter(label.split_whitespace()).join(" ").nfc().collect()
}

fn folded(name: &str) -> String {
    tidy(&name.trim().to_lowercase())
}

pub(crate) fn same_name(first: &str, second: &str) -> bool {
    folded(first) == folded(second)
}

/// Whether `names` only number the rows, as pandas does from 0 and R from 1. So does a lack of any.
pub(super) fn are_positions(names: impl IntoIterator<Item: AsRef<str>> + Clone) -> bool {
    (0..2)
        .any(|first| (first..).zip(names.clone()).all(|(at, name)| name.as_ref().parse() == Ok(at)))
}

/// The place in `own` of each name of `model`, which has as many, or `None` if they share none.
pub(super) fn order(own: &[String], model: &[String]) -> Result<Option<Vec<usize>>> {
    let in_place = Some(Vec::from_iter(0..own.len()));
    if own.is_empty() || model.is_empty() || are_positions(own) && are_positions(model) {
        return Ok(None);
    }
    if own == model {
        return Ok(in_place);
    }
    let by_key = |key: fn(&str) -> String| {
        let mut left: HashMap<String, usize> = own.iter().map(|name| key(name)).zip(0..).collect();
        let found = Vec::from_iter(model.iter().map(|name| left.remove(&key(name))));
        let stray = found.iter().position(Option::is_none);
        (Vec::from_iter(found.into_iter().flatten()), stray)
    };
    // Letter case is ignored only where it tells no two names apart.
    if let (order, None) = by_key(str::to_owned) {
        return Ok(Some(order));
    }
    match by_key(folded) {
        _ if own.iter().zip(model).all(|(own, name)| same_name(own, name)) => Ok(in_place),
        (order, _) if order.is_empty() => Ok(None),
        (order, None) => Ok(Some(order)),
        (_, Some(at)) if own.iter().any(|name| same_name(name, &model[at])) => {
            bail!("they are in another order, and {:?} stands twice", model[at])
        }
        (_, Some(at)) => bail!("some names match and some do not, such as {:?}", model[at]),
    }
}

/// Bytes that are not UTF-8 are harmless, unless the labels that hold them are matched or written.
pub(crate) fn check_legible<'a>(labels: impl IntoIterator<Item = &'a String>) -> Result<()> {
    match labels.into_iter().find(|label| label.contains('\u{fffd}')) {
        Some(label) => bail!("the label {label:?} is not UTF-8; save its file in that encoding"),
        None => Ok(()),
    }
}
