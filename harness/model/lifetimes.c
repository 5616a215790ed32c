#include "model/lifetimes.h"

struct tid_value {
    uint64_t key;
    uint64_t value;
};

struct lifetimes lifetimes_new(void)
{
    struct table table = TABLE_OF(HEAP_THREADS, struct tid_value, value);
    return (struct lifetimes){.exited = table, .last_named = table};
}

void lifetimes_finish(struct lifetimes *lifetimes)
{
    table_free(&lifetimes->exited);
}

void lifetimes_free(struct lifetimes *lifetimes)
{
    table_free(&lifetimes->exited);
    table_free(&lifetimes->last_named);
}

size_t event_named_tasks(const struct event *event, int32_t tids[NAMED_TASKS_MAX])
{
    size_t count = 0;
    switch (event->kind) {
    case EVENT_FORK:
        tids[count++] = event->fork.parent_tid;
        tids[count++] = event->fork.parent_pid;
        break;
    case EVENT_SAMPLE:
    case EVENT_MMAP:
    case EVENT_COMM:
    case EVENT_EXIT:
    case EVENT_DEFERRED_CALLCHAIN:
        tids[count++] = event->tid;
        break;
    default:
        return 0;
    }
    /* A new thread finds its maps through the leader. */
    if (event->pid != event->tid)
        tids[count++] = event->pid;
    return count;
}

static uint64_t word_key(int32_t tid)
{
    return (uint32_t)tid / 64;
}

static uint64_t bit_of(int32_t tid)
{
    return (uint64_t)1 << (uint32_t)tid % 64;
}

void lifetimes_note(struct lifetimes *lifetimes, const struct event *event)
{
    int32_t tids[NAMED_TASKS_MAX];
    lifetimes->events++;
    for (size_t i = event_named_tasks(event, tids); i-- > 0;) {
        const struct tid_value *word =
            table_find(&lifetimes->exited, &(uint64_t){word_key(tids[i])});
        if (word && word->value & bit_of(tids[i])) {
            struct tid_value *last =
                table_put(&lifetimes->last_named, &(uint64_t){(uint32_t)tids[i]});
            last->value = lifetimes->events;
        }
    }
    if (event->kind == EVENT_EXIT || event->kind == EVENT_FORK) {
        struct tid_value *word = table_put(&lifetimes->exited, &(uint64_t){word_key(event->tid)});
        word->value &= ~bit_of(event->tid);
        word->value |= event->kind == EVENT_EXIT ? bit_of(event->tid) : 0;
    }
}

uint64_t lifetimes_last_named(const struct lifetimes *lifetimes, int32_t tid)
{
    const struct tid_value *last = table_find(&lifetimes->last_named, &(uint64_t){(uint32_t)tid});
    return last ? last->value : 0;
}
