#include "process/descriptors.h"

#include "base/file.h"
#include "process/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static struct rlimit given_limit; /* all zero until it is raised */

static bool describe(int folder, const char *name, int fd, struct descriptor *descriptor)
{
    struct statx found;
    if (statx(folder, name, AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
              STATX_TYPE | STATX_INO | STATX_NLINK | STATX_BLOCKS | STATX_BTIME, &found) != 0)
        return false;
    *descriptor = (struct descriptor){fd,
                                      found.stx_mode,
                                      makedev(found.stx_dev_major, found.stx_dev_minor),
                                      found.stx_ino,
                                      found.stx_blocks * S_BLKSIZE,
                                      .is_nameless = !found.stx_nlink};
    descriptor->is_dev_zero =
        S_ISCHR(found.stx_mode) && found.stx_rdev_major == 1 && found.stx_rdev_minor == 5;
    if (found.stx_mask & STATX_BTIME)
        descriptor->born = (struct timespec){found.stx_btime.tv_sec, found.stx_btime.tv_nsec};
    return true;
}

bool descriptor_read(pid_t tid, int fd, struct descriptor *descriptor)
{
    return fd >= 0 && describe(AT_FDCWD, proc_descriptor_path(tid, fd).text, fd, descriptor);
}

bool descriptor_read_own(int fd, struct descriptor *descriptor)
{
    return fd >= 0 && describe(fd, "", fd, descriptor);
}

bool descriptor_is_writable(pid_t tid, int fd)
{
    struct stat link;
    return lstat(proc_descriptor_path(tid, fd).text, &link) == 0 && link.st_mode & S_IWUSR;
}

int descriptor_open_handle(pid_t tid, const struct descriptor *descriptor)
{
    struct descriptor found;
    int handle = open(proc_descriptor_path(tid, descriptor->fd).text, O_PATH | O_CLOEXEC);
    if (!descriptor_read_own(handle, &found) || descriptor_is_same(&found, descriptor))
        return handle;
    file_close(handle);
    errno = ENOENT;
    return -1;
}

bool descriptors_can_be_read(pid_t tid)
{
    char target;
    return readlink(proc_path(tid, "exe").text, &target, 1) > 0 || errno != EACCES;
}

void descriptors_visit(pid_t tid, descriptor_visitor *visit, void *context)
{
    DIR *folder = opendir(proc_path(tid, "fd").text);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct descriptor descriptor;
        if (*entry->d_name != '.' && describe(dirfd(folder), entry->d_name,
                                              (int)strtol(entry->d_name, NULL, 10), &descriptor))
            visit(&descriptor, context);
    }
    closedir(folder);
}

uint64_t descriptors_raise_limit(void)
{
    if (!given_limit.rlim_max && getrlimit(RLIMIT_NOFILE, &given_limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){given_limit.rlim_max, given_limit.rlim_max});
    return given_limit.rlim_max;
}

void descriptors_restore_limit(void)
{
    if (given_limit.rlim_max)
        setrlimit(RLIMIT_NOFILE, &given_limit);
}
