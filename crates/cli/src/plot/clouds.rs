//! Clouds, with lines between them.

use anyhow::Result;
use plotters::prelude::*;

use super::{FONT, Key, Panel, RED, View, extent};

/// The legend skips clouds if there are more.
const MOST_KEYS: usize = 22;

pub(crate) struct Scene {
    pub(crate) view: View,
    /// The name and the points of each of two or more.
    pub(crate) clouds: Vec<(String, Vec<(f64, f64)>)>,
    /// A line passes through the points that have one index in all the frames.
    pub(crate) frames: Vec<Vec<(f64, f64)>>,
    pub(crate) lines_name: &'static str,
}

impl Panel for Scene {
    fn draw(&self, chart: &mut ChartBuilder<'_, '_, SVGBackend<'_>>) -> Result<Vec<Key>> {
        let Self { view, clouds, frames, lines_name } = self;
        let all = || clouds.iter().map(|cloud| &cloud.1).chain(frames).flatten();
        let mut chart = chart.build_cartesian_2d(
            extent(all().map(|point| point.0)),
            extent(all().map(|point| point.1)),
        )?;
        chart
            .configure_mesh()
            .disable_mesh()
            .x_desc(&view.labels[0])
            .y_desc(&view.labels[1])
            .label_style(FONT)
            .axis_desc_style(FONT)
            .draw()?;

        let mut keys = Vec::new();
        for (index, (name, points)) in clouds.iter().enumerate() {
            let colour = ViridisRGB::get_color(0.78 * index as f64 / (clouds.len() - 1) as f64);
            chart.draw_series(
                points.iter().map(|&point| Circle::new(point, 2, colour.mix(0.65).filled())),
            )?;
            if index % clouds.len().div_ceil(MOST_KEYS) == 0 {
                keys.push(Key { text: name.clone(), colour: colour.into(), is_line: false });
            }
        }
        let colour = RED.mix(0.6);
        chart.draw_series((0..frames[0].len()).map(|line| {
            PathElement::new(Vec::from_iter(frames.iter().map(|frame| frame[line])), colour)
        }))?;
        keys.push(Key { text: (*lines_name).to_owned(), colour, is_line: true });
        Ok(keys)
    }
}
