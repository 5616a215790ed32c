#include "process/image.h"

#include "process/proc.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

enum {
    FORKED_WITHOUT_EXEC = 0x40, /* the kernel's PF_FORKNOEXEC */
    HIDDEN_ADDRESS = 1
};

/* A process lives on after its first thread has ended. Returns 0 if none is left. */
static pid_t find_live_thread(pid_t pid, struct task_stat *stat)
{
    struct pids threads = {0};
    pid_t found = 0;
    proc_threads(pid, &threads);
    array_for_each(const pid_t, tid, &threads.list) {
        if (!found && proc_stat(*tid, stat) && stat->state != 'Z' && stat->state != 'X')
            found = *tid;
    }
    array_free(HEAP_ANALYSIS, &threads.list);
    return found;
}

enum image_state image_read(pid_t pid, struct image *image)
{
    struct task_stat leader, before, after;
    *image = (struct image){0};
    if (!proc_stat(pid, &leader))
        return IMAGE_NONE;
    before = leader;
    pid_t tid = leader.state == 'Z' || leader.state == 'X' ? find_live_thread(pid, &before) : pid;
    if (!tid)
        return IMAGE_NONE;
    *image = (struct image){leader.started, leader.parent, tid,
                            .has_execd = !(leader.flags & FORKED_WITHOUT_EXEC)};
    memcpy(image->name, leader.name, sizeof image->name);
    /* The program may lie on a file system that the command serves, so that is not asked. */
    struct statx program;
    bool is_readable =
        statx(AT_FDCWD, proc_path(tid, "exe").text, AT_STATX_DONT_SYNC, STATX_INO, &program) == 0;
    /* An exec sets the start of the code last, so all between two equal ones is of one image. */
    if (!before.code_start || !proc_stat(tid, &after) || after.code_start != before.code_start ||
        after.environment_end != before.environment_end || after.flags != before.flags)
        return IMAGE_LOADING;
    if (is_readable && before.code_start != HIDDEN_ADDRESS) {
        image->device = makedev(program.stx_dev_major, program.stx_dev_minor);
        image->inode = program.stx_ino;
        image->code_start = before.code_start;
        image->environment_end = before.environment_end;
    }
    return IMAGE_LOADED;
}

bool image_is_same(const struct image *a, const struct image *b)
{
    if (!a->code_start || !b->code_start)
        return same_text(a->name, b->name);
    return a->device == b->device && a->inode == b->inode && a->code_start == b->code_start &&
           a->environment_end == b->environment_end;
}
