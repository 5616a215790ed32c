/*
 * A stream that remembers why a write failed. stdio remembers only that one did, and by the time
 * anyone asks, errno is about something else.
 */
#pragma once

#include "base/util.h"

#include <stdio.h>

struct sink {
    int fd;
    int failure; /* the errno of the first write that failed, after which none is tried; or 0 */
};

/* The stream borrows the sink, and closing it leaves the descriptor open. */
FILE *sink_open(struct sink *sink);
