/* RSS is highest just before memory is given back, which is too brief a moment to sample. */
#pragma once

/*
 * From now on this process and its descendants stop for their tracer before a large munmap or
 * madvise. Without a tracer that has PTRACE_O_TRACESECCOMP, those calls would fail. Where seccomp
 * is forbidden, nothing changes.
 */
void releases_trap(void);
