//! Gaussian gridding, which sums over all the pairs within two boxes by way of a lattice.
//!
//! Up to a term in x and a term in y, the kernel is exp(2uv) along each axis, for scaled points u and v. For any s and t,
//!
//! Σ_k exp(−γ(k − t)²)·exp(sk) ≈ √(π/γ)·exp(st + s²/4γ),
//!
//! where k runs over the whole numbers, and by Poisson's summation formula the relative error is about 2·exp(−π²/γ). The
//! summand is a Gaussian about t that *leans* by s/2γ, so a short window holds all of it.
//!
//! Take a lattice of the spacing h. With t = v/h and s = 2uh, the formula turns exp(2uv) into a sum of exp(2uw) over the coordinates
//! w of the cells. With t = u/h and s = 2wh, it turns each of those into a sum of exp(2zw) over the coordinates z. That writes the kernel
//! as three factors: a window about u, the kernel exp(2zw) between the cells, and a window about v.
//! A *sweep* applies these factors in turn: it spreads the weights of one cloud onto the lattice, blurs that as a grid, and gathers at the other cloud.
//!
//! All the terms are positive, and the bound holds for each entry of the kernel. So it holds for each sum, whatever the
//! potentials are.

use std::f64::consts::PI;

use sinkbridge_simd::{add_scaled, dot};

use super::layout::{Axis, Layout};
use super::patches::{Gathered, Patches};
use crate::geometry::separable::Blur;
use crate::{PointClouds, Side};

pub(super) struct Gridding {
    pub(super) layout: Layout,
    /// The cost over ε is `terms`_i + `terms`_j − 2⟨u_i, v_j⟩.
    terms: [Vec<f64>; 2],
    /// The logarithm of the factor that the kernel has for each point. The sweeps of both sides use the same factors, so that
    /// they sum the very same kernel, and the columns get all the mass of the rows.
    weights: [Vec<f64>; 2],
    clouds: [Patches; 2],
    blur: Blur,
    /// The centre of the targets, and along each axis the length that a unit of v stands for.
    target_centre: Vec<f64>,
    target_units: Vec<f64>,
}

impl Gridding {
    /// Points outside the boxes of the `layout` are taken to lie on their faces, so their sums mean nothing.
    pub(super) fn new(clouds: &PointClouds, layout: Layout) -> Self {
        let Layout { epsilon, axes, core, .. } = &layout;
        let centres = Side::BOTH.map(|side| core.centre(side));
        // The targets fill the reach of each axis, and the sources are scaled so that uv = xy/ε.
        let target_units = Vec::from_iter(
            axes.iter().zip(core.radii(Side::Target)).map(|(axis, radius)| radius / axis.reach),
        );
        let scales = [
            Vec::from_iter(target_units.iter().map(|unit| unit / epsilon)),
            Vec::from_iter(
                target_units.iter().map(|unit| if unit.is_normal() { unit.recip() } else { 0.0 }),
            ),
        ];
        let points = |side: Side| clouds.coordinates(side).chunks(axes.len());
        let patches = |side: Side| {
            let mut places = Vec::with_capacity(clouds.coordinates(side).len());
            for point in points(side) {
                let scaled = |k: usize| {
                    ((point[k] - centres[side][k]) * scales[side][k])
                        .clamp(-axes[k].reach, axes[k].reach)
                };
                places.extend(
                    axes.iter()
                        .enumerate()
                        .map(|(k, axis)| axis.middle() + scaled(k) / axis.spacing),
                );
            }
            Patches::new(&layout, places)
        };
        // With the offsets p and q from the two centres, |x − y|² is |x − c_y|² + (|y − c_x|² − |c_x − c_y|²) − 2⟨p, q⟩.
        let square = |x: &[f64], y: &[f64]| {
            x.iter().zip(y).map(|(x, y)| (x - y).powi(2)).sum::<f64>() / epsilon
        };
        let shared = [0.0, square(&centres[0], &centres[1])];
        let terms = |side: Side| {
            points(side).map(|point| square(point, &centres[side.other()]) - shared[side]).collect()
        };
        let coordinates = Vec::from_iter(axes.iter().map(|axis| axis.coordinates()));
        let terms: [Vec<f64>; 2] = Side::BOTH.map(terms);
        let mut gridding = Self {
            weights: terms.each_ref().map(|terms| terms.iter().map(|term| -term).collect()),
            terms,
            clouds: rayon::join(|| patches(Side::Source), || patches(Side::Target)).into(),
            blur: Blur::new(&coordinates, &coordinates, 1.0),
            target_centre: centres[1].clone(),
            target_units,
            layout,
        };
        // The sources also undo the factor √(π/γ) of each sum over the lattice, and the factor exp(s²/4γ) of the sum for v.
        for source in 0..clouds.cloud(Side::Source).nrows() {
            let Layout { sharpness, axes, .. } = &gridding.layout;
            let of_axis = |(u, axis): (f64, &Axis)| {
                (sharpness / PI).ln() - (u * axis.spacing).powi(2) / sharpness
            };
            gridding.weights[0][source] +=
                gridding.scaled_source(source).zip(axes).map(of_axis).sum::<f64>();
        }
        gridding
    }

    /// The transport cost of a plan that has these `masses` on its two sides, from its sweep along the `rows` with offsets.
    pub(super) fn transport_cost(&self, rows: &[Gathered], masses: &[Vec<f64>; 2]) -> f64 {
        let of_row = |(source, row): (usize, &Gathered)| {
            let products =
                self.scaled_source(source).zip(self.scaled_mean(source, row)).map(|(u, v)| u * v);
            self.terms[0][source] - 2.0 * products.sum::<f64>()
        };
        let of_rows = Vec::from_iter(rows.iter().enumerate().map(of_row));
        self.layout.epsilon * (dot(&masses[0], &of_rows) + dot(&masses[1], &self.terms[1]))
    }

    /// The mean of the targets under the `row` of a source, which was swept with offsets.
    pub(super) fn mean_target(&self, source: usize, row: &Gathered) -> impl Iterator<Item = f64> {
        let axes = self.target_centre.iter().zip(&self.target_units);
        self.scaled_mean(source, row).zip(axes).map(|(v, (centre, unit))| centre + unit * v)
    }

    /// What each point on `side` gathers from the weights exp(`logs` − C/ε) of the other side.
    pub(super) fn sweep(
        &self,
        side: Side,
        mut logs: Vec<f64>,
        with_offsets: bool,
    ) -> Vec<Gathered> {
        add_scaled(&mut logs, 1.0, &self.weights[side.other()]);
        let mut lattice = self.clouds[side.other()].spread(&logs);
        self.add_cell_factors(&mut lattice, side.other());
        lattice = self.blur.apply(&lattice);
        self.add_cell_factors(&mut lattice, side);
        let mut rows = self.clouds[side].gather(&lattice, with_offsets);
        rows.iter_mut().zip(&self.weights[side]).for_each(|(row, weight)| row.log_sum += weight);
        rows
    }

    /// Multiplies the lattice of one `side` by the factors of its cells. The kernel exp(2zw) between two cells is the blur
    /// exp(−(z − w)²) times exp(z²)·exp(w²). On the side of the targets this also undoes the factor exp(s²/4γ) of the sum for u.
    fn add_cell_factors(&self, lattice: &mut [f64], side: Side) {
        let factor = |spacing: f64| [1.0, 1.0 - spacing * spacing / self.layout.sharpness][side];
        let mut squares = Vec::from_iter(self.layout.axes.iter().map(|axis| {
            Vec::from_iter(axis.coordinates().iter().map(|z| factor(axis.spacing) * z * z))
        }));
        let last = squares.pop().unwrap_or_default();
        let of_rows = squares.iter().fold(vec![0.0], |sums, axis| {
            sums.iter().flat_map(|sum| axis.iter().map(move |square| sum + square)).collect()
        });
        for (row, of_row) in lattice.chunks_mut(last.len()).zip(of_rows) {
            row.iter_mut().zip(&last).for_each(|(cell, square)| *cell += of_row + square);
        }
    }

    /// The coordinates u of a source.
    fn scaled_source(&self, source: usize) -> impl Iterator<Item = f64> {
        let places = self.clouds[Side::Source].place(source).iter().zip(&self.layout.axes);
        places.map(|(place, axis)| (place - axis.middle()) * axis.spacing)
    }

    /// The mean of v under the `row` of a source. It is half the gradient by u of log Σ exp(2⟨u, v⟩), which the window gives.
    fn scaled_mean(&self, source: usize, row: &Gathered) -> impl Iterator<Item = f64> {
        let (sharpness, axes) = (self.layout.sharpness, self.layout.axes.iter().zip(row.offsets));
        (self.scaled_source(source).zip(axes)).map(move |(u, (axis, offset))| {
            sharpness * offset / axis.spacing - u * axis.spacing.powi(2) / sharpness
        })
    }
}
