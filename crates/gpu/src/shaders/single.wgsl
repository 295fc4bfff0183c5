// The arithmetic of the iterations, which is all in f32.

alias Real = f32;

// Only a check needs the transport cost.
const FINDS_COST = false;

// The exponent of a forbidden pair. WGSL does not promise infinities.
const NEVER: Real = -1e30;
// The peak of a row that has met no allowed pair yet.
const NO_PEAK: Real = -1e29;

// The exponent of some pairs, less the peaks of their rows.
//
// The whole and the peak are whole numbers, so their difference is exact, and adding it to the exponent keeps all the
// digits of an entry that matters. The rounding of the kernel is then the same at every potential, which lets the driver
// correct for it.
fn below_peak(exponent: Quad, whole: Real, peak: Quad) -> Quad {
    return exponent + (whole - peak);
}

// Two to the power of z, or 0 where that is below the range of f32.
fn power(z: Quad) -> Quad {
    return select(exp2(max(z, vec4(-126.0))), vec4(0.0), z < vec4(-126.0));
}
