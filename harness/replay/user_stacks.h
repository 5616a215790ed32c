/* User frames that are not in a sample's call chain: in a copy of its stack, or in its branches. */
#pragma once

#include "replay/chains.h"
#include "unwind/rule_cache.h"

/* Appends the frames that unwinding finds, and says how that ended. */
enum stack_end user_stack_unwind(const struct user_state *user, const struct attr *attr,
                                 struct rule_cache *rules, const struct machine *machine,
                                 const struct thread *thread, struct located_frames *frames);

/* Appends the calls of an LBR call stack, which holds only the latest few. */
void user_stack_from_branches(struct cursor branches, const struct machine *machine,
                              const struct thread *thread, struct located_frames *frames);

/* By the trace's own word, or else by the registers that it holds. */
enum architecture architecture_of(const char *name, const struct attr *attr);
