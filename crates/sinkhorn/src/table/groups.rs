//! Margins that share one reading of the table.
//!
//! Where the axes of several margins together span a small table, they are all fitted on the sums
//! over those axes, and their factors reach the cells as one product.

use std::borrow::Cow;
use std::ops::Range;

use super::Problem;
use super::projection::Projection;
use super::sweep::sweep;
use super::target::Target;

struct Group<'a> {
    /// The projection from the cells to the small table.
    projection: Cow<'a, Projection>,
    /// The factors of the small table that the next reading of the cells applies.
    pending: Option<Vec<f64>>,
}

/// The place of a margin.
struct Member {
    group: usize,
    /// The projection from the small table of the group to the entries of the margin.
    projection: Projection,
}

/// The cells of a problem, to be scaled and summed by its margins.
pub(super) struct Table<'a> {
    cells: &'a mut [f64],
    pub(super) targets: &'a [Target],
    groups: Vec<Group<'a>>,
    members: Vec<Member>,
    /// The group that was read last and its small table, unless another has been scaled since.
    current: Option<(usize, Vec<f64>)>,
}

impl Problem {
    pub(super) fn table(&mut self) -> Table<'_> {
        let (mut groups, mut members) = (Vec::new(), Vec::new());
        if let Some(shape) = &self.shape {
            let (spans, places) = spans(shape, &self.targets);
            groups.extend(spans.iter().map(|span| Cow::Owned(Projection::of_dense(shape, span))));
            for (target, group) in self.targets.iter().zip(places) {
                let span = &spans[group];
                let lengths: Vec<usize> = span.iter().map(|&axis| shape[axis]).collect();
                let place = |axis: &usize| span.partition_point(|member| member < axis);
                let kept: Vec<usize> = target.axes.iter().map(place).collect();
                members.push(Member { group, projection: Projection::of_dense(&lengths, &kept) });
            }
        } else {
            for (group, Target { projection, totals, .. }) in self.targets.iter().enumerate() {
                groups.push(Cow::Borrowed(projection));
                members.push(Member {
                    group,
                    projection: Projection::of_dense(&[totals.len()], &[0]),
                });
            }
        }
        let groups =
            groups.into_iter().map(|projection| Group { projection, pending: None }).collect();
        Table { cells: &mut self.cells, targets: &self.targets, groups, members, current: None }
    }
}

/// The axes of each group in rising order, and the group of each margin.
fn spans(shape: &[usize], targets: &[Target]) -> (Vec<Vec<usize>>, Vec<usize>) {
    let mut spans: Vec<Vec<usize>> = Vec::new();
    let join = |target: &Target| {
        let widened = |span: &[usize]| -> Vec<usize> {
            (0..shape.len())
                .filter(|axis| span.contains(axis) || target.axes.contains(axis))
                .collect()
        };
        let has_room = |span: &Vec<usize>| Projection::is_cheap(shape, &widened(span));
        let group = spans.iter().position(has_room).unwrap_or(spans.len());
        spans.resize(spans.len().max(group + 1), Vec::new());
        spans[group] = widened(&spans[group]);
        group
    };
    let places = targets.iter().map(join).collect();
    (spans, places)
}

impl Table<'_> {
    /// The margins in the order that needs the fewest readings.
    pub(super) fn order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.members.len()).collect();
        order.sort_by_key(|&margin| self.members[margin].group);
        order
    }

    /// Multiplies the cells of each entry of a margin by its factor. The cells have it only after
    /// the next call of [`all_sums`](Self::all_sums).
    pub(super) fn scale(&mut self, margin: usize, factors: &[f64]) {
        let Member { group, projection } = &self.members[margin];
        let Group { projection: outer, pending } = &mut self.groups[*group];
        let scalings = [(projection, factors)];
        sweep(pending.get_or_insert_with(|| vec![1.0; outer.count]), &scalings, &[]);
        match &mut self.current {
            Some((current, small)) if current == group => drop(sweep(small, &scalings, &[])),
            current => *current = None,
        }
    }

    /// The sums for one margin.
    pub(super) fn sums(&mut self, margin: usize) -> Vec<f64> {
        let group = self.members[margin].group;
        let mut small = match self.current.take() {
            // Each cycle reads the cells, or the pending product of a lone group could overflow.
            Some((current, small)) if current == group && margin > 0 => small,
            _ => self.read(group..group + 1).swap_remove(0),
        };
        let sums = sweep(&mut small, &[], &[&self.members[margin].projection]).swap_remove(0);
        self.current = Some((group, small));
        sums
    }

    /// The sums for every margin, taken from the cells.
    pub(super) fn all_sums(&mut self) -> Vec<Vec<f64>> {
        let mut smalls = self.read(0..self.groups.len());
        self.current = None;
        let sums =
            |Member { group, projection }: &Member| sweep(&mut smalls[*group], &[], &[projection]);
        self.members.iter().flat_map(sums).collect()
    }

    /// Applies what is pending, and returns the small tables of some `groups`.
    fn read(&mut self, groups: Range<usize>) -> Vec<Vec<f64>> {
        let pending: Vec<_> = self.groups.iter_mut().map(|group| group.pending.take()).collect();
        let scalings = self.groups.iter().zip(&pending);
        let scalings: Vec<_> = scalings
            .filter_map(|(group, factors)| Some((&*group.projection, factors.as_deref()?)))
            .collect();
        let summed: Vec<_> = self.groups[groups].iter().map(|group| &*group.projection).collect();
        sweep(self.cells, &scalings, &summed)
    }
}
