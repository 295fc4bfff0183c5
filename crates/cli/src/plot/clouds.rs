//! Clouds, with lines between them.

use anyhow::Result;
use plotters::prelude::*;
use sinkbridge::PrincipalPlane;
use sinkbridge::dense::serial::product;
use sinkbridge::faer::{Mat, MatRef, Par};

use super::{FONT, Key, Panel, RED};
use crate::output::coordinate_names;

/// At most this many points of all the clouds together are drawn. More would only hide each other and swell the file.
const MOST_POINTS: usize = 4000;
/// The legend has room for this many clouds, and skips some if there are more.
const MOST_KEYS: usize = 22;
/// The colours stop this far along their scale, since its yellow end is hard to see on white.
const LAST_COLOUR: f64 = 0.78;

/// A time, and the points then, one in each row.
type Frame<'a> = (f64, MatRef<'a, f64>);

/// Points in the plane: time against one coordinate, both of two, or else the first two principal components.
pub(crate) struct Scene {
    axis_titles: [String; 2],
    /// The title and the points of each of two or more clouds.
    clouds: Vec<(String, Vec<(f64, f64)>)>,
    /// A line passes through the points that have the same index in all the frames.
    frames: Vec<Vec<(f64, f64)>>,
    lines_title: &'static str,
}

impl Scene {
    /// The scene of `clouds` with their `titles`, and of lines through `frames`. The coordinates have these `names`, if any.
    pub(crate) fn new(
        clouds: &[Frame<'_>],
        titles: Vec<String>,
        frames: &[Frame<'_>],
        lines_title: &'static str,
        names: &[String],
    ) -> Result<Self> {
        let dimension = clouds[0].1.ncols();
        let step = clouds.iter().map(|cloud| cloud.1.nrows()).sum::<usize>().div_ceil(MOST_POINTS);
        // XML has no way to write these characters.
        let is_barred = |letter: char| letter.is_control() || "\u{fffe}\u{ffff}".contains(letter);
        let name = |axis: usize| coordinate_names(names, dimension)[axis].replace(is_barred, " ");
        let (axis_titles, axes) = match dimension {
            1 => (["time".to_owned(), name(0)], Mat::identity(1, 1)),
            2 => ([name(0), name(1)], Mat::identity(2, 2)),
            _ => {
                let drawn = clouds.iter().flat_map(|cloud| cloud.1.row_iter().step_by(step));
                let rows = Vec::from_iter(drawn);
                let all = Mat::from_fn(rows.len(), dimension, |i, j| rows[i][j]);
                let plane = PrincipalPlane::new(all.as_ref(), Par::Seq)?;
                (plane.labels(), plane.axes)
            }
        };
        let project = |&(time, points): &Frame<'_>, step: usize| {
            let flat = product(points, axes.as_ref());
            let rows = flat.row_iter().step_by(step);
            rows.map(|row| if dimension == 1 { (time, row[0]) } else { (row[0], row[1]) }).collect()
        };
        let clouds = titles.into_iter().zip(clouds.iter().map(|cloud| project(cloud, step)));
        let frames = frames.iter().map(|frame| project(frame, 1)).collect();
        Ok(Self { axis_titles, clouds: clouds.collect(), frames, lines_title })
    }
}

impl Panel for Scene {
    fn draw(&self, chart: &mut ChartBuilder<'_, '_, SVGBackend<'_>>) -> Result<Vec<Key>> {
        let Self { axis_titles: [across, up], clouds, frames, lines_title } = self;
        let all = || clouds.iter().map(|cloud| &cloud.1).chain(frames).flatten();
        let (width, height) = (extent(all().map(|at| at.0)), extent(all().map(|at| at.1)));
        let mut chart = chart.build_cartesian_2d(width, height)?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh().label_style(FONT).axis_desc_style(FONT);
        mesh.x_desc(across).y_desc(up).draw()?;

        let mut keys = Vec::new();
        for (index, (title, points)) in clouds.iter().enumerate() {
            let colour =
                ViridisRGB::get_color(LAST_COLOUR * index as f64 / (clouds.len() - 1) as f64);
            let style = colour.mix(0.65).filled();
            chart.draw_series(points.iter().map(|&point| Circle::new(point, 2, style)))?;
            if index % clouds.len().div_ceil(MOST_KEYS) == 0 {
                keys.push(Key::Dot(title.clone(), colour.into()));
            }
        }
        let colour = RED.mix(0.6);
        chart.draw_series((0..frames[0].len()).map(|line| {
            PathElement::new(Vec::from_iter(frames.iter().map(|frame| frame[line])), colour)
        }))?;
        keys.push(Key::Line((*lines_title).to_owned(), colour));
        Ok(keys)
    }
}

/// The range of `values`, with a margin.
fn extent(values: impl Iterator<Item = f64>) -> std::ops::Range<f64> {
    let (least, most) =
        values.fold((f64::MAX, f64::MIN), |(least, most), x| (least.min(x), most.max(x)));
    let margin = (0.04 * (most - least)).max(1e-9 * most.abs()).max(1e-100);
    least - margin..most + margin
}
