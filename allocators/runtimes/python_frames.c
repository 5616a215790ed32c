#include "allocators/runtimes/python_frames.h"

#include <string.h>

/* The same in each version. */
enum {
    OBJECT_LENGTH = 16,
    STRING_STATE = 32,
    BYTES_TEXT = 32,
    CODE_FILE = 112,
    CODE_QUALIFIED_NAME = 128,
    CODE_LINE_TABLE = 136,
    CODE_UNIT_BYTES = 2,
    STRING_IS_COMPACT = 1 << 5,
    STRING_IS_ASCII = 1 << 6
};

/* Of an entry in the line table, as CPython's locations.md has them. */
enum {
    LOCATION_ONE_LINE = 10, /* and the next two, for so many lines on */
    LOCATION_NO_COLUMNS = 13,
    LOCATION_LONG,
    LOCATION_NONE
};

#define LINE_TABLE_BYTES_MAX (64 * MIB) /* more is a wrong address */

const struct place python_more_callers = {RUNTIME_PYTHON, 0, "(more callers)"};

const struct python_layout *python_layout_of(uint64_t version)
{
    static const struct python_layout layouts[] = {
        {11, 56, 8, 32, 48, 56, 69, 72, 168, 184, 48, 72},
        {12, 56, 0, 0, 8, 56, 70, 68, 176, 192, 40, 56},
        {13, 0, 72, 0, 8, 56, 70, 68, 184, 200, 40, 56}};
    for (size_t i = 0; i < LENGTH(layouts); i++)
        if (version >> 16 == (3U << 8 | layouts[i].minor) && sizeof(void *) == sizeof(uint64_t))
            return &layouts[i];
    return NULL;
}

static uint32_t read_int(struct python_memory memory, uint64_t address)
{
    uint32_t value;
    memory.read(memory.context, address, &value, sizeof value);
    return value;
}

/* Reads a few bytes at once, as each read from outside is a system call. */
struct stream {
    struct python_memory memory;
    uint64_t at, end;
    uint8_t bytes[64];
    size_t next, count;
};

static bool has_more(const struct stream *stream)
{
    return stream->next < stream->count || stream->at < stream->end;
}

static uint8_t next_byte(struct stream *stream)
{
    if (!has_more(stream))
        return 0;
    if (stream->next == stream->count) {
        stream->count = MIN(sizeof stream->bytes, stream->end - stream->at);
        stream->memory.read(stream->memory.context, stream->at, stream->bytes, stream->count);
        stream->at += stream->count;
        stream->next = 0;
    }
    return stream->bytes[stream->next++];
}

/* Python keeps a byte of a file's name that is no UTF-8 as a lone surrogate. */
static char *put_utf8(char *to, uint32_t point)
{
    if (point < 0x80 || (point >= 0xdc80 && point <= 0xdcff)) {
        *to++ = (char)(point & 0xff);
        return to;
    }
    int more = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    *to++ = (char)((0xff80U >> more | point >> 6 * more) & 0xff);
    while (more--)
        *to++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    return to;
}

static void read_text(struct python_memory memory, uint64_t string, char *to, size_t size)
{
    const char *last = to + size - sizeof(uint32_t) - 1;
    uint32_t state = read_int(memory, string + STRING_STATE), width = state >> 2 & 7;
    uint64_t text = string + (state & STRING_IS_ASCII ? memory.layout->ascii_text
                                                      : memory.layout->compact_text);
    uint64_t length = state & STRING_IS_COMPACT ? python_word(memory, string + OBJECT_LENGTH) : 0;
    struct stream stream = {memory, text, text + MIN(length, size) * MIN(width, sizeof(uint32_t))};
    while (has_more(&stream) && to <= last) {
        uint32_t point = 0;
        for (uint32_t i = 0; i < MIN(width, sizeof point); i++)
            point |= (uint32_t)next_byte(&stream) << 8 * i;
        to = put_utf8(to, point);
    }
    *to = '\0';
}

static uint32_t next_signed(struct stream *stream)
{
    uint32_t value = 0;
    for (uint32_t shift = 0, byte = 0x40; byte & 0x40 && shift < 32; shift += 6) {
        byte = next_byte(stream);
        value |= (byte & 0x3f) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* An instruction that has no line gets that of the one before. */
static uint32_t line_at(struct python_memory memory, uint64_t code, uint64_t unit)
{
    uint64_t table = python_word(memory, code + CODE_LINE_TABLE), start = table + BYTES_TEXT;
    uint64_t length = python_word(memory, table + OBJECT_LENGTH);
    struct stream stream = {memory, start, start + MIN(length, LINE_TABLE_BYTES_MAX)};
    uint32_t line = read_int(memory, code + memory.layout->code_first_line);
    for (uint64_t end = 0; end <= unit && has_more(&stream);) {
        uint32_t byte = next_byte(&stream), kind = byte >> 3 & 15;
        if (!(byte & 0x80)) /* only an entry's first byte has it */
            continue;
        end += (byte & 7) + 1;
        if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
            line += next_signed(&stream);
        else if (kind >= LOCATION_ONE_LINE && kind != LOCATION_NONE)
            line += kind - LOCATION_ONE_LINE;
    }
    return line;
}

struct python_site python_site_of(struct python_memory memory, struct python_call call,
                                  struct place *room,
                                  uint64_t (*name)(void *context, const struct place *place))
{
    static const char importlib[] = "<frozen importlib._bootstrap";
    int64_t unit = (int64_t)(call.instruction - call.code - memory.layout->code_instructions);
    if (unit < 0 || (unit /= CODE_UNIT_BYTES) <
                        read_int(memory, call.code + memory.layout->code_first_traceable))
        return (struct python_site){0};
    room->runtime = RUNTIME_PYTHON;
    room->line = line_at(memory, call.code, (uint64_t)unit);
    read_text(memory, python_word(memory, call.code + CODE_QUALIFIED_NAME), room->function,
              sizeof room->function);
    read_text(memory, python_word(memory, call.code + CODE_FILE), room->file, sizeof room->file);
    return (struct python_site){name(memory.context, room),
                                strncmp(room->file, importlib, sizeof importlib - 1) == 0};
}

uint32_t python_stack_frames(const struct python_stack *stack, uint64_t *frames,
                             struct python_site (*site_of)(void *context, struct python_call call),
                             void *context)
{
    uint32_t depth = 0, used = 0;
    for (; used < MIN(stack->depth, PYTHON_DEPTH); used++) {
        struct python_site site = site_of(context, stack->calls[used]);
        if (site.frame && (!depth || !site.is_of_import))
            frames[depth++] = site.frame;
    }
    if (used < stack->depth)
        frames[depth++] = place_frame(&python_more_callers);
    return depth;
}
