/* Output that appears under its name whole or not at all, even after a signal. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdio.h>

/* A file or folder that is removed unless its owner keeps it. All zero is unused. */
struct temporary {
    char path[PATH_MAX];
    struct temporary *next;
};

bool temporary_make_folder(struct temporary *folder, const char *parent, struct error *error);
void temporary_remove(struct temporary *temporary);

/* Safe in a signal handler. */
void temporary_remove_all(void);

struct output {
    FILE *file;
    char path[PATH_MAX];
    struct temporary temporary;
};

bool output_open(struct output *output, const char *path, struct error *error);

/* For a name in a shared folder: replaces a symbolic link rather than follow it. */
bool output_open_unlinked(struct output *output, const char *path, struct error *error);

/* Checks every write so far. Afterwards the bytes can be read back from `temporary.path`. */
bool output_flush(struct output *output, struct error *error);

/* Flushes, then renames into place. The output is closed whatever the result. */
bool output_commit(struct output *output, struct error *error);

/* Does nothing to a committed or zeroed output. */
void output_abandon(struct output *output);
