/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef __PERF_CALLCHAIN_LOG_H
#define __PERF_CALLCHAIN_LOG_H

#include <linux/types.h>

struct callchain_cursor;
struct callchain_log;
struct callchain_root;

/*
 * Every sample's call chain, written down once. A trail is one row's way
 * through the log: it stands for what callchain_append() and callchain_merge()
 * would have done to the row's tree. An empty trail is 0.
 *
 * Once one of these functions has failed, the log can only be deleted.
 */
struct callchain_log *callchain_log__new(void);
void callchain_log__delete(struct callchain_log *log);

/*
 * Gives @trail the sample's frames from number @first on. For one sample,
 * @first must not fall from call to call, nor may the cursor's frames change.
 */
int callchain_log__append(struct callchain_log *log, u64 *trail, struct callchain_cursor *cursor,
			  u64 first);
int callchain_log__end_sample(struct callchain_log *log, u64 period);

int callchain_log__merge(struct callchain_log *log, u64 *dst, u64 src);

/* Builds the trail's tree in the empty @root. */
int callchain_log__replay(struct callchain_log *log, u64 trail, struct callchain_root *root);

#endif /* __PERF_CALLCHAIN_LOG_H */
