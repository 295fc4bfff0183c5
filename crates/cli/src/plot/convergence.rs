//! The error of each iteration, beside the rate that theory predicts for the plain one.

use anyhow::Result;
use plotters::prelude::*;
use sinkbridge::sinkhorn::Progress;

use super::{FONT, Key, Panel, RED};

const BLUE: RGBColor = RGBColor(40, 90, 170);
const GREY: RGBColor = RGBColor(150, 150, 150);
/// An error of 0 has no place on a logarithmic axis, so it is drawn at this one, below any rounding.
const LEAST_ERROR: f64 = 1e-17;
/// More marks than this would overlap, and only swell the file.
const MOST_MARKS: usize = 1000;

pub(crate) struct Convergence<'a> {
    /// The history of a solve that converged, so its last state is at the final ε.
    pub(crate) history: &'a [Progress],
    /// Exact transport has no such rate.
    pub(crate) plain_rate: Option<f64>,
    pub(crate) tolerance: f64,
}

impl Panel for Convergence<'_> {
    fn draw(&self, chart: &mut ChartBuilder<'_, '_, SVGBackend<'_>>) -> Result<Vec<Key>> {
        let Self { history, plain_rate, tolerance } = *self;
        let place = |at: &Progress| (at.iterations as f64, at.marginal_error.max(LEAST_ERROR));
        let is_final = |at: &&Progress| at.stage_epsilon == at.epsilon;
        let errors = || history.iter().map(|at| place(at).1).chain([tolerance]);
        let (least, most) =
            (errors().fold(1.0, f64::min) / 3.0, errors().fold(1.0, f64::max) * 3.0);
        let end = history.len() + 1;
        let mut chart = chart.build_cartesian_2d(0.0..end as f64, (least..most).log_scale())?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh().label_style(FONT).axis_desc_style(FONT);
        mesh.x_desc("iteration").x_labels(end.min(10)).x_label_formatter(&|x| format!("{x:.0}"));
        mesh.y_desc("marginal error").y_label_formatter(&|y| format!("{y:.0e}")).draw()?;

        let step = history.len().div_ceil(MOST_MARKS).max(1);
        chart.draw_series(history.iter().rev().step_by(step).map(|at| {
            Circle::new(place(at), 3, if is_final(&at) { BLUE } else { GREY }.filled())
        }))?;
        if let Some(((first, error), plain_rate)) =
            history.iter().find(is_final).map(place).zip(plain_rate)
        {
            let steps =
                (end as f64 - first).min((least / error).ln() / plain_rate.ln().min(-1e-300));
            let line =
                [(first, error), (first + steps, (error * plain_rate.powf(steps)).max(least))];
            chart.draw_series([PathElement::new(line, RED.stroke_width(2))])?;
        }
        chart
            .draw_series([PathElement::new([(0.0, tolerance), (end as f64, tolerance)], BLACK)])?;

        let mut keys = Vec::new();
        if !history.iter().all(|at| is_final(&at)) {
            keys.push(Key::Dot("at a larger ε".into(), GREY.into()));
        }
        keys.push(Key::Dot("at the final ε".into(), BLUE.into()));
        keys.extend(plain_rate.map(|rate| Key::Line(format!("plain rate {rate:.4}"), RED.into())));
        keys.push(Key::Line("tolerance".into(), BLACK.into()));
        Ok(keys)
    }
}
