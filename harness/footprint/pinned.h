/*
 * Pages that only their mappings keep in memory, and that the kernel's sums for a process leave
 * out: locked pages of files, and private hugetlb pages. They are counted afresh at each reading.
 */
#pragma once

#include "footprint/ram_devices.h"
#include "process/proc.h"

struct pinned {
    struct table files; /* the pages of each that have been counted */
    uint64_t locked_bytes, hugetlb_bytes;
};

struct pinned pinned_new(void);
void pinned_free(struct pinned *pinned); /* the sums stay */

/* False if the process may not be read. */
bool pinned_add(struct pinned *pinned, struct ram_devices *devices, pid_t tid,
                const struct resident *resident);

/* The most that the process can add. */
static inline uint64_t pinned_ceiling(const struct resident *resident)
{
    return MIN(resident->locked_bytes, resident->file_bytes) + resident->hugetlb_bytes;
}
