/* Holds every form in the instruction table against nvdisasm, with random operands. */
#include <stdlib.h>

#include "base/vec.h"
#include "isa/sass_table.h"
#include "support/vendor.h"

enum { SAMPLES = 24 };

static unsigned sm; /* Of the running group of tests. */

static uint32_t below(uint64_t *seed, uint32_t limit) {
    return (uint32_t)(random_next(seed) % limit);
}

static sass_operand random_register(uint64_t *seed, sass_kind kind) {
    if (kind == SASS_P || kind == SASS_UP)
        return sass_register(kind, below(seed, SASS_PT + 1));
    unsigned count = kind == SASS_R ? SASS_RZ : sass_uniform_count(sm);
    return sass_register(kind, below(seed, 6) ? below(seed, MAX(count / 4, 1)) * 4 : SASS_RZ);
}

static uint32_t random_bits(uint64_t *seed) {
    static const uint32_t EDGES[] = {0, 1, 4, 0x80000000, 0xffffffff, 0x7f800000, 0x7ff00000};
    return below(seed, 3) ? (uint32_t)random_next(seed) : EDGES[below(seed, COUNT_OF(EDGES))];
}

static sass_operand random_source(uint64_t *seed, sass_kind kind, sass_value value) {
    enum { BOTH_QUIET = 0x02000200 }; /* Version 12 of nvdisasm misnames a signalling NaN there. */
    if (kind == SASS_IMM && value == VALUE_F16X2 && sm == 70)
        return sass_imm(random_bits(seed) | BOTH_QUIET);
    if (kind == SASS_IMM)
        return sass_imm(value == VALUE_F16 ? (uint16_t)random_bits(seed) : random_bits(seed));
    if (kind == SASS_CONST)
        return sass_const(below(seed, 8), below(seed, 0x2000) * 8);
    return random_register(seed, kind);
}

static sass_operand random_operand(uint64_t *seed, const sass_form *form, const sass_field *field,
                                   const sass_instr *instr, sass_sources sources) {
    static const sass_special SPECIALS[] = {
        SASS_SR_LANEID,        SASS_SR_TID_X,         SASS_SR_TID_Y,   SASS_SR_TID_Z,
        SASS_SR_CTAID_X,       SASS_SR_CTAID_Y,       SASS_SR_CTAID_Z, SASS_SR_LWINHI,
        SASS_SR_SWINHI,        SASS_SR_EQMASK,        SASS_SR_LTMASK,  SASS_SR_LEMASK,
        SASS_SR_GTMASK,        SASS_SR_GEMASK,        SASS_SR_CLOCKLO, SASS_SR_CLOCKHI,
        SASS_SR_GLOBALTIMERLO, SASS_SR_GLOBALTIMERHI, SASS_SR_ZERO,    SASS_SR_VIRTID,
        SASS_SR_VIRTUALSMID,   SASS_SR_CGA_CTA_ID};
    sass_value value = sass_value_of(field, instr);
    switch (field->kind) {
    case FIELD_R: return random_register(seed, instr->uniform ? SASS_UR : SASS_R);
    case FIELD_UR: return random_register(seed, SASS_UR);
    case FIELD_P: return random_register(seed, instr->uniform ? SASS_UP : SASS_P);
    case FIELD_UP: return random_register(seed, SASS_UP);
    case FIELD_BARRIER: return sass_register(SASS_B, below(seed, SASS_B_REGISTERS));
    case FIELD_SPECIAL:
        return sass_register(SASS_SPECIAL, SPECIALS[below(seed, COUNT_OF(SPECIALS) - (sm < 90))]);
    case FIELD_CONST: return random_source(seed, SASS_CONST, value);
    case FIELD_TARGET:
    case FIELD_BYTE_TARGET:
        return sass_imm((uint32_t)sign_extend(random_bits(seed), 24) * SASS_INSTR_BYTES);
    case FIELD_IMM:
    case FIELD_TABLE: {
        uint64_t bits = random_bits(seed) & low_mask(field->width);
        return sass_imm(
            (uint32_t)(value == VALUE_INT ? (uint64_t)sign_extend(bits, field->width) : bits));
    }
    default:
        return random_source(seed, sass_slot_of(form, field, sources, instr->uniform).kind, value);
    }
}

static void add_signs(uint64_t *seed, const sass_field *field, sass_value value,
                      sass_operand *operand) {
    if (operand->kind == SASS_IMM)
        return;
    operand->negate = field->flags & FIELD_NEGATES && below(seed, 2);
    operand->abs = field->flags & FIELD_TAKES_ABS && below(seed, 2);
    if ((field->flags & FIELD_SWIZZLES || value == VALUE_F16) && below(seed, 2))
        operand->swizzle = value == VALUE_F16 || below(seed, 2) ? SASS_H1_H1 : SASS_H0_H0;
}

/* The first samples go through each modifier's values in order, so that none is missed. */
static sass_instr random_instr(uint64_t *seed, sass_instr instr, const sass_form *form,
                               sass_sources sources, unsigned sample) {
    instr.control = (sass_control){.stall = 5};
    bool has_uniform_guard = instr.uniform || sass_guard_is_uniform(instr.op);
    instr.guard = random_register(seed, has_uniform_guard ? SASS_UP : SASS_P);
    add_signs(seed, &SASS_GUARD_FIELD, VALUE_BITS, &instr.guard);
    sass_each_field (field, form, sm) {
        if (field->kind != FIELD_MODIFIER)
            continue;
        unsigned count = 1;
        while (field->choices[count].text)
            count++;
        unsigned choice = sample < count ? sample : below(seed, count);
        ((uint8_t *)&instr.mod)[field->index] = field->choices[choice].value;
    }
    sass_each_field (field, form, sm) {
        if (!sass_field_is_operand(field) ||
            (field->flags & FIELD_IF_EXTENDED && !instr.mod.extended))
            continue;
        sass_operand *operand =
            &(field->flags & FIELD_IS_DST ? instr.dst : instr.src)[field->index];
        *operand = random_operand(seed, form, field, &instr, sources);
        add_signs(seed, field, sass_value_of(field, &instr), operand);
    }
    return instr;
}

typedef VEC(sass_instr) instr_list;

static void sample_form(arena *mem, uint64_t *seed, sass_instr blank, const sass_form *form,
                        instr_list *list) {
    for (sass_sources sources = SASS_SOURCES_REGISTERS; sources <= SASS_SOURCES_C_UR; sources++) {
        bool is_per_lane = sources != SASS_SOURCES_REGISTERS && sources != SASS_SOURCES_B_IMM &&
                           sources != SASS_SOURCES_C_IMM;
        bool has_const = sources == SASS_SOURCES_B_CONST || sources == SASS_SOURCES_C_CONST;
        bool has_uniform = blank.uniform || sources >= SASS_SOURCES_B_UR;
        if ((has_const && !sass_has_constant_sources(sm)) ||
            (has_uniform && !sass_uniform_count(sm)))
            continue;
        if (form->sources ? !(form->sources >> sources & 1) : sources != SASS_SOURCES_REGISTERS)
            continue;
        for (unsigned sample = 0; sample < SAMPLES && !(blank.uniform && is_per_lane); sample++) {
            sass_instr instr;
            unsigned tries = 0;
            do {
                if (tries++ == 1000)
                    fail_msg("a form of %s takes no operands", sass_op_name(blank.op));
                instr = random_instr(seed, blank, form, sources, sample);
            } while (sass_find_form(sm, &instr) != form);
            vec_push(mem, list, instr);
        }
    }
}

static instr_list sample_table(arena *mem) {
    uint64_t seed = 1;
    instr_list list = {0};
    for (sass_op op = 0; op < SASS_OP_COUNT; op++) {
        sass_each_form (form, op, sm) {
            if (form->opcode)
                sample_form(mem, &seed, (sass_instr){.op = op}, form, &list);
            if (form->uniform_opcode)
                sample_form(mem, &seed, (sass_instr){.op = op, .uniform = true}, form, &list);
        }
    }
    return list;
}

static void compare_with_nvdisasm(arena *mem, __attribute__((unused)) void *context) {
    instr_list list = sample_table(mem);
    uint32_t *code = NEW_ARRAY(mem, uint32_t, list.count * SASS_INSTR_WORDS);
    for (uint32_t i = 0; i < list.count; i++)
        sass_encode(sm, &list.items[i], &code[i * SASS_INSTR_WORDS]);
    const char *path = arena_printf(mem, BUILD_DIR "/tests/sass_forms_%u.bin", sm);
    vendor_write_file(path, code, list.count * SASS_INSTR_BYTES);

    char *listing = vendor_run("%s -b SM%u -raw '%s'", vendor_tool("nvdisasm", sm), sm, path);
    const char *cursor = listing;
    unsigned differences = 0;
    for (uint32_t i = 0; i < list.count; i++) {
        char ours[SASS_TEXT_BYTES], theirs[SASS_TEXT_BYTES];
        sass_print(sm, &list.items[i], i * SASS_INSTR_BYTES, ours);
        assert_true(vendor_next_instruction(&cursor, theirs, sizeof theirs));
        if (strcmp(ours, theirs) != 0) {
            print_error("keel: %s | nvdisasm: %s\n", ours, theirs);
            differences++;
        }
    }
    free(listing);
    assert_int_equal(differences, 0);
}

static void in_arena(void (*work)(arena *mem, void *context)) {
    arena mem = {0};
    keel_error err;
    assert_ok(arena_try(&mem, work, NULL, &err), err);
    arena_free(&mem);
}

TEST(nvdisasm_reads_every_form_as_keel_prints_it) {
    vendor_require(vendor_tool("nvdisasm", sm));
    in_arena(compare_with_nvdisasm);
}

static void assert_same_operand(sass_operand a, sass_operand b) {
    assert_int_equal(a.kind, b.kind);
    assert_int_equal(a.index, b.index);
    assert_int_equal(a.value, b.value);

    assert_true(a.negate == b.negate && a.abs == b.abs && a.swizzle == b.swizzle);
}

static void decode_every_sample(arena *mem, __attribute__((unused)) void *context) {
    instr_list list = sample_table(mem);
    uint64_t seed = 2;
    vec_each (instr, &list) {
        instr->control = (sass_control){below(&seed, 16), below(&seed, 2),  below(&seed, 7),
                                        below(&seed, 7),  below(&seed, 64), below(&seed, 8)};
        uint32_t words[SASS_INSTR_WORDS];
        sass_encode(sm, instr, words);
        sass_instr read;
        assert_true(sass_decode(sm, words, &read));
        assert_true(read.op == instr->op && read.uniform == instr->uniform);
        assert_memory_equal(&read.mod, &instr->mod, sizeof read.mod);
        assert_memory_equal(&read.control, &instr->control, sizeof read.control);
        assert_same_operand(read.guard, instr->guard);
        for (unsigned i = 0; i < SASS_MAX_DSTS; i++)
            assert_same_operand(read.dst[i], instr->dst[i]);
        for (unsigned i = 0; i < SASS_MAX_SRCS; i++)
            assert_same_operand(read.src[i], instr->src[i]);

        words[3] |= 1U << below(&seed, 8); /* No form uses these bits. */
        assert_false(sass_decode(sm, words, &read));
    }
}

TEST(decoding_undoes_encoding_and_refuses_stray_bits) {
    in_arena(decode_every_sample);
}

static void assert_prints(sass_instr instr, const char *expected) {
    char line[SASS_TEXT_BYTES];
    sass_print(sm, &instr, 0, line);
    assert_string_equal(line, expected);
}

TEST(operands_left_out_are_neutral) {
    sass_operand r2 = sass_register(SASS_R, 2), p0 = sass_register(SASS_P, 0);
    assert_prints(
        (sass_instr){.op = SASS_IADD3, .dst = {r2}, .src = {r2, [3] = p0}, .mod.extended = 1},
        "IADD3.X R2, R2, RZ, RZ, P0, !PT");
    assert_prints((sass_instr){.op = SASS_ISETP, .dst = {p0}, .src = {r2}, .mod.compare = SASS_NE},
                  "ISETP.NE.U32.AND P0, PT, R2, RZ, PT");
    assert_prints((sass_instr){.op = SASS_LDG, .dst = {r2}, .src = {r2}}, "LDG.E R2, [R2.64+URZ]");
    assert_prints((sass_instr){.op = SASS_UMOV, .dst = {sass_register(SASS_UR, 4)}},
                  "UMOV UR4, URZ");
}

TEST(what_no_form_takes_is_refused) {
    sass_operand r2 = sass_register(SASS_R, 2), one = sass_imm(1);
    const sass_instr refused[] = {
        {.op = SASS_FFMA, .src = {one, r2, r2}},
        {.op = SASS_FFMA, .src = {r2, one, sass_const(0, 0)}},
        {.op = SASS_FADD, .src = {r2, sass_negate(one)}},
        {.op = SASS_FADD, .src = {r2, r2, r2}},
        {.op = SASS_DADD, .uniform = true},
        {.op = SASS_IADD3, .src = {r2, r2, one}},
        {.op = SASS_IADD3, .src = {sass_negate(r2), sass_negate(r2)}},
        {.op = SASS_IADD3, .src = {r2, [3] = sass_register(SASS_P, 0)}},
        {.op = SASS_IADD3, .uniform = true, .src = {r2}},
        {.op = SASS_LOP3, .src = {sass_negate(r2)}},
        {.op = SASS_DADD, .src = {r2, sass_const(0, 4)}},
        {.op = SASS_DADD, .mod.ftz = 1},
        {.op = SASS_LDS, .src = {r2, [SASS_SRC_OFFSET] = sass_imm(1 << 23)}},
        {.op = SASS_BRA, .src = {sass_imm(8)}},
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (sass_is_encodable(sm, &refused[i]))
            fail_msg("case %zu was taken", i);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nvdisasm_reads_every_form_as_keel_prints_it),
        cmocka_unit_test(decoding_undoes_encoding_and_refuses_stray_bits),
        cmocka_unit_test(what_no_form_takes_is_refused),
    };
    const struct CMUnitTest on_hopper[] = {cmocka_unit_test(operands_left_out_are_neutral)};
    int failures = 0;
    for (size_t i = 0; i < COUNT_OF(VENDOR_SMS); i++) {
        sm = VENDOR_SMS[i];
        print_message("sm_%u\n", sm);
        failures += cmocka_run_group_tests(tests, NULL, NULL);
    }
    sm = 90;
    return failures + cmocka_run_group_tests(on_hopper, NULL, NULL);
}
