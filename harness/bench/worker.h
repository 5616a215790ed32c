/* The inside of a job's execution. */
#pragma once

#include "bench/job.h"

/* Call it once in a process, with a zeroed outcome. A failure goes in that too. */
void worker_measure(const struct job *job, struct outcome *outcome);
