#include "trace/queue.h"

#include "base/file.h"
#include "base/text.h"

enum {
    RUN_SIZE = 16384,     /* a run closes rather than grow past this */
    LOADED_MAX = 8 << 20, /* runs of a plain file stop being loaded whole past this */
};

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
    to->barrier_ns = from->barrier_ns;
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

static void queue_close_run(struct queue *queue)
{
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
    if (!open->size)
        *open = (struct run){time_ns, queue->serials++, UINT64_MAX, {offset}, .fd = fd};
    if (fd < 0)
        memcpy(scratch(queue) + open->size, record->bytes, record->size);
    if (!plain_is_next(&queue->plain, record->bytes, record->size))
        open->barrier_ns = MIN(open->barrier_ns, time_ns);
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
        *run = (struct run){run->time_ns, run->serial, run->barrier_ns, .bytes = bytes,
                            -1,           0,           (uint16_t)size};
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

/* The earliest barrier in a subtree of the heap, if it is before `bound_ns`. */
static uint64_t earliest_barrier(const struct queue *queue, size_t at, uint64_t bound_ns)
{
    for (; at < queue->heap.count && queue->heap.items[at].time_ns < bound_ns; at = 2 * at + 2)
        bound_ns =
            earliest_barrier(queue, 2 * at + 1, MIN(bound_ns, queue->heap.items[at].barrier_ns));
    return bound_ns;
}

static uint64_t barrier_in(const struct queue *queue, const unsigned char *bytes, size_t left)
{
    for (; plain_is_next(&queue->plain, bytes, left); left -= queue->plain.size)
        bytes += queue->plain.size;
    struct record record;
    return peek(bytes, left, queue->swap, &record) ? event_time(&record, queue->attrs) : UINT64_MAX;
}

/* Takes a burst from the top run, whose next record is at `bytes`. */
static struct cursor take_burst(struct queue *queue, struct run *run, const unsigned char *bytes,
                                uint64_t limit_ns)
{
    const struct plain_layout plain = queue->plain;
    uint64_t bound_ns =
        earliest_barrier(queue, 2, earliest_barrier(queue, 1, MIN(limit_ns, run->barrier_ns)));
    size_t left = run->size - run->at, size = 0;
    for (; plain_is_next(&plain, bytes + size, left - size) &&
           plain_u64(bytes + size, plain.time_at) < bound_ns;
         size += plain.size)
        queue->records--;
    queue->bytes -= size;
    run->at += (uint16_t)size;
    return cursor_over(bytes, size, false);
}

enum step queue_pop(struct queue *queue, uint64_t limit_ns, struct record *record,
                    struct cursor *burst, struct error *error)
{
    if (queue->spent.size)
        run_free(queue, &queue->spent);
    if (queue->open.size)
        queue_close_run(queue);
    struct run *run = queue->heap.items;
    if (!queue->heap.count || run->time_ns > limit_ns)
        return STEP_END;

    const unsigned char *bytes = run->fd < 0 ? run->bytes + run->at : queue_load_run(queue, run);
    if (!peek(bytes, run->size - run->at, queue->swap, record)) {
        error_set(error, ERROR_INPUT, "the file changed while it was being read");
        return STEP_ERROR;
    }
    queue->records--;
    queue->bytes -= record->size;
    struct run rest;
    move_run(&rest, run);
    rest.at += record->size;
    bool was_plain = plain_is_next(&queue->plain, bytes, record->size);
    bytes += record->size;
    if (!was_plain && queue->plain.size) {
        rest.barrier_ns = barrier_in(queue, bytes, rest.size - rest.at);
    } else if (was_plain && burst) {
        *burst = take_burst(queue, &rest, bytes, limit_ns);
        bytes += burst->left;
    }

    struct record next;
    if (rest.at == rest.size) {
        queue->spent = rest;
        rest = queue->heap.items[--queue->heap.count];
    } else if (peek(bytes, rest.size - rest.at, queue->swap, &next)) {
        rest.time_ns = event_time(&next, queue->attrs);
    }
    sift_down(queue, rest);
    return STEP_ITEM;
}
