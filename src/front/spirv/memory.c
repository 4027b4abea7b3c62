/* The loads, stores and copies of whole values. */
#include <inttypes.h>

#include "front/spirv/function.h"
#include "front/spirv/row.h"

/* ---- Places ---- */

spirv_place spirv_new_place(spirv_reader *r, ir_func *owner, const char *name, ir_space space,
                            const spirv_type *type) {
    spirv_require(r, !type->unsized, "only a buffer can hold a runtime-sized array");
    if (type->size_bytes > SPIRV_MAX_VALUE_BYTES)
        spirv_refuse(r, "%%%u takes %" PRIu64 " bytes; outside buffers the limit is %d", type->id,
                     type->size_bytes, SPIRV_MAX_VALUE_BYTES);
    place_sum at = place_new(r->module, owner, spirv_keep(r, name), space, type->size_bytes,
                             MAX(type->align_bytes, 1));
    spirv_place whole = {at, type, .whole = type};
    if (type->holds_pointer) { /* One that was never set must reach nothing. */
        spirv_require(r, space == IR_SPACE_LOCAL, "this memory cannot hold a pointer");
        spirv_initialise(r, &whole, (spirv_value){.type = type});
    }
    return whole;
}

spirv_place spirv_temporary(spirv_reader *r, const spirv_type *type) {
    if (!r->function)
        spirv_refuse(r, "a constant operation is limited to %d scalars", PLACE_MAX_SMALL_SCALARS);
    return spirv_new_place(r, r->b.func, "", IR_SPACE_LOCAL, type->plain);
}

spirv_place spirv_place_of_part(const spirv_place *whole, uint32_t index) {
    spirv_member member = spirv_part(whole->type, index);
    spirv_place part = *whole;
    part.type = member.type;
    part.at.constant_bytes += member.offset_bytes;
    part.is_volatile |= member.is_volatile;
    return part;
}

/* Of a scalar, a vector or a pointer. The optimiser takes named buffers to be apart, and knows
 * nothing of a raw address. */
ir_pointer spirv_address(spirv_reader *r, const spirv_place *place) {
    ir_pointer address = place_address(&r->b, &place->at);
    address.access.is_volatile = place->is_volatile && place->at.space <= IR_SPACE_SHARED;
    uint32_t scalar_bytes = place->type->widest_scalar_bytes;
    spirv_require(r, spirv_is_raw(place) || address.access.align_bytes >= scalar_bytes,
                  "an offset or a stride is not a multiple of the scalar's size");
    address.access.align_bytes = MAX(address.access.align_bytes, scalar_bytes);
    if (place->aliased)
        address.base = ir_convert(&r->b, IR_ADDRESS_OF, IR_I64, address.base);
    return address;
}

void spirv_check_writable(spirv_reader *r, const spirv_place *place) {
    spirv_require(r, !place->read_only, "it writes to read-only memory");
}

/* ---- Small values ---- */

typedef enum direction { LOAD, STORE } direction;

static void move_run(spirv_reader *r, direction way, const spirv_place *at, ir_type type,
                     ir_value **scalars, uint32_t count) {
    spirv_require(r, type != IR_REF, "a pointer of this storage class cannot be kept in memory");
    if (way == STORE) {
        ir_store(&r->b, spirv_address(r, at), scalars, count);
        return;
    }
    ir_instr *load = ir_load(&r->b, spirv_address(r, at), type, count);
    for (uint32_t i = 0; i < count; i++)
        scalars[i] = &load->results[i];
}

/* One access for each run of scalars, so padding is never touched. */
static void move(spirv_reader *r, direction way, const spirv_place *at, ir_value **scalars) {
    const spirv_type *type = at->type;
    spirv_spend(r, 1);
    if (type->kind == KIND_POINTER) {
        spirv_require(r, !type->holds_pointer || at->at.space == IR_SPACE_LOCAL,
                      "this memory cannot hold a pointer");
        spirv_place part = *at;
        for (uint32_t i = 0; i < type->scalar_count;
             i++, part.at.constant_bytes += sizeof(uint64_t))
            move_run(r, way, &part, spirv_scalar_type(type, i), &scalars[i], 1);
    } else if (type->kind == KIND_SCALAR ||
               (type->kind == KIND_VECTOR && type->stride_bytes == type->element->size_bytes)) {
        move_run(r, way, at, type->scalar, scalars, type->count);
    } else {
        for (uint32_t i = 0; type->scalar_count && i < type->count; i++) {
            spirv_place part = spirv_place_of_part(at, i);
            move(r, way, &part, scalars + spirv_part(type, i).first_scalar);
        }
    }
}

/* ---- Large values ---- */

static spirv_place place_of_element(spirv_reader *r, spirv_place array, ir_value *index) {
    place_add_index(&r->b, &array.at, index, array.type->stride_bytes);
    array.type = array.type->element;
    return array;
}

/* The two may differ in layout. `from` is NULL for zeros. */
static void copy(spirv_reader *r, const spirv_place *to, const spirv_place *from) {
    const spirv_type *type = to->type;
    spirv_spend(r, 1);
    if (!spirv_is_large(type)) {
        move(r, STORE, to, (from ? spirv_load(r, from) : spirv_zero(r, type)).scalars);
    } else if (type->kind == KIND_ARRAY) {
        ir_value *index = place_begin_loop(&r->b);
        spirv_place to_element = place_of_element(r, *to, index);
        spirv_place from_element = from ? place_of_element(r, *from, index) : to_element;
        copy(r, &to_element, from ? &from_element : NULL);
        place_end_loop(&r->b, index, type->count);
    } else {
        for (uint32_t i = 0; i < type->count; i++) {
            spirv_place to_member = spirv_place_of_part(to, i);
            spirv_place from_member = spirv_place_of_part(from ? from : to, i);
            copy(r, &to_member, from ? &from_member : NULL);
        }
    }
}

static void write_constant(spirv_reader *r, uint8_t *bytes, const spirv_type *type,
                           spirv_value value) {
    spirv_spend(r, 1);
    if (value.scalars && (type->kind == KIND_SCALAR || spirv_is_device_address(type)))
        memcpy(bytes, &value.scalars[0]->bits, type->size_bytes);
    if (!spirv_is_composite(type) || !type->scalar_count || (!value.scalars && !value.parts))
        return;
    for (uint32_t i = 0; i < type->count; i++) {
        spirv_member part = spirv_part(type, i);
        write_constant(r, bytes + part.offset_bytes, part.type,
                       value.parts ? value.parts[i]
                                   : (spirv_value){.scalars = value.scalars + part.first_scalar});
    }
}

void spirv_initialise(spirv_reader *r, const spirv_place *variable, spirv_value value) {
    spirv_match(r, value.type, variable->type);
    spirv_spend(r, variable->type->size_bytes / PLACE_MAX_ALIGN_BYTES);
    uint8_t *bytes = NEW_ARRAY(r->module->mem, uint8_t, variable->type->size_bytes);
    write_constant(r, bytes, variable->type, value);
    variable->at.base->var->init = bytes;
}

spirv_place spirv_in_memory(spirv_reader *r, spirv_value value) {
    if (value.place)
        return *value.place;
    const void *key[] = {value.parts, value.scalars, value.type->plain};
    void **slot = map_slot(r->mem, &r->tables, key, sizeof key);
    if (!*slot) {
        spirv_place table = spirv_new_place(r, NULL, "table", IR_SPACE_LOCAL, value.type->plain);
        spirv_initialise(r, &table, value);
        table.read_only = table.at.base->var->read_only = true;
        *slot = arena_copy(r->mem, &table, sizeof table);
    }
    return *(const spirv_place *)*slot;
}

spirv_value spirv_value_in(spirv_reader *r, spirv_place place) {
    return (spirv_value){place.type, .place = arena_copy(r->mem, &place, sizeof place)};
}

/* ---- Any values ---- */

static void check_sized(spirv_reader *r, const spirv_place *at) {
    spirv_require(r, !at->type->unsized && !at->buffers, "it needs a type with a size");
}

spirv_value spirv_load(spirv_reader *r, const spirv_place *from) {
    check_sized(r, from);
    if (spirv_is_large(from->type)) {
        spirv_place snapshot = spirv_temporary(r, from->type);
        copy(r, &snapshot, from);
        return spirv_value_in(r, snapshot);
    }
    spirv_value value = spirv_new_value(r, from->type);
    move(r, LOAD, from, value.scalars);
    return value;
}

void spirv_store(spirv_reader *r, const spirv_place *to, spirv_value value) {
    check_sized(r, to);
    spirv_check_writable(r, to);
    spirv_match(r, value.type, to->type);
    if (!spirv_is_large(to->type)) {
        move(r, STORE, to, value.scalars);
    } else if (value.place || value.parts) {
        spirv_place from = spirv_in_memory(r, value);
        copy(r, to, &from);
    } else {
        copy(r, to, NULL);
    }
}

/* ---- Instructions ---- */

/* Only a device address takes its alignment on trust. The operands of the Vulkan memory model add
 * nothing, as the IR's fences and atomics order every access. */
static void read_memory_operands(spirv_reader *r, spirv_place *place) {
    uint32_t mask = spirv_words_left(r) ? spirv_word(r) : 0;
    place->is_volatile |= mask & SpvMemoryAccessVolatileMask;
    uint32_t align_bytes = mask & SpvMemoryAccessAlignedMask ? spirv_word(r) : 0;
    if (mask & SpvMemoryAccessMakePointerAvailableMask)
        spirv_word(r);
    if (mask & SpvMemoryAccessMakePointerVisibleMask)
        spirv_word(r);
    if (!align_bytes || !spirv_is_raw(place))
        return;
    place->at.offset = place_address(&r->b, &place->at).offset;
    place->at.constant_bytes = 0;
    place->at.align_bytes = place_alignment_after(align_bytes, 0);
}

READ(load) {
    spirv_result_type(r); /* An image is refused before its variable is looked at. */
    spirv_place from = spirv_pointer(r);
    read_memory_operands(r, &from);
    spirv_result(r, spirv_load(r, &from));
}

READ(store) {
    if (spirv_words_left(r) && spirv_table_in(r, r->words[r->instr.next]))
        return;
    spirv_place to = spirv_pointer(r);
    spirv_value value = spirv_operand(r);
    read_memory_operands(r, &to);
    spirv_store(r, &to, value);
}

/* One set of memory operands serves both sides. */
READ(copy_memory) {
    spirv_place to = spirv_pointer(r), from = spirv_pointer(r);
    uint32_t first = r->instr.next;
    read_memory_operands(r, &to);
    if (!spirv_words_left(r))
        r->instr.next = first;
    read_memory_operands(r, &from);
    spirv_store(r, &to, spirv_load(r, &from));
}

const spirv_row SPIRV_MEMORY_ROWS[] = {
    {SpvOpLoad, .read = load},
    {SpvOpStore, .read = store},
    {SpvOpCopyMemory, .read = copy_memory},
    {0},
};
