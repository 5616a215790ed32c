#include "holders/peaks.h"

enum {
    SAME_SHARE = 200,      /* levels within this fraction of each other are the same */
    PLATEAU_SHARE = 100,   /* tidying up may itself touch this fraction more pages */
    COSTLY_SHARE = 32,     /* the step between costly ones, where the peak is not known */
    NEAR_SHARE = 25,       /* this execution may well peak so much below the expected */
    CHEAP_COST = 1 << 16,  /* pages and blocks that take a few milliseconds */
    GAP_STEPS = 3,         /* each census closes this many times the gap that it leaves */
    PAUSES_WITHIN_GAP = 8, /* the heap may grow by this fraction of that gap between pauses */
};

static bool is_above(uint64_t amount, uint64_t other, uint64_t share)
{
    return amount > other + other / share;
}

/* A heap may be mostly a reservation that was never touched. */
static uint64_t heap_step(struct level level, uint64_t share)
{
    return MIN(level.heap_bytes, level.footprint_bytes) / share;
}

static bool is_fuller(struct level level, struct level other)
{
    return level.heap_bytes > other.heap_bytes + heap_step(other, PLATEAU_SHARE);
}

static uint64_t gap_to_expected(const struct peaks *peaks, struct level now)
{
    return peaks->expected_bytes - MIN(peaks->expected_bytes, now.footprint_bytes);
}

/* The footprint stays at its peak while blocks are freed. The fullest moment says most. */
bool peaks_is_better(const struct peaks *peaks, struct level now)
{
    const struct level *kept = &peaks->kept;
    if (is_fuller(*kept, now))
        return is_above(now.footprint_bytes, MAX(kept->footprint_bytes, peaks->passed_bytes),
                        PLATEAU_SHARE);
    return now.footprint_bytes > kept->footprint_bytes ||
           (is_fuller(now, *kept) &&
            !is_above(kept->footprint_bytes, now.footprint_bytes, SAME_SHARE));
}

bool peaks_is_due(const struct peaks *peaks, struct level now)
{
    const struct level *kept = &peaks->kept;
    uint64_t excess = now.footprint_bytes - MIN(now.footprint_bytes, peaks->expected_bytes);
    uint64_t gap = gap_to_expected(peaks, now), step = kept->footprint_bytes / SAME_SHARE;
    if (peaks->kept_cost > CHEAP_COST)
        step = MAX(step, MAX(GAP_STEPS * gap, MIN(excess, kept->footprint_bytes / COSTLY_SHARE)));
    else if (gap > peaks->expected_bytes / NEAR_SHARE)
        step = MAX(step, GAP_STEPS * gap);
    return peaks_is_better(peaks, now) &&
           (!kept->footprint_bytes || now.footprint_bytes >= kept->footprint_bytes + step ||
            (now.heap_bytes >= kept->heap_bytes + step && is_fuller(now, *kept)));
}

void peaks_note_kept(struct peaks *peaks, struct level level, uint64_t cost)
{
    peaks->kept = level;
    peaks->kept_cost = cost;
    peaks->passed_bytes = 0;
}

void peaks_note_passed(struct peaks *peaks, struct level level)
{
    /* Keeping a much lower census instead would be worse than an emptier one of the peak. */
    if (level.heap_bytes >= peaks->kept.heap_bytes)
        peaks->passed_bytes =
            MIN(MAX(peaks->passed_bytes, level.footprint_bytes),
                peaks->kept.footprint_bytes + peaks->kept.footprint_bytes / COSTLY_SHARE);
}

bool peaks_next_pause(struct peaks *peaks, struct level now, bool is_paused, uint64_t *heap_bytes)
{
    /* Once the footprint has grown, any fall of the heap may be the one from its peak. */
    *heap_bytes = 0;
    if (!is_paused)
        return is_above(now.footprint_bytes, peaks->paused_bytes, SAME_SHARE);
    peaks->paused_bytes = now.footprint_bytes;
    *heap_bytes = now.heap_bytes + 1 +
                  MAX(heap_step(now, SAME_SHARE), gap_to_expected(peaks, now) / PAUSES_WITHIN_GAP);
    return true;
}
