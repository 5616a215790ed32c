/* Observes a process that runs already, with its descendants. It only reads what /proc says. */
#pragma once

#include "watch/watch.h"

/* Free what was watched even after a failure. */
bool attach_and_watch(pid_t pid, double seconds, const struct observers *observers,
                      struct watched *watched, struct error *error);
