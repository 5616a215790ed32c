// SPDX-License-Identifier: GPL-2.0 OR MIT
/* When a histogram entry's call chains go to the log, and when they become a tree. */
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

static int hist_entry__replay(struct hist_entry *he)
{
	struct hists *hists = he->hists;
	int err = -ENOMEM;

	if (!hists->callchain_error)
		he->callchain = zalloc(sizeof(*he->callchain));
	if (he->callchain) {
		callchain_init(he->callchain);
		err = callchain_log__replay(hists->callchain_log, he->trail, he->callchain);
	}
	if (err)
		hist_entry__free_callchain(he);
	return hists__note_error(hists, err);
}

int hist_entry__leave_log(struct hist_entry *he)
{
	if (!he->is_logged)
		return 0;

	hist_entry__free_callchain(he);
	if (hist_entry__replay(he))
		return -ENOMEM;

	he->is_logged = false;
	return 0;
}

int hist_entry__log_callchain(struct hist_entry *he, struct callchain_cursor *cursor, u64 period)
{
	struct hists *hists = he->hists;

	if (!hists->callchain_log)
		hists->callchain_log = callchain_log__new();
	if (!cursor || !hists->callchain_log || hists->callchain_error)
		return hists__note_error(hists, -ENOMEM);

	/* A first chain is always smaller in the log. */
	if (he->trail && callchain_log__is_full(hists->callchain_log))
		return hist_entry__leave_log(he) ?: callchain_append(he->callchain, cursor, period);

	he->logged_depth = max_t(u64, he->logged_depth, cursor->nr);
	return hists__note_error(hists, callchain_log__append(hists->callchain_log,
							      &he->trail, cursor, period));
}

bool hist_entry__replay_shown(struct hist_entry *he, u64 min_hits)
{
	u64 hits = symbol_conf.cumulate_callchain ? he->stat_acc.period : he->stat.period;

	/* An earlier tree was pruned to an earlier limit. */
	hist_entry__free_callchain(he);
	if (!he->trail || hits < min_hits || hist_entry__replay(he))
		return false;

	callchain_node__prune(&he->callchain->node, min_hits);
	return true;
}
