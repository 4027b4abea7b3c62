/* Every kernel in examples/, at sizes that fill no whole tile, against the textbook formula. */
#include <math.h>

#include "support/suite/describe.h"

static uint32_t groups_for(size_t threads, size_t group_size) {
    return (uint32_t)div_up(threads, group_size);
}

static void saxpy(suite_job *job) {
    enum { COUNT = 1000 };
    float a = 2.5F;
    suite_input_copy(job, "a", &a, sizeof a);
    const float *x = suite_input_floats(job, "x", COUNT);
    suite_input_floats(job, "y", COUNT);
    float *y = suite_expect(job);
    suite_match_by(job, SUITE_NEAR_F32, 3e-7);
    for (size_t i = 0; i < COUNT; i++)
        y[i] = (float)((double)a * x[i] + y[i]);
    suite_add_pass(job, NULL, groups_for(COUNT, 256));
}

static void reduce(suite_job *job) {
    enum { COUNT = 5003, GROUPS = 3 };
    const float *values = suite_input_floats(job, "values", COUNT);
    suite_output(job, "partials", GROUPS * sizeof(float));
    suite_match_by(job, SUITE_ANYTHING, 0);
    double sum = 0;
    for (size_t i = 0; i < COUNT; i++)
        sum += values[i];
    *(float *)suite_output(job, "total", sizeof(float)) = (float)sum;
    suite_match_by(job, SUITE_NEAR_F32, 1e-6);
    suite_add_pass(job, "sum_values", GROUPS);
    suite_add_pass(job, "sum_partials", 1);
}

static void prefix_sum(suite_job *job) {
    enum { COUNT = 1301, GROUPS = 4 }; /* The shares are full, full, partial and empty. */
    suite_input(job, "values", COUNT * sizeof(uint32_t));
    uint32_t *sums = suite_expect(job);
    for (size_t i = 1; i < COUNT; i++)
        sums[i] += sums[i - 1];
    suite_output(job, "totals", GROUPS * sizeof(uint32_t));
    suite_match_by(job, SUITE_ANYTHING, 0);
    suite_add_pass(job, "total_shares", GROUPS);
    suite_add_pass(job, "scan_totals", 1);
    suite_add_pass(job, "scan_shares", GROUPS);
}

static void histogram(suite_job *job) {
    enum { COUNT = 4001, BINS = 256 };
    const float range[] = {0.25F, 0.75F}; /* With these, f32 finds each bin exactly. */
    suite_input_copy(job, "range", range, sizeof range);
    const float *samples = suite_input_floats(job, "samples", COUNT);
    suite_input(job, "bins", BINS * sizeof(uint32_t));
    uint32_t *bins = suite_expect(job);
    for (size_t i = 0; i < COUNT; i++)
        if (samples[i] >= range[0] && samples[i] < range[1])
            bins[(size_t)((samples[i] - range[0]) / (range[1] - range[0]) * BINS)]++;
    suite_add_pass(job, NULL, 3);
}

static void matmul(suite_job *job) {
    enum { M = 67, N = 70, K = 21, TILE = 64 };
    suite_input_copy(job, "size", (uint32_t[]){M, N, K}, sizeof(uint32_t[3]));
    const float *a = suite_input_floats(job, "a", M * K), *b = suite_input_floats(job, "b", K * N);
    float *c = suite_output(job, "c", sizeof(float[M][N]));
    suite_match_by(job, SUITE_NEAR_F32, 2e-6);
    for (size_t i = 0; i < M * N; i++) {
        double sum = 0;
        for (size_t k = 0; k < K; k++)
            sum += (double)a[i / N * K + k] * b[k * N + i % N];
        c[i] = (float)sum;
    }
    suite_add_pass(job, NULL, groups_for(N, TILE))->groups[1] = groups_for(M, TILE);
}

static void nbody(suite_job *job) {
    enum { COUNT = 270, MASS = 3 };
    const float dt = 0.01F, softening = 0.1F;
    suite_input_copy(job, "settings", (float[]){dt, softening}, sizeof(float[2]));
    const float *bodies = suite_input_floats(job, "bodies", 4 * COUNT);
    float *moved = suite_expect(job);
    suite_match_by(job, SUITE_NEAR_F32, 2e-6);
    suite_input_floats(job, "velocities", 4 * COUNT);
    float *velocities = suite_expect(job);
    suite_match_by(job, SUITE_NEAR_F32, 2e-5);

    for (size_t i = 0; i < COUNT; i++) {
        double pull[3] = {0};
        for (const float *other = bodies; other < bodies + 4 * COUNT; other += 4) {
            double r[3], r2 = softening * softening;
            for (size_t axis = 0; axis < 3; axis++) {
                r[axis] = other[axis] - bodies[4 * i + axis];
                r2 += r[axis] * r[axis];
            }
            for (size_t axis = 0; axis < 3; axis++)
                pull[axis] += other[MASS] * r[axis] / (r2 * sqrt(r2));
        }
        for (size_t axis = 0; axis < 3; axis++) {
            velocities[4 * i + axis] += (float)(pull[axis] * dt);
            moved[4 * i + axis] += velocities[4 * i + axis] * dt;
        }
    }
    suite_add_pass(job, "kick", groups_for(COUNT, 256));
    suite_add_pass(job, "drift", groups_for(COUNT, 256));
}

static void paint(uint8_t *pixel, double real, double imaginary, uint32_t max_steps) {
    memcpy(pixel, (uint8_t[]){0, 0, 0, UINT8_MAX}, 4);
    double x = 0, y = 0;
    for (uint32_t steps = 0; steps < max_steps; steps++) {
        double next_x = x * x - y * y + real;
        y = 2 * x * y + imaginary;
        x = next_x;
        if (hypot(x, y) > 16) {
            double phase = sqrt(steps + 5 - log2(log2(x * x + y * y)));
            for (int channel = 0; channel < 3; channel++)
                pixel[channel] = (uint8_t)lround(127.5 * (1 + cos(phase + 2 + 0.6 * channel)));
            return;
        }
    }
}

static void mandelbrot(suite_job *job) {
    /* Few steps: after many, f32 and f64 rightly disagree near the set's edge. */
    enum { WIDTH = 45, HEIGHT = 30, STEPS = 14 };
    struct {
        float centre[2];
        uint32_t size[2];
        float width;
        uint32_t max_steps;
    } view = {{-0.75F, 0.125F}, {WIDTH, HEIGHT}, 3.5F, STEPS};
    suite_input_copy(job, "view", &view, sizeof view);
    uint8_t *pixel = suite_output(job, "pixels", sizeof(uint32_t[HEIGHT][WIDTH]));
    suite_match_by(job, SUITE_NEAR_BYTES, 1);
    double pitch = (double)view.width / WIDTH;
    for (int row = 0; row < HEIGHT; row++)
        for (int column = 0; column < WIDTH; column++, pixel += 4)
            paint(pixel, view.centre[0] + (column - (WIDTH - 1) / 2.0) * pitch,
                  view.centre[1] - (row - (HEIGHT - 1) / 2.0) * pitch, STEPS);
    suite_add_pass(job, NULL, groups_for(WIDTH, 16))->groups[1] = groups_for(HEIGHT, 16);
}

typedef struct model {
    double side, sigma, epsilon, cutoff;
} model;

static void add_pair(const model *m, const double *atom, const double *other, double *force,
                     double *energy) {
    double r[3];
    for (size_t axis = 0; axis < 3; axis++)
        r[axis] = remainder(atom[axis] - other[axis], m->side);
    double distance = hypot(hypot(r[0], r[1]), r[2]);
    if (atom == other || distance >= m->cutoff)
        return;
    double repulsion = pow(m->sigma / distance, 12), attraction = pow(m->sigma / distance, 6);
    *energy += 4 * m->epsilon * (repulsion - attraction) / 2;
    for (size_t axis = 0; axis < 3; axis++)
        force[axis] +=
            4 * m->epsilon * (12 * repulsion - 6 * attraction) * r[axis] / (distance * distance);
}

static void lennard_jones(suite_job *job) {
    enum { COUNT = 150, ROW = 6 };
    const model m = {.side = 6.6, .sigma = 1, .epsilon = 0.8, .cutoff = 2.5};
    suite_input_copy(job, "model", &m, sizeof m);
    double(*positions)[4] = suite_input(job, "positions", sizeof(double[COUNT][4]));
    for (size_t i = 0; i < COUNT; i++) /* A shaken lattice. */
        for (size_t axis = 0, site = i; axis < 3; axis++, site /= ROW)
            positions[i][axis] = ((double)(site % ROW) + 0.2 * suite_fraction(job)) * m.side / ROW;

    double(*forces)[4] = suite_output(job, "forces", sizeof(double[COUNT][4]));
    suite_match_by(job, SUITE_NEAR_F64, 1e-11);
    double *energies = suite_output(job, "energies", sizeof(double[COUNT]));
    suite_match_by(job, SUITE_NEAR_F64, 1e-12);
    for (size_t i = 0; i < COUNT; i++) {
        forces[i][0] = forces[i][1] = forces[i][2] = energies[i] = 0;
        for (size_t j = 0; j < COUNT; j++)
            add_pair(&m, positions[i], positions[j], forces[i], &energies[i]);
    }
    suite_add_pass(job, NULL, groups_for(COUNT, 128));
}

const suite_case SUITE_EXAMPLES[] = {
    {"saxpy", "examples/saxpy.wgsl", .describe = saxpy},
    {"reduce", "examples/reduce.wgsl", .describe = reduce},
    {"prefix_sum", "examples/prefix_sum.wgsl", .describe = prefix_sum},
    {"histogram", "examples/histogram.wgsl", .describe = histogram},
    {"matmul", "examples/matmul.wgsl", .describe = matmul},
    {"nbody", "examples/nbody.wgsl", .describe = nbody},
    {"mandelbrot", "examples/mandelbrot.wgsl", .describe = mandelbrot},
    {"lennard_jones", "examples/lennard_jones.wgsl", .describe = lennard_jones},
    {0},
};
