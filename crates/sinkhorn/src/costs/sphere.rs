//! Points on the globe, each given by its latitude and its longitude in degrees.

use faer::{Mat, MatRef};
use sinkbridge_kernels::{Error as InputError, Position};

/// The mean radius of the Earth in kilometres, as the International Union of Geodesy and Geophysics defines it.
pub(crate) const EARTH_RADIUS: f64 = 6371.0088;

/// Fails unless `points` are latitudes and longitudes. Longitudes beyond a full turn are most likely in other units.
pub(super) fn check(argument: &'static str, points: MatRef<'_, f64>) -> Result<(), InputError> {
    InputError::check_size(argument, "columns (latitude and longitude)", points.ncols(), 2)?;
    let limits = [
        (90.0, "a latitude from -90 to 90, in the first column"),
        (360.0, "a longitude from -360 to 360"),
    ];
    for (axis, (limit, requirement)) in limits.into_iter().enumerate() {
        let angles =
            (0..points.nrows()).map(|row| (Position::Entry(row, axis), points[(row, axis)]));
        InputError::check_values(argument, angles, requirement, |angle| angle.abs() <= limit)?;
    }
    Ok(())
}

/// The sines and the cosines of the latitude and of the longitude of one of `points`.
fn sines(points: MatRef<'_, f64>, row: usize) -> [(f64, f64); 2] {
    [0, 1].map(|axis| points[(row, axis)].to_radians().sin_cos())
}

/// The unit vector of each of `points`.
pub(super) fn directions(points: MatRef<'_, f64>) -> Mat<f64> {
    let direction = |row| {
        let [(up, level), (east, front)] = sines(points, row);
        [level * front, level * east, up]
    };
    let directions = Vec::from_iter((0..points.nrows()).flat_map(direction));
    MatRef::from_row_major_slice(&directions, points.nrows(), 3).to_owned()
}

/// The latitude and the longitude of each of `directions`, which may have any length.
pub(crate) fn coordinates(directions: MatRef<'_, f64>) -> Mat<f64> {
    Mat::from_fn(directions.nrows(), 2, |row, axis| {
        let [x, y, z] = [0, 1, 2].map(|k| directions[(row, k)]);
        if axis == 0 { z.atan2(x.hypot(y)) } else { y.atan2(x) }.to_degrees()
    })
}

/// Turns a `gradient` by the directions of `points` into one by their degrees.
pub(crate) fn gradient_by_degrees(gradient: MatRef<'_, f64>, points: MatRef<'_, f64>) -> Mat<f64> {
    Mat::from_fn(points.nrows(), 2, |row, axis| {
        let [(up, level), (east, front)] = sines(points, row);
        let tangent = [[-up * front, -up * east, level], [-level * east, level * front, 0.0]][axis];
        gradient
            .row(row)
            .iter()
            .zip(tangent)
            .map(|(slope, step)| slope * step)
            .sum::<f64>()
            .to_radians()
    })
}
