#include "base/output.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static struct temporary *volatile temporaries;

static void track(struct temporary *temporary)
{
    temporary->next = temporaries;
    temporaries = temporary;
}

static void untrack(struct temporary *temporary)
{
    struct temporary *volatile *link = &temporaries;
    while (*link && *link != temporary)
        link = &(*link)->next;
    if (*link)
        *link = temporary->next;
    temporary->path[0] = '\0';
}

bool temporary_make_folder(struct temporary *folder, const char *parent, struct error *error)
{
    text_format(folder->path, sizeof folder->path, "%s/.mapbench.XXXXXX", parent);
    if (!mkdtemp(folder->path)) {
        folder->path[0] = '\0';
        return fail_input(error, "cannot write in %s: %s", parent, strerror(errno));
    }
    track(folder);
    return true;
}

void temporary_remove(struct temporary *temporary)
{
    if (temporary->path[0])
        file_remove_tree(temporary->path);
    untrack(temporary);
}

void temporary_remove_all(void)
{
    for (struct temporary *temporary = temporaries; temporary; temporary = temporary->next)
        file_remove_tree(temporary->path);
}

static bool fail_to_write(struct output *output, struct error *error)
{
    error_set(error, ERROR_INPUT, "cannot write %s: %s", output->path, strerror(errno));
    output_abandon(output);
    return false;
}

bool output_open_unlinked(struct output *output, const char *path, struct error *error)
{
    *output = (struct output){0};
    /* The rename would replace a device such as /dev/null with a file. */
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return fail_input(error, "cannot write %s: it is not a regular file", path);

    if (!text_format(output->path, sizeof output->path, "%s", path))
        return fail_input(error, "cannot write %s: the path is too long", path);

    struct temporary *temporary = &output->temporary;
    text_format(temporary->path, sizeof temporary->path, "%s.part.XXXXXX", output->path);
    int fd = mkostemp(temporary->path, O_CLOEXEC);
    if (fd < 0) {
        temporary->path[0] = '\0';
        return fail_to_write(output, error);
    }
    track(temporary);
    mode_t mask = umask(0);
    umask(mask);
    fchmod(fd, 0666 & ~mask);
    output->file = fdopen(fd, "w");
    if (!output->file) {
        close(fd);
        return fail_to_write(output, error);
    }
    return true;
}

bool output_open(struct output *output, const char *path, struct error *error)
{
    char target[PATH_MAX];
    struct stat status;
    bool is_link = lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
    if (is_link && !realpath(path, target))
        return fail_input(error, "cannot write %s: it is a link to no regular file", path);
    return output_open_unlinked(output, is_link ? target : path, error);
}

bool output_flush(struct output *output, struct error *error)
{
    return (fflush(output->file) == 0 && !ferror(output->file)) || fail_to_write(output, error);
}

bool output_commit(struct output *output, struct error *error)
{
    if (!output_flush(output, error))
        return false;
    FILE *file = output->file;
    output->file = NULL;
    if (fclose(file) != 0 || rename(output->temporary.path, output->path) != 0)
        return fail_to_write(output, error);
    untrack(&output->temporary);
    return true;
}

void output_abandon(struct output *output)
{
    if (output->file)
        fclose(output->file);
    output->file = NULL;
    temporary_remove(&output->temporary);
}
