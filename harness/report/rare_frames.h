/*
 * Frames without a symbol that are too rare to show in any call graph. Code without frame pointers
 * leaves mostly such frames, each in a stack of its own, and they would make up nine tenths of a
 * call tree. Here each costs one row.
 */
#pragma once

#include "base/hash.h"
#include "base/relay.h"
#include "stacks/call_tree.h"

struct rare_row {
    uint64_t address;
    uint32_t module; /* a name */
    uint32_t root;   /* a frame */
    uint32_t own, inclusive;
    uint64_t periods[]; /* own and inclusive, if the samples' periods differ */
};

enum {
    RARE_BUCKETS = 1 << 16
};

struct rare_occurrence {
    uint64_t address;
    uint32_t module, root;
    uint64_t period;
    bool is_own;
};

/* It must not move. */
struct rare_frames {
    /* Addresses share these sums of periods, so one may seem commoner than it is, but never rarer.
     */
    uint64_t *weights;
    uint64_t is_common[RARE_BUCKETS / 64];
    struct table rows; /* a second thread's, between the start and the finish */
    struct relay occurrences;
    size_t in_stack;
};

void rare_frames_init(struct rare_frames *rare);
void rare_frames_free(struct rare_frames *rare);

static inline size_t rare_bucket(uint64_t address)
{
    return hash_mix(0, address) % RARE_BUCKETS;
}

/* Once every address has its weight. It forgets any rows. */
void rare_frames_start(struct rare_frames *rare, uint64_t least_common, bool keeps_periods);

static inline bool rare_frames_has(const struct rare_frames *rare, uint64_t address)
{
    size_t bucket = rare_bucket(address);
    return !(rare->is_common[bucket / 64] >> bucket % 64 & 1);
}

/* Give each rare frame of a stack, and then end it. A stack counts once for each of its rows. */
void rare_frames_add(struct rare_frames *rare, struct rare_occurrence occurrence);
void rare_frames_end_stack(struct rare_frames *rare);

void rare_frames_finish(struct rare_frames *rare);

/* perf goes by the file offset for a sample itself, but by the address for its frames. So that one
 * word tells the two apart, an own offset has this bit, which no address or offset has alone. */
#define OWN_OFFSET_MARK ((uint64_t)1 << 62)

static inline struct frame unnamed_frame(uint32_t module, uint64_t marked)
{
    bool is_own = module && marked >> 62 == 1;
    return (struct frame){.module = module,
                          .kind = is_own ? FRAME_OWN_ADDRESS : FRAME_ADDRESS,
                          .address = is_own ? marked & ~OWN_OFFSET_MARK : marked};
}
