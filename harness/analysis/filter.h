/* Which samples a report shows. */
#pragma once

#include "base/words.h"
#include "model/dsos.h"

#define UNKNOWN_NAME "[unknown]"

/* An empty list lets everything through. */
struct filter {
    struct words comms;
    struct words dsos; /* short names or paths */
};

bool filter_passes_comm(const struct filter *filter, const char *comm);
bool filter_passes_dso(const struct filter *filter, const struct dso *dso);
