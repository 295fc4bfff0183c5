//! Pictures, in SVG.

mod clouds;
mod convergence;
mod view;

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
pub(crate) use clouds::Scene;
pub(crate) use convergence::Convergence;
use plotters::coord::Shift;
use plotters::prelude::*;
pub(crate) use view::View;

const PANEL_SIZE: (u32, u32) = (900, 640);
const LEGEND_WIDTH: u32 = 170;
const FONT: (&str, u32) = ("sans-serif", 17);
const RED: RGBColor = RGBColor(200, 60, 40);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// A chart with its legend.
pub(crate) trait Panel {
    fn draw(&self, chart: &mut ChartBuilder<'_, '_, SVGBackend<'_>>) -> Result<Vec<Key>>;
}

/// A line of a legend.
pub(crate) struct Key {
    text: String,
    colour: RGBAColor,
    is_line: bool,
}

/// Draws `panels` one above the other.
pub(crate) fn write(path: &Path, panels: &[&dyn Panel]) -> Result<()> {
    let mut svg = String::new();
    {
        let size = (PANEL_SIZE.0, PANEL_SIZE.1 * panels.len() as u32);
        let root = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        root.fill(&WHITE)?;
        for (panel, area) in panels.iter().zip(root.split_evenly((panels.len(), 1))) {
            let (area, legend) = area.split_horizontally(PANEL_SIZE.0 - LEGEND_WIDTH);
            let mut chart = ChartBuilder::on(&area);
            chart.margin(14).x_label_area_size(50).y_label_area_size(84);
            draw_legend(&legend, &panel.draw(&mut chart)?)?;
        }
        root.present()?;
    }
    crate::output::write_file(path, |file| Ok(file.write_all(svg.as_bytes())?))
}

fn draw_legend(area: &Area<'_>, keys: &[Key]) -> Result<()> {
    for (key, height) in keys.iter().zip((30..).step_by(24)) {
        if key.is_line {
            area.draw(&PathElement::new([(2, height), (18, height)], key.colour.stroke_width(2)))?;
        } else {
            area.draw(&Circle::new((10, height), 5, key.colour.filled()))?;
        }
        area.draw(&Text::new(key.text.as_str(), (26, height - 6), FONT))?;
    }
    Ok(())
}

/// The range of `values`, with a margin.
fn extent(values: impl Iterator<Item = f64>) -> Range<f64> {
    let (least, most) =
        values.fold((f64::MAX, f64::MIN), |(least, most), x| (least.min(x), most.max(x)));
    let margin = (0.04 * (most - least)).max(1e-9 * most.abs()).max(1e-100);
    least - margin..most + margin
}
