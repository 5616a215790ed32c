/* The bytes of one input: a file or a pipe, plain or compressed as a whole with zstd or gzip. */
#pragma once

#include "base/error.h"

struct source;

/* "-" is standard input. */
struct source *source_open(const char *path, struct error *error);
void source_close(struct source *source);

/* Reads on. Fewer than `size` bytes means the end, or a fault. */
size_t source_read(struct source *source, void *to, size_t size);

/* Why reading stopped before the true end, or NULL. */
const char *source_fault(const struct source *source);

/* Offsets count decompressed bytes. Going back in a pipe is a fault; past the end reads nothing. */
void source_seek(struct source *source, uint64_t offset);

/* Whether there are at least `size` bytes. Moves the position. */
bool source_reaches(struct source *source, uint64_t size);

/* Whether the bytes come only once, so that opening the path again would not start over. */
bool source_is_pipe(const struct source *source);

/* A descriptor whose offsets are the source's, or -1 if the bytes cannot be fetched again. */
int source_plain_fd(const struct source *source);

/* Makes a pipe seekable by copying it to a nameless file. `head` is what has been read so far. */
bool source_spool(struct source *source, const void *head, size_t head_size, struct error *error);

/* Copies the rest of the decompressed bytes to `fd`. */
bool source_copy(struct source *source, int fd, struct error *error);

/* XXH64 of the bytes as stored; for a pipe, of those read so far. */
uint64_t source_hash(struct source *source);
