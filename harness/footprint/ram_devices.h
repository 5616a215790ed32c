/*
 * Which file systems keep their files in RAM. No file system is ever asked: the measured program
 * may be the one that serves it, and be stopped until we go on.
 */
#pragma once

#include "base/table.h"

#include <sys/types.h>

struct ram_devices {
    struct table known;
    uint64_t internal; /* of memfds, and of shared anonymous and SysV memory */
};

struct ram_devices ram_devices_new(void);
void ram_devices_free(struct ram_devices *devices);

/* The task is one that has a file there. */
bool ram_devices_include(struct ram_devices *devices, pid_t tid, uint64_t device);

/* For one that is mounted nowhere, as the kernel's own for huge pages are. */
void ram_devices_add(struct ram_devices *devices, uint64_t device);

/* The number of a file system that is unmounted goes to the next. */
void ram_devices_forget(struct ram_devices *devices);
