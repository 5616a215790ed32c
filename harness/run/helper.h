/* The commands around a measurement: a build, a set-up, a preparation. */
#pragma once

#include "base/error.h"

/*
 * Runs one that must succeed. It is watched, though not measured, so that all it starts ends with
 * it, or with mapbench. `folder` may be NULL, and the timeout 0.
 */
bool helper_run(const char *name, const char *const *argv, const char *folder,
                double timeout_seconds, struct error *error);
