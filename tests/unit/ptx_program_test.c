/* Whole PTX kernels: written by hand, and compiled by nvcc with and without optimisation.
 * They run on the device that KEEL_TEST_DEVICE names, if it is set. */
#include <stdlib.h>

#include "support/ptx.h"
#include "support/vendor.h"

#define HAND_WRITTEN(before, body)                                                                 \
    TEST_PTX_HEADER before TEST_PTX_KERNEL body                                                    \
        "mad.wide.u32 %out, %i, 4, %out; st.u32 [%out], %r0; }"

static const uint32_t FIBONACCI[] = {0, 1, 1, 2, 3, 5, 8, 13}, PRIMES[] = {2, 3, 5, 7};

/* ROW(source or entry point, what thread t gives). Word t of the input is 5 t. */
#define BY_HAND(ROW)                                                                               \
    /* A loop with two entries. */                                                                 \
    ROW(HAND_WRITTEN("", "mov.u32 %r0, 0; mov.u32 %r1, %i; setp.lt.u32 %p0, %i, 20; @%p0 bra B;"   \
                         "A: add.u32 %r0, %r0, 100; B: add.u32 %r0, %r0, 1; add.u32 %r1, %r1, 16;" \
                         "setp.lt.u32 %p1, %r1, 64; @%p1 bra A;"),                                 \
        (79 - t) / 16 * 101 - (t < 20) * 100)                                                      \
    /* Names and labels in scopes, and a branch whose two ways meet at once. */                    \
    ROW(HAND_WRITTEN("",                                                                           \
                     "mov.u32 %r0, %i; { .reg .b32 %r0; mov.u32 %r0, 9; bra L; trap; L: }"         \
                     "{ bra L; } add.u32 %r0, %r0, 1; L: setp.eq.u32 %p0, %i, 3; @%p0 bra M; M:"), \
        t)                                                                                         \
    ROW(HAND_WRITTEN("", "rem.u32 %r1, %i, 3; mov.u32 %r0, 0; T: .branchtargets A, B, C;"          \
                         "brx.idx %r1, T; A: add.u32 %r0, %r0, 1; B: add.u32 %r0, %r0, 1; C:"),    \
        2 - t % 3)                                                                                 \
    /* A mask that names lanes which skip the vote and end later. */                               \
    ROW(HAND_WRITTEN("", "mov.u32 %r1, %laneid; setp.lt.u32 %p0, %r1, 4; mov.u32 %r0, 0;"          \
                         "@!%p0 vote.sync.ballot.b32 %r0, 1, -1;"),                                \
        t % 32 < 4 ? 0 : ~15U)                                                                     \
    /* So may a partial mask, also one that is not constant, or whose lanes have ended. */         \
    ROW(HAND_WRITTEN("", "mov.u32 %r1, %laneid; sub.u32 %r1, %r1, 4; setp.lt.u32 %p0, %r1, 12;"    \
                         "mov.u32 %r0, 0; @%p0 vote.sync.ballot.b32 %r0, 1, 0xffff;"),             \
        t % 32 - 4 < 12 ? 0xfff0 : 0)                                                              \
    ROW(HAND_WRITTEN("", "and.b32 %r1, %i, 24; shl.b32 %r1, 255, %r1; and.b32 %r2, %i, 7;"         \
                         "setp.eq.u32 %p0, %r2, 7; @%p0 exit; setp.gt.u32 %p0, %r2, 1;"            \
                         "mov.u32 %r0, 1; @%p0 redux.sync.add.u32 %r0, %r2, %r1;"),                \
        t % 8 == 7  ? 0                                                                            \
        : t % 8 > 1 ? 20                                                                           \
                    : 1)                                                                           \
    ROW(HAND_WRITTEN("",                                                                           \
                     "mov.u32 %r0, %smid; mov.u32 %r1, %nsmid; set.lt.u32.u32 %r0, %r0, %r1;"),    \
        UINT32_MAX)                                                                                \
    /* OpenCL's registers: offsets, the number of groups, and that of dimensions. */               \
    ROW(HAND_WRITTEN("", "mov.u32 %r0, %envreg0; mov.u32 %r1, %envreg3; add.u32 %r0, %r0, %r1;"    \
                         "mov.u32 %r1, %envreg6; mad.lo.u32 %r0, %r1, 10, %r0;"                    \
                         "mov.u32 %r1, %envreg9; add.u32 %r0, %r0, %r1;"),                         \
        11)                                                                                        \
    /* One warp hands a word to the other through a barrier that counts. */                        \
    ROW(HAND_WRITTEN(                                                                              \
            ".shared .u32 box;",                                                                   \
            "setp.lt.u32 %p0, %i, 32; mov.u32 %r0, 0; @%p0 bra TAKE; st.shared.u32 [box], 42;"     \
            "bar.arrive 1, 64; bra END; TAKE: bar.sync 1, 64; ld.shared.u32 %r0, [box]; END:"),    \
        t < 32 ? 42 : 0)                                                                           \
    ROW(HAND_WRITTEN(".shared .align 8 .b8 tile[512];",                                            \
                     "mov.u32 %r1, tile; mad.lo.u32 %r1, %i, 8, %r1; rem.u32 %r2, %i, 9;"          \
                     "cp.async.ca.shared.global [%r1], [%in+208], 8, %r2; cp.async.wait_all;"      \
                     "ld.shared.u32 %r0, [%r1+4];"),                                               \
        t % 9 < 5    ? 0                                                                           \
        : t % 9 == 5 ? 265 % 256                                                                   \
                     : 265)                                                                        \
    ROW(HAND_WRITTEN(                                                                              \
            "", "cvta.param.u64 %d0, output; ld.u64 %d1, [%d0]; set.eq.u32.u64 %r0, %d1, %out;"),  \
        UINT32_MAX)                                                                                \
    ROW(HAND_WRITTEN("", "mov.u64 %d0, %clock64; mov.u32 %r1, 0; L: mov.u64 %d1, %clock64;"        \
                         "add.u32 %r1, %r1, 1; setp.eq.u64 %p0, %d0, %d1;"                         \
                         "setp.lt.and.u32 %p0, %r1, 100000, %p0;"                                  \
                         "@%p0 bra L; set.gt.u32.u64 %r0, %d1, %d0;"),                             \
        UINT32_MAX)

#define BY_NVCC(ROW)                                                                               \
    ROW("recursion", FIBONACCI[t % 8])                                                             \
    ROW("virtual_calls", t % 2 ? t + 1 : t * t)                                                    \
    ROW("structs", t + 10 + t % 3 * 10)                                                            \
    ROW("globals", PRIMES[t % 4] + 200 + (t % 4 < 2 ? 100 + t % 4 * 100 : 0))                      \
    ROW("generic_pointers", t % 3 == 0 ? 1063 - t : t % 3 == 1 ? 2000 + 5 * t : t % 2 ? 7 : t)     \
    ROW("warps", (t % 32 % 3 < 2 ? 11 : 10) + 100 * (t % 8 < 3 ? t : t - 3) + 10000 * (t | 31))    \
    ROW("large_tiles", 63 * 64 / 2)                                                                \
    ROW("block_votes", 1022)                                                                       \
    ROW("small_atomics", 4032 + t % 2 * 32)                                                        \
    ROW("spin_lock", 63 * 64 / 2)                                                                  \
    ROW("async_copies", 5 * (63 - t + (64 - t) % 64 + (65 - t) % 64))

#define TEXT(text, value) text,
#define VALUE(text, value) (value),

static uint32_t expected_by_hand(size_t row, uint32_t t) {
    return (uint32_t[]){BY_HAND(VALUE)}[row];
}

static uint32_t expected_by_nvcc(size_t row, uint32_t t) {
    return (uint32_t[]){BY_NVCC(VALUE)}[row];
}

static uint32_t expected_by_clang(size_t row, uint32_t t) {
    (void)row;
    return 5 * (63 - t) + PRIMES[t % 4] + (uint8_t)(t * 9 + 200) + t * (t + 1) / 2;
}

static void check(const char *device, const char *source, const char *entry, size_t row,
                  uint32_t (*expected)(size_t row, uint32_t t)) {
    bool waits = entry ? !strcmp(entry, "spin_lock") : strstr(source, "bar.arrive") != NULL;
    waits |= entry && !strcmp(entry, "large_tiles") &&
             strstr(device, "gfx906"); /* Two warps, one wave. */
    if (waits && !test_lanes_may_wait(device))
        return;
    uint32_t input[TEST_PTX_BLOCK], output[TEST_PTX_BLOCK] = {0};
    for (uint32_t t = 0; t < TEST_PTX_BLOCK; t++)
        input[t] = 5 * t;
    bool ran = test_launch_ptx(
        device,
        &(test_launch){
            source, entry, {1}, input, sizeof input, output, .output_bytes = sizeof output});
    for (uint32_t t = 0; ran && t < TEST_PTX_BLOCK; t++)
        if (output[t] != expected(row, t))
            fail_msg("%s: thread %u gives %u, not %u, in %s", device, t, output[t],
                     expected(row, t), entry ? entry : source);
}

PTX_TEST(hand_written_kernels_run) {
    static const char *const SOURCES[] = {BY_HAND(TEXT)};
    for (size_t row = 0; row < COUNT_OF(SOURCES); row++)
        check(device, SOURCES[row], NULL, row, expected_by_hand);
}

TEST(kernels_from_nvcc_run) {
    static const char *const ENTRIES[] = {BY_NVCC(TEXT)}, *const OPTIONS[] = {"-lineinfo", "-G"};
    vendor_require("nvcc");
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++) {
        char *ptx = vendor_run("nvcc -w -ptx -arch=sm_80 %s -o - '%s/tests/twins/language.cu'",
                               OPTIONS[i], SOURCE_DIR);
        for (const char *const *id = test_devices(); *id; id++)
            for (size_t row = 0; row < COUNT_OF(ENTRIES) && strcmp(*id, TEST_PLAIN_CPU) != 0; row++)
                check(*id, ptx, ENTRIES[row], row, expected_by_nvcc);
        free(ptx);
    }
}

TEST(kernels_from_clang_run) {
    static const char *const LEVELS[] = {"-O0", "-O2"};
    vendor_require("clang");
    for (size_t i = 0; i < COUNT_OF(LEVELS); i++) {
        char *ptx = vendor_run("clang -S -target nvptx64-nvidia-nvcl -march=sm_70 %s -o - '%s'",
                               LEVELS[i], SOURCE_DIR "/tests/twins/opencl.cl");
        for (const char *const *id = test_devices(); *id; id++)
            if (strcmp(*id, TEST_PLAIN_CPU) != 0)
                check(*id, ptx, NULL, 0, expected_by_clang);
        free(ptx);
    }
}

/* The last of them lie past what a constant bank's signed offset reaches. */
PTX_TEST(parameters_may_fill_32764_bytes) {
    static const char PTX[] = TEST_PTX_HEADER
        ".entry k(.param .u64 input, .param .u64 output, .param .align 4 .b8 table[32744], .param "
        ".u32 last) {"
        ".reg .b32 %i, %x, %y; .reg .b64 %at; mov.u32 %i, %tid.x; mov.u64 %at, table;"
        "mad.wide.u32 %at, %i, 516, %at; ld.param.u32 %x, [%at+232]; ld.param.u32 %y, [last];"
        "add.u32 %x, %x, %y; ld.param.u64 %at, [output]; mad.wide.u32 %at, %i, 4, %at;"
        "st.u32 [%at], %x; }";
    enum { WORDS = 32748 / 4 };
    uint32_t words[WORDS], output[TEST_PTX_BLOCK] = {0};
    for (uint32_t i = 0; i < WORDS; i++)
        words[i] = i * i;
    test_launch_ptx(device, &(test_launch){PTX, .groups = {1}, .output = output,
                                           .output_bytes = sizeof output, .arguments = words,
                                           .argument_bytes = sizeof words});
    for (uint32_t t = 0; t < TEST_PTX_BLOCK; t++)
        assert_int_equal(output[t], words[129 * t + 58] + words[WORDS - 1]);
}

/* ---- Errors ---- */

static keel_status try_compile(const char *ptx, size_t size, const char *entry, keel_error *err) {
    keel_module *module;
    keel_status status =
        keel_module_compile(&(keel_source){"t.ptx", ptx, size}, NULL, &module, err);
    if (status == KEEL_OK)
        status =
            keel_module_statistics(module, entry, "sm_90",
                                   &(keel_statistics){.struct_size = sizeof(keel_statistics)}, err);
    keel_module_release(module);
    return status;
}

TEST(errors_name_their_place_and_cause) {
    static const struct {
        const char *source;
        keel_status status;
        const char *message;
    } CASES[] = {
        {HAND_WRITTEN("", "add.s32 %r0, %d1, 1;\n"), KEEL_BAD_INPUT,
         "t.ptx:9:14: error: '%d1' has 64 bits"},
        {HAND_WRITTEN("", "bra AWAY;"), KEEL_BAD_INPUT, "there is no label 'AWAY'"},
        {HAND_WRITTEN("", "mov.u32 %r8, 1;"), KEEL_BAD_INPUT, "needs a declared register"},
        {HAND_WRITTEN("", "st.param.u64 [input], 1;"), KEEL_BAD_INPUT, "read-only"},
        {HAND_WRITTEN("", "add.f32.odd %r0, %r1, %r1;"), KEEL_UNSUPPORTED, "modifier .odd"},
        {HAND_WRITTEN("", "tex.1d.v4.f32.s32 {%r0}, [t, {%r1}];"), KEEL_UNSUPPORTED, "texture"},
        {HAND_WRITTEN("", "barrier.cluster.arrive;"), KEEL_UNSUPPORTED, "cluster instructions"},
        {HAND_WRITTEN("", "mov.u32 %r0, %envreg1; atom.add.u32 %r0, [%in], 1;"), KEEL_UNSUPPORTED,
         "grid.sync()"},
        {HAND_WRITTEN(".extern .func free();", "call free;"), KEEL_UNSUPPORTED,
         "external function 'free'"},
        {HAND_WRITTEN(".global .b8 x[1099511627776];", ""), KEEL_UNSUPPORTED, "at most"},
        {HAND_WRITTEN(".global .b8 x[4000000000] = {1};", ""), KEEL_UNSUPPORTED, "too many"},
        {TEST_PTX_HEADER ".entry k(.param .b8 p[32765]) {}", KEEL_UNSUPPORTED, "32764"},
        {".version 8.0\n.target sm_30\n.address_size 32\n", KEEL_UNSUPPORTED, "32-bit addresses"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        keel_error err;
        assert_int_equal(try_compile(CASES[i].source, strlen(CASES[i].source), NULL, &err),
                         CASES[i].status);
        assert_contains(err.message, CASES[i].message);
    }
}

TEST(a_refusal_spares_the_other_kernels) {
    static const char PTX[] =
        HAND_WRITTEN(".func f() { wgmma.fence.sync.aligned; } .entry other() { call f; }", "");
    keel_error err;
    assert_ok(try_compile(PTX, strlen(PTX), "k", &err), err);
    assert_int_equal(try_compile(PTX, strlen(PTX), "other", &err), KEEL_UNSUPPORTED);
    assert_contains(err.message, "tensor-core instructions");
}

TEST(a_misaligned_parameter_is_refused_and_a_distant_one_compiles) {
    static const char MISALIGNED[] = HAND_WRITTEN("", "ld.param.u32 %r0, [input+2];");
    static const char DISTANT[] = HAND_WRITTEN("", "ld.param.u64 %out, [99992];");
    keel_error err;
    assert_int_equal(try_compile(MISALIGNED, strlen(MISALIGNED), NULL, &err), KEEL_BAD_INPUT);
    assert_contains(err.message, "misaligned");
    assert_ok(try_compile(DISTANT, strlen(DISTANT), NULL, &err), err);
}

TEST(what_opencl_appends_is_skipped) {
    static const char PTX[] =
        HAND_WRITTEN("", "") ".metadata_section { .metadata 0 { \"k\", 1 } }\n\0";
    keel_error err;
    assert_ok(try_compile(PTX, sizeof PTX, NULL, &err), err);
}

TEST(deep_nesting_is_refused) {
    static const char *const OPENINGS[] = {"{", "mov.u32 %r0, ("};
    for (size_t i = 0; i < COUNT_OF(OPENINGS); i++) {
        static char ptx[200000];
        char *rest = stpcpy(stpcpy(ptx, TEST_PTX_HEADER TEST_PTX_KERNEL), OPENINGS[i]);
        memset(rest, rest[-1], (size_t)(ptx + sizeof ptx - rest));
        keel_error err;
        assert_int_not_equal(try_compile(ptx, sizeof ptx, NULL, &err), KEEL_OK);
        assert_contains(err.message, "nest at most 256 deep");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hand_written_kernels_run),
        cmocka_unit_test(kernels_from_nvcc_run),
        cmocka_unit_test(kernels_from_clang_run),
        cmocka_unit_test(parameters_may_fill_32764_bytes),
        cmocka_unit_test(what_opencl_appends_is_skipped),
        cmocka_unit_test(errors_name_their_place_and_cause),
        cmocka_unit_test(a_refusal_spares_the_other_kernels),
        cmocka_unit_test(a_misaligned_parameter_is_refused_and_a_distant_one_compiles),
        cmocka_unit_test(deep_nesting_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
