/* What git says of the history around the working folder. Commits go by their full ids. */
#pragma once

#include "base/path.h"
#include "base/words.h"

#define GIT(...) ((const char *[]){"git", __VA_ARGS__, NULL})

/*
 * Adds the commits of "A,B,...", "A..B" or "A...B", oldest first. A range starts at the merge base,
 * and follows first parents unless it `enters_merges`.
 */
bool commits_list(const char *revisions, bool enters_merges, struct words *commits,
                  struct error *error);

/* Adds those that lead to `bad` but to none of `good`. The first halves them best. */
bool commits_suspected(const char *bad, const struct words *good, struct words *suspects,
                       struct error *error);

/* The first line of its message, and its first parent; "" on failure. */
struct path commit_subject(const char *commit);
struct path commit_parent(const char *commit);
