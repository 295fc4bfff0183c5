//! `sinkbridge recolour`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{DynamicImage, Rgba, RgbaImage};
use serde_json::json;
use sinkbridge::faer::Mat;
use sinkbridge::sinkhorn::{
    Marginals, Metric, MetricClouds, Side, Solution, Totals, solve_observed,
};

use crate::input::{self, Source, picture};
use crate::output::{self, Sink};
use crate::solver::{self, Figures};

/// Each channel is cut into 2⁵ bins for the solve. The map is then found for each exact colour.
const BIN_BITS: u32 = 5;
/// At this quality, JPEG adds no artefacts that can be seen.
const JPEG_QUALITY: u8 = 95;

/// Give a photograph the colours of another.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  sinkbridge recolour street.jpg sunset.jpg --output evening.jpg"
)]
pub(crate) struct Arguments {
    /// The PNG or JPEG picture to change
    photograph: PathBuf,
    /// The picture whose colours it gets
    palette: PathBuf,
    /// The .png or .jpg file to write
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    solver: solver::Flags,
}

pub(crate) fn run(arguments: &Arguments, json: bool) -> Result<()> {
    let Arguments { photograph, palette, output: path, solver } = arguments;
    output::check_destinations([photograph, palette], &[(Some(path), &["png", "jpg", "jpeg"])])?;
    let read = |path| {
        let source = Source::open(path)?;
        let picture = picture::photograph(&source)?;
        let colours = binned(&picture).context(source.name)?;
        anyhow::Ok((picture, colours))
    };
    let ((mut picture, (x, a)), (palette, (y, b))) = (read(photograph)?, read(palette)?);
    let sizes = [picture.dimensions(), palette.dimensions()];
    let is_opaque = picture.pixels().all(|pixel| pixel[3] == u8::MAX);
    let is_png = input::has_extension(path, "png");
    ensure!(
        is_opaque || is_png,
        "JPEG would lose the transparency of the photograph; write a .png"
    );

    let costs =
        MetricClouds::new(x.as_ref(), y.as_ref(), Metric::SquaredEuclidean)?.on(&solver.device);
    let marginals =
        Marginals::with_totals((a.len(), b.len()), Some(&a), Some(&b), Totals::Normalize)?;
    let bar = solver::bar(1, solver.tol)?;
    let solution = solve_observed(&costs, &marginals, &solver.options(), move |at| bar(0, at))?;
    repaint(&mut picture, &costs, &solution)?;
    let picture = DynamicImage::from(picture);
    let picture = if is_opaque { picture.into_rgb8().into() } else { picture };
    output::write_file(path, |Sink { file, .. }| {
        Ok(match is_png {
            true => picture.write_with_encoder(PngEncoder::new(file)),
            false => picture.write_with_encoder(JpegEncoder::new_with_quality(file, JPEG_QUALITY)),
        }?)
    })?;

    let figures = Figures::new(&solution, None, solver);
    let mut report = json!(figures);
    report["sizes"] = json!(sizes);
    let [photograph, palette] = sizes.map(|(width, height)| format!("{width} × {height} pixels"));
    let pictures = vec![("photograph", photograph), ("palette", palette)];
    output::print(json, &report, &[pictures, figures.summary(solver)].concat())
}

/// The number of the colour of `pixel`, if each channel is cut to this many `bits`.
fn number(pixel: &Rgba<u8>, bits: u32) -> usize {
    pixel.0[..3].iter().fold(0, |number, &level| number << bits | usize::from(level >> (8 - bits)))
}

/// The mean colour in each bin that is used, from 0 to 1, and the opacity that it holds.
fn binned(picture: &RgbaImage) -> Result<(Mat<f64>, Vec<f64>)> {
    let mut bins = vec![[0u64; 4]; 1 << (3 * BIN_BITS)];
    for pixel in picture.pixels() {
        let [red, green, blue, opacity] = pixel.0.map(u64::from);
        let sums = bins[number(pixel, BIN_BITS)].iter_mut();
        sums.zip([red, green, blue, 255]).for_each(|(sum, level)| *sum += level * opacity);
    }
    bins.retain(|sums| sums[3] > 0);
    ensure!(!bins.is_empty(), "it is wholly transparent");
    let means =
        Mat::from_fn(bins.len(), 3, |bin, channel| bins[bin][channel] as f64 / bins[bin][3] as f64);
    Ok((means, bins.iter().map(|sums| sums[3] as f64).collect()))
}

/// Moves each pixel by the barycentric map, which is found once for each colour.
fn repaint(picture: &mut RgbaImage, costs: &MetricClouds, solution: &Solution) -> Result<()> {
    // The table of all colours takes 4 bytes for each, and so may the list of those that occur.
    input::check_room("the colours", 8 << 24, "raise the limit")?;
    let mut table = vec![None; 1 << 24];
    let mut colours = Vec::new();
    for pixel in picture.pixels() {
        table[number(pixel, 8)].get_or_insert_with(|| {
            colours.push(*pixel);
            [0; 3]
        });
    }
    for colours in colours.chunks(1 << 18) {
        let points =
            Mat::from_fn(colours.len(), 3, |i, channel| f64::from(colours[i][channel]) / 255.0);
        let new = costs.for_new_points(points.as_ref(), Side::Target)?;
        let mapped = solution.conditional(Side::Target).map(&new)?;
        for (colour, to) in colours.iter().zip(mapped.row_iter()) {
            table[number(colour, 8)] =
                Some([0, 1, 2].map(|channel| (255.0 * to[channel]).round() as u8));
        }
    }
    for pixel in picture.pixels_mut() {
        let colour = table[number(pixel, 8)].unwrap_or_default();
        pixel.0[..3].copy_from_slice(&colour);
    }
    Ok(())
}
