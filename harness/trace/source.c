#include "trace/source.h"

#include "base/file.h"
#include "base/heap.h"
#include "base/text.h"
#include "trace/format.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>
#include <zlib.h>
#include <zstd.h>

enum {
    INPUT_SIZE = 16384,
    MAGIC_SIZE = 4
};

enum codec {
    CODEC_NONE,
    CODEC_ZSTD,
    CODEC_GZIP
};

struct source {
    int fd;
    bool is_pipe;
    bool seekable;
    uint64_t stored_offset; /* in the file */
    uint64_t offset;        /* after decompression */
    char fault[128];
    XXH64_state_t pipe_hash;

    enum codec codec;
    ZSTD_DStream *zstd;
    z_stream gzip;
    bool in_frame;

    /* Stored bytes that are read but not yet used. */
    size_t input_at, input_end;
    unsigned char input[INPUT_SIZE];
};

static size_t read_stored(struct source *source, void *to, size_t size)
{
    ssize_t got;
    do
        got = source->seekable ? pread(source->fd, to, size, (off_t)source->stored_offset)
                               : read(source->fd, to, size);
    while (got < 0 && errno == EINTR);
    if (got < 0) {
        text_format(source->fault, sizeof source->fault, "read error: %s", strerror(errno));
        return 0;
    }
    if (!source->seekable)
        XXH64_update(&source->pipe_hash, to, (size_t)got);
    source->stored_offset += (size_t)got;
    return (size_t)got;
}

static size_t read_plain(struct source *source, void *to, size_t size)
{
    if (source->input_at == source->input_end)
        return read_stored(source, to, size);
    size = MIN(size, source->input_end - source->input_at);
    memcpy(to, source->input + source->input_at, size);
    source->input_at += size;
    return size;
}

static size_t step_zstd(struct source *source, void *to, size_t size)
{
    ZSTD_inBuffer in = {source->input, source->input_end, source->input_at};
    ZSTD_outBuffer out = {to, size, 0};
    size_t result = ZSTD_decompressStream(source->zstd, &out, &in);
    if (ZSTD_isError(result))
        text_format(source->fault, sizeof source->fault, "zstd: %s", ZSTD_getErrorName(result));
    source->in_frame = result != 0;
    source->input_at = in.pos;
    return out.pos;
}

static size_t step_gzip(struct source *source, void *to, size_t size)
{
    z_stream *gzip = &source->gzip;
    uInt room = (uInt)MIN(size, MIB);
    gzip->next_in = source->input + source->input_at;
    gzip->avail_in = (uInt)(source->input_end - source->input_at);
    gzip->next_out = to;
    gzip->avail_out = room;
    int result = inflate(gzip, Z_NO_FLUSH);
    source->input_at = source->input_end - gzip->avail_in;
    source->in_frame = result != Z_STREAM_END;
    if (result == Z_STREAM_END)
        inflateReset(gzip); /* another member may follow */
    else if (result != Z_OK && result != Z_BUF_ERROR)
        text_format(source->fault, sizeof source->fault, "gzip: %s",
                    gzip->msg ? gzip->msg : "damaged data");
    return room - gzip->avail_out;
}

static size_t read_compressed(struct source *source, void *to, size_t size)
{
    while (!source->fault[0]) {
        if (source->input_at == source->input_end) {
            source->input_end = read_stored(source, source->input, INPUT_SIZE);
            source->input_at = 0;
        }
        bool starved = source->input_end == 0;
        if (starved && !source->in_frame)
            break;
        size_t got = (source->codec == CODEC_ZSTD ? step_zstd : step_gzip)(source, to, size);
        if (got)
            return got;
        if (starved && source->in_frame)
            text_format(source->fault, sizeof source->fault, "the compressed stream is cut short");
    }
    return 0;
}

size_t source_read(struct source *source, void *to, size_t size)
{
    size_t done = 0;
    for (size_t got = 1; done < size && got; done += got)
        got =
            (source->codec ? read_compressed : read_plain)(source, (char *)to + done, size - done);
    source->offset += done;
    return done;
}

static void stop_codec(struct source *source)
{
    if (source->codec == CODEC_ZSTD)
        ZSTD_freeDStream(source->zstd);
    else if (source->codec == CODEC_GZIP)
        inflateEnd(&source->gzip);
    source->codec = CODEC_NONE;
}

/* Positions the source at its first byte, behind the codec that its magic number calls for. */
static void start(struct source *source)
{
    stop_codec(source);
    source->stored_offset = source->offset = 0;
    source->input_at = source->input_end = 0;
    source->fault[0] = '\0';
    source->in_frame = false;
    for (size_t got = 1; source->input_end < MAGIC_SIZE && got; source->input_end += got)
        got =
            read_stored(source, source->input + source->input_end, INPUT_SIZE - source->input_end);

    uint32_t magic = 0;
    memcpy(&magic, source->input, MIN(source->input_end, sizeof magic));
    if (magic == ZSTD_MAGICNUMBER ||
        (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START) {
        source->zstd = heap_checked(ZSTD_createDStream());
        source->codec = CODEC_ZSTD;
    } else if ((magic & 0xffff) == 0x8b1f) {
        source->gzip = (z_stream){0};
        if (inflateInit2(&source->gzip, MAX_WBITS + 16) != Z_OK)
            heap_checked(NULL);
        source->codec = CODEC_GZIP;
    }
}

static const char *advice_for(int code)
{
    if (code == EACCES)
        return "; perf record makes its output private, so ask its owner or use sudo chown";
    return code == ENOENT ? "; check the path, or record a trace with perf record" : "";
}

struct source *source_open(const char *path, struct error *error)
{
    int fd = same_text(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                  : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0) {
        error_set(error, ERROR_INPUT, "cannot open: %s%s", strerror(errno), advice_for(errno));
        file_close(fd);
        return NULL;
    }
    if (isatty(fd)) {
        error_set(error, ERROR_INPUT, "this is a terminal; name a perf.data file or pipe one in");
        close(fd);
        return NULL;
    }
    struct source *source = heap_new(HEAP_READER, struct source);
    source->fd = fd;
    source->seekable = S_ISREG(status.st_mode);
    source->is_pipe = !source->seekable;
    XXH64_reset(&source->pipe_hash, 0);
    start(source);
    return source;
}

void source_close(struct source *source)
{
    if (!source)
        return;
    stop_codec(source);
    close(source->fd);
    heap_free(HEAP_READER, source, sizeof *source);
}

const char *source_fault(const struct source *source)
{
    return source->fault[0] ? source->fault : NULL;
}

void source_seek(struct source *source, uint64_t offset)
{
    if (source_plain_fd(source) >= 0) {
        source->stored_offset = source->offset = MIN(offset, (uint64_t)INT64_MAX / 2);
        source->input_at = source->input_end = 0;
        return;
    }
    if (offset < source->offset && source->seekable)
        start(source);
    if (offset < source->offset)
        text_format(source->fault, sizeof source->fault, "cannot go back in a pipe");
    unsigned char skipped[INPUT_SIZE];
    while (source->offset < offset &&
           source_read(source, skipped, MIN(sizeof skipped, offset - source->offset)))
        ;
}

bool source_reaches(struct source *source, uint64_t size)
{
    unsigned char last;
    if (size == 0)
        return true;
    source_seek(source, size - 1);
    return source_read(source, &last, 1) == 1;
}

bool source_is_pipe(const struct source *source)
{
    return source->is_pipe;
}

int source_plain_fd(const struct source *source)
{
    return source->seekable && source->codec == CODEC_NONE ? source->fd : -1;
}

bool source_copy(struct source *source, int fd, struct error *error)
{
    unsigned char block[4 * INPUT_SIZE];
    for (size_t size; (size = source_read(source, block, sizeof block));) {
        if (source->offset > LIMIT_SPOOL_BYTES)
            return fail_input(error, "over the limit of %s for a trace that must be copied",
                              text_bytes(LIMIT_SPOOL_BYTES).text);
        if (!file_write_all(fd, block, size))
            return fail_input(error, "cannot write a copy: %s", strerror(errno));
    }
    return true;
}

bool source_spool(struct source *source, const void *head, size_t head_size, struct error *error)
{
    int fd = file_open_scratch(error);
    if (fd < 0)
        return false;
    bool copied = (file_write_all(fd, head, head_size) ||
                   fail_input(error, "cannot write a copy: %s", strerror(errno))) &&
                  source_copy(source, fd, error);
    close(source->fd);
    stop_codec(source);
    source->fd = fd;
    source->seekable = true;
    source_seek(source, head_size);
    return copied;
}

uint64_t source_hash(struct source *source)
{
    if (source->is_pipe)
        return XXH64_digest(&source->pipe_hash);
    XXH64_state_t hash;
    XXH64_reset(&hash, 0);
    unsigned char block[4 * INPUT_SIZE];
    uint64_t offset = 0;
    for (ssize_t got; (got = file_read_at(source->fd, block, sizeof block, offset)) > 0;
         offset += (size_t)got)
        XXH64_update(&hash, block, (size_t)got);
    return XXH64_digest(&hash);
}
