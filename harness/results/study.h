/* What every study works with: its results so far, and where they go. */
#pragma once

#include "results/folder.h"

struct study {
    struct results results; /* `results.folder` is NULL if there is no folder */
    struct folder folder;
    struct words wrappers; /* patterns, beyond those of stacks/wrappers.h */
};

/* `line` is the command line. `folder` may be NULL. Close the study even after a failure. */
bool study_open(struct study *study, const char *const *line, const char *folder,
                struct error *error);
void study_close(struct study *study);

/* Call it as figures come in, so that a signal loses few. */
bool study_checkpoint(struct study *study, struct error *error);

/* Keeps what was measured before a failure, marked as incomplete. Returns whether there was any. */
bool study_save_failed(struct study *study, const struct error *cause);
