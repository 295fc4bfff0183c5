//! Pictures as colour clouds and as histograms.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, GrayImage, ImageEncoder, ImageFormat, RgbImage, RgbaImage};
use npyz::Order;
use sinkbridge_golden::{assert_close, number};

use crate::{assert_refused, folder_with, json, npy, printed, run, run_in};

fn png(picture: impl Into<DynamicImage>) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    picture.into().write_to(&mut bytes, ImageFormat::Png).unwrap();
    bytes.into_inner()
}

fn cost(files: [&[u8]; 2], flags: &str) -> f64 {
    let output = run(&[("a", files[0]), ("b", files[1])], &format!("solve a b --json {flags}"));
    number(&json(output)["transport_cost"])
}

#[test]
fn colours_run_from_0_to_1_and_transparent_ones_have_no_weight() {
    let colours = png(RgbaImage::from_raw(2, 1, vec![255, 0, 51, 255, 9, 9, 9, 0]).unwrap());
    assert_close(&[cost([&colours, b"blue,green,red\n0,0,0\n"], "")], &[1.04], 1e-12, "cost");
}

#[test]
fn a_spot_moves_across_square_pixels() {
    let spot =
        |at| png(GrayImage::from_fn(5, 3, |x, y| [u8::from((x, y) == at) * (9 + x as u8)].into()));
    let array = npy(&[3, 5], Order::C, (0..15).map(|cell| cell == 13).collect());
    for target in [spot((3, 2)), array, b"0,0,0,0,0\n0,0,0,0,0\n0,0,0,1,0\n".to_vec()] {
        assert_close(
            &[cost([&spot((0, 0)), &target], "--grid --epsilon 0.1")],
            &[13.0 / 16.0],
            1e-9,
            "cost",
        );
    }
    let files: [(_, &[u8]); 3] =
        [("a", &spot((0, 0))), ("black", &spot((9, 9))), ("b", b"1,2\n3,4\n")];
    assert_refused(run(&files, "solve a black --grid"), "black: it is all black");
    assert_refused(run(&files, "solve a b --grid"), "b: its shape is [2, 2], but must be [3, 5]");
}

#[test]
fn recolouring_undoes_a_shift_of_colour_and_stands_the_photograph_up() {
    let shades = |shift: [u8; 3]| {
        RgbImage::from_fn(64, 48, |x, y| {
            [2 * x as u8 + shift[0], 2 * y as u8 + shift[1], 60 + shift[2]].into()
        })
    };
    let (palette, mut turned) = (shades([96, 0, 120]), Vec::new());
    let mut encoder = JpegEncoder::new_with_quality(&mut turned, 100);
    // EXIF orientation 6: turn it a quarter clockwise to show it.
    let exif = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
    encoder.set_exif_metadata(exif.to_vec()).unwrap();
    encoder.encode_image(&image::imageops::rotate270(&shades([0, 64, 0]))).unwrap();
    assert_refused(run(&[("a", &turned[..turned.len() - 99])], "solve a a"), "cut short");
    let folder = folder_with(&[("a.jpg", &turned), ("b.png", &png(palette.clone()))]);
    printed(run_in(folder.path(), "recolour a.jpg b.png --output c.png"));
    let got = image::open(folder.path().join("c.png")).unwrap().into_rgb8();
    assert_eq!(got.dimensions(), (64, 48));
    let gaps = got.iter().zip(palette.iter()).map(|(got, want)| f64::from(got.abs_diff(*want)));
    assert!(gaps.sum::<f64>() / (got.len() as f64) < 2.0);
}

#[test]
fn transparency_is_kept_or_the_format_is_refused() {
    let folder = folder_with(&[
        ("a.png", &png(RgbaImage::from_pixel(2, 2, [1, 2, 3, 77].into()))),
        ("b.png", &png(RgbImage::from_pixel(1, 1, [9, 8, 7].into()))),
    ]);
    assert_refused(run_in(folder.path(), "recolour a.png b.png --output c.jpg"), "transparency");
    printed(run_in(folder.path(), "recolour a.png b.png --output c.png"));
    assert_eq!(
        image::open(folder.path().join("c.png")).unwrap().as_bytes(),
        [9, 8, 7, 77].repeat(4)
    );
}
