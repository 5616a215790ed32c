/*
 * A kernel small enough to know its own true footprint at every moment, as a meter's source. An
 * address space is a row of slots, each of a fixed size, and a slot is written or copied whole.
 */
#pragma once

#include "footprint/meter.h"
#include "unit.h"

#define PAGE_BYTES (4 * KIB)
#define TABLE_BYTES (16 * KIB) /* of each process */

enum {
    SLOTS = 66,
    LIBRARY_SLOTS = 12, /* of one file that all may map */
    PROCESSES_MAX = 64,
    FRAMES_MAX = SLOTS * PROCESSES_MAX + 1
};

struct frame {
    unsigned users;
    bool is_lazy; /* freed with MADV_FREE, and so no part of the footprint */
};

struct process {
    uint64_t space;
    uint64_t run_time, faults;
    unsigned frames[SLOTS]; /* 0 where it has none */
    bool has_library[LIBRARY_SLOTS];
};

struct kernel {
    struct process processes[PROCESSES_MAX];
    size_t count;
    struct frame frames[FRAMES_MAX];
    unsigned library_users[LIBRARY_SLOTS], next_frame;
    uint64_t spaces, ram_file_bytes, anonymous_bytes, lazy_bytes;
    uint64_t counts, walks; /* what the meter has cost */
};

/* From 16 KiB to 16 MiB. */
static uint64_t slot_bytes(size_t slot)
{
    return 16 * KIB << slot % 11;
}

static struct levels kernel_truth(const struct kernel *kernel)
{
    uint64_t files = 0;
    for (size_t slot = 0; slot < LIBRARY_SLOTS; slot++)
        files += kernel->library_users[slot] ? slot_bytes(slot) : 0;
    return (struct levels){kernel->anonymous_bytes - kernel->lazy_bytes + kernel->ram_file_bytes +
                               kernel->count * TABLE_BYTES,
                           kernel->anonymous_bytes + files};
}

static void set_lazy(struct kernel *kernel, struct frame *frame, size_t slot, bool is_lazy)
{
    kernel->lazy_bytes += (uint64_t)(is_lazy - frame->is_lazy) * slot_bytes(slot);
    frame->is_lazy = is_lazy;
}

static void kernel_unmap(struct kernel *kernel, struct process *process, size_t slot)
{
    struct frame *frame = &kernel->frames[process->frames[slot]];
    if (process->frames[slot] && !--frame->users) {
        set_lazy(kernel, frame, slot, false);
        kernel->anonymous_bytes -= slot_bytes(slot);
    }
    process->frames[slot] = 0;
}

/* New memory may come as a huge page, at one fault. A copy is always made page by page. */
static void kernel_write(struct kernel *kernel, struct process *process, size_t slot, bool is_huge)
{
    unsigned old = process->frames[slot];
    if (old && kernel->frames[old].users == 1) {
        set_lazy(kernel, &kernel->frames[old], slot, false);
        return;
    }
    process->faults += !old && is_huge ? 1 : slot_bytes(slot) / PAGE_BYTES;
    kernel_unmap(kernel, process, slot);
    do
        kernel->next_frame = kernel->next_frame % (FRAMES_MAX - 1) + 1;
    while (kernel->frames[kernel->next_frame].users);
    kernel->frames[process->frames[slot] = kernel->next_frame].users = 1;
    kernel->anonymous_bytes += slot_bytes(slot);
}

static void kernel_free_lazily(struct kernel *kernel, const struct process *process, size_t slot)
{
    struct frame *frame = &kernel->frames[process->frames[slot]];
    if (frame->users == 1)
        set_lazy(kernel, frame, slot, true);
}

static void kernel_map_library(struct kernel *kernel, struct process *process, size_t slot,
                               bool has)
{
    kernel->library_users[slot] += (unsigned)(has - process->has_library[slot]);
    process->has_library[slot] = has;
}

static struct process *kernel_start(struct kernel *kernel)
{
    struct process *process = &kernel->processes[kernel->count++];
    *process = (struct process){++kernel->spaces, .run_time = 1};
    return process;
}

/* The child lacks the slot `kept_back`, as with MADV_DONTFORK, and those that were freed lazily. */
static struct process *kernel_fork(struct kernel *kernel, const struct process *parent,
                                   size_t kept_back)
{
    struct process *child = kernel_start(kernel);
    for (size_t slot = 0; slot < SLOTS; slot++) {
        struct frame *frame = &kernel->frames[parent->frames[slot]];
        if (frame->users && !frame->is_lazy && slot != kept_back) {
            child->frames[slot] = parent->frames[slot];
            frame->users++;
        }
    }
    return child;
}

static void kernel_end(struct kernel *kernel, struct process *process)
{
    for (size_t slot = 0; slot < SLOTS; slot++)
        kernel_unmap(kernel, process, slot);
    for (size_t slot = 0; slot < LIBRARY_SLOTS; slot++)
        kernel_map_library(kernel, process, slot, false);
    *process = kernel->processes[--kernel->count];
}

static struct process *process_in(struct kernel *kernel, uint64_t space)
{
    struct process *process = kernel->processes;
    while (process->space != space)
        process++;
    return process;
}

static uint64_t simulated_run_time(void *kernel, uint64_t space)
{
    return process_in(kernel, space)->run_time;
}

static struct counters simulated_count(void *context, uint64_t space, bool is_alone)
{
    struct kernel *kernel = context;
    const struct process *process = process_in(kernel, space);
    struct counters counters = {.other_bytes = TABLE_BYTES, is_alone ? 0 : process->faults};
    for (size_t slot = 0; slot < SLOTS; slot++)
        counters.anonymous_bytes += process->frames[slot] ? slot_bytes(slot) : 0;
    for (size_t slot = 0; slot < LIBRARY_SLOTS; slot++)
        counters.file_bytes += process->has_library[slot] ? slot_bytes(slot) : 0;
    kernel->counts++;
    return counters;
}

static struct share simulated_walk(void *context, uint64_t space, bool is_alone)
{
    struct kernel *kernel = context;
    const struct process *process = process_in(kernel, space);
    struct share share = {.reading.footprint.parts[PART_PAGE_TABLES] = TABLE_BYTES};
    uint64_t *parts = share.reading.footprint.parts;
    for (size_t slot = 0; slot < SLOTS; slot++) {
        const struct frame *frame = &kernel->frames[process->frames[slot]];
        uint64_t bytes = frame->users ? slot_bytes(slot) / frame->users : 0;
        assert_false(is_alone && frame->users > 1);
        share.anonymous_bytes += bytes;
        parts[frame->users > 1 ? PART_INHERITED : PART_PRIVATE] += frame->is_lazy ? 0 : bytes;
    }
    share.private_bytes = parts[PART_PRIVATE];
    share.divided = (struct levels){parts[PART_INHERITED], parts[PART_INHERITED]};
    share.reading.proportional =
        (struct proportional){share.anonymous_bytes, share.anonymous_bytes};
    for (size_t slot = 0; slot < LIBRARY_SLOTS; slot++) {
        unsigned users = kernel->library_users[slot];
        uint64_t bytes = process->has_library[slot] ? slot_bytes(slot) / users : 0;
        share.reading.proportional.bytes += bytes;
        share.divided.proportional += users > 1 ? bytes : 0;
    }
    kernel->walks++;
    return share;
}

static struct footprint simulated_common(void *kernel)
{
    return (struct footprint){{[PART_SHMEM] = ((struct kernel *)kernel)->ram_file_bytes}};
}

static struct meter kernel_meter(struct kernel *kernel)
{
    return meter_new((struct meter_source){kernel, simulated_run_time, simulated_count,
                                           simulated_walk, simulated_common},
                     PAGE_BYTES);
}
