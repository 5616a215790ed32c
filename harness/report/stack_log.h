/*
 * The samples' stacks between their replay and their counting, at about four bytes a frame. A long
 * log goes to a scratch file, so that a report's memory does not grow with its trace.
 */
#pragma once

#include "base/array.h"
#include "base/error.h"

#define NO_PLACE UINT32_MAX

struct logged_sample {
    uint64_t period;
    uint32_t attr, comm; /* the second is an entry of a comm log */
    int32_t pid, tid, cpu;
    uint32_t places : 24; /* that follow: the sample's own, then its frames' */
    uint32_t is_cut_short : 8;
};

/* All zero is empty. Write all of it, then read it once. */
struct stack_log {
    ARRAY(uint32_t) block;
    size_t read_at;
    bool has_file;
    int fd;
    uint64_t file_size, file_read;
    struct error error; /* the first */
};

/* Leaves it empty. */
void stack_log_free(struct stack_log *log);

void stack_log_add_sample(struct stack_log *log, const struct logged_sample *sample);

/* `address` may be NULL, where the reader can tell it. The place may be NO_PLACE only with one. */
static inline void stack_log_add_place(struct stack_log *log, uint32_t place,
                                       const uint64_t *address)
{
    uint32_t *word = log->block.items + log->block.count;
    *word = place << 1 | (address != NULL);
    if (address)
        memcpy(word + 1, address, sizeof *address);
    log->block.count += address ? 3 : 1;
}

void stack_log_rewind(struct stack_log *log);

/* False at the end, and on failure. */
bool stack_log_next_sample(struct stack_log *log, struct logged_sample *sample);

/* Returns whether it came with an address. */
static inline bool stack_log_next_place(struct stack_log *log, uint32_t *place, uint64_t *address)
{
    const uint32_t *word = log->block.items + log->read_at;
    *place = *word == UINT32_MAX ? NO_PLACE : *word >> 1;
    if (*word & 1)
        memcpy(address, word + 1, sizeof *address);
    log->read_at += *word & 1 ? 3 : 1;
    return *word & 1;
}

/* An address is logged only if it lies otherwise from its offset than the DSO's last one did. */
struct load_biases {
    ARRAY(uint64_t) by_dso;
};

static inline uint64_t *load_bias_of(struct load_biases *biases, uint32_t dso)
{
    while (biases->by_dso.count <= dso)
        *array_push(HEAP_ANALYSIS, &biases->by_dso) = 0;
    return &biases->by_dso.items[dso];
}
