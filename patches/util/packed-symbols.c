// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A dso's symbols, packed until they are hit.
 *
 * They are stored in order of address, in blocks. Each is a run of numbers:
 *
 *   the gap since the last one's end, its size, its flags, how many bytes its
 *   name shares with the last one's, and how many follow; then those bytes.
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
#define NUMBERS_PER_SYMBOL	5
/* Longer names stay objects, so that a name can be unpacked on the stack. */
#define PACKED_NAME_MAX		4095

struct block {
	u64		start;
	size_t		offset;
};

/* From @start up to the next answer, the tree finds @sym, or nothing. */
struct answer {
	u64		start;
	struct symbol	*sym;
	/* Instead, the overlapping symbols have ended. */
	bool		is_end;
};

struct packed_symbols {
	struct block	*blocks;
	struct answer	*answers;
	u8		*bytes;
	size_t		nr_symbols, nr_answers, size;
};

struct unpacker {
	const u8	*next;
	u64		start, end, flags;
	char		name[PACKED_NAME_MAX + 1];
};

static bool failed;

bool packed_symbols__failed(void)
{
	return failed;
}

/* A symbol without a size is found at its own address. */
static u64 reach(u64 start, u64 end)
{
	return max(end, start + 1);
}

static int answer__cmp(const void *va, const void *vb)
{
	const struct answer *a = va, *b = vb;

	return (a->start > b->start) - (a->start < b->start);
}

/* The answer can change only where one of the symbols starts or ends. */
static int packed_symbols__add_answers(struct packed_symbols *packed, struct rb_root_cached *tree,
				       struct symbol **syms, size_t nr, u64 end)
{
	struct answer *added = realloc(packed->answers,
				       (packed->nr_answers + 2 * nr) * sizeof(*added));

	if (!added)
		return -1;

	packed->answers = added;
	added += packed->nr_answers;
	packed->nr_answers += 2 * nr;
	for (size_t i = 0; i < 2 * nr; i++) {
		struct symbol *sym = syms[i / 2];
		u64 addr = i % 2 ? reach(sym->start, sym->end) : sym->start;

		added[i] = (struct answer){ addr, symbols__find(tree, addr), addr == end };
	}
	qsort(added, 2 * nr, sizeof(*added), answer__cmp);
	return 0;
}

static bool symbol__can_pack(const struct symbol *sym)
{
	return sym->start <= sym->end && sym->start < ULLONG_MAX &&
	       sym->namelen <= PACKED_NAME_MAX;
}

/* Sets @keep for the symbols that stay objects. The first does, so that the tree is not empty. */
static int packed_symbols__choose(struct packed_symbols *packed, struct rb_root_cached *tree,
				  struct symbol **syms, size_t nr, bool *keep)
{
	for (size_t first = 0, last; first < nr; first = last) {
		u64 end = reach(syms[first]->start, syms[first]->end);

		for (last = first + 1; last < nr && syms[last]->start < end; last++) {
			if (syms[last]->start < syms[last - 1]->start)
				return -1;
			end = max(end, reach(syms[last]->start, syms[last]->end));
		}
		if (last - first > 1) {
			memset(keep + first, true, last - first);
			if (packed_symbols__add_answers(packed, tree, syms + first, last - first,
							end))
				return -1;
		} else {
			keep[first] = !first || !symbol__can_pack(syms[first]);
			packed->nr_symbols += !keep[first];
		}
	}
	return 0;
}

/* Only finds the size while there are no bytes to write to. */
static void packed_symbols__write(struct packed_symbols *packed, struct symbol **syms, size_t nr,
				  const bool *keep)
{
	const struct symbol *last = NULL;
	size_t written = 0;

	packed->size = 0;
	for (size_t i = 0; i < nr; i++) {
		u8 head[NUMBERS_PER_SYMBOL * VARINT_MAX_SIZE], *end = head;
		const struct symbol *sym = syms[i];
		size_t same = 0, rest;

		if (keep[i])
			continue;
		if (written % SYMBOLS_PER_BLOCK == 0) {
			packed->blocks[written / SYMBOLS_PER_BLOCK] =
				(struct block){ sym->start, packed->size };
			last = NULL;
		}
		while (last && sym->name[same] && sym->name[same] == last->name[same])
			same++;
		rest = strlen(sym->name + same);

		end = varint__put(end, last ? sym->start - last->end : 0);
		end = varint__put(end, sym->end - sym->start);
		end = varint__put(end, sym->flags | sym->arch_sym << 16);
		end = varint__put(end, same);
		end = varint__put(end, rest);
		if (packed->bytes) {
			memcpy(packed->bytes + packed->size, head, end - head);
			memcpy(packed->bytes + packed->size + (end - head), sym->name + same, rest);
		}
		packed->size += end - head + rest;
		last = sym;
		written++;
	}
}

static size_t packed_symbols__nr_blocks(const struct packed_symbols *packed)
{
	return DIV_ROUND_UP(packed->nr_symbols, SYMBOLS_PER_BLOCK);
}

static int packed_symbols__fill(struct packed_symbols *packed, struct rb_root_cached *tree,
				struct symbol **syms, size_t nr, bool *keep)
{
	if (packed_symbols__choose(packed, tree, syms, nr, keep) || !packed->nr_symbols)
		return -1;

	packed->blocks = calloc(packed_symbols__nr_blocks(packed), sizeof(*packed->blocks));
	if (!packed->blocks)
		return -1;
	packed_symbols__write(packed, syms, nr, keep);
	packed->bytes = malloc(packed->size);
	if (!packed->bytes)
		return -1;
	packed_symbols__write(packed, syms, nr, keep);

	*tree = RB_ROOT_CACHED;
	for (size_t i = 0; i < nr; i++) {
		if (keep[i])
			symbols__insert(tree, syms[i]);
		else
			symbol__delete(syms[i]);
	}
	return 0;
}

struct packed_symbols *packed_symbols__new(struct rb_root_cached *tree)
{
	struct packed_symbols *packed = zalloc(sizeof(*packed));
	struct symbol **syms = NULL;
	struct rb_node *node;
	bool *keep = NULL;
	size_t nr = 0;

	for (node = rb_first_cached(tree); node; node = rb_next(node))
		nr++;
	if (packed && nr) {
		syms = calloc(nr, sizeof(struct symbol *));
		keep = calloc(nr, sizeof(*keep));
	}
	node = rb_first_cached(tree);
	for (size_t i = 0; syms && i < nr; i++, node = rb_next(node))
		syms[i] = rb_entry(node, struct symbol, rb_node);

	if (!syms || !keep || packed_symbols__fill(packed, tree, syms, nr, keep)) {
		packed_symbols__delete(packed);
		packed = NULL;
	}
	free(keep);
	free(syms);
	return packed;
}

void packed_symbols__delete(struct packed_symbols *packed)
{
	if (!packed)
		return;

	free(packed->blocks);
	free(packed->answers);
	free(packed->bytes);
	free(packed);
}

/* Returns how many symbols the block has. */
static size_t unpacker__start(struct unpacker *unpacker, const struct packed_symbols *packed,
			      size_t block)
{
	unpacker->next = packed->bytes + packed->blocks[block].offset;
	unpacker->end = packed->blocks[block].start;
	return min_t(size_t, packed->nr_symbols - block * SYMBOLS_PER_BLOCK, SYMBOLS_PER_BLOCK);
}

static void unpacker__next(struct unpacker *unpacker)
{
	size_t same, rest;

	unpacker->start = unpacker->end + varint__get(&unpacker->next);
	unpacker->end = unpacker->start + varint__get(&unpacker->next);
	unpacker->flags = varint__get(&unpacker->next);
	same = varint__get(&unpacker->next);
	rest = varint__get(&unpacker->next);
	memcpy(unpacker->name + same, unpacker->next, rest);
	unpacker->name[same + rest] = '\0';
	unpacker->next += rest;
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

struct symbol *packed_symbols__find(struct packed_symbols *packed, struct rb_root_cached *tree,
				    u64 addr)
{
	size_t nr = count_up_to(packed->answers, packed->nr_answers, sizeof(struct answer), addr);
	struct unpacker unpacker;
	struct symbol *sym;

	if (nr && !packed->answers[nr - 1].is_end)
		return packed->answers[nr - 1].sym;

	sym = symbols__find(tree, addr);
	if (sym)
		return sym;

	nr = count_up_to(packed->blocks, packed_symbols__nr_blocks(packed), sizeof(struct block),
			 addr);
	for (nr = nr ? unpacker__start(&unpacker, packed, nr - 1) : 0; nr; nr--) {
		unpacker__next(&unpacker);
		if (addr < unpacker.start)
			break;
		if (addr < reach(unpacker.start, unpacker.end))
			return unpacker__insert(&unpacker, tree);
	}
	return NULL;
}

void packed_symbols__unpack(struct packed_symbols *packed, struct rb_root_cached *tree)
{
	struct unpacker unpacker;

	for (size_t block = 0; block < packed_symbols__nr_blocks(packed); block++) {
		for (size_t nr = unpacker__start(&unpacker, packed, block); nr; nr--) {
			unpacker__next(&unpacker);
			if (!symbols__find(tree, unpacker.start) &&
			    !unpacker__insert(&unpacker, tree))
				return;
		}
	}
	packed->nr_symbols = 0;
	zfree(&packed->blocks);
	zfree(&packed->bytes);
}
