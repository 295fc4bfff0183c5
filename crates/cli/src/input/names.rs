//! Matching the names of columns, and the labels of rows, between files.

use std::collections::HashMap;

use anyhow::{Result, bail};
use unicode_normalization::UnicodeNormalization;

fn folded(name: &str) -> String {
    name.trim().to_lowercase().nfc().collect()
}

pub(crate) fn same_name(first: &str, second: &str) -> bool {
    folded(first) == folded(second)
}

/// The place in `own` of each name of `model`, which has as many, or `None` to match them by position:
/// if they are in place, if one has none, or if they share none.
pub(super) fn order(own: &[String], model: &[String]) -> Result<Option<Vec<usize>>> {
    // pandas numbers its rows from 0, and R from 1.
    let counts = |names: &[String]| {
        (0..2).any(|first| names.iter().zip(first..).all(|(name, at)| name.parse() == Ok(at)))
    };
    if own.is_empty() || model.is_empty() || own == model || counts(own) && counts(model) {
        return Ok(None);
    }
    let by_key = |key: fn(&str) -> String| {
        let places: HashMap<String, usize> = own.iter().map(|name| key(name)).zip(0..).collect();
        let mut left = places.clone();
        let found = Vec::from_iter(model.iter().map(|name| left.remove(&key(name))));
        let stray = found
            .iter()
            .position(Option::is_none)
            .map(|at| (at, places.contains_key(&key(&model[at]))));
        (Vec::from_iter(found.into_iter().flatten()), stray)
    };
    // Letter case is ignored only where it tells no two names apart.
    if let (order, None) = by_key(str::to_owned) {
        return Ok(Some(order));
    }
    match by_key(folded) {
        _ if own.iter().zip(model).all(|(own, name)| same_name(own, name)) => Ok(None),
        (order, _) if order.is_empty() => Ok(None),
        (order, None) => Ok(Some(order)),
        (_, Some((at, true))) => {
            bail!("they are in another order, and {:?} stands twice", model[at])
        }
        (_, Some((at, false))) => {
            bail!("some names match and some do not, such as {:?}", model[at])
        }
    }
}
