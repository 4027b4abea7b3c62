/* The IR itself: its text and binary forms, its validator and its analyses. */
#include "support/test.h"

#include <assert.h>

#include "ir/analysis.h"
#include "ir/builder.h"
#include "ir/serialize.h"
#include "ir/text.h"

/* Uses every part of the text form, spelled as the printer spells it. */
static const char EVERYTHING[] =
    "file \"a \\22quoted\\22 name.wgsl\"\n"
    "file \"helper.wgsl\"\n"
    "type $0 scalar \"u32\" u32 size 4\n"
    "type $1 vector \"vec3<u32>\" u32 size 12 count 3 stride 4 of $0\n"
    "type $2 array \"array<vec3<u32>>\" u32 size 0 stride 16 of $1\n"
    "type $3 struct \"List\" none size 16, \"count\" $0 at 0, \"items\" $2 at 16\n"
    "var @list global size 16 align 16 storage \"list\" $3 writable group 1 binding 2 min 32\n"
    "var @n param size 4 align 4 read_only bytes \"n\" $0 offset 8 min 4\n"
    "var @tile shared size 64 align 16 zeroed\n"
    "entry \"main\" @main size 8 4 1 shared 16 private 32, @list read written, @n\n"
    "\n"
    "func @main() {\n"
    "    var @table local size 3 align 1 read_only init \"01ff7f\"\n"
    "start:\n"
    "    %n = load.i32 @n, 0, true [param align4 invariant line 3]\n"
    "    jump b1\n"
    "b1:\n"
    "    %i = phi.i32 start: -1, b1: %0\n"
    "    %0 = atomic.i32 @list, 0, true, %n [umax global align4 acq_rel system file 1 line 9]\n"
    "    %1, %2 = load.f16 @tile, %i, true [shared align2 volatile]\n"
    "    %3: f64, %4: bool = call @pair, f32 0.1, @table\n"
    "    branch %4, b1, b2\n"
    "b2:\n"
    "    exit\n"
    "}\n"
    "\n"
    "func @pair(%x: f32, %0: ref) free frame 16 {\n"
    "    %1 = ffma.f32 %x, 1.4013e-45, 0x7fc00001 [down tier_df64 flush approximate contract]\n"
    "    %2 = iadd.i64 @pair, 0x8000000000000000\n"
    "    ret f64 -0.0, bool true\n"
    "}\n"
    "\n"
    "func @never(): i32, f32 {\n"
    "    trap\n"
    "}\n";

/* What the first release wrote for FIRST_RELEASE_TEXT. Every later one must read it. */
static const char FIRST_RELEASE_TEXT[] = "func @f(%p: i64) {\n"
                                         "    %x = load.f32 %p, 4, true [global align4]\n"
                                         "    %0 = fmul.f32 %x, 0.5 [contract]\n"
                                         "    ret %0\n"
                                         "}\n";
static const char FIRST_RELEASE_BYTES[] =
    "\1\0\0\0\1\0\1f\1\1\3i64\1\2\1p\1\3\3f32\0\0\0\1\4\0\0\5\4load\3\3\1\2\6\6global\7\6ali"
    "gn4\0\10\1x\0\1\1\4\5\11\4bool\1\1\12\4fmul\3\2\1\1\13\10contract\0\4\4\11\3\200\200\200"
    "\370\3\2\14\3ret\15\4void\1\0\0\0\10";

typedef struct job {
    arena mem;
    keel_source source;
    ir_module *module;
    keel_error err;
} job;

static void parse_job(arena *mem, void *context) {
    job *j = context;
    j->module = ir_parse(mem, &j->source);
}

static void read_job(arena *mem, void *context) {
    job *j = context;
    j->module = ir_read_bytes(mem, j->source.data, j->source.size);
}

static keel_status attempt(job *j, void (*work)(arena *, void *), const void *data, size_t size) {
    j->source = (keel_source){"test.kir", data, size};
    return arena_try(&j->mem, work, j, &j->err);
}

static ir_module *parse(job *j, const char *source) {
    assert_ok(attempt(j, parse_job, source, strlen(source)), j->err);
    return j->module;
}

static const char *printed(ir_module *module) {
    text out = text_new(module->mem);
    ir_print(&out, module);
    return out.data;
}

static text bytes_of(ir_module *module) {
    text out = text_new(module->mem);
    ir_write_bytes(&out, module);
    return out;
}

/* ---- Text and bytes ---- */

TEST(text_and_bytes_round_trip) {
    job j = {0};
    assert_string_equal(printed(parse(&j, EVERYTHING)), EVERYTHING);
    text bytes = bytes_of(j.module);
    assert_ok(attempt(&j, read_job, bytes.data, bytes.size), j.err);
    assert_string_equal(printed(j.module), EVERYTHING);
    assert_memory_equal(bytes_of(j.module).data, bytes.data, bytes.size);
    assert_int_equal(j.module->entries.items[0]->launch_bytes, 12);
    arena_free(&j.mem);
}

TEST(the_first_release_stays_readable) {
    job j = {0};
    assert_ok(attempt(&j, read_job, FIRST_RELEASE_BYTES, sizeof FIRST_RELEASE_BYTES - 1), j.err);
    assert_string_equal(printed(j.module), FIRST_RELEASE_TEXT);

    char *newer = arena_copy(&j.mem, FIRST_RELEASE_BYTES, sizeof FIRST_RELEASE_BYTES);
    *(char *)memmem(newer, sizeof FIRST_RELEASE_BYTES, "fmul", 4) = 'q';
    assert_int_equal(attempt(&j, read_job, newer, sizeof FIRST_RELEASE_BYTES - 1),
                     KEEL_UNSUPPORTED);
    assert_contains(j.err.message, "'qmul'");
    arena_free(&j.mem);
}

TEST(a_stored_constant_with_no_type_is_damage) {
    job j = {0};
    ir_module *module = parse(&j, "func @f(): i32 {\n ret i32 5\n}\n");
    ir_module_const(module, IR_I32, 5)->type = IR_VOID;
    text bytes = bytes_of(module);
    assert_int_equal(attempt(&j, read_job, bytes.data, bytes.size), KEEL_BAD_INPUT);
    assert_contains(j.err.message, "damaged");
    arena_free(&j.mem);
}

TEST(floats_keep_every_bit) {
    static const ir_type TYPES[] = {IR_F16, IR_F32, IR_F64};
    uint64_t seed = 1;
    job j = {0};
    ir_module *module = ir_module_new(&j.mem);
    ir_builder b = ir_at_end(ir_func_new(module, "f", NULL, 0, true)->first);
    for (uint32_t i = 0; i < 3000; i++)
        ir_op1(&b, IR_FNEG, ir_const(&b, TYPES[i % COUNT_OF(TYPES)], random_next(&seed)));
    ir_ret(&b, NULL, 0);

    const ir_instr *copy = parse(&j, printed(module))->funcs.items[0]->first->first;
    for (const ir_instr *instr = b.block->first; instr->next;
         instr = instr->next, copy = copy->next)
        assert_int_equal(copy->src[0]->bits, instr->src[0]->bits);
    arena_free(&j.mem);
}

/* Whatever is accepted must be a module that prints and parses. */
static void check_damage(void (*work)(arena *, void *), const char *data, size_t size) {
    uint64_t seed = 2;
    uint32_t refused = 0;
    assert(size > 0);
    for (uint32_t round = 0; round < 6000; round++) {
        job j = {0};
        size_t kept = round < size ? round : size;
        char *damaged = memcpy(arena_alloc(&j.mem, kept, 1), data, kept);
        for (uint32_t left = round < size ? 0 : 1 + round % 2; left > 0; left--) {
            uint64_t random = random_next(&seed);
            damaged[random_next(&seed) % size] =
                random & 1 ? (char)(random >> 8) : data[random % size];
        }
        if (attempt(&j, work, damaged, kept) == KEEL_OK)
            parse(&j, printed(j.module));
        else
            refused++;
        arena_free(&j.mem);
    }
    assert_in_range(refused, 3000, 5999);
}

TEST(damaged_input_is_refused_or_valid) {
    job j = {0};
    text bytes = bytes_of(parse(&j, EVERYTHING));
    check_damage(read_job, bytes.data, bytes.size);
    check_damage(parse_job, EVERYTHING, strlen(EVERYTHING));
    arena_free(&j.mem);
}

TEST(errors_show_their_place) {
    job j = {0};
    const char *source =
        "\xef\xbb\xbf; \xc3\xa9\r\nfunc @f() {\r\n\t%\xc3\xa9 = not.i32 %y\r\n\tret\r\n}";
    assert_int_equal(attempt(&j, parse_job, source, strlen(source)), KEEL_BAD_INPUT);
    assert_string_equal(j.err.message, "test.kir:3:15: error: %y is not defined\n"
                                       "\t%\xc3\xa9 = not.i32 %y\n"
                                       "\t             ^");
    source = arena_printf(&j.mem, "%5000s?%5000s", "", "");
    assert_int_equal(attempt(&j, parse_job, source, strlen(source)), KEEL_BAD_INPUT);
    assert_contains(j.err.message, "test.kir:1:5001: error: ");
    assert_in_range(strlen(j.err.message), 0, 400);
    arena_free(&j.mem);
}

/* ---- The validator ---- */

/* A function with the parameters %c, a bool, and %x, an i32. A bar ends a line. */
static const char *function_of(arena *mem, const char *body, const char *kind) {
    char *source = arena_printf(
        mem, "var @s shared size 4 align 4|func @f(%%c: bool, %%x: i32) %s {|%s|}", kind, body);
    for (char *bar = source; (bar = strchr(bar, '|'));)
        *bar = '\n';
    return source;
}

TEST(each_rule_is_checked) {
    static const struct {
        const char *body, *message;
        bool fine_if_free;
    } CASES[] = {
        {"%y = iadd.i32 %x, %c|ret", "a source has the wrong type", false},
        {"%y = iadd.i32 %x|ret", "wrong number of sources", false},
        {"%y = iadd.i8 256, 0|ret", "no constant of type i8", false},
        {"%y = iadd.i32 %x, 1 [flush]|ret", "takes no 'flush'", false},
        {"%y = iadd.i32 %y, 1|ret", "does not dominate", false},
        {"%y = not.i32 %x", "a block ends with", false},
        {"%y = load.i32 @s, 0, true [local align4]|ret", "another space", false},
        {"%y = load.i32 @s, 0, true [shared]|ret", "needs an alignment", false},
        {"store.i32 0, 0, true, 1 [param align4]|ret", "read-only", false},
        {"%y = reduce.f32 %x, 1.0 [xor]|ret", "does not combine", false},
        {"call @f, %c|ret", "wrong number of arguments", false},
        {"a:|branch %c, b, b|b:|ret", "targets differ", false},
        {"a:|jump a", "first block", false},
        {"a:|ret|b:|ret", "cannot be reached", false},
        {"a:|branch %c, b, d|b:|ret %x|d:|ret", "wrong number of results", false},
        {"a:|branch %c, b, d|b:|%y = not.i32 %x|jump d|d:|ret %y", "does not dominate", false},
        {"a:|branch %c, b, d|b:|jump d|d:|%y = phi.i32 a: 1|ret", "each predecessor", false},
        {"a:|jump b|b:|%y = not.i32 %x|branch %c, b, d|d:|ret %y", "only through a phi", true},
        {"a:|branch %c, b, d|b:|branch %c, b, d|d:|ret", "by a jump from the block before", true},
        {"a:|jump b|b:|branch %c, b, d|d:|jump b", "and by one latch", true},
        {"a:|branch %c, p, d|p:|jump b|b:|jump d|d:|jump b", "only by its header", true},
        {"a:|jump b|b:|jump d|d:|branch %c, b, d", "share no latch", true},
        {"a:|jump b|b:|jump d|d:|branch %c, b, e|e:|jump d", "loops nest", true},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        job j = {0};
        const char *source = function_of(&j.mem, CASES[i].body, "");
        assert_int_equal(attempt(&j, parse_job, source, strlen(source)), KEEL_BAD_INPUT);
        assert_contains(j.err.message, CASES[i].message);
        assert_contains(j.err.message, "test.kir:");
        if (CASES[i].fine_if_free)
            parse(&j, function_of(&j.mem, CASES[i].body, "free"));
        arena_free(&j.mem);
    }
}

/* ---- Analyses ---- */

enum { GRAPH_BLOCKS = 12 };

/* As a bit for each block's index. */
static uint32_t reached_without(const ir_block *block, const ir_block *removed, uint32_t reached) {
    if (block == removed || reached >> block->index & 1)
        return reached;
    reached |= 1U << block->index;
    ir_each_succ (succ, block)
        reached = reached_without(succ, removed, reached);
    return reached;
}

TEST(a_dominator_is_on_every_path) {
    for (uint64_t round = 0, seed = 3; round < 300; round++) {
        arena mem = {0};
        ir_func *func = ir_func_new(ir_module_new(&mem), "f", (ir_type[]){IR_BOOL}, 1, false);
        ir_block *blocks[GRAPH_BLOCKS];
        for (uint32_t i = 0; i < GRAPH_BLOCKS; i++)
            ir_block_place(blocks[i] = ir_block_new(func), NULL);
        ir_each_block (block, func) {
            ir_builder b = ir_at_end(block);
            ir_block *one = blocks[random_next(&seed) % GRAPH_BLOCKS];
            ir_block *other = blocks[random_next(&seed) % GRAPH_BLOCKS];
            if (one == other)
                ir_jump(&b, one);
            else
                ir_branch(&b, func->params, one, other);
        }
        ir_remove_unreachable(func);
        ir_require(func, IR_DOMINANCE);
        ir_each_block (above, func)
            ir_each_block (below, func)
                assert_int_equal(ir_dominates(above, below),
                                 !(reached_without(func->first, above, 0) >> below->index & 1));
        arena_free(&mem);
    }
}

/* A value is divergent exactly if its name starts with d, and a loop if its header's name does. */
static void check_divergence(const char *body) {
    job j = {0};
    body =
        arena_printf(&j.mem, "start:|%%u = system.i32 [group_id_x]|%%uc = ult.i32 %%u, 9|%s", body);
    ir_func *func = parse(&j, function_of(&j.mem, body, ""))->funcs.items[0];
    ir_require(func, IR_UNIFORMITY);
    ir_each_block (block, func)
        ir_each_instr (instr, block)
            if (instr->result_count && instr->results->divergent != (*instr->results->name == 'd'))
                fail_msg("%%%s is misjudged in %s", instr->results->name, body);
    vec_each (loop, &func->loops)
        assert_int_equal((*loop)->divergent, *(*loop)->header->name == 'd');
    arena_free(&j.mem);
}

TEST(uniformity_follows_data_and_control) {
    check_divergence("%d = iadd.i32 %u, %x|%um = active_mask.i32|%ub = ballot.i32 %um, %c|"
                     "%us = shuffle.i32 %um, %d, 0|%ds = shuffle.i32 %um, %u, %x|"
                     "%ul = load.i32 @s, %u, true [shared align4]|"
                     "%dl = load.i32 0, 0, true [local align4]|ret");
    /* A uniform choice inside a divergent one. */
    check_divergence(
        "branch %c, a, end|a:|branch %uc, b, inner|b:|jump inner|"
        "inner:|%ui = phi.i32 a: 1, b: 2|jump end|end:|%d = phi.i32 start: 0, inner: %ui|ret");
    /* A uniform loop that holds a divergent `if`. */
    check_divergence(
        "jump u|u:|%ui = phi.i32 start: 0, latch: %un|branch %c, a, latch|a:|jump latch|"
        "latch:|%d = phi.i32 u: 0, a: 1|%un = iadd.i32 %ui, 1|%ut = ult.i32 %un, %u|"
        "branch %ut, u, end|end:|%ue = phi.i32 latch: %un|ret");
    /* A divergent `if` around a uniform exit: the counter is uniform only inside. */
    check_divergence("jump d|d:|%ui = phi.i32 start: 0, latch: %un|branch %c, a, latch|"
                     "a:|branch %uc, end, latch|latch:|%un = iadd.i32 %ui, 1|jump d|"
                     "end:|%de = phi.i32 a: %ui|ret");
    /* Lanes leave by a uniform exit on other trips than by the divergent one. */
    check_divergence("jump d|d:|branch %uc, one, a|a:|branch %c, two, latch|latch:|jump d|"
                     "one:|jump end|two:|jump end|end:|%de = phi.i32 one: 1, two: 2|ret");
    /* Divergence that arrives over the back edge, and leaves two loops at once. */
    check_divergence(
        "jump d1|d1:|%dc = phi.bool start: false, outer: %c|jump d2|"
        "d2:|branch %dc, end, inner|inner:|branch %uc, d2, outer|outer:|jump d1|end:|ret");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_and_bytes_round_trip),
        cmocka_unit_test(the_first_release_stays_readable),
        cmocka_unit_test(a_stored_constant_with_no_type_is_damage),
        cmocka_unit_test(floats_keep_every_bit),
        cmocka_unit_test(damaged_input_is_refused_or_valid),
        cmocka_unit_test(errors_show_their_place),
        cmocka_unit_test(each_rule_is_checked),
        cmocka_unit_test(a_dominator_is_on_every_path),
        cmocka_unit_test(uniformity_follows_data_and_control),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
