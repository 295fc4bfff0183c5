//! A margin as the fit holds it, and the words for its entries.

use super::Entries;
use super::projection::Projection;

/// The names of an axis and of its categories.
#[derive(Clone, Debug)]
pub(super) struct Axis {
    pub(super) name: String,
    /// The label of each category. Without labels, a category is known by its index.
    pub(super) labels: Option<Vec<String>>,
}

impl Axis {
    /// The `count` axes of a table that has no labels.
    pub(super) fn numbered(count: usize) -> Vec<Self> {
        let name = |axis: usize| match count {
            2 => ["row", "column"][axis].to_owned(),
            _ => format!("axis {axis} index"),
        };
        (0..count).map(|axis| Self { name: name(axis), labels: None }).collect()
    }
}

/// Words for a `place`, which is a category for each of some of the `axes`.
pub(super) fn describe(axes: &[Axis], place: impl IntoIterator<Item = (usize, usize)>) -> String {
    let words = |(axis, category): (usize, usize)| match &axes[axis] {
        Axis { name, labels: Some(labels) } => {
            format!("{} {:?}", name.escape_debug(), labels[category])
        }
        Axis { name, labels: None } => format!("{name} {category}"),
    };
    match place.into_iter().map(words).collect::<Vec<_>>().as_slice() {
        [] => "the whole table".to_owned(),
        [only] => only.clone(),
        several => format!("({})", several.join(", ")),
    }
}

/// One margin, as a list of entries.
#[derive(Clone, Debug)]
pub(super) struct Target {
    pub(super) name: String,
    pub(super) axes: Vec<usize>,
    /// For each of `axes`, the category of each entry.
    pub(super) categories: Vec<Vec<usize>>,
    pub(super) totals: Vec<f64>,
    pub(super) projection: Projection,
}

impl Target {
    pub(super) fn describe(&self, axes: &[Axis], entry: usize) -> String {
        let categories = self.categories.iter().map(|column| column[entry]);
        describe(axes, self.axes.iter().copied().zip(categories))
    }

    /// The category of each entry on `axis`, if the margin has that axis.
    pub(super) fn categories_on(&self, axis: usize) -> Option<&[usize]> {
        self.axes.iter().position(|&kept| kept == axis).map(|place| &self.categories[place][..])
    }

    pub(super) fn shared_axes(&self, other: &Self) -> Vec<usize> {
        self.axes.iter().copied().filter(|axis| other.axes.contains(axis)).collect()
    }
}

impl super::Problem {
    pub(super) fn entries(&self, margin: usize, indices: Vec<usize>) -> Box<Entries> {
        let target = &self.targets[margin];
        let labels = indices.iter().map(|&entry| target.describe(&self.axes, entry)).collect();
        Box::new(Entries { margin, name: target.name.clone(), indices, labels })
    }
}
