// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The log is a stream of items, each of two numbers. A sample has, in order:
 *
 *   its frames  twice the number of a site; the address's distance from the site's
 *   an end      twice the number of a site that holds the thread, plus 1; the period
 *   its links   the distance back to the trail's previous link, or 0; and that to
 *               the first frame that the trail gets
 *
 * A trail is the position of its latest link, so a row needs no list.
 *
 * Equal chains are not folded into one. Frames are not totally ordered, so
 * where a chain lands in a tree can depend on all that came before it.
 */
#include <errno.h>
#include <stdlib.h>
#include <linux/hash.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>
#include "callchain.h"
#include "callchain-log.h"
#include "map.h"
#include "symbol.h"
#include "thread.h"
#include "varint.h"

#define ITEM_MAX_SIZE	(2 * VARINT_MAX_SIZE)
#define CHUNK_SIZE	65536
#define FIRST_SLOT_BITS	10
/* A HyperLogLog sketch of this many bits counts the paths to about 3%. */
#define SKETCH_BITS	10
#define SKETCH_RANK_MAX	40
/* Each path adds a frame to some tree, which once had its branch counts in it. */
#define BYTES_PER_PATH	(sizeof(struct callchain_branch) - sizeof(void *))
/* A hundredth of an idle perf, so that a dull start does not end the logging. */
#define FREE_BYTES	(128 << 10)

/* What frames have in common. It holds references to the map and the thread. */
struct site {
	struct map_symbol	ms;
	const char		*srcline;
	u64			ip;
};

#define SITES_PER_CHUNK	(CHUNK_SIZE / sizeof(struct site))

/* Memory that grows without being copied, and without being doubled. */
struct chunks {
	void	**table;
	size_t	nr;
};

/* The end of the current sample's chain, from one of its frames on. */
struct suffix {
	u64	position;
	u64	hash;
};

struct sketch {
	u8	ranks[1 << SKETCH_BITS];
	/* How likely a new hash is to raise a rank. */
	double	chance;
};

struct callchain_log {
	/* An item may run past its chunk's CHUNK_SIZE, but the next starts a new chunk. */
	struct chunks			items;
	u64				size;

	struct chunks			sites;
	u32				nr_sites;
	/* A hash table of site numbers plus one. */
	u32				*slots;
	unsigned int			slot_bits;

	struct sketch			sketch;
	/* About how many frames the trails' trees would have, at the least. */
	u64				nr_paths;

	/* By their length, less one. There are none between samples. */
	struct suffix			*suffixes;
	u64				nr_suffixes;
	/* For replays. They borrow their references from the sites. */
	struct callchain_cursor_node	*frames;
	u64				max_depth;
};

struct item {
	u64	first, second;
};

static int chunks__grow(struct chunks *chunks, size_t size)
{
	void **table = realloc(chunks->table, (chunks->nr + 1) * sizeof(*table));

	if (!table)
		return -ENOMEM;

	chunks->table = table;
	table[chunks->nr] = malloc(size);
	if (!table[chunks->nr])
		return -ENOMEM;
	chunks->nr++;
	return 0;
}

static void chunks__exit(struct chunks *chunks)
{
	while (chunks->nr)
		free(chunks->table[--chunks->nr]);
	zfree(&chunks->table);
}

static struct site *log__site(const struct callchain_log *log, u32 number)
{
	struct site *chunk = log->sites.table[number / SITES_PER_CHUNK];

	return &chunk[number % SITES_PER_CHUNK];
}

/* Under reference count checking, a pointer is not its object's identity. */
static bool site__equal(const struct site *a, const struct site *b)
{
	return a->ms.sym == b->ms.sym && a->srcline == b->srcline &&
	       RC_CHK_EQUAL(a->ms.map, b->ms.map) && RC_CHK_EQUAL(a->ms.thread, b->ms.thread);
}

static u32 site__hash(const struct site *site, unsigned int bits)
{
	u64 key = (uintptr_t)site->ms.sym * GOLDEN_RATIO_64 + (uintptr_t)site->srcline;

	if (site->ms.map)
		key = key * GOLDEN_RATIO_64 + (uintptr_t)RC_CHK_ACCESS(site->ms.map);
	if (site->ms.thread)
		key = key * GOLDEN_RATIO_64 + (uintptr_t)RC_CHK_ACCESS(site->ms.thread);
	return hash_64(key ^ key >> 32, bits);
}

/* The site's slot, or the empty one where it belongs. */
static u32 *log__slot(const struct callchain_log *log, const struct site *site)
{
	u32 i = site__hash(site, log->slot_bits);

	while (log->slots[i] && !site__equal(log__site(log, log->slots[i] - 1), site))
		i = (i + 1) & ((1U << log->slot_bits) - 1);
	return &log->slots[i];
}

static int log__resize_slots(struct callchain_log *log, unsigned int bits)
{
	zfree(&log->slots);
	if (bits < 32)
		log->slots = calloc(1U << bits, sizeof(*log->slots));
	if (!log->slots)
		return -ENOMEM;

	log->slot_bits = bits;
	for (u32 i = 0; i < log->nr_sites; i++)
		*log__slot(log, log__site(log, i)) = i + 1;
	return 0;
}

/* Returns the site's number, or an error. */
static s64 log__findnew_site(struct callchain_log *log, struct site *site)
{
	struct site *new;
	u32 *slot;

	if (log->nr_sites >> (log->slot_bits - 1) && log__resize_slots(log, log->slot_bits + 1))
		return -ENOMEM;

	slot = log__slot(log, site);
	if (*slot)
		return *slot - 1;

	if (log->nr_sites % SITES_PER_CHUNK == 0 && chunks__grow(&log->sites, CHUNK_SIZE))
		return -ENOMEM;
	new = log__site(log, log->nr_sites);
	*new = *site;
	map_symbol__copy(&new->ms, &site->ms);
	*slot = ++log->nr_sites;
	return *slot - 1;
}

static u64 position_after(u64 position, size_t item_size)
{
	return min_t(u64, position + item_size, (position / CHUNK_SIZE + 1) * CHUNK_SIZE);
}

static int log__write(struct callchain_log *log, u64 first, u64 second)
{
	u8 *start, *end;

	if (log->size / CHUNK_SIZE == log->items.nr &&
	    chunks__grow(&log->items, CHUNK_SIZE + ITEM_MAX_SIZE))
		return -ENOMEM;

	start = log->items.table[log->size / CHUNK_SIZE] + log->size % CHUNK_SIZE;
	end = varint__put(varint__put(start, first), second);
	log->size = position_after(log->size, end - start);
	return 0;
}

/* Moves @position on to the next item. */
static inline struct item log__read(const struct callchain_log *log, u64 *position)
{
	const u8 *start = log->items.table[*position / CHUNK_SIZE] + *position % CHUNK_SIZE;
	const u8 *end = start;
	struct item item;

	item.first = varint__get(&end);
	item.second = varint__get(&end);
	*position = position_after(*position, end - start);
	return item;
}

/* Moves the sign to the lowest bit, so that a small negative number is short too. */
static u64 fold_sign(u64 value)
{
	return value << 1 ^ -(value >> 63);
}

static u64 unfold_sign(u64 value)
{
	return value >> 1 ^ -(value & 1);
}

static u64 mix(u64 value)
{
	value *= GOLDEN_RATIO_64;
	return (value ^ value >> 32) * GOLDEN_RATIO_64;
}

/* Returns how many distinct hashes this one stands for: 0 for any that came before. */
static u64 sketch__add(struct sketch *sketch, u64 hash)
{
	u8 *rank = &sketch->ranks[hash >> (64 - SKETCH_BITS)];
	u8 new = 1 + __builtin_clzll(hash << SKETCH_BITS | 1ULL << (64 - SKETCH_RANK_MAX));
	double chance = sketch->chance;

	if (new <= *rank)
		return 0;

	sketch->chance -= (1.0 / (1ULL << *rank) - 1.0 / (1ULL << new)) / (1 << SKETCH_BITS);
	*rank = new;
	return 1 / chance;
}

static int log__allow_depth(struct callchain_log *log, u64 depth)
{
	if (depth <= log->max_depth)
		return 0;

	free(log->suffixes);
	free(log->frames);
	log->suffixes = calloc(depth, sizeof(*log->suffixes));
	log->frames = calloc(depth, sizeof(*log->frames));
	if (!log->suffixes || !log->frames)
		return -ENOMEM;

	for (u64 i = 1; i < depth; i++)
		log->frames[i - 1].next = &log->frames[i];
	log->max_depth = depth;
	return 0;
}

static int log__write_sample(struct callchain_log *log, struct callchain_cursor *cursor, u64 period)
{
	struct callchain_cursor_node *frame = cursor->first;
	/* All frames of a chain are of one thread. */
	struct site owner = { .ms.thread = frame->ms.thread };
	u64 hash = 0;
	s64 number;

	if (log__allow_depth(log, cursor->nr))
		return -ENOMEM;

	for (u64 i = cursor->nr; i--; frame = frame->next) {
		struct symbol *sym = frame->ms.sym;
		struct site site = {
			.ms = { .map = frame->ms.map, .sym = sym },
			.srcline = frame->srcline,
			.ip = frame->ip,
		};

		/* A tree tells functions apart, and not the addresses in them. */
		log->suffixes[i].hash = sym ? sym->start ^ (u64)sym->namelen << 48 : frame->ip;
		log->suffixes[i].position = log->size;
		number = log__findnew_site(log, &site);
		if (number < 0 ||
		    log__write(log, 2 * number, fold_sign(frame->ip - log__site(log, number)->ip)))
			return -ENOMEM;
	}
	for (u64 i = 0; i < cursor->nr; i++) {
		hash = mix(hash + log->suffixes[i].hash + 1);
		log->suffixes[i].hash = hash;
	}
	log->nr_suffixes = cursor->nr;

	number = log__findnew_site(log, &owner);
	return number < 0 ? number : log__write(log, 2 * number + 1, period);
}

struct callchain_log *callchain_log__new(void)
{
	struct callchain_log *log = zalloc(sizeof(*log));

	if (!log || log__resize_slots(log, FIRST_SLOT_BITS)) {
		free(log);
		return NULL;
	}
	/* No item is at the position that stands for an empty trail. */
	log->size = 1;
	log->sketch.chance = 1;
	return log;
}

void callchain_log__delete(struct callchain_log *log)
{
	if (!log)
		return;

	for (u32 i = 0; i < log->nr_sites; i++)
		map_symbol__exit(&log__site(log, i)->ms);
	chunks__exit(&log->sites);
	chunks__exit(&log->items);
	free(log->slots);
	free(log->suffixes);
	free(log->frames);
	free(log);
}

int callchain_log__append(struct callchain_log *log, u64 *trail, struct callchain_cursor *cursor,
			  u64 period)
{
	u64 previous = *trail, nr_new;
	struct suffix *suffix;

	if (!cursor->nr)
		return 0;
	if (cursor->nr > log->nr_suffixes && log__write_sample(log, cursor, period))
		return -ENOMEM;

	suffix = &log->suffixes[cursor->nr - 1];
	nr_new = sketch__add(&log->sketch, suffix->hash);
	/* Of a tree's first path, every frame is new. */
	log->nr_paths += nr_new + (previous ? 0 : cursor->nr - 1);
	*trail = log->size;
	return log__write(log, previous ? *trail - previous : 0, *trail - suffix->position);
}

void callchain_log__end_sample(struct callchain_log *log)
{
	if (log)
		log->nr_suffixes = 0;
}

bool callchain_log__is_full(const struct callchain_log *log)
{
	u64 size = log->size + log->nr_sites * sizeof(struct site) +
		   (sizeof(*log->slots) << log->slot_bits);

	return size > FREE_BYTES + log->nr_paths * BYTES_PER_PATH;
}

static int log__replay_chain(struct callchain_log *log, u64 position, struct callchain_root *root)
{
	struct callchain_cursor cursor = { .first = log->frames };
	struct thread *thread;
	struct item item;

	while ((item = log__read(log, &position)).first % 2 == 0) {
		struct callchain_cursor_node *frame = &log->frames[cursor.nr++];
		struct site *site = log__site(log, item.first / 2);

		frame->ip = site->ip + unfold_sign(item.second);
		frame->ms = site->ms;
		frame->srcline = site->srcline;
	}

	thread = log__site(log, item.first / 2)->ms.thread;
	for (u64 i = 0; i < cursor.nr; i++)
		log->frames[i].ms.thread = thread;
	return callchain_append(root, &cursor, item.second) ? -ENOMEM : 0;
}

int callchain_log__replay(struct callchain_log *log, u64 trail, struct callchain_root *root)
{
	size_t nr = 0, room = 0;
	u64 *chains = NULL;
	int err = 0;

	while (trail) {
		u64 next = trail;
		struct item link = log__read(log, &next);

		if (nr == room) {
			u64 *more;

			room += room / 2 + 16;
			more = realloc(chains, room * sizeof(*chains));
			if (!more) {
				err = -ENOMEM;
				break;
			}
			chains = more;
		}
		chains[nr++] = trail - link.second;
		trail = link.first ? trail - link.first : 0;
	}

	/* In the order of their arrival, on which the tree's shape depends. */
	while (!err && nr)
		err = log__replay_chain(log, chains[--nr], root);
	free(chains);
	return err;
}
