/* Output that appears under its name whole or not at all, even after a signal. */
#pragma once

#include "base/sink.h"
#include "base/temporary.h"

/* What an output is, and how an earlier one can be told from any other file. */
struct output_kind {
    const char *name; /* as in "it is not ..." */
    bool (*includes)(const char *path);
};

/* The rule for every name that a user gives: it is free, or empty, or holds the same kind. */
bool output_may_replace(const char *path, const struct output_kind *kind, struct error *error);

/* It must not move while it is open. */
struct output {
    FILE *file;
    struct sink sink; /* under `file` */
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
