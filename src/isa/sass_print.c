/* Instructions as text. The spelling is nvdisasm's, so that tests can compare the two. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/half.h"
#include "isa/sass_table.h"

typedef struct printer {
    unsigned sm;
    const sass_instr *instr;
    const sass_form *form;
    uint64_t address;
    char *out;
    size_t size;
} printer;

PRINTF_LIKE(2) static void print(printer *p, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t length = (size_t)vsnprintf(p->out + p->size, SASS_TEXT_BYTES - p->size, format, args);
    va_end(args);
    p->size = MIN(p->size + length, SASS_TEXT_BYTES - 1);
}

static void print_signed(printer *p, int64_t value) {
    print(p, "%s0x%" PRIx64, value < 0 ? "-" : "", (uint64_t)(value < 0 ? -value : value));
}

static void print_float(printer *p, double value, bool negative, bool quiet) {
    if (isnan(value) || isinf(value))
        print(p, "%c%s", negative ? '-' : '+', isinf(value) ? "INF" : quiet ? "QNAN" : "SNAN");
    else if (value == 0 && negative)
        print(p, "-0.0");
    else
        print(p, fabs(value) >= 1e9 ? "%.20e" : "%.20g", value);
}

static void print_half(printer *p, uint16_t bits) {
    print_float(p, f16_from_bits(bits), bits >> 15, bits >> 9 & 1);
}

static void print_scoreboards(printer *p, uint32_t mask) {
    const char *separator = "{";
    for (unsigned n = SASS_SCOREBOARDS; n--;) {
        if (mask >> n & 1) {
            print(p, "%s%u", separator, n);
            separator = ",";
        }
    }
    print(p, "}");
}

static void print_immediate(printer *p, sass_value value, uint32_t bits) {
    switch (value) {
    case VALUE_LONG:
    case VALUE_INT: print_signed(p, (int32_t)bits); break;
    case VALUE_F16: print_half(p, (uint16_t)bits); break;
    case VALUE_F16X2:
        print_half(p, (uint16_t)(bits >> 16));
        print(p, ", ");
        print_half(p, (uint16_t)bits);
        break;
    case VALUE_F32: print_float(p, f32_from_bits(bits), bits >> 31, bits >> 22 & 1); break;
    case VALUE_F64:
    case VALUE_F64_HIGH:
        print_float(p, f64_from_bits((uint64_t)bits << 32), bits >> 31, bits >> 19 & 1);
        break;
    case VALUE_LONG_IMMEDIATE:
        print(p, "0x%" PRIx64, (uint64_t)p->instr->src[1].value << 32 | bits);
        break;
    case VALUE_33_BITS: print_signed(p, bits - ((int64_t)p->instr->mod.high << 32)); break;
    case VALUE_SCOREBOARD: print(p, "SB%u", bits); break;
    case VALUE_SCOREBOARD_SET: print_scoreboards(p, bits); break;
    default: print(p, "0x%x", bits);
    }
}

static void print_special(printer *p, unsigned index) {
    static const struct {
        sass_special index;
        char name[18];
    } NAMES[] = {
        {SASS_SR_LANEID, "SR_LANEID"},
        {SASS_SR_VIRTID, "SR_VIRTID"},
        {SASS_SR_TID_X, "SR_TID.X"},
        {SASS_SR_TID_Y, "SR_TID.Y"},
        {SASS_SR_TID_Z, "SR_TID.Z"},
        {SASS_SR_CTAID_X, "SR_CTAID.X"},
        {SASS_SR_CTAID_Y, "SR_CTAID.Y"},
        {SASS_SR_CTAID_Z, "SR_CTAID.Z"},
        {SASS_SR_LWINHI, "SR_LWINHI"},
        {SASS_SR_SWINHI, "SR_SWINHI"},
        {SASS_SR_EQMASK, "SR_EQMASK"},
        {SASS_SR_LTMASK, "SR_LTMASK"},
        {SASS_SR_LEMASK, "SR_LEMASK"},
        {SASS_SR_GTMASK, "SR_GTMASK"},
        {SASS_SR_GEMASK, "SR_GEMASK"},
        {SASS_SR_VIRTUALSMID, "SR_VIRTUALSMID"},
        {SASS_SR_CLOCKLO, "SR_CLOCKLO"},
        {SASS_SR_CLOCKHI, "SR_CLOCKHI"},
        {SASS_SR_GLOBALTIMERLO, "SR_GLOBALTIMERLO"},
        {SASS_SR_GLOBALTIMERHI, "SR_GLOBALTIMERHI"},
        {SASS_SR_CGA_CTA_ID, "SR_CgaCtaId"},
        {SASS_SR_ZERO, "SRZ"},
    };
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        if (NAMES[i].index == index) {
            print(p, "%s", NAMES[i].name);
            return;
        }
    }
    print(p, "SR%u", index);
}

static bool is_immediate(sass_operand operand, uint32_t value) {
    return operand.kind == SASS_IMM && operand.value == value;
}

static bool is_neutral(sass_operand operand) {
    bool is_predicate = operand.kind == SASS_P || operand.kind == SASS_UP;
    return !operand.negate && (sass_is_zero(operand) || is_immediate(operand, 0) ||
                               (operand.kind == SASS_UR && operand.index == SASS_URZ) ||
                               (is_predicate && operand.index == SASS_PT));
}

static void print_register(printer *p, sass_operand operand) {
    const char *prefix = operand.kind == SASS_UR || operand.kind == SASS_UP ? "U" : "";
    bool is_predicate = operand.kind == SASS_P || operand.kind == SASS_UP;
    operand.negate = false;
    if (operand.kind == SASS_B)
        print(p, "B%u", operand.index);
    else if (is_neutral(operand))
        print(p, "%s%s", prefix, is_predicate ? "PT" : "RZ");
    else
        print(p, "%s%c%u", prefix, is_predicate ? 'P' : 'R', operand.index);
}

static void print_const(printer *p, sass_operand operand) {
    print(p, "c[0x%x][", operand.index);
    int32_t offset = p->instr->op == SASS_LDCU ? (uint16_t)operand.value : (int16_t)operand.value;
    bool takes_index = p->instr->op == SASS_LDC || p->instr->op == SASS_LDCU;
    bool is_indexed = takes_index && (!is_neutral(p->instr->src[1]) || !offset);
    if (is_indexed) {
        print_register(p, p->instr->src[1]);
        print(p, offset ? "+" : "");
    }
    if (offset || !is_indexed)
        print_signed(p, offset);
    print(p, "]");
}

/* The text of the modifier that stands inside an address. */
static const char *address_suffix(const printer *p) {
    sass_each_field (field, p->form, p->sm)
        if (field->kind == FIELD_MODIFIER && field->flags & FIELD_INNER)
            return sass_choice_of(field, p->instr)->text;
    return "";
}

static void print_address(printer *p, sass_value value) {
    const sass_operand *src = p->instr->src;
    sass_operand base = src[SASS_SRC_BASE];
    int32_t offset = (int32_t)src[SASS_SRC_OFFSET].value;
    bool has_base = base.kind != SASS_NONE;
    has_base &= p->instr->mod.addressing != SASS_ADDRESS_DESCRIPTOR;
    if (p->instr->mod.addressing == SASS_ADDRESS_DESCRIPTOR && p->sm >= 90) {
        print(p, "desc[");
        print_register(p, base);
        print(p, "]");
    }

    bool drops_suffix = sass_is_zero(src[SASS_SRC_ADDRESS]) &&
                        (value == VALUE_SHORT_ADDRESS ? !has_base : p->sm < 90);
    const char *suffix = drops_suffix ? "" : address_suffix(p);
    bool has_register = !sass_is_zero(src[SASS_SRC_ADDRESS]) || *suffix || (!has_base && !offset);
    print(p, "[");
    if (has_register) {
        print_register(p, src[SASS_SRC_ADDRESS]);
        print(p, "%s", suffix);
    }
    if (has_base) {
        print(p, has_register ? "+" : "");
        print_register(p, base);
    }
    if (!has_register && !has_base) {
        bool is_long =
            value == VALUE_BARE_ADDRESS && (p->instr->op == SASS_LD || p->instr->op == SASS_ST);
        print(p, "0x%x", (uint32_t)offset & (uint32_t)low_mask(is_long ? 32 : 24));
    } else if (offset) {
        print(p, "+");
        print_signed(p, offset);
    }
    print(p, "]");
}

static void print_signed_source(printer *p, const sass_field *field, sass_operand operand) {
    sass_value value = sass_value_of(field, p->instr);
    bool is_predicate = operand.kind == SASS_P || operand.kind == SASS_UP;
    bool inverts = field->flags & FIELD_INVERTS || p->instr->mod.extended;
    if (operand.negate)
        print(p, is_predicate ? "!" : inverts ? "~" : "-");
    print(p, operand.abs ? "|" : "");
    if (operand.kind == SASS_CONST)
        print_const(p, operand);
    else
        print_register(p, operand);
    const char *swizzle = !operand.swizzle                ? ""
                          : value == VALUE_F16            ? ".H1"
                          : operand.swizzle == SASS_H0_H0 ? ".H0_H0"
                                                          : ".H1_H1";
    const char *bar = operand.abs ? "|" : "";
    bool is_inside = value == VALUE_F16 || operand.kind != SASS_R;
    print(p, "%s%s", is_inside ? swizzle : bar, is_inside ? bar : swizzle);
}

static void print_operand(printer *p, const sass_field *field, sass_operand operand) {
    sass_value value = sass_value_of(field, p->instr);
    bool is_target = field->kind == FIELD_TARGET || field->kind == FIELD_BYTE_TARGET;
    if (value == VALUE_GLOBAL_ADDRESS || value == VALUE_BARE_ADDRESS ||
        value == VALUE_SHORT_ADDRESS)
        print_address(p, value);
    else if (is_target && !(field->flags & FIELD_RELATIVE))
        print_signed(p, (int64_t)p->address + SASS_INSTR_BYTES + (int32_t)operand.value);
    else if (operand.kind == SASS_IMM)
        print_immediate(p, value, operand.value);
    else if (operand.kind == SASS_SPECIAL)
        print_special(p, operand.index);
    else
        print_signed_source(p, field, operand);
}

/* nvdisasm names the uses of IMAD that need no multiplier. */
static const char *imad_alias(const sass_instr *instr) {
    sass_operand a = instr->src[0], b = instr->src[1], c = instr->src[2];
    if (instr->op != SASS_IMAD || instr->uniform || instr->mod.extended || b.kind == SASS_UR ||
        c.kind == SASS_UR)
        return "";
    if (sass_is_zero(a) || sass_is_zero(b) || is_immediate(b, 0) ||
        (is_immediate(b, 1) && sass_is_zero(c)))
        return ".MOV";
    if (is_immediate(b, 1))
        return ".IADD";
    bool is_shift =
        b.kind == SASS_IMM && is_pow2(b.value) && b.value != 1U << 16 && b.value != 1U << 31;
    return is_shift && sass_is_zero(c) ? ".SHL" : "";
}

static void print_name(printer *p) {
    const sass_instr *instr = p->instr;
    if (!is_neutral(instr->guard)) {
        print(p, "@");
        print_signed_source(p, &SASS_GUARD_FIELD, instr->guard);
        print(p, " ");
    }
    print(p, "%s%s%s", instr->uniform ? "U" : "", sass_op_name(instr->op), imad_alias(instr));
    sass_each_field (field, p->form, p->sm) {
        if (field->kind == FIELD_FIXED && field->choices)
            print(p, "%s", field->choices->text);
        if (field->kind == FIELD_MODIFIER && !(field->flags & (FIELD_INNER | FIELD_SUFFIX)))
            print(p, "%s", sass_choice_of(field, instr)->text);
    }
}

static bool is_shown(const sass_field *field, const sass_instr *instr) {
    if (!sass_field_is_operand(field))
        return field->kind == FIELD_WORD;
    sass_operand operand = *sass_operand_of(field, instr);
    if (field->flags & FIELD_INNER || operand.kind == SASS_NONE)
        return false;
    return !(field->flags & FIELD_OPTIONAL && is_neutral(operand));
}

void sass_print(unsigned sm, const sass_instr *instr, uint64_t address, char out[SASS_TEXT_BYTES]) {
    printer p = {.sm = sm, .instr = instr, .address = address, .out = out};
    if (!sass_is_encodable(sm, instr)) {
        print(&p, "%s with operands that no form takes", sass_op_name(instr->op));
        return;
    }
    /* Decoding fills in the operands that were left out. */
    uint32_t words[SASS_INSTR_WORDS];
    sass_instr full;
    sass_encode(sm, instr, words);
    if (sass_decode(sm, words, &full))
        p.instr = &full;
    p.form = sass_find_form(sm, p.instr);

    print_name(&p);
    const char *separator = " ";
    sass_each_field (field, p.form, sm) {
        if (field->flags & FIELD_SUFFIX)
            print(&p, "%s", sass_choice_of(field, p.instr)->text);
        if (!is_shown(field, p.instr))
            continue;
        print(&p, "%s", field->flags & FIELD_SPACED ? " " : separator);
        separator = ", ";
        if (field->kind == FIELD_WORD)
            print(&p, "%s", field->choices->text);
        else
            print_operand(&p, field, *sass_operand_of(field, p.instr));
    }
}

static void append_control(sass_control control, text *out) {
    text_printf(out, "stall %u%s", control.stall, control.yield ? ", yield" : "");
    if (control.write_barrier)
        text_printf(out, ", write SB%u", control.write_barrier - 1U);
    if (control.read_barrier)
        text_printf(out, ", read SB%u", control.read_barrier - 1U);
    text_printf(out, "%s", control.wait ? ", wait" : "");
    for (unsigned n = 0; n < SASS_SCOREBOARDS; n++)
        if (control.wait >> n & 1)
            text_printf(out, " SB%u", n);
    text_printf(out, "%s", control.reuse ? ", reuse" : "");
    for (unsigned n = 0; control.reuse >> n; n++)
        if (control.reuse >> n & 1)
            text_printf(out, " %c", 'a' + n);
}

void sass_disassemble(unsigned sm, const void *code, size_t size_bytes, text *out) {
    for (size_t at = 0; at + SASS_INSTR_BYTES <= size_bytes; at += SASS_INSTR_BYTES) {
        uint32_t words[SASS_INSTR_WORDS];
        memcpy(words, (const char *)code + at, sizeof words);
        sass_instr instr;
        if (!sass_decode(sm, words, &instr)) {
            text_printf(out, "/*%04zx*/ unknown 0x%08x%08x%08x%08x\n", at, words[3], words[2],
                        words[1], words[0]);
            continue;
        }
        char line[SASS_TEXT_BYTES];
        sass_print(sm, &instr, at, line);
        text_printf(out, "/*%04zx*/ %-56s ; ", at, line);
        append_control(instr.control, out);
        text_printf(out, "\n");
    }
}
