/* The NVIDIA driver alone, with no compiler and no runtime: from harmless steps upward. It runs on
 * the simulator, or on a card with KEEL_TEST_DEVICE=nv:0. */
#include "support/test.h"

#include <stdlib.h>

#include "driver/nv/nv.h"
#include "runtime/simulator.h"

/* What ptxas makes of this, for sm_90:
 *     i = the thread's index; n = how many there are
 *     x = from[n - 1 - i]
 *     if (stack_offset) { store x at that offset in the stack, and load it again }
 *     to[i] = x + add */
static const uint64_t MIRROR[][2] = {
    {0x00000a00ff017b82, 0x000e220000000800}, /* LDC R1, c[0x0][0x28] */
    {0x0000000000057919, 0x000e6e0000002100}, /* S2R R5, SR_TID.X */
    {0x00000000000479c3, 0x000e620000002500}, /* S2UR UR4, SR_CTAID.X */
    {0xffffffc001017836, 0x001fe20000000000}, /* VIADD R1, R1, 0xffffffc0 */
    {0x0000840000067ab9, 0x000fcc0000000a00}, /* ULDC.64 UR6, c[0x0][0x210] */
    {0x00000000ff027b82, 0x000e640000000800}, /* LDC R2, c[0x0][RZ] */
    {0x0000000402057c24, 0x002fe2000f8e0205}, /* IMAD R5, R2, UR4, R5 */
    {0x0000030000047ab9, 0x000fc80000000800}, /* ULDC UR4, c[0x0][0xc] */
    {0x00000005ff007212, 0x000fca00078e33ff}, /* LOP3.LUT R0, RZ, R5, RZ, 0x33, !PT */
    {0x0000000402007c24, 0x000fe2000f8e0200}, /* IMAD R0, R2, UR4, R0 */
    {0x0000860000047ab9, 0x000fc80000000a00}, /* ULDC.64 UR4, c[0x0][0x218] */
    {0x0000000400027c11, 0x000fc8000f8010ff}, /* LEA R2, P0, R0, UR4, 0x2 */
    {0x0000000500037c11, 0x000fe200080f14ff}, /* LEA.HI.X R3, R0, UR5, RZ, 0x2, P0 */
    {0x0000820000047ab9, 0x000fe20000000a00}, /* ULDC.64 UR4, c[0x0][0x208] */
    {0x00008900ff007b82, 0x000e260000000800}, /* LDC R0, c[0x0][0x224] */
    {0x0000000402077981, 0x000ea2000c1e1900}, /* LDG.E R7, desc[UR4][R2.64] */
    {0x0000000000047224, 0x041fe200078e02ff}, /* IMAD R4, R0.reuse, R0, RZ */
    {0x000000ff0000720c, 0x000fe20003f05070}, /* ISETP.NE.U32.AND P0, PT, R0, RZ, PT */
    {0x0000000101007824, 0x000fc600078e0200}, /* IMAD.IADD R0, R1, 0x1, R0 */
    {0x0000000304097812, 0x000fca00078ec0ff}, /* LOP3.LUT R9, R4, 0x3, RZ, 0xc0, !PT */
    {0x0000000100097824, 0x000fc800078e0209}, /* IMAD.IADD R9, R0, 0x1, R9 */
    {0x0000000700000387, 0x0041e80000100800}, /* @P0 STL [R0], R7 */
    {0x0000000009070983, 0x001ea20000100800}, /* @P0 LDL R7, [R9] */
    {0x0000000605047c11, 0x000fe2000f8010ff}, /* LEA R4, P0, R5, UR6, 0x2 */
    {0x0000880000067ab9, 0x000fc60000000800}, /* ULDC UR6, c[0x0][0x220] */
    {0x0000000705057c11, 0x000fe200080f14ff}, /* LEA.HI.X R5, R5, UR7, RZ, 0x2, P0 */
    {0x0000000607037c36, 0x004fca0008000000}, /* VIADD R3, R7, UR6 */
    {0x0000000304007986, 0x000fe2000c101904}, /* STG.E desc[UR4][R4.64], R3 */
    {0x000000000000794d, 0x000fea0003800000}, /* EXIT */
    {0xfffffffc00fc7947, 0x000fc0000383ffff}, /* BRA to itself */
};
enum { MIRROR_REGISTERS = 12, MIRROR_STACK_BYTES = 64, GROUP_THREADS = 64 };

typedef struct mirror_parameters {
    uint64_t to, from;
    uint32_t add, stack_offset;
} mirror_parameters;

static const uint64_t PATIENCE_NS = 20ULL * NS_PER_S;

/* One open device, with a queue and everything that a test has made on it. */
typedef struct bench {
    driver_device *device;
    const driver_ops *ops;
    driver_queue *queues[2];
    driver_memory *memories[8];
    driver_program *programs[4];
    driver_fence *fences[4];
    size_t memory_count, program_count, fence_count;
    keel_error err;
} bench;

static int open_bench(void **state) {
    const char *id = getenv("KEEL_TEST_DEVICE");
    bench *b = *state = calloc(1, sizeof *b);
    if (id && nv_takes_id(id))
        assert_ok(
            nv_open(nv_system_linux(), getenv("CUDA_VISIBLE_DEVICES"), id, &b->device, &b->err),
            b->err);
    else
        assert_ok(simulator_open("sm_90", &b->device, &b->err), b->err);
    b->ops = b->device->ops;
    for (size_t i = 0; i < COUNT_OF(b->queues); i++)
        assert_ok(b->ops->queue_create(b->device, &b->queues[i], &b->err), b->err);
    return 0;
}

static int close_bench(void **state) {
    bench *b = *state;
    bool lost = b->ops->check(b->device, NULL) != KEEL_OK;
    b->ops->stop(b->device);
    while (b->memory_count)
        b->ops->memory_destroy(b->device, b->memories[--b->memory_count]);
    while (b->program_count)
        b->ops->program_destroy(b->device, b->programs[--b->program_count]);
    while (b->fence_count)
        b->ops->fence_destroy(b->device, b->fences[--b->fence_count]);
    for (size_t i = 0; i < COUNT_OF(b->queues); i++)
        b->ops->queue_destroy(b->device, b->queues[i]);
    b->ops->close(b->device);
    free(b);
    if (lost) /* A card may be shared: one fault is enough. */
        exit(EXIT_FAILURE);
    return 0;
}

static driver_memory *make_memory(bench *b, uint64_t size_bytes, keel_memory kind, void *import) {
    driver_memory **slot = &b->memories[b->memory_count];
    assert_ok(b->ops->memory_create(b->device, size_bytes, kind, import, slot, &b->err), b->err);
    b->memory_count++;
    return *slot;
}

static driver_fence *make_fence(bench *b, uint64_t value) {
    assert_ok(b->ops->fence_create(b->device, value, &b->fences[b->fence_count], &b->err), b->err);
    return b->fences[b->fence_count++];
}

static driver_program *make_mirror(bench *b, uint32_t local_bytes) {
    kernel_code code = {.code = (const uint8_t *)MIRROR,
                        .code_bytes = sizeof MIRROR,
                        .parameter_bytes = sizeof(mirror_parameters),
                        .registers = MIRROR_REGISTERS,
                        .local_bytes = local_bytes};
    assert_ok(b->ops->program_create(b->device, &code, &b->programs[b->program_count], &b->err),
              b->err);
    return b->programs[b->program_count++];
}

static driver_command mirror(const driver_program *program, const mirror_parameters *parameters,
                             uint32_t threads) {
    return (driver_command){.kind = DRIVER_LAUNCH,
                            .barrier = true,
                            .launch = {.program = program,
                                       .parameters = parameters,
                                       .groups = {threads / GROUP_THREADS, 1, 1},
                                       .group_size = {GROUP_THREADS, 1, 1}}};
}

static driver_command copy(uint64_t to, uint64_t from, uint64_t size_bytes) {
    return (driver_command){
        .kind = DRIVER_COPY, .barrier = true, .copy = {to, from, size_bytes, 0}};
}

static driver_point submit(bench *b, size_t queue, driver_submit work) {
    driver_point done;
    assert_ok(b->ops->submit(b->device, b->queues[queue], &work, driver_deadline(PATIENCE_NS),
                             &done, &b->err),
              b->err);
    for (size_t i = 0; i < work.list_count; i++)
        work.lists[i]->submitted = true;
    return done;
}

static driver_point submit_list(bench *b, size_t queue, driver_list *list) {
    return submit(b, queue, (driver_submit){.lists = &list, .list_count = 1});
}

static keel_status wait_up_to(bench *b, driver_point point, uint64_t timeout_ns) {
    return b->ops->wait(b->device, &point, 1, KEEL_WAIT_ALL, driver_deadline(timeout_ns), &b->err);
}

static void finish(bench *b, driver_point point) {
    assert_ok(wait_up_to(b, point, PATIENCE_NS), b->err);
}

static void run(bench *b, driver_command *commands, size_t count) {
    driver_list list = {.commands = commands, .count = count};
    finish(b, submit_list(b, 0, &list));
    b->ops->list_forget(b->device, &list);
}

static uint32_t *fill_with_indices(const driver_memory *memory, uint32_t count) {
    uint32_t *words = memory->mapping;
    for (uint32_t i = 0; i < count; i++)
        words[i] = i;
    return words;
}

static void assert_mirrored(const uint32_t *words, uint32_t count, uint32_t add) {
    for (uint32_t i = 0; i < count; i++)
        assert_int_equal(words[i], count - 1 - i + add);
}

#define BENCH_TEST(name)                                                                           \
    static void name##_on(bench *b);                                                               \
    static void name(void **state) {                                                               \
        name##_on(*state);                                                                         \
    }                                                                                              \
    static void name##_on(bench *b)

BENCH_TEST(the_card_describes_itself) {
    const keel_device_info *info = &b->device->info;
    print_message("%s: %s, %s, %s, %s, %u SMs, %u MiB\n", info->id, info->name, info->driver,
                  info->pci_address, info->uuid, info->processors,
                  (unsigned)(info->memory_bytes >> 20));
    assert_string_equal(info->target, "sm_90");
    assert_contains(info->uuid, "GPU-");
    assert_in_range(info->processors, 2, 144);
    assert_true(info->memory_bytes >= 1 << 30);
}

BENCH_TEST(an_empty_submit_finishes) {
    finish(b, submit(b, 0, (driver_submit){0}));
}

BENCH_TEST(copies_and_fills_touch_only_their_bytes) {
    enum { BYTES = 4096, FILL_AT = 12, FILL_BYTES = 1000, COPY_AT = 2001, COPY_BYTES = 333 };
    driver_memory *host = make_memory(b, BYTES, KEEL_MEMORY_HOST, NULL);
    driver_memory *video = make_memory(b, BYTES, KEEL_MEMORY_DEVICE, NULL);
    uint8_t expected[BYTES];
    memcpy(expected, fill_with_indices(host, BYTES / 4), BYTES);
    memset(expected + FILL_AT, 0xab, FILL_BYTES);
    memcpy(expected + COPY_AT, expected + 1, COPY_BYTES);

    driver_command commands[] = {
        copy(video->address, host->address, BYTES),
        {DRIVER_FILL, true, .copy = {video->address + FILL_AT, 0, FILL_BYTES, 0xabababab}},
        copy(video->address + COPY_AT, video->address + 1, COPY_BYTES),
        copy(host->address, video->address, BYTES),
    };
    run(b, commands, COUNT_OF(commands));
    assert_memory_equal(host->mapping, expected, BYTES);
}

BENCH_TEST(transfers_go_through_the_staging_ring) {
    enum { BYTES = 3 * 1024 * 1024 + 77 };
    driver_memory *video = make_memory(b, BYTES, KEEL_MEMORY_DEVICE, NULL);
    uint8_t *sent = malloc(BYTES), *received = calloc(BYTES, 1);
    uint64_t seed = 1, deadline_ns = driver_deadline(PATIENCE_NS);
    for (size_t i = 0; i < BYTES; i++)
        sent[i] = (uint8_t)test_random(&seed);
    driver_transfer up = {video->address, BYTES, .from_host = sent};
    driver_transfer down = {video->address, BYTES, .to_host = received};
    assert_ok(b->ops->transfer(b->device, &up, deadline_ns, &b->err), b->err);
    assert_ok(b->ops->transfer(b->device, &down, deadline_ns, &b->err), b->err);
    assert_memory_equal(sent, received, BYTES);
    free(sent);
    free(received);
}

BENCH_TEST(a_kernel_runs_on_imported_memory) {
    enum { N = 4096, LEAD = 4 };
    uint32_t *own = calloc(LEAD + N, sizeof *own);
    driver_memory *from = make_memory(b, N * sizeof *own, KEEL_MEMORY_HOST, NULL);
    driver_memory *to = make_memory(b, N * sizeof *own, KEEL_MEMORY_HOST, own + LEAD);
    fill_with_indices(from, N);
    driver_command command =
        mirror(make_mirror(b, 0), &(mirror_parameters){to->address, from->address, 7, 0}, N);
    run(b, &command, 1);
    assert_mirrored(own + LEAD, N, 7);
    b->ops->memory_destroy(b->device, b->memories[--b->memory_count]);
    free(own);
}

BENCH_TEST(local_memory_grows_under_running_work) {
    enum { N = 4096 };
    driver_memory *from = make_memory(b, N * sizeof(uint32_t), KEEL_MEMORY_HOST, NULL);
    fill_with_indices(from, N);
    driver_point done;
    for (uint32_t round = 1; round <= 3; round++) {
        driver_memory *to = make_memory(b, N * sizeof(uint32_t), KEEL_MEMORY_HOST, NULL);
        mirror_parameters parameters = {to->address, from->address, round, 8};
        driver_command command =
            mirror(make_mirror(b, MIRROR_STACK_BYTES * round * round), &parameters, N);
        done = submit_list(b, 0, &(driver_list){.commands = &command, .count = 1});
    }
    finish(b, done);
    for (uint32_t round = 1; round <= 3; round++)
        assert_mirrored(b->memories[round]->mapping, N, round);
}

BENCH_TEST(a_chain_of_launches_runs_again_and_on_another_queue) {
    enum { N = 1024, LAUNCHES = 40, SUBMITS = 3 };
    driver_memory *host = make_memory(b, N * sizeof(uint32_t), KEEL_MEMORY_HOST, NULL);
    uint64_t ping = make_memory(b, N * sizeof(uint32_t), KEEL_MEMORY_DEVICE, NULL)->address;
    uint64_t pong = make_memory(b, N * sizeof(uint32_t), KEEL_MEMORY_DEVICE, NULL)->address;
    const uint32_t *words = fill_with_indices(host, N);
    const driver_program *program = make_mirror(b, 0);
    mirror_parameters ways[] = {{pong, ping, 1, 0}, {ping, pong, 2, 0}};
    driver_command commands[LAUNCHES + 2] = {copy(ping, host->address, N * sizeof(uint32_t))};
    for (size_t i = 0; i < LAUNCHES; i++)
        commands[1 + i] = mirror(program, &ways[i % 2], N);
    commands[LAUNCHES + 1] = copy(host->address, ping, N * sizeof(uint32_t));

    driver_list list = {.commands = commands, .count = COUNT_OF(commands)};
    for (size_t queue = 0; queue < 2; queue++) {
        driver_point done;
        for (size_t i = 0; i < SUBMITS; i++)
            done = submit_list(b, queue, &list);
        finish(b, done);
    }
    b->ops->list_forget(b->device, &list);
    for (uint32_t i = 0; i < N; i++)
        assert_int_equal(words[i], i + 2 * SUBMITS * LAUNCHES / 2 * 3);
}

BENCH_TEST(a_list_may_end_in_a_chain) {
    enum { N = 1024, LAUNCHES = 9 };
    driver_memory *ping = make_memory(b, N * sizeof(uint32_t), KEEL_MEMORY_HOST, NULL);
    driver_memory *pong = make_memory(b, N * sizeof(uint32_t), KEEL_MEMORY_HOST, NULL);
    fill_with_indices(ping, N);
    const driver_program *program = make_mirror(b, 0);
    mirror_parameters ways[] = {{pong->address, ping->address, 1, 0},
                                {ping->address, pong->address, 1, 0}};
    driver_command commands[LAUNCHES];
    for (size_t i = 0; i < LAUNCHES; i++)
        commands[i] = mirror(program, &ways[i % 2], N);
    run(b, commands, LAUNCHES);
    assert_mirrored(pong->mapping, N, LAUNCHES);
}

BENCH_TEST(an_indirect_launch_reads_its_size_when_it_runs) {
    enum { N = 1024 };
    driver_memory *from = make_memory(b, N * sizeof(uint32_t), KEEL_MEMORY_HOST, NULL);
    driver_memory *to = make_memory(b, N * sizeof(uint32_t), KEEL_MEMORY_HOST, NULL);
    driver_memory *size = make_memory(b, 3 * sizeof(uint32_t), KEEL_MEMORY_HOST, NULL);
    fill_with_indices(from, N);
    driver_command command =
        mirror(make_mirror(b, 0), &(mirror_parameters){to->address, from->address, 5, 0}, 0);
    command.launch.indirect_address = size->address;
    driver_list list = {.commands = &command, .count = 1};

    for (uint32_t groups = 3; groups <= 12; groups += 3) {
        memcpy(size->mapping, (uint32_t[]){groups, 1, 1}, 3 * sizeof(uint32_t));
        const uint32_t *words = memset(to->mapping, 0, N * sizeof(uint32_t));
        finish(b, submit_list(b, 0, &list));
        uint32_t threads = groups * GROUP_THREADS;
        assert_mirrored(words, threads, 5);
        assert_int_equal(words[threads], 0);
    }
    b->ops->list_forget(b->device, &list);
}

BENCH_TEST(the_rings_wrap) {
    enum { SUBMITS = 40000 };
    driver_memory *host = make_memory(b, SUBMITS * sizeof(uint32_t), KEEL_MEMORY_HOST, NULL);
    driver_point done;
    for (uint32_t i = 0; i < SUBMITS; i++) {
        driver_command fill = {DRIVER_FILL,
                               .copy = {host->address + i * sizeof i, 0, sizeof i, ~i}};
        done = submit_list(b, 0, &(driver_list){.commands = &fill, .count = 1});
    }
    finish(b, done);
    for (uint32_t i = 0; i < SUBMITS; i++)
        assert_int_equal(((const uint32_t *)host->mapping)[i], (uint32_t)~i);
}

BENCH_TEST(a_queue_waits_for_the_host_while_a_wait_sleeps) {
    driver_point gate = {make_fence(b, 1), (1ULL << 40) + 1};
    driver_point done = submit(b, 0, (driver_submit){.waits = &gate, .wait_count = 1});
    assert_int_equal(wait_up_to(b, done, 20ULL * NS_PER_MS), KEEL_TIMEOUT);
    assert_true(b->ops->signal(b->device, gate));
    assert_false(b->ops->signal(b->device, gate));
    finish(b, done);
}

BENCH_TEST(one_queue_signals_another_and_no_signal_takes_a_fence_back) {
    driver_fence *fence = make_fence(b, 0);
    driver_point first = {fence, 1ULL << 33}, second = {fence, (1ULL << 63) + 5}, late = {fence, 9};
    submit(
        b, 0,
        (driver_submit){.waits = &first, .wait_count = 1, .signals = &second, .signal_count = 1});
    submit(b, 1, (driver_submit){.signals = &first, .signal_count = 1});
    finish(b, second);
    finish(b, submit(b, 1, (driver_submit){.signals = &late, .signal_count = 1}));
    assert_int_equal(*fence->value, second.value);
}

#define ON_BENCH(name) cmocka_unit_test_setup_teardown(name, open_bench, close_bench)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BENCH(the_card_describes_itself),
        ON_BENCH(an_empty_submit_finishes),
        ON_BENCH(copies_and_fills_touch_only_their_bytes),
        ON_BENCH(transfers_go_through_the_staging_ring),
        ON_BENCH(a_kernel_runs_on_imported_memory),
        ON_BENCH(local_memory_grows_under_running_work),
        ON_BENCH(a_chain_of_launches_runs_again_and_on_another_queue),
        ON_BENCH(a_list_may_end_in_a_chain),
        ON_BENCH(the_rings_wrap),
        ON_BENCH(a_queue_waits_for_the_host_while_a_wait_sleeps),
        ON_BENCH(an_indirect_launch_reads_its_size_when_it_runs),
        ON_BENCH(one_queue_signals_another_and_no_signal_takes_a_fence_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
