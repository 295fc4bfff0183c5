//! Reading a long table of points a part at a time, on all threads and within the cache.
//!
//! Each part is read as a table of its own, below the first rows of the file. If all agree on what the columns
//! are, so would the whole. If not, or on any fault, the whole is read at once, and that decides.

use anyhow::Result;
use rayon::prelude::*;
use sinkbridge::faer::Mat;

use super::records::{Row, Text};
use super::table::{self, Values};
use super::{Cloud, Layout};

/// Enough for the titles, the header and some points.
const FIRST_ROWS: usize = 64;

pub(super) fn read(text: &Text<'_>, layout: &Layout) -> Result<Cloud> {
    in_parts(text, layout).map_or_else(|| table::read(&text.rows()?, layout, Values::Points), Ok)
}

fn in_parts(text: &Text<'_>, layout: &Layout) -> Option<Cloud> {
    if text.parts().len() < 2 || layout.keeps_index {
        return None;
    }
    let mut first: Vec<Row> = text.parts().take(1).collect::<Vec<_>>().pop()??;
    first.truncate(FIRST_ROWS);
    let model = table::read(&first, layout, Values::Points).ok()?;
    let part = |(index, rows): (usize, Option<Vec<Row>>)| {
        let (mut rows, shared) = (rows?, if index == 0 { 0 } else { model.points.nrows() });
        rows.splice(0..0, first.iter().filter(|_| index > 0).cloned());
        let cloud = table::read(&rows, layout, Values::Points).ok()?;
        let agrees = (&cloud.names, &cloud.roles, cloud.points.ncols(), cloud.lines[0])
            == (&model.names, &model.roles, model.points.ncols(), model.lines[0]);
        agrees.then_some((cloud, shared))
    };
    let mut parts: Vec<(Cloud, usize)> =
        text.parts().enumerate().map(part).collect::<Option<_>>()?;

    let lines = joined(&mut parts, |cloud| Some(&mut cloud.lines));
    let (mut points, mut at) = (Mat::zeros(lines.len(), model.points.ncols()), 0);
    for (cloud, shared) in &parts {
        let own = cloud.points.get(*shared.., ..);
        points.subrows_mut(at, own.nrows()).copy_from(own);
        at += own.nrows();
    }
    let extra = |column| joined(&mut parts, |cloud| cloud.extras.get_mut(column));
    Some(Cloud {
        points,
        lines,
        extras: (0..model.extras.len()).map(extra).collect(),
        labels: joined(&mut parts, |cloud| Some(&mut cloud.labels)),
        weights: model
            .weights
            .is_some()
            .then(|| joined(&mut parts, |cloud| cloud.weights.as_mut())),
        ..model
    })
}

/// Takes one `column` out of each part, without the rows that it shares with the first.
fn joined<T>(
    parts: &mut [(Cloud, usize)],
    column: impl Fn(&mut Cloud) -> Option<&mut Vec<T>>,
) -> Vec<T> {
    let length = parts.iter_mut().filter_map(|(cloud, _)| Some(column(cloud)?.len())).sum();
    let mut all = Vec::with_capacity(length);
    for (cloud, shared) in parts {
        all.extend(column(cloud).map(std::mem::take).unwrap_or_default().into_iter().skip(*shared));
    }
    all
}
