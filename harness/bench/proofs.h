/* What must hold before a figure counts. Each fails as a broken measurement, and does nothing else.
 */
#pragma once

#include "bench/job.h"
#include "replay/attribution.h"

/* The trace is whole and has samples, so that there is something to compare. */
bool prove_comparable(const char *trace, const struct outcome *survey, struct error *error);

/* A later execution of a job did just what its survey did. */
bool prove_repeatable(const char *trace, const struct outcome *survey,
                      const struct outcome *outcome, struct error *error);

/* A strategy that promises perf's attribution has kept it, and its measured executions attributed
 * samples as the compared replay did. */
bool prove_exact(const struct strategy *strategy, const struct comparison *comparison,
                 const struct outcome *survey, const struct outcome *perfs_survey,
                 struct error *error);
