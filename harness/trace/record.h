/* One undecoded record. */
#pragma once

#include "base/cursor.h"
#include "trace/format.h"

struct record {
    const unsigned char *bytes; /* header included; borrowed until the next read */
    uint32_t type;
    uint16_t misc;
    uint16_t size;
    bool swap;
};

/* `bytes` must hold a record header. Nothing is validated. */
static inline struct record record_at(const unsigned char *bytes, bool swap)
{
    struct cursor cursor = cursor_over(bytes, RECORD_HEADER_SIZE, swap);
    struct record record = {.bytes = bytes, .swap = swap};
    record.type = cursor_u32(&cursor);
    record.misc = cursor_u16(&cursor);
    record.size = cursor_u16(&cursor);
    return record;
}

static inline struct cursor record_body(const struct record *record)
{
    return cursor_over(record->bytes + RECORD_HEADER_SIZE, record->size - RECORD_HEADER_SIZE,
                       record->swap);
}

static inline bool record_is_known(const struct record *record)
{
    return (record->type >= RECORD_MMAP && record->type <= RECORD_LAST_KERNEL_TYPE) ||
           (record->type >= RECORD_FIRST_TOOL_TYPE && record->type <= RECORD_LAST_TOOL_TYPE);
}
