/* Modules: telling languages apart, reflection, what they emit, and the kernel container.
 * KEEL_TEST_DEVICE chooses the device that runs the stored sample. */
#include <pthread.h>
#include <stdlib.h>

#include "runtime/module_private.h"
#include "support/launch.h"

static const char TWO_ENTRIES[] =
    "struct List { count: u32, items: array<vec3<f32>> }\n"
    "@group(0) @binding(0) var<uniform> factor: f32;\n"
    "@group(0) @binding(1) var<storage, read_write> list: List;\n"
    "@group(1) @binding(0) var<storage, read> unused: f32;\n"
    "@compute @workgroup_size(8, 4) fn scale(@builtin(local_invocation_index) i: u32) {\n"
    "    list.items[i].x = fma(list.items[i].x, factor, 1.0);\n"
    "}\n"
    "@compute @workgroup_size(1) fn clear() { list.count = 0; }\n";

typedef struct bytes {
    char *data;
    size_t size;
} bytes;

static keel_module *compile(const void *data, size_t size, bool unchecked) {
    keel_module *module;
    keel_error err;
    keel_compile_options options = KEEL_INIT(keel_compile_options, .unchecked = unchecked);
    assert_ok(keel_module_compile(&(keel_source){"k", data, size}, &options, &module, &err), err);
    return module;
}

static keel_module *two_entries(void) {
    return compile(TWO_ENTRIES, strlen(TWO_ENTRIES), false);
}

static void check_refusal(keel_source source, keel_status status, const char *cause) {
    keel_module *module;
    keel_error err;
    assert_int_equal(keel_module_compile(&source, NULL, &module, &err), status);
    assert_null(module);
    assert_contains(err.message, cause);
}

static bytes emit(keel_module *module, keel_format format, const char *target) {
    bytes out;
    keel_error err;
    keel_emit_options options = KEEL_INIT(keel_emit_options, .format = format, .targets = &target,
                                          .target_count = target != NULL);
    assert_ok(keel_module_emit(module, &options, (void **)&out.data, &out.size, &err), err);
    assert_int_equal(out.data[out.size], 0);
    return out;
}

static void check_same(bytes a, bytes b) {
    assert_int_equal(a.size, b.size);
    assert_memory_equal(a.data, b.data, a.size);
    free(a.data);
    free(b.data);
}

#define NAMED(name, literal) ((keel_source){name, literal, sizeof literal - 1})

TEST(the_name_tells_the_language_or_else_the_content) {
    check_refusal(NAMED("k.SPV", "fn"), KEEL_BAD_INPUT, "too short to be SPIR-V");
    check_refusal(NAMED("k", "\x03\x02\x23\x07"), KEEL_BAD_INPUT, "too short to be SPIR-V");
    check_refusal(NAMED("k.txt", "\xef\xbb\xbf// nvcc\n/* */ .version 8.0"), KEEL_BAD_INPUT,
                  "expected '.target'");
    check_refusal(NAMED("k.Keel", "fn main() {}"), KEEL_BAD_INPUT, "not a kernel container");
    check_refusal(NAMED("k.wgsl", ".version 8.0"), KEEL_BAD_INPUT, "k.wgsl:1:1: error");

    keel_source accepted[] = {NAMED("", "\xef\xbb\xbf; IR\nfunc @f() {\n    ret\n}\n"),
                              NAMED("", "var<private> x: u32;"), NAMED("", "")};
    for (size_t i = 0; i < COUNT_OF(accepted); i++)
        keel_module_release(compile(accepted[i].data, accepted[i].size, false));
}

TEST(reflection_lists_what_each_entry_point_uses) {
    keel_module *module = two_entries();
    assert_string_equal(keel_module_parameter(module, 2)->name, "unused");
    assert_null(keel_module_parameter(module, 3));
    assert_null(keel_module_entry(module, 2));

    keel_error err;
    const keel_entry *entry;
    assert_int_equal(keel_module_find_entry(module, NULL, &entry, &err), KEEL_BAD_INPUT);
    assert_contains(err.message, "choose one of scale, clear");
    assert_int_equal(keel_module_find_entry(module, "scal", &entry, &err), KEEL_BAD_INPUT);
    assert_ok(keel_module_find_entry(module, "scale", &entry, &err), err);
    assert_int_equal(entry->group_size[1], 4);
    assert_int_equal(entry->parameter_count, 2);

    uint32_t count;
    const module_buffer *buffers = module_buffers(entry, &count);
    assert_int_equal(count, 2);
    assert_true(buffers[0].read && !buffers[0].written && !buffers[0].array_stride_bytes);
    assert_true(buffers[1].read && buffers[1].written);
    assert_int_equal(buffers[1].array_offset_bytes, 16);
    assert_int_equal(buffers[1].array_stride_bytes, 16);
    keel_module_release(module);
}

TEST(structs_may_be_older_or_newer) {
    keel_module *module = two_entries();
    keel_error err;
    struct {
        keel_statistics known;
        uint64_t newer;
    } large = {{.struct_size = sizeof large}, 7};
    assert_ok(keel_module_statistics(module, "scale", "cpu", &large.known, &err), err);
    assert_int_equal(large.newer, 0);
    assert_int_equal(large.known.flops_f32, 2);
    assert_int_equal(large.known.stored_bytes, 4);

    keel_statistics small = {.struct_size = offsetof(keel_statistics, registers), .registers = 77};
    assert_ok(keel_module_statistics(module, "scale", "cpu", &small, &err), err);
    assert_int_equal(small.instructions, large.known.instructions);
    assert_int_equal(small.registers, 77);
    keel_module_release(module);

    struct {
        keel_compile_options known;
        uint64_t newer;
    } options = {{.struct_size = sizeof options}, 0};
    assert_ok(keel_module_compile(&NAMED("k", ""), &options.known, &module, &err), err);
    keel_module_release(module);
    options.newer = 1;
    assert_int_equal(keel_module_compile(&NAMED("k", ""), &options.known, &module, &err),
                     KEEL_UNSUPPORTED);
    options.known.struct_size = 0;
    assert_int_equal(keel_module_compile(&NAMED("k", ""), &options.known, &module, &err),
                     KEEL_BAD_CALL);
}

static void *code_of_first_entry(void *module) {
    const kernel_code *code;
    module_code(module, keel_module_entry(module, 0), "cpu", &code, NULL);
    return (void *)code;
}

TEST(threads_share_one_compile) {
    keel_module *module = two_entries();
    pthread_t threads[8];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, code_of_first_entry, module), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *code;
        pthread_join(threads[i], &code);
        assert_non_null(code);
        assert_ptr_equal(code, code_of_first_entry(module));
    }
    keel_module_release(module);
}

TEST(emitting_needs_a_fitting_target) {
    keel_module *module = two_entries();
    const struct {
        keel_format format;
        const char *target, *cause;
    } cases[] = {{KEEL_FORMAT_ASM, NULL, "for one target"},
                 {KEEL_FORMAT_CUBIN, "cpu", "NVIDIA target"},
                 {KEEL_FORMAT_CONTAINER, "sm_9", "unknown target 'sm_9'"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        keel_error err;
        bytes out;
        keel_emit_options options =
            KEEL_INIT(keel_emit_options, .format = cases[i].format, .targets = &cases[i].target,
                      .target_count = !!cases[i].target);
        assert_int_equal(keel_module_emit(module, &options, (void **)&out.data, &out.size, &err),
                         KEEL_BAD_CALL);
        assert_contains(err.message, cases[i].cause);
    }
    bytes listing = emit(module, KEEL_FORMAT_ASM, "cpu");
    assert_contains(listing.data, "ffma.f32");
    assert_contains(listing.data, "; clear");
    free(listing.data);
    keel_module_release(module);
}

/* ---- Containers ---- */

TEST(containers_and_ir_text_hold_the_whole_program) {
    static const keel_format FORMATS[] = {KEEL_FORMAT_CONTAINER, KEEL_FORMAT_IR};
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        keel_module *first = two_entries();
        bytes stored = emit(first, FORMATS[i], NULL);
        keel_module *second = compile(stored.data, stored.size, false);
        check_same(stored, emit(second, FORMATS[i], NULL));
        check_same(emit(first, KEEL_FORMAT_ASM, "cpu"), emit(second, KEEL_FORMAT_ASM, "cpu"));
        check_same(emit(first, KEEL_FORMAT_CONTAINER, "cpu"),
                   emit(first, KEEL_FORMAT_CONTAINER, NULL));
        keel_module_release(first);
        keel_module_release(second);
    }
}

TEST(stored_code_needs_no_compile) {
    keel_module *first = two_entries();
    bytes stored = emit(first, KEEL_FORMAT_CONTAINER, "sm_90");
    keel_module *second = compile(stored.data, stored.size, false);
    keel_error err;
    const kernel_code *code;
    assert_ok(module_code(second, keel_module_entry(second, 1), "sm_90", &code, &err), err);
    assert_ptr_equal(code, &second->stored.codes.items[1].kernel);
    check_same(emit(first, KEEL_FORMAT_CUBIN, "sm_90"), emit(second, KEEL_FORMAT_CUBIN, "sm_90"));
    check_same(stored, emit(second, KEEL_FORMAT_CONTAINER, "sm_90"));
    keel_module_release(first);
    keel_module_release(second);
}

TEST(a_container_stays_unchecked) {
    keel_module *checked = two_entries(),
                *unchecked = compile(TWO_ENTRIES, strlen(TWO_ENTRIES), true);
    bytes stored = emit(unchecked, KEEL_FORMAT_CONTAINER, NULL);
    keel_module *again = compile(stored.data, stored.size, false);
    bytes with = emit(checked, KEEL_FORMAT_ASM, "cpu"),
          without = emit(again, KEEL_FORMAT_ASM, "cpu");
    assert_true(without.size < with.size);
    check_same(without, emit(unchecked, KEEL_FORMAT_ASM, "cpu"));
    free(with.data);
    free(stored.data);
    keel_module_release(checked);
    keel_module_release(unchecked);
    keel_module_release(again);
}

TEST(a_misaligned_parameter_is_refused) {
    static const char SOURCE[] = "type $0 scalar \"u64\" u64 size 8\n"
                                 "var @p param size 8 align 8 read_only bytes \"p\" $0 offset 0\n"
                                 "entry \"main\" @main\n"
                                 "func @main() free {\n"
                                 "    %to = load.i64 @p, 0, true [param align8]\n"
                                 "    %x = load.i32 @p, 1, true [param align4]\n"
                                 "    store.i32 %to, 0, true, %x [global align4]\n"
                                 "    ret\n}\n";
    keel_module *module = compile(SOURCE, strlen(SOURCE), false);
    keel_statistics statistics = {.struct_size = sizeof statistics};
    keel_error err;
    assert_int_equal(keel_module_statistics(module, NULL, "sm_90", &statistics, &err),
                     KEEL_BAD_INPUT);
    assert_contains(err.message, "misaligned");
    keel_module_release(module);
}

TEST(every_cut_or_changed_byte_is_refused) {
    enum { VERSION_AT = 8, SIZE_AT = 16 };
    keel_module *module = two_entries();
    bytes stored = emit(module, KEEL_FORMAT_CONTAINER, NULL);
    keel_module_release(module);
    for (size_t at = 0; at < stored.size; at++) {
        check_refusal((keel_source){"k.keel", stored.data, at}, KEEL_BAD_INPUT, "is truncated");
        bool is_version = at >= VERSION_AT && at < SIZE_AT;
        stored.data[at] ^= 2;
        check_refusal((keel_source){"k.keel", stored.data, stored.size},
                      is_version ? KEEL_UNSUPPORTED : KEEL_BAD_INPUT,
                      at == VERSION_AT ? "format version 3" : "kernel container");
        stored.data[at] ^= 2;
    }
    free(stored.data);
}

/* Adds a section as docs/container.md describes it, and mends the header. */
static void add_section(text *file, const char *tag, uint32_t flags, const void *data,
                        uint64_t size) {
    enum { SIZE_AT = 16, CHECKSUM_AT = 24, SECTIONS_AT = 32 };
    text_append(file, tag, 4);
    text_append(file, &flags, sizeof flags);
    text_append(file, &size, sizeof size);
    text_append(file, data, size);
    text_align(file, 8);
    uint64_t hash = 14695981039346656037U, total = file->size;
    for (size_t at = SECTIONS_AT; at < file->size; at++)
        hash = (hash ^ (uint8_t)file->data[at]) * 1099511628211U;
    memcpy(file->data + SIZE_AT, &total, sizeof total);
    memcpy(file->data + CHECKSUM_AT, &hash, sizeof hash);
}

TEST(stored_figures_are_not_trusted) {
    static const kernel_code FIGURES[] = {
        {.registers = 0}, {.registers = 1 << 27}, {.shared_bytes = -1024U}, {.local_bytes = -1U}};
    for (size_t i = 0; i < COUNT_OF(FIGURES); i++) {
        arena mem = {0};
        keel_module *module = two_entries();
        container contents = module->stored;
        kernel_code fake = FIGURES[i];
        fake.name = "scale";
        fake.parameter_bytes = 32;
        memcpy(fake.group_size, (uint32_t[]){8, 4, 1}, sizeof fake.group_size);
        vec_push(&mem, &contents.codes, (container_code){"sm_90", fake});
        text file = text_new(&mem);
        container_write(&file, &contents);
        keel_module_release(module);
        if (i == 0) {
            keel_error err;
            keel_statistics statistics = KEEL_INIT(keel_statistics, .registers = 1);
            module = compile(file.data, file.size, false);
            assert_ok(keel_module_statistics(module, "scale", "sm_90", &statistics, &err), err);
            assert_int_equal(statistics.registers, 0);
            keel_module_release(module);
        } else {
            check_refusal((keel_source){"k", file.data, file.size}, KEEL_BAD_INPUT, "any device");
        }
        arena_free(&mem);
    }
}

TEST(later_releases_may_add_sections_and_change_code) {
    arena mem = {0};
    keel_module *module = two_entries();
    container contents = module->stored;
    kernel_code fake = {"scale", (const uint8_t *)"fake", 4, {8, 4, 1}, 32, .registers = 9};
    vec_push(&mem, &contents.codes, (container_code){"cpu", fake});
    vec_push(&mem, &contents.codes, (container_code){"sm_999", fake});
    text file = text_new(&mem);
    container_write(&file, &contents);
    add_section(&file, "CODE", 0, &(uint32_t){CONTAINER_CODE_ABI + 1}, sizeof(uint32_t));
    add_section(&file, "NOTE", 0, "hello", 5);

    keel_module *newer = compile(file.data, file.size, false);
    assert_int_equal(newer->stored.codes.count, 2);
    assert_int_equal(newer->stored.codes.items[1].kernel.registers, 9);
    assert_memory_equal(newer->stored.codes.items[1].kernel.code, "fake", 4);
    check_same(emit(newer, KEEL_FORMAT_ASM, "cpu"), emit(module, KEEL_FORMAT_ASM, "cpu"));
    keel_module_release(newer);
    keel_module_release(module);

    add_section(&file, "MUST", 1, "", 0);
    check_refusal((keel_source){"k", file.data, file.size}, KEEL_UNSUPPORTED, "a 'MUST' section");
    arena_free(&mem);
}

/* The sample is never made again: it is what a user of the first release has on disk. It has code
 * for sm_90, and other devices compile its IR. */
DEVICE_TEST(a_version_1_container_still_runs) {
    uint32_t input[64], output[64] = {0};
    for (uint32_t i = 0; i < 64; i++)
        input[i] = i + 3;
    test_launch launch = {.groups = {1}, input, sizeof input, output, sizeof output};
    char *sample = test_read_file(SOURCE_DIR "/tests/samples/version1.keel", &launch.source_bytes);
    launch.source = sample;
    test_launch_on(device, &launch);
    for (uint32_t i = 0; i < 64; i++)
        assert_int_equal(output[i], (66 - i) * (66 - i));
    free(sample);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_name_tells_the_language_or_else_the_content),
        cmocka_unit_test(reflection_lists_what_each_entry_point_uses),
        cmocka_unit_test(structs_may_be_older_or_newer),
        cmocka_unit_test(threads_share_one_compile),
        cmocka_unit_test(emitting_needs_a_fitting_target),
        cmocka_unit_test(containers_and_ir_text_hold_the_whole_program),
        cmocka_unit_test(stored_code_needs_no_compile),
        cmocka_unit_test(a_container_stays_unchecked),
        cmocka_unit_test(a_misaligned_parameter_is_refused),
        cmocka_unit_test(every_cut_or_changed_byte_is_refused),
        cmocka_unit_test(stored_figures_are_not_trusted),
        cmocka_unit_test(later_releases_may_add_sections_and_change_code),
        cmocka_unit_test(a_version_1_container_still_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
