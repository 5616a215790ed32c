/* Runs a program as far as main, without needing its symbols. For glibc on x86-64. */
#pragma once

#include "process/launch.h"
#include "process/proc.h"

/* Returns the stopped process, which launch_finish ends, or -1. */
pid_t run_to_main(const char *path, struct error *error);
