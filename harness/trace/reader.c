#include "trace/reader.h"

#include "base/text.h"
#include "trace/framer.h"
#include "trace/parts.h"
#include "trace/queue.h"

struct reader {
    const char *path;
    enum reader_order order;
    struct parts parts;
    size_t part; /* being framed; the count once all are read */
    int part_fd;
    unsigned notes_before_part;
    struct header header;
    size_t build_ids_read;
    struct framer framer;
    struct trace_stats stats;

    struct queue queue;
    uint64_t release_ns;      /* while not 0, queued records up to this time are due */
    uint64_t next_release_ns; /* what the next round marker will release */
    uint64_t delivered_ns;
};

static void start_part(struct reader *reader, uint64_t offset, uint64_t end)
{
    struct source *source = reader->parts.list.items[reader->part];
    framer_start(&reader->framer, source, reader->header.swap, offset, end, &reader->stats);
    reader->part_fd = source_plain_fd(source);
    reader->notes_before_part = reader->stats.damage.count;
}

static void end_part(struct reader *reader)
{
    struct damage *damage = &reader->stats.damage;
    /* A compressed file's checksum lies at its very end. */
    struct source *source = reader->framer.source;
    if (!damage->count && source_plain_fd(source) < 0) {
        source_seek(source, UINT64_MAX);
        if (source_fault(source))
            damage_note(damage, reader->framer.offset, "%s", source_fault(source));
    }
    if (reader->part && damage->count > reader->notes_before_part)
        text_append(damage->notes[damage->count - 1], sizeof damage->notes[0], " (in data.%zu)",
                    reader->part - 1);

    framer_free(&reader->framer);
    if (++reader->part < reader->parts.list.count)
        start_part(reader, 0, UINT64_MAX);
    else
        reader->release_ns = UINT64_MAX;
}

static bool open_inputs(struct reader *reader, struct error *error)
{
    struct parts *parts = &reader->parts;
    if (!parts_open(parts, reader->path, error) ||
        !header_read(&reader->header, parts->list.items[0], &reader->stats.damage, error))
        return false;
    if (reader->header.is_directory_format && !parts->is_directory)
        return fail_input(error, "this is one part of a perf record --threads directory; "
                                 "name the directory");
    if (parts->has_gap || (reader->header.is_directory_format && parts->list.count == 1))
        damage_note(&reader->stats.damage, 0, "a data.N file is missing from the directory");
    reader->queue = (struct queue){.attrs = &reader->header.attrs, .swap = reader->header.swap};
    reader->queue.plain = plain_layout_of(&reader->header.attrs, reader->header.swap);
    start_part(reader, reader->header.data_offset, reader->header.data_end);
    return true;
}

static void name_in(const struct reader *reader, struct error *error)
{
    error_prefix(error, same_text(reader->path, "-") ? "standard input" : reader->path);
}

struct reader *reader_open(const char *path, enum reader_order order, struct error *error)
{
    struct reader *reader = heap_new(HEAP_READER, struct reader);
    reader->path = path;
    reader->order = order;
    if (open_inputs(reader, error))
        return reader;
    name_in(reader, error);
    reader_close(reader);
    return NULL;
}

void reader_close(struct reader *reader)
{
    if (!reader)
        return;
    queue_free(&reader->queue);
    framer_free(&reader->framer);
    header_free(&reader->header);
    parts_free(&reader->parts);
    heap_free(HEAP_READER, reader, sizeof *reader);
}

void reader_let_samples_overtake(struct reader *reader)
{
    reader->queue.lets_samples_overtake = true;
}

static void count_event(struct trace_stats *stats, const struct event *event)
{
    const struct record *record = &event->record;
    stats->forks += event->kind == EVENT_FORK;
    stats->mmaps += event->kind == EVENT_MMAP;
    stats->unclaimed_samples += record->type == RECORD_SAMPLE && event->kind != EVENT_SAMPLE;
    stats->unknown_records += !record_is_known(record);
    stats->has_aux_data |= record->type == RECORD_AUXTRACE || record->type == RECORD_AUXTRACE_INFO;
    stats->is_slimmed |= record->type == RECORD_FINISHED_ROUND && record->misc == MISC_SLIMMED;
    if (event->kind == EVENT_LOST) {
        uint64_t *lost = record->type == RECORD_LOST ? &stats->lost_records : &stats->lost_samples;
        *lost = add_saturating(*lost, event->lost);
    }
}

/* STEP_END if the record is damaged. */
static enum step examine(struct reader *reader, struct event *event, struct error *error)
{
    struct header *header = &reader->header;
    struct damage *damage = &reader->stats.damage;
    if (!event_decode(event, &header->attrs)) {
        damage_note(damage, reader->framer.offset,
                    "a record of type %u is too short for its fields", event->record.type);
        return STEP_END;
    }
    if (event->record.type >= RECORD_FIRST_TOOL_TYPE &&
        !header_absorb(header, &event->record, reader->framer.offset, damage, error))
        return STEP_ERROR;
    if (event->record.type == RECORD_FINISHED_ROUND && event->record.misc == MISC_FROM_PARTIAL)
        damage_note(damage, reader->framer.offset, "slim made this file from a partial trace");
    if (event->record.type == RECORD_ATTR)
        reader->queue.plain = plain_layout_of(&header->attrs, header->swap);
    count_event(&reader->stats, event);
    return STEP_ITEM;
}

static inline bool must_queue(const struct reader *reader, uint64_t time_ns)
{
    /* Without sample_id_all only samples have a time, and sorting them alone would be wrong. */
    return reader->order != ORDER_OF_FILE && time_ns != 0 && time_ns != UINT64_MAX &&
           reader->header.attrs.list.items->sample_id_all;
}

/* Reads the next sound record. One that is bound for the queue may have only its time decoded. */
static inline enum step read_event(struct reader *reader, struct event *event, struct error *error)
{
    if (!framer_next(&reader->framer, &event->record))
        return STEP_END;
    event->time_ns = event_plain_sample_time(&event->record, &reader->header.attrs);
    enum step step = must_queue(reader, event->time_ns) ? STEP_ITEM : examine(reader, event, error);
    if (step == STEP_ITEM) {
        reader->stats.records++;
        reader->stats.bytes += event->record.size;
        reader->stats.samples += event->record.type == RECORD_SAMPLE;
    }
    return step;
}

static void note_queue_peak(struct reader *reader)
{
    struct trace_stats *stats = &reader->stats;
    stats->peak_queued_records = MAX(stats->peak_queued_records, reader->queue.records);
    stats->peak_queued_bytes = MAX(stats->peak_queued_bytes, reader->queue.bytes);
}

static void finish_round(struct reader *reader)
{
    /* The files of a directory are read one after another, so a marker in one orders nothing. */
    if (!reader->queue.records || reader->parts.list.count > 1)
        return;
    reader->release_ns = reader->next_release_ns;
    reader->next_release_ns = reader->queue.newest_ns;
}

static bool enqueue(struct reader *reader, const struct event *event, struct error *error)
{
    struct framer *framer = &reader->framer;
    struct queue *queue = &reader->queue;
    if (!queue_push(queue, &event->record, event->time_ns, framer->draining ? -1 : reader->part_fd,
                    framer->offset, error))
        return false;
    if (event->time_ns < reader->delivered_ns) {
        reader->stats.late_records++;
        return true;
    }
    struct cursor ahead = framer_ahead(framer);
    uint64_t queued = queue->records;
    size_t size = queue_push_plain(queue, ahead.at, ahead.left);
    framer_skip(framer, size);
    reader->stats.records += queue->records - queued;
    reader->stats.samples += queue->records - queued;
    reader->stats.bytes += size;
    return true;
}

/* Reads until an event is due at once (STEP_ITEM) or queued ones are (STEP_END). */
static enum step read_ahead(struct reader *reader, struct event *event, struct error *error)
{
    while (!reader->release_ns) {
        enum step step = read_event(reader, event, error);
        if (step == STEP_ERROR)
            return step;
        if (step == STEP_END)
            end_part(reader);
        else if (event->record.type == RECORD_FINISHED_ROUND)
            finish_round(reader);
        else if (!must_queue(reader, event->time_ns))
            return STEP_ITEM;
        else if (!enqueue(reader, event, error))
            return STEP_ERROR;
    }
    note_queue_peak(reader);
    return STEP_END;
}

static enum step release(struct reader *reader, struct event *event, struct error *error)
{
    enum step step = queue_pop(&reader->queue, reader->release_ns, &event->record, error);
    if (step != STEP_ITEM)
        return step;
    if (!event_decode(event, &reader->header.attrs)) {
        error_set(error, ERROR_INPUT, "a record changed its meaning while it was queued");
        return STEP_ERROR;
    }
    reader->delivered_ns = MAX(reader->delivered_ns, event->time_ns);
    return STEP_ITEM;
}

struct plain_samples reader_next_plain(struct reader *reader)
{
    if (!reader->release_ns)
        return (struct plain_samples){0};
    struct plain_samples samples = queue_pop_plain(&reader->queue, reader->release_ns);
    if (samples.count) {
        const unsigned char *last = samples.bytes + (samples.count - 1) * samples.layout.size;
        reader->delivered_ns = MAX(reader->delivered_ns, plain_u64(last, samples.layout.time_at));
    }
    return samples;
}

static void next_header_build_id(struct reader *reader, struct event *event)
{
    const struct header *header = &reader->header;
    event->record = record_at(header->build_ids.items + reader->build_ids_read, header->swap);
    event->record.type = RECORD_BUILD_ID;
    reader->build_ids_read += event->record.size;
    event_decode(event, &header->attrs);
    event->record.bytes = NULL;
}

enum step reader_next(struct reader *reader, struct event *event, struct error *error)
{
    if (reader->build_ids_read < reader->header.build_ids.count) {
        next_header_build_id(reader, event);
        return STEP_ITEM;
    }
    enum step step = STEP_END;
    while (step == STEP_END) {
        if (!reader->release_ns) {
            step = read_ahead(reader, event, error);
            continue;
        }
        step = release(reader, event, error);
        if (step == STEP_END && reader->part == reader->parts.list.count)
            return STEP_END;
        if (step == STEP_END)
            reader->release_ns = 0;
    }
    if (step == STEP_ERROR)
        name_in(reader, error);
    return step;
}

size_t reader_payload(struct reader *reader, const unsigned char **bytes)
{
    return framer_payload(&reader->framer, bytes);
}

const struct header *reader_header(const struct reader *reader)
{
    return &reader->header;
}

const struct trace_stats *reader_stats(const struct reader *reader)
{
    return &reader->stats;
}

struct source *reader_source(const struct reader *reader)
{
    return reader->parts.list.items[0];
}

double reader_progress(const struct reader *reader)
{
    uint64_t end = reader->header.data_end;
    if (end == UINT64_MAX || reader->parts.list.count > 1)
        return -1;
    double read = reader->part ? 1 : (double)reader->framer.offset / (double)end;
    return read * (1 - percent_of(reader->queue.bytes, reader->stats.bytes) / 100);
}

uint64_t reader_hash(const struct reader *reader)
{
    return parts_hash(&reader->parts);
}
