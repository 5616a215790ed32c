#include "process/image.h"
#include "watch/watcher.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The pages of libraries that our copy touches before its exec. */
#define LAUNCHER_MARGIN_BYTES MIB

enum {
    LOADING_MICROSECONDS = 100, /* between looks at a root that is still in its exec */
    LOADING_LOOKS = 10000
};

struct polled {
    pid_t pid, padding;
    struct image image;
};

struct poller_state {
    struct tracking *tracking;
    struct table processes;
};

static struct polled *polled_of(const struct poller_state *state, pid_t pid)
{
    return table_find(&state->processes, &pid);
}

static void remove_process(struct poller_state *state, struct member *member)
{
    table_remove(&state->processes, polled_of(state, member->pid));
    tracking_remove(state->tracking, member);
}

/* The member whose pages it may have: its parent, unless that has ended or exec'd since; or 0. */
static pid_t find_relative(const struct poller_state *state, const struct image *image)
{
    const struct polled *parent = polled_of(state, image->parent);
    if (image->has_execd)
        return 0;
    if (parent && image_is_same(&parent->image, image))
        return parent->pid;
    for (size_t i = 0; i < state->processes.count; i++) {
        const struct polled *other = table_at(&state->processes, i);
        if (image_is_same(&other->image, image))
            return other->pid;
    }
    return 0;
}

static void add_process(struct poller_state *state, pid_t pid)
{
    struct image image;
    if (polled_of(state, pid) || image_read(pid, &image) != IMAGE_LOADED)
        return;
    pid_t relative = find_relative(state, &image);
    *(struct polled *)table_put(&state->processes, &pid) = (struct polled){pid, .image = image};
    struct member *member =
        tracking_add(state->tracking, pid, relative, relative && proc_share_memory(pid, relative));
    member->live_thread = image.live_thread;
    if (!relative)
        tracking_exec(state->tracking, member);
}

static void update_process(struct poller_state *state, struct member *member)
{
    struct tracking *tracking = state->tracking;
    struct image *known = &polled_of(state, member->pid)->image, now;
    enum image_state found = image_read(member->pid, &now);
    /* The tracer keeps its own count, as the kernel's has those that it has yet to reap. */
    struct usage *usage = tracking->tree.usage;
    usage->most_threads = MAX(usage->most_threads, member->resident.threads);
    if (found == IMAGE_NONE || now.started != known->started) {
        /* The end of a root that we started comes from wait4, with its usage. */
        if (member->pid != tracking->root || tracking->seen->is_attached)
            remove_process(state, member);
    } else if (found == IMAGE_LOADED) {
        member->live_thread = now.live_thread;
        if (now.has_execd != known->has_execd || !image_is_same(known, &now))
            tracking_exec(tracking, member);
        *known = now;
    }
}

static void add_children(struct poller_state *state, pid_t parent)
{
    struct pids children = {0};
    proc_children(parent, &children);
    array_for_each(const pid_t, child, &children.list) {
        if (*child != getpid() && (*child == state->tracking->root || !launch_has_started(*child)))
            add_process(state, *child);
    }
    array_free(HEAP_ANALYSIS, &children.list);
}

static void tick(void *context)
{
    struct poller_state *state = context;
    struct tracking *tracking = state->tracking;
    const struct table *members = &tracking->tree.members;
    for (size_t i = members->count; i-- > 0;)
        update_process(state, table_at(members, i));
    if (!tracking->seen->is_attached)
        add_children(state, getpid()); /* orphans come to us */
    for (size_t i = 0; i < members->count; i++)
        add_children(state, ((const struct member *)table_at(members, i))->pid);
}

static void note_stop(void *context, pid_t tid, int status, const struct rusage *usage)
{
    (void)tid, (void)usage;
    ((struct poller_state *)context)->tracking->seen->used_terminal |=
        WSTOPSIG(status) == SIGTTIN || WSTOPSIG(status) == SIGTTOU;
}

static void note_end(void *context, pid_t tid, const struct rusage *usage)
{
    struct poller_state *state = context;
    struct member *member = tree_find(&state->tracking->tree, tid);
    if (member) {
        tracking_note_usage(state->tracking, member, usage);
        remove_process(state, member);
    }
    add_children(state, getpid()); /* those that it leaves behind */
}

static void settle(void *context)
{
    struct tracking *tracking = ((struct poller_state *)context)->tracking;
    if (tracking->need)
        tracking_finish_reading(tracking, tracking_read(tracking, false));
}

static void kill_all(void *context)
{
    struct poller_state *state = context;
    struct tree *tree = &state->tracking->tree;
    tick(state);
    while (tree->members.count) {
        struct member *member = table_at(&tree->members, 0);
        kill(member->pid, SIGKILL);
        remove_process(state, member);
    }
}

static void prepare(const struct tracking *tracking, struct launch *launch)
{
    (void)tracking, (void)launch;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static void *start(struct tracking *tracking)
{
    struct poller_state *state = heap_new(HEAP_ANALYSIS, struct poller_state);
    *state = (struct poller_state){tracking, TABLE_OF(HEAP_ANALYSIS, struct polled, padding)};
    struct resident own;
    proc_resident(getpid(), &own);
    tracking->launcher_bytes = own.anonymous_bytes + LAUNCHER_MARGIN_BYTES;
    struct image image;
    for (int i = 0; i < LOADING_LOOKS && image_read(tracking->root, &image) == IMAGE_LOADING; i++)
        usleep(LOADING_MICROSECONDS);
    add_process(state, tracking->root);
    tick(state);
    TELL(tracking->observers, started, &tracking->gauge);
    return state;
}

static void free_state(void *context)
{
    struct poller_state *state = context;
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    table_free(&state->processes);
    heap_free(HEAP_ANALYSIS, state, sizeof *state);
}

const struct watcher poller = {
    .name = "poll",
    .prepare = prepare,
    .start = start,
    .note_stop = note_stop,
    .note_end = note_end,
    .tick = tick,
    .settle = settle,
    .kill_all = kill_all,
    .free = free_state,
};
