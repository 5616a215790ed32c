/*
 * A process that stands by while a command runs. It kills the command's processes if mapbench is
 * killed. And should mapbench be stuck in the kernel on the command's account, as on a lock of its
 * memory, then it kills mapbench once that has been told to end or has overrun its time.
 */
#pragma once

#include <sys/types.h>

/* `command` leads a process group. `patience_seconds` is 0 for no limit. Returns -1 on failure. */
pid_t guard_start(pid_t command, double patience_seconds);

/* Accepts 0 and -1. */
void guard_end(pid_t guard);
