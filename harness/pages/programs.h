/* The code that live processes have mapped, for unwinding their stacks and naming their data. */
#pragma once

#include "pages/generated_code.h"
#include "pages/owners.h"
#include "profile/raw_profile.h"
#include "replay/user_stacks.h"

#include <sys/types.h>

/* It must not move. */
struct programs {
    struct machine machine;
    struct rule_cache rules;
    struct located_frames frames;
    ARRAY(uint64_t) addresses;
    struct table layouts;
    struct generated_code generated;
};

void programs_init(struct programs *programs);
void programs_free(struct programs *programs);

/* Takes in what the process mapped before its events were watched. */
void programs_look_at(struct programs *programs, pid_t pid);

/* An interpreter's own frames, innermost first. They replace its native ones. */
struct outer_frames {
    uint32_t depth;
    uint64_t boundary; /* in the innermost of those, or 0 */
    uint64_t frames[JOURNAL_DEPTH];
};

/* The stack's owner, of which the caller gets one reference. */
uint32_t programs_unwind(struct programs *programs, const struct thread *thread,
                         const struct attr *attr, const struct user_state *user,
                         const struct outer_frames *outer, struct owners *owners);

/* A writable segment of a binary, in one process. */
struct data_range {
    uint64_t start, end;
    uint64_t place; /* of its start, as a frame would have it */
};

struct data_ranges {
    ARRAY(struct data_range) list;
};

void programs_find_data(struct programs *programs, pid_t pid, struct data_ranges *ranges);

/* Gives the profile the modules that frames and places lie in. */
void programs_list_modules(const struct programs *programs, struct raw_profile *profile);
