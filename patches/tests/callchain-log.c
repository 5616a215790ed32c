// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Random call chains: a trail must replay to the tree that appending them gives. */
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>
#include "callchain.h"
#include "callchain-log.h"
#include "debug.h"
#include "dso.h"
#include "map.h"
#include "symbol.h"
#include "tests.h"

#define LOGS		30
#define ROWS		5
#define SYMBOLS		6
#define MAPS		3
#define MAX_DEPTH	24
#define MAX_SAMPLES	1500

/* The last of each is NULL. */
static struct symbol *syms[SYMBOLS + 1];
static struct map *maps[MAPS + 1];
static const char * const srclines[] = { "a.c:1", "a.c:2", NULL };

static bool same_frames(struct callchain_node *a, struct callchain_node *b)
{
	struct callchain_list *x, *y = list_first_entry(&b->val, struct callchain_list, list);

	list_for_each_entry(x, &a->val, list) {
		if (x->ip != y->ip || x->ms.sym != y->ms.sym || x->srcline != y->srcline ||
		    !RC_CHK_EQUAL(x->ms.map, y->ms.map))
			return false;
		y = list_next_entry(y, list);
	}
	return true;
}

static bool same_tree(struct callchain_node *a, struct callchain_node *b)
{
	struct rb_node *x = rb_first(&a->rb_root_in), *y = rb_first(&b->rb_root_in);

	if (a->val_nr != b->val_nr || a->hit != b->hit || a->children_hit != b->children_hit ||
	    a->count != b->count || a->children_count != b->children_count || !same_frames(a, b))
		return false;

	for (; x && y; x = rb_next(x), y = rb_next(y)) {
		if (!same_tree(rb_entry(x, struct callchain_node, rb_node_in),
			       rb_entry(y, struct callchain_node, rb_node_in)))
			return false;
	}
	return !x && !y;
}

static u64 draw_number(void)
{
	return ((u64)random() << 33 ^ random()) >> random() % 64;
}

static int draw_chain(struct callchain_cursor *cursor, int depth)
{
	callchain_cursor_reset(cursor);
	while (depth--) {
		struct map_symbol ms = {
			.map = maps[random() % ARRAY_SIZE(maps)],
			.sym = syms[random() % ARRAY_SIZE(syms)],
		};

		if (callchain_cursor_append(cursor, draw_number(), &ms, false, NULL, 0, 0, 0,
					    srclines[random() % ARRAY_SIZE(srclines)]))
			return TEST_FAIL;
	}
	callchain_cursor_commit(cursor);
	return TEST_OK;
}

static int check_replay(struct callchain_log *log, struct callchain_cursor *cursor)
{
	struct callchain_root plain[ROWS] = {};
	u64 trails[ROWS] = {};
	int err = 0;

	for (int row = 0; row < ROWS; row++)
		callchain_init(&plain[row]);

	for (int samples = random() % MAX_SAMPLES; !err && samples; samples--) {
		u64 period = draw_number();

		err = draw_chain(cursor, random() % MAX_DEPTH);
		for (; !err && callchain_cursor_current(cursor); callchain_cursor_advance(cursor)) {
			int row = random() % (3 * ROWS);
			struct callchain_cursor suffix;

			callchain_cursor_snapshot(&suffix, cursor);
			if (row < ROWS)
				err = callchain_log__append(log, &trails[row], &suffix, period) ?:
				      callchain_append(&plain[row], &suffix, period);
		}
		callchain_log__end_sample(log);
	}

	for (int row = 0; row < ROWS; row++) {
		struct callchain_root replayed = {};

		callchain_init(&replayed);
		err = err || callchain_log__replay(log, trails[row], &replayed) ||
		      replayed.max_depth != plain[row].max_depth ||
		      !same_tree(&replayed.node, &plain[row].node);
		free_callchain(&replayed);
		free_callchain(&plain[row]);
	}
	return err ? TEST_FAIL : TEST_OK;
}

/* Each sample is one of @paths chains. Returns whether the log filled up. */
static bool fills_up(struct callchain_cursor *cursor, int paths)
{
	struct callchain_log *log = callchain_log__new();
	bool is_full = !log;
	u64 trail = 0;

	for (int i = 0; !is_full && i < 50000; i++) {
		struct map_symbol ms = {};

		callchain_cursor_reset(cursor);
		is_full = callchain_cursor_append(cursor, i % paths, &ms, false, NULL, 0, 0, 0,
						  NULL) ||
			  callchain_log__append(log, &trail, cursor, 1) ||
			  callchain_log__is_full(log);
		callchain_log__end_sample(log);
	}
	callchain_log__delete(log);
	return is_full;
}

static int test__callchain_log(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	struct callchain_cursor *cursor = get_tls_callchain_cursor();
	struct callchain_param saved_param = callchain_param;
	bool saved_use = symbol_conf.use_callchain;
	int ret = TEST_OK;

	TEST_ASSERT_VAL("No cursor", cursor);
	TEST_ASSERT_VAL("Repeats do not fill the log", fills_up(cursor, 100));
	TEST_ASSERT_VAL("Distinct paths fill the log", !fills_up(cursor, 20000));

	for (int i = 0; i < SYMBOLS; i++) {
		syms[i] = symbol__new(i / 2 * 16, 16, 0, 0, i % 3 ? "one" : "other");
		TEST_ASSERT_VAL("No symbol", syms[i]);
		symbol__set_inlined(syms[i], i % 2);
	}
	for (int i = 0; i < MAPS; i++) {
		struct dso *dso = dso__new("test");

		maps[i] = dso ? map__new2(i << 12, dso) : NULL;
		dso__put(dso);
		TEST_ASSERT_VAL("No map", maps[i]);
	}

	symbol_conf.use_callchain = true;
	for (int seed = 1; seed <= LOGS && ret == TEST_OK; seed++) {
		struct callchain_log *log = callchain_log__new();

		srandom(seed);
		callchain_param.key = seed % 3;
		ret = log ? check_replay(log, cursor) : TEST_FAIL;
		callchain_log__delete(log);
	}
	symbol_conf.use_callchain = saved_use;
	callchain_param = saved_param;

	callchain_cursor_reset(cursor);
	for (int i = 0; i < SYMBOLS; i++)
		symbol__delete(syms[i]);
	for (int i = 0; i < MAPS; i++)
		map__put(maps[i]);
	return ret;
}

DEFINE_SUITE("Call chain log", callchain_log);
