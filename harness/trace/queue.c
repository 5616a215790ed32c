#include "trace/queue.h"

#include "base/file.h"
#include "base/text.h"

enum {
    RUN_SIZE = 16384,     /* a run closes rather than grow past this */
    LOADED_MAX = 8 << 20, /* runs of a plain file stop being loaded whole past this */
};

#define NO_BARRIER UINT64_MAX

static void run_free(struct queue *queue, struct run *run)
{
    if (run->fd < 0 && run->size) {
        heap_free(HEAP_QUEUE, run->bytes, run->size);
        queue->held_bytes -= run->size;
    }
    run->size = 0;
}

void queue_free(struct queue *queue)
{
    array_for_each(struct run, run, &queue->heap)
        run_free(queue, run);
    run_free(queue, &queue->spent);
    array_free(HEAP_QUEUE, &queue->heap);
    array_free(HEAP_QUEUE, &queue->barriers);
    heap_free(HEAP_QUEUE, queue->scratch, RECORD_MAX_SIZE);
}

static unsigned char *scratch(struct queue *queue)
{
    if (!queue->scratch)
        queue->scratch = heap_alloc(HEAP_QUEUE, RECORD_MAX_SIZE);
    return queue->scratch;
}

static inline bool before(const struct run *a, const struct run *b)
{
    return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->serial < b->serial;
}

/* Field by field: a wide load of fields that were just stored apart would stall every pop. */
static inline void move_run(struct run *to, const struct run *from)
{
    to->time_ns = from->time_ns;
    to->serial = from->serial;
    to->offset = from->offset;
    to->fd = from->fd;
    to->at = from->at;
    to->size = from->size;
}

/* Puts `run` in the place of the top one. */
static inline void sift_down(struct queue *queue, struct run run)
{
    struct run *runs = queue->heap.items;
    size_t count = queue->heap.count, hole = 0;
    for (size_t child; (child = 2 * hole + 1) < count; hole = child) {
        child += child + 1 < count && before(&runs[child + 1], &runs[child]);
        if (!before(&runs[child], &run))
            break;
        move_run(&runs[hole], &runs[child]);
    }
    move_run(&runs[hole], &run);
}

/* A second event in a pipe ends plain samples for good, so barriers are never missed. */
static inline bool tracks_barriers(const struct queue *queue)
{
    return queue->lets_samples_overtake && queue->plain.size;
}

static void add_barrier(struct queue *queue, uint64_t time_ns)
{
    if (time_ns == NO_BARRIER)
        return;
    size_t child = queue->barriers.count;
    uint64_t *times = array_push(HEAP_QUEUE, &queue->barriers) - child;
    for (; child && time_ns < times[(child - 1) / 2]; child = (child - 1) / 2)
        times[child] = times[(child - 1) / 2];
    times[child] = time_ns;
}

/* Barriers leave in order, so the one that just left was the earliest. */
static void replace_earliest_barrier(struct queue *queue, uint64_t time_ns)
{
    uint64_t *times = queue->barriers.items;
    if (!queue->barriers.count)
        return; /* the file has changed */
    if (time_ns == NO_BARRIER)
        time_ns = times[--queue->barriers.count];
    size_t count = queue->barriers.count, hole = 0;
    for (size_t child; (child = 2 * hole + 1) < count; hole = child) {
        child += child + 1 < count && times[child + 1] < times[child];
        if (times[child] >= time_ns)
            break;
        times[hole] = times[child];
    }
    times[hole] = time_ns;
}

static void queue_close_run(struct queue *queue)
{
    if (tracks_barriers(queue))
        add_barrier(queue, queue->open_barrier_ns);
    struct run run = queue->open;
    queue->open.size = 0;
    if (run.fd < 0) {
        run.bytes = memcpy(heap_alloc(HEAP_QUEUE, run.size), queue->scratch, run.size);
        queue->held_bytes += run.size;
    }
    size_t child = queue->heap.count;
    struct run *runs = array_push(HEAP_QUEUE, &queue->heap) - child;
    for (; child && before(&run, &runs[(child - 1) / 2]); child = (child - 1) / 2)
        runs[child] = runs[(child - 1) / 2];
    runs[child] = run;
}

bool queue_push(struct queue *queue, const struct record *record, uint64_t time_ns, int fd,
                uint64_t offset, struct error *error)
{
    struct run *open = &queue->open;
    if (open->size && (time_ns < queue->open_last_ns || open->size + record->size > RUN_SIZE ||
                       fd != open->fd || (fd >= 0 && offset != open->offset + open->size))) {
        queue_close_run(queue);
        if (queue->held_bytes + queue->heap.count * sizeof *open > LIMIT_QUEUE_BYTES)
            return fail_input(error,
                              "ordering its records needs more than the limit of %s; "
                              "a plain, uncompressed file needs far less",
                              text_bytes(LIMIT_QUEUE_BYTES).text);
    }
    if (!open->size) {
        *open = (struct run){time_ns, queue->serials++, {offset}, .fd = fd};
        queue->open_barrier_ns = NO_BARRIER;
    }
    if (fd < 0)
        memcpy(scratch(queue) + open->size, record->bytes, record->size);
    if (!plain_is_next(&queue->plain, record->bytes, record->size))
        queue->open_barrier_ns = MIN(queue->open_barrier_ns, time_ns);
    open->size += record->size;
    queue->open_last_ns = time_ns;
    queue->newest_ns = queue->records++ ? MAX(queue->newest_ns, time_ns) : time_ns;
    queue->bytes += record->size;
    return true;
}

size_t queue_push_plain(struct queue *queue, const unsigned char *bytes, size_t size)
{
    const struct plain_layout plain = queue->plain;
    struct run *open = &queue->open;
    size_t room = open->size < RUN_SIZE ? MIN(size, RUN_SIZE - (size_t)open->size) : 0, taken = 0,
           count = 0;
    uint64_t last_ns = queue->open_last_ns;
    for (; plain_is_next(&plain, bytes + taken, room - taken); taken += plain.size, count++) {
        uint64_t time_ns = plain_u64(bytes + taken, plain.time_at);
        if (time_ns < last_ns || time_ns == UINT64_MAX)
            break;
        last_ns = time_ns;
    }
    if (open->fd < 0)
        memcpy(queue->scratch + open->size, bytes, taken);
    open->size += (uint16_t)taken;
    queue->open_last_ns = last_ns;
    queue->newest_ns = MAX(queue->newest_ns, last_ns);
    queue->records += count;
    queue->bytes += taken;
    return taken;
}

/* The run's undelivered bytes, or NULL if the file no longer has them. */
static const unsigned char *queue_load_run(struct queue *queue, struct run *run)
{
    size_t size = run->size - run->at;
    bool keep = queue->held_bytes < LOADED_MAX;
    unsigned char *bytes = keep ? heap_alloc(HEAP_QUEUE, size) : scratch(queue);
    bool whole = file_read_at(run->fd, bytes, size, run->offset + run->at) == (ssize_t)size;
    if (keep) {
        *run = (struct run){run->time_ns, run->serial, .bytes = bytes, -1, 0, (uint16_t)size};
        queue->held_bytes += size;
    }
    return whole ? bytes : NULL;
}

static inline bool peek(const unsigned char *bytes, size_t left, bool swap, struct record *record)
{
    if (!bytes || left < RECORD_HEADER_SIZE)
        return false;
    *record = record_at(bytes, swap);
    return record->size >= RECORD_HEADER_SIZE && record->size <= left;
}

static uint64_t barrier_in(const struct queue *queue, const unsigned char *bytes, size_t left)
{
    for (; plain_is_next(&queue->plain, bytes, left); left -= queue->plain.size)
        bytes += queue->plain.size;
    struct record record;
    return peek(bytes, left, queue->swap, &record) ? event_time(&record, queue->attrs) : NO_BARRIER;
}

/* The top run, or NULL. */
static inline struct run *begin_pop(struct queue *queue)
{
    if (queue->spent.size)
        run_free(queue, &queue->spent);
    if (queue->open.size)
        queue_close_run(queue);
    return queue->heap.count ? queue->heap.items : NULL;
}

static inline const unsigned char *undelivered(struct queue *queue, struct run *run)
{
    return run->fd < 0 ? run->bytes + run->at : queue_load_run(queue, run);
}

/* Steps the top run over `count` records, which lie in the first `size` of its `bytes`. */
static inline void end_pop(struct queue *queue, const unsigned char *bytes, size_t size,
                           size_t count)
{
    struct run rest;
    struct record next;
    move_run(&rest, queue->heap.items);
    rest.at += (uint16_t)size;
    queue->records -= count;
    queue->bytes -= size;
    if (rest.at == rest.size) {
        queue->spent = rest;
        rest = queue->heap.items[--queue->heap.count];
    } else if (peek(bytes + size, rest.size - rest.at, queue->swap, &next)) {
        rest.time_ns = event_time(&next, queue->attrs);
    }
    sift_down(queue, rest);
}

enum step queue_pop(struct queue *queue, uint64_t limit_ns, struct record *record,
                    struct error *error)
{
    struct run *run = begin_pop(queue);
    if (!run || run->time_ns > limit_ns)
        return STEP_END;
    const unsigned char *bytes = undelivered(queue, run);
    size_t left = run->size - run->at;
    if (!peek(bytes, left, queue->swap, record)) {
        error_set(error, ERROR_INPUT, "the file changed while it was being read");
        return STEP_ERROR;
    }
    if (tracks_barriers(queue) && !plain_is_next(&queue->plain, bytes, record->size))
        replace_earliest_barrier(queue,
                                 barrier_in(queue, bytes + record->size, left - record->size));
    end_pop(queue, bytes, record->size, 1);
    return STEP_ITEM;
}

struct plain_samples queue_pop_plain(struct queue *queue, uint64_t limit_ns)
{
    const struct plain_layout plain = queue->plain;
    struct plain_samples samples = {.layout = plain};
    struct run *run = tracks_barriers(queue) ? begin_pop(queue) : NULL;
    if (queue->barriers.count)
        limit_ns = MIN(limit_ns, queue->barriers.items[0]);
    if (!run || run->time_ns >= limit_ns || !(samples.bytes = undelivered(queue, run)))
        return samples;

    size_t left = run->size - run->at, size = 0;
    for (; plain_is_next(&plain, samples.bytes + size, left - size) &&
           plain_u64(samples.bytes + size, plain.time_at) < limit_ns;
         size += plain.size)
        samples.count++;
    end_pop(queue, samples.bytes, size, samples.count);
    return samples;
}
