/* What the readings of one execution came to. */
#pragma once

#include "base/trend.h"
#include "footprint/footprint.h"

struct footprint_record {
    struct reading peak, final; /* the footprint and PSS each have their own peak */
    struct footprint_timeline timeline;
    struct trend growth;      /* of the footprint, by second, until the final reading */
    ARRAY(struct role) roles; /* at its peak */
    struct {
        uint64_t space, bytes;
        char command[256];
    } largest;                  /* process then, if there were several */
    uint64_t most_needed_bytes; /* the footprint with the pages of files in use, at its highest */
    /* Why the figures may be too low. */
    bool has_unread_process, has_unread_family, has_unread_file, has_unseen_close;
    uint64_t most_unread_sockets;
};

/* Returns whether the footprint is at a new peak. */
bool footprint_record_add(struct footprint_record *record, const struct reading *reading,
                          double seconds, bool is_past_final);

void footprint_record_free(struct footprint_record *record);
