/* What every study works with: its results so far, where they go, and how jobs are executed. */
#pragma once

#include "base/choices.h"
#include "measure/command.h"
#include "measure/job.h"
#include "measure/namer.h"
#include "results/folder.h"

/* A test puts its own functions here, to make a proof fail. */
struct executor {
    bool (*job)(const struct job *job, struct outcome *outcome, struct error *error);
    bool (*command)(const struct command_job *job, struct command_outcome *outcome,
                    struct error *error);
};

struct study {
    struct results results; /* `results.folder` is NULL if there is no folder */
    struct folder folder;
    struct executor executor;
    struct namer namer;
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

/* Drops the allocators that are not installed, with a note; with `insists`, that is an error. */
bool study_keep_installed(struct choices *allocators, bool insists, struct error *error);

struct short_text installed_perf_version(void); /* such as "6.1.195", or "" */
