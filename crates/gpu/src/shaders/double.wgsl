// The arithmetic of checks and products, which is all in f64.

enable wgpu_f64;
alias Real = f64;

const FINDS_COST = true;

// The exponent of a forbidden pair. WGSL does not promise infinities.
const NEVER: Real = -1e300;
// The peak of a row that has met no allowed pair yet.
const NO_PEAK: Real = -1e299;

// The exponent of some pairs, less the peaks of their rows. The peak was found from this same sum, so the greatest entry of
// a row stays near 1 even where the terms are too large to be exact.
fn below_peak(exponent: Quad, whole: Real, peak: Quad) -> Quad {
    return (exponent + whole) - peak;
}

// Two to the power of a whole number from -126 to 127, by its bits as an f32. For -127 those are the bits of 0.
fn whole_power(whole: Quad) -> Quad {
    return Quad(bitcast<vec4<f32>>(vec4<u32>(vec4<f32>(whole) + 127.0) << vec4(23u)));
}

// Two to the power of z, or 0 where z is below about -1000. Vulkan has no exponential in f64.
fn power(z: Quad) -> Quad {
    let bounded = clamp(z, Quad(-1016.0), Quad(127.0));
    let whole = floor(bounded + 0.5);
    // Here |r| is at most log(2)/2, so Taylor's series to the degree 13 is right to 1e-17.
    let r = (bounded - whole) * 0.6931471805599453;
    var series = r * (1.0 / 6227020800.0) + 1.0 / 479001600.0;
    series = series * r + 1.0 / 39916800.0;
    series = series * r + 1.0 / 3628800.0;
    series = series * r + 1.0 / 362880.0;
    series = series * r + 1.0 / 40320.0;
    series = series * r + 1.0 / 5040.0;
    series = series * r + 1.0 / 720.0;
    series = series * r + 1.0 / 120.0;
    series = series * r + 1.0 / 24.0;
    series = series * r + 1.0 / 6.0;
    series = series * r + 0.5;
    series = series * r + 1.0;
    series = series * r + 1.0;
    // Two to the power of the whole part is built from its eighth root, which fits an f32.
    let eighth = floor(whole * 0.125);
    var scale = whole_power(eighth);
    scale *= scale;
    scale *= scale;
    return series * whole_power(whole - 8.0 * eighth) * (scale * scale);
}
