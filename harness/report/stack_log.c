#include "report/stack_log.h"

#include "base/file.h"

#include <errno.h>

enum {
    BLOCK_WORDS = 1 << 16,
    SAMPLE_WORDS = sizeof(struct logged_sample) / sizeof(uint32_t),
    PLACE_WORDS_MAX = 3
};

void stack_log_free(struct stack_log *log)
{
    array_free(HEAP_ANALYSIS, &log->block);
    if (log->has_file)
        file_close(log->fd);
    *log = (struct stack_log){0};
}

/* A block holds whole samples, behind its length. */
static void write_block(struct stack_log *log)
{
    if (!log->has_file)
        log->fd = file_open_scratch(&log->error);
    log->has_file = true;
    size_t words = log->block.count, size = words * sizeof(uint32_t);
    if (!log->error.kind && !(file_write_all(log->fd, &words, sizeof words) &&
                              file_write_all(log->fd, log->block.items, size)))
        error_set(&log->error, ERROR_INPUT, "cannot keep the call stacks in %s: %s; set TMPDIR",
                  file_temporary_folder(), strerror(errno));
    log->file_size += sizeof words + size;
    log->block.count = 0;
}

static bool read_block(struct stack_log *log)
{
    size_t words = 0;
    bool is_whole = file_read_at(log->fd, &words, sizeof words, log->file_read) == sizeof words &&
                    words <= log->block.capacity;
    size_t size = words * sizeof(uint32_t);
    is_whole = is_whole && file_read_at(log->fd, log->block.items, size,
                                        log->file_read + sizeof words) == (ssize_t)size;
    log->file_read += sizeof words + size;
    log->block.count = words;
    log->read_at = 0;
    return is_whole || fail_input(&log->error, "cannot read the call stacks back from %s",
                                  file_temporary_folder());
}

void stack_log_add_sample(struct stack_log *log, const struct logged_sample *sample)
{
    if (log->block.count >= BLOCK_WORDS)
        write_block(log);
    size_t room = PLACE_WORDS_MAX * (size_t)sample->places;
    memcpy(array_extend(HEAP_ANALYSIS, &log->block, SAMPLE_WORDS + room), sample, sizeof *sample);
    log->block.count -= room;
}

void stack_log_rewind(struct stack_log *log)
{
    if (log->has_file)
        write_block(log);
}

bool stack_log_next_sample(struct stack_log *log, struct logged_sample *sample)
{
    if (log->error.kind || (log->read_at == log->block.count &&
                            (log->file_read == log->file_size || !read_block(log))))
        return false;
    memcpy(sample, log->block.items + log->read_at, sizeof *sample);
    log->read_at += SAMPLE_WORDS;
    return true;
}
