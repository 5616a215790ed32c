#include "trace/header.h"

#include "base/text.h"

#include <inttypes.h>

enum {
    BUILD_ID_RECORD_MIN_SIZE = RECORD_HEADER_SIZE + 4 + IDENTITY_SIZE + 1,
    EVENT_UPDATE_NAME = 2,
};

static struct section cursor_section(struct cursor *cursor)
{
    struct section section;
    section.offset = cursor_u64(cursor);
    section.size = cursor_u64(cursor);
    return section;
}

static bool read_at(struct source *source, uint64_t offset, void *to, size_t size)
{
    source_seek(source, offset);
    return source_read(source, to, size) == size;
}

/* Features store text behind its padded length. */
static bool parse_text(struct cursor *cursor, char *to, size_t size)
{
    struct cursor field = cursor_slice(cursor, cursor_u32(cursor), 1);
    const char *text = cursor_text(&field);
    if (*text)
        text_format(to, size, "%s", text);
    return !cursor->overrun && !field.overrun;
}

static bool parse_event_names(struct header *header, struct cursor cursor)
{
    struct attrs *attrs = &header->attrs;
    uint32_t count = cursor_u32(&cursor);
    uint32_t attr_size = cursor_u32(&cursor);
    for (uint32_t i = 0; i < count; i++) {
        char name[sizeof attrs->list.items->name] = "";
        cursor_take(&cursor, attr_size);
        uint32_t id_count = cursor_u32(&cursor);
        if (!parse_text(&cursor, name, sizeof name))
            return false;
        cursor_slice(&cursor, id_count, 8);
        if (i < attrs->list.count && *name)
            memcpy(attrs->list.items[i].name, name, sizeof name);
    }
    return !cursor.overrun;
}

static bool parse_build_ids(struct header *header, struct cursor cursor)
{
    while (cursor.left) {
        if (cursor.left < RECORD_HEADER_SIZE)
            return false;
        struct record record = record_at(cursor.at, cursor.swap);
        size_t path_at = BUILD_ID_RECORD_MIN_SIZE - 1;
        if (record.size < BUILD_ID_RECORD_MIN_SIZE || !cursor_take(&cursor, record.size) ||
            !memchr(record.bytes + path_at, 0, record.size - path_at))
            return false;
        memcpy(array_extend(HEAP_READER, &header->build_ids, record.size), record.bytes,
               record.size);
    }
    return true;
}

static bool parse_feature(struct header *header, uint64_t feature, struct cursor cursor)
{
    switch (feature) {
    case FEATURE_BUILD_ID:
        return parse_build_ids(header, cursor);
    case FEATURE_OSRELEASE:
        return parse_text(&cursor, header->kernel_release, sizeof header->kernel_release);
    case FEATURE_ARCH:
        return parse_text(&cursor, header->architecture, sizeof header->architecture);
    case FEATURE_EVENT_DESC:
        return parse_event_names(header, cursor);
    default:
        return true;
    }
}

/* The source is known to hold the section. */
static bool load_feature(struct header *header, struct source *source, unsigned feature)
{
    struct section section = header->features[feature];
    if (feature != FEATURE_BUILD_ID && feature != FEATURE_OSRELEASE && feature != FEATURE_ARCH &&
        feature != FEATURE_EVENT_DESC)
        return true;
    if (section.size > LIMIT_FEATURE_BYTES)
        return false;
    unsigned char *bytes = heap_alloc(HEAP_READER, section.size + 1);
    bool sound = read_at(source, section.offset, bytes, section.size) &&
                 parse_feature(header, feature, cursor_over(bytes, section.size, header->swap));
    heap_free(HEAP_READER, bytes, section.size + 1);
    return sound;
}

static void read_features(struct header *header, struct source *source, const bool *declared,
                          struct damage *damage)
{
    source_seek(source, header->data_end);
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        unsigned char entry[16];
        if (!declared[feature])
            continue;
        if (source_read(source, entry, sizeof entry) != sizeof entry) {
            damage_note(damage, header->data_end,
                        "the feature table is missing, so build-ids cannot be checked");
            return;
        }
        struct cursor cursor = cursor_over(entry, sizeof entry, header->swap);
        header->features[feature] = cursor_section(&cursor);
    }

    /* Loading in one sweep, then checking in another, spares a compressed file many restarts. */
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++)
        header->has_feature[feature] = declared[feature] &&
                                       header->features[feature].offset >= header->data_end &&
                                       load_feature(header, source, feature);
    uint64_t known_size = 0;
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        struct section section = header->features[feature];
        uint64_t end = add_saturating(section.offset, section.size);
        if (header->has_feature[feature] && end > known_size && source_reaches(source, end))
            known_size = end;
        header->has_feature[feature] &= end <= known_size;
        if (declared[feature] && !header->has_feature[feature])
            damage_note(damage, section.offset, "feature section %u is damaged or cut short",
                        feature);
    }
}

/* A big-endian 32-bit perf wrote the bitmap in 32-bit words; every perf sets the host name. */
static void parse_feature_bitmap(struct cursor cursor, bool *declared)
{
    struct cursor wide = cursor, narrow = cursor;
    bool use_narrow = !(cursor_u64(&wide) >> FEATURE_HOSTNAME & 1) &&
                      (cursor_u32(&narrow) >> FEATURE_HOSTNAME & 1);
    unsigned width = use_narrow ? 32 : 64;
    uint64_t word = 0;
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        if (feature % width == 0)
            word = use_narrow ? cursor_u32(&cursor) : cursor_u64(&cursor);
        declared[feature] = word >> feature % width & 1;
    }
}

static bool read_ids(struct header *header, struct source *source, struct section ids,
                     struct error *error)
{
    if (ids.size / 8 > LIMIT_IDS)
        return fail_input(error, "more event ids than the limit of %d", LIMIT_IDS);
    unsigned char block[4096];
    for (uint64_t done = 0; done < ids.size; done += sizeof block) {
        size_t size = MIN(sizeof block, ids.size - done);
        if (!read_at(source, add_saturating(ids.offset, done), block, size))
            return fail_input(error, "the event ids at offset %" PRIu64 " are cut short",
                              ids.offset);
        if (!attrs_add_ids(&header->attrs, cursor_over(block, size, header->swap), error))
            return false;
    }
    return true;
}

static bool read_attrs(struct header *header, struct source *source, struct section attrs,
                       uint64_t entry_size, struct error *error)
{
    unsigned char entry[LIMIT_ATTR_SIZE + 16];
    if (entry_size < ATTR_MIN_SIZE + 16 || entry_size > sizeof entry)
        return fail_input(error,
                          "the header is damaged: an event description of %" PRIu64
                          " bytes is outside the limits",
                          entry_size);
    if (attrs.size / entry_size > LIMIT_ATTRS)
        return fail_input(error, "more events than the limit of %d", LIMIT_ATTRS);
    if (attrs.size < entry_size)
        return fail_input(error, "the header describes no event; record again");

    for (uint64_t at = 0; at + entry_size <= attrs.size; at += entry_size) {
        uint64_t offset = add_saturating(attrs.offset, at);
        if (!read_at(source, offset, entry, entry_size))
            return fail_input(error,
                              "the event description at offset %" PRIu64
                              " is cut short; copy or record the trace again",
                              offset);
        struct cursor cursor = cursor_over(entry, entry_size, header->swap);
        if (!attrs_add(&header->attrs, cursor_slice(&cursor, entry_size - 16, 1), error) ||
            !read_ids(header, source, cursor_section(&cursor), error))
            return false;
    }
    return true;
}

static bool read_file_header(struct header *header, struct source *source, struct damage *damage,
                             struct error *error)
{
    unsigned char bytes[FILE_HEADER_SIZE - PIPE_HEADER_SIZE];
    if (source_read(source, bytes, sizeof bytes) != sizeof bytes)
        return fail_input(error, "the header is cut short; copy or record the trace again");
    struct cursor cursor = cursor_over(bytes, sizeof bytes, header->swap);
    uint64_t entry_size = cursor_u64(&cursor);
    struct section attrs = cursor_section(&cursor);
    struct section data = cursor_section(&cursor);
    cursor_section(&cursor);
    bool declared[FEATURE_COUNT];
    parse_feature_bitmap(cursor, declared);

    if (data.offset < FILE_HEADER_SIZE)
        return fail_input(error, "the header is damaged: it puts the records inside itself");
    if (!read_attrs(header, source, attrs, entry_size, error))
        return false;
    header->is_directory_format = declared[FEATURE_DIR_FORMAT];
    header->data_offset = data.offset;
    if (data.size == 0) {
        damage_note(damage, data.offset, "the data size is 0, so perf record did not finish");
        return true;
    }
    header->data_end = MIN(add_saturating(data.offset, data.size), UINT64_MAX - 1);
    read_features(header, source, declared, damage);
    return true;
}

static bool fail_not_a_trace(const unsigned char *bytes, size_t size, const struct source *source,
                             struct error *error)
{
    if (size < PIPE_HEADER_SIZE && source_fault(source))
        return fail_input(error, "%s; copy or record the trace again", source_fault(source));
    if (size == 0)
        return fail_input(error, "it is empty; record a trace with perf record");
    if (memcmp(bytes, "PERFFILE", 8) == 0 || memcmp(bytes, "ELIFFREP", 8) == 0)
        return fail_input(error, "the PERFFILE format of perf before 3.4 is not supported; "
                                 "record with a newer perf");
    if (memcmp(bytes, "PERFILE2", 8) == 0 || memcmp(bytes, "2ELIFREP", 8) == 0)
        return fail_input(error, "the header is cut short; copy or record the trace again");
    return fail_input(error, "not a perf.data file (it does not start with PERFILE2); give the "
                             "output of perf record, not text from perf script or perf report");
}

bool header_read(struct header *header, struct source *source, struct damage *damage,
                 struct error *error)
{
    *header = (struct header){.attrs = attrs_new(), .data_end = UINT64_MAX};
    unsigned char bytes[PIPE_HEADER_SIZE] = {0};
    size_t got = source_read(source, bytes, sizeof bytes);
    header->swap = memcmp(bytes, "2ELIFREP", 8) == 0;
    struct cursor cursor = cursor_over(bytes, got, header->swap);
    uint64_t magic = cursor_u64(&cursor);
    uint64_t size = cursor_u64(&cursor);
    if (cursor.overrun || magic != TRACE_MAGIC)
        return fail_not_a_trace(bytes, got, source, error);

    if (size == PIPE_HEADER_SIZE) {
        header->pipe_mode = true;
        header->data_offset = PIPE_HEADER_SIZE;
        return true;
    }
    if (size != FILE_HEADER_SIZE)
        return fail_input(error, "a header of %" PRIu64 " bytes is not supported, only %d or %d",
                          size, FILE_HEADER_SIZE, PIPE_HEADER_SIZE);
    /* The build-ids come last, and no symbol can be trusted before they are known. */
    if (source_is_pipe(source) && !source_spool(source, bytes, sizeof bytes, error))
        return false;
    return read_file_header(header, source, damage, error);
}

void header_free(struct header *header)
{
    attrs_free(&header->attrs);
    array_free(HEAP_READER, &header->build_ids);
}

static bool absorb_attr(struct header *header, struct cursor body, struct error *error)
{
    struct cursor peek = body;
    cursor_u32(&peek);
    uint32_t size = cursor_u32(&peek);
    struct cursor raw = cursor_slice(&body, size ? size : ATTR_MIN_SIZE, 1);
    return attrs_add(&header->attrs, raw, error) && attrs_add_ids(&header->attrs, body, error);
}

static void absorb_event_update(struct header *header, struct cursor body)
{
    uint64_t what = cursor_u64(&body);
    struct attr *attr = attrs_find(&header->attrs, cursor_u64(&body));
    const char *name = cursor_text(&body);
    if (what == EVENT_UPDATE_NAME && attr && *name)
        text_format(attr->name, sizeof attr->name, "%s", name);
}

bool header_absorb(struct header *header, const struct record *record, uint64_t offset,
                   struct damage *damage, struct error *error)
{
    struct cursor body = record_body(record);
    if (record->type == RECORD_ATTR && header->pipe_mode)
        return absorb_attr(header, body, error);
    if (record->type == RECORD_EVENT_UPDATE)
        absorb_event_update(header, body);
    if (record->type == RECORD_FEATURE) {
        /* A pipe's build-ids come as records of their own. */
        uint64_t feature = cursor_u64(&body);
        if (feature != FEATURE_BUILD_ID && !parse_feature(header, feature, body))
            damage_note(damage, offset, "feature %" PRIu64 " is damaged", feature);
    }
    return true;
}
