#include "base/output.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool output_may_replace(const char *path, const struct output_kind *kind, struct error *error)
{
    struct stat status;
    return stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size ||
           kind->includes(path) ||
           fail_input(
               error,
               "%s is not %s, so it is not replaced; choose another name, or remove it first", path,
               kind->name);
}

static bool fail_to_write(struct output *output, int cause, struct error *error)
{
    error_set(error, ERROR_INPUT, "cannot write %s: %s", output->path, strerror(cause));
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

    if (!temporary_make_file(&output->temporary, path_parent(path).text))
        return fail_to_write(output, errno, error);
    mode_t mask = umask(0);
    umask(mask);
    output->sink.fd = output->temporary.fd;
    fchmod(output->sink.fd, 0666 & ~mask);
    output->file = sink_open(&output->sink);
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
    fflush(output->file);
    return !output->sink.failure || fail_to_write(output, output->sink.failure, error);
}

bool output_commit(struct output *output, struct error *error)
{
    if (!output_flush(output, error))
        return false;
    fclose(output->file);
    output->file = NULL;
    /* NFS tells of a full disk only at a close. The lock stays with the first descriptor. */
    return (close(dup(output->sink.fd)) == 0 &&
            temporary_keep_as(&output->temporary, output->path)) ||
           fail_to_write(output, errno, error);
}

void output_abandon(struct output *output)
{
    if (output->file)
        fclose(output->file);
    output->file = NULL;
    temporary_remove(&output->temporary);
}
