#include "trace/writer.h"

void draft_bytes(struct draft *draft, const void *bytes, size_t size)
{
    draft->overflowed |= size > sizeof draft->bytes - draft->size;
    if (draft->overflowed)
        return;
    memcpy(draft->bytes + draft->size, bytes, size);
    draft->size += size;
}

static void draft_u16(struct draft *draft, uint16_t value)
{
    value = draft->swap ? __builtin_bswap16(value) : value;
    draft_bytes(draft, &value, sizeof value);
}

void draft_u32(struct draft *draft, uint32_t value)
{
    value = draft->swap ? __builtin_bswap32(value) : value;
    draft_bytes(draft, &value, sizeof value);
}

void draft_u64(struct draft *draft, uint64_t value)
{
    value = draft->swap ? __builtin_bswap64(value) : value;
    draft_bytes(draft, &value, sizeof value);
}

void draft_text(struct draft *draft, const char *text)
{
    static const char zeros[8];
    size_t length = strlen(text);
    draft_bytes(draft, text, length);
    draft_bytes(draft, zeros, 8 - length % 8);
}

void draft_begin(struct draft *draft, uint32_t type, uint16_t misc)
{
    draft->size = 0;
    draft->overflowed = false;
    draft_u32(draft, type);
    draft_u16(draft, misc);
    draft_u16(draft, 0);
}

void draft_seal(struct draft *draft)
{
    size_t size = draft->size;
    draft->size = RECORD_HEADER_SIZE - sizeof(uint16_t);
    draft_u16(draft, (uint16_t)size);
    draft->size = size;
}

void draft_mmap(struct draft *draft, enum cpumode mode, int32_t pid, int32_t tid,
                const struct mmap_event *mmap)
{
    draft_begin(draft, RECORD_MMAP2,
                (uint16_t)(mode | (mmap->prot & MMAP_EXEC ? 0 : MISC_MMAP_DATA) |
                           (mmap->build_id.size ? MISC_MMAP_BUILD_ID : 0)));
    draft_u32(draft, (uint32_t)pid);
    draft_u32(draft, (uint32_t)tid);
    draft_u64(draft, mmap->start);
    draft_u64(draft, mmap->length);
    draft_u64(draft, mmap->pgoff);
    draft_bytes(draft, &mmap->identity, sizeof mmap->identity);
    draft_u32(draft, mmap->prot);
    draft_u32(draft, mmap->flags);
    draft_text(draft, mmap->path);
}

void writer_bytes(struct writer *writer, const void *bytes, size_t size)
{
    fwrite_unlocked(bytes, 1, size, writer->file);
    writer->offset += size;
}

void writer_draft(struct writer *writer, struct draft *draft)
{
    draft_seal(draft);
    if (!draft->overflowed)
        writer_bytes(writer, draft->bytes, draft->size);
}

static void write_u64(struct writer *writer, uint64_t value)
{
    value = writer->swap ? __builtin_bswap64(value) : value;
    writer_bytes(writer, &value, sizeof value);
}

static void write_section(struct writer *writer, struct section section)
{
    write_u64(writer, section.offset);
    write_u64(writer, section.size);
}

void writer_round(struct writer *writer)
{
    static const unsigned char little[] = {RECORD_FINISHED_ROUND, 0, 0, 0, 0, 0, 8, 0};
    static const unsigned char big[] = {0, 0, 0, RECORD_FINISHED_ROUND, 0, 0, 0, 8};
    writer_bytes(writer, writer->swap ? big : little, sizeof little);
}

static void write_file_header(struct writer *writer)
{
    write_u64(writer, TRACE_MAGIC);
    write_u64(writer, FILE_HEADER_SIZE);
    write_u64(writer, writer->attr_entry_size);
    write_section(writer, writer->attrs);
    write_section(writer, writer->data);
    write_section(writer, (struct section){0});
    for (unsigned first = 0; first < FEATURE_COUNT; first += 64) {
        uint64_t word = 0;
        for (unsigned bit = 0; bit < 64; bit++)
            word |= (uint64_t)writer->has_feature[first + bit] << bit;
        write_u64(writer, word);
    }
}

/* Counters were added attr by attr, so each attr's ids lie together. */
static void write_attrs(struct writer *writer, const struct attrs *attrs)
{
    const struct counter *counters = attrs->counters.items;
    uint64_t ids_offset = writer->offset;
    for (size_t i = 0; i < attrs->counters.count; i++)
        write_u64(writer, counters[i].id);

    writer->attrs.offset = writer->offset;
    for (size_t attr = 0, end = 0; attr < attrs->list.count; attr++) {
        size_t first = end;
        while (end < attrs->counters.count && counters[end].attr == attr)
            end++;
        writer_bytes(writer, attrs->list.items[attr].raw, attrs->list.items[attr].raw_size);
        write_section(writer, (struct section){ids_offset + 8 * first, 8 * (end - first)});
    }
    writer->attrs.size = writer->offset - writer->attrs.offset;
    writer->attr_entry_size = attrs->list.items->raw_size + 16;
}

void writer_start(struct writer *writer, FILE *file, bool swap, bool pipe_mode,
                  const struct attrs *attrs)
{
    *writer = (struct writer){.file = file, .swap = swap, .pipe_mode = pipe_mode};
    if (pipe_mode) {
        write_u64(writer, TRACE_MAGIC);
        write_u64(writer, PIPE_HEADER_SIZE);
        return;
    }
    write_file_header(writer);
    write_attrs(writer, attrs);
    writer->data.offset = writer->offset;
}

static void write_feature_table(struct writer *writer)
{
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++)
        if (writer->has_feature[feature])
            write_section(writer, writer->features[feature]);
}

void writer_end_records(struct writer *writer, const bool features[FEATURE_COUNT])
{
    /* This also keeps the data size from being 0, which would mean unfinished. */
    writer_round(writer);
    if (writer->pipe_mode)
        return;
    writer->data.size = writer->offset - writer->data.offset;
    memcpy(writer->has_feature, features, sizeof writer->has_feature);
    write_feature_table(writer);
}

void writer_begin_feature(struct writer *writer, unsigned feature)
{
    writer->features[feature].offset = writer->offset;
}

void writer_finish(struct writer *writer)
{
    if (writer->pipe_mode)
        return;
    uint64_t end = writer->offset;
    for (unsigned feature = FEATURE_COUNT; feature-- > 0;) {
        if (writer->has_feature[feature]) {
            writer->features[feature].size = end - writer->features[feature].offset;
            end = writer->features[feature].offset;
        }
    }
    if (fseeko(writer->file, (off_t)(writer->data.offset + writer->data.size), SEEK_SET) != 0)
        return;
    write_feature_table(writer);
    if (fseeko(writer->file, 0, SEEK_SET) == 0)
        write_file_header(writer);
}
