/* Which samples a report shows. */
#pragma once

#include "model/dsos.h"

#define UNKNOWN_NAME "[unknown]"

/* Comma-separated names; NULL lets everything through. */
struct filter {
    const char *comms;
    const char *dsos; /* short names or paths */
};

bool filter_passes_comm(const struct filter *filter, const char *comm);
bool filter_passes_dso(const struct filter *filter, const struct dso *dso);
