/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef __PERF_CALLCHAIN_LOG_H
#define __PERF_CALLCHAIN_LOG_H

#include <stdbool.h>
#include <linux/types.h>

struct callchain_cursor;
struct callchain_log;
struct callchain_root;

/*
 * Every sample's call chain, written down once. A trail is one row's way
 * through the log: it stands for what callchain_append() would have done to
 * the row's tree. An empty trail is 0.
 *
 * Once one of these functions has failed, the log can only be deleted.
 */
struct callchain_log *callchain_log__new(void);
void callchain_log__delete(struct callchain_log *log);

/*
 * Until the end of a sample, each @cursor must hold a suffix of that sample's
 * chain, and @period must stay the same. Branch counts are not kept.
 */
int callchain_log__append(struct callchain_log *log, u64 *trail, struct callchain_cursor *cursor,
			  u64 period);
void callchain_log__end_sample(struct callchain_log *log);

/* Whether the log is larger than its distinct paths justify, since chains repeat. */
bool callchain_log__is_full(const struct callchain_log *log);

/* Builds the trail's tree in the empty @root. */
int callchain_log__replay(struct callchain_log *log, u64 trail, struct callchain_root *root);

#endif /* __PERF_CALLCHAIN_LOG_H */
