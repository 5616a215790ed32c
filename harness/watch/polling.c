#include "watch/polling.h"

static void note_process(struct tracer *tracer, pid_t pid, const char *program)
{
    struct tree *tree = &tracer->tree;
    struct member *member = tree_find(tree, pid);
    if (!member) {
        /* One that runs its parent's program may share its pages. */
        struct resident resident;
        proc_resident(pid, &resident);
        struct member *parent = tree_find(tree, resident.parent);
        member = tree_add(tree, pid, parent, false);
        TELL(tracer->observers, forked, tree, member);
    }
    if ((!member->began_with_exec && !member->parent) ||
        !starts_with(base_name(program), tree_program(tree, member)->name))
        tracer_begin_program(tracer, member);
    /* No trap says when these change. */
    member->files.maps_are_stale = member->files.list.count || member->resident.shared_bytes;
    member->files.descriptors_are_stale = member->frees_lazily = true;
}

void poll_tree(struct tracer *tracer, struct pids *tops, pid_t left_out)
{
    struct tree *tree = &tracer->tree;
    for (size_t i = 0; i < tops->list.count; i++) {
        pid_t pid = tops->list.items[i];
        char program[PATH_MAX];
        proc_program(pid, program);
        if (pid == left_out || !*program)
            continue;
        note_process(tracer, pid, program);
        proc_children(pid, tops);
    }
    for (size_t i = tree->members.count; i-- > 0;) {
        struct member *member = table_at(&tree->members, i);
        if (member->pid != tracer->root && !proc_resident(member->pid, &(struct resident){0}))
            tracer_end_member(tracer, member);
    }
}
