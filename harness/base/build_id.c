#include "base/build_id.h"

#include "base/cursor.h"

#include <elf.h>
#include <stdio.h>

struct build_id build_id_from(const void *bytes, size_t size)
{
    struct build_id id = {.size = (uint8_t)MIN(size, BUILD_ID_BYTES)};
    memcpy(id.bytes, bytes, id.size);
    return build_id_equal(&id, &(struct build_id){0}) ? (struct build_id){0} : id;
}

struct build_id_text build_id_format(const struct build_id *id)
{
    struct build_id_text text = {""};
    for (size_t i = 0; i < id->size; i++)
        snprintf(text.hex + 2 * i, 3, "%02x", id->bytes[i]);
    return text;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return memcmp(a->bytes, b->bytes, BUILD_ID_BYTES) == 0;
}

struct build_id build_id_in_notes(const void *notes, size_t size, bool swap)
{
    struct cursor cursor = cursor_over(notes, size, swap);
    while (cursor.left && !cursor.overrun) {
        uint32_t owner_size = cursor_u32(&cursor);
        uint32_t value_size = cursor_u32(&cursor);
        uint32_t type = cursor_u32(&cursor);
        const unsigned char *owner = cursor_take(&cursor, round_up(owner_size, 4));
        const unsigned char *value = cursor_take(&cursor, round_up(value_size, 4));
        if (owner && value && type == NT_GNU_BUILD_ID && owner_size == 4 &&
            memcmp(owner, "GNU", 4) == 0)
            return build_id_from(value, value_size);
    }
    return (struct build_id){0};
}
