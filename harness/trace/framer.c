#include "trace/framer.h"

#include "base/heap.h"

void framer_start(struct framer *framer, struct source *source, bool swap, uint64_t offset,
                  uint64_t end_offset, struct trace_stats *stats)
{
    *framer = (struct framer){
        .source = source,
        .stats = stats,
        .swap = swap,
        .next_offset = offset,
        .end_offset = end_offset,
        .stored.bytes = heap_alloc(HEAP_READER, WINDOW_SIZE),
    };
    source_seek(source, offset);
}

void framer_free(struct framer *framer)
{
    heap_free(HEAP_READER, framer->stored.bytes, WINDOW_SIZE);
    heap_free(HEAP_READER, framer->unpacked.bytes, WINDOW_SIZE);
    ZSTD_freeDStream(framer->zstd);
    *framer = (struct framer){0};
}

static size_t window_held(const struct window *window)
{
    return window->end - window->at;
}

static void window_slide(struct window *window)
{
    memmove(window->bytes, window->bytes + window->at, window_held(window));
    window->end -= window->at;
    window->at = 0;
}

/* Whether `size` more stored bytes exist; if so they are in the window. */
static inline bool fetch(struct framer *framer, size_t size)
{
    struct window *window = &framer->stored;
    if (window_held(window) >= size)
        return true;
    window_slide(window);
    uint64_t left = framer->end_offset - framer->next_offset - window->end;
    window->end += source_read(framer->source, window->bytes + window->end,
                               MIN(WINDOW_SIZE - window->end, left));
    return window->end >= size;
}

static inline void consume(struct framer *framer, size_t size)
{
    framer->stored.at += size;
    framer->next_offset += size;
}

struct cursor framer_ahead(const struct framer *framer)
{
    const struct window *window = framer->draining ? &framer->unpacked : &framer->stored;
    return cursor_over(window->bytes + window->at, window_held(window), framer->swap);
}

void framer_skip(struct framer *framer, size_t size)
{
    if (framer->draining)
        framer->unpacked.at += size;
    else
        consume(framer, size);
}

static bool stop(struct framer *framer, const char *why)
{
    const char *fault = source_fault(framer->source);
    damage_note(&framer->stats->damage, framer->offset, "%s", fault ? fault : why);
    return false;
}

static bool stop_at_end(struct framer *framer)
{
    bool more_expected =
        framer->end_offset != UINT64_MAX && framer->next_offset < framer->end_offset;
    if (window_held(&framer->stored) || more_expected || source_fault(framer->source))
        return stop(framer, "the records are cut short");
    if (window_held(&framer->unpacked))
        return stop(framer, "the last compressed record is cut short");
    return false;
}

size_t framer_payload(struct framer *framer, const unsigned char **bytes)
{
    if (!framer->payload_left || !fetch(framer, 1))
        return 0;
    size_t size = MIN(window_held(&framer->stored), framer->payload_left);
    *bytes = framer->stored.bytes + framer->stored.at;
    consume(framer, size);
    framer->payload_left -= size;
    return size;
}

static inline bool is_plausible(const struct record *record)
{
    /* Types are small, which tells a new type from text or noise. */
    return record->size >= RECORD_HEADER_SIZE && record->type != 0 && record->type <= UINT16_MAX;
}

static inline bool has_payload(const struct record *record)
{
    return record->type == RECORD_AUXTRACE || record->type == RECORD_TRACING_DATA;
}

static inline bool is_compressed(const struct record *record)
{
    return record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED2;
}

static inline bool next_stored(struct framer *framer, struct record *record)
{
    for (const unsigned char *skipped; framer->payload_left;)
        if (!framer_payload(framer, &skipped))
            return stop(framer, "the payload of this record is cut short");

    framer->offset = framer->next_offset;
    if (!fetch(framer, RECORD_HEADER_SIZE))
        return stop_at_end(framer);
    *record = record_at(framer->stored.bytes + framer->stored.at, framer->swap);
    if (!is_plausible(record))
        return stop(framer, "what follows is not a record");
    if (!fetch(framer, record->size))
        return stop(framer, "this record is cut short");
    record->bytes = framer->stored.bytes + framer->stored.at;
    consume(framer, record->size);

    if (has_payload(record)) {
        struct cursor body = record_body(record);
        framer->payload_left =
            record->type == RECORD_AUXTRACE ? cursor_u64(&body) : round_up(cursor_u32(&body), 8);
    }
    return true;
}

static bool open_compressed(struct framer *framer, const struct record *record)
{
    struct cursor body = record_body(record);
    if (record->type == RECORD_COMPRESSED2) {
        struct cursor padded = body;
        body = cursor_slice(&padded, cursor_u64(&padded), 1);
        if (padded.overrun)
            return stop(framer, "a compressed record is shorter than it says");
    }
    if (!framer->zstd) {
        framer->zstd = heap_checked(ZSTD_createDStream());
        framer->unpacked.bytes = heap_alloc(HEAP_READER, WINDOW_SIZE);
        framer->stats->has_compressed_records = true;
    }
    framer->packed = (ZSTD_inBuffer){body.at, body.left, 0};
    framer->draining = true;
    return true;
}

/* STEP_END leaves the start of a record that continues in the next compressed one. */
static enum step next_unpacked(struct framer *framer, struct record *record)
{
    struct window *window = &framer->unpacked;
    for (;;) {
        if (window_held(window) >= RECORD_HEADER_SIZE) {
            *record = record_at(window->bytes + window->at, framer->swap);
            if (!is_plausible(record) || has_payload(record) || is_compressed(record)) {
                stop(framer, "a compressed record holds something other than records");
                return STEP_ERROR;
            }
            if (record->size <= window_held(window)) {
                window->at += record->size;
                return STEP_ITEM;
            }
        }
        window_slide(window);
        ZSTD_outBuffer out = {window->bytes, WINDOW_SIZE, window->end};
        size_t result = ZSTD_decompressStream(framer->zstd, &out, &framer->packed);
        if (ZSTD_isError(result)) {
            damage_note(&framer->stats->damage, framer->offset,
                        "a compressed record is damaged: %s", ZSTD_getErrorName(result));
            return STEP_ERROR;
        }
        if (out.pos == window->end && framer->packed.pos == framer->packed.size)
            return STEP_END;
        window->end = out.pos;
    }
}

bool framer_next(struct framer *framer, struct record *record)
{
    for (;;) {
        if (framer->draining) {
            enum step step = next_unpacked(framer, record);
            if (step != STEP_END)
                return step == STEP_ITEM;
            framer->draining = false;
        }
        if (!next_stored(framer, record))
            return false;
        if (!is_compressed(record))
            return true;
        if (!open_compressed(framer, record))
            return false;
    }
}
