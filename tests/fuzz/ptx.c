/* Writes random PTX. A function is a row of regions, and a region is blocks with any branches among
 * them, so loops may have several entries. A branch back burns fuel, of which each region gets a
 * little. Between the kernel's regions the whole workgroup meets. */
#include <inttypes.h>

#include "fuzz/program.h"
#include "fuzz/ptx_forms.h"

enum { MAX_HELPERS = 2, MAX_REGIONS = 3, MAX_BLOCKS = 9, MAX_FUEL = 5, TILE_BYTES = 16 };

typedef struct register_kind {
    char letter;
    const char *type;
    const char *from_word; /* Formats: from %t to the register, and back. */
    const char *to_word;
} register_kind;

static const register_kind KINDS[] = {
    {'r', "b32", "mov.b32 %s, %%t;", "mov.b32 %%t, %s;"},
    {'p', "pred", "setp.lt.s32 %s, %%t, 9;", "selp.b32 %%t, 1, 0, %s;"},
    {'l', "b64", "mul.wide.s32 %s, %%t, 0x12345679;",
     "mov.b64 {%%t, %%u}, %s; mad.lo.u32 %%t, %%u, 3, %%t;"},
    {'h', "b16", "cvt.u16.u32 %s, %%t;", "cvt.u32.u16 %%t, %s;"},
    {'f', "f32", "mov.b32 %s, %%t;",
     "mov.b32 %%t, %1$s; testp.number.f32 %%q, %1$s; selp.b32 %%t, %%t, 1, %%q;"},
    {'d', "f64", "cvt.rn.f64.s32 %s, %%t;",
     "mov.b64 {%%t, %%u}, %1$s; mad.lo.u32 %%t, %%u, 3, %%t; testp.number.f64 %%q, %1$s; "
     "selp.b32 %%t, %%t, 1, %%q;"},
};

typedef struct writer {
    chooser *c;
    text out;
    uint32_t registers[COUNT_OF(KINDS)];
    uint32_t helpers; /* Those written so far, which may be called. */
    uint32_t region, block, block_count;
    bool in_kernel, has_meetings;
} writer;

/* ---- Patterns ---- */

static void write_hole(writer *w, char sigil, char letter) {
    if (letter == 's' || letter == 'k') {
        text_printf(&w->out, "%u", choose(w->c, letter == 's' ? 32 : 4));
    } else if (sigil == '#' && choose_chance(w->c, 35)) {
        uint64_t bits = program_long_word(w->c);
        text_printf(&w->out, letter == 'f' ? "0f%08" PRIX64 : "0x%" PRIx64,
                    letter == 'l' ? bits : (uint32_t)bits);
    } else {
        size_t kind = 0;
        while (KINDS[kind].letter != letter)
            kind++;
        text_printf(&w->out, "%%%c%u", letter, choose(w->c, w->registers[kind]));
    }
}

/* Returns where the chosen part starts. */
static const char *choose_part(writer *w, const char *first) {
    uint32_t count = 1;
    for (const char *at = first; *at != '>'; at++)
        count += *at == '|';
    for (uint32_t skip = choose(w->c, count); skip; skip--)
        first = strchr(first, '|') + 1;
    return first;
}

static void write_pattern(writer *w, const char *at) {
    while (*at) {
        char next = *at++;
        if (next == '$' || next == '#')
            write_hole(w, next, *at++);
        else if (next == '<')
            at = choose_part(w, at);
        else if (next == '|')
            at = strchr(at, '>');
        else if (next == '?')
            write_pattern(w, choose_chance(w->c, 20) ? "@<|!>$p " : "");
        else if (next != '>')
            text_append(&w->out, &next, 1);
    }
}

static void write_line(writer *w, const char *pattern) {
    text_printf(&w->out, "    ");
    write_pattern(w, pattern);
    text_printf(&w->out, "\n");
}

static void write_form(writer *w, const ptx_forms *forms) {
    write_line(w, forms->patterns[choose(w->c, forms->count)]);
}

/* ---- Regions ---- */

/* A helper that calls itself passes a lower depth, and does not call at depth 0. */
static void write_call(writer *w, const char *callee, const char *depth) {
    write_line(w, "{ .param .b32 x; .param .b32 depth; .param .b64 input; .param .b64 output;");
    write_line(w, ".param .b32 result;");
    write_line(w,
               arena_printf(w->c->mem, "st.param.b32 [x], $r; st.param.b32 [depth], %s;", depth));
    write_line(w, "st.param.b64 [input], %in; st.param.b64 [output], %totals;");
    write_line(w, callee);
    write_line(w, "ld.param.b32 $r, [result]; }");
}

static const char *direct_call(writer *w, uint32_t helper) {
    return arena_printf(w->c->mem, "call (result), helper%u, (x, depth, input, output);", helper);
}

static void write_helper_call(writer *w) {
    const char *callee = direct_call(w, choose(w->c, w->helpers));
    if (choose_chance(w->c, 20))
        callee = arena_printf(
            w->c->mem,
            "mov.u64 %%a, helper0; mov.u64 %%b, helper%u; selp.b64 %%a, %%a, %%b, $p;\n    shape: "
            ".callprototype (.param .b32 _) _ (.param .b32 _, .param .b32 _, .param .b64 _,"
            " .param .b64 _);\n"
            "    call (result), %%a, (x, depth, input, output), shape;",
            w->helpers - 1);
    write_line(w, "and.b32 %t, $r, 1;");
    write_call(w, callee, "%t");
}

static void write_instruction(writer *w) {
    static const ptx_forms *const FORMS[] = {
        &RANDOM_INTEGER_FORMS, &RANDOM_INTEGER_FORMS, &RANDOM_INTEGER_FORMS, &RANDOM_MEMORY_FORMS,
        &RANDOM_MEMORY_FORMS,  &RANDOM_WIDE_FORMS,    &RANDOM_FLOAT_FORMS};
    choices_enter(w->c, ';');
    if (choose_chance(w->c, 6) && w->helpers && w->in_kernel)
        write_helper_call(w);
    else
        write_form(w, CHOOSE_FROM(w->c, FORMS));
    choices_leave(w->c);
}

static void write_branch(writer *w) {
    enum { NONE, ALWAYS, LEAVE, KINDS_OF_BRANCH = 9 };
    choices_enter(w->c, 'j');
    uint32_t kind = choose(w->c, KINDS_OF_BRANCH), target = choose(w->c, w->block_count + 1);
    bool goes_back = target <= w->block, is_guarded = goes_back || kind != ALWAYS;
    if (kind != NONE && is_guarded)
        write_form(w, &RANDOM_TESTS);
    if (kind == LEAVE && !w->has_meetings) {
        write_line(w, "and.pred %q, %q, $p;");
        write_line(w, w->in_kernel ? "@%q st.global.u32 [%cells+56], $r; @%q <ret|exit>;"
                                   : "@%q bra done;");
    } else if (kind != NONE) {
        if (goes_back)
            write_line(w, "sub.s32 %fuel, %fuel, 1; setp.ge.and.s32 %q, %fuel, 0, %q;");
        text_printf(&w->out, "    %sbra L%u_%u;\n", is_guarded ? "@%q " : "", w->region, target);
    }
    choices_leave(w->c);
}

static void write_region(writer *w) {
    w->block_count = 1 + choose(w->c, w->in_kernel ? MAX_BLOCKS : MAX_BLOCKS / 2);
    text_printf(&w->out, "    mov.b32 %%fuel, %u;\n",
                1 + choose(w->c, w->in_kernel ? MAX_FUEL : 2));
    for (w->block = 0; w->block < w->block_count; w->block++) {
        choices_enter(w->c, '{');
        text_printf(&w->out, "L%u_%u:\n", w->region, w->block);
        choices_enter(w->c, '[');
        while (choose_more(w->c, 72))
            write_instruction(w);
        choices_leave(w->c);
        write_branch(w);
        choices_leave(w->c);
    }
    text_printf(&w->out, "L%u_%u:\n", w->region++, w->block);
}

/* A counted loop, the same for all threads, may enclose the region and the meeting after it. */
static void write_kernel_region(writer *w) {
    choices_enter(w->c, 'R');
    uint32_t region = w->region;
    bool repeats = choose_chance(w->c, 25);
    if (repeats)
        text_printf(&w->out, "    mov.b32 %%trip, 0;\nagain%u:\n", region);
    choices_enter(w->c, 'B');
    write_region(w);
    choices_leave(w->c);
    while (w->has_meetings && choose_more(w->c, 60)) {
        choices_enter(w->c, 'M');
        write_form(w, &RANDOM_MEETING_FORMS);
        choices_leave(w->c);
    }
    if (repeats) {
        write_line(w, "add.s32 %trip, %trip, 1; setp.lt.u32 %q, %trip, <2|3|%trips>;");
        text_printf(&w->out, "    @%%q bra again%u;\n", region);
    }
    choices_leave(w->c);
}

/* ---- Functions ---- */

static const char DECLARATIONS[] =
    "    .reg .b32 %t, %u, %v, %hash, %fuel, %trip, %trips, %tile, %depth;\n"
    "    .reg .b64 %a, %b, %in, %totals, %cells, %table;\n"
    "    .reg .b16 %e; .reg .f64 %g; .reg .pred %q;\n"
    "    .local .align 16 .b8 table[32];\n";

/* Needs %totals. Leaves the thread's number in %v. */
static void write_addresses(writer *w) {
    text_printf(&w->out,
                "    mov.u32 %%t, %%tid.x; mov.u32 %%u, %%ntid.x; mov.u32 %%v, %%ctaid.x;\n"
                "    shr.u32 %%trips, %%u, 4; mad.lo.u32 %%v, %%v, %%u, %%t;\n"
                "    mov.u32 %%tile, tiles; mad.lo.u32 %%tile, %%t, %d, %%tile;\n"
                "    mad.wide.u32 %%cells, %%v, %d, %%totals; add.s64 %%cells, %%cells, %d;\n"
                "    mov.u64 %%table, table;\n"
                "    st.local.v4.u32 [%%table], {%%v, %%t, %%u, %%v};\n"
                "    st.local.v4.u32 [%%table+16], {%%t, %%v, %%v, %%u};\n",
                TILE_BYTES, CELL_WORDS * 4, TOTAL_WORDS * 4);
}

static const char *register_name(writer *w, size_t kind, uint32_t index) {
    return arena_printf(w->c->mem, "%%%c%u", KINDS[kind].letter, index);
}

static void write_registers(writer *w, uint32_t most) {
    write_line(w, "mad.wide.u32 %b, %v, 4, %in;");
    for (size_t kind = 0; kind < COUNT_OF(KINDS); kind++) {
        w->registers[kind] = 1 + choose(w->c, strchr("rpl", KINDS[kind].letter) ? most : 2);
        text_printf(&w->out, "    .reg .%s %%%c<%u>;\n", KINDS[kind].type, KINDS[kind].letter,
                    w->registers[kind]);
        for (uint32_t i = 0; i < w->registers[kind]; i++) {
            text_printf(&w->out, "    ld.global.u32 %%t, [%%b+%zu]; ",
                        (i * 7 + kind) % MAX_THREADS * 4);
            text_printf(&w->out, KINDS[kind].from_word, register_name(w, kind, i));
            text_printf(&w->out, "\n");
        }
    }
}

/* Folds the registers into %hash, so that they are live to the end and any wrong one shows. */
static void write_hash(writer *w) {
    write_line(w, "mov.b32 %hash, 0;");
    for (size_t kind = 0; kind < COUNT_OF(KINDS); kind++) {
        choices_enter(w->c, '=');
        for (uint32_t i = 0; i < w->registers[kind]; i++) {
            if (!choose_chance(w->c, 90))
                continue;
            text_printf(&w->out, "    ");
            text_printf(&w->out, KINDS[kind].to_word, register_name(w, kind, i));
            text_printf(&w->out, " mad.lo.u32 %%hash, %%hash, 31, %%t;\n");
        }
        choices_leave(w->c);
    }
}

static void write_helper(writer *w) {
    choices_enter(w->c, '(');
    text_printf(&w->out,
                "\n.func (.param .b32 out) helper%u(.param .b32 in_x, .param .b32 in_depth,"
                " .param .b64 in_input, .param .b64 in_output) {\n%s",
                w->helpers, DECLARATIONS);
    write_line(w, "ld.param.b64 %totals, [in_output]; ld.param.b64 %in, [in_input];");
    write_addresses(w);
    write_registers(w, 2);
    write_line(w, "ld.param.b32 %r0, [in_x]; ld.param.b32 %depth, [in_depth];");
    write_region(w);
    if (choose_chance(w->c, 25)) {
        write_line(w, "setp.eq.u32 %q, %depth, 0; @%q bra done; sub.s32 %depth, %depth, 1;");
        write_call(w, direct_call(w, w->helpers), "%depth");
    }
    text_printf(&w->out, "done:\n");
    write_hash(w);
    text_printf(&w->out, "    st.param.b32 [out], %%hash;\n    ret;\n}\n");
    w->helpers++;
    choices_leave(w->c);
}

static void write_kernel(writer *w) {
    static const uint32_t MOST_REGISTERS[] = {1, 3, 4, 4, 6, 14};
    choices_enter(w->c, 'm');
    w->in_kernel = true;
    w->has_meetings = choose_chance(w->c, 50);
    text_printf(&w->out,
                "\n.visible .entry fuzz(.param .u64 in_input, .param .u64 in_output) {\n%s",
                DECLARATIONS);
    write_line(w, "ld.param.u64 %a, [in_input]; cvta.to.global.u64 %in, %a;");
    write_line(w, "ld.param.u64 %a, [in_output]; cvta.to.global.u64 %totals, %a;");
    write_addresses(w);
    write_line(w, "st.shared.v4.u32 [%tile], {%v, %t, %u, %v};");
    write_registers(w, CHOOSE_FROM(w->c, MOST_REGISTERS));
    choices_enter(w->c, 'K');
    for (uint32_t i = 0; i < MAX_REGIONS && choose_more(w->c, i ? 55 : 100); i++)
        write_kernel_region(w);
    choices_leave(w->c);
    write_hash(w);
    text_printf(&w->out, "    st.global.u32 [%%cells+60], %%hash;\n    ret;\n}\n");
    choices_leave(w->c);
}

program program_write_ptx(chooser *c) {
    /* Whole warps, so that a mask can name every lane. */
    static const uint32_t SHAPES[][2] = {{32, 1}, {32, 1}, {32, 2}, {64, 1}};
    const uint32_t *shape = CHOOSE_FROM(c, SHAPES);
    writer w = {.c = c, .out = text_new(c->mem)};
    text_printf(&w.out,
                ".version 7.8\n.target sm_90\n.address_size 64\n"
                ".const .align 4 .u32 primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};\n"
                ".shared .align 16 .b8 tiles[%u];\n",
                shape[0] * TILE_BYTES);
    choices_enter(c, 'H');
    while (w.helpers < MAX_HELPERS && choose_more(c, 35))
        write_helper(&w);
    choices_leave(c);
    write_kernel(&w);
    return (program){LANGUAGE_PTX, w.out, shape[0], shape[1], false};
}
