/* Plain copies of traces that are compressed, or can be read only once. */
#pragma once

#include "base/error.h"

bool trace_is_pipe(const char *path);

/* Finds out whether the trace is a pipe or compressed as a whole. Fails if it is no trace. */
bool trace_needs_unpacking(const char *path, bool *needs, struct error *error);

/* Decompresses, or drains, the trace into `fd`. Damaged compression draws a warning. */
bool trace_unpack(const char *path, int fd, bool *is_cut, struct error *error);
