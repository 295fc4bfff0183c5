//! Grouping points that lie close together, by repeated bisection as in a k-d tree.

use std::ops::Range;

/// Weighted points, stored point by point.
#[derive(Clone, Copy)]
pub(crate) struct Weighted<'a> {
    pub(crate) coordinates: &'a [f64],
    pub(crate) dimension: usize,
    pub(crate) weights: &'a [f64],
}

/// A group of points that lie close together.
#[derive(Clone, Debug)]
pub(crate) struct Group {
    /// The range that the points take up in the `order` of indices that [`Weighted::split`] rearranges.
    pub(crate) members: Range<usize>,
    pub(crate) mass: f64,
    pub(crate) centre: Vec<f64>,
    /// The mean squared distance from the centre.
    pub(crate) variance: f64,
    widest_axis: usize,
}

impl Weighted<'_> {
    pub(crate) fn point(&self, index: usize) -> &[f64] {
        &self.coordinates[index * self.dimension..][..self.dimension]
    }

    /// The group of the points `order[members]`, each of which must have weight.
    pub(crate) fn group(&self, order: &[usize], members: Range<usize>) -> Group {
        // The moments are taken about a member, so that far clouds keep their digits and equal points have no variance.
        let (origin, mut mass) = (self.point(order[members.start]), 0.0);
        let mut moments = vec![[0.0; 2]; self.dimension];
        for &index in &order[members.clone()] {
            let weight = self.weights[index];
            mass += weight;
            for ([sum, squares], (x, origin)) in
                moments.iter_mut().zip(self.point(index).iter().zip(origin))
            {
                let offset = x - origin;
                (*sum, *squares) = (*sum + weight * offset, *squares + weight * offset * offset);
            }
        }
        let variances = || {
            moments.iter().map(|[sum, squares]| (squares / mass - (sum / mass).powi(2)).max(0.0))
        };
        Group {
            members,
            mass,
            centre: origin
                .iter()
                .zip(&moments)
                .map(|(origin, [sum, _])| origin + sum / mass)
                .collect(),
            variance: variances().sum(),
            widest_axis: variances()
                .enumerate()
                .max_by(|x, y| x.1.total_cmp(&y.1))
                .map_or(0, |widest| widest.0),
        }
    }

    /// Cuts `groups` across their widest axes until each is `small`, and reorders their members.
    /// It returns the new groups, or `None` if there would be more than `most`.
    pub(crate) fn split(
        &self,
        order: &mut [usize],
        groups: &[Group],
        most: usize,
        small: impl Fn(&Group) -> bool,
    ) -> Option<Vec<Group>> {
        let (mut pending, mut done): (Vec<Group>, _) =
            (groups.iter().rev().cloned().collect(), Vec::new());
        while let Some(group) = pending.pop() {
            sinkbridge_kernels::interruption_point();
            let Range { start, end } = group.members;
            if end - start == 1 || small(&group) {
                done.push(group);
            } else {
                let (members, axis) = (&mut order[start..end], group.widest_axis);
                let mut below = 0;
                for at in 0..members.len() {
                    let is_below = self.point(members[at])[axis] < group.centre[axis];
                    members.swap(below, at);
                    below += usize::from(is_below);
                }
                // Equal points, or rounding, can leave one side empty.
                if below == 0 || below == members.len() {
                    below = members.len() / 2;
                    members.select_nth_unstable_by(below, |&i, &j| {
                        self.point(i)[axis].total_cmp(&self.point(j)[axis])
                    });
                }
                pending.extend(
                    [start + below..end, start..start + below]
                        .map(|members| self.group(order, members)),
                );
            }
            if done.len() + pending.len() > most {
                return None;
            }
        }
        Some(done)
    }
}
