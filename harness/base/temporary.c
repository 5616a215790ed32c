#include "base/temporary.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX ".mapbench-temporary."

static struct temporary *volatile temporaries;

static int open_to_lock(const char *path)
{
    return open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

/* False if the name has gone, or has passed to another file, since the descriptor was opened. */
static bool is_own_and_named(int fd, const char *path)
{
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && lstat(path, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino && opened.st_uid == geteuid();
}

void temporary_clear_abandoned(const char *parent)
{
    DIR *folder = opendir(parent);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (!starts_with(entry->d_name, PREFIX))
            continue;
        struct path path = path_of("%s/%s", parent, entry->d_name);
        int fd = open_to_lock(path.text);
        if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 && is_own_and_named(fd, path.text))
            file_remove_tree(path.text);
        file_close(fd);
    }
    closedir(folder);
}

/* Thousands of files may go into one folder, so it is not searched again for each. */
static void clear_once(const char *parent)
{
    static struct path cleared;
    if (!same_text(parent, cleared.text))
        temporary_clear_abandoned(parent);
    cleared = path_of("%s", parent);
}

static bool make(struct temporary *temporary, const char *parent, bool is_folder)
{
    clear_once(parent);
    char *path = temporary->path;
    for (;;) {
        errno = ENAMETOOLONG;
        int fd = -1;
        if (!text_format(path, sizeof temporary->path, "%s/" PREFIX "XXXXXX", parent) ||
            (is_folder ? !mkdtemp(path) : (fd = mkostemp(path, O_CLOEXEC)) < 0))
            break;
        if (is_folder && (fd = open_to_lock(path)) < 0 && errno != ENOENT)
            break;
        /* Where locks do not work, nothing is ever taken for abandoned. */
        flock(fd, LOCK_EX);
        if (access(path, F_OK) == 0 || errno != ENOENT) {
            temporary->fd = fd;
            temporary->next = temporaries;
            temporaries = temporary;
            return true;
        }
        file_close(fd); /* another mapbench cleared it before it was locked */
    }
    *path = '\0';
    return false;
}

bool temporary_make_folder(struct temporary *folder, const char *parent, struct error *error)
{
    return make(folder, parent, true) ||
           fail_input(error, "cannot write in %s: %s", parent, strerror(errno));
}

bool temporary_make_file(struct temporary *file, const char *parent)
{
    return make(file, parent, false);
}

static void release(struct temporary *temporary)
{
    struct temporary *volatile *link = &temporaries;
    while (*link && *link != temporary)
        link = &(*link)->next;
    if (*link)
        *link = temporary->next;
    temporary->path[0] = '\0';
    close(temporary->fd);
}

bool temporary_keep_as(struct temporary *temporary, const char *path)
{
    if (rename(temporary->path, path) != 0)
        return false;
    release(temporary);
    return true;
}

void temporary_remove(struct temporary *temporary)
{
    if (!temporary->path[0])
        return;
    file_remove_tree(temporary->path);
    release(temporary);
}

void temporary_remove_all(void)
{
    for (struct temporary *temporary = temporaries; temporary; temporary = temporary->next)
        file_remove_tree(temporary->path);
}
