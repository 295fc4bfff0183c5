// The costs of a tile of 64 x 64 pairs, which a workgroup of 16 x 16 threads forms together.
//
// The rows are the points that get a result, and the columns are those that are summed over. Either may be the sources.
// Four consecutive points are a quad. A thread has one quad of rows, by its y, and one quad of columns, by its x.
// The host pads every block of points to whole tiles, and defines FORM as one of these five.

const PRODUCT = 0;
const SQUARE = 1;
const ROOT = 2;
const ABSOLUTE = 3;
const MATRIX = 4;

// A number for each point of a quad.
alias Quad = vec4<Real>;
// The 4 x 4 pairs of one thread. Each entry is one column, with its four rows.
alias Pairs = mat4x4<Real>;

struct Settings {
    dimension: u32,
    // This is 1 if the rows are the sources, and else 0.
    rows_are_sources: u32,
    // The factor that turns a cost into an exponent of 2.
    scale: Real,
    // A cost of at least this forbids its pair.
    ceiling: Real,
}

@group(0) @binding(0) var<uniform> settings: Settings;
@group(0) @binding(1) var<storage, read_write> results: array<Quad>;
// The coordinates of the two blocks, axis by axis. For a matrix both are its block, source by source.
@group(0) @binding(2) var<storage> row_points: array<Quad>;
@group(0) @binding(3) var<storage> column_points: array<Quad>;
// Each column has the weight factor * 2^whole, in which the whole is a whole number.
@group(0) @binding(4) var<storage> wholes: array<Quad>;
@group(0) @binding(5) var<storage> factors: array<Quad>;

// Sixteen axes of the rows of the tile, and of its columns. All the threads load them once, and then share them.
var<workgroup> shared_rows: array<array<Quad, 16>, 16>;
var<workgroup> shared_columns: array<array<Quad, 16>, 16>;

// What one axis adds to the costs from four rows to one column.
fn term(x: Quad, y: Real) -> Quad {
    if FORM == PRODUCT {
        return x * y;
    }
    if FORM == ABSOLUTE {
        return abs(x - y);
    }
    return (x - y) * (x - y);
}

// The entries of a matrix for a quad of sources and a quad of targets, among so many. Each column of the result is a source.
fn entries(source_quad: u32, target_quad: u32, target_quads: u32) -> Pairs {
    let first = 4 * source_quad * target_quads + target_quad;
    return Pairs(
        row_points[first],
        row_points[first + target_quads],
        row_points[first + 2 * target_quads],
        row_points[first + 3 * target_quads],
    );
}

// The costs of one thread. The block has `row_quads` quads of rows. All the threads of the workgroup must call this together.
fn costs(row_tile: u32, column_tile: u32, row_quads: u32, thread: vec3<u32>) -> Pairs {
    let column_quads = arrayLength(&wholes);
    if FORM == MATRIX {
        let row_quad = 16 * row_tile + thread.y;
        let column_quad = 16 * column_tile + thread.x;
        if settings.rows_are_sources == 1 {
            return transpose(entries(row_quad, column_quad, column_quads));
        }
        return entries(column_quad, row_quad, row_quads);
    }
    var sums = Pairs();
    for (var first = 0u; first < settings.dimension; first += 16) {
        let axes = min(16u, settings.dimension - first);
        workgroupBarrier();
        if thread.y < axes {
            let axis = first + thread.y;
            shared_rows[thread.y][thread.x] = row_points[axis * row_quads + 16 * row_tile + thread.x];
            shared_columns[thread.y][thread.x] = column_points[axis * column_quads + 16 * column_tile + thread.x];
        }
        workgroupBarrier();
        for (var axis = 0u; axis < axes; axis++) {
            let x = shared_rows[axis][thread.y];
            let y = shared_columns[axis][thread.x];
            sums += Pairs(term(x, y[0]), term(x, y[1]), term(x, y[2]), term(x, y[3]));
        }
    }
    if FORM == ROOT {
        return Pairs(sqrt(sums[0]), sqrt(sums[1]), sqrt(sums[2]), sqrt(sums[3]));
    }
    return sums;
}

// The exponents of the kernel, in base 2, for these costs.
fn exponents(cost: Quad) -> Quad {
    if FORM == MATRIX {
        return select(cost * settings.scale, vec4(NEVER), cost >= vec4(settings.ceiling));
    }
    return cost * settings.scale;
}
