/* GNU build-ids, as perf stores them: the first 20 bytes. */
#pragma once

#include "base/util.h"

enum {
    BUILD_ID_BYTES = 20
};

struct build_id {
    uint8_t size;                        /* 0 if unknown */
    unsigned char bytes[BUILD_ID_BYTES]; /* zero after `size` */
};

struct build_id_text {
    char hex[2 * BUILD_ID_BYTES + 1];
};

struct build_id build_id_from(const void *bytes, size_t size);
struct build_id_text build_id_format(const struct build_id *id);

/* Ignores the sizes, because older recordings pad every id to 20 bytes. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);

/* Finds the id among ELF notes. */
struct build_id build_id_in_notes(const void *notes, size_t size, bool swap);
