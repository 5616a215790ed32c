/* Hands the ledger to processes that cannot open its path: in a container, or as another user. */
#pragma once

#include "process/tree.h"

/* A socket, or -1; then such processes go uncounted. */
int handover_open(const char *ledger_path);

/* Answers those of the tree's members that have asked, and nobody else. */
void handover_serve(int listener, int ledger_fd, const struct tree *tree);
