/*
 * A scratch checkout of the git repository around the working folder. It is a clone that borrows
 * the objects, so that not even the repository's list of worktrees changes.
 */
#pragma once

#include "base/path.h"
#include "base/temporary.h"
#include "base/words.h"

struct worktree {
    struct temporary scratch;
    struct path original;     /* the user's checkout */
    struct path root, folder; /* the second is the working folder's counterpart */
};

/* It must not move. Remove it even after a failure. */
bool worktree_create(struct worktree *worktree, struct error *error);
void worktree_remove(struct worktree *worktree);

/* Leaves nothing of an earlier revision's build. */
bool worktree_check_out(const struct worktree *worktree, const char *commit, struct error *error);

/* Through sh, in `folder`. */
bool worktree_build(const struct worktree *worktree, const char *command, struct error *error);

/* Adds a word of a command. A full path to code in the user's checkout becomes the revision's own;
 * one to data stays, so that every revision gets the same input. */
void worktree_add_word(const struct worktree *worktree, struct words *words, const char *word);
