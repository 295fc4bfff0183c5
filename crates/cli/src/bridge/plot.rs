//! A picture of the snapshots and of some paths through them.

use std::ops::Range;

use anyhow::Result;
use plotters::prelude::*;
use rand::Rng;
use sinkbridge::CloudBridge;
use sinkbridge::faer::{Mat, MatRef, Par};
use sinkbridge::gaussian::{Gaussian, dense, linear};

use crate::input::Cloud;

const PATHS: usize = 30;
/// Of all the snapshots together. More would only hide each other and swell the file.
const MOST_POINTS: usize = 4000;
const SIZE: (u32, u32) = (900, 640);
const LEGEND_WIDTH: u32 = 130;

/// The plane that is drawn: time against the one coordinate, both of two, or else the first two
/// principal components.
struct View {
    axes: Option<Mat<f64>>,
    labels: [String; 2],
}

impl View {
    fn new(clouds: &[Cloud]) -> Result<Self> {
        let (names, dimension) = (&clouds[0].names, clouds[0].points.ncols());
        // XML has no way to write a control character.
        let name = |axis: usize| {
            names
                .get(axis)
                .map_or(format!("x{}", axis + 1), |name| name.replace(char::is_control, " "))
        };
        Ok(match dimension {
            1 => Self { axes: None, labels: ["time".to_owned(), name(0)] },
            2 => Self { axes: Some(Mat::identity(2, 2)), labels: [name(0), name(1)] },
            _ => {
                let rows: Vec<_> =
                    clouds.iter().flat_map(|cloud| cloud.points.row_iter()).collect();
                let all = Gaussian::fit(
                    Mat::from_fn(rows.len(), dimension, |i, j| rows[i][j]).as_ref(),
                    None,
                )?;
                let eigen =
                    dense::symmetric_eigen("the covariance", all.covariance().matrix(), Par::Seq)?;
                let axes = eigen.vectors.reverse_cols().subcols(0, 2).to_owned();
                Self {
                    axes: Some(axes),
                    labels: [1, 2].map(|axis| format!("principal component {axis}")),
                }
            }
        })
    }

    fn project(&self, time: f64, points: MatRef<'_, f64>) -> Vec<(f64, f64)> {
        match &self.axes {
            None => points.col(0).iter().map(|&x| (time, x)).collect(),
            Some(axes) => linear::product(points, axes.as_ref())
                .row_iter()
                .map(|row| (row[0], row[1]))
                .collect(),
        }
    }
}

/// The range of `values`, with a margin.
fn extent(values: impl Iterator<Item = f64>) -> Range<f64> {
    let (least, most) =
        values.fold((f64::MAX, f64::MIN), |(least, most), x| (least.min(x), most.max(x)));
    let margin = (0.04 * (most - least)).max(1e-9 * most.abs()).max(1e-100);
    least - margin..most + margin
}

/// The text of an SVG file.
pub(super) fn draw(bridge: &CloudBridge, clouds: &[Cloud], rng: &mut impl Rng) -> Result<String> {
    let (view, times) = (View::new(clouds)?, bridge.times());
    let step =
        (clouds.iter().map(|cloud| cloud.points.nrows()).sum::<usize>()).div_ceil(MOST_POINTS);
    let thin = |(&time, cloud): (&f64, &Cloud)| {
        view.project(time, cloud.points.as_ref()).into_iter().step_by(step).collect()
    };
    let snapshots: Vec<Vec<(f64, f64)>> = times.iter().zip(clouds).map(thin).collect();
    let fine = super::subdivide(times, 24usize.div_ceil(times.len() - 1));
    let paths = bridge.sample_paths(&fine, PATHS, rng)?;
    let frames = fine
        .iter()
        .enumerate()
        .filter_map(|(index, &time)| Some(view.project(time, paths.at(index)?)));
    let frames: Vec<Vec<(f64, f64)>> = frames.collect();

    let mut svg = String::new();
    render(&mut svg, &view.labels, times, &snapshots, &frames)?;
    Ok(svg)
}

/// Draws the points of the snapshot at each of `times`, and paths through the rows of `frames`.
fn render(
    svg: &mut String,
    [across, up]: &[String; 2],
    times: &[f64],
    snapshots: &[Vec<(f64, f64)>],
    frames: &[Vec<(f64, f64)>],
) -> Result<()> {
    let all = || snapshots.iter().chain(frames).flatten();
    let root = SVGBackend::with_string(svg, SIZE).into_drawing_area();
    root.fill(&WHITE)?;
    let (area, legend) = root.split_horizontally(SIZE.0 - LEGEND_WIDTH);
    let mut chart = ChartBuilder::on(&area)
        .margin(14)
        .x_label_area_size(50)
        .y_label_area_size(76)
        .build_cartesian_2d(
            extent(all().map(|point| point.0)),
            extent(all().map(|point| point.1)),
        )?;
    let font = ("sans-serif", 17);

    chart
        .configure_mesh()
        .disable_mesh()
        .x_desc(across)
        .y_desc(up)
        .label_style(font)
        .axis_desc_style(font)
        .draw()?;

    let colour =
        |index: usize| ViridisRGB::get_color(0.78 * index as f64 / (times.len() - 1) as f64);
    for (index, points) in snapshots.iter().enumerate() {
        chart.draw_series(
            points.iter().map(|&point| Circle::new(point, 2, colour(index).mix(0.65).filled())),
        )?;
    }
    let line = RGBColor(200, 60, 40).mix(0.7);
    chart.draw_series((0..PATHS).map(|path| {
        PathElement::new(frames.iter().map(|frame| frame[path]).collect::<Vec<_>>(), line)
    }))?;

    // The legend stands beside the chart, and skips times if there are too many to list.
    let listed: Vec<usize> = (0..times.len()).step_by(times.len().div_ceil(22)).collect();
    let height = |row: usize| 30 + 24 * row as i32;
    for (row, &index) in listed.iter().enumerate() {
        legend.draw(&Circle::new((10, height(row)), 5, colour(index).filled()))?;
        legend.draw(&Text::new(
            format!("t = {}", times[index] as f32),
            (26, height(row) - 6),
            font,
        ))?;
    }
    legend
        .draw(&PathElement::new([(2, height(listed.len())), (18, height(listed.len()))], line))?;
    legend.draw(&Text::new("paths", (26, height(listed.len()) - 6), font))?;
    Ok(root.present()?)
}
