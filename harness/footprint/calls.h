/* What each trapped system call means for the footprint. The calling task is stopped. */
#pragma once

#include "footprint/gauge.h"
#include "process/traps.h"

/* Whether the calling process should stop at its closes, from before this call on. */
bool call_needs_closes(const struct gauge *gauge, const struct trap *trap);

/* The call as it affects this process: a lower break is an unmapping, most closes are nothing. */
struct trap call_resolve(struct gauge *gauge, struct member *member, pid_t tid, struct trap trap);

/* The most that it can give back. */
struct levels call_release(struct gauge *gauge, struct member *member, pid_t tid,
                           const struct trap *trap);

/* Whether it will change what processes share, so that no reading adds up until it is done. */
bool call_unsettles(const struct gauge *gauge, const struct member *member,
                    const struct trap *trap);

/* Just before the task goes on with it. Returns whether call_note_end has to follow. */
bool call_note_start(struct gauge *gauge, struct member *member, struct trap *trap);
void call_note_end(struct gauge *gauge, struct member *member, pid_t tid, const struct trap *trap,
                   int64_t result);
