// The product of the kernel with 64 values of each column, in f64.
//
// The peak of each row is known from its log-sum-exp, and the sums are in units of 2^peak. A dispatch adds one block of
// columns to `results`, in which each lane has 64 sums for each row, value by value. A thread first forms the entries of
// its own pairs, and then sums four of the values, by its x, over the whole tile.
//
// If the host sets FINDS_GRADIENT, the values are coordinates, and each pair adds the slope of its cost along them.

@group(0) @binding(6) var<storage> peaks: array<Quad>;
// The values of the rows, value by value. Only a gradient reads them.
@group(0) @binding(7) var<storage> row_values: array<Quad>;
// The values of the columns, column by column.
@group(0) @binding(8) var<storage> column_values: array<Quad>;

// What a unit of mass adds to four rows that have the values x, from a column that has the value y. A difference is taken for
// each pair, so close points that lie far from the origin keep their digits.
fn addend(x: Quad, y: Real) -> Quad {
    if !FINDS_GRADIENT {
        return vec4(y);
    }
    if FORM == ABSOLUTE {
        return Quad(x > vec4(y)) - Quad(x < vec4(y));
    }
    if FORM == SQUARE {
        return 2.0 * (x - y);
    }
    return x - y;
}

@compute @workgroup_size(16, 16)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_id) thread: vec3<u32>,
) {
    let row_quads = 16 * groups.x;
    let row_quad = 16 * group.x + thread.y;
    let peak = peaks[row_quad];
    let first = 4 * thread.x * row_quads + row_quad;
    var x = Pairs();
    if FINDS_GRADIENT {
        for (var value = 0u; value < 4; value++) {
            x[value] = row_values[first + value * row_quads];
        }
    }

    var sums = Pairs();
    for (var tile = group.y; 16 * tile < arrayLength(&wholes); tile += groups.y) {
        var c = costs(group.x, tile, row_quads, thread);
        // The shared arrays have room for 16 columns, so each round takes one column of every quad.
        for (var column = 0u; column < 4; column++) {
            let z = below_peak(exponents(c[column]), wholes[16 * tile + thread.x][column], peak);
            var entry = power(z) * factors[16 * tile + thread.x][column];
            if FINDS_GRADIENT && FORM == ROOT {
                // The slope of a distance is the difference over that distance, and counts as 0 at the kink.
                let is_apart = c[column] > Quad();
                entry = Quad(is_apart) * entry / select(Quad(1.0), c[column], is_apart);
            }
            workgroupBarrier();
            shared_rows[thread.x][thread.y] = entry;
            shared_columns[thread.y][thread.x] = column_values[16 * (64 * tile + 4 * thread.y + column) + thread.x];
            workgroupBarrier();
            for (var quad = 0; quad < 16; quad++) {
                let e = shared_rows[quad][thread.y];
                let y = shared_columns[quad][thread.x];
                sums += Pairs(e * addend(x[0], y[0]), e * addend(x[1], y[1]), e * addend(x[2], y[2]), e * addend(x[3], y[3]));
            }
        }
    }

    for (var value = 0u; value < 4; value++) {
        results[64 * group.y * row_quads + first + value * row_quads] += sums[value];
    }
}
