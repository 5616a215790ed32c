// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The call graph of a histogram entry, whether it is built as samples come or from the log. */
#include <errno.h>
#include <stdlib.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>
#include "callchain.h"
#include "callchain-log.h"
#include "debug.h"
#include "hist.h"
#include "hist-callchain.h"
#include "symbol_conf.h"

static int hists__note_error(struct hists *hists, int err)
{
	if (err && !hists->callchain_error) {
		pr_err("Not enough memory for the call graphs\n");
		hists->callchain_error = err;
	}
	return err;
}

int hist_entry__log_callchain(struct hist_entry *he, struct callchain_cursor *cursor, u64 first)
{
	struct hists *hists = he->hists;

	if (!hists->callchain_log)
		hists->callchain_log = callchain_log__new();
	if (!cursor || !hists->callchain_log || hists->callchain_error)
		return hists__note_error(hists, -ENOMEM);

	he->logged_depth = max_t(u64, he->logged_depth, cursor->nr - first);
	return hists__note_error(hists, callchain_log__append(hists->callchain_log,
							      &he->trail, cursor, first));
}

int hists__end_logged_sample(struct hists *hists, u64 period)
{
	if (!hists->callchain_log || hists->callchain_error)
		return hists->callchain_error;

	return hists__note_error(hists, callchain_log__end_sample(hists->callchain_log, period));
}

int hist_entry__merge_logged_callchain(struct hist_entry *dst, struct hist_entry *src)
{
	return hists__note_error(dst->hists, callchain_log__merge(dst->hists->callchain_log,
								  &dst->trail, src->trail));
}

u64 hist_entry__callchain_depth(const struct hist_entry *he)
{
	return he->is_logged ? he->logged_depth : he->callchain->max_depth;
}

void hist_entry__free_callchain(struct hist_entry *he)
{
	if (he->callchain)
		free_callchain(he->callchain);
	if (he->is_logged)
		zfree(&he->callchain);
	he->sorted_chain = RB_ROOT;
}

static int hist_entry__replay_callchain(struct hist_entry *he)
{
	he->callchain = zalloc(sizeof(*he->callchain));
	if (!he->callchain)
		return -ENOMEM;

	callchain_init(he->callchain);
	return callchain_log__replay(he->hists->callchain_log, he->trail, he->callchain);
}

void hist_entry__sort_callchain(struct hist_entry *he, u64 min_hits)
{
	u64 hits = symbol_conf.cumulate_callchain ? he->stat_acc.period : he->stat.period;

	if (he->is_logged) {
		/* An earlier tree was pruned to an earlier limit. */
		hist_entry__free_callchain(he);
		if (!he->trail || hits < min_hits || he->hists->callchain_error)
			return;

		if (hists__note_error(he->hists, hist_entry__replay_callchain(he))) {
			hist_entry__free_callchain(he);
			return;
		}
		/* The limit of a fractal graph is relative to each node. */
		if (callchain_param.mode != CHAIN_GRAPH_REL)
			callchain_node__prune(&he->callchain->node, min_hits);
	}
	callchain_param.sort(&he->sorted_chain, he->callchain, min_hits, &callchain_param);
}
