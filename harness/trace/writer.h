/* Writes perf.data. Write errors stay in the FILE, for its owner to check once. */
#pragma once

#include "trace/event.h"
#include "trace/header.h"

#include <stdio.h>

/* A record being put together. */
struct draft {
    bool swap;
    bool overflowed;
    size_t size;
    unsigned char bytes[RECORD_MAX_SIZE];
};

void draft_begin(struct draft *draft, uint32_t type, uint16_t misc);
void draft_bytes(struct draft *draft, const void *bytes, size_t size);
void draft_u32(struct draft *draft, uint32_t value);
void draft_u64(struct draft *draft, uint64_t value);
void draft_text(struct draft *draft, const char *text); /* padded to 8 bytes */

/* Fills in the size, which makes `bytes` a whole record. */
void draft_seal(struct draft *draft);

/* Begins an MMAP2 and fills it up to its trailer. */
void draft_mmap(struct draft *draft, enum cpumode mode, int32_t pid, int32_t tid,
                const struct mmap_event *mmap);

struct writer {
    FILE *file;
    bool swap, pipe_mode;
    uint64_t offset;
    struct section attrs, data;
    uint64_t attr_entry_size;
    bool has_feature[FEATURE_COUNT];
    struct section features[FEATURE_COUNT];
};

/* File mode needs a seekable `file`. Pipe mode leaves the attrs to the caller, as records. */
void writer_start(struct writer *writer, FILE *file, bool swap, bool pipe_mode,
                  const struct attrs *attrs);

/* Appends to the records or, after writer_begin_feature, to that feature. */
void writer_bytes(struct writer *writer, const void *bytes, size_t size);
void writer_draft(struct writer *writer, struct draft *draft);
void writer_round(struct writer *writer);

/* Ends the records. File mode then takes each of the `features`, and then writer_finish. */
void writer_end_records(struct writer *writer, const bool features[FEATURE_COUNT]);
void writer_begin_feature(struct writer *writer, unsigned feature);
void writer_finish(struct writer *writer);
