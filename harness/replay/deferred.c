#include "replay/deferred.h"

#include "replay/chains.h"

struct deferred deferred_new(void)
{
    return (struct deferred){TABLE_OF(HEAP_READER, struct visit_samples, pid)};
}

void deferred_forget(struct deferred *deferred, struct visit_samples *visit)
{
    array_free(HEAP_READER, &visit->list);
    array_free(HEAP_READER, &visit->chains);
    table_remove(&deferred->by_tid, visit);
}

void deferred_free(struct deferred *deferred)
{
    while (deferred->by_tid.count)
        deferred_forget(deferred, table_at(&deferred->by_tid, 0));
    table_free(&deferred->by_tid);
}

void deferred_hold(struct deferred *deferred, const struct sample *sample, struct cursor chain,
                   uint64_t cookie)
{
    struct visit_samples *visit = table_put(&deferred->by_tid, &sample->thread->tid);
    visit->pid = sample->thread->pid;
    visit->cookie = cookie;
    *array_push(HEAP_READER, &visit->list) =
        (struct held_sample){*sample, visit->chains.count, chain.left};
    memcpy(array_extend(HEAP_READER, &visit->chains, chain.left), chain.at, chain.left);
}

struct visit_samples *deferred_completed_by(const struct deferred *deferred,
                                            const struct event *event)
{
    struct visit_samples *visit = table_find(&deferred->by_tid, &event->tid);
    return visit && visit->cookie == event->deferred.cookie ? visit : NULL;
}

struct visit_samples *deferred_abandoned_by(const struct deferred *deferred,
                                            const struct event *event)
{
    struct visit_samples *visit = table_find(&deferred->by_tid, &event->tid), *parents;
    uint64_t cookie;
    switch (event->kind) {
    case EVENT_SAMPLE:
        return visit && chain_is_deferred(event->sample.callchain, &cookie) &&
                       cookie != visit->cookie
                   ? visit
                   : NULL;
    case EVENT_EXIT:
        return visit;
    case EVENT_FORK: /* it replaces a thread of the child's tid, and a leftover of the parent's */
        parents = table_find(&deferred->by_tid, &event->fork.parent_tid);
        return parents && parents->pid != event->fork.parent_pid ? parents : visit;
    default:
        return NULL;
    }
}
