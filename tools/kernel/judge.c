/*
 * judge [--limit BYTES] [--steps] -- COMMAND...
 *
 * Runs a command in a new memory cgroup of the guest. Prints its status, the most that the cgroup
 * held beyond what the kernel can reclaim, and the number of OOM kills. With --steps it looks
 * whenever the command asks, over JUDGE_FD; otherwise by a timer.
 */
#include "judge.h"

#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LOOK_MILLISECONDS = 2,
    RECLAIMED_BYTES_MIN = 1 << 20 /* to try takes long */
};

static int cgroup;
static long most_held, most_reclaimable;

static void put(const char *file, const char *text)
{
    int fd = openat(cgroup, file, O_WRONLY);
    if (fd < 0 || write(fd, text, strlen(text)) < 0)
        err(1, "%s", file);
    close(fd);
}

static long get(const char *file, const char *label)
{
    char text[8192] = "\n";
    int fd = openat(cgroup, file, O_RDONLY);
    const char *at =
        fd >= 0 && read(fd, text + 1, sizeof text - 2) > 0 ? strstr(text, label) : NULL;
    if (!at)
        errx(1, "%s has no '%s'", file, label);
    close(fd);
    return strtol(at + strlen(label), NULL, 10);
}

/* Pages given up with MADV_FREE are on the lists of files too; locked ones are on neither. */
static long reclaimable(void)
{
    return get("memory.stat", "\nactive_file ") + get("memory.stat", "\ninactive_file ") +
           get("memory.stat", "\nslab_reclaimable ");
}

/* Only an attempt shows which of those it really can drop: a page may have been written again. */
static void reclaim(void)
{
    long bytes = reclaimable();
    most_reclaimable = MAX(most_reclaimable, bytes);
    int fd = openat(cgroup, "memory.reclaim", O_WRONLY);
    if (bytes >= RECLAIMED_BYTES_MIN)
        dprintf(fd, "%ld", bytes);
    close(fd);
}

static void look(void)
{
    long before = reclaimable();
    long charged = get("memory.current", "") + get("hugetlb.2MB.current", "") +
                   get("memory.swap.current", "") - get("memory.stat", "\nswapcached ");
    long after = reclaimable(), spare = MAX(before, after);
    most_held = MAX(most_held, charged - spare);
    most_reclaimable = MAX(most_reclaimable, spare);
}

static pid_t start(char **command, int line)
{
    pid_t pid = fork();
    if (pid)
        return pid;
    put("cgroup.procs", "0");
    if (line >= 0)
        dup2(line, JUDGE_FD);
    execvp(command[0], command);
    err(127, "%s", command[0]);
}

int main(int count, char **words)
{
    char path[] = "/sys/fs/cgroup/judged-XXXXXX", byte;
    int line[2] = {-1, -1}, status, at = 1;
    if (!mkdtemp(path) || (cgroup = open(path, O_PATH | O_CLOEXEC)) < 0)
        err(1, "%s", path);
    for (; at < count && strcmp(words[at], "--") != 0; at++) {
        if (strcmp(words[at], "--limit") == 0)
            put("memory.max", words[++at]);
        else if (strcmp(words[at], "--steps") != 0 ||
                 socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line) != 0)
            errx(2, "cannot use %s", words[at]);
    }
    pid_t pid = start(words + at + 1, line[1]);
    struct pollfd news[] = {{(int)syscall(SYS_pidfd_open, pid, 0), POLLIN}, {line[0], POLLIN}};
    while (poll(news, 2, line[0] < 0 ? LOOK_MILLISECONDS : -1) >= 0 && !news[0].revents) {
        if (news[1].revents)
            reclaim();
        look();
        if (news[1].revents && (read(line[0], &byte, 1) != 1 || write(line[0], &byte, 1) != 1))
            err(1, "the command's line");
    }
    waitpid(pid, &status, 0);
    look();
    /* A peak between two looks is still in memory.peak. */
    long unseen = get("memory.peak", "") - most_reclaimable;
    printf("\n%d %ld %ld\n", status, MAX(most_held, unseen), get("memory.events", "\noom_kill "));
    put("cgroup.kill", "1");
    rmdir(path);
    return 0;
}
