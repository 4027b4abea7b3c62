/* Finds the form, types and modifiers of an opcode, once for each spelling. */
#include "front/ptx/instruction.h"

const char *const PTX_MODIFIER_NAMES[MOD_COUNT] = {
#define MODIFIER(name, text) text,
#include "front/ptx/modifiers.def"
#undef MODIFIER
};

static const ptx_form *const FAMILIES[] = {PTX_MEMORY_FORMS,  PTX_INTEGER_FORMS, PTX_FLOAT_FORMS,
                                           PTX_BIT_FORMS,     PTX_COMPARE_FORMS, PTX_CONVERT_FORMS,
                                           PTX_FLOW_FORMS,    PTX_ATOMIC_FORMS,  PTX_WARP_FORMS,
                                           PTX_BARRIER_FORMS, PTX_VIDEO_FORMS,   PTX_CALL_FORMS};

/* An opcode with any of these parts is refused. */
static const struct {
    const char *feature, *parts;
} MISSING[] = {
    {"tensor-core instructions",
     "mma wmma wgmma tcgen05 ldmatrix stmatrix movmatrix tensor tensormap setmaxnreg"},
    {"texture and surface instructions", "tex tld4 txq istypep suld sust sured suq"},
    {"cluster instructions", "cluster shared::cluster mapa getctarank clusterlaunchcontrol"},
    {"bulk copies and their barriers", "bulk expect_tx complete_tx proxy"},
    {"multimem instructions", "multimem"},
    {"floats of 8 bits or fewer", "e4m3x2 e5m2x2 e2m1x2 e2m3x2 e3m2x2 ue8m0x2"},
    {"vmad and vset", "vmad vset vset2 vset4"},
    {"128-bit values", "b128"},
    {"stack frames of variable size", "alloca stacksave stackrestore"},
};

/* These change no result here: they are hints about caches, or say what is so in any case. */
static const char HINTS[] = "ca cg cs lu cv wb wt weak aligned noftz unified L1 L2";

typedef struct part {
    const char *text;
    size_t length;
} part;

static bool is_listed(const char *list, part word) {
    for (size_t length; *list; list += length + (list[length] == ' ')) {
        length = strcspn(list, " ");
        if (length == word.length && !memcmp(list, word.text, length))
            return true;
    }
    return false;
}

/* Takes the part after the dot at *rest, or at the start. */
static part next_part(const char **rest) {
    const char *start = *rest + (**rest == '.');
    *rest = start + strcspn(start, ".");
    return (part){start, (size_t)(*rest - start)};
}

static const ptx_form *find_form(const char *text, ptx_type type, bool *is_known) {
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++) {
        for (const ptx_form *form = FAMILIES[i]; form->name; form++) {
            size_t length = *form->name == *text ? strlen(form->name) : 0;
            if (!length || strncmp(form->name, text, length) != 0 ||
                (text[length] && text[length] != '.'))
                continue;
            *is_known = true;
            if (ptx_type_in(type, form->types))
                return form;
        }
    }
    return NULL;
}

static void refuse_if_missing(ptx_compiler *c, ptx_token at, const char *text) {
    for (size_t i = 0; i < COUNT_OF(MISSING); i++)
        for (const char *rest = text; *rest;)
            if (is_listed(MISSING[i].parts, next_part(&rest)))
                ptx_refuse(&c->lex, at, "%s are not supported, such as %.200s", MISSING[i].feature,
                           text);
}

static bool add_modifier(ptx_opcode *opcode, part word) {
    part stem = {word.text, MIN(word.length, strcspn(word.text, ":"))};
    if (is_listed("shared::cta param::entry param::func", word))
        word = stem;
    if (!is_listed(opcode->form->modifiers, word))
        return is_listed(HINTS, stem);
    for (ptx_modifier i = 0; i < MOD_COUNT; i++)
        opcode->has[i] |=
            *PTX_MODIFIER_NAMES[i] == *word.text && is_listed(PTX_MODIFIER_NAMES[i], word);
    return true;
}

static ptx_opcode *decode(ptx_compiler *c, ptx_token at, const char *text) {
    ptx_opcode *opcode = NEW(c->tables, ptx_opcode);
    unsigned type_count = 0;
    for (const char *rest = text; *rest && type_count < PTX_MAX_TYPES;) {
        part word = next_part(&rest);
        opcode->types[type_count] = ptx_find_type(word.text, word.length);
        type_count += opcode->types[type_count] != PTX_NO_TYPE;
    }

    bool is_known = false;
    opcode->form = find_form(text, opcode->types[0], &is_known);
    if (!opcode->form) {
        refuse_if_missing(c, at, text);
        if (is_known)
            ptx_fail(&c->lex, at, "'%.200s' needs %s type", text, type_count ? "another" : "a");
        ptx_refuse(&c->lex, at, "the instruction '%.200s' is unknown", text);
    }
    for (const char *rest = text + strlen(opcode->form->name); *rest;) {
        part word = next_part(&rest);
        if (ptx_find_type(word.text, word.length) || add_modifier(opcode, word))
            continue;
        refuse_if_missing(c, at, text);
        ptx_refuse(&c->lex, at, "the modifier .%.*s is not supported in '%.200s'", TOKEN_TEXT(word),
                   text);
    }
    return opcode;
}

const ptx_opcode *ptx_decode(ptx_compiler *c, ptx_token at, const char *text, uint32_t length) {
    ptx_opcode *opcode = map_get(&c->opcodes, text, length);
    if (!opcode) {
        opcode = decode(c, at, arena_copy(c->scratch, text, length));
        *map_slot(c->tables, &c->opcodes, text, length) = opcode;
    }
    return opcode;
}
