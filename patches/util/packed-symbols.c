// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A dso's symbols, packed until they are hit.
 *
 * They are stored in order of address, in blocks. A block has the number of
 * its symbols, and then for each the gap since the last one's end and its size.
 * That is all that a search reads. Then follow each one's flags, how many bytes
 * its name shares with the last one's, how many more it has, and those bytes.
 *
 * Where symbols overlap, the shape of the tree decides which is found. Those
 * stay objects, and the whole tree's answers for them are written down first.
 */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>
#include <linux/rbtree.h>
#include <linux/zalloc.h>
#include "debug.h"
#include "packed-symbols.h"
#include "symbol.h"
#include "varint.h"

#define SYMBOLS_PER_BLOCK	32
/* Longer names stay objects, so that a name can be unpacked on the stack. */
#define PACKED_NAME_MAX		4095
#define BLOCK_MAX_SIZE		(1 + SYMBOLS_PER_BLOCK * (5 * VARINT_MAX_SIZE + PACKED_NAME_MAX))
/* The answers are made beside the whole tree. This keeps them to 2 bytes a symbol. */
#define SYMBOLS_PER_OVERLAP	16
#define PREFETCH_DISTANCE	4096

struct block {
	u64		start;
	u8		*bytes;
};

/* From @start up to the next answer, the tree finds @sym, or nothing. */
struct answer {
	u64		start;
	struct symbol	*sym;
};

/* As an answer: the overlapping symbols have ended. */
#define NO_OVERLAP ((struct symbol *)-1UL)

struct packed_symbols {
	struct block	*blocks;
	struct answer	*answers;
	size_t		nr_blocks, nr_answers;
};

/* Goes through a tree in order, and never looks back at a symbol that it has given out. */
struct walk {
	/* No red-black tree is deeper. */
	struct rb_node	*pending[2 * 64];
	size_t		nr_pending;
};

/* The symbols of a block that is being made. */
struct batch {
	struct symbol	*syms[SYMBOLS_PER_BLOCK];
	size_t		name_lens[SYMBOLS_PER_BLOCK];
	size_t		nr;
};

struct unpacker {
	const u8	*range, *rest;
	u64		start, end, flags;
	char		name[PACKED_NAME_MAX + 1];
};

static bool failed;

bool packed_symbols__failed(void)
{
	return failed;
}

static struct symbol *symbol_at(struct rb_node *node)
{
	return rb_entry(node, struct symbol, rb_node);
}

/* A symbol without a size is found at its own address. */
static u64 reach(u64 start, u64 end)
{
	return max(end, start + 1);
}

static void walk__descend(struct walk *walk, struct rb_node *node)
{
	for (; node; node = node->rb_left) {
		walk->pending[walk->nr_pending++] = node;
		/* Cache misses are most of the cost. Symbols are often allocated in order. */
		__builtin_prefetch(node->rb_right);
		__builtin_prefetch((void *)node + PREFETCH_DISTANCE);
		__builtin_prefetch((void *)node + PREFETCH_DISTANCE + 64);
	}
}

static struct symbol *walk__take(struct walk *walk)
{
	struct rb_node *node = walk->pending[--walk->nr_pending];

	walk__descend(walk, node->rb_right);
	return symbol_at(node);
}

static bool walk__next_starts_before(const struct walk *walk, u64 addr)
{
	return walk->nr_pending && symbol_at(walk->pending[walk->nr_pending - 1])->start < addr;
}

static int answer__cmp(const void *va, const void *vb)
{
	const struct answer *a = va, *b = vb;

	return (a->start > b->start) - (a->start < b->start);
}

/* The answer can change only where one of the @nr symbols from @first on starts or ends. */
static void packed_symbols__add_answers(struct packed_symbols *packed, struct rb_root_cached *tree,
					struct symbol *first, size_t nr, u64 end)
{
	struct answer *added = packed->answers + packed->nr_answers;
	struct rb_node *node = &first->rb_node;

	for (size_t i = 0; i < nr; i++, node = rb_next(node)) {
		added[2 * i].start = symbol_at(node)->start;
		added[2 * i + 1].start = reach(symbol_at(node)->start, symbol_at(node)->end);
	}
	qsort(added, 2 * nr, sizeof(*added), answer__cmp);
	for (struct answer *answer = added; answer < added + 2 * nr; answer++)
		answer->sym = answer->start < end ? symbols__find(tree, answer->start) : NO_OVERLAP;
	packed->nr_answers += 2 * nr;
}

/* Writes down the answers. Returns how many symbols stand alone, or 0 to leave the tree. */
static size_t packed_symbols__survey(struct packed_symbols *packed, struct rb_root_cached *tree,
				     size_t max_overlaps)
{
	size_t alone = 0, room = 0;
	struct walk walk = {};

	walk__descend(&walk, tree->rb_root.rb_node);
	/* A symbol at the very last address would reach beyond it. */
	if (!walk.nr_pending || symbol_at(rb_last(&tree->rb_root))->start == ULLONG_MAX)
		return 0;

	while (walk.nr_pending) {
		struct symbol *first = walk__take(&walk);
		u64 end = reach(first->start, first->end);
		size_t nr, wanted;

		for (nr = 1; walk__next_starts_before(&walk, end); nr++) {
			struct symbol *sym = walk__take(&walk);

			end = max(end, reach(sym->start, sym->end));
			if (packed->nr_answers / 2 + nr >= max_overlaps)
				return 0;
		}
		if (nr == 1) {
			alone++;
			continue;
		}
		wanted = packed->nr_answers + 2 * nr;
		if (wanted > room) {
			struct answer *answers;

			room = wanted + wanted / 2;
			answers = realloc(packed->answers, room * sizeof(*answers));
			if (!answers)
				return 0;
			packed->answers = answers;
		}
		packed_symbols__add_answers(packed, tree, first, nr, end);
	}
	return alone;
}

static size_t common_prefix(const char *a, const char *b, size_t len)
{
	size_t same = 0;

	while (same + sizeof(u64) <= len && !memcmp(a + same, b + same, sizeof(u64)))
		same += sizeof(u64);
	while (same < len && a[same] == b[same])
		same++;
	return same;
}

/* Returns the byte after the block. */
static u8 *batch__write(const struct batch *batch, u8 *to)
{
	struct symbol *const *syms = batch->syms;

	*to++ = batch->nr;
	for (size_t i = 0; i < batch->nr; i++) {
		to = varint__put(to, i ? syms[i]->start - syms[i - 1]->end : 0);
		to = varint__put(to, syms[i]->end - syms[i]->start);
	}
	for (size_t i = 0; i < batch->nr; i++) {
		size_t len = batch->name_lens[i], same = 0;

		if (i)
			same = common_prefix(syms[i]->name, syms[i - 1]->name,
					     min(len, batch->name_lens[i - 1]));
		to = varint__put(to, syms[i]->flags | syms[i]->arch_sym << 16);
		to = varint__put(to, same);
		to = varint__put(to, len - same);
		to = mempcpy(to, syms[i]->name + same, len - same);
	}
	return to;
}

/* Without memory for the block, its symbols go back into the tree. */
static void packed_symbols__add_block(struct packed_symbols *packed, struct rb_root_cached *tree,
				      struct batch *batch, u8 *buffer)
{
	size_t size = batch__write(batch, buffer) - buffer;
	struct block block = { batch->syms[0]->start, malloc(size) };

	if (block.bytes) {
		memcpy(block.bytes, buffer, size);
		packed->blocks[packed->nr_blocks++] = block;
	}
	for (size_t i = 0; i < batch->nr; i++) {
		if (block.bytes)
			symbol__delete(batch->syms[i]);
		else
			symbols__insert(tree, batch->syms[i]);
	}
	batch->nr = 0;
}

static void packed_symbols__fill(struct packed_symbols *packed, struct rb_root_cached *tree,
				 u8 *buffer)
{
	struct batch batch = {};
	struct walk walk = {};
	u64 end = 0;

	walk__descend(&walk, tree->rb_root.rb_node);
	*tree = RB_ROOT_CACHED;
	while (walk.nr_pending) {
		struct symbol *sym = walk__take(&walk);
		/* Not namelen, which wraps. */
		size_t len = strnlen(sym->name, PACKED_NAME_MAX + 1);
		bool overlaps = sym->start < end;

		end = max(end, reach(sym->start, sym->end));
		overlaps |= walk__next_starts_before(&walk, end);
		/* The first stays too, since an empty tree means a dso without symbols. */
		if (overlaps || len > PACKED_NAME_MAX || sym->end < sym->start ||
		    !tree->rb_leftmost) {
			symbols__insert(tree, sym);
		} else {
			batch.syms[batch.nr] = sym;
			batch.name_lens[batch.nr++] = len;
		}
		if (batch.nr == SYMBOLS_PER_BLOCK || (batch.nr && !walk.nr_pending))
			packed_symbols__add_block(packed, tree, &batch, buffer);
	}
}

struct packed_symbols *packed_symbols__new(struct rb_root_cached *tree, size_t nr)
{
	struct packed_symbols *packed = zalloc(sizeof(*packed));
	size_t alone = packed ? packed_symbols__survey(packed, tree, nr / SYMBOLS_PER_OVERLAP) : 0;
	u8 *buffer = alone ? malloc(BLOCK_MAX_SIZE) : NULL;

	if (buffer)
		packed->blocks = calloc(DIV_ROUND_UP(alone, SYMBOLS_PER_BLOCK),
					sizeof(*packed->blocks));
	if (buffer && packed->blocks) {
		packed_symbols__fill(packed, tree, buffer);
	} else {
		packed_symbols__delete(packed);
		packed = NULL;
	}
	free(buffer);
	return packed;
}

void packed_symbols__delete(struct packed_symbols *packed)
{
	if (!packed)
		return;

	while (packed->nr_blocks)
		free(packed->blocks[--packed->nr_blocks].bytes);
	free(packed->blocks);
	free(packed->answers);
	free(packed);
}

static void unpacker__start(struct unpacker *unpacker, const struct block *block)
{
	unpacker->range = block->bytes + 1;
	unpacker->end = block->start;
	unpacker->rest = unpacker->range;
	for (int i = 0; i < 2 * block->bytes[0]; i++)
		varint__get(&unpacker->rest);
}

static void unpacker__next(struct unpacker *unpacker)
{
	size_t same, rest;

	unpacker->start = unpacker->end + varint__get(&unpacker->range);
	unpacker->end = unpacker->start + varint__get(&unpacker->range);
	unpacker->flags = varint__get(&unpacker->rest);
	same = varint__get(&unpacker->rest);
	rest = varint__get(&unpacker->rest);
	memcpy(unpacker->name + same, unpacker->rest, rest);
	unpacker->name[same + rest] = '\0';
	unpacker->rest += rest;
}

static struct symbol *unpacker__insert(struct unpacker *unpacker, struct rb_root_cached *tree)
{
	struct symbol *sym = symbol__new(unpacker->start, unpacker->end - unpacker->start, 0, 0,
					 unpacker->name);

	if (!sym) {
		pr_err("Not enough memory for the symbol %s\n", unpacker->name);
		failed = true;
		return NULL;
	}
	sym->flags = (u16)unpacker->flags;
	sym->arch_sym = unpacker->flags >> 16;
	symbols__insert(tree, sym);
	return sym;
}

/* How many of the sorted items start at or before @addr. Each has its start as its first member. */
static size_t count_up_to(const void *items, size_t nr, size_t size, u64 addr)
{
	size_t low = 0;

	while (low < nr) {
		size_t middle = low + (nr - low) / 2;

		if (*(const u64 *)(items + middle * size) <= addr)
			low = middle + 1;
		else
			nr = middle;
	}
	return low;
}

static bool block__covers(const struct block *block, u64 addr)
{
	const u8 *range = block->bytes + 1;
	u64 end = block->start;

	for (int i = 0; i < block->bytes[0]; i++) {
		u64 start = end + varint__get(&range);

		end = start + varint__get(&range);
		if (addr < reach(start, end))
			return addr >= start;
	}
	return false;
}

struct symbol *packed_symbols__find(struct packed_symbols *packed, struct rb_root_cached *tree,
				    u64 addr)
{
	size_t nr = count_up_to(packed->answers, packed->nr_answers, sizeof(struct answer), addr);
	struct unpacker unpacker;
	struct symbol *sym;

	if (nr && packed->answers[nr - 1].sym != NO_OVERLAP)
		return packed->answers[nr - 1].sym;

	sym = symbols__find(tree, addr);
	if (sym)
		return sym;

	nr = count_up_to(packed->blocks, packed->nr_blocks, sizeof(struct block), addr);
	if (!nr || !block__covers(&packed->blocks[nr - 1], addr))
		return NULL;

	unpacker__start(&unpacker, &packed->blocks[nr - 1]);
	do {
		unpacker__next(&unpacker);
	} while (addr >= reach(unpacker.start, unpacker.end));
	return unpacker__insert(&unpacker, tree);
}

void packed_symbols__unpack(struct packed_symbols *packed, struct rb_root_cached *tree)
{
	struct unpacker unpacker;

	for (; packed->nr_blocks; packed->nr_blocks--) {
		struct block *block = &packed->blocks[packed->nr_blocks - 1];

		unpacker__start(&unpacker, block);
		for (int i = 0; i < block->bytes[0]; i++) {
			unpacker__next(&unpacker);
			if (!symbols__find(tree, unpacker.start) &&
			    !unpacker__insert(&unpacker, tree))
				return;
		}
		free(block->bytes);
	}
}
