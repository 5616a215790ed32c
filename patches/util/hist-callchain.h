/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef __PERF_HIST_CALLCHAIN_H
#define __PERF_HIST_CALLCHAIN_H

#include <stdbool.h>
#include <linux/types.h>

struct callchain_cursor;
struct hist_entry;

/*
 * With symbol_conf.log_callchains, an entry starts out with is_logged set, and
 * with only a trail in its hists' log. A failure is kept in callchain_error.
 */
int hist_entry__log_callchain(struct hist_entry *he, struct callchain_cursor *cursor, u64 period);

/* Gives a logged entry its whole tree, for good. */
int hist_entry__leave_log(struct hist_entry *he);

/* Gives a logged entry the part of its tree that reaches @min_hits. Returns whether it has one. */
bool hist_entry__replay_shown(struct hist_entry *he, u64 min_hits);

#endif /* __PERF_HIST_CALLCHAIN_H */
