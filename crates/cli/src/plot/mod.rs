//! Pictures, in SVG.

mod clouds;
mod convergence;

use std::path::Path;

use anyhow::Result;
pub(crate) use clouds::Scene;
pub(crate) use convergence::Convergence;
use plotters::coord::Shift;
use plotters::prelude::*;

const PANEL_SIZE: (u32, u32) = (900, 640);
const LEGEND_WIDTH: u32 = 170;
const FONT: (&str, u32) = ("sans-serif", 17);
const RED: RGBColor = RGBColor(200, 60, 40);

/// A chart with its legend.
pub(crate) trait Panel {
    fn draw(&self, chart: &mut ChartBuilder<'_, '_, SVGBackend<'_>>) -> Result<Vec<Key>>;
}

/// An entry of a legend: its symbol, its text and its colour.
pub(crate) enum Key {
    Dot(String, RGBAColor),
    Line(String, RGBAColor),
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
    crate::output::write_file(path, |sink| Ok(sink.file.write_all(svg.as_bytes())?))
}

fn draw_legend(area: &DrawingArea<SVGBackend<'_>, Shift>, keys: &[Key]) -> Result<()> {
    for (key, height) in keys.iter().zip((30..).step_by(24)) {
        let (Key::Dot(text, colour) | Key::Line(text, colour)) = key;
        let line = [(2, height), (18, height)];
        match key {
            Key::Dot(..) => area.draw(&Circle::new((10, height), 5, colour.filled()))?,
            Key::Line(..) => area.draw(&PathElement::new(line, colour.stroke_width(2)))?,
        }
        area.draw(&Text::new(text.as_str(), (26, height - 6), FONT))?;
    }
    Ok(())
}
