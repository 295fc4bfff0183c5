// A log-sum-exp along each row, with the mean cost of the row.
//
// A row has a peak, which is its greatest exponent so far rounded up to a whole number, and two sums in units of 2^peak.
// They are the sum of its entries, called the mass, and that of its entries times their costs. A dispatch adds one block
// of columns to what `results` holds. Its tiles are dealt out to lanes, by the y of the workgroup, and each lane has
// results of its own: first the peaks of all the rows, then their masses, and then their costs.

var<workgroup> partial: array<array<Quad, 16>, 16>;

// Shows a value to the 16 threads that have the same rows.
fn share(value: Quad, thread: vec3<u32>) {
    workgroupBarrier();
    partial[thread.y][thread.x] = value;
    workgroupBarrier();
}

fn sum_over_threads(value: Quad, thread: vec3<u32>) -> Quad {
    share(value, thread);
    var sum = Quad();
    for (var other = 0; other < 16; other++) {
        sum += partial[thread.y][other];
    }
    return sum;
}

fn greatest_over_threads(value: Quad, thread: vec3<u32>) -> Quad {
    share(value, thread);
    var greatest = value;
    for (var other = 0; other < 16; other++) {
        greatest = max(greatest, partial[thread.y][other]);
    }
    return greatest;
}

@compute @workgroup_size(16, 16)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_id) thread: vec3<u32>,
) {
    let row_quads = 16 * groups.x;
    let at = 3 * group.y * row_quads + 16 * group.x + thread.y;
    var peak = vec4(NO_PEAK);
    var mass = Quad();
    var cost = Quad();
    // One thread of each row goes on from the earlier blocks. Before the first block the results are all 0.
    if thread.x == 0 {
        mass = results[at + row_quads];
        cost = results[at + 2 * row_quads];
        peak = select(peak, results[at], mass > Quad());
    }

    for (var tile = group.y; 16 * tile < arrayLength(&wholes); tile += groups.y) {
        let c = costs(group.x, tile, row_quads, thread);
        let z = Pairs(exponents(c[0]), exponents(c[1]), exponents(c[2]), exponents(c[3]));
        let whole = wholes[16 * tile + thread.x];
        let factor = factors[16 * tile + thread.x];
        let greatest = max(max(z[0] + whole[0], z[1] + whole[1]), max(z[2] + whole[2], z[3] + whole[3]));
        let raised = max(peak, ceil(greatest));
        let shrink = power(peak - raised);
        peak = raised;

        let e0 = power(below_peak(z[0], whole[0], peak)) * factor[0];
        let e1 = power(below_peak(z[1], whole[1], peak)) * factor[1];
        let e2 = power(below_peak(z[2], whole[2], peak)) * factor[2];
        let e3 = power(below_peak(z[3], whole[3], peak)) * factor[3];
        mass = mass * shrink + ((e0 + e1) + (e2 + e3));
        if FINDS_COST {
            cost = cost * shrink + e0 * c[0] + e1 * c[1] + e2 * c[2] + e3 * c[3];
        }
    }

    let common_peak = greatest_over_threads(peak, thread);
    let shrink = power(peak - common_peak);
    mass = sum_over_threads(mass * shrink, thread);
    cost = sum_over_threads(cost * shrink, thread);
    if thread.x == 0 {
        results[at] = common_peak;
        results[at + row_quads] = mass;
        results[at + 2 * row_quads] = cost;
    }
}
