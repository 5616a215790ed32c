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
        *open = (struct run){time_ns, queue->serials++, {offset}, .fd = fd};
    if (fd < 0)
        memcpy(scratch(queue) + open->size, record->bytes, record->size);
    open->size += record->size;
    queue->open_last_ns = time_ns;
    queue->newest_ns = queue->records++ ? MAX(queue->newest_ns, time_ns) : time_ns;
    queue->bytes += record->size;
    return true;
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

enum step queue_pop(struct queue *queue, uint64_t limit_ns, struct record *record,
                    struct error *error)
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

    struct record next;
    if (rest.at == rest.size) {
        queue->spent = rest;
        rest = queue->heap.items[--queue->heap.count];
    } else if (peek(bytes + record->size, rest.size - rest.at, queue->swap, &next)) {
        rest.time_ns = event_time(&next, queue->attrs);
    }
    sift_down(queue, rest);
    return STEP_ITEM;
}
