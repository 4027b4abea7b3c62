/* Which waits the back end places, where the simulator sees only those that are missing. */
#include "back/sass/listing.h"
#include "support/test.h"

static sass_line line(sass_op op, unsigned to, unsigned from) {
    return (sass_line){.instr = {.op = op,
                                 .dst = {sass_register(SASS_R, to)},
                                 .src = {sass_register(SASS_R, from)}}};
}

/* Loads R4 through R8, which a branch may overwrite; reads `used`; and then overwrites R8. */
static unsigned last_wait(unsigned used) {
    static const uint32_t MERGE = 3;
    sass_line lines[] = {line(SASS_LDG, 4, 8),
                         {{.op = SASS_BRA, .guard = sass_register(SASS_P, 0)}, .target = &MERGE},
                         line(SASS_MOV, 8, 0),
                         line(SASS_MOV, 6, used),
                         line(SASS_MOV, 8, 0)};
    arena mem = {0};
    sass_listing listing = {
        .mem = &mem, .sm = 90, .lines = {.items = lines, .count = COUNT_OF(lines)}};
    sass_assign_scoreboards(&listing, sass_find_footprints(&listing));
    arena_free(&mem);
    assert_int_equal(lines[2].instr.control.wait,
                     sass_wait_bit(lines[0].instr.control.read_barrier));
    return lines[4].instr.control.wait;
}

TEST(a_loads_result_shows_that_its_address_was_read) {
    assert_int_not_equal(last_wait(0), 0);
    assert_int_equal(last_wait(4), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loads_result_shows_that_its_address_was_read)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
