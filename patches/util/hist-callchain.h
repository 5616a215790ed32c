/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef __PERF_HIST_CALLCHAIN_H
#define __PERF_HIST_CALLCHAIN_H

#include <linux/types.h>

struct callchain_cursor;
struct hist_entry;
struct hists;

/*
 * With symbol_conf.log_callchains, an entry has only a trail in its hists' log,
 * until its call graph is sorted and found worth showing. The first three
 * functions are for that case alone.
 */
int hist_entry__log_callchain(struct hist_entry *he, struct callchain_cursor *cursor, u64 first);
int hists__end_logged_sample(struct hists *hists, u64 period);
int hist_entry__merge_logged_callchain(struct hist_entry *dst, struct hist_entry *src);

/* Fills sorted_chain. A failure is kept in the hists' callchain_error. */
void hist_entry__sort_callchain(struct hist_entry *he, u64 min_hits);

u64 hist_entry__callchain_depth(const struct hist_entry *he);
void hist_entry__free_callchain(struct hist_entry *he);

#endif /* __PERF_HIST_CALLCHAIN_H */
