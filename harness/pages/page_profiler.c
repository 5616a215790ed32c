#include "pages/page_profiler.h"

#include "base/clock.h"
#include "process/pagemap.h"

#include <elf.h>
#include <sys/stat.h>

#define RECLAIM_SECONDS 0.02

void page_profiler_init(struct page_profiler *profiler, struct owners *owners,
                        struct caller_source callers, bool is_attached)
{
    *profiler = (struct page_profiler){is_attached, .stops = fault_stops_new(callers)};
    programs_init(&profiler->programs);
    address_spaces_init(&profiler->spaces, owners);
}

void page_profiler_free(struct page_profiler *profiler)
{
    fault_stops_free(&profiler->stops);
    throttles_free(&profiler->throttles);
    rings_close(&profiler->rings);
    address_spaces_free(&profiler->spaces);
    programs_free(&profiler->programs);
}

/* Up to date, since a mapping may be newer than the meter's last look. */
static const struct ram_mappings *files_of(struct page_profiler *profiler, pid_t pid)
{
    struct member *member = tree_find(profiler->gauge->tree, pid);
    const struct ram_mappings *files =
        member ? &gauge_process(profiler->gauge, member)->files : NULL;
    if (files && files->is_stale)
        gauge_look_at(profiler->gauge, member);
    return files;
}

static struct toucher toucher_of(struct page_profiler *profiler, const struct thread *thread,
                                 const struct user_state *user)
{
    struct outer_frames outer;
    fault_stops_callers(&profiler->stops, profiler->gauge->tree, thread->tid, &outer);
    return (struct toucher){thread->pid, files_of(profiler, thread->pid),
                            programs_unwind(&profiler->programs, thread,
                                            profiler->rings.attrs.list.items, user, &outer,
                                            profiler->spaces.owners)};
}

static void on_fault(struct page_profiler *profiler, const struct event *event,
                     const struct thread *thread)
{
    uint64_t address = event->sample.data_address, size = fault_page_bytes(event);
    struct toucher toucher = toucher_of(profiler, thread, &event->sample.user);
    toucher.has_faulted = true;
    address_spaces_touch(&profiler->spaces, &toucher,
                         size > profiler->spaces.page_bytes ? (struct span){address & -size, size}
                                                            : (struct span){address, 1});
    owners_drop(profiler->spaces.owners, toucher.owner);
}

static void on_event(const struct event *event, void *context)
{
    struct page_profiler *profiler = context;
    const struct thread *thread = machine_apply(&profiler->programs.machine, event);
    if (event->kind == EVENT_SAMPLE && thread)
        on_fault(profiler, event, thread);
    /* A tracer tells of these itself, and knows a vfork from a fork. */
    if (!profiler->is_attached || event->pid != event->tid)
        return;
    if (event->kind == EVENT_FORK)
        address_spaces_fork(&profiler->spaces, event->fork.parent_pid, event->pid, false);
    if (event->kind == EVENT_EXIT || (event->kind == EVENT_COMM && event->comm.exec))
        address_spaces_drop(&profiler->spaces, event->pid);
}

void page_profiler_catch_up(struct page_profiler *profiler)
{
    rings_drain(&profiler->rings, on_event, profiler);
}

struct filling {
    struct page_profiler *profiler;
    struct toucher toucher;
    pid_t tid;
    bool only_private;
    uint64_t start;
};

static void fill_page(uint64_t position, uint64_t entry, void *context)
{
    struct filling *filling = context;
    struct address_spaces *spaces = &filling->profiler->spaces;
    if (!pagemap_is_private(entry) && (filling->only_private || !(entry & PAGE_IS_OF_FILE)))
        return;
    address_spaces_touch(spaces, &filling->toucher,
                         (struct span){filling->start + position * spaces->page_bytes, 1});
}

/* Charges the pages of the span that are there. */
static void fill_span(struct filling *filling, struct span span)
{
    uint64_t into_page = span.start % filling->profiler->spaces.page_bytes;
    filling->start = span.start - into_page;
    pagemap_visit(filling->tid, filling->start, span.length + into_page, fill_page, filling);
}

static void fill_region(const struct region *region, void *filling)
{
    if (region->resident_bytes)
        fill_span(filling, (struct span){region->start, region->end - region->start});
}

/* A process that runs already. What it has alone gets an owner, so that copies of it are seen. */
static void attach_to(struct page_profiler *profiler, pid_t pid)
{
    struct pids threads = {0};
    proc_threads(pid, &threads);
    array_for_each(const pid_t, tid, &threads.list) {
        if (!profiler->error.kind)
            rings_watch(&profiler->rings, *tid, &profiler->error);
    }
    array_free(HEAP_ANALYSIS, &threads.list);
    programs_look_at(&profiler->programs, pid);
    struct filling filling = {
        profiler, {pid, NULL, owners_label(profiler->spaces.owners, EARLIER_PAGES)}, pid, true};
    if (profiler->is_attached)
        proc_regions(pid, true, fill_region, &filling);
}

static void on_task_began(void *context, pid_t tid)
{
    struct page_profiler *profiler = context;
    if (!profiler->error.kind)
        throttles_add(&profiler->throttles, tid);
    fault_stops_task_began(&profiler->stops, profiler->gauge->tree, tid);
}

static void on_task_ended(void *context, pid_t tid)
{
    struct page_profiler *profiler = context;
    throttles_remove(&profiler->throttles, tid);
    fault_stops_task_ended(&profiler->stops, tid);
}

static void on_started(void *context, struct gauge *gauge)
{
    struct page_profiler *profiler = context;
    profiler->gauge = gauge;
    tree_for_each(member, gauge->tree)
        attach_to(profiler, member->pid);
    /* The rest of a ring is for other records, and for a signal that comes a little late. */
    profiler->throttles = throttles_new(profiler->rings.ring_bytes / FAULT_BYTES_MAX * 3 / 4);
}

/* The kernel takes its events away from a process that changes its user or group by an exec. */
static void on_began(void *context, struct tree *tree, struct member *member)
{
    (void)tree;
    struct page_profiler *profiler = context;
    pid_t pid = member->pid;
    if (!profiler->gauge || (proc_auxv(pid, AT_UID) == proc_auxv(pid, AT_EUID) &&
                             proc_auxv(pid, AT_GID) == proc_auxv(pid, AT_EGID)))
        return;
    attach_to(profiler, pid);
    on_task_began(profiler, pid);
}

static bool on_signalled(void *context, pid_t tid, int number)
{
    struct page_profiler *profiler = context;
    if (number != THROTTLE_SIGNAL || !throttles_renew(&profiler->throttles, tid))
        return false;
    page_profiler_catch_up(profiler);
    return true;
}

static void on_forked(void *context, struct tree *tree, struct member *child)
{
    struct page_profiler *profiler = context;
    page_profiler_catch_up(profiler);
    address_spaces_fork(&profiler->spaces, child->parent, child->pid, child->shares_parents_memory);
    fault_stops_forked(&profiler->stops, tree, child);
}

static void on_ended(void *context, struct tree *tree, struct member *member)
{
    struct page_profiler *profiler = context;
    page_profiler_catch_up(profiler);
    address_spaces_drop(&profiler->spaces, member->pid);
    fault_stops_ended(&profiler->stops, tree, member);
}

static bool on_calling(void *context, struct member *member, pid_t tid, const struct trap *trap)
{
    struct page_profiler *profiler = context;
    struct address_spaces *spaces = &profiler->spaces;
    const struct paging *paging = &trap->paging;
    struct span span = {trap->start, trap->length};
    bool releases = trap_unmaps(trap) && trap->length != UINT64_MAX;
    if (!releases && !paging->kind && trap->kind != TRAP_FORK)
        return false;
    page_profiler_catch_up(profiler);
    if (trap->kind == TRAP_FORK)
        address_spaces_prepare_fork(spaces, member->pid, tid);
    if (releases)
        address_spaces_release(spaces, member->pid, span, trap->kind == TRAP_FREE_LAZILY);
    if (trap->kind == TRAP_PUNCH)
        address_spaces_punch(spaces, files_of(profiler, member->pid), span);
    if (paging->kind == PAGING_READ)
        return !address_spaces_owns(spaces, member->pid,
                                    (struct span){paging->start, paging->length});
    return paging->kind;
}

static void fill_file(struct filling *filling, const struct paging *paging)
{
    struct page_profiler *profiler = filling->profiler;
    struct stat status;
    if (ram_files_has_descriptor(&profiler->gauge->files, filling->tid, paging->fd) &&
        stat(proc_descriptor_path(filling->tid, paging->fd).text, &status) == 0)
        address_spaces_fill_file(&profiler->spaces, (struct file_key){status.st_dev, status.st_ino},
                                 (struct span){paging->start, paging->length},
                                 filling->toucher.owner);
}

static void on_returned(void *context, struct member *member, pid_t tid, const struct trap *trap,
                        int64_t result)
{
    struct page_profiler *profiler = context;
    const struct paging *paging = &trap->paging;
    struct span span = {paging->start, paging->length};
    if (!paging->kind || result < 0 || (paging->kind == PAGING_READ && !result))
        return;
    page_profiler_catch_up(profiler);
    if (paging->kind == PAGING_MOVE) {
        if ((uint64_t)result != span.start)
            address_spaces_move(&profiler->spaces, member->pid, span, (uint64_t)result);
        return;
    }
    struct stopped_state state;
    struct user_state user = stopped_state_read(&state, tid);
    const struct thread *thread =
        threads_get(&profiler->programs.machine.threads, member->pid, tid);
    struct filling filling = {profiler, toucher_of(profiler, thread, &user), tid};
    if (paging->kind == PAGING_READ)
        address_spaces_touch(&profiler->spaces, &filling.toucher,
                             (struct span){span.start, MIN((uint64_t)result, span.length)});
    else if (paging->kind == PAGING_FILL_FILE)
        fill_file(&filling, paging);
    else if (paging->kind == PAGING_FILL_ALL)
        proc_regions(tid, true, fill_region, &filling);
    else
        fill_span(&filling,
                  (struct span){paging->kind == PAGING_FILL_NEW ? (uint64_t)result : span.start,
                                span.length});
    owners_drop(profiler->spaces.owners, filling.toucher.owner);
}

static void on_tick(void *context, struct tree *tree)
{
    (void)tree;
    struct page_profiler *profiler = context;
    page_profiler_catch_up(profiler);
    if (clock_seconds() >= profiler->next_reclaim) {
        throttles_reclaim(&profiler->throttles);
        profiler->next_reclaim = clock_seconds() + RECLAIM_SECONDS;
    }
}

static void on_read(void *context, const struct footprint *footprint, bool is_final)
{
    (void)footprint, (void)is_final;
    struct page_profiler *profiler = context;
    if (profiler->gauge)
        address_spaces_sweep(&profiler->spaces, &profiler->gauge->files);
}

struct observer page_profiler_observer(struct page_profiler *profiler)
{
    struct observer observer = {profiler, .started = on_started, .tick = on_tick, .read = on_read};
    if (profiler->is_attached)
        return observer;
    observer.began = on_began;
    observer.forked = on_forked;
    observer.ended = on_ended;
    observer.task_began = on_task_began;
    observer.task_ended = on_task_ended;
    observer.signalled = on_signalled;
    observer.calling = on_calling;
    observer.returned = on_returned;
    return observer;
}
