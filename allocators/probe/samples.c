#include "allocators/probe/samples.h"

#include "allocators/probe/readable.h"

#include <unistd.h>

#define LEAST_GAP_BYTES (16 * KIB)

enum {
    GAP_SHARE = 256 /* of the heap: what is allocated between two early samples, on average */
};

/* The program may have put a guard page in its block. */
static bool take_marks(uint8_t *marks, struct range range)
{
    const uint64_t page = (uint64_t)getpagesize(), size = range.end - range.start;
    for (uint64_t at = range.start; at < range.end; at += page - at % page)
        if (!is_readable(at))
            return false;
    memset(marks, 0, marks_count(size));
    marks_add(marks, size, (struct range){0, size}, (void *)range.start); // NOLINT(*-int-to-ptr)
    return true;
}

static struct early_sample *early_slot(uint64_t block)
{
    return &tables.early_samples[hash_mix(0, block) % EARLY_SAMPLES];
}

/* By the time that one is drawn, the program has had time to fill the one before. */
static __attribute__((cold, noinline)) void draw_early(uint64_t block, size_t size)
{
    static struct early_sample *latest;
    if (latest && latest->block)
        latest->has_marks =
            take_marks(latest->marks, (struct range){latest->block, latest->block + latest->size});
    latest = NULL;
    if (!tables.early_samples)
        tables.early_samples = shadow_map(EARLY_SAMPLES * sizeof *tables.early_samples);
    if (!tables.early_samples || size > EARLY_BYTES_MAX)
        return;
    latest = early_slot(block);
    latest->has_marks = false;
    latest->size = (uint32_t)size;
    latest->block = block;
}

void samples_note_allocated(const void *block, size_t size)
{
    static uint64_t gap_bytes, draws;
    if (size < gap_bytes) {
        gap_bytes -= size;
        return;
    }
    /* An even gap could keep step with a loop, and meet only one of its sites. */
    uint64_t mean = MAX(LEAST_GAP_BYTES, account->live_bytes / GAP_SHARE);
    gap_bytes = mean / 2 + hash_mix(0, ++draws) % mean;
    draw_early((uintptr_t)block, size);
}

static void forget_early(uint64_t block)
{
    struct early_sample *sample = tables.early_samples ? early_slot(block) : NULL;
    if (!sample || sample->block != block)
        return;
    probe_lock(); /* another thread may be reading it */
    if (sample->block == block)
        sample->block = 0;
    probe_unlock();
}

static void take_last_marks(struct last_samples *samples, uint64_t block)
{
    const uint32_t edition = samples->edition;
    for (uint16_t next = *last_samples_chain(samples, block); next;) {
        struct last_sample *sample = &samples->list[next - 1];
        const struct range range = sample->range;
        uint8_t *marks = samples->marks + sample->first_mark;
        bool is_wanted = sample->block == block && sample->pid == account->pid;
        next = sample->next;
        atomic_signal_fence(memory_order_seq_cst);
        if (samples->edition != edition)
            return;
        if (is_wanted && !sample->has_marks)
            sample->has_marks = take_marks(marks, range) && samples->edition == edition;
    }
}

void samples_note_freeing(const void *block)
{
    forget_early((uintptr_t)block);
    if (ledger && ledger->last_samples.count)
        take_last_marks(&ledger->last_samples, (uintptr_t)block);
}
