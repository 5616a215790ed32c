/* What reading a trace found. Plain data, so that it can cross from one process to another. */
#pragma once

#include "base/util.h"

enum {
    DAMAGE_NOTES = 4
};

/* A trace with any damage is partial: its whole records are used, the rest is missing. */
struct damage {
    unsigned count;
    char notes[DAMAGE_NOTES][200]; /* the first few */
};

struct trace_stats {
    uint64_t records, bytes;
    uint64_t samples, forks, mmaps;
    uint64_t lost_records, lost_samples;
    uint64_t unknown_records;   /* of a type that this reader does not know */
    uint64_t unclaimed_samples; /* whose id belongs to no event */
    uint64_t late_records;      /* delivered after newer ones */
    uint64_t peak_queued_records, peak_queued_bytes;
    bool has_aux_data;
    bool is_slimmed;
    bool has_compressed_records;
    struct damage damage;
};

void damage_note(struct damage *damage, uint64_t offset, const char *format, ...) PRINTF_LIKE(3, 4);
