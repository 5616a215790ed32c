#include "base/sink.h"

#include "base/file.h"
#include "base/heap.h"

#include <errno.h>
#include <unistd.h>

static ssize_t write_to(void *cookie, const char *bytes, size_t size)
{
    struct sink *sink = cookie;
    if (!sink->failure && !file_write_all(sink->fd, bytes, size))
        sink->failure = errno;
    return sink->failure ? 0 : (ssize_t)size;
}

static int seek_in(void *cookie, off64_t *offset, int whence)
{
    const struct sink *sink = cookie;
    *offset = lseek(sink->fd, *offset, whence);
    return *offset < 0 ? -1 : 0;
}

FILE *sink_open(struct sink *sink)
{
    return heap_checked(
        fopencookie(sink, "w", (cookie_io_functions_t){.write = write_to, .seek = seek_in}));
}
