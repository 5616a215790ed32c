/* Jobs of the worker, from their executions to their results. */
#pragma once

#include "bench/job.h"
#include "profile/raw_profile.h"
#include "results/study.h"

/* Executes the job again, and proves that it does just what the survey did. */
bool replays_repeat(const struct job *job, const struct outcome *survey, struct outcome *outcome,
                    struct error *error);

/* The same under the allocator's profiler, which dumps to `job->dump`. Free the profile always. */
bool replays_dump(const struct job *job, const struct outcome *survey, struct raw_profile *profile,
                  struct error *error);

/* Adds a result with the figures that are the same in every run. */
struct result *replays_add_result(struct study *study, const char *workload, const struct job *job,
                                  const struct outcome *survey);

/* Repeats the job, and adds the figures of that run. */
bool replays_add_run(struct study *study, struct result *result, const struct job *job,
                     const struct outcome *survey, struct error *error);

/* A survey and `runs` repeats; a pipe allows just the one execution. NULL on failure. */
struct result *replays_measure(struct study *study, const char *workload, const struct job *job,
                               uint64_t runs, struct outcome *survey, struct error *error);

void result_list_files(struct result *result, const struct file_list *list);
