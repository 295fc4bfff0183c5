//! PNG and JPEG files.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use image::{DynamicImage, ImageDecoder, ImageReader};

use super::{Array, Cloud, Kind, Source, check_room};

/// A picture whose pixels are points or cells may have 4,096² of them, which take a gigabyte.
const MOST_POINTS: u64 = 1 << 24;
/// A picture to recolour may have more pixels than a camera gives, since its colours are binned.
const MOST_PIXELS: u64 = 1 << 27;

/// The picture as it is shown, to recolour or to take colours from.
pub(crate) fn photograph(source: &Source) -> Result<image::RgbaImage> {
    source.named(|| Ok(decode(source, MOST_PIXELS, 16)?.into_rgba8()))
}

/// A point for each pixel, row by row: its red, green and blue from 0 to 1. Opacity is weight.
pub(super) fn colours(source: &Source) -> Result<Cloud> {
    let picture = decode(source, MOST_POINTS, 64)?.into_rgba16();
    let share = |level: u16| f64::from(level) / f64::from(u16::MAX);
    let (pixels, _) = picture.as_chunks::<4>();
    let levels = pixels.iter().flat_map(|pixel| &pixel[..3]);
    let mut cloud = Cloud::bare(levels.copied().map(share).collect(), 3);
    cloud.names = ["red", "green", "blue"].map(str::to_owned).to_vec();
    if pixels.iter().any(|pixel| pixel[3] < u16::MAX) {
        let total: f64 = pixels.iter().map(|pixel| share(pixel[3])).sum();
        ensure!(total > 0.0, "it is wholly transparent");
        cloud.weights = Some(pixels.iter().map(|pixel| share(pixel[3]) / total).collect());
        cloud.roles.weight_column = Some("opacity".to_owned());
    }
    Ok(cloud)
}

/// The brightness of each pixel times its opacity, with total 1.
pub(super) fn brightness(source: &Source) -> Result<Array> {
    let picture = decode(source, MOST_POINTS, 24)?.into_luma_alpha16();
    let mut masses =
        Vec::from_iter(picture.pixels().map(|pixel| f64::from(pixel[0]) * f64::from(pixel[1])));
    let total: f64 = masses.iter().sum();
    ensure!(total > 0.0, "it is all black or transparent, so it has no mass");
    masses.iter_mut().for_each(|mass| *mass /= total);
    Ok(Array::unlabelled(vec![picture.height() as usize, picture.width() as usize], masses))
}

/// Decodes a picture with no more than the `most` pixels, if there is room for the `pixel_bytes` that the caller needs for each.
fn decode(source: &Source, most: u64, pixel_bytes: usize) -> Result<DynamicImage> {
    ensure!(source.kind == Kind::Picture, "it is not a PNG or JPEG picture");
    let bytes = source.bytes()?;
    let reader = ImageReader::new(Cursor::new(&bytes)).with_guessed_format()?;
    let mut decoder = reader.into_decoder().context("the picture cannot be read")?;
    let (width, height) = decoder.dimensions();
    let (pixels, remedy) = (u64::from(width) * u64::from(height), "scale it down");
    ensure!(pixels <= most, "it has {width} × {height} pixels, and the limit is {most}; {remedy}");
    check_room("the picture", pixels as usize * pixel_bytes, remedy)?;
    ensure!(!is_cut_short_jpeg(&bytes), "the picture is cut short");
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder).context("the picture cannot be read")?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

/// Whether a JPEG file ends early. The decoder would fill in what it lacks, and say nothing.
fn is_cut_short_jpeg(bytes: &[u8]) -> bool {
    let Some(mut rest) = bytes.strip_prefix(b"\xff\xd8") else { return false };
    // The segments before the first scan may hold a thumbnail, which has its own end.
    while let [0xff, marker, high, low, ..] = *rest
        && marker != 0xda
    {
        let length =
            if marker == 0xff { 1 } else { 2 + usize::from(u16::from_be_bytes([high, low])) };
        rest = rest.get(length..).unwrap_or_default();
    }
    memchr::memmem::find(rest, b"\xff\xd9").is_none()
}
