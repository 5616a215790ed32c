/*
 * A scratch checkout of the git repository around the working folder. It is a clone that borrows
 * the objects, so that not even the repository's list of worktrees changes.
 */
#pragma once

#include "base/output.h"
#include "base/path.h"
#include "base/words.h"

struct worktree {
    struct temporary scratch;
    struct path root, folder; /* the second is the working folder's counterpart */
};

/* Adds full commit ids, oldest first, from "A,B,..." or "A..B"; a range follows first parents. */
bool worktree_list_commits(const char *revisions, struct words *commits, struct error *error);

/* It must not move. Remove it even after a failure. */
bool worktree_create(struct worktree *worktree, struct error *error);
void worktree_remove(struct worktree *worktree);

/* Leaves nothing of an earlier revision's build. */
bool worktree_check_out(const struct worktree *worktree, const char *commit, struct error *error);

/* Through sh, in `folder`. */
bool worktree_build(const struct worktree *worktree, const char *command, struct error *error);

/* The first line of a commit's message; "" on failure. */
struct path worktree_subject(const char *commit);
