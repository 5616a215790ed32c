/* Cuts a stretch of bytes into records, opening compressed records on the way. */
#pragma once

#include "trace/record.h"
#include "trace/source.h"
#include "trace/stats.h"

#include <zstd.h>

/* Room for the largest record wherever the one before it ended. */
enum {
    WINDOW_SIZE = 2 * (RECORD_MAX_SIZE + 1)
};

struct window {
    unsigned char *bytes;
    size_t at, end;
};

struct framer {
    struct source *source;
    struct trace_stats *stats;
    bool swap;
    uint64_t next_offset, end_offset;
    struct window stored;

    uint64_t offset;       /* of the latest record, or of the compressed one that held it */
    uint64_t payload_left; /* bytes that follow the latest record without counting in its size */

    ZSTD_DStream *zstd; /* one stream runs through all compressed records */
    ZSTD_inBuffer packed;
    bool draining; /* the latest record came out of a compressed one */
    struct window unpacked;
};

/* `end_offset` is UINT64_MAX to read to the end of the source. */
void framer_start(struct framer *framer, struct source *source, bool swap, uint64_t offset,
                  uint64_t end_offset, struct trace_stats *stats);
void framer_free(struct framer *framer);

/* False at the end, and at damage, which it notes in the stats. Do not call it again then. */
bool framer_next(struct framer *framer, struct record *record);

/* The bytes after the latest record that are already in memory, and a step over some. */
struct cursor framer_ahead(const struct framer *framer);
void framer_skip(struct framer *framer, size_t size);

/* The next piece of the latest record's payload, or 0. Ends the loan of that record. */
size_t framer_payload(struct framer *framer, const unsigned char **bytes);
