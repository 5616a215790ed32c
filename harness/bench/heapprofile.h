/* HEAPPROFILE=PREFIX mapbench replay: one gperftools dump, at the peak. */
#pragma once

#include "bench/job.h"

/* The prefix, or "". */
struct path heapprofile_prefix(void);

/* Writes PREFIX.0001.heap, with PREFIX.pb.gz and PREFIX.folded beside it, in a run of its own. */
bool heapprofile_take(const struct job *job, const struct outcome *survey, const char *prefix,
                      struct error *error);
