//! log Σ_j exp(v_j − |x_i − y_j|²/ε) between two grids, one axis at a time.
//!
//! Each axis is cut into spans so short that the kernel between two of them, without the slope that
//! their distance gives it, is within the range of `f64`. So the sum is matrix products at any ε.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use rayon::prelude::*;
use sinkbridge_simd::{
    add_below_tops, add_logs, exp_below_levels, exp_in_place, padded, raise_levels, raise_tops,
};

use crate::blocks::uses_threads;

/// The kernel between two spans is at least e to minus this. With what is negligible beside it, no
/// product is subnormal.
const DEPTH: f64 = 334.0;
const NEGLIGIBLE: f64 = 38.0;
/// The lines along an axis that are summed together.
const LINES: usize = 32;

struct Span {
    cells: Range<usize>,
    middle: f64,
}

fn spans(coordinates: &[f64], width: f64) -> Vec<Span> {
    let (mut spans, mut first) = (Vec::new(), 0);
    while let Some(&start) = coordinates.get(first) {
        let (mut least, mut most, mut end) = (start, start, first + 1);
        while let Some(&next) =
            coordinates.get(end).filter(|&&next| most.max(next) - least.min(next) <= width)
        {
            (least, most, end) = (least.min(next), most.max(next), end + 1);
        }
        spans.push(Span { cells: first..end, middle: least.midpoint(most) });
        first = end;
    }
    spans
}

/// What is summed from one span of inputs into one of outputs.
struct Link {
    inputs: Range<usize>,
    /// Row by row, with a row for each output.
    kernel: Vec<f64>,
    input_tilts: Vec<f64>,
    output_tilts: Vec<f64>,
}

struct AxisBlur {
    lengths: [usize; 2],
    /// For each span of outputs, its cells and its links.
    spans: Vec<(Range<usize>, Vec<Link>)>,
}

impl AxisBlur {
    fn new(from: &[f64], to: &[f64], epsilon: f64) -> Self {
        let [inputs, outputs] =
            [from, to].map(|coordinates| spans(coordinates, (DEPTH * epsilon).sqrt()));
        let link = |output: &Span, input: &Span| {
            let offsets = |span: &Span, coordinates: &[f64]| {
                Vec::from_iter(coordinates[span.cells.clone()].iter().map(|x| x - span.middle))
            };
            let (own, other, distance) =
                (offsets(output, to), offsets(input, from), output.middle - input.middle);
            let mut kernel: Vec<f64> = own
                .iter()
                .flat_map(|u| other.iter().map(move |v| -(u - v).powi(2) / epsilon))
                .collect();
            exp_in_place(&mut kernel);
            Link {
                inputs: input.cells.clone(),
                kernel,
                input_tilts: other.iter().map(|v| 2.0 * distance * v / epsilon).collect(),
                output_tilts: own
                    .iter()
                    .map(|u| -distance * (distance + 2.0 * u) / epsilon)
                    .collect(),
            }
        };
        let spans = outputs.iter().map(|output| {
            (output.cells.clone(), inputs.iter().map(|input| link(output, input)).collect())
        });
        Self { lengths: [from.len(), to.len()], spans: spans.collect() }
    }

    /// For `logs` with a row for each input and `width` columns, the result with a row for each output.
    fn apply(&self, logs: &[f64], width: usize) -> Vec<f64> {
        let mut result = vec![f64::NEG_INFINITY; self.lengths[1] * width];
        let (mut levels, mut values, mut products, mut sums) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (cells, links) in &self.spans {
            let tops = &mut result[cells.start * width..cells.end * width];
            let inputs = |link: &Link| &logs[link.inputs.start * width..link.inputs.end * width];
            levels.clear();
            levels.resize(links.len() * width, f64::NEG_INFINITY);
            for (link, levels) in links.iter().zip(levels.chunks_mut(width)) {
                raise_levels(levels, inputs(link), &link.input_tilts);
                raise_tops(tops, levels, &link.output_tilts);
            }
            sums.clear();
            sums.resize(tops.len(), 0.0);
            products.resize(tops.len(), 0.0);
            for (link, levels) in links.iter().zip(levels.chunks(width)) {
                let floor = -DEPTH - NEGLIGIBLE;
                if links.len() > 1 && raise_tops(tops, levels, &link.output_tilts) < floor {
                    continue;
                }
                values.resize(link.inputs.len() * width, 0.0);
                exp_below_levels(&mut values, inputs(link), &link.input_tilts, levels, floor);
                matmul(
                    MatMut::from_row_major_slice_mut(
                        if links.len() > 1 { &mut products } else { &mut sums },
                        cells.len(),
                        width,
                    ),
                    Accum::Replace,
                    MatRef::from_row_major_slice(&link.kernel, cells.len(), link.inputs.len()),
                    MatRef::from_row_major_slice(&values, link.inputs.len(), width),
                    1.0,
                    Par::Seq,
                );
                if links.len() > 1 {
                    add_below_tops(&mut sums, &products, [levels, &link.output_tilts], tops, floor);
                }
            }
            add_logs(tops, &sums);
        }
        result
    }

    /// Sums along the first axis of `logs`, which becomes the last of the result.
    fn rotate(&self, logs: &[f64]) -> Vec<f64> {
        let [inputs, outputs] = self.lengths;
        let lines = logs.len() / inputs;
        let mut result = vec![0.0; lines * outputs];
        let work = |(index, part): (usize, &mut [f64])| {
            let count = part.len() / outputs;
            let mut held = vec![0.0; inputs * padded(count)];
            for (row, source) in held.chunks_mut(padded(count)).zip(logs.chunks(lines)) {
                row[..count].copy_from_slice(&source[index * LINES..][..count]);
            }
            let sums = self.apply(&held, padded(count));
            for (line, row) in part.chunks_mut(outputs).enumerate() {
                row.iter_mut()
                    .zip(sums[line..].iter().step_by(padded(count)))
                    .for_each(|(entry, sum)| *entry = *sum);
            }
        };
        if uses_threads((lines * inputs, outputs)) {
            result.par_chunks_mut(LINES * outputs).enumerate().for_each(work);
        } else {
            result.chunks_mut(LINES * outputs).enumerate().for_each(work);
        }
        result
    }
}

/// The sum from the cells of one grid to those of another, at one ε.
pub(super) struct Blur {
    axes: Vec<AxisBlur>,
    pub(super) epsilon: f64,
}

impl Blur {
    pub(super) fn new(from: &[Vec<f64>], to: &[Vec<f64>], epsilon: f64) -> Self {
        Self {
            axes: from.iter().zip(to).map(|(from, to)| AxisBlur::new(from, to, epsilon)).collect(),
            epsilon,
        }
    }

    pub(super) fn apply(&self, logs: &[f64]) -> Vec<f64> {
        let Some((first, rest)) = self.axes.split_first() else { return logs.to_vec() };
        rest.iter().fold(first.rotate(logs), |logs, axis| axis.rotate(&logs))
    }
}
