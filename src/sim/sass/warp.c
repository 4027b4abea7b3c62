/* Special registers, and operations across the lanes that execute together. Where the card promises
 * no value, they give garbage. */
#include "sim/sass/machine.h"

static uint64_t read_special(sim_issue *issue, unsigned lane) {
    const sim_grid *grid = issue->grid;
    unsigned index = issue->instr.src[0].index;
    uint32_t id[3];
    switch (index) {
    case SASS_SR_LANEID: return lane;
    case SASS_SR_VIRTID: return (uint64_t)(issue->warp - issue->warp->group->warps) << 8 | lane;
    case SASS_SR_VIRTUALSMID: return (uint64_t)(issue->warp->group - grid->resident);
    case SASS_SR_TID_X:
    case SASS_SR_TID_Y:
    case SASS_SR_TID_Z: sim_thread_id(issue, lane, id); return id[index - SASS_SR_TID_X];
    case SASS_SR_CTAID_X:
    case SASS_SR_CTAID_Y:
    case SASS_SR_CTAID_Z: return issue->warp->group->id[index - SASS_SR_CTAID_X];
    case SASS_SR_LWINHI: return grid->launch.local_window >> 32;
    case SASS_SR_SWINHI: return grid->launch.shared_window >> 32;
    case SASS_SR_EQMASK: return 1U << lane;
    case SASS_SR_LTMASK: return low_mask(lane);
    case SASS_SR_LEMASK: return low_mask(lane + 1);
    case SASS_SR_GTMASK: return ~low_mask(lane + 1);
    case SASS_SR_GEMASK: return ~low_mask(lane);
    case SASS_SR_CLOCKLO:
    case SASS_SR_GLOBALTIMERLO: return grid->clock;
    case SASS_SR_CLOCKHI:
    case SASS_SR_GLOBALTIMERHI: return grid->clock >> 32;
    case SASS_SR_CGA_CTA_ID:
    case SASS_SR_ZERO: return 0;
    default: sim_fault(issue, lane, "the simulator does not model this special register");
    }
}

/* As the PTX manual defines shfl. */
static uint64_t shuffle(sim_issue *issue, unsigned lane) {
    enum { LANE_BITS = SASS_LANES - 1 };
    int self = (int)lane, step = (int)(issue->src[1][lane] & LANE_BITS), source;
    int bounds = (int)(issue->src[2][lane] & UINT16_MAX), segment = bounds >> 8 & LANE_BITS;
    int last = (self & segment) | (bounds & LANE_BITS & ~segment);
    switch (issue->instr.mod.mode) {
    case SASS_SHFL_UP: source = self - step; break;
    case SASS_SHFL_DOWN: source = self + step; break;
    case SASS_SHFL_BFLY: source = self ^ step; break;
    default: source = (self & segment) | (step & ~segment);
    }
    bool is_in_range = issue->instr.mod.mode == SASS_SHFL_UP ? source >= last : source <= last;
    issue->dst[1][lane] = is_in_range;
    source = is_in_range ? source : self;
    return issue->lanes >> source & 1 ? issue->src[0][source] : sim_random(issue->grid);
}

static void give_all(sim_issue *issue, uint64_t value, bool truth) {
    each_lane (lane, issue->lanes) {
        issue->dst[0][lane] = value;
        issue->dst[1][lane] = truth;
    }
}

static void take_one(sim_issue *issue) {
    uint64_t value = issue->src[0][sim_random_lane(issue->grid, issue->lanes)];
    bool differ = false;
    each_lane (lane, issue->lanes)
        differ |= issue->src[0][lane] != value;
    give_all(issue, value, differ);
}

static void vote(sim_issue *issue) {
    unsigned mode = issue->instr.mod.mode;
    uint32_t ayes = issue->lanes & sim_predicate(issue->warp, issue->instr.src[0]);
    give_all(issue, ayes,
             mode == SASS_VOTE_ANY ? ayes != 0
                                   : ayes == issue->lanes || (mode == SASS_VOTE_EQ && !ayes));
}

static uint64_t match(sim_issue *issue, unsigned lane) {
    uint32_t alike = 0;
    each_lane (other, issue->lanes)
        alike |= (uint32_t)(issue->src[0][other] == issue->src[0][lane]) << other;
    issue->dst[1][lane] = alike == issue->lanes;
    return issue->instr.mod.mode == SASS_VOTE_ANY || alike == issue->lanes ? alike : 0;
}

static void reduce(sim_issue *issue) {
    uint64_t total = issue->src[0][first_lane(issue->lanes)];
    each_lane (lane, issue->lanes & (issue->lanes - 1))
        total = (uint32_t)sim_reduce(issue->instr.mod.mode, issue->instr.mod.type, total,
                                     issue->src[0][lane]);
    give_all(issue, total, false);
}

bool sim_execute_warp(sim_issue *issue) {
    if (issue->lanes & issue->warp->scattered && issue->code->writes.count)
        sim_fault(issue, first_lane(issue->lanes),
                  "the simulator does not model a collective whose lanes exchange values from "
                  "different addresses");
    switch (issue->instr.op) {
    case SASS_S2R:
    case SASS_S2UR:
    case SASS_CS2R: sim_map_lanes(issue, read_special); return true;
    case SASS_R2UR: take_one(issue); return true;
    case SASS_SHFL: sim_map_lanes(issue, shuffle); return true;
    case SASS_VOTE:
    case SASS_VOTEU: vote(issue); return true;
    case SASS_MATCH: sim_map_lanes(issue, match); return true;
    case SASS_REDUX: reduce(issue); return true;
    case SASS_B2R:
        give_all(issue, issue->warp->bar_result, issue->warp->bar_result != 0);
        return true;
    case SASS_LEPC: give_all(issue, sim_target(issue), false); return true;
    default: return false;
    }
}
