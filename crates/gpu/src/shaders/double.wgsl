// The arithmetic of checks and products, which is all in f64.

enable wgpu_f64;
alias Real = f64;

const FINDS_COST = true;

// The exponent of a forbidden pair. WGSL does not promise infinities.
const NEVER: Real = -1e300;
// The peak of a row that has met no allowed pair yet.
const NO_PEAK: Real = -1e299;

// The exponent of some pairs, less the peaks of their rows. The peak was found from this same sum, so the result is never
// positive, however large the terms are.
fn below_peak(exponent: Quad, whole: Real, peak: Quad) -> Quad {
    return (exponent + whole) - peak;
}

// Two to the power of z, or 0 where that is below the range of f32. Vulkan has no exponential in f64.
fn power(z: Quad) -> Quad {
    let bounded = clamp(z, Quad(-127.0), Quad(127.0));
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
    // These are the bits of the f32 that is two to the power of the whole part. At -127 they are those of 0.
    let bits = vec4<u32>(vec4<f32>(whole) + 127.0) << vec4(23u);
    return series * Quad(bitcast<vec4<f32>>(bits));
}
