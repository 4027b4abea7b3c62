/* A hash table with an entry for each owner of each 64-byte line. A line's entries hash alike, so
 * one probe meets them all. */
#include "sim/overlap.h"

#include <stdlib.h>

enum { LINE_BYTES = 64, FIRST_CAPACITY = 1024 };

/* Past these the check goes blind to new lines, and never gives a false alarm. */
enum { MAX_CAPACITY = 1 << 20, MAX_PROBES = 64 };

typedef struct sim_line {
    uint64_t number;
    uint64_t read, written, atomic; /* A bit for each byte. */
    uint32_t owner;
} sim_line;

static size_t home(const sim_overlap *seen, uint64_t number) {
    return (number * 0x9e3779b97f4a7c15 >> 32) & (seen->capacity - 1);
}

static void grow(sim_overlap *seen) {
    sim_overlap larger = {.count = seen->count,
                          .capacity = MAX(seen->capacity * 2, FIRST_CAPACITY)};
    larger.lines = calloc(larger.capacity, sizeof *larger.lines);
    if (!larger.lines)
        return;
    for (size_t i = 0; i < seen->capacity; i++) {
        if (!seen->lines[i].owner)
            continue;
        size_t slot = home(&larger, seen->lines[i].number);
        while (larger.lines[slot].owner)
            slot = (slot + 1) & (larger.capacity - 1);
        larger.lines[slot] = seen->lines[i];
    }
    free(seen->lines);
    *seen = larger;
}

static bool note_line(sim_overlap *seen, sim_line use) {
    if (seen->count * 2 >= seen->capacity && seen->capacity < MAX_CAPACITY)
        grow(seen);
    bool noted = false;
    for (size_t probe = 0; probe < MIN(MAX_PROBES, seen->capacity); probe++) {
        sim_line *line = &seen->lines[(home(seen, use.number) + probe) & (seen->capacity - 1)];
        if (!line->owner) {
            if (!noted && seen->count * 2 < seen->capacity) {
                *line = use;
                seen->count++;
            }
            break;
        }
        if (line->number != use.number)
            continue;
        if (line->owner == use.owner) {
            line->read |= use.read;
            line->written |= use.written;
            line->atomic |= use.atomic;
            noted = true;
        } else if ((use.written & (line->read | line->written | line->atomic)) ||
                   (use.read & (line->written | line->atomic)) ||
                   (use.atomic & (line->read | line->written))) {
            return true;
        }
    }
    return false;
}

bool sim_overlap_note(sim_overlap *seen, uint32_t owner, uint64_t address, uint64_t size_bytes,
                      sim_access access) {
    for (uint64_t end = address + size_bytes, taken; address < end; address += taken) {
        taken = MIN(end - address, LINE_BYTES - address % LINE_BYTES);
        uint64_t bytes = low_mask((unsigned)taken) << address % LINE_BYTES;
        sim_line use = {.number = address / LINE_BYTES,
                        .read = access == SIM_READ ? bytes : 0,
                        .written = access == SIM_WRITE ? bytes : 0,
                        .atomic = access == SIM_ATOMIC ? bytes : 0,
                        .owner = owner};
        if (note_line(seen, use))
            return true;
    }
    return false;
}

void sim_overlap_clear(sim_overlap *seen) {
    free(seen->lines);
    *seen = (sim_overlap){0};
}
