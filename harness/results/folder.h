/*
 * An output folder that never lies and never loses. From folder_open to folder_commit it holds the
 * file `.incomplete`, which makes gate refuse it, and the files of the last invocation that
 * finished wait in `last-complete`. Files that no invocation wrote are left alone.
 */
#pragma once

#include "base/path.h"
#include "results/result.h"

#define RESULTS_FILE "results.json"

struct folder {
    const char *path;
    int lock, list;
    double next_checkpoint;
    struct words own; /* names that may be replaced */
};

/* Makes the folder, and returns a descriptor that keeps others out; or -1 if another mapbench has
 * it, or a file that would be replaced is somebody else's. */
int folder_lock(const char *path, struct error *error);

/* Files that the command `line` names stay where they are, because they may be its input. */
bool folder_open(struct folder *folder, const char *path, const char *const *line,
                 struct error *error);
void folder_close(struct folder *folder);

/* Call it before writing `name`, a path under the folder. It makes the parent, and gives the path.
 * It fails if a file is there that no invocation wrote. */
bool folder_claim(struct folder *folder, const char *name, struct path *path, struct error *error);

bool folder_save(struct folder *folder, const struct results *results, struct error *error);

/* Saves them marked as incomplete, unless that has been taking too much of the time. */
bool folder_checkpoint(struct folder *folder, const struct results *results, struct error *error);

/* Everything is written: the folder is complete, and the previous results go. */
bool folder_commit(struct folder *folder, struct error *error);
