/* Global variables, raw pointers and C++ names, on the CPU and in the simulator or on the device
 * that KEEL_TEST_DEVICE names. */
#include <stdlib.h>

#include "runtime/mangling.h"
#include "support/rig.h"

typedef struct parameters {
    uint64_t out;
    uint32_t step;
} parameters;

static keel_module *compile(rig *r) {
    keel_source source = {.name = "globals.kir"};
    char *text = test_read_file(SOURCE_DIR "/tests/kernels/globals.kir", &source.size);
    source.data = text;
    keel_module *module;
    rig_ok(r, keel_module_compile(&source, NULL, &module, &r->err));
    free(text);
    return module;
}

static keel_kernel *load(rig *r, keel_module *module) {
    keel_kernel *kernel;
    rig_ok(r, keel_kernel_create(r->device, module, "count", &kernel, &r->err));
    return kernel;
}

static keel_launch launch_of(keel_kernel *kernel, const parameters *given) {
    return KEEL_INIT(keel_launch, .kernel = kernel, .bytes = given, .byte_count = sizeof *given,
                     .groups = {1}, .group_size = {1}, .shared_bytes = 16);
}

static uint32_t count(rig *r, keel_kernel *kernel, uint32_t step) {
    keel_buffer *out = rig_indices(r, 2);
    parameters given = {keel_buffer_address(out), step};
    keel_launch launch = launch_of(kernel, &given);
    rig_ok(r, keel_run(&launch, &r->err));
    return rig_word(r, out, 1);
}

RIG_TEST(globals_last_as_long_as_a_kernel_of_their_module) {
    keel_module *module = compile(r), *twin = compile(r);
    keel_kernel *first = load(r, module), *second = load(r, module), *stranger = load(r, twin);
    assert_int_equal(count(r, first, 1), 7);
    keel_kernel_release(first);
    assert_int_equal(count(r, second, 2), 15);
    assert_int_equal(count(r, stranger, 0), 6);
    keel_kernel_release(second);
    keel_kernel_release(stranger);

    keel_kernel *fresh = load(r, module);
    keel_module_release(module);
    keel_module_release(twin);
    assert_int_equal(count(r, fresh, 0), 6);
    keel_kernel_release(fresh);
}

RIG_TEST(the_host_reads_and_writes_globals_by_name) {
    keel_module *module = compile(r);
    keel_kernel *kernel = load(r, module);
    keel_buffer *table, *counter;
    rig_refused(r, keel_kernel_global(kernel, "tabel", &table, &r->err), KEEL_BAD_INPUT, "'tabel'");
    rig_ok(r, keel_kernel_global(kernel, "table", &table, &r->err));
    rig_ok(r, keel_kernel_global(kernel, "counter", &counter, &r->err));
    assert_int_equal(keel_buffer_size(table), 8);
    assert_int_equal(rig_word(r, table, 0), 5);

    rig_ok(r, keel_buffer_write(table, 4, &(uint32_t){100}, 4, &r->err));
    assert_int_equal(count(r, kernel, 1), 101);
    keel_kernel_release(kernel);
    keel_module_release(module);
    assert_int_equal(rig_word(r, counter, 0), 101);
    keel_buffer_release(table);
    keel_buffer_release(counter);
}

RIG_TEST(a_raw_pointer_is_ordered_against_every_other_command) {
    keel_module *module = compile(r);
    keel_kernel *kernel = load(r, module);
    keel_buffer *out = rig_indices(r, 2), *copy = rig_indices(r, 2);
    parameters given = {keel_buffer_address(out), 1};
    keel_launch launch = launch_of(kernel, &given);
    keel_list *list = rig_list(r, false);
    rig_ok(r, keel_list_fill(list, out, 0, 8, 99, &r->err));
    rig_ok(r, keel_list_launch(list, &launch, &r->err));
    rig_ok(r, keel_list_copy(list, copy, 0, out, 0, 8, &r->err));
    keel_kernel_release(kernel);
    keel_module_release(module);
    rig_run_list(r, list);
    assert_int_equal(rig_word(r, copy, 0), 99);
    assert_int_equal(rig_word(r, copy, 1), 7);
}

/* The mangled names are those that g++ gives. */
TEST(a_kernel_is_found_by_its_plain_name) {
    assert_true(mangled_name_is("_Z5saxpyifPfS_", "saxpy"));
    assert_true(mangled_name_is("_ZL5saxpyv", "saxpy"));
    assert_true(mangled_name_is("_Z6reduceIfLi256EEvPT_", "reduce"));
    assert_true(mangled_name_is("_ZN5outer5inner5countEPii", "inner::count"));
    assert_true(mangled_name_is("_ZN5outer5inner5countEPii", "outer::inner::count"));
    assert_false(mangled_name_is("_ZN5outer5inner5countEPii", "inner"));
    assert_false(mangled_name_is("_ZN5outer5inner5countEPii", "outer::count"));
    assert_false(mangled_name_is("_Z5saxpy6Params", "Params"));
    assert_false(mangled_name_is("_Z5saxpyv", "sax"));
    assert_false(mangled_name_is("_Z3saxv", "saxpy"));
    assert_false(mangled_name_is("_Z99saxpy", "saxpy"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(globals_last_as_long_as_a_kernel_of_their_module),
        cmocka_unit_test(the_host_reads_and_writes_globals_by_name),
        cmocka_unit_test(a_raw_pointer_is_ordered_against_every_other_command),
        cmocka_unit_test(a_kernel_is_found_by_its_plain_name),
    };
    return rig_run_tests(tests, COUNT_OF(tests));
}
