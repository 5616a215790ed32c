#include "bench/history.h"

#include "base/random.h"
#include "base/text.h"

#include <inttypes.h>

static const char *const paths[] = {"/a", "/b", "/c", "/d", "[heap]", "//anon"};
static const char *const comms[] = {"make", "sh", "cc1", "as"};

struct maker {
    struct random random;
    uint64_t page_bytes, pages, longest_map;
    int32_t tids, pid_of[HISTORY_TIDS];
};

static uint64_t pick(struct maker *maker, uint64_t bound)
{
    return random_below(&maker->random, bound);
}

static int32_t pick_task(struct maker *maker)
{
    return (int32_t)pick(maker, (uint64_t)maker->tids);
}

static void make_fork(struct maker *maker, struct event *event)
{
    int32_t child = pick_task(maker);
    event->kind = EVENT_FORK;
    event->fork = (struct fork_event){event->pid, event->tid, pick(maker, 6) == 0};
    if (pick(maker, 3))
        event->pid = pick(maker, 20) ? HISTORY_FIRST_TID + child : event->tid;
    event->tid = HISTORY_FIRST_TID + child;
    maker->pid_of[child] = event->pid;
}

static void make_mmap(struct maker *maker, struct event *event, uint64_t page)
{
    uint64_t room = MIN(maker->pages - page, maker->longest_map);
    event->kind = EVENT_MMAP;
    event->mmap = (struct mmap_event){.start = HISTORY_START + page * maker->page_bytes};
    event->mmap.length = (1 + pick(maker, 1 + pick(maker, room))) * maker->page_bytes;
    event->mmap.pgoff = pick(maker, 9) * maker->page_bytes;
    event->mmap.prot = pick(maker, 4) ? MMAP_EXEC : 0;
    event->mmap.path = paths[pick(maker, LENGTH(paths))];
}

/* Few tids, so that reuse and events after an exit are common. Now and then a pid is just wrong. */
static struct event make_event(struct maker *maker)
{
    int32_t task = pick_task(maker);
    struct event event = {.kind = EVENT_SAMPLE,
                          .mode = CPUMODE_USER,
                          .tid = HISTORY_FIRST_TID + task,
                          .pid = pick(maker, 40) ? maker->pid_of[task]
                                                 : HISTORY_FIRST_TID + pick_task(maker)};
    uint64_t kind = pick(maker, maker->longest_map == 1 ? 400 : 24),
             page = pick(maker, maker->pages);
    if (kind < 3) {
        make_fork(maker, &event);
    } else if (kind < 5) {
        event.kind = EVENT_EXIT;
    } else if (kind < 6) {
        event.kind = EVENT_COMM;
        event.comm = (struct comm_event){comms[page % LENGTH(comms)], pick(maker, 2)};
    } else if (kind % 2) {
        make_mmap(maker, &event, page);
    } else {
        uint64_t within[] = {0, maker->page_bytes - 1, pick(maker, maker->page_bytes)};
        event.sample.ip =
            HISTORY_START + page * maker->page_bytes + within[pick(maker, LENGTH(within))];
    }
    return event;
}

void history_make(struct history *history, uint64_t seed)
{
    /* Some have pages that overflow 32 bits; some have many small maps in few processes. */
    bool is_crowded = seed % 10 == 9;
    struct maker maker = {.random = {seed},
                          .page_bytes = seed % 3 == 2 ? GIB : 4 * KIB,
                          .pages = is_crowded ? HISTORY_PAGES : MIN(8 + seed, 48),
                          .longest_map = is_crowded ? 1 : HISTORY_PAGES,
                          .tids = is_crowded ? 2 : (int32_t)MIN(2 + seed / 4, HISTORY_TIDS)};
    for (int32_t task = 0; task < HISTORY_TIDS; task++)
        maker.pid_of[task] = HISTORY_FIRST_TID + task;
    history->page_bytes = maker.page_bytes;
    history->count = is_crowded ? HISTORY_EVENTS : MIN(100 + 10 * seed, HISTORY_EVENTS);
    for (size_t i = 0; i < history->count; i++)
        history->events[i] = make_event(&maker);
}

struct event_text history_describe(const struct event *event)
{
    struct event_text line;
    const struct mmap_event *mmap = &event->mmap;
    char *text = line.text;
    text_format(text, sizeof line.text, "%" PRId32 "/%" PRId32 " ", event->pid, event->tid);
    if (event->kind == EVENT_FORK)
        text_append(text, sizeof line.text, "is forked by %" PRId32 "/%" PRId32 "%s",
                    event->fork.parent_pid, event->fork.parent_tid,
                    event->fork.flagged ? ", flagged FORK_EXEC" : "");
    else if (event->kind == EVENT_MMAP)
        text_append(text, sizeof line.text,
                    "maps 0x%" PRIx64 "-0x%" PRIx64 " to %s+0x%" PRIx64 "%s", mmap->start,
                    mmap->start + mmap->length, mmap->path, mmap->pgoff,
                    mmap->prot ? "" : ", not executable");
    else if (event->kind == EVENT_COMM)
        text_append(text, sizeof line.text, "%s %s", event->comm.exec ? "execs" : "is renamed",
                    event->comm.name);
    else if (event->kind == EVENT_EXIT)
        text_append(text, sizeof line.text, "exits");
    else
        text_append(text, sizeof line.text, "is sampled at 0x%" PRIx64, event->sample.ip);
    return line;
}
