// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Random tables of symbols: the packed one must answer as the plain tree does. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>
#include <linux/rbtree.h>
#include "debug.h"
#include "packed-symbols.h"
#include "symbol.h"
#include "tests.h"

#define TABLES		300
#define MAX_SYMBOLS	400
#define SPACING		8

/* Around the longest that is packed, and where namelen wraps. */
static const int long_names[] = { 4094, 4095, 4096, 65535, 65536, 65540, 69631 };
static char name[70000];

static void draw_name(void)
{
	int len = random() % 200 ? random() % 40 : long_names[random() % ARRAY_SIZE(long_names)];

	memset(name, 'a', len);
	for (int i = len - min_t(int, len, random() % 8); i < len; i++)
		name[i] = 1 + random() % 255;
	name[len] = '\0';
}

/* One in @rarity symbols is too long for its place, or has no place of its own. */
static int fill(struct rb_root_cached trees[2], u64 base, int nr, int rarity)
{
	int stride = random() % 2 ? 1 : 401;

	for (int i = 0; i < nr; i++) {
		u64 start = base + i * stride % nr * SPACING, len = random() % (SPACING + 1);
		u8 binding = random() % 3, type = random() % 3, arch_sym = random();

		if (random() % rarity == 0)
			len = random() % (5 * SPACING);
		if (random() % rarity == 0)
			start = base + random() % (nr * SPACING);
		draw_name();
		for (int side = 0; side < 2; side++) {
			struct symbol *sym = symbol__new(start, len, binding, type, name);

			TEST_ASSERT_VAL("No memory for a symbol", sym);
			sym->arch_sym = arch_sym;
			symbols__insert(&trees[side], sym);
		}
	}
	return TEST_OK;
}

static bool same_symbol(const struct symbol *a, const struct symbol *b)
{
	if (!a || !b)
		return a == b;

	return a->start == b->start && a->end == b->end && a->flags == b->flags &&
	       a->arch_sym == b->arch_sym && a->namelen == b->namelen && !strcmp(a->name, b->name);
}

static int compare(struct rb_root_cached trees[2], struct packed_symbols *packed, u64 base, int nr)
{
	struct rb_node *a, *b;

	/* A few, so that unpacking meets both kinds of symbol. */
	for (int i = 0; i < nr; i++) {
		u64 addr = base + random() % ((nr + 6) * SPACING) - SPACING;
		struct symbol *sym = packed_symbols__find(packed, &trees[1], addr);

		TEST_ASSERT_VAL("Another symbol", same_symbol(symbols__find(&trees[0], addr), sym));
		TEST_ASSERT_VAL("A second copy",
				packed_symbols__find(packed, &trees[1], addr) == sym);
	}

	packed_symbols__unpack(packed, &trees[1]);
	for (a = rb_first_cached(&trees[0]), b = rb_first_cached(&trees[1]); a && b;
	     a = rb_next(a), b = rb_next(b))
		TEST_ASSERT_VAL("Another symbol is unpacked",
				same_symbol(rb_entry(a, struct symbol, rb_node),
					    rb_entry(b, struct symbol, rb_node)));
	TEST_ASSERT_VAL("Another number of symbols", !a && !b);
	return TEST_OK;
}

static int test__packed_symbols(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	int nr_packed = 0, ret = TEST_OK;

	for (int seed = 1; seed <= TABLES && ret == TEST_OK; seed++) {
		struct rb_root_cached trees[2] = { RB_ROOT_CACHED, RB_ROOT_CACHED };
		struct packed_symbols *packed;
		u64 base;
		int nr;

		srandom(seed);
		nr = 1 + random() % MAX_SYMBOLS;
		base = seed % 3 ? (u64)(seed % 3 - 1) << 40 : ULLONG_MAX - nr * SPACING;
		ret = fill(trees, base, nr, 4 << random() % 8);
		/* Overstated, so that tables with many overlaps are packed too. */
		packed = packed_symbols__new(&trees[1], 16 * nr);
		if (packed && ret == TEST_OK) {
			nr_packed++;
			ret = compare(trees, packed, base, nr);
		}
		packed_symbols__delete(packed);
		symbols__delete(&trees[0]);
		symbols__delete(&trees[1]);
	}
	return nr_packed > TABLES / 2 ? ret : TEST_FAIL;
}

DEFINE_SUITE("Packed symbols", packed_symbols);
