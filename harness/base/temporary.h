/*
 * A file or folder that is removed unless its owner keeps it. The owner holds a lock on it, which
 * the kernel releases even after SIGKILL. So the next temporary that is made in the same folder can
 * tell what was abandoned there, and clears it.
 */
#pragma once

#include "base/error.h"

#include <limits.h>

/* It must not move while in use. All zero is unused. */
struct temporary {
    char path[PATH_MAX];
    int fd; /* holds the lock; a file's is open for writing */
    struct temporary *next;
};

bool temporary_make_folder(struct temporary *folder, const char *parent, struct error *error);

/* These two set errno on failure. */
bool temporary_make_file(struct temporary *file, const char *parent);
bool temporary_keep_as(struct temporary *temporary, const char *path);

void temporary_remove(struct temporary *temporary);

/* Safe in a signal handler. */
void temporary_remove_all(void);

/* Removes this user's temporaries in the folder whose owners have died. */
void temporary_clear_abandoned(const char *parent);
