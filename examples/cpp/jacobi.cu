// Solves Laplace's equation on a plate by Jacobi sweeps, and checks the result against one PE's.
// Each PE has a band of rows. The workgroup that computes an edge row sends it straight to the neighbour's halo.
//
// Usage: jacobi [ROWS [COLUMNS [SWEEPS]]]
#include <rocshmem/rocshmem.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

using namespace rocshmem;

constexpr int THREADS = 128, MOST_WORKGROUPS = 64;
/// The sweeps between two looks at the change, and the change at which the solver stops.
constexpr int BATCH = 20;
constexpr float TOLERANCE = 1e-4f;

/// This PE's rows 1 to `rows`, between two halos. Each row has a fixed point at both ends.
struct Band {
    float *plates[2];
    /// The sweeps whose edge rows have arrived from above and from below.
    uint64_t *arrived;
    /// Each workgroup's greatest change in the latest sweep.
    float *changes;
    size_t rows, rows_above, width;
};

__host__ __device__ inline float relax(const float *point, size_t width) {
    return 0.25f * (point[-1] + point[1] + *(point - width) + point[width]);
}

__global__ void sweep(Band band, const float *from, float *to, uint64_t done) {
    const int me = rocshmem_my_pe();
    const size_t width = band.width;
    float change = 0;
    for (size_t row = 1 + blockIdx.x; row <= band.rows; row += gridDim.x) {
        const bool top = row == 1 && me > 0, bottom = row == band.rows && me + 1 < rocshmem_n_pes();
        // A neighbour's signal also says that it has read the halo which this sweep overwrites.
        if (threadIdx.x == 0 && top) rocshmem_signal_wait_until(&band.arrived[0], ROCSHMEM_CMP_GE, done);
        if (threadIdx.x == 0 && bottom) rocshmem_signal_wait_until(&band.arrived[1], ROCSHMEM_CMP_GE, done);
        __syncthreads();

        float *own = to + row * width;
        for (size_t column = 1 + threadIdx.x; column + 1 < width; column += THREADS) {
            own[column] = relax(from + row * width + column, width);
            change = fmaxf(change, fabsf(own[column] - from[row * width + column]));
        }
        if (top) {
            float *halo = to + (band.rows_above + 1) * width;
            rocshmem_float_put_signal_wg(halo, own, width, &band.arrived[1], 1, ROCSHMEM_SIGNAL_ADD, me - 1);
        }
        if (bottom) rocshmem_float_put_signal_wg(to, own, width, &band.arrived[0], 1, ROCSHMEM_SIGNAL_ADD, me + 1);
    }

    __shared__ float changes[THREADS];
    changes[threadIdx.x] = change;
    __syncthreads();
    if (threadIdx.x != 0) return;
    for (const float other : changes) change = fmaxf(change, other);
    band.changes[blockIdx.x] = change;
}

/// Sweeps until the plate settles, and returns how often.
static int solve(Band band, int most_sweeps) {
    const unsigned workgroups = std::min<size_t>(band.rows, MOST_WORKGROUPS);
    std::vector<float> changes(MOST_WORKGROUPS, INFINITY);
    int done = 0;
    while (done < most_sweeps && *std::max_element(changes.begin(), changes.end()) > TOLERANCE) {
        for (const int end = std::min(done + BATCH, most_sweeps); done < end; ++done) {
            rocshmem_collective_launch(sweep, workgroups, THREADS, nullptr, band, band.plates[done % 2],
                                       band.plates[1 - done % 2], done);
        }
        float *greatest = band.changes + MOST_WORKGROUPS;
        rocshmem_max_reduce_on_stream(ROCSHMEM_TEAM_WORLD, greatest, band.changes, MOST_WORKGROUPS, nullptr);
        rocshmem_stream_synchronize(nullptr);
        rocshmem_float_get(changes.data(), greatest, MOST_WORKGROUPS, rocshmem_my_pe());
    }
    return done;
}

/// The whole plate after as many sweeps on the host alone.
static std::vector<float> reference(std::vector<float> plate, size_t width, int sweeps) {
    for (std::vector<float> next = plate; sweeps-- > 0; plate.swap(next)) {
        for (size_t at = width; at < plate.size() - width; ++at) {
            if (at % width != 0 && at % width != width - 1) next[at] = relax(&plate[at], width);
        }
    }
    return plate;
}

static size_t argument(int argc, char **argv, int index, size_t otherwise) {
    char *end = nullptr;
    const long value = index < argc ? strtol(argv[index], &end, 10) : otherwise;
    if (argc <= 4 && value >= 1 && value <= 1 << 20 && !(end && *end)) return value;
    fprintf(stderr, "usage: %s [ROWS [COLUMNS [SWEEPS]]], each from 1 to %d\n", argv[0], 1 << 20);
    exit(2);
}

int main(int argc, char **argv) {
    const size_t rows = argument(argc, argv, 1, 256), width = argument(argc, argv, 2, 256) + 2;
    const int most_sweeps = argument(argc, argv, 3, 100);
    rocshmem_select_device();
    rocshmem_init();
    const size_t me = rocshmem_my_pe(), n_pes = rocshmem_n_pes();
    const auto first_row = [&](size_t pe) { return rows * pe / n_pes; };
    if (rows < n_pes) {
        fprintf(stderr, "jacobi: %zu PEs need at least as many rows\n", n_pes);
        rocshmem_global_exit(2);
    }

    // An allocation has one size on all PEs: here that of the longest band.
    Band band = {{},   nullptr, nullptr, first_row(me + 1) - first_row(me), me ? first_row(me) - first_row(me - 1) : 0,
                 width};
    for (float *&plate : band.plates)
        plate = static_cast<float *>(rocshmem_malloc((rows / n_pes + 3) * width * sizeof(float)));
    band.arrived = static_cast<uint64_t *>(rocshmem_calloc(2, sizeof(uint64_t)));
    band.changes = static_cast<float *>(rocshmem_calloc(2 * MOST_WORKGROUPS, sizeof(float)));
    if (!band.plates[0] || !band.plates[1] || !band.arrived || !band.changes) {
        fprintf(stderr, "jacobi: the plate does not fit in the symmetric heap\n");
        rocshmem_global_exit(1);
    }

    std::vector<float> start((rows + 2) * width);
    for (size_t at = 0; at < start.size(); ++at) start[at] = float(at * 2654435761u % 1021) / 1021;
    for (float *plate : band.plates)
        rocshmem_float_put(plate, &start[first_row(me) * width], (band.rows + 2) * width, me);
    rocshmem_barrier_all();

    const int sweeps = solve(band, most_sweeps);

    std::vector<float> found(band.rows * width);
    rocshmem_float_get(found.data(), band.plates[sweeps % 2] + width, found.size(), me);
    if (!std::equal(found.begin(), found.end(), &reference(start, width, sweeps)[(first_row(me) + 1) * width])) {
        fprintf(stderr, "jacobi: PE %zu's rows differ from the reference\n", me);
        rocshmem_global_exit(1);
    }
    rocshmem_finalize();
    if (me == 0)
        printf("jacobi: %d sweeps of %zu x %zu points on %zu PEs match the reference\n", sweeps, rows, width - 2,
               n_pes);
}
