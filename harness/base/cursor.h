/*
 * Bounds-checked reading of untrusted bytes. A read past the end yields zeros and sets `overrun`,
 * so a parser reads all its fields and checks once.
 */
#pragma once

#include "base/util.h"

struct cursor {
    const unsigned char *at;
    size_t left;
    bool swap; /* the bytes are in the other byte order */
    bool overrun;
};

static inline struct cursor cursor_over(const void *bytes, size_t size, bool swap)
{
    return (struct cursor){.at = bytes, .left = size, .swap = swap};
}

/* Steps over `size` bytes and points to them, or returns NULL. */
static inline const unsigned char *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (size > cursor->left) {
        cursor->overrun = true;
        return NULL;
    }
    const unsigned char *bytes = cursor->at;
    cursor->at += size;
    cursor->left -= size;
    return bytes;
}

/* Steps over `count` items and returns a cursor over just those. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t count, size_t item_size)
{
    uint64_t size = count > cursor->left ? UINT64_MAX : count * item_size;
    const unsigned char *bytes = cursor_take(cursor, size);
    return cursor_over(bytes, bytes ? size : 0, cursor->swap);
}

static inline void cursor_copy(struct cursor *cursor, void *to, size_t size)
{
    const unsigned char *bytes = cursor_take(cursor, size);
    if (bytes)
        memcpy(to, bytes, size);
    else
        memset(to, 0, size);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    uint16_t value;
    cursor_copy(cursor, &value, sizeof value);
    return cursor->swap ? __builtin_bswap16(value) : value;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    uint32_t value;
    cursor_copy(cursor, &value, sizeof value);
    return cursor->swap ? __builtin_bswap32(value) : value;
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    uint64_t value;
    cursor_copy(cursor, &value, sizeof value);
    return cursor->swap ? __builtin_bswap64(value) : value;
}

/* The NUL-terminated text that comes next, or "" if it does not end in time. */
static inline const char *cursor_text(struct cursor *cursor)
{
    const unsigned char *end = cursor->left ? memchr(cursor->at, 0, cursor->left) : NULL;
    if (!end) {
        cursor->overrun = true;
        return "";
    }
    return (const char *)cursor_take(cursor, (size_t)(end - cursor->at) + 1);
}
