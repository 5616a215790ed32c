/* What a trace says about itself: a file's header and features, or a pipe's records for them. */
#pragma once

#include "trace/attrs.h"
#include "trace/source.h"
#include "trace/stats.h"

struct section {
    uint64_t offset, size;
};

struct header {
    bool swap;
    bool pipe_mode;
    bool is_directory_format;
    uint64_t data_offset;
    uint64_t data_end; /* UINT64_MAX if the records run to the end of the input */
    struct attrs attrs;
    /* File mode: the feature sections that are really there. */
    bool has_feature[FEATURE_COUNT];
    struct section features[FEATURE_COUNT];
    ARRAY(unsigned char) build_ids; /* whole BUILD_ID records, but for their type */
    char kernel_release[65], architecture[65];
};

/* Leaves `source` anywhere in file mode, and at the first record in pipe mode. */
bool header_read(struct header *header, struct source *source, struct damage *damage,
                 struct error *error);
void header_free(struct header *header);

/* Learns from an ATTR, FEATURE or EVENT_UPDATE record at `offset`; ignores any other. */
bool header_absorb(struct header *header, const struct record *record, uint64_t offset,
                   struct damage *damage, struct error *error);
