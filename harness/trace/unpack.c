#include "trace/unpack.h"

#include "base/notice.h"
#include "trace/reader.h"

#include <sys/stat.h>
#include <unistd.h>

bool trace_is_pipe(const char *path)
{
    struct stat status;
    int failure = same_text(path, "-") ? fstat(STDIN_FILENO, &status) : stat(path, &status);
    return !failure && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

bool trace_needs_unpacking(const char *path, bool *needs, struct error *error)
{
    *needs = same_text(path, "-") || trace_is_pipe(path);
    if (*needs)
        return true;
    struct reader *reader = reader_open(path, ORDER_OF_FILE, error);
    if (!reader)
        return false;
    *needs =
        source_plain_fd(reader_source(reader)) < 0 && !reader_header(reader)->is_directory_format;
    reader_close(reader);
    return true;
}

bool trace_unpack(const char *path, int fd, bool *is_cut, struct error *error)
{
    struct source *source = source_open(path, error);
    bool copied = source && source_copy(source, fd, error);
    *is_cut = copied && source_fault(source);
    if (*is_cut)
        warn("%s: %s", path, source_fault(source));
    if (!copied)
        error_prefix(error, path);
    source_close(source);
    return copied;
}
